"""Where git stood in a kept tree, read from git's own files: loose, packed or reftable."""

from __future__ import annotations

import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from ckptfs.git.folders import GIT_DIRECTORY_MARKS, REPOSITORY_NAMES
from ckptfs.git.index import UNREADABLE, Repository
from ckptfs.git.reftable import SYMBOLIC, ReflogEntry, Table
from ckptfs.model import Entry, ancestors, join
from ckptfs.store.content import EMPTY
from ckptfs.store.tree import Tree

GIT = b".git"
HEAD = b"HEAD"
STASH = b"refs/stash"
BRANCHES = b"refs/heads/"
TABLES = b"reftable/tables.list"
_MOST_SYMBOLIC_STEPS = 5
_REF_VALUE = re.compile(rb"[0-9a-f]{40}(?:[0-9a-f]{24})?|ref: \S+")
_PACKED_REF = re.compile(rb"^([0-9a-f]+) (\S+)$", re.MULTILINE)
_LOG_LINE = re.compile(rb"^(\w+) (\w+) (.*?) ?<(.*?)> (\d+) ([-+]\d+)\t?(.*)$", re.MULTILINE)


@lru_cache(maxsize=16)
def _table(data: bytes) -> Table | None:
    try:
        return Table(data)
    except UNREADABLE:
        return None


@lru_cache(maxsize=4)
def _packed(data: bytes) -> dict[bytes, bytes]:
    return {name: value for value, name in _PACKED_REF.findall(data)}


class GitDir:
    """A repository's folder in one tree, or a linked worktree's. Names are relative to it.

    A ref's value is an id in hex, or `ref: NAME`.
    """

    def __init__(self, tree: Tree, path: bytes) -> None:
        self.tree = tree
        self.path = path

    def get(self, name: bytes) -> Entry | None:
        return self.tree.get(join(self.path, name) if name else self.path)

    def read(self, name: bytes) -> bytes:
        return self._read(join(self.path, name)) or b""

    def _read(self, path: bytes) -> bytes | None:
        entry = self.tree.get(path)
        is_kept = entry and entry.is_file
        return (
            self.tree.content.read(entry.content) if entry and is_kept and entry.content else None
        )

    def walk(self, name: bytes = b"") -> Iterator[tuple[bytes, Entry]]:
        for path, entry in self.tree.walk(join(self.path, name) if name else self.path):
            yield self.name_of(path), entry

    def name_of(self, path: bytes) -> bytes:
        """The name within this folder of a path that is relative to the workspace."""
        return path[len(self.path) :].lstrip(b"/")

    @property
    def checkout(self) -> bytes:
        """Where a person runs git on this repository: the folder that holds it, if git finds it
        from there, or else its own folder.
        """
        above, _, name = self.path.rpartition(b"/")
        pointer = (self._read(join(above, GIT)) or b"").removeprefix(b"gitdir: ").strip()
        is_pointed_to = os.path.basename(pointer.rstrip(b"/")) == name
        return above if name in REPOSITORY_NAMES or is_pointed_to else self.path

    def _folders_in(self, name: bytes) -> list[bytes]:
        folder = self.get(name)
        inside = self.tree.children(folder.node) if folder and folder.is_dir else []
        return [join(name, child) for child, entry in inside if entry.is_dir]

    @cached_property
    def exists(self) -> bool:
        return self.get(HEAD) is not None

    @cached_property
    def is_worktree(self) -> bool:
        return self.get(b"commondir") is not None

    @cached_property
    def common(self) -> GitDir:
        """The git folder that holds this folder's branches and objects."""
        if not self.is_worktree:
            return self
        target = self.read(b"commondir").strip()
        path = os.path.normpath(join(self.path, target))
        return GitDir(self.tree, b"" if path == b"." else path)

    @cached_property
    def files(self) -> Repository:
        """This folder's index and settings."""
        return Repository(self._read, self.path)

    def inner(self, name: bytes) -> GitDir:
        return GitDir(self.tree, join(self.path, name))

    def inner_names(self) -> list[bytes]:
        """The names of the folders of this repository's linked worktrees and submodules."""
        found, folders = self._folders_in(b"worktrees"), self._folders_in(b"modules")
        while folders:
            name = folders.pop()
            if self.inner(name).exists:
                found.append(name)
            else:
                folders += self._folders_in(name)
        return found

    @property
    def shallow(self) -> set[bytes]:
        """The commits at which history is cut off."""
        return set(self.read(b"shallow").split())

    @cached_property
    def has_reftable(self) -> bool:
        return self.get(TABLES) is not None

    @cached_property
    def tables(self) -> dict[bytes, Table]:
        """The reftables by file name, oldest first."""
        found = {n: _table(self.read(b"reftable/" + n)) for n in self.read(TABLES).split()}
        return {name: table for name, table in found.items() if table}

    @cached_property
    def packed(self) -> dict[bytes, bytes]:
        return _packed(self.read(b"packed-refs"))

    def ref(self, name: bytes) -> bytes | None:
        if self.has_reftable:
            tables = reversed(self.tables.values())
            return next((table.refs[name] for table in tables if name in table.refs), None)
        loose = _REF_VALUE.match(self.read(name))
        return loose[0] if loose else self.packed.get(name)

    def ref_names(self) -> set[bytes]:
        names = {name for table in self.tables.values() for name in table.refs}
        names.update(self.packed, (name for name, _ in self.walk(b"refs")))
        return {name for name in names if name.startswith(b"refs/") and self.ref(name)}

    def names_in(self, files: Iterable[bytes], other: GitDir) -> set[bytes]:
        """The refs whose value or log may differ from `other`'s, given the files that differ."""
        names: set[bytes] = set()
        for file in files:
            if file == b"packed-refs":
                names.update(name for name, _ in self.packed.items() ^ other.packed.items())
            elif file == TABLES:
                tables = self.tables | other.tables
                for table in map(tables.__getitem__, self.tables.keys() ^ other.tables.keys()):
                    names.update(table.refs, _logs_of(table))
            elif not file.endswith(b".lock"):
                names.add(file.removeprefix(b"logs/"))
        return {name for name in names if name == HEAD or name.startswith(b"refs/")}

    def numbered_log(self, name: bytes) -> dict[int, ReflogEntry]:
        """A ref's log in a reftable repository, with each entry under its update's number."""
        found: dict[int, ReflogEntry | None] = {}
        for table in self.tables.values():
            found |= _logs_of(table).get(name, {})
        return {update: entry for update in sorted(found) if (entry := found[update])}

    def log(self, name: bytes) -> list[ReflogEntry]:
        """A ref's log, oldest entry first."""
        if self.has_reftable:
            # An entry from nothing to nothing only marks that a log exists.
            return [e for e in self.numbered_log(name).values() if (e.old + e.new).strip(b"0")]
        return _entries(self.read(b"logs/" + name))

    def logged_since(self, earlier: GitDir, name: bytes) -> list[ReflogEntry]:
        """The entries that a ref's log has gained, oldest first."""
        if (appended := self._appended(earlier, name)) is not None:
            return _entries(appended)
        known = set(earlier.log(name))
        return [entry for entry in self.log(name) if entry not in known]

    def has_lost_entries(self, earlier: GitDir, name: bytes) -> bool:
        """Whether a ref's log lacks an entry that it had earlier."""
        if self._appended(earlier, name) is not None:
            return False
        return not set(earlier.log(name)) <= set(self.log(name))

    def _appended(self, earlier: GitDir, name: bytes) -> bytes | None:
        """The bytes that a ref's log file has gained, or None if it has changed in another way.

        A log grows with every commit, so the chunks that both versions begin with are not read.
        """
        if self.has_reftable or earlier.has_reftable:
            return None
        content = self.tree.content
        entries = (side.get(b"logs/" + name) for side in (earlier, self))
        digests = [entry.content if entry and entry.content else EMPTY for entry in entries]
        pairs = zip(*map(content.pieces, digests), strict=False)
        shared = sum(piece.size for piece, _ in takewhile(lambda pair: eq(*pair), pairs))
        old, new = (content.open(digest).read(shared, sys.maxsize) for digest in digests)
        return new[len(old) :] if new.startswith(old) else None

    @property
    def branch(self) -> bytes | None:
        """The ref that HEAD names."""
        head = self.ref(HEAD) or b""
        return head.removeprefix(SYMBOLIC) if head.startswith(SYMBOLIC) else None

    @property
    def commit(self) -> bytes | None:
        value = self.ref(HEAD)
        for _ in range(_MOST_SYMBOLIC_STEPS):
            if not (value and value.startswith(SYMBOLIC)):
                return value
            value = self.common.ref(value.removeprefix(SYMBOLIC))
        return None


def _entries(log: bytes) -> list[ReflogEntry]:
    return [
        ReflogEntry(old, new, who, email, int(time), int(zone), message)
        for old, new, who, email, time, zone, message in _LOG_LINE.findall(log)
    ]


def _logs_of(table: Table) -> dict[bytes, dict[int, ReflogEntry | None]]:
    with suppress(zlib.error, *UNREADABLE):
        return table.logs
    return {}


def is_git_directory(tree: Tree, folder: bytes) -> bool:
    return all(tree.get(join(folder, mark)) for mark in GIT_DIRECTORY_MARKS)


def checkout_of(tree: Tree, path: bytes) -> bytes:
    """The nearest folder above a path that has a `.git`, or else the workspace itself."""
    return next((folder for folder in ancestors(path) if tree.get(join(folder, GIT))), b"")


def git_dir_of(tree: Tree, checkout: bytes, root: str = "") -> GitDir:
    """A checkout's git folder. A `.git` file is followed, if it leads into the tree."""
    path = join(checkout, GIT)
    entry = tree.get(path)
    if entry and entry.is_file and entry.content:
        target = tree.read(path).removeprefix(b"gitdir: ").strip()
        path = os.path.normpath(os.path.join(checkout, target))
        path = path.removeprefix(os.fsencode(root) + b"/") if root else path
    return GitDir(tree, path)


class GitState(NamedTuple):
    """HEAD's branch and commit. Both are None if the repository is outside the tree."""

    branch: str | None
    head: str | None


def git_state(tree: Tree, checkout: bytes = b"", root: str = "") -> GitState:
    git_dir = git_dir_of(tree, checkout, root)
    branch, commit = git_dir.branch, git_dir.commit
    return GitState(
        branch.removeprefix(BRANCHES).decode(errors="replace") if branch else None,
        commit.decode() if commit else None,
    )
