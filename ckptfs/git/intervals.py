"""Cutting chosen changes into intervals, in each of which nobody else touched the repository."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby, islice

from ckptfs.git.folders import FindRepository, is_gits_own_name, repository_of, system_of
from ckptfs.git.lost_objects import loose_name
from ckptfs.git.reftable import SYMBOLIC, ReflogEntry
from ckptfs.git.state import HEAD, GitDir, is_git_directory
from ckptfs.model import LOCAL, Change, ChangeKind, PathClass, Point, ancestors, is_under
from ckptfs.store.store import Store

_RENAMED = b"Branch: renamed "
_PACKED = re.compile(rb"(?:# pack-refs with:.*\n)?(?>(?:[0-9a-f]+ refs/.+\n|\^[0-9a-f]+\n)*)")


class Interval:
    """A git folder before and after, and which of its files may differ."""

    def __init__(
        self, before: GitDir, after: GitDir, files: set[bytes], removed: set[bytes], runs: set[int]
    ) -> None:
        self.before, self.after = before, after
        self.files = files
        self._removed = removed
        self.runs = runs
        self._logged: dict[bytes, list[ReflogEntry]] = {}

    @classmethod
    def of(cls, store: Store, path: bytes, changes: list[Change]) -> Interval:
        ends = changes[0].id - 1, changes[-1].id
        before, after = (GitDir(store.tree(Point(LOCAL, end)), path) for end in ends)
        files, removed = set(), set()
        for change in changes:
            for place in filter(None, (change.path, change.old_path)):
                if not is_under(place, path):
                    continue
                names = {name := before.name_of(place)}
                if change.is_dir and change.old_path:
                    names.update(file for side in (before, after) for file, _ in side.walk(name))
                files |= names
                if change.kind is ChangeKind.DELETED or place == change.old_path:
                    removed |= names
        return cls(before, after, files, removed, {change.run for change in changes})

    def inner(self, name: bytes) -> Interval:
        """Narrow this interval to the folder of a linked worktree or a submodule."""
        files, removed = (
            {file[len(name) + 1 :] for file in each if file.startswith(name + b"/")}
            for each in (self.files, self._removed)
        )
        return Interval(self.before.inner(name), self.after.inner(name), files, removed, self.runs)

    @property
    def is_git(self) -> bool:
        return system_of(self.before.path) == "git"

    def is_repository(self, side: GitDir) -> bool:
        if self.is_git:
            return side.exists and (side.is_worktree or all(map(side.get, (b"objects", b"refs"))))
        return any(not e.is_dir and name != b".gitignore" for name, e in side.walk())

    @cached_property
    def destroys(self) -> bool:
        """Whether the repository is gone or unreadable afterwards, or another is in its place."""
        old, new = self.before.get(b""), self.after.get(b"")
        if not (old and self.is_repository(self.before)):
            return False
        if not (new and new.node == old.node and self.is_repository(self.after)):
            return True
        if self.before.has_reftable != self.after.has_reftable:
            return True
        if b"packed-refs" in self.files and not _PACKED.fullmatch(self.after.read(b"packed-refs")):
            return True
        tables = [file for file in self.files if file.startswith(b"reftable/0x")]
        return {HEAD, b"config"} <= self._removed or any(map(self._is_rewritten, tables))

    def _is_rewritten(self, file: bytes) -> bool:
        """Whether a file's content changed, which for a reftable can only be damage."""
        old, new = self.before.get(file), self.after.get(file)
        return bool(old and new and old.content != new.content)

    @cached_property
    def ref_names(self) -> list[bytes]:
        """The refs whose value or log may have changed."""
        return sorted(self.before.names_in(self.files, self.after))

    @cached_property
    def moved(self) -> dict[bytes, tuple[bytes | None, bytes | None]]:
        values = {name: (self.before.ref(name), self.after.ref(name)) for name in self.ref_names}
        return {name: (old, new) for name, (old, new) in values.items() if old != new}

    def logged(self, name: bytes) -> list[ReflogEntry]:
        """What was added to a ref's log, without the past that a renamed branch brings along."""
        if name not in self._logged:
            added = self.after.logged_since(self.before, name)
            starts = [n for n, entry in enumerate(added) if entry.message.startswith(_RENAMED)]
            self._logged[name] = added[starts[-1] :] if starts and name != HEAD else added
        return self._logged[name]

    def has_lost_entries(self, name: bytes) -> bool:
        return name in self.ref_names and self.after.has_lost_entries(self.before, name)

    def renamed_from(self, name: bytes) -> bytes | None:
        for entry in self.logged(name)[:1]:
            if entry.message.startswith(_RENAMED):
                return entry.message.removeprefix(_RENAMED).partition(b" ")[0]
        return None

    def wrote(self, value: bytes | None) -> bool:
        """Whether a ref's value is an object that is new."""
        if not value or value.startswith(SYMBOLIC):
            return False
        name = loose_name(value)
        return bool(self.after.common.get(name) and not self.before.common.get(name))


def _git_directories(store: Store, changes: Iterable[Change]) -> set[bytes]:
    """The repositories, under other names than `.git`, that the recorder saw these changes in."""
    folders: set[bytes] = set()
    for change in changes:
        if change.path_class is not PathClass.REPOSITORY or repository_of(change.path):
            continue
        if not any(is_under(change.path, folder) for folder in folders):
            trees = [store.tree(Point(LOCAL, end)) for end in (change.id - 1, change.id)]
            places = reversed([change.path, *ancestors(change.path), b""])
            found = (f for f in places if any(is_git_directory(tree, f) for tree in trees))
            folders.update(islice(found, 1))
    return folders


def recorded_repositories(store: Store, changes: Iterable[Change]) -> FindRepository:
    """Finds the repositories that the recorder classed some of these local changes as being in."""
    folders = _git_directories(store, changes)
    return lambda path, is_dir: (
        repository_of(path) or next((folder for folder in folders if is_under(path, folder)), None)
    )


def classed_with_hindsight(store: Store, changes: list[Change]) -> list[Change]:
    """A bare repository's first files are written before the folder can be known for one."""
    folders = _git_directories(store, changes)

    def is_gits(path: bytes) -> bool:
        names = (path[len(f) :].lstrip(b"/") for f in folders if is_under(path, f))
        return any(not name or is_gits_own_name(name.partition(b"/")[0]) for name in names)

    if not folders:
        return changes
    return [c._replace(path_class=PathClass.REPOSITORY) if is_gits(c.path) else c for c in changes]


def by_repository(changes: Iterable[Change], find: FindRepository) -> dict[bytes, list[Change]]:
    found = defaultdict(list)
    for change in changes:
        paths = filter(None, (change.path, change.old_path))
        if change.kind is not ChangeKind.TOUCHED:
            for repository in {find(path, change.is_dir) for path in paths}:
                if repository is not None:
                    found[repository].append(change)
    return found


def timeline_of(
    store: Store, path: bytes, changes: list[Change], chosen: set[int]
) -> list[tuple[Interval, bool]]:
    """Everybody's changes in one repository, oldest first, and whether each interval is chosen."""
    groups = groupby(changes, lambda change: change.id in chosen)
    return [(Interval.of(store, path, list(group)), is_chosen) for is_chosen, group in groups]
