"""A backup after a one-line edit, and `recover` beside `restic restore` of the plain tree.

The files are real and mounted. The checkpoints, of ten changed files each, are written straight
into the store. Needs restic.
"""

import argparse
import os
import random
import resource
import statistics
import subprocess
import time

from ckptfs.model import Change, ChangeKind, Checkpoint, PathClass, Run
from ckptfs.store import catalog
from ckptfs.store.store import Store
from scripts.benchmarks.mounts import BIN, Folder, clean_environment, scratch_folder


def text(rng: random.Random) -> bytes:
    lines = (
        b"value_%x = compute(%d)\n" % (rng.getrandbits(32), rng.getrandbits(10))
        for _ in range(rng.randrange(10, 130))
    )
    return b"".join(lines)


def add_history(folder: Folder, paths: list[bytes], checkpoints: int, rng: random.Random) -> None:
    """Each checkpoint changes five files, and puts back the five that the one before changed."""
    with Store(folder.place.store, write=True) as store, store.transaction():
        journal, first, changed = store.journal, store.tree(), []
        for number in range(checkpoints):
            now = time.time_ns()
            journal.add_run(Run(now, "user", f"edit {number}"))
            versions = [(path, first.get(path)) for path in changed]
            changed = rng.sample(paths, 5) if number < checkpoints - 1 else []
            for path in changed:
                data = text(rng)
                content = store.content.put(data)
                versions.append((path, first.get(path)._replace(size=len(data), content=content)))
            for path, entry in versions:
                change = journal.head.change + 1
                journal.set_state(entry, change)
                what = (ChangeKind.MODIFIED, entry.node, path, None, PathClass.NORMAL, False)
                journal.add_change(Change(change, now, now, *what))
            store.checkpoints.add(Checkpoint(change=change, time_ns=now, trigger="idle"))


def timed(*words: object, **extra: str) -> tuple[float, float]:
    """Seconds on the clock, and of processor time with all children."""
    env = clean_environment() | {"RESTIC_PASSWORD": "benchmark"} | extra
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    subprocess.run(list(map(str, words)), env=env, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.monotonic() - start, sum(after[:2]) - sum(before[:2])


def report(label: str, samples: list[tuple[float, ...]]) -> None:
    seconds, cpu, *added = map(statistics.median, zip(*samples, strict=True))
    grown = f", the repository grew by {added[0] / 1000:,.0f} kB" if added else ""
    print(f"{label}: {seconds:.1f} s, {cpu:.1f} s of processor time{grown}", flush=True)


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="?", type=int, default=100_000)
    parser.add_argument("checkpoints", nargs="?", type=int, default=10_000)
    parser.add_argument("--edits", type=int, default=7)
    parser.add_argument("--rounds", type=int, default=3)
    args, rng = parser.parse_args(), random.Random(0)
    with scratch_folder() as top:
        folder, ours, plain = Folder(top / "work"), top / "ours", top / "plain"
        paths = [b"d%d/e%d/f%d.txt" % (n // 2500, n // 50, n) for n in range(args.files)]
        for path in (folder.root / os.fsdecode(each) for each in paths):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text(rng))
        timed("restic", "-r", plain, "init")
        timed("restic", "-r", plain, "backup", folder.root)
        folder.mount().unmount()
        add_history(folder, paths, args.checkpoints, rng)
        with folder.mount().store() as store:
            database = os.path.getsize(f"{store.directory}/history.db")
            print(f"store: {store.size() / 1e6:.0f} MB, {database / 1e6:.0f} MB of it the database")

        def back_up(*words: object) -> tuple[float, ...]:
            before = catalog.disk_usage(str(ours))
            cost = timed(f"{BIN}/ckptfs", "-C", folder.root, "backup", *words)
            return *cost, catalog.disk_usage(str(ours)) - before

        def edit_and_back_up() -> tuple[float, ...]:
            with open(folder.root / os.fsdecode(rng.choice(paths)), "a") as file:
                file.write("one more line\n")
            folder.save()
            return back_up()

        report("first backup", [back_up(ours)])
        report("after a one-line edit", [edit_and_back_up() for _ in range(args.edits)])
        folder.unmount()
        recovers, restores = [], []
        for number in range(args.rounds):
            os.sync()
            home = {"HOME": f"{top}/home{number}", "CKPTFS_HOME": f"{top}/home{number}/ckptfs"}
            recovers.append(timed(f"{BIN}/ckptfs", "recover", ours, top / f"a{number}", **home))
            target = ("--target", top / f"b{number}")
            restores.append(timed("restic", "-r", plain, "restore", "latest", *target, **home))
        report("recover", recovers)
        report("restic restore of the plain tree", restores)
