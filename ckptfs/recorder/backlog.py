"""The records that the recorder has read and not yet applied, indexed by what they are about."""

import math
import stat
import time
from collections import deque
from collections.abc import Hashable, Iterator
from typing import Any

from ckptfs.protocol import counters, spool
from ckptfs.protocol.records import (
    AtName,
    Changed,
    Doomed,
    Item,
    Linked,
    Located,
    Lost,
    Made,
    Moved,
    Opened,
    Place,
    Preserved,
    Record,
    Removed,
    Sealed,
    Written,
)

Placed = tuple[int, Record]
"""A record, with the position where it ends."""
COARSEST_TICK_NS = 2_000_000_000
"""Some file systems keep times in whole seconds, or in even ones."""
_KERNEL_TICK_NS = 10_000_000
_SETTLE_PATIENCE = 2.0
_REPLACEMENT_PATIENCE = 20.0


def item_before(record: Record, inode: int) -> Item | None:
    if isinstance(record, Linked):
        return record.before
    if isinstance(record, Moved) and record.item.inode != inode:
        return record.replaced
    if isinstance(record, Removed | Moved | Changed | Opened | Doomed):
        return record.item
    return None


def ends_life(record: Record, inode: int) -> bool:
    """Whether the inode number may belong to another file after this record."""
    if isinstance(record, Moved):
        gone = None if record.exchanged or record.item.inode == inode else record.replaced
    else:
        gone = record.item if isinstance(record, Removed) else None
    return gone is not None and (gone.links <= 1 or stat.S_ISDIR(gone.mode))


def _names_before(record: Record) -> tuple[tuple[int, bytes, Item | None], ...]:
    if isinstance(record, Made | Linked):
        return ((record.parent, record.name, None),)
    if isinstance(record, Removed):
        return ((record.parent, record.name, record.item),)
    if isinstance(record, Moved):
        old = (record.parent, record.name, record.item)
        return old, (record.new_parent, record.new_name, record.replaced)
    return ()


def inodes_in(record: Record) -> tuple[int, ...]:
    if isinstance(record, Preserved | Located):
        return (record.inode,)
    if isinstance(record, Moved) and record.replaced:
        return (record.item.inode, record.replaced.inode)
    if isinstance(record, AtName | Sealed | Written):
        return (record.item.inode,)
    return ()


def _pop(index: dict[Any, deque[Any]], key: Hashable) -> None:
    index[key].popleft()
    if not index[key]:
        del index[key]


class Backlog:
    def __init__(self, directory: str, position: int, shared: memoryview) -> None:
        self.reader = spool.SpoolReader(directory, position)
        self.position = position
        self.shared = shared
        self.queue: deque[Placed] = deque()
        self.losses: deque[tuple[int, Lost, int]] = deque()
        """Each hole is here with its position, and the time of the last record before it."""
        self._last_time_ns = 0
        self.moves = 0
        """How many records have been read that say where something has gone."""
        self._by_inode: dict[int, deque[Placed]] = {}
        self._by_name: dict[int, dict[bytes, deque[tuple[int, Item | None]]]] = {}

    def refresh(self) -> None:
        """Read what the server has added."""
        end = self.shared[counters.SPOOL_END]
        if end > self.reader.position:
            for placed in self.reader.read(end):
                self.add(placed)

    def settle(self) -> None:
        """Read what the server has added, including for the request that it is serving now."""
        busy = self.shared[counters.BUSY]
        if busy % 2:
            # If the server died in an operation, only its replacement can say so.
            patience = (
                _REPLACEMENT_PATIENCE if counters.pending_intent(self.shared) else _SETTLE_PATIENCE
            )
            deadline = time.monotonic() + patience
            while self.shared[counters.BUSY] == busy and time.monotonic() < deadline:
                time.sleep(0.00005)
        self.refresh()

    def add(self, placed: Placed) -> None:
        position, record = placed
        self.queue.append(placed)
        for inode in inodes_in(record):
            self._by_inode.setdefault(inode, deque()).append(placed)
        for parent, name, item in _names_before(record):
            names = self._by_name.setdefault(parent, {})
            names.setdefault(name, deque()).append((position, item))
        self.moves += isinstance(record, Moved | Removed | Located)
        if isinstance(record, Lost):
            self.losses.append((position, record, self._last_time_ns))
        else:
            self._last_time_ns = getattr(record, "time_ns", self._last_time_ns)

    def advance(self) -> None:
        """Move past the first record of the queue."""
        self.position, record = self.queue.popleft()
        for inode in inodes_in(record):
            _pop(self._by_inode, inode)
        for parent, name, _ in _names_before(record):
            _pop(self._by_name[parent], name)
            if not self._by_name[parent]:
                del self._by_name[parent]
        if isinstance(record, Lost):
            self.losses.popleft()

    @property
    def hole(self) -> str:
        """Why the files have since been changed on no record, if they have."""
        if self.losses:
            return self.losses[0][1].reason
        is_lost = self.shared[counters.LOST_SINCE]
        return counters.gap_reason(self.shared[counters.LOST_ERRNO]) if is_lost else ""

    def has_hole(self, after: int, before: int) -> bool:
        return any(after < position < before for position, *_ in self.losses)

    def may_hide_write(self, mtime_ns: int, after: int, before: float = math.inf) -> bool:
        """Whether a hole between two positions began within the clock's tick of this mtime.

        A write in that hole may then have left the file's mtime as it was.
        """
        starts = [lost.from_ns or ns for at, lost, ns in self.losses if after < at < before]
        if before == math.inf and self.shared[counters.LOST_SINCE]:
            starts.append(self.shared[counters.LOST_SINCE])
        tick_ns = _KERNEL_TICK_NS if mtime_ns % 10**9 else COARSEST_TICK_NS
        return any(start - tick_ns < mtime_ns <= start for start in starts)

    def mentions(self, inode: int) -> bool:
        return inode in self._by_inode

    def life(self, inode: int) -> Iterator[Placed]:
        """What happens next to the file that has this inode number at this position."""
        for placed in self._by_inode.get(inode, ()):
            if isinstance(placed[1], Made):
                return
            yield placed
            if ends_life(placed[1], inode):
                return

    def removed_at(self, inode: int) -> int | None:
        return next((at for at, record in self.life(inode) if ends_life(record, inode)), None)

    def item(self, inode: int) -> Item | None:
        """How a file looked at this position, if it has been touched since."""
        if inode in self._by_inode:
            for _, record in self.life(inode):
                if item := item_before(record, inode):
                    return item
        return None

    def names(
        self, directory: int, only: bytes | None, until: int | None
    ) -> dict[bytes, Item | None]:
        """What was at the names that have changed since this position."""
        names = self._by_name.get(directory, {})
        wanted = names if only is None else names.keys() & {only}
        firsts = ((name, *names[name][0]) for name in wanted)
        return {name: item for name, at, item in firsts if until is None or at <= until}

    def file_place(self, inode: int, place: Place) -> Place | None:
        """Where a name of a file is today."""
        for _, record in self.life(inode):
            if ends_life(record, inode):
                return None
            if isinstance(record, Moved):
                old = Place(record.parent, record.name)
                new = Place(record.new_parent, record.new_name)
                if place == old and record.item.inode == inode:
                    place = new
                elif place == new and record.exchanged:
                    place = old
        return place

    def directory_place(self, inode: int) -> Place | None:
        """Where whichever directory has this inode number today is, if the backlog says."""
        for _, record in reversed(self._by_inode.get(inode, ())):
            if isinstance(record, Moved) and record.item.inode == inode:
                return Place(record.new_parent, record.new_name)
            if isinstance(record, Made | Located) or (
                isinstance(record, Moved) and record.exchanged
            ):
                return Place(record.parent, record.name)
        return None
