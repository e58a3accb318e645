"""One table of git's reftable format, as its `technical/reftable` document gives it.

Tables are read from past trees, and by machines whose git may be too old to know them.
"""

import struct
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import takewhile
from operator import eq
from typing import NamedTuple, TypeVar

SYMBOLIC = b"ref: "
_LAST_UPDATE = 2**64 - 1
_DELETED, _DIRECT, _PEELED, _SYMBOLIC = range(4)
_USUAL_BLOCK = 4096

_Value = TypeVar("_Value")


class ReflogEntry(NamedTuple):
    """One line of a reflog. Ids are in hex, and the zone is hours and minutes as in `-0800`."""

    old: bytes
    new: bytes
    name: bytes
    email: bytes
    time: int
    zone: int
    message: bytes


class _Cursor:
    def __init__(self, data: bytes, at: int) -> None:
        self._data = data
        self.at = at

    def take(self, count: int) -> bytes:
        self.at += count
        return self._data[self.at - count : self.at]

    def number(self) -> int:
        value = -1
        while True:
            byte = self._data[self.at]
            self.at += 1
            value = (value + 1) << 7 | byte & 0x7F
            if byte < 0x80:
                return value

    def text(self) -> bytes:
        return self.take(self.number())


def _records(
    block: bytes, start: int, read: Callable[[_Cursor, int], _Value]
) -> Iterator[tuple[bytes, _Value]]:
    cursor, key = _Cursor(block, start), b""
    end = len(block) - 2 - 3 * int.from_bytes(block[-2:])
    while cursor.at < end:
        shared, (length, kind) = cursor.number(), divmod(cursor.number(), 8)
        key = key[:shared] + cursor.take(length)
        yield key, read(cursor, kind)


class Table:
    """One reftable file. In `refs` and `logs`, None hides what an older table has."""

    def __init__(self, data: bytes) -> None:
        magic, version, self.last_update = struct.unpack_from(">4sB11xQ", data)
        if magic != b"REFT":
            raise ValueError("not a reftable")
        self._start = 24 if version == 1 else 28
        self._hash_bytes = 32 if data[24 : self._start] == b"s256" else 20
        self._logs_at = int.from_bytes(data[-20:-12])
        self._data = data[: -self._start - 44]
        self.refs: dict[bytes, bytes | None] = {}
        self.peeled: dict[bytes, bytes] = {}
        """What each annotated tag's id leads to."""
        origin, at = 0, self._start
        while self._data[at : at + 1] == b"r":
            end = origin + int.from_bytes(data[at + 1 : at + 4])
            if end <= at:
                raise ValueError("a damaged reftable")
            self.refs.update(_records(data[origin:end], at - origin + 4, self._ref))
            is_padded = data[end] == 0
            block_size = int.from_bytes(data[5:8]) if is_padded else 0
            origin = at = max(end, origin + block_size)

    def _id(self, cursor: _Cursor) -> bytes:
        return cursor.take(self._hash_bytes).hex().encode()

    def _ref(self, cursor: _Cursor, kind: int) -> bytes | None:
        cursor.number()
        if kind == _DELETED:
            return None
        if kind == _SYMBOLIC:
            return SYMBOLIC + cursor.text()
        value = self._id(cursor)
        if kind == _PEELED:
            self.peeled[value] = self._id(cursor)
        return value

    def _log_entry(self, cursor: _Cursor, kind: int) -> ReflogEntry | None:
        if kind == _DELETED:
            return None
        old, new, name, email = self._id(cursor), self._id(cursor), cursor.text(), cursor.text()
        time, zone = cursor.number(), int.from_bytes(cursor.take(2), signed=True)
        return ReflogEntry(old, new, name, email, time, zone, cursor.text().rstrip(b"\n"))

    @cached_property
    def logs(self) -> dict[bytes, dict[int, ReflogEntry | None]]:
        """The table's reflog entries, by ref and then by the number of the update."""
        found: dict[bytes, dict[int, ReflogEntry | None]] = {}
        rest = self._data[self._logs_at or self._start :]
        while rest[:1] == b"g":
            inflater = zlib.decompressobj()
            for key, entry in _records(inflater.decompress(rest[4:]), 0, self._log_entry):
                found.setdefault(key[:-9], {})[_LAST_UPDATE - int.from_bytes(key[-8:])] = entry
            rest = inflater.unused_data
        return found


def _number(value: int) -> bytes:
    found = [value & 0x7F]
    while value := value >> 7:
        value -= 1
        found.append(0x80 | value & 0x7F)
    return bytes(reversed(found))


def _text(text: bytes) -> bytes:
    return _number(len(text)) + text


def _raw(object_id: bytes) -> bytes:
    return bytes.fromhex(object_id.decode())


def _block(records: Mapping[bytes, tuple[int, bytes]], start: int) -> bytes:
    """Encode a block: its records, which begin `start` bytes into it, and one restart point."""
    data, last = bytearray(), b""
    for key, (kind, value) in sorted(records.items()):
        shared = sum(1 for _ in takewhile(bool, map(eq, last, key)))
        data += _number(shared) + _number((len(key) - shared) << 3 | kind) + key[shared:] + value
        last = key
    return bytes(data) + start.to_bytes(3) + (1).to_bytes(2)


def encode_table(
    refs: Mapping[bytes, bytes | None],
    peeled: Mapping[bytes, bytes],
    logs: Mapping[tuple[bytes, int], ReflogEntry | None],
    updates: range,
    hash_bytes: int,
) -> bytes:
    """A table with one block of refs and one of logs. Git's next compaction lays it out anew."""

    def ref_record(value: bytes | None) -> tuple[int, bytes]:
        if value is None:
            return _DELETED, b"\0"
        if value.startswith(SYMBOLIC):
            return _SYMBOLIC, b"\0" + _text(value.removeprefix(SYMBOLIC))
        return _PEELED if value in peeled else _DIRECT, b"\0" + _raw(value + peeled.get(value, b""))

    def log_record(entry: ReflogEntry | None) -> tuple[int, bytes]:
        if entry is None:
            return _DELETED, b""
        who = _text(entry.name) + _text(entry.email)
        when = _number(entry.time) + entry.zone.to_bytes(2, signed=True)
        return _DIRECT, _raw(entry.old + entry.new) + who + when + _text(entry.message + b"\n")

    version, hash_name = (1, b"") if hash_bytes == 20 else (2, b"s256")
    start = 24 + len(hash_name)
    body, logs_at, block_size = b"", 0, _USUAL_BLOCK
    if refs:
        block = _block({name: ref_record(value) for name, value in refs.items()}, start + 4)
        body = b"r" + (start + 4 + len(block)).to_bytes(3) + block
    if logs:
        logs_at, before = (start + len(body), 4) if refs else (0, start + 4)
        records = {
            name + b"\0" + (_LAST_UPDATE - update).to_bytes(8): log_record(entry)
            for (name, update), entry in logs.items()
        }
        block = _block(records, before)
        body += b"g" + (before + len(block)).to_bytes(3) + zlib.compress(block)
    block_size += len(body)
    header = b"REFT%c%s" % (version, block_size.to_bytes(3))
    header += struct.pack(">QQ", updates[0], updates[-1]) + hash_name
    footer = header + struct.pack(">24xQ8x", logs_at)
    return header + body + footer + zlib.crc32(footer).to_bytes(4)
