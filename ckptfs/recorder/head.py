"""The newest tree of the journal, as the recorder edits it: by inode, one change at a time."""

import time
from collections.abc import Callable
from typing import NamedTuple

from ckptfs.ignore.classifier import Classifier, is_rule_file, rule_scope
from ckptfs.model import (
    FIRST_COPY,
    LOCAL,
    Attempt,
    Change,
    ChangeKind,
    Entry,
    NotKept,
    Point,
    is_under,
    join,
)
from ckptfs.protocol.records import ROOT, Item, Place
from ckptfs.store import guards
from ckptfs.store.inode_index import NO_STAMP, InodeIndex
from ckptfs.store.store import Store
from ckptfs.store.tree import NEVER

_NOW = Point(LOCAL, NEVER - 1)
_MAX_CACHED = 20_000


class Directory(NamedTuple):
    inode: int
    node: int
    path: bytes


class Head:
    def __init__(
        self,
        store: Store,
        classifier: Classifier,
        observe: Callable[[Change, Entry | None, Entry | None], None],
    ) -> None:
        self.store = store
        self.inodes = InodeIndex(store.db)
        self.classifier = classifier
        self.run = 0
        self.time_ns = 0
        """The command and the time that the next changes are put down to."""
        self.copying = False
        """During the first copy, everything is part of one change."""
        self.skipped: dict[int, Place | None] = {}
        """Inodes that are now skipped at a name, or no longer, for the server to learn."""
        self.changed_rules: set[bytes] = set()
        self.change = store.journal.head.change
        self.tree = store.tree(_NOW)
        self._journal = store.journal
        self._observe = observe
        self._directories: dict[int, Directory | None] = {}
        self._inodes_by_path: dict[bytes, int] = {}
        self._next_node = 0
        last = store.journal.change(self.change)
        self.last_time_ns = last.time_ns if last else 0

    def resume(self) -> None:
        """Call after anything else has written to the store."""
        self._next_node = 0

    def directory(self, inode: int) -> Directory | None:
        """Return a directory, or None unless the journal has it and keeps what it holds."""
        if (found := self._directories.get(inode)) is None:
            if len(self._directories) > _MAX_CACHED:
                self._forget_directories()
            known = self.inodes.get(inode)
            entry = self.tree.entry(known.node) if known else None
            if entry and entry.is_dir and not entry.not_kept:
                path = self.tree.directory_path(entry.node)
                if path is not None:
                    found = self._directories[inode] = Directory(inode, entry.node, path)
                    self._inodes_by_path[path] = inode
        return found

    def holds(self, inode: int, path: bytes) -> bool:
        """Whether this inode is a folder at or above a path.

        Across a hole, the records and the real files can make a folder seem to lie in itself.
        """
        folder = self.directory(inode)
        return folder is not None and is_under(path, folder.path)

    def recent_directory(self, path: bytes) -> int | None:
        """The inode at a path, if it is at hand."""
        return self._inodes_by_path.get(path) if path else ROOT

    def all_skipped(self) -> dict[int, Place | None]:
        return {inode: self.place_of(inode) for inode, _ in self.inodes.not_kept(NotKept.SKIPPED)}

    def place_of(self, inode: int) -> Place | None:
        known = self.inodes.get(inode)
        for parent, name in self.tree.names(known.node) if known else ():
            if (parent_inode := self.inodes.inode_of(parent)) is not None:
                return Place(parent_inode, name)
        return None

    def bind_root(self) -> None:
        self.inodes.set(ROOT, self.tree.root, NO_STAMP)

    def rebound(self, inode: int) -> None:
        """A directory's inode number now means another node, or its node has another number."""
        if inode in self._directories:
            self._forget_directories()

    def _forget_directories(self) -> None:
        self._directories.clear()
        self._inodes_by_path.clear()
        self.tree = self.store.tree(_NOW)

    def new_node(self) -> int:
        node = self._next_node or self._journal.next_node()
        self._next_node = node + 1
        return node

    @property
    def _next_change(self) -> int:
        return FIRST_COPY if self.copying else self.change + 1

    def _record(
        self,
        kind: ChangeKind,
        path: bytes,
        old: Entry | None,
        new: Entry | None,
        old_path: bytes | None = None,
    ) -> None:
        if self.copying:
            return
        entry = new or old
        assert entry is not None
        self.change += 1
        # Times rise along the journal, unless the clock has been put back.
        self.last_time_ns = max(min(self.last_time_ns, time.time_ns()), self.time_ns)
        path_class = self.classifier.classify(path, entry.is_dir)
        change = Change(
            self.change, self.last_time_ns, self.run, kind, entry.node, path, old_path,
            path_class, entry.is_dir,
        )  # fmt: skip
        self._journal.add_change(change)
        for touched in (path, old_path) if old_path else (path,):
            if entry.is_dir and kind is not ChangeKind.TOUCHED:
                self.classifier.forget(touched)
            elif is_rule_file(touched):
                self.classifier.forget(touched)
                if kind is not ChangeKind.TOUCHED and rule_scope(touched) is not None:
                    self.changed_rules.add(touched)
        self._observe(change, old, new)

    def add(self, directory: Directory, name: bytes, entry: Entry, *, is_new: bool = True) -> None:
        """Give a free name to a new node, or a further name to an old one."""
        if is_new:
            self._journal.add_node(entry, self._next_change)
        self._journal.link(directory.node, name, entry.node, self._next_change)
        self._record(ChangeKind.ADDED, join(directory.path, name), None, entry)

    def copy_files(self, files: list[tuple[Directory, bytes, Item, bytes]]) -> None:
        """In the first copy, give many free names to new files whose content is stored."""
        assert self.copying
        named, inodes = [], []
        for directory, name, item, content in files:
            entry = Entry(self.new_node(), item.mode, item.size, item.mtime_ns, content)
            named.append((directory.node, name, entry))
            inodes.append((item.inode, entry.node, item.size, item.mtime_ns, item.ctime_ns))
            self.rebound(item.inode)
        self._journal.add_named(named, FIRST_COPY)
        self.inodes.set_many(inodes)

    def update(self, path: bytes, old: Entry, new: Entry) -> None:
        if new != old:
            self._journal.set_state(new, self._next_change)
            if old.is_dir and old.not_kept != new.not_kept:
                self._forget_directories()
            same = old.mode == new.mode and old.content == new.content
            self._record(ChangeKind.TOUCHED if same else ChangeKind.MODIFIED, path, old, new)

    def note_attempt(self, attempt: Attempt) -> None:
        """A refused command gets its id, its turn and its place in the log by touching the root."""
        root = self.tree.entry(self.tree.root)
        self._record(ChangeKind.TOUCHED, b"", root, root)
        guards.add_attempt(self.store, self.change, self.run, attempt)

    def set_directory_time(self, directory: Directory, mtime_ns: int) -> None:
        """Set a folder's mtime as part of the newest change, unless a checkpoint has that."""
        entry = self.tree.entry(directory.node)
        if entry is None or entry.mtime_ns == mtime_ns:
            return
        if self.copying or not self.store.checkpoints.first_holding(self.change):
            self._journal.set_state(entry._replace(mtime_ns=mtime_ns), self.change)

    def remove(self, directory: Directory, name: bytes, entry: Entry) -> None:
        """Remove a name and all below it, one change for each."""
        for parent, child_name, path, child in self._deepest_first(directory, name, entry):
            self._unlink(parent, child_name, child)
            self._record(ChangeKind.DELETED, path, child, None)

    def replace_quietly(self, directory: Directory, name: bytes, old: Entry, new: Entry) -> None:
        """Swap what is at a name for a new node, as when it begins or ceases to be skipped."""
        for parent, child_name, _, child in self._deepest_first(directory, name, old):
            self._unlink(parent, child_name, child)
        self._journal.add_node(new, self._next_change)
        self._journal.link(directory.node, name, new.node, self._next_change)
        self._record(ChangeKind.TOUCHED, join(directory.path, name), old, new)

    def move(
        self, source: tuple[Directory, bytes, Entry], target: tuple[Directory, bytes, Entry | None]
    ) -> None:
        (old_directory, old_name, entry), (directory, name, replaced) = source, target
        if replaced and replaced.is_dir:
            self.remove(directory, name, replaced)
            replaced = None
        if replaced:
            self._unlink(directory.node, name, replaced)
        self._journal.unlink(old_directory.node, old_name, self._next_change)
        self._journal.link(directory.node, name, entry.node, self._next_change)
        if entry.is_dir:
            self._forget_directories()
        kind = ChangeKind.MODIFIED if replaced else ChangeKind.RENAMED
        old_path = join(old_directory.path, old_name)
        self._record(kind, join(directory.path, name), replaced or entry, entry, old_path)

    def exchange(
        self, first: tuple[Directory, bytes, Entry], second: tuple[Directory, bytes, Entry]
    ) -> None:
        for (directory, name, _), (_, _, arriving) in ((first, second), (second, first)):
            self._journal.unlink(directory.node, name, self._next_change)
            self._journal.link(directory.node, name, arriving.node, self._next_change)
        self._forget_directories()
        old_path, path = (join(directory.path, name) for directory, name, _ in (first, second))
        (*_, arrived), (*_, left) = first, second
        self._record(ChangeKind.MODIFIED, path, left, arrived, old_path)

    def _deepest_first(
        self, directory: Directory, name: bytes, entry: Entry
    ) -> list[tuple[int, bytes, bytes, Entry]]:
        found = [(directory.node, name, join(directory.path, name), entry)]
        for _, _, path, holder in found:
            if holder.is_dir:
                children = self.tree.children(holder.node)
                found += [(holder.node, n, join(path, n), child) for n, child in children]
        return found[::-1]

    def _unlink(self, parent: int, name: bytes, entry: Entry) -> None:
        self._journal.unlink(parent, name, self._next_change)
        if entry.is_dir or not self.tree.names(entry.node):
            self._journal.retire(entry.node, self._next_change)
            self.tree.forget_directory(entry.node)
            if (inode := self.inodes.drop(entry.node)) is not None:
                if gone := self._directories.pop(inode, None):
                    self._inodes_by_path.pop(gone.path, None)
                if entry.not_kept == NotKept.SKIPPED:
                    self.skipped[inode] = None
