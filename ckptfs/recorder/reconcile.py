"""Bringing the journal's head in line with the real files, as they were at this spool position.

One mechanism serves the first copy, remounting, changes made behind the mount, recovery from a
gap, and whatever arrives from a skipped place: compare a name, and record the difference.
"""

import stat
from collections.abc import Callable, Container, Iterator, Sequence
from typing import NamedTuple

from ckptfs.config import Config
from ckptfs.ignore.classifier import REBUILDABLE_MARKS, REBUILDABLE_NAMES, Classifier
from ckptfs.model import Change, Entry, NotKept, Stamp, join
from ckptfs.protocol.records import ROOT, Item, Place, Sealed
from ckptfs.recorder.head import Directory, Head
from ckptfs.recorder.intake import Intake
from ckptfs.recorder.past import GONE, PastTree
from ckptfs.recorder.placeholders import Placeholders
from ckptfs.recorder.rule_files import RuleFiles
from ckptfs.store import mid_writes
from ckptfs.store.content import Piece
from ckptfs.store.inode_index import (
    MARKED,
    NO_STAMP,
    SKIPPED,
    UNSURE,
    UNSURE_DIRECTORY,
    Child,
    Known,
)
from ckptfs.store.store import Store

LOST_FOLDER = "a folder was moved or deleted behind the mount before it could be read"
Postpone = Callable[[Directory, bytes, Item], bool]
"""Offered each new name. True if it will itself add that one, at the same position."""


class Unsealed(NamedTuple):
    """A version that is still being written."""

    run: int
    parent: int
    name: bytes
    is_new: bool
    since: int = 0
    """The first change at which the journal lacks some of what has been written."""
    opened_ns: int = 0


class Sweeper:
    def __init__(
        self,
        store: Store,
        past: PastTree,
        config: Config,
        root_path: str,
        observe: Callable[[Change, Entry | None, Entry | None], None],
        blame_outside: Callable[[], None],
    ) -> None:
        self.unsealed: dict[int, Unsealed] = {}
        self.rule_files = rules = RuleFiles(past, self.unsealed)
        self.head = rules.head = Head(
            store, Classifier(rules.read, rules.exists, root_path), observe
        )
        self.intake = Intake(store, past, config)
        self.placeholders = Placeholders(store, past)
        self.unscanned: list[int] = []
        """Directories that are new to the journal, and whose contents must follow at once."""
        self.unlisted: dict[bytes, str] = {}
        """Directories whose contents the journal has, but which cannot be read now; and why."""
        self.to_try_again: set[Place] = set()
        """Files to look at again at the next barrier: they could not be read, or were open."""
        self.working_on = 0
        self.faulty: Container[int] = ()
        """Inodes that have made the recorder fail while it was `working_on` them."""
        self._sealing = 0
        """The inode whose item comes from a `Sealed`, so that no later state will do."""
        self._past = past
        self._inodes = self.head.inodes
        self._blame_outside = blame_outside
        places = self.placeholders.places
        past.directory_place = lambda inode: self.head.place_of(inode) or places.get(inode)

    def scan(
        self,
        stack: list[int],
        prepare: Callable[[], None] = lambda: None,
        postpone: Postpone = lambda *_: False,
    ) -> Iterator[bool]:
        """Compare these directories and all below them, in short steps.

        A step yields True if the spool position may move on before the next one.
        """
        while stack or self.unscanned:
            prepare()
            is_new = bool(self.unscanned)
            directory = self.head.directory((self.unscanned or stack).pop())
            if directory is not None:
                for _ in self._scan_directory(directory, stack, postpone, is_new):
                    yield False
                yield not self.unscanned

    def finish_new_directories(self) -> None:
        while self.unscanned:
            for _ in self.scan([]):
                pass

    def _scan_directory(
        self, directory: Directory, stack: list[int], postpone: Postpone, is_new: bool
    ) -> Iterator[None]:
        stored = self._inodes.children(directory.node)
        self.working_on = directory.inode
        self.unlisted.pop(directory.path, None)
        if directory.inode in self.faulty:
            self._cannot_list(directory, NotKept.FAULT, is_empty=not stored)
            return
        try:
            listing = self._past.listing(directory.inode)
        except OSError as error:
            if error.errno not in GONE:  # Or else its parent's turn will show that.
                is_closed = isinstance(error, PermissionError)
                reason = NotKept.UNREADABLE if is_closed else NotKept.READ_ERROR
                self._cannot_list(directory, reason, is_empty=not stored)
            elif is_new:
                self.admit_unread()
            return
        finally:
            self._admit_hole()
        skips = self.head.classifier.skips
        first_change = self.head.change
        for name in sorted(stored.keys() - listing.keys()):
            was = stored[name]
            if was.stamp == SKIPPED and not skips(
                join(directory.path, name), stat.S_ISDIR(was.mode)
            ):
                self.admit_unread()  # The rules now keep it.
            self.reconcile(directory, name, None)
        for name, item in listing.items():
            is_dir = stat.S_ISDIR(item.mode)
            row = stored.get(name)
            if item.inode in self.unsealed:
                self.to_try_again.add(Place(directory.inode, name))
            if row is None:
                if not self._is_not_yet_kept(directory, name, item):
                    if not postpone(directory, name, item):
                        self._add(directory, name, item)
                    yield
            elif skips(join(directory.path, name), is_dir):
                if (row.inode, row.stamp) != (item.inode, self._skip_stamp(directory, name, item)):
                    self.reconcile(directory, name, item)
            else:
                if row != Child(item.inode, item.mode, NO_STAMP if is_dir else item.stamp):
                    self.reconcile(directory, name, item)
                    yield
                if is_dir and item.inode == row.inode and item.inode not in self.unscanned[-1:]:
                    stack.append(item.inode)
        if self.head.change != first_change and (item_now := self._item_of(directory)):
            self.head.set_directory_time(directory, item_now.mtime_ns)

    def admit_unread(self) -> None:
        """A place that was to be read is gone, and the records to come may be of files in it."""
        if self._past.backlog.queue:
            self.intake.admit_gap(self.head.time_ns, LOST_FOLDER)

    def _admit_hole(self) -> None:
        """Call on relying on the real files: what happened on no record cannot be undone."""
        if self._past.backlog.hole:
            self.intake.admit_gap(self.head.time_ns)

    def _cannot_list(self, directory: Directory, reason: NotKept, *, is_empty: bool) -> None:
        entry = self.head.tree.entry(directory.node)
        if entry and is_empty and directory.inode != ROOT:
            self.head.update(directory.path, entry, entry._replace(not_kept=reason))
            self._inodes.set(directory.inode, entry.node, UNSURE_DIRECTORY)
        else:
            self.unlisted[directory.path] = reason

    def _item_of(self, directory: Directory) -> Item | None:
        if directory.inode == ROOT:
            return self._past.root_item()
        place = self.head.place_of(directory.inode)
        return self.item_at(*place) if place else None

    def item_at(self, parent: int, name: bytes) -> Item | None:
        return self._past.item_or_none(Place(parent, name))

    def reconcile(self, directory: Directory, name: bytes, item: Item | None) -> Entry | None:
        """Make one name agree with `item`, and return what is there now."""
        head = self.head
        entry = head.tree.child(directory.node, name)
        if item is not None and self._is_not_yet_kept(directory, name, item):
            return entry
        if entry is not None and item is not None and self._is_same_node(entry, item):
            return self._refresh(directory, name, entry, item)
        if entry is not None:
            self._end_versions_below(join(directory.path, name), entry)
            head.remove(directory, name, entry)
        return self._add(directory, name, item) if item else None

    def _is_not_yet_kept(self, directory: Directory, name: bytes, item: Item) -> bool:
        """A new file has no version until it is sealed, and a placeholder none until it is used."""
        version = self.unsealed.get(item.inode)
        return self.placeholders.hide(directory.inode, name, item) or (
            version is not None
            and version.is_new
            and (version.parent, version.name) == Place(directory.inode, name)
        )

    def _is_same_node(self, entry: Entry, item: Item) -> bool:
        if stat.S_IFMT(entry.mode) != stat.S_IFMT(item.mode):
            return False
        known = self._inodes.get(item.inode)
        if known and known.node == entry.node:
            return True
        # Another inode took the name, as in an editor's save. Hard links go their own ways.
        return entry.is_dir or (
            len(self.head.tree.names(entry.node)) == 1 and self._other_name(item) is None
        )

    def _other_name(self, item: Item) -> Entry | None:
        """The node that this is one more hard link to, rather than a reuse of its inode number."""
        if item.links > 1 and not stat.S_ISDIR(item.mode):
            known = self._inodes.get(item.inode)
            place = (
                self.head.place_of(item.inode)
                if known and known.stamp not in (SKIPPED, MARKED)
                else None
            )
            if known and place and (there := self.item_at(*place)) and there.inode == item.inode:
                return self.head.tree.entry(known.node)
            if place:
                self._admit_hole()  # The other name may have gone only in the hole.
        return None

    def _skips(self, directory: Directory, name: bytes, item: Item) -> bool:
        by_rule = self.head.classifier.skips(join(directory.path, name), stat.S_ISDIR(item.mode))
        return by_rule or self._is_second_name(directory, name, item)

    def _is_second_name(self, directory: Directory, name: bytes, item: Item) -> bool:
        """A bind mount can show a folder again, and a plan must not take that for other files."""
        if not stat.S_ISDIR(item.mode):
            return False
        if item.inode == self._past.real_root_inode or self.head.holds(item.inode, directory.path):
            return True
        first = self.head.place_of(item.inode)
        there = self.item_at(*first) if first and first != (directory.inode, name) else None
        return there is not None and there.inode == item.inode

    def _add(self, directory: Directory, name: bytes, item: Item) -> Entry:
        head = self.head
        self.placeholders.places.pop(item.inode, None)
        skipped = self._skips(directory, name, item)
        if not skipped and (shared := self._other_name(item)):
            head.add(directory, name, shared, is_new=False)
            return self._refresh(directory, name, shared, item)
        entry = self._new_node(directory, name, item, skipped)
        head.add(directory, name, entry)
        return entry

    def add_made(self, directory: Directory, name: bytes, item: Item) -> None:
        """A directory that was just made is empty, so it needs no scan."""
        self._add(directory, name, item)
        if self.unscanned[-1:] == [item.inode]:
            self.unscanned.pop()

    def use_folder(self, inode: int) -> None:
        """Something is being put in a folder, so that is kept even if it was a placeholder."""
        if place := self.placeholders.places.get(inode):
            self.use_folder(place.parent)
            directory, item = self.head.directory(place.parent), self.item_at(*place)
            if directory and item and item.inode == inode:
                self._add(directory, place.name, item)
                self.finish_new_directories()

    def _new_node(self, directory: Directory, name: bytes, item: Item, skipped: bool) -> Entry:
        node = self.head.new_node()
        self.head.rebound(item.inode)
        if skipped:
            self._mark_skipped(directory, name, item, node)
            return Entry(node, item.mode, 0, item.mtime_ns, None, NotKept.SKIPPED)
        if stat.S_ISDIR(item.mode):
            self._inodes.set(item.inode, node, NO_STAMP)
            self.unscanned.append(item.inode)
            return Entry(node, item.mode, 0, item.mtime_ns, None)
        return self._store(node, item, Place(directory.inode, name))

    def _mark_skipped(self, directory: Directory, name: bytes, item: Item, node: int) -> None:
        self._admit_hole()  # The file that makes it skipped may have come in the hole.
        # Another of a file's names may be kept, and the inode then belongs to that one.
        may_own = item.links == 1 or stat.S_ISDIR(item.mode)
        if may_own and not self._is_second_name(directory, name, item):
            self._inodes.set(item.inode, node, self._skip_stamp(directory, name, item))
            self.head.skipped[item.inode] = Place(directory.inode, name)

    def _skip_stamp(self, directory: Directory, name: bytes, item: Item) -> Stamp:
        may_be_marked = stat.S_ISDIR(item.mode) and name not in REBUILDABLE_NAMES
        marks = (join(join(directory.path, name), mark) for mark in REBUILDABLE_MARKS)
        return MARKED if may_be_marked and any(map(self.rule_files.exists, marks)) else SKIPPED

    def _refresh(self, directory: Directory, name: bytes, entry: Entry, item: Item) -> Entry:
        head = self.head
        path, place = join(directory.path, name), Place(directory.inode, name)
        self._forget_if_replaced(path, entry, item)
        skipped = self._skips(directory, name, item)
        if skipped != (entry.not_kept == NotKept.SKIPPED):
            self._end_versions_below(path, entry)
            entry = head.tree.child(directory.node, name) or entry
            # The old node lets go of the inode before the new one takes it.
            if len(head.tree.names(entry.node)) == 1:
                self._inodes.drop(entry.node)
            head.skipped[item.inode] = None
            new = self._new_node(directory, name, item, skipped)
            head.rebound(item.inode)
            head.replace_quietly(directory, name, entry, new)
            return new
        if skipped:
            self._mark_skipped(directory, name, item, entry.node)
            return entry
        known = self._inodes.get(item.inode)
        if entry.is_dir:
            new = entry._replace(mode=item.mode)
            is_unread = known != Known(entry.node, NO_STAMP)
            if is_unread and self._can_list(item.inode, entry):
                new = new._replace(not_kept="")
                self.unscanned.append(item.inode)
        elif item.inode in self.unsealed:
            return entry
        elif known == Known(entry.node, item.stamp):
            new = entry._replace(mode=item.mode, mtime_ns=item.mtime_ns)
        else:
            is_same = (
                known
                and known.node == entry.node
                and known.stamp.of_content == item.stamp.of_content
            )
            new = self._store(entry.node, item, place, otherwise=entry.content if is_same else None)
        head.update(path, entry, new)
        return new

    def _forget_if_replaced(self, path: bytes, entry: Entry, item: Item) -> None:
        """What takes a name behind the mount is not skipped for the marks of what had it."""
        previous = self._inodes.inode_of(entry.node) if entry.is_dir or entry.not_kept else None
        if previous and previous != item.inode:
            self.head.rebound(previous)
            self.head.classifier.forget(path)
            if entry.not_kept == NotKept.SKIPPED:
                self.head.skipped[previous] = None

    def _can_list(self, inode: int, entry: Entry) -> bool:
        self.head.rebound(inode)
        self.head.rebound(self._inodes.inode_of(entry.node) or 0)
        self._inodes.set(inode, entry.node, UNSURE_DIRECTORY)
        if inode in self.faulty:
            return False
        try:
            if entry.not_kept:
                self._past.listing(inode)
        except OSError:
            return False
        self._inodes.set(inode, entry.node, NO_STAMP)
        return True

    def restat(self, before: Item, after: Item) -> None:
        """An operation moved a file's times but not its bytes, so it need not be read again."""
        known = self._inodes.get(before.inode)
        if known and known.stamp == before.stamp and before.size == after.size:
            self._inodes.set(after.inode, known.node, after.stamp)

    def end_version(self, inode: int, sealed: Sealed | None = None) -> None:
        """Store an unsealed version: as it was sealed, or else as it is found."""
        head = self.head
        version = self.unsealed.pop(inode, None)
        is_new = version is not None and version.is_new
        place = Place(version.parent, version.name) if version else None
        directory, entry = self._at(place)
        if directory is None or (
            not is_new and (entry is None or self._inodes.inode_of(entry.node) != inode)
        ):
            directory, entry = self._at(place := head.place_of(inode))
        item = place and directory and (sealed.item if sealed else self.item_at(*place))
        if not (place and directory and item and item.inode == inode):
            self._inodes.doubt(inode)  # Within one tick of the clock, it still looks as stored.
            if directory:
                self.intake.admit_gap((version and version.opened_ns) or head.time_ns)
            return
        if self.placeholders.hide(*place, item):
            return
        self._sealing = inode if sealed else 0
        if entry is None:
            entry = self._add(directory, place.name, item)
        elif is_new or entry.not_kept == NotKept.SKIPPED:
            entry = self.reconcile(directory, place.name, item)
        else:
            # Without its `Opened`, it is not known which version the untouched bytes are of.
            prefix = self.intake.prefix(entry, sealed.untouched if sealed and version else 0)
            new = self._store(entry.node, item, place, prefix)
            head.update(join(directory.path, place.name), entry, new)
        self._sealing = 0
        if version and version.since and entry and entry.not_kept != NotKept.SKIPPED:
            mid_writes.add(head.store, entry.node, version.since, head.change)

    def end_displaced_versions(self) -> None:
        """A new file that has left behind the mount must not be added at its name once sealed."""
        for inode, version in list(self.unsealed.items()):
            if version.is_new and self.head.directory(version.parent):
                item = self.item_at(version.parent, version.name)
                if not item or item.inode != inode:
                    self.end_version(inode)

    def _at(self, place: Place | None) -> tuple[Directory | None, Entry | None]:
        if place and (directory := self.head.directory(place.parent)):
            return directory, self.head.tree.child(directory.node, place.name)
        return None, None

    def _end_versions_below(self, path: bytes, entry: Entry) -> None:
        """Capture what is still being written in a place that is about to leave the history."""
        run = self.head.run
        for inode, version in list(self.unsealed.items()) if entry.is_dir else ():
            directory = self.head.directory(version.parent)
            if directory and (directory.path + b"/").startswith(path + b"/"):
                self.head.run = version.run
                self.end_version(inode)
        self.head.run = run

    def _store(
        self,
        node: int,
        item: Item,
        place: Place,
        prefix: Sequence[Piece] = (),
        otherwise: bytes | None = None,
    ) -> Entry:
        """Put a file's or link's content in the store, and note how it looked.

        `otherwise` is its content if that cannot be read, and only its ctime casts doubt on it.
        """
        self.working_on = item.inode
        taken: bytes | NotKept
        if item.inode in self.faulty:
            taken = NotKept.FAULT
        elif item.inode == self._sealing:
            taken = self.intake.version(item, place, prefix)
        else:
            expected = item
            item, taken = self.intake.as_found(item, place)
            if item is not expected:
                otherwise = None
                self._admit_hole()
                self._blame_outside()
        sure = isinstance(taken, bytes) or taken is NotKept.SPECIAL
        self._inodes.set(
            item.inode, node, item.stamp if sure else item.stamp._replace(ctime_ns=UNSURE)
        )
        if taken is NotKept.GAP and otherwise:
            taken = otherwise
        if isinstance(taken, bytes):
            return Entry(node, item.mode, item.size, item.mtime_ns, taken)
        if taken is NotKept.GAP:
            self.intake.admit_gap(self.head.time_ns)
            self.to_try_again.add(place)
        return Entry(node, item.mode, item.size, item.mtime_ns, None, taken)
