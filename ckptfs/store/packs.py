"""Chunks in append-only pack files. Bytes past a pack's committed size belong to nobody."""

import os
import sqlite3

import lz4.block
from xxhash import xxh3_128_digest

from ckptfs.errors import Damaged
from ckptfs.store.location import sync_directory

PACK_SIZE = 16 * 1024**2
_BUFFER_SIZE = 1024**2
REPAIR_HINT = "Run `ckptfs verify --repair` to see what is affected and heal what can be."


class Packs:
    def __init__(self, db: sqlite3.Connection, directory: str) -> None:
        self._db = db
        self.directory = directory
        self._pack: int | None = None
        self._descriptor = -1
        self._written = 0
        self._buffer = bytearray()
        self._unsynced = False

    def path(self, pack: int) -> str:
        return f"{self.directory}/{pack:08d}.pack"

    def put(self, data: bytes | memoryview) -> bytes:
        digest = xxh3_128_digest(data)
        if not self._db.execute("SELECT 1 FROM chunks WHERE hash = ?", (digest,)).fetchone():
            packed = lz4.block.compress(data, store_size=False)
            self.append(digest, packed if len(packed) < len(data) else data, len(data))
        return digest

    def append(self, digest: bytes, stored: bytes | memoryview, size: int) -> None:
        """Write a chunk in its stored form, and point its row there."""
        if self._pack is None:
            self._resume()
        elif self._written + len(self._buffer) >= PACK_SIZE:
            self.start_new_pack()
        self._db.execute(
            "INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?, ?)",
            (digest, self._pack, self._written + len(self._buffer), len(stored), size),
        )
        self._buffer += stored
        self._unsynced = True
        if len(self._buffer) >= _BUFFER_SIZE:
            self._flush()

    def get(self, digest: bytes) -> bytes:
        # A second try, because compaction may move the chunk between the query and the read.
        for _ in range(2):
            row = self._db.execute(
                "SELECT pack, start, stored, size FROM chunks WHERE hash = ?", (digest,)
            ).fetchone()
            if row is None:
                break
            pack, start, stored, size = row
            try:
                data = self.read_stored(pack, start, stored)
                if stored != size:
                    data = lz4.block.decompress(data, uncompressed_size=size)
            except (FileNotFoundError, lz4.block.LZ4BlockError):
                continue
            if xxh3_128_digest(data) == digest:
                return data
        raise Damaged(f"Stored content {digest.hex()} is damaged or missing.", REPAIR_HINT)

    def read_stored(self, pack: int, start: int, length: int) -> bytes:
        if pack == self._pack:
            self._flush()
        # No descriptor is cached: it would keep a compacted pack's disk space in use.
        descriptor = os.open(self.path(pack), os.O_RDONLY)
        try:
            return os.pread(descriptor, length, start)
        finally:
            os.close(descriptor)

    def start_new_pack(self) -> None:
        self.sync()
        pack = self._db.execute("INSERT INTO packs (size) VALUES (0)").lastrowid
        assert pack is not None
        self._open(pack, 0)
        sync_directory(self.directory)

    def sync(self) -> None:
        """Make all chunks durable. The rows that name them may be committed after this."""
        if self._unsynced:
            self._flush()
            os.fdatasync(self._descriptor)
            self._db.execute("UPDATE packs SET size = ? WHERE id = ?", (self._written, self._pack))
            self._unsynced = False

    def close(self) -> None:
        """Let go of the open pack, and of whatever was not synced."""
        if self._pack is not None:
            os.close(self._descriptor)
        self._pack, self._unsynced = None, False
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
        self._pack, self._written = pack, size
        os.ftruncate(self._descriptor, size)

    def _flush(self) -> None:
        while self._buffer:
            count = os.pwrite(self._descriptor, self._buffer, self._written)
            self._written += count
            del self._buffer[:count]
