"""Chunks in append-only pack files. Bytes that no row of `chunks` points at belong to nobody."""

import errno
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import lz4.block
from xxhash import xxh3_128_digest

from ckptfs.errors import Damaged, NotFound
from ckptfs.store.location import sync_directory

PACK_SIZE = 16 * 1024**2
_BUFFER_SIZE = 1024**2
_HASH_SIZE = 16
_PLACE = "SELECT pack, start, stored, size FROM chunks WHERE hash = ?"
_ADD = "INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?, ?)"
_SOUGHT_AT_ONCE = 500
REPAIR_HINT = "Run `ckptfs verify --repair` to see what is affected and heal what can be."

Packed = tuple[bytes, bytes, int]
"""A chunk's hash, its stored form and its size."""


def damaged(digest: bytes) -> Damaged:
    return Damaged(f"Stored content {digest.hex()} is damaged or missing.", REPAIR_HINT)


def stored_form(data: bytes | memoryview) -> bytes | memoryview:
    packed: bytes = lz4.block.compress(data, store_size=False)
    return packed if len(packed) < len(data) else data


def unpacked(digest: bytes, stored: bytes, size: int) -> bytes | None:
    """A chunk from its stored form, or None if that is damaged."""
    if not 0 < len(stored) <= size <= PACK_SIZE:
        return None
    data = stored
    if len(stored) != size:
        try:
            data = lz4.block.decompress(stored, uncompressed_size=size)
        except lz4.block.LZ4BlockError:
            return None
    return data if len(data) == size and xxh3_128_digest(data) == digest else None


class Packs:
    def __init__(self, db: sqlite3.Connection, directory: str) -> None:
        self._db = db
        self.directory = directory
        self._marks = os.path.join(os.path.dirname(directory), "damaged")
        self.holds: dict[object, set[bytes]] = {}
        self.collecting = False
        """Whether a gc or a purge is under way."""
        self._known_damage: set[bytes] | None = None
        self._pack: int | None = None
        self._descriptor = -1
        self._synced = 0
        self._written = 0
        self._buffer = bytearray()

    def path(self, pack: int) -> str:
        return f"{self.directory}/{pack:08d}.pack"

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Keep gc off all content that is stored or found meanwhile, though no row names it yet."""
        holder = object()
        self.holds[holder] = set()
        try:
            yield
        finally:
            self.holds.pop(holder, None)

    def leave_hold(self) -> None:
        """End the hold that an operation has just been started in: gc and purge store nothing."""
        if self.holds:
            self.holds.popitem()

    def touch(self, digest: bytes) -> None:
        for held in self.holds.values():
            held.add(digest)

    @property
    def known_damage(self) -> set[bytes]:
        """What a repair could not heal. It is stored afresh when the same bytes come by."""
        if self._known_damage is None:
            row = self._db.execute("SELECT value FROM meta WHERE key = 'damaged'").fetchone()
            joined = row[0] if row else b""
            starts = range(0, len(joined), _HASH_SIZE)
            self._known_damage = {joined[start : start + _HASH_SIZE] for start in starts}
        return self._known_damage

    def note_damage(self, digests: Iterable[bytes]) -> None:
        self._db.execute("INSERT OR REPLACE INTO meta VALUES ('damaged', ?)", (b"".join(digests),))
        self._known_damage = None

    def _mark(self, digest: bytes) -> None:
        """An empty file tells the writer of a failed read, as a reader cannot write rows."""
        with suppress(OSError):
            with suppress(FileExistsError):
                os.mkdir(self._marks, 0o700)
            os.close(os.open(f"{self._marks}/{digest.hex()}", os.O_WRONLY | os.O_CREAT, 0o600))

    def is_suspect(self, digest: bytes) -> bool:
        return digest in self.known_damage or os.access(f"{self._marks}/{digest.hex()}", os.F_OK)

    def marked_damage(self) -> int:
        """How many chunks that once failed to be read still do. The others lose their marks."""
        count = 0
        for name in os.listdir(self._marks) if os.path.isdir(self._marks) else ():
            with suppress(ValueError, OSError):
                try:
                    with suppress(NotFound):
                        self.get(bytes.fromhex(name))
                    os.unlink(f"{self._marks}/{name}")
                except Damaged:
                    count += 1
        return count

    def put(self, data: bytes | memoryview) -> bytes:
        digest = xxh3_128_digest(data)
        if self._lacks(digest):
            self.append(digest, stored_form(data), len(data))
        return digest

    def put_many(self, chunks: Iterable[Packed]) -> None:
        """Store chunks that are in their stored form already."""
        waiting = list({chunk[0]: chunk for chunk in chunks}.values())
        for start in range(0, len(waiting), _SOUGHT_AT_ONCE):
            batch = waiting[start : start + _SOUGHT_AT_ONCE]
            digests = [digest for digest, _, _ in batch]
            for held in self.holds.values():
                held.update(digests)
            query = f"SELECT hash FROM chunks WHERE hash IN ({', '.join('?' * len(batch))})"
            known = {row[0] for row in self._db.execute(query, digests)}
            new = [chunk for chunk in batch if chunk[0] not in known or self._lacks(chunk[0])]
            self._db.executemany(_ADD, [self._write(*chunk) for chunk in new])

    def _lacks(self, digest: bytes) -> bool:
        """Whether a chunk that is being stored has to be written."""
        self.touch(digest)
        place = self._db.execute(_PLACE, (digest,)).fetchone()
        return place is None or (self.is_suspect(digest) and self._load(digest, *place) is None)

    def append(self, digest: bytes, stored: bytes | memoryview, size: int) -> None:
        """Write a chunk in its stored form, and point its row there."""
        self._db.execute(_ADD, self._write(digest, stored, size))

    def _write(self, digest: bytes, stored: bytes | memoryview, size: int) -> tuple[object, ...]:
        """Returns the row that is to point at the chunk."""
        if self._pack is None:
            self._resume()
        elif self._written + len(self._buffer) >= PACK_SIZE:
            self.start_new_pack()
        row = digest, self._pack, self._written + len(self._buffer), len(stored), size
        self._buffer += stored
        if len(self._buffer) >= _BUFFER_SIZE:
            self._flush()
            # Starts the write to disk now, so that the commit has less to wait for.
            os.posix_fadvise(self._descriptor, self._synced, 0, os.POSIX_FADV_DONTNEED)
        return row

    def get(self, digest: bytes) -> bytes:
        tried, place = None, self._db.execute(_PLACE, (digest,)).fetchone()
        while place != tried:
            if place is None:
                raise NotFound("Retention has just dropped that version.", "See `ckptfs log`.")
            if (data := self._load(digest, *place)) is not None:
                return data
            tried, place = place, self._newest_place(digest)
        self._mark(digest)
        raise damaged(digest)

    def _newest_place(self, digest: bytes) -> Any:
        """Compaction may have moved the chunk, even since the snapshot that a reader is in."""
        if not self._db.execute("PRAGMA query_only").fetchone()[0]:
            return self._db.execute(_PLACE, (digest,)).fetchone()
        query = "SELECT CAST(file AS BLOB) FROM pragma_database_list"
        with closing(sqlite3.connect(self._db.execute(query).fetchone()[0])) as newest:
            return newest.execute(_PLACE, (digest,)).fetchone()

    def _load(self, digest: bytes, pack: int, start: int, stored: int, size: int) -> bytes | None:
        if start < 0 or not 0 < stored <= PACK_SIZE:
            return None
        return unpacked(digest, self.read_stored(pack, start, stored), size)

    def read_stored(self, pack: int, start: int, length: int) -> bytes:
        """The bytes as they lie in the pack; fewer if it is cut short, missing or unreadable."""
        if pack == self._pack:
            self._flush()
        try:
            # No descriptor is cached: it would keep a compacted pack's disk space in use.
            descriptor = os.open(self.path(pack), os.O_RDONLY)
            try:
                return os.pread(descriptor, length, start)
            finally:
                os.close(descriptor)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.EIO):
                return b""
            raise

    def start_new_pack(self) -> None:
        self.sync()
        pack = self._db.execute("INSERT INTO packs (size) VALUES (0)").lastrowid
        assert pack is not None
        self._open(pack, 0)
        sync_directory(self.directory)

    def sync(self) -> None:
        """Make all chunks durable. The rows that name them may be committed after this."""
        self._flush()
        if self._written > self._synced:
            os.fdatasync(self._descriptor)
            self._synced = self._written
            self._db.execute("UPDATE packs SET size = ? WHERE id = ?", (self._written, self._pack))

    def close(self) -> None:
        """Let go of the open pack, and of whatever was not synced."""
        if self._pack is not None:
            if self._written > self._synced:
                with suppress(OSError):  # Compaction drops these bytes otherwise.
                    os.ftruncate(self._descriptor, self._synced)
            os.close(self._descriptor)
        self._pack = self._known_damage = None
        self._synced = self._written = 0
        self._buffer.clear()

    def _resume(self) -> None:
        row = self._db.execute("SELECT id, size FROM packs ORDER BY id DESC LIMIT 1").fetchone()
        if row is None or row[1] >= PACK_SIZE or not os.path.exists(self.path(row[0])):
            self.start_new_pack()
        else:
            self._open(*row)

    def _open(self, pack: int, size: int) -> None:
        self.close()
        self._descriptor = os.open(self.path(pack), os.O_WRONLY | os.O_CREAT, 0o600)
        self._pack = pack
        # Synced bytes are never overwritten: a commit that failed may still be replayed from
        # SQLite's log after a crash, and its rows point at them.
        self._synced = self._written = max(size, os.fstat(self._descriptor).st_size)

    def _flush(self) -> None:
        while self._buffer:
            count = os.pwrite(self._descriptor, self._buffer, self._written)
            self._written += count
            del self._buffer[:count]
