"""The server's end of the spool: preserving bytes, bounding the backlog, and admitting gaps."""

import contextlib
import errno
import logging
import os
import shutil
import time
from collections.abc import Callable
from typing import Protocol, TypeVar

from msgspec import msgpack
from xxhash import xxh3_64

from ckptfs.config import Config
from ckptfs.protocol import counters, marker
from ckptfs.protocol.counters import gap_reason
from ckptfs.protocol.records import (
    AtName,
    Changed,
    Linked,
    Lost,
    Made,
    Moved,
    Preserved,
    Record,
    Removed,
    Started,
)
from ckptfs.protocol.spool import FILE_SUFFIX, SpoolWriter

log = logging.getLogger(__name__)
Result = TypeVar("Result")
PendingRecord = Made | Linked | Removed | Moved | Changed

INLINE_LIMIT = 2 * 1024**2
"""Longer ranges are copied by a thread, into a file of their own."""
FULL_SPOOL_PATIENCE = 10.0
_RETRY_SECONDS = 0.5
_BEFORE_REBOOT = 1
_decode_intent = msgpack.Decoder(PendingRecord).decode
_COPY_BLOCK = 256 * 1024


class Waits(Protocol):
    """Each call may set the request aside; it is then served again from its start."""

    def in_thread(self, work: Callable[[int], Result], descriptor: int) -> Result:
        """The result of `work`, called with a duplicate of the descriptor."""

    def wait_for_release(self, patience: float) -> None:
        """Returns only once the request has waited this long."""


class UndoLog:
    def __init__(
        self, writer: SpoolWriter, shared: memoryview, waits: Waits, config: Config
    ) -> None:
        self.config = config
        self.acknowledged = 0
        self.on_gap: Callable[[], None] = lambda: None
        self.trusted_from = 0
        """Until this position is acknowledged, the store may be behind in ways unknown here."""
        self.lost_since = shared[counters.LOST_SINCE]
        self._intent = shared.cast("B")[counters.INTENT_AT :]
        self._spool = writer
        self._shared = shared
        self._waits = waits
        self._retry_at = 0.0

    @property
    def position(self) -> int:
        return self._spool.position

    def start(self, *, replaces_server: bool) -> None:
        """Admit what the last mount could not, and say that this one has begun."""
        directory = self._spool.directory
        if not replaces_server:
            if lost := marker.loss(directory):
                self.write(lost)
                if self.lost_since:  # The marker has to go on saying it.
                    self.lost_since = self._shared[counters.LOST_SINCE] = (
                        lost.from_ns or _BEFORE_REBOOT
                    )
            marker.place(directory, self.lost_since, self._shared[counters.LOST_ERRNO])
        self.trusted_from = self.write(Started(time.time_ns(), replaces_server))

    def write(self, record: Record, payload: bytes = b"") -> int:
        """Append a record and return its position. During a gap it is dropped."""
        if not self.lost_since:
            try:
                self._shared[counters.SPOOL_END] = self._spool.append(record, payload)
            except OSError as error:
                self._begin_gap(error.errno or errno.EIO)
        return self._spool.position

    def intend(self, record: AtName) -> None:
        """Leave word of an operation for the next server, should this one die in it."""
        data = msgpack.encode(record)
        fits = len(data) <= len(self._intent) and not self.lost_since
        if fits:
            self._intent[: len(data)] = data
        self._shared[counters.INTENDED_AFTER] = self._shared[counters.SPOOL_END]
        self._shared[counters.INTENT] = len(data) if fits else 0

    def give_up(self) -> None:
        """What was intended has failed."""
        self._shared[counters.INTENT] = 0

    def intended(self) -> PendingRecord | None:
        intent = counters.pending_intent(self._shared)
        return _decode_intent(intent) if intent else None

    def end_segment(self) -> None:
        self._spool.end_segment()

    def preserve(self, inode: int, descriptor: int, start: int, end: int) -> None:
        """Hand over a range of a file before it is destroyed."""
        if start >= end or self.lost_since:
            return
        self._make_room(end - start)
        try:
            if end - start <= INLINE_LIMIT:
                data = os.pread(descriptor, end - start, start)
                self.write(Preserved(inode, start, len(data)), data)
            else:
                path = self._new_file_path()
                path, checksum = self._waits.in_thread(
                    lambda source: _copy(source, start, end, path), descriptor
                )
                self._spool.end_segment(skip=end - start)
                name = os.path.basename(path)
                self._write_file(Preserved(inode, start, end - start, name, checksum=checksum))
        except OSError as error:
            self._begin_gap(error.errno or errno.EIO)

    def preserve_by_link(self, inode: int, descriptor: int, size: int) -> bool:
        """Keep a file that is losing its last name alive in the spool, if that is possible."""
        if self.lost_since:
            return False
        path = self._new_file_path()
        try:
            # Any directory descriptor makes Python use linkat, which follows the /proc link.
            os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)
        except OSError:
            return False
        return self._write_file(Preserved(inode, 0, size, os.path.basename(path), True))

    def _write_file(self, record: Preserved) -> bool:
        self.write(record)
        if self.lost_since:  # Nobody would ever give its space back.
            os.unlink(f"{self._spool.directory}/{record.file}")
        return not self.lost_since

    def refuse_if_strict(self) -> None:
        """Call before destroying anything that the store does not hold."""
        if self.lost_since and self.config.strict:
            raise OSError(errno.ENOSPC, "history cannot be written")

    def check_health(self) -> None:
        """End a gap once the spool works again; begin one if the spool has overflowed."""
        backlog = self.position - self.acknowledged
        limit = self.config.max_spool_size
        now = time.monotonic()
        if not self.lost_since:
            if backlog > 2 * max(limit, self.config.max_file_size):
                self._begin_gap(errno.EDQUOT)
        elif now >= self._retry_at and backlog <= limit // 2:
            self._retry_at = now + _RETRY_SECONDS
            reason = gap_reason(self._shared[counters.LOST_ERRNO])
            rebooted = self.lost_since == _BEFORE_REBOOT
            record = Lost(0 if rebooted else self.lost_since, time.time_ns(), reason, rebooted)
            with contextlib.suppress(OSError):
                _check_room(self._spool.directory, 0)
                self.trusted_from = self._shared[counters.SPOOL_END] = self._spool.append(record)
                self.lost_since = self._shared[counters.LOST_SINCE] = 0
                self._shared[counters.LOST_ERRNO] = 0
                marker.place(self._spool.directory)
                self.on_gap()
                log.info("The spool works again")

    def _make_room(self, length: int) -> None:
        backlog = self.position - self.acknowledged
        if backlog + length > self.config.max_spool_size and backlog > INLINE_LIMIT:
            self._waits.wait_for_release(FULL_SPOOL_PATIENCE)
            self._begin_gap(errno.EDQUOT)

    def _new_file_path(self) -> str:
        return f"{self._spool.directory}/{os.urandom(8).hex()}{FILE_SUFFIX}"

    def _begin_gap(self, code: int) -> None:
        if not self.lost_since:
            log.error("History is not being kept: %s", gap_reason(code))
            self.give_up()
            self._shared[counters.LOST_ERRNO] = code
            self.lost_since = self._shared[counters.LOST_SINCE] = time.time_ns()
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            marker.place(self._spool.directory, self.lost_since, code)
            self.on_gap()


def _check_room(directory: str, length: int) -> None:
    if shutil.disk_usage(directory).free < length + INLINE_LIMIT:
        raise OSError(errno.ENOSPC, "no room for the spool")


def _copy(source: int, start: int, end: int, path: str) -> tuple[str, int]:
    """Returns the path, and the checksum of what it holds."""
    _check_room(os.path.dirname(path), end - start)
    checksum = xxh3_64()
    try:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as target:
            for offset in range(start, end, _COPY_BLOCK):
                block = os.pread(source, min(_COPY_BLOCK, end - offset), offset)
                checksum.update(block)
                target.write(block)
    except OSError:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
        raise
    return path, checksum.intdigest()
