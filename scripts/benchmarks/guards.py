"""What guards cost an agent's untar of 3,000 files, in three cases that take turns.

patched out  has no code for guards in the way of a change
none         has no guard
ten          has ten, which match nothing that is unpacked

The last two share a mount, since two mounts differ by more than guards do. It first times the
server's checks alone, which a busy machine disturbs far less.
"""

import argparse
import os
import random
import stat
import statistics
import tarfile
import time
from pathlib import Path

from ckptfs import Workspace
from ckptfs.protocol import counters
from ckptfs.protocol.records import ROOT, Place
from ckptfs.server.guarding import Guarding
from ckptfs.server.nodes import Nodes
from ckptfs.store import guards
from ckptfs.store.store import Store
from scripts.benchmarks.attribution import mount_with, timed
from scripts.benchmarks.mounts import scratch_folder

TEN = [
    ".env", ".env.*", "*.pem", "*.key", "secrets/", "/migrations/", "/.github/workflows/",
    "**/golden/*.json", "package-lock.json", "/docs/legal/*.md",
]  # fmt: skip
PATCHED_OUT = """
from ckptfs.server.guarding import Guarding
Guarding.is_on = staticmethod(bool)
"""


def make_archive(path: Path) -> None:
    rng, file = random.Random(4), path.with_suffix(".member")
    with tarfile.open(path, "w") as archive:
        for number in range(3000):
            file.write_bytes(rng.randbytes(rng.randrange(8000)))
            archive.add(file, f"include/d{number // 100}/e{number // 5}/header_{number}.h")


def time_checks(root: Path, patterns: list[str]) -> float:
    """Microseconds of processor time for one file: its creation, a write, and three attributes."""
    folders = Path("u/include/d1/e1")
    (root / folders).mkdir(parents=True)
    nodes, parent = Nodes(os.open(root, os.O_RDONLY), None), ROOT
    for folder in (*folders.parents[-2::-1], folders):
        parent = nodes.enter(parent, os.fsencode(folder.name), os.stat(root / folder)).inode
    with Store(Store.create(str(root)).store, write=True) as store:
        guards.change(store, list(map(os.fsencode, patterns)), remove=False)
        guarding = Guarding(store, nodes, None, None, None, counters.attach())
        start = time.thread_time()
        for inode in range(2, 100_002):
            place = Place(parent, b"header_%d.h" % inode)
            if guarding.is_on() and guarding.before_making(place, stat.S_IFREG):
                guarding.made_unguarded(inode)
            for _ in range(4):
                if guarding.is_on():
                    guarding.before_change(inode, "write")
        return (time.thread_time() - start) * 10


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rounds", type=int, default=24)
    rounds = parser.parse_args().rounds
    with scratch_folder() as scratch:
        for name, patterns in (("none", []), ("ten", TEN)):
            cost = time_checks(scratch / f"alone-{name}", patterns)
            print(f"{name}, checks alone: {cost:.1f} µs a file", flush=True)
        make_archive(scratch / "files.tar")
        plain, patched = mount_with(scratch, "plain", ""), mount_with(scratch, "out", PATCHED_OUT)
        times = {"patched out": [], "none": [], "ten": []}
        for number in range(rounds):
            for name in random.Random(number).sample(list(times), len(times)):
                folder, top = patched if name == "patched out" else plain, f"{name[:3]}{number}"
                with Workspace(plain.root) as workspace:
                    if name == "ten":
                        assert len(workspace.guard(TEN).patterns) == 10
                    script = f"mkdir {top}; AI_AGENT=bot tar xf {scratch}/files.tar -C {top}"
                    times[name].append(timed(folder, script))
                    folder.sync()
                    if name == "ten":
                        workspace.guard(TEN, remove=True)
    for name, base in (("none", "patched out"), ("ten", "none")):
        for index, clock in enumerate(("wall clock", "server CPU")):
            pairs = zip(times[name], times[base], strict=True)
            low, middle, high = statistics.quantiles(
                100 * (a[index] / b[index] - 1) for a, b in pairs
            )
            seconds = statistics.median(each[index] for each in times[base])
            print(f"{name} over {base}, {clock}: {middle:+.1f}% of {seconds:.2f} s", end="")
            print(f" (quartiles {low:+.1f}, {high:+.1f})")
