"""Groups: the files that go back together or not at all.

A group is a SQLite database with its side files, the folder in which a server keeps its data, or
a repository. A plan leaves all of a group's files if it leaves one, if a program is at work on
them, or if they would not end up as they were at one instant. A roll-back takes back all that the
plan did to a group, or none of it. What a repository is to hold is settled in `repositories.py`.
"""

import stat
from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from ckptfs.edits.significance import SQLITE_SUFFIXES
from ckptfs.ignore.classifier import SOUGHT_NAMES
from ckptfs.ignore.repository_finder import RepositoryFinder
from ckptfs.model import LOCAL, Change, Entry, NotKept, Point, ancestors, is_under, join, same
from ckptfs.recorder.processes import Process
from ckptfs.restore.data_folders import FIRST_MARKS, DataFolders
from ckptfs.store import mid_writes, versions
from ckptfs.store.content import Content, hash_of
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree

LookUp = Callable[[bytes], Entry | None]

_SQLITE_STARTS = (b"SQLite format 3\0", b"\x37\x7f\x06", b"\xd9\xd5\x05\xf9")
"""The first bytes of a database, of a write-ahead log, and of a rollback journal."""
_SMALLEST_PAGE = 512
BARRIER_TARGET = b"ckptfs is putting this database back/if it was stopped, run ckptfs status"
BARRIER = Entry(0, stat.S_IFLNK | 0o777, len(BARRIER_TARGET), 0, hash_of([BARRIER_TARGET]))
"""A link that leads nowhere. It takes the place of a group's gate while the other files change,
so that no program can open a mix of two states, even if the plan is killed half way.
"""


class Kind(Enum):
    DATABASE = auto()
    DATA_FOLDER = auto()
    REPOSITORY = auto()


class Group(NamedTuple):
    kind: Kind
    path: bytes
    gate: bytes | None = None
    """The file without which the group's program refuses to open it, if there is one."""

    def holds(self, path: bytes | None) -> bool:
        if self.kind is Kind.DATABASE:
            return path is not None and database_of(path) == self.path
        return is_under(path, self.path)


Past = Callable[[Group], Tree | None]
"""Gives the tree that a group is to go back to, or None if it was being written then."""


def database_of(path: bytes) -> bytes:
    """The database that a path would be a side file of, or else the path itself."""
    return path.rpartition(b"-")[0] if path.endswith(SQLITE_SUFFIXES) else path


def _database_files(path: bytes) -> list[bytes]:
    database = database_of(path)
    return [database, *(database + suffix for suffix in SQLITE_SUFFIXES)]


def _has_sqlite_file(path: bytes, trees: Iterable[Tree]) -> bool:
    """Whether a path is, in any of the trees, a SQLite database or one of its side files."""
    names = _database_files(path)
    return any(_is_sqlite(tree.content, tree.get(name)) for tree in trees for name in names)


def _is_sqlite(content: Content, entry: Entry | None) -> bool:
    if not (entry and entry.is_file and entry.content and content.has(entry.content)):
        return False
    start = content.open(entry.content).read(0, max(map(len, _SQLITE_STARTS)))
    return start.startswith(_SQLITE_STARTS)


def with_side_files(store: Store, paths: Iterable[bytes], *others: Tree) -> list[bytes]:
    """To name a database, or one of its side files, is to name them all."""
    found = []
    for path in paths:
        spans = versions.spans(store, database_of(path))[-1:] if path else []
        last = (min(died - 1, store.journal.head.change) for _, died, _ in spans)
        trees = [*others, *(store.tree(Point(LOCAL, change)) for change in last)]
        found += _database_files(path) if _has_sqlite_file(path, trees) else [path]
    return list(dict.fromkeys(found))


class Groups:
    """Finds the groups of a plan that leads from the live tree `now` towards `other`."""

    def __init__(self, root: str, now: Tree, other: Tree) -> None:
        self._now, self._other = now, other
        self._differences = cache(now.differences)
        now, other = (tree.remembering({*SOUGHT_NAMES, *FIRST_MARKS}) for tree in (now, other))
        self.find_repository = RepositoryFinder(root, now, other)
        self._data_folders = DataFolders(root, now, other, self.find_repository.classifiers[0])

    def of(self, path: bytes, *versions: Entry | None) -> Group | None:
        """The group of a path that has these versions."""
        entries = [entry for entry in versions if entry]
        is_dir = any(entry.is_dir for entry in entries)
        repository = self.find_repository(path, is_dir)
        if repository is None:
            for folder in reversed([path, *ancestors(path)] if is_dir else [*ancestors(path)]):
                if layout := self._data_folders.layout_of(folder, path):
                    return Group(
                        Kind.DATA_FOLDER, folder, layout.gate and join(folder, layout.gate)
                    )
        if not is_dir and self._is_database(path, entries):
            return Group(Kind.DATABASE, database_of(path), database_of(path))
        return None if repository is None else Group(Kind.REPOSITORY, repository)

    def _is_database(self, path: bytes, entries: list[Entry]) -> bool:
        """A database is made of whole pages, which spares most files the reading."""
        sizes = (entry.size for entry in entries if entry.size)
        if not (path.endswith(SQLITE_SUFFIXES) or any(n % _SMALLEST_PAGE == 0 for n in sizes)):
            return False
        is_one = any(_is_sqlite(self._now.content, entry) for entry in entries)
        return is_one or _has_sqlite_file(path, (self._now, self._other))

    def keeper_of(self, group: Group) -> Process | None:
        """The running program that keeps its data in a folder."""
        is_folder = group.kind is Kind.DATA_FOLDER
        return self._data_folders.keeper_of(group.path) if is_folder else None

    def may_move_alone(self, path: bytes, entry: Entry) -> bool:
        """Whether a rename to or from this path can part no files that belong together."""
        group = self.of(path, entry)
        if group is None or group.kind is Kind.REPOSITORY:
            return True
        if group.kind is Kind.DATABASE:
            return not _has_log(group, self._now.get)
        return path == group.path and self.keeper_of(group) is None

    def would_mix_states(
        self, group: Group, changing: Iterable[bytes], planned: LookUp, then: Tree
    ) -> bool:
        """Whether the planned files are not all as they were `then`.

        SQLite would replay a log that was written for another state, and ruin the database. One
        that has no log is a single file, and is whole in any version.
        """
        if group.kind is Kind.DATA_FOLDER:
            differing = (each.path for each in self._differences(then) if group.holds(each.path))
            # What is skipped changes unseen.
            unseen = (p for p, entry in self._now.not_kept() if entry.not_kept == NotKept.SKIPPED)
            names = {*changing, *differing, *filter(group.holds, unseen)}
        elif any(_has_log(group, look_up) for look_up in (planned, self._now.get, then.get)):
            names = {name for name in _database_files(group.path) if is_state(name)}
        else:
            return False
        return any(_data(planned(name)) != _data(then.get(name)) for name in names)


def is_state(path: bytes) -> bool:
    """False for a `-shm` file, which SQLite rebuilds from the log."""
    return not path.endswith(b"-shm")


def _has_log(database: Group, look_up: LookUp) -> bool:
    logs = filter(is_state, _database_files(database.path)[1:])
    return any(_data(look_up(name)) for name in logs)


def _data(entry: Entry | None) -> object:
    """What tells versions of a file apart. An empty file holds no more than a missing one."""
    if entry is None or entry.not_kept == NotKept.SPECIAL:
        return None
    if entry.not_kept:
        return object()  # A version that is not known equals no other.
    return entry.content if entry.size and not entry.is_dir else None


def at_one_instant(store: Store, point: Point, group: Group) -> Tree | None:
    """The tree at a point, unless it has some of the group's writes and lacks earlier ones."""

    def is_mid_write(at: Point) -> bool:
        return any(map(group.holds, filter(is_state, mid_writes.at(store, at))))

    if is_mid_write(point):
        rows = store.journal.changes(0, point.change, newest_first=True)
        last = next((row.id for row in rows if group.holds(row.path)), 0)
        del rows
        checkpoint = store.checkpoints.first_holding(last)
        is_saved = checkpoint is not None and checkpoint.change <= point.change
        if not is_saved and is_mid_write(Point(LOCAL, last)):
            return None
    tree = store.tree(point)
    is_barred = group.gate is not None and same(tree.get(group.gate), BARRIER)
    return None if is_barred or _is_mid_plan(store, point, group) else tree


def _is_mid_plan(store: Store, point: Point, group: Group) -> bool:
    """Whether a plan had changed some of the group's files by then, and not yet all."""
    row = store.journal.change(point.change) if point.line == LOCAL else None
    if row is None or not store.checkpoints.of_plan(row.run):
        return False
    own = [each.id for each in store.journal.changes_of_run(row.run) if group.holds(each.path)]
    return bool(own) and own[0] <= point.change < own[-1]


def before_changes(store: Store, changes: list[Change], group: Group) -> Tree | None:
    """The instant to which a group goes back when these changes are reversed."""
    own = [each.id for each in changes if group.holds(each.path) or group.holds(each.old_path)]
    first = min(own or (each.id for each in changes), default=store.journal.head.change + 1)
    return at_one_instant(store, Point(LOCAL, first - 1), group)
