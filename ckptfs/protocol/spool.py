"""The append-only hand-over from server to recorder. docs/spool-format.md specifies it.

A position counts bytes since the store was made. A segment is named after the position where it
starts, and a record is known by the position where it ends. Whatever cannot be read is given to
the recorder as a `Lost`, never passed over in silence.
"""

import contextlib
import os
import struct
import sys
import time
from collections.abc import Iterator

import msgspec
from msgspec import msgpack
from xxhash import xxh3_64_intdigest

from ckptfs.protocol.records import Lost, Record, Segment

VERSION = 2
POSITION = "recorder_position"
"""The store's note of how far it has got."""
SEGMENT_SIZE = 8 * 1024**2
FILE_SUFFIX = ".file"
_READ_SIZE = 256 * 1024
_HEADER = struct.Struct("<IIQ")  # Length of the record, length of its payload, checksum.
_SUFFIX = ".spool"
_DAMAGED = "the spool was damaged"
_UNKNOWN = "the spool had records that this ckptfs does not know"
_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(Record).decode


def directory_of(store: str) -> str:
    path = os.path.join(store, "spool")
    os.makedirs(path, mode=0o700, exist_ok=True)
    return path


def _segment_path(directory: str, start: int) -> str:
    return f"{directory}/{start:020d}{_SUFFIX}"


def _segments(directory: str) -> list[int]:
    names = os.listdir(directory)
    return sorted(int(name.removesuffix(_SUFFIX)) for name in names if name.endswith(_SUFFIX))


def end_of(directory: str) -> int:
    for start in reversed(_segments(directory)):
        with contextlib.suppress(FileNotFoundError):
            return start + os.path.getsize(_segment_path(directory, start))
    return 0


def _frame(record: Record, payload: bytes = b"") -> bytes:
    body = _encode(record)
    checksum = xxh3_64_intdigest(body, xxh3_64_intdigest(payload) if payload else 0)
    return _HEADER.pack(len(body), len(payload), checksum) + body + payload


def _unframe(frame: memoryview) -> Record | str:
    """The record, or why there is none."""
    length, extra, checksum = _HEADER.unpack_from(frame)
    body = frame[_HEADER.size : _HEADER.size + length]
    seed = xxh3_64_intdigest(frame[_HEADER.size + length :]) if extra else 0
    if len(frame) != _HEADER.size + length + extra or xxh3_64_intdigest(body, seed) != checksum:
        return _DAMAGED
    try:
        record: Record = _decode(body)
    except msgspec.DecodeError:
        return _UNKNOWN
    return record


class SpoolWriter:
    def __init__(self, directory: str, acknowledged: int, published: int = 0) -> None:
        """`published` is where the last record of a server that has died ends."""
        self.directory = directory
        self.position = max(end_of(directory), acknowledged, published)
        self._last_end = published or end_of(directory)
        self._descriptor: int | None = None
        self._start = 0
        for start in _segments(directory)[-1:] if 0 < published < self.position else ():
            # It was killed while it wrote the next. That is no damage, so leave no trace of it.
            os.truncate(_segment_path(directory, start), max(0, published - start))

    def append(self, record: Record, payload: bytes = b"") -> int:
        frame = _frame(record, payload)
        descriptor = self._descriptor
        if descriptor is None or self.position >= self._start + SEGMENT_SIZE:
            descriptor = self._start_segment()
            frame = _frame(Segment(VERSION, self._last_end)) + frame
        try:
            written = os.write(descriptor, frame)
            while written < len(frame):
                written += os.write(descriptor, frame[written:])
        except OSError:
            with contextlib.suppress(OSError):
                os.ftruncate(descriptor, self.position - self._start)
            self.end_segment(skip=len(frame))
            raise
        self.position = self._last_end = self.position + written
        return self.position

    def end_segment(self, skip: int = 0) -> None:
        """`skip` moves the position on, to count bytes that are kept beside the segments."""
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = None
        self.position += skip

    def _start_segment(self) -> int:
        self.end_segment(skip=1)
        path = _segment_path(self.directory, self.position)
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        self._start = self.position
        return self._descriptor


class SpoolReader:
    def __init__(self, directory: str, position: int) -> None:
        self.directory = directory
        self.position = position
        self._starts: list[int] = []

    def read(self, end: int) -> Iterator[tuple[int, Record]]:
        """The records from the last one read up to `end`, which the writer has published."""
        if self._starts:
            yield from self._read_segment(self._starts[-1], end)
        if self.position < end:
            self._starts = [start for start in _segments(self.directory) if start < end]
            for start, following in zip(self._starts, [*self._starts[1:], end], strict=False):
                if following > self.position:
                    yield from self._enter_segment(start, min(following, end))
        if self.position < end:
            yield self._lost(end, _DAMAGED)

    def _lost(self, position: int, reason: str) -> tuple[int, Record]:
        self.position = position
        return position, Lost(0, time.time_ns(), reason)

    def _enter_segment(self, start: int, end: int) -> Iterator[tuple[int, Record]]:
        first = next(self._frames(start, start, end), None)
        if first is None:
            return
        header = _unframe(first)
        if isinstance(header, Segment):
            if header.previous_end > self.position:
                yield self._lost(header.previous_end, _DAMAGED)
            if header.version > VERSION:
                yield self._lost(end, _UNKNOWN)
        self.position = max(self.position, start)
        yield from self._read_segment(start, end)

    def _read_segment(self, start: int, end: int) -> Iterator[tuple[int, Record]]:
        """One bad frame costs only itself. After a second in a row, no length can be trusted."""
        problem = ""
        for frame in self._frames(start, self.position, end):
            record = _unframe(frame)
            if isinstance(record, str):
                if problem and record == _DAMAGED:
                    break
                problem = record
            elif problem:
                yield self._lost(self.position, problem)
                problem = ""
            self.position += len(frame)
            if not isinstance(record, str | Segment):
                yield self.position, record
        if problem:
            size = os.path.getsize(_segment_path(self.directory, start))
            yield self._lost(min(end, start + size), problem)

    def _frames(self, start: int, position: int, end: int) -> Iterator[memoryview]:
        """The last one may be cut short."""
        try:
            descriptor = os.open(_segment_path(self.directory, start), os.O_RDONLY)
        except FileNotFoundError:
            return
        try:
            end = min(end, start + os.fstat(descriptor).st_size)
            data = memoryview(b"")
            while (left := end - position) > 0:
                size = _HEADER.size
                if len(data) >= size:
                    size += sum(_HEADER.unpack_from(data)[:2])
                if len(data) < min(size, left):
                    wanted = min(max(size, _READ_SIZE), left)
                    data = memoryview(_read(descriptor, wanted, position - start))
                    continue
                frame, data = data[:size], data[size:]
                position += size
                yield frame if len(frame) >= _HEADER.size else memoryview(bytes(_HEADER.size))
        finally:
            os.close(descriptor)

    def version_1_ended_ns(self) -> int | None:
        """When the last segment without a `Segment` record was written, if there is one."""
        for start in reversed(_segments(self.directory)):
            first = next(self._frames(start, start, sys.maxsize), None)
            if first and not isinstance(_unframe(first), Segment | str):
                return os.stat(_segment_path(self.directory, start)).st_mtime_ns
        return None

    def payload_at(self, position: int, length: int) -> tuple[str, int]:
        """The file and offset of the payload of the record that ends at `position`."""
        start = max(start for start in self._starts if start < position)
        return _segment_path(self.directory, start), position - length - start

    def sync(self) -> None:
        """Make the spool durable, for when the store will not have it soon."""
        for name in [*os.listdir(self.directory), "."]:
            with contextlib.suppress(FileNotFoundError, PermissionError):
                descriptor = os.open(os.path.join(self.directory, name), os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def discard(self, acknowledged: int, *, finished: bool = False) -> None:
        """Delete the segments that are stored. Once the writer has `finished`, that is all."""
        if finished:
            for name in os.listdir(self.directory):
                os.unlink(os.path.join(self.directory, name))
        while len(self._starts) > 1 and self._starts[1] <= acknowledged:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(_segment_path(self.directory, self._starts.pop(0)))


def _read(descriptor: int, length: int, offset: int) -> bytes:
    """What the disk cannot give is zeros, which no checksum matches."""
    with contextlib.suppress(OSError):
        return os.pread(descriptor, length, offset).ljust(length, b"\0")
    return bytes(length)
