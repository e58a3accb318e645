"""Files that go back together or not at all: a SQLite database, and a running program's data.

Repositories are the third such thing, and have `repositories.py`.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, cached_property

from ckptfs.edits.significance import SQLITE_SUFFIXES
from ckptfs.git.state import GIT
from ckptfs.ignore.classifier import Classifier
from ckptfs.ignore.repository_finder import RepositoryFinder
from ckptfs.model import Entry, PathClass, ancestors, is_under, join, parent_of, same
from ckptfs.recorder import processes
from ckptfs.restore.plan import PlanStep
from ckptfs.store.content import Content
from ckptfs.store.tree import Tree

LookUp = Callable[[bytes], Entry | None]

_SQLITE_STARTS = (b"SQLite format 3\0", b"\x37\x7f\x06", b"\xd9\xd5\x05\xf9")
"""The first bytes of a database, of a write-ahead log, and of a rollback journal."""
_SMALLEST_PAGE = 512
_LOCK_FILE = re.compile(rb"(?:/LOCK|\.lock|\.pid)\Z")


def database_of(path: bytes) -> bytes:
    """The database that a path would be a side file of, or else the path itself."""
    return path.rpartition(b"-")[0] if path.endswith(SQLITE_SUFFIXES) else path


def database_files(path: bytes) -> list[bytes]:
    """The names of the database that a path may belong to, and of its side files."""
    database = database_of(path)
    return [database, *(database + suffix for suffix in SQLITE_SUFFIXES)]


def may_be_database(path: bytes, *versions: Entry | None) -> bool:
    """A test that reads nothing, to spare most files `is_database`. A database is whole pages."""
    sizes = (entry.size for entry in versions if entry and entry.size)
    return path.endswith(SQLITE_SUFFIXES) or any(size % _SMALLEST_PAGE == 0 for size in sizes)


def is_database(path: bytes, trees: Iterable[Tree]) -> bool:
    """Whether a path is, in any of the trees, a SQLite database or one of its side files."""
    found = ((tree.content, tree.get(name)) for tree in trees for name in database_files(path))
    return any(_start_of(content, entry).startswith(_SQLITE_STARTS) for content, entry in found)


def _start_of(content: Content, entry: Entry | None) -> bytes:
    if entry and entry.is_file and entry.content:
        return content.open(entry.content).read(0, max(map(len, _SQLITE_STARTS)))
    return b""


def would_mix_states(path: bytes, planned: LookUp, now: Tree, then: Tree) -> bool:
    """Whether a plan would put a database beside a log that was not written for it.

    SQLite would replay that log, and ruin the database. So where there is a log, now or then, all
    the files must end up as they were at one instant. The `-shm` file is rebuilt from the log.
    """
    names = [name for name in database_files(path) if not name.endswith(b"-shm")]
    wanted, old = (list(map(_content_of, map(each, names))) for each in (planned, then.get))
    has_log = any(wanted[1:] + old[1:]) or any(map(_content_of, map(now.get, names[1:])))
    return has_log and wanted != old and is_database(path, (now, then))


def _content_of(entry: Entry | None) -> object:
    """What tells versions of a file apart. To SQLite an empty log is no log."""
    if entry and entry.not_kept:
        return object()  # A version that is not known equals no other.
    return entry.content if entry and entry.size and not entry.is_dir else None


def built_upon(
    root: str, steps: list[PlanStep], before: Tree, now: Tree
) -> Callable[[PlanStep], bool]:
    """Tell which steps of an interrupted plan a roll-back must leave as they are.

    Once anybody else has changed a repository or a database, it may need all that the plan put
    there. Git's locks are given up all the same, and what the plan took from a repository returns.
    """
    find = RepositoryFinder(root, before, now)

    def repository_of(path: bytes, entry: Entry | None) -> bytes | None:
        return find(path, entry is not None and entry.is_dir)

    planned = defaultdict(list)
    for step in steps:
        planned[step.path].append(step.new)
    changed = [
        (path, new or old)
        for path, old, new in before.differences(now)
        if not any(same(new, known) for known in (old, *planned.get(path, ())))
    ]
    repositories = {repository_of(path, entry) for path, entry in changed} - {None}
    databases = {database_of(path) for path, _ in changed}

    def must_stay(step: PlanStep) -> bool:
        if step.moved_from or step.path.endswith(b".lock"):
            return False
        if database_of(step.path) in databases and is_database(step.path, (before, now)):
            return True
        return step.new is not None and repository_of(step.path, step.new) in repositories

    return must_stay


class DataFolders:
    """The git-ignored folders in which running programs keep their data.

    A program keeps its data in the folder that it works and writes in, as Postgres, MySQL and
    Redis do, or in which it holds a lock file open, as MongoDB and LevelDB do.
    """

    def __init__(self, root: str, now: Tree) -> None:
        self._root = root
        self._now = now
        self._classifier = Classifier.of_tree(now, root)
        self._is_ignored = cache(self._is_ignored_folder)

    def _is_ignored_folder(self, folder: bytes) -> bool:
        """A git-ignored worktree or clone holds sources, whatever runs in it."""
        is_quiet = self._classifier.classify(folder, True) is PathClass.QUIET
        return is_quiet and self._now.get(join(folder, GIT)) is None

    def around(self, path: bytes) -> bytes | None:
        """The outermost data folder above a path. /proc is read only for a git-ignored path."""
        if not (self._root and self._is_ignored(parent_of(path))):
            return None
        return next((f for f in reversed(list(ancestors(path))) if f in self._keepers), None)

    def keeper_of(self, folder: bytes) -> processes.Process:
        """The program to stop. Of a server's processes, the first to start is the main one."""
        return min(self._keepers[folder])

    @cached_property
    def _keepers(self) -> dict[bytes, set[processes.Process]]:
        working, writing = defaultdict(set), defaultdict(set)
        for use in processes.uses(self._root):
            path = os.fsencode(use.path[len(self._root) + 1 :])
            if use.kind == "cwd":
                working[path].add(use.process)
            elif use.kind == "write" and use.process.pid != os.getpid():
                writing[path].add(use.process)
        found = {parent_of(path): who for path, who in writing.items() if _LOCK_FILE.search(path)}
        for folder, workers in working.items():
            writers = {p for path, who in writing.items() if is_under(path, folder) for p in who}
            names = {process.name for process in workers & writers}
            if names:
                found[folder] = {process for process in workers if process.name in names}
        return {folder: who for folder, who in found.items() if self._is_ignored(folder)}
