"""The store's trees as analysis sees them, and the process that keeps the indexes current.

The recorder starts `python -m ckptfs.capture.analysis STORE` after a checkpoint.
"""

import contextlib
import os
import sys
import time
from collections.abc import Mapping
from functools import cached_property

from ckptfs.capture.classes import Classifier, is_rule_file
from ckptfs.model import Entry, PathClass, Point, join
from ckptfs.semantic.analysis import Analysis
from ckptfs.store import location
from ckptfs.store.store import Store, StoreBusy, lock

IDLE_SECONDS = 20.0
_POLL_SECONDS = 0.5
_NICENESS = 10
_PRUNE_EVERY = 50
"""Checkpoints."""


def cache_dir(store_directory: str) -> str:
    return os.path.join(store_directory, "cache")


class StoreSource:
    """The normal files at one point: those that are neither git-ignored nor in `.git`."""

    def __init__(self, store: Store, point: Point | None = None, root: str = "") -> None:
        self._store = store
        self._root = root
        self.tree = store.tree(point)
        line, change = self.tree.point
        self.state = f"{store.epoch} {line} {change}"

    @cached_property
    def _classifier(self) -> Classifier:
        return Classifier.of_tree(self.tree, self._root)

    def content_of(self, path: bytes, entry: Entry | None) -> bytes | None:
        """The hash of an entry of this tree, if it is one of the files."""
        if entry and entry.is_file and self._classifier.classify(path, False) is PathClass.NORMAL:
            return entry.content
        return None

    def files(self) -> Mapping[str, bytes]:
        found = {}
        with self._store.snapshot():
            directories = [(b"", self.tree.root)]
            while directories:
                directory, node = directories.pop()
                for name, entry in self.tree.children(node):
                    path = join(directory, name)
                    if entry.is_dir:
                        if self._classifier.classify(path, True) is PathClass.NORMAL:
                            directories.append((path, entry.node))
                    elif content := self.content_of(path, entry):
                        found[os.fsdecode(path)] = content
        return found

    def changes_since(self, state: str) -> Mapping[str, bytes | None] | None:
        epoch, line, change = map(int, state.split())
        if (epoch, line) != (int(self.state.split()[0]), self.tree.point.line):
            return None
        with self._store.snapshot():
            journal = self._store.journal_of(line)
            thinned = any(
                after < change < before for after, before in journal.thinned(0, change + 1)
            )
            if thinned or change > journal.head.change:
                return None
            differences = self._store.tree(Point(line, change)).differences(self.tree)
            material = [difference for difference in differences if difference.is_material]
            # Git rewrites its index all the time; it only matters to force-added files.
            if any(is_rule_file(d.path) and not d.path.endswith(b"/index") for d in material):
                return None
            return {os.fsdecode(path): self.content_of(path, new) for path, _, new in material}

    def read(self, content: bytes, limit: int) -> bytes | None:
        data = bytearray()
        for block in self._store.content.blocks(content):
            data += block
            if len(data) > limit:
                return None
        return bytes(data)


def keep_current(store_directory: str, idle_seconds: float = IDLE_SECONDS) -> None:
    """Index the newest state after each checkpoint, until none has come for a while."""
    cache = cache_dir(store_directory)
    with Store(store_directory) as store, Analysis(cache) as analysis:
        if not os.path.isdir(cache):
            os.mkdir(cache, 0o700)
        held = lock(cache, "worker.lock")
        try:
            done, deadline = None, time.monotonic() + idle_seconds
            # A purge deletes the cache, and the lock with it.
            while os.fstat(held).st_nlink:
                latest = store.checkpoints.latest()
                if latest is not None and latest.id != done:
                    source = StoreSource(store, root=location.attached_root(store_directory))
                    analysis.follow(source)
                    if not os.fstat(held).st_nlink:
                        return
                    analysis.text_index(source)
                    if latest.id // _PRUNE_EVERY != (done or latest.id - 1) // _PRUNE_EVERY:
                        analysis.prune(source)
                    done, deadline = latest.id, time.monotonic() + idle_seconds
                elif time.monotonic() >= deadline:
                    return
                else:
                    time.sleep(_POLL_SECONDS)
        finally:
            os.close(held)


if __name__ == "__main__":
    os.nice(_NICENESS)
    with contextlib.suppress(StoreBusy):
        keep_current(sys.argv[1])
