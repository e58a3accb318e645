"""Inside the server: which changes are recorded, and telling the recorder where they are.

The server knows no ignore rules. It passes over only what the recorder has declared skipped, and
only while nothing casts doubt on that. After a folder has moved, a rule file has changed, or the
declarations themselves have, it records everything until the recorder has caught up.
"""

import os
import stat
import time
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Protocol

from ckptfs.ignore.classifier import IGNORE_FILE, REBUILDABLE_MARKS
from ckptfs.protocol import messages
from ckptfs.protocol.records import ROOT, DirectoryTimes, Located, Moved, Place, Settled
from ckptfs.server.undo_log import UndoLog

_RULE_NAMES = frozenset((IGNORE_FILE, b"index"))
_MAX_CACHED = 20_000
_MAX_CHANGED = 2000
_SETTLE_SECONDS = 0.1
"""An editor that saves a rule file takes it away for a moment."""


class Placed(Protocol):
    """A file that the kernel knows. Its parent is 0 once it has no name."""

    inode: int
    parent: int
    name: bytes


class RecordedDirs:
    def __init__(
        self,
        undo_log: UndoLog,
        nodes: Mapping[int, Placed],
        directory_mtime: Callable[[int], int | None],
    ) -> None:
        self.in_doubt = False
        self.end_versions_below: Callable[[int], None] = lambda folder: None
        self.end_rule_versions: Callable[[], None] = lambda: None
        self._undo_log = undo_log
        self._write = undo_log.write
        self._nodes = nodes
        self._directory_mtime = directory_mtime
        self._skipped: dict[int, Place] = {}
        self._kept: dict[int, bool] = {}
        """This says of each directory met lately whether it lies outside all that is skipped."""
        self._located: set[int] = set()
        self._changed_directories: set[int] = set()
        self._placed_at: dict[int, int] = {}
        """Positions, by inode, that the recorder has yet to acknowledge."""
        self._unsettled_since: float | None = None
        self._doubt_until = 0
        self._to_rescan: set[int] = set()
        self._unmarked: set[int] = set()
        """Folders that lost the file which made them skipped. Most are being deleted."""

    # Doubt.

    def acknowledge(self, message: messages.Acknowledge) -> None:
        position = message.position
        if position < self._undo_log.trusted_from:
            return  # Those inode numbers may be other files' by now.
        before = self._skipped
        if message.skipped or message.from_scratch:
            self._skipped = {} if message.from_scratch else dict(before)
            for inode, place in message.skipped.items():
                if place and self._placed_at.get(inode, 0) <= position:
                    self._skipped[inode] = place
                else:
                    self._skipped.pop(inode, None)
        self._placed_at = {inode: at for inode, at in self._placed_at.items() if at > position}
        if self._skipped is not before and self._skipped != before:
            self.forget()
            self._doubt_until = self._undo_log.position
            # What changed there while the recorder was reading it is on no record.
            if freed := before.keys() - self._skipped.keys():
                self._to_rescan |= freed
                self.settle()
        self.in_doubt = self._unsettled_since is not None or position < self._doubt_until

    def start_afresh(self) -> None:
        self._skipped.clear()
        self.forget()

    def doubt(self) -> None:
        """Call before a change after which other paths may be skipped."""
        self.in_doubt = True
        self._unsettled_since = self._unsettled_since or time.monotonic()

    @property
    def is_unsettled(self) -> bool:
        return self._unsettled_since is not None or bool(self._unmarked)

    def tick(self, *, is_idle: bool, at_once: bool = False) -> None:
        if is_idle:
            self._give_up_marks(set(self._unmarked))
        since = self._unsettled_since
        if since and (at_once or time.monotonic() >= since + _SETTLE_SECONDS):
            self.settle()

    def settle(self) -> None:
        """Have the recorder apply the rules as they now are. Doubt ends once it has."""
        self.end_rule_versions()
        self.in_doubt, self._unsettled_since = True, None
        self._doubt_until = self._write(Settled(sorted(self._to_rescan)))
        self._to_rescan.clear()

    def rule_changes(self, parent: int, name: bytes) -> bool:
        """Whether a change at this name may change what is skipped, which then is in doubt."""
        may = name in _RULE_NAMES and (self.in_doubt or self._is_kept(parent))
        if may:
            self.doubt()
        return may

    def before_losing_name(self, place: Place) -> None:
        self.rule_changes(*place)
        if place.name in REBUILDABLE_MARKS and place.parent != ROOT:
            self._unmarked.add(place.parent)
            self.end_versions_below(place.parent)  # So that the next write there is noticed.

    def _give_up_marks(self, folders: set[int]) -> None:
        self._unmarked -= folders
        if standing := {f for f in folders if (node := self._nodes.get(f)) and node.parent}:
            self._to_rescan |= standing
            self.settle()

    # What is recorded.

    def forget(self) -> None:
        """Directories may have moved, or the recorder may have missed where they are."""
        self._kept.clear()
        self._located.clear()

    def forget_one(self, inode: int) -> None:
        self._kept.pop(inode, None)
        self._located.discard(inode)

    def made_directory(self, inode: int) -> None:
        self._located.add(inode)

    def watches(self, directory: int, name: bytes = b"", inode: int = 0) -> bool:
        """Whether a change in a directory, or to that entry of it, is recorded."""
        if self._unmarked:
            self._give_up_marks(self._unmarked.intersection(self._way_up(directory)))
        return self.watches_removal(directory, name, inode)

    def watches_removal(self, directory: int, name: bytes = b"", inode: int = 0) -> bool:
        if self.in_doubt:
            self.end_rule_versions()  # So that they apply to this change.
        elif not self._is_kept(directory) or self._skipped.get(inode) == (directory, name):
            return False
        if directory not in self._located:
            self._locate(directory, self._located)
        return True

    def watches_file(self, node: Placed, st: os.stat_result) -> bool:
        if not node.parent:
            return node.inode == ROOT or st.st_nlink > 0
        has_other_names = st.st_nlink > 1 and not stat.S_ISDIR(st.st_mode)
        if has_other_names and self._unmarked:  # It may be changed through a name in any of them.
            self._give_up_marks(set(self._unmarked))
        return self.watches(node.parent, node.name, node.inode) or has_other_names

    def below(self, folder: int, inodes: Iterable[int]) -> list[int]:
        """Return the inodes below a folder, and any that the kernel forgot and so may be there."""
        return [it for it in inodes if it not in self._nodes or folder in self._way_up(it)]

    def _way_up(self, directory: int, known: Container[int] = ()) -> dict[int, Placed]:
        """A directory and its ancestors, short of the root and of those that are `known`."""
        found: dict[int, Placed] = {}
        while directory != ROOT and directory not in known and directory not in found:
            if (node := self._nodes.get(directory)) is None:
                break
            found[directory], directory = node, node.parent
        return found

    def _is_kept(self, directory: int) -> bool:
        if (kept := self._kept.get(directory)) is not None:
            return kept
        if len(self._kept) > _MAX_CACHED:
            self.forget()
        for node in reversed(self._way_up(directory, self._kept).values()):
            is_skipped = self._skipped.get(node.inode) == (node.parent, node.name)
            self._kept[node.inode] = self._kept.get(node.parent, True) and not is_skipped
        return self._kept.setdefault(directory, True)

    def _locate(self, directory: int, known: Container[int]) -> None:
        for node in reversed(self._way_up(directory, known).values()):
            self._write(Located(node.parent, node.name, node.inode))
            self._located.add(node.inode)
        self._located.add(directory)

    # What happened.

    def placed(self, inode: int, position: int) -> None:
        self._placed_at[inode] = position
        self._skipped.pop(inode, None)
        self.forget_one(inode)

    def before_move(self, old: Place, new: Place, *, holds_folder: bool) -> bool:
        """Whether a rename is recorded."""
        watched = self.watches(old.parent) | self.watches(new.parent)
        self.before_losing_name(old)
        kept = self._is_kept(old.parent), self._is_kept(new.parent)
        # The recorder has to follow what goes into a skipped place, if it has not read it yet.
        if any(kept) and (holds_folder or not all(kept)):
            self.doubt()
        self.rule_changes(*new)
        return watched

    def moved(self, record: Moved) -> None:
        position = self._write(record)
        for item in filter(None, (record.item, record.replaced)):
            self.placed(item.inode, position)
            if stat.S_ISDIR(item.mode):
                self._kept.clear()
        self.directory_changed(record.parent)
        if record.new_parent != record.parent:
            self.directory_changed(record.new_parent)
            # The recorder may have to follow it into a place that it skips, and so does not know.
            self._locate(record.new_parent, known=())
            if record.exchanged:
                self._locate(record.parent, known=())

    def directory_changed(self, directory: int) -> None:
        self._changed_directories.add(directory)
        if len(self._changed_directories) > _MAX_CHANGED:
            self.write_directory_times()

    def write_directory_times(self) -> None:
        mtimes = {
            directory: mtime
            for directory in self._changed_directories
            if (mtime := self._directory_mtime(directory)) is not None
        }
        self._changed_directories.clear()
        if mtimes:
            self._write(DirectoryTimes(mtimes))
