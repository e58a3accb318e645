"""A file's bytes as they were at the recorder's place in the spool.

The real file is read first, and the ranges that the rest of the spool preserved are laid over it.
The server writes those down before it destroys them, so in that order nothing can be missed. Real
bytes count only while the file looks as some record says that it should: otherwise somebody has
written to it on no record.
"""

import contextlib
import os
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from xxhash import xxh3_64

from ckptfs.model import NotKept
from ckptfs.protocol import counters
from ckptfs.protocol.records import (
    Changed,
    Item,
    Opened,
    Place,
    Preserved,
    Sealed,
    Written,
    item_of,
)
from ckptfs.recorder.backlog import item_before
from ckptfs.recorder.past import PastTree

BLOCK = 4 * 1024**2
_ATTEMPTS = 50


class Missing(Exception):
    """A file's bytes at this position cannot be had."""

    def __init__(self, reason: NotKept = NotKept.GAP) -> None:
        self.reason = reason


class Disturbed(Missing):
    """The file was changed on no record, and then looked like `item`."""

    def __init__(self, item: Item) -> None:
        super().__init__()
        self.item = item


class _Since(NamedTuple):
    """What the backlog says has happened to one range of a file."""

    patches: list[tuple[int, Preserved]]
    """The preserved ranges are in the order of the spool, oldest first."""
    is_covered: bool
    looks: set[tuple[int, int]]
    """At each of these sizes and mtimes, the real file and the patches give the range."""
    is_touched: bool


class PastFile:
    def __init__(self, past: PastTree, item: Item, place: Place) -> None:
        self._past = past
        self._backlog = past.backlog
        self._item = item
        self._place = place
        self._checked: set[str] = set()

    def held(self) -> bytes | None:
        """The stored content that the server relied on when it let these bytes go."""
        item = self._item
        later = (item_before(record, item.inode) for _, record in self._backlog.life(item.inode))
        for seen in filter(None, (item, *later)):
            if seen.stamp.of_content != item.stamp.of_content:
                break
            if seen.content:
                return seen.content
        return None

    def blocks(self, start: int = 0, *, real: bool = True) -> Iterator[bytes]:
        """Raises Missing. Without `real`, only what was preserved counts."""
        descriptor: int | None = None
        try:
            for offset in range(start, self._item.size, BLOCK):
                end = min(offset + BLOCK, self._item.size)
                since, data = self._since(offset, end), b""
                if real and not since.is_covered:
                    descriptor = self._open() if descriptor is None else descriptor
                    since, data = self._read(descriptor, offset, end)
                is_whole = len(data) == end - offset and not since.patches
                yield data if is_whole else self._overlay(data, since.patches, offset, end)
        except PermissionError:
            raise Missing(NotKept.UNREADABLE) from None
        except OSError:
            raise Missing(NotKept.READ_ERROR) from None
        finally:
            if descriptor is not None:
                os.close(descriptor)

    def _open(self) -> int | None:
        descriptor = self._past.open_file(self._item.inode, self._place)
        for _, record in self._backlog.life(self._item.inode) if descriptor is None else ():
            if isinstance(record, Preserved) and record.still_written:
                with contextlib.suppress(FileNotFoundError):
                    return os.open(f"{self._backlog.reader.directory}/{record.file}", os.O_RDONLY)
        return descriptor

    def _read(self, descriptor: int | None, start: int, end: int) -> tuple[_Since, bytes]:
        backlog, inode = self._backlog, self._item.inode
        if descriptor is None:
            return self._since(start, end), b""
        data = os.pread(descriptor, end - start, start)
        now = None
        for _ in range(_ATTEMPTS):
            before, now = now, item_of(inode, os.fstat(descriptor))
            is_being_written = backlog.shared[counters.WRITING] == inode
            backlog.refresh()
            since = self._since(start, end)
            if now.stamp.of_content in since.looks:
                return since, data
            if since.looks and since.is_touched and not backlog.hole and is_being_written:
                return since, data
            if now == before:
                break
            backlog.settle()
        if now and not since.is_touched:
            raise Disturbed(now)
        return since, b""

    def _since(self, start: int, end: int) -> _Since:
        backlog, inode = self._backlog, self._item.inode
        look = self._item.stamp.of_content
        looks = {look}
        patches: list[tuple[int, Preserved]] = []
        is_touched = is_open = False
        previous = 0
        for position, record in backlog.life(inode):
            seen = item_before(record, inode)
            if is_touched and (is_open or not seen) and backlog.has_hole(previous, position):
                return _Since(patches, False, set(), True)
            if backlog.losses and backlog.may_hide_write(look[1], previous, position):
                return _Since(patches, False, set(), True)
            previous = position
            if seen:
                if seen.stamp.of_content != look:
                    if not is_touched:
                        raise Disturbed(seen)
                    return _Since(patches, False, set(), True)
                is_touched, look = True, seen.stamp.of_content
            elif not is_touched:
                continue  # The rest of a version that is open at this position.
            if isinstance(record, Opened):
                if record.item.size and not record.guarded:
                    return _Since(patches, False, set(), True)
                is_open = True
            elif isinstance(record, Sealed | Written | Changed):
                look = (
                    record.after if isinstance(record, Changed) else record.item
                ).stamp.of_content
                is_open = is_open and not isinstance(record, Sealed)
            elif isinstance(record, Preserved) and not record.still_written:
                if record.offset < end and start < record.offset + record.length:
                    patches.append((position, record))
                if record.offset <= start and end <= record.offset + record.length:
                    return _Since(patches, True, looks, True)
            looks.add(look)
        # Two writes within one tick of the clock look alike, and the second may be in the hole.
        if backlog.hole and (is_open or backlog.may_hide_write(look[1], previous)):
            return _Since(patches, False, set(), True)
        return _Since(patches, False, looks, is_touched)

    def _overlay(
        self, data: bytes, patches: list[tuple[int, Preserved]], start: int, end: int
    ) -> bytes:
        block = bytearray(data.ljust(end - start, b"\0"))
        covered = [(start, start + len(data))]
        for position, patch in reversed(patches):
            low, high = max(start, patch.offset), min(end, patch.offset + patch.length)
            block[low - start : high - start] = self._piece(position, patch, low, high)
            covered.append((low, high))
        reached = start
        for low, high in sorted(covered):
            if low <= reached:
                reached = max(reached, high)
        if reached < end:
            raise Missing
        return bytes(block)

    def _piece(self, position: int, patch: Preserved, low: int, high: int) -> bytes:
        reader = self._backlog.reader
        if patch.file:
            path, base = f"{reader.directory}/{patch.file}", 0
        else:
            path, base = reader.payload_at(position, patch.length)
        with contextlib.suppress(FileNotFoundError), open(path, "rb", buffering=0) as file:
            if patch.checksum is not None and path not in self._checked:
                checksum = xxh3_64()
                for block in iter(partial(file.read, BLOCK), b""):
                    checksum.update(block)
                if checksum.intdigest() != patch.checksum:
                    raise Missing
                self._checked.add(path)
            piece = os.pread(file.fileno(), high - low, base + low - patch.offset)
            if len(piece) == high - low:
                return piece
        raise Missing
