"""Fail each write and sync of a store's life in turn, and cut the power before each.

    python -m tests.trials.store_faults [--every N] [--seed N]

The life is: create, three saves, a gc that drops and compacts, a purge, a last save.
"""

import argparse
import copy
import errno
import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from ckptfs.config import Config
from ckptfs.edits.upkeep import bring_up_to_date
from ckptfs.errors import Damaged
from ckptfs.store import location, packs, purge, retention, steps
from ckptfs.store.store import Store
from tests.store.history import History, assert_sound, contents, holds_anywhere, noise, run_steps
from tests.trials.store_faults.disk import Disk, Image

SECRET = b"sk-4f9a1c77e0b2d8"
FAILURES = (OSError, sqlite3.OperationalError)
TIGHT = Config(max_store_size=1, min_free_space=0)


class Promises:
    """What has been acknowledged so far, kept apart from the store."""

    def __init__(self) -> None:
        self.created = False
        self.trees: dict[str, dict[bytes, bytes]] = {}
        self.saved: set[str] = set()
        self.purging = self.purged = False


class Life:
    def __init__(self, home: Path, after_failure: Callable[[], None]) -> None:
        os.environ["CKPTFS_HOME"] = str(home)
        self.promises = Promises()
        self.after_failure = after_failure

    def live(self) -> None:
        try:
            self.store = Store(Store.create("/work").store, write=True)
        except (*FAILURES, Damaged):
            return
        self.promises.created = True
        with self.store:
            self.history = None
            self.attempt(lambda: setattr(self, "history", History(self.store)))
            if self.history:
                self.attempt(self.save, "one", {b"a": [noise(150_000)], b".env": [SECRET]})
                self.attempt(self.save, "two", {b"b": [noise(40_000, n) for n in range(1, 5)]})
                self.attempt(self.save, "three", {b"c": [b"c"], b"b": [noise(9000, 5)]})
                self.attempt(
                    lambda: run_steps(
                        self.store, retention.collect(self.store, TIGHT, bring_up_to_date)
                    )
                )
                self.attempt(self.purge)
                self.attempt(self.save, "four", {b"b": [noise(40_000, 1)]})

    def attempt(self, step: Callable[..., object], *arguments: object) -> None:
        state = self.history and {**vars(self.history), "entries": dict(self.history.entries)}
        try:
            step(*arguments)
        except FAILURES:
            self.store.rollback()
            if state:
                vars(self.history).update(state)
            self.after_failure()

    def save(self, name: str, files: dict[bytes, list[bytes]]) -> None:
        for path, versions in files.items():
            for data in versions:
                self.history.write(path, data)
        self.promises.trees[name] = self.history.bytes_at[self.history.head]
        self.history.save(name)
        self.promises.saved.add(name)

    def purge(self) -> None:
        self.promises.purging = True
        run_steps(self.store, purge.purge(self.store, [b".env"]))
        self.promises.purged = True


def check(image: Image, promises: Promises) -> None:
    """The store opens with no repair, is sound, keeps its promises, and can be written."""
    with tempfile.TemporaryDirectory() as home:
        os.environ["CKPTFS_HOME"] = home
        for name, data in image.items():
            Path(home, name).parent.mkdir(parents=True, exist_ok=True)
            Path(home, name).write_bytes(data)
        places = location.known()
        assert places or not promises.created
        for place in places:
            Path(place.store, "packs").mkdir(exist_ok=True)
            assert not (promises.purged and holds_anywhere(place.store, SECRET))
            with Store(place.store, write=True) as store:
                check_saves(store, promises)
                with store.transaction():
                    store.content.put(noise(30_000, 99))
                run_steps(store, retention.collect(store, TIGHT, bring_up_to_date))
                check_saves(store, promises)


def check_saves(store: Store, promises: Promises) -> None:
    assert_sound(store)
    for name, expected in promises.trees.items():
        checkpoint = store.checkpoints.named(name)
        assert checkpoint or name not in promises.saved, f"{name} is lost"
        if checkpoint:
            found = contents(store, checkpoint.change)
            if promises.purging and found.get(b".env") == "purged":
                found[b".env"] = SECRET
            assert found == expected, f"{name} differs"


def trial(rng: random.Random, fault: Callable[[int], int], cut: Callable[[int], bool]) -> list[str]:
    """One life. A crash is tried before each step in `cut`, after each failure, and at the end."""
    taken: list[str] = []
    crashes: list[tuple[str, Image, Promises]] = []
    with tempfile.TemporaryDirectory() as home:
        disk = Disk(Path(home).resolve())

        def crash() -> None:
            images = disk.after_kill(), disk.after_power_loss(), disk.after_partial_loss(rng)
            for kind, image in zip(("kill", "power loss", "partial loss"), images, strict=True):
                when = f"{kind} after {len(taken)} steps, the last {taken[-1:]}"
                crashes.append((when, image, copy.deepcopy(life.promises)))

        def on_step(step: str) -> int:
            if cut(len(taken)):
                crash()
            taken.append(step)
            return fault(len(taken) - 1)

        life = Life(disk.home, crash)
        with disk.watch(on_step):
            life.live()
            crash()
    for when, image, promises in crashes:
        try:
            check(image, promises)
        except Exception as error:
            error.add_note(when)
            raise
    TOTALS["crash images checked"] += len(crashes)
    return taken


TOTALS: Counter[str] = Counter()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="try one in N of each kind of step")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng = random.Random(args.seed)
    packs.PACK_SIZE, steps.STEP_SECONDS = 100_000, 60

    life = trial(rng, lambda step: 0, lambda step: False)
    by_kind = {kind: [n for n, step in enumerate(life) if step == kind] for kind in sorted({*life})}
    chosen = sorted(
        number
        for numbers in by_kind.values()
        for number in rng.sample(numbers, -(-len(numbers) // args.every))
    )
    trial(rng, lambda step: 0, lambda step: step in chosen)
    for first in chosen:
        # One step fails, or the disk stays full for a while. The crash is a few steps later.
        for error, count in ((errno.EIO, 1), (errno.ENOSPC, rng.randint(2, 6))):
            failing, later = range(first, first + count), first + count + rng.randrange(8)
            try:
                trial(rng, lambda step: error * (step in failing), lambda step: step == later)  # noqa: B023
            except Exception as failure:
                failure.add_note(f"{errno.errorcode[error]} in {failing}, from {life[first]}")
                raise
            TOTALS["lives with a failure"] += 1
    print(json.dumps({"steps": Counter(life), "steps tried": len(chosen), **TOTALS}, indent=2))


def relaunch_with_interception() -> int:
    with tempfile.TemporaryDirectory() as folder:
        library, source = f"{folder}/intercept.so", Path(__file__).with_name("intercept.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
        command = [sys.executable, "-m", __package__, *sys.argv[1:]]
        return subprocess.run(command, env={**os.environ, "LD_PRELOAD": library}).returncode


if __name__ == "__main__":
    sys.exit(
        main() if "intercept.so" in os.getenv("LD_PRELOAD", "") else relaunch_with_interception()
    )
