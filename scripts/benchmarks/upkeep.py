"""How long gc, verify and purge take on a large store, and one step holds the recorder."""

import argparse
import os
import random
import stat
import tempfile
import time

from ckptfs.config import DAY, Config
from ckptfs.edits import upkeep
from ckptfs.model import Change, ChangeKind, Checkpoint, Entry, PathClass, Run
from ckptfs.store import purge, retention
from ckptfs.store.steps import Steps
from ckptfs.store.store import Store
from ckptfs.store.verify import Check


def build(store: Store, files: int, checkpoints: int) -> None:
    """A first copy, then 40 days of checkpoints with 10 changed files each."""
    rng, journal, root = random.Random(0), store.journal, store.tree().root
    start_ns, span_ns = time.time_ns() - int(40 * DAY * 1e9), int(40 * DAY * 1e9)
    first = journal.next_node()

    def version(node: int) -> Entry:
        return Entry(node, stat.S_IFREG | 0o644, 500, 0, store.content.put(rng.randbytes(500)))

    for node in range(first, first + files):
        journal.add_node(version(node), 1)
        journal.link(root, b"f%d" % node, node, 1)
    change = 1
    for number in range(checkpoints):
        now = start_ns + span_ns * number // checkpoints
        journal.add_run(Run(now, "user", f"edit {number}"))
        for node in rng.sample(range(first, first + files), 10):
            change += 1
            journal.set_state(version(node), change)
            what = (ChangeKind.MODIFIED, node, b"f%d" % node, None, PathClass.NORMAL, False)
            journal.add_change(Change(change, now, now, *what))
        store.checkpoints.add(Checkpoint(change=change, time_ns=now, trigger="idle"))


def measure(label: str, store: Store, steps: Steps[object]) -> None:
    times, before, done = [], store.size(), False
    while not done:
        start = time.monotonic()
        with store.transaction():
            done = next(steps, True) is True
        times.append(time.monotonic() - start)
    times.sort()
    print(
        f"{label}: {sum(times):.1f} s in {len(times)} steps, median {times[len(times) // 2]:.3f} s,"
        f" longest {times[-1]:.3f} s; {before / 2**20:.0f} to {store.size() / 2**20:.0f} MiB"
    )


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="?", type=int, default=200_000)
    parser.add_argument("checkpoints", nargs="?", type=int, default=10_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["CKPTFS_HOME"] = home
        with Store(Store.create("/work").store, write=True) as store:
            with store.transaction():
                build(store, args.files, args.checkpoints)
            measure("gc of 40 days", store, upkeep.gc(store))
            measure(
                "gc with nothing to drop",
                store,
                retention.collect(store, Config(), upkeep.bring_up_to_date),
            )
            measure("purge of one file", store, purge.purge(store, [b"f7"]))
            start = time.monotonic()
            report = Check(store, None).report
            print(f"verify: {time.monotonic() - start:.1f} s, ok: {report.ok}")
