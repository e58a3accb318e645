"""A waiting room for foreign content, so that the store takes nothing until all of it is checked.

It keeps all that it is given, since gc may drop the store's copy meanwhile; reads of anything else
fall through to the store. The hash is not proof against forgery, so bytes that arrive under a known
name are compared with those that have it.
"""

import fcntl
import os
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files

from xxhash import xxh3_128_digest

from ckptfs.errors import Refused
from ckptfs.store.content import Content, Piece, name_of
from ckptfs.store.packs import Packs
from ckptfs.store.store import Store


def _collision(digest: bytes) -> Refused:
    return Refused(
        f"Incoming content has the hash {digest.hex()}, which other bytes have already.",
        "Nothing was added. That does not happen by chance: do not trust the sender.",
    )


class _Packs(Packs):
    def __init__(self, db: sqlite3.Connection, directory: str, store: Store) -> None:
        super().__init__(db, directory)
        self._store = store
        self.new_bytes = 0
        """Of the chunks that the store lacks, as stored."""

    def has(self, digest: bytes) -> bool:
        query = "SELECT 1 FROM chunks WHERE hash = ?"
        return self._db.execute(query, (digest,)).fetchone() is not None

    def get(self, digest: bytes) -> bytes:
        return super().get(digest) if self.has(digest) else self._store.packs.get(digest)

    def put(self, data: bytes | memoryview) -> bytes:
        digest = xxh3_128_digest(data)
        if self.has(digest):
            if self.get(digest) != bytes(data):
                raise _collision(digest)
            return digest
        with self._store.snapshot():
            is_held = self._store.content.has(digest)
            is_chunk = is_held and self._store.content.pieces(digest) == [Piece(digest, len(data))]
            if is_held and not (is_chunk and self.get(digest) == bytes(data)):
                raise _collision(digest)
        super().put(data)
        if not is_held:
            query = "SELECT stored FROM chunks WHERE hash = ?"
            self.new_bytes += self._db.execute(query, (digest,)).fetchone()[0]
        return digest


class _Content(Content):
    def __init__(self, db: sqlite3.Connection, packs: Packs, store: Store) -> None:
        super().__init__(db, packs)
        self._store = store

    def has(self, digest: bytes) -> bool:
        return super().has(digest) or self._store.content.has(digest)

    def pieces(self, digest: bytes) -> list[Piece]:
        return super().pieces(digest) if super().has(digest) else self._store.content.pieces(digest)

    def put_pieces(self, pieces: Sequence[Piece]) -> bytes:
        digest = name_of(pieces)
        if self.has(digest) and self.pieces(digest) != list(pieces):
            raise _collision(digest)
        return super().put_pieces(pieces)


class Incoming:
    def __init__(self, store: Store, name: str) -> None:
        self.name = name
        self.directory = os.path.join(store.directory, "incoming", name)
        os.makedirs(self.directory, 0o700, exist_ok=True)
        self._db = sqlite3.connect(os.path.join(self.directory, "content.db"))
        self._db.execute("PRAGMA synchronous = OFF")
        if not self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
            schema = files("ckptfs.store").joinpath("schema.sql").read_text()
            self._db.executescript(f"BEGIN; {schema} COMMIT;")
        self.packs = _Packs(self._db, self.directory, store)
        self.content = _Content(self._db, self.packs, store)

    def resume(self, store: Store) -> None:
        """Count what an earlier attempt has left."""
        rows = self._db.execute("SELECT hash, stored FROM chunks")
        self.packs.new_bytes = sum(size for digest, size in rows if not store.content.has(digest))

    def size(self) -> int:
        """Stored bytes, up to the last pack that was filled or committed."""
        return int(self._db.execute("SELECT coalesce(sum(size), 0) FROM packs").fetchone()[0])

    def commit(self) -> None:
        self.packs.sync()
        self._db.commit()

    def close(self) -> None:
        self.packs.close()
        self._db.close()


def discard(store: Store, name: str) -> None:
    folder = os.path.join(store.directory, "incoming")
    shutil.rmtree(os.path.join(folder, name), ignore_errors=True)
    with suppress(OSError):  # Another kind of transfer may be waiting there to be resumed.
        os.rmdir(folder)


@contextmanager
def one_at_a_time(store: Store) -> Iterator[None]:
    """Wait for other imports and pulls into this store to end."""
    descriptor = os.open(store.packs.directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
