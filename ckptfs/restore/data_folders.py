"""The folders in which servers keep their data, and the programs that are at work in them."""

import os
import re
from collections import defaultdict
from functools import cache, cached_property
from typing import NamedTuple

from ckptfs.attribution.identity import is_shell
from ckptfs.git.state import GIT
from ckptfs.ignore.classifier import Classifier
from ckptfs.model import PathClass, is_under, join, parent_of
from ckptfs.protocol.process import read_pids
from ckptfs.recorder import processes
from ckptfs.recorder.processes import Process
from ckptfs.recorder.triggers import is_temporary
from ckptfs.semantic.explain.roles import role_of
from ckptfs.store import location
from ckptfs.store.tree import Tree


class Layout(NamedTuple):
    """How the data folder of one kind of server is known, whether or not that server runs."""

    marks: tuple[bytes, ...]
    gate: bytes | None = None
    """The file without which the server refuses to start, and starts nothing afresh."""


_LAYOUTS = (
    Layout((b"PG_VERSION", b"global"), gate=b"PG_VERSION"),  # Postgres
    Layout((b"ibdata1", b"mysql")),  # MySQL and MariaDB
    Layout((b"WiredTiger", b"WiredTiger.turtle")),  # MongoDB
    Layout((b"CURRENT", b"LOCK")),  # LevelDB and RocksDB
)
FIRST_MARKS = tuple(layout.marks[0] for layout in _LAYOUTS)
"""These names are sought in every folder that a plan touches."""
_ANY_PROGRAMS = Layout(())
_LOCK_FILE = re.compile(rb"(?:/LOCK|\.lock|\.pid)\Z")


def _is_source(path: bytes) -> bool:
    """Whether a file's name is that of code, or of what people write beside code."""
    return role_of(os.fsdecode(os.path.basename(path))) in ("code", "test", "manifest", "docs")


class DataFolders:
    """A data folder has a known layout, or else a running program keeps its data there.

    A program keeps its data in the folder that it works and writes in, as Redis does, or in which
    it holds a lock file open. Editors and development servers do the same among sources, so such a
    folder counts only if git ignores it, or if it has nothing tracked and no sources.
    """

    def __init__(self, root: str, now: Tree, other: Tree, classifier: Classifier) -> None:
        self._root, self._now = root, now
        self._trees = now, other
        self._classifier = classifier
        self._known_layout = cache(self._find_layout)
        self._is_ignored = cache(lambda f: self._classifier.classify(f, True) is PathClass.QUIET)
        self.keeper_of = cache(self._find_keeper)

    def layout_of(self, folder: bytes, path: bytes) -> Layout | None:
        """None unless the folder, which holds the path, is a data folder."""
        if known := self._known_layout(folder):
            return known
        if _is_source(path) and not self._is_ignored(folder):
            return None  # This spares most plans the search of /proc.
        return _ANY_PROGRAMS if self.keeper_of(folder) else None

    def _find_layout(self, folder: bytes) -> Layout | None:
        for tree in self._trees:
            for layout in _LAYOUTS:
                if all(tree.get(join(folder, mark)) for mark in layout.marks):
                    return layout
        return None

    def _find_keeper(self, folder: bytes) -> Process | None:
        """The program to stop. Of a server's processes, the first to start is the main one."""
        working, writing = self._uses
        workers = working.get(folder, set())
        inside = {path: who for path, who in writing.items() if is_under(path, folder)}
        writers = set().union(*inside.values())
        if self._known_layout(folder):
            # An idle server may have no file open.
            found = writers | {each for each in workers if not is_shell([each.name])}
        else:
            names = {each.name for each in workers & writers}
            found = {each for each in workers if each.name in names}
            for path, who in inside.items():
                if parent_of(path) == folder and _LOCK_FILE.search(path):
                    found |= who
            if found and self._holds_work(folder):
                return None
        return min(found, default=None)

    def _holds_work(self, folder: bytes) -> bool:
        if self._now.get(join(folder, GIT)):
            return True
        if self._is_ignored(folder):
            return False
        repository, inside = self._classifier.checkout_of(folder) or (None, b"")
        if repository and repository.tracks_below(inside):
            return True
        return any(_is_source(path) for path, _ in self._now.walk(folder))

    @cached_property
    def _uses(self) -> tuple[dict[bytes, set[Process]], dict[bytes, set[Process]]]:
        """By path, the processes that stand in a folder, and those that may write to a file.

        ckptfs's server does not count, though it holds open what others have lately written.
        """
        working, writing = defaultdict(set), defaultdict(set)
        stores = (place.store for place in location.mounts())
        own = {os.getpid(), *(pid for store in stores for pid in read_pids(store).values())}
        for use in processes.uses(self._root) if self._root else ():
            path = os.fsencode(use.path[len(self._root) + 1 :])
            if use.process.pid in own or is_temporary(path):
                continue
            if use.kind == "cwd":
                working[path].add(use.process)
            elif use.kind == "write":
                writing[path].add(use.process)
        return working, writing
