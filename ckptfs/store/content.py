"""Bytes of any length, named by hash, cut into chunks and deduplicated.

Short content is one chunk and has its hash. Longer content is named by the hash of its list of
chunks, so an append is stored without reading what came before. Equal bytes get equal names.
"""

import sqlite3
import struct
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate, chain, takewhile
from typing import TYPE_CHECKING, NamedTuple

from xxhash import xxh3_128_digest

from ckptfs.store.packs import Packed, Packs, damaged

if TYPE_CHECKING:
    from pyfastcdc import FastCDC

MIN_CHUNK = 8 * 1024
AVERAGE_CHUNK = 32 * 1024
MAX_CHUNK = 128 * 1024
_LIST_ITEM = struct.Struct("<16sI")
_LIST_SEED = 1


class Piece(NamedTuple):
    """One chunk's place in a content."""

    hash: bytes
    size: int


@cache
def _chunker() -> "FastCDC":
    from pyfastcdc import FastCDC

    return FastCDC(AVERAGE_CHUNK, min_size=MIN_CHUNK, max_size=MAX_CHUNK)


def cut(blocks: Iterable[bytes]) -> Iterator[memoryview]:
    """The chunks of a stream, however it is split into blocks."""
    rest = b""
    for block in blocks:
        data = memoryview(rest + block if rest else block)
        start = 0
        if len(data) > MAX_CHUNK:
            # A cut is final only once a whole maximal chunk could be seen from its start.
            for chunk in _chunker().cut_buf(data):
                if len(data) - start <= MAX_CHUNK:
                    break
                yield data[start : start + chunk.length]
                start += chunk.length
        rest = bytes(data[start:])
    data = memoryview(rest)
    if len(data) <= MIN_CHUNK:
        if data:
            yield data
    else:
        for chunk in _chunker().cut_buf(data):
            yield data[chunk.offset : chunk.offset + chunk.length]


def _encode(pieces: Sequence[Piece]) -> bytes:
    return b"".join(_LIST_ITEM.pack(*piece) for piece in pieces)


def name_of(pieces: Sequence[Piece]) -> bytes:
    if len(pieces) > 1:
        return xxh3_128_digest(_encode(pieces), seed=_LIST_SEED)
    return pieces[0].hash if pieces else xxh3_128_digest(b"")


def hash_of(blocks: Iterable[bytes]) -> bytes:
    """The name that these bytes would have, without storing them."""
    return name_of([Piece(xxh3_128_digest(chunk), len(chunk)) for chunk in cut(blocks)])


EMPTY = name_of([])


class Content:
    def __init__(self, db: sqlite3.Connection, packs: Packs) -> None:
        self._db = db
        self._packs = packs

    def put(self, data: bytes) -> bytes:
        if len(data) <= MIN_CHUNK:
            return self._packs.put(data) if data else EMPTY
        return self.put_blocks((data,))

    def put_blocks(self, blocks: Iterable[bytes], prefix: Sequence[Piece] = ()) -> bytes:
        """Store `prefix`, which is already held, followed by `blocks`."""
        put = self._packs.put
        return self.put_pieces([*prefix, *(Piece(put(c), len(c)) for c in cut(blocks))])

    def put_packed(self, contents: Sequence[Sequence[Packed]]) -> list[bytes]:
        """Store many contents, each given as its chunks, and return their names."""
        self._packs.put_many(chain.from_iterable(contents))
        return [
            self.put_pieces([Piece(digest, size) for digest, _, size in chunks])
            for chunks in contents
        ]

    def put_pieces(self, pieces: Sequence[Piece]) -> bytes:
        """Name the content made of these stored chunks."""
        digest = name_of(pieces)
        self._packs.touch(digest)
        if len(pieces) > 1:
            self._db.execute(
                "INSERT OR REPLACE INTO manifests VALUES (?, ?, ?)",
                (digest, sum(piece.size for piece in pieces), self.put(_encode(pieces))),
            )
        return digest

    def has(self, digest: bytes) -> bool:
        self._packs.touch(digest)
        query = "SELECT 1 FROM chunks WHERE hash = :h UNION SELECT 1 FROM manifests WHERE hash = :h"
        return digest == EMPTY or self._db.execute(query, {"h": digest}).fetchone() is not None

    def pieces(self, digest: bytes) -> list[Piece]:
        if digest == EMPTY:
            return []
        row = self._db.execute("SELECT size FROM chunks WHERE hash = ?", (digest,)).fetchone()
        if row:
            return [Piece(digest, row[0])]
        row = self._db.execute("SELECT list FROM manifests WHERE hash = ?", (digest,)).fetchone()
        if row:
            encoded = self.read(row[0])
            if xxh3_128_digest(encoded, seed=_LIST_SEED) == digest:
                return [Piece(*item) for item in _LIST_ITEM.iter_unpack(encoded)]
        raise damaged(digest)

    def parts(self, digest: bytes) -> list[bytes]:
        """Every chunk and manifest that reading this content needs, itself included."""
        row = self._db.execute("SELECT list FROM manifests WHERE hash = ?", (digest,)).fetchone()
        if row is None:
            return [digest]
        return [digest, *(piece.hash for piece in self.pieces(digest)), *self.parts(row[0])]

    def unchanged_prefix(self, digest: bytes, length: int) -> list[Piece]:
        """The sound chunks that any content sharing the first `length` bytes would begin with."""
        pieces = self.pieces(digest)
        starts = list(accumulate((piece.size for piece in pieces), initial=0))
        shared = pieces[: bisect_right(starts, length - MAX_CHUNK - 1)]
        return list(takewhile(lambda piece: not self._packs.is_suspect(piece.hash), shared))

    def blocks(self, digest: bytes) -> Iterator[bytes]:
        for piece in self.pieces(digest):
            yield self._packs.get(piece.hash)

    def read(self, digest: bytes) -> bytes:
        return b"".join(self.blocks(digest))

    def open(self, digest: bytes) -> "ContentReader":
        return ContentReader(self._packs, self.pieces(digest))


class ContentReader:
    """Random access to one content."""

    def __init__(self, packs: Packs, pieces: list[Piece]) -> None:
        self._packs = packs
        self._pieces = pieces
        self._starts = list(accumulate((piece.size for piece in pieces), initial=0))

    def read(self, offset: int, length: int) -> bytes:
        parts = []
        end = offset + length
        index = bisect_right(self._starts, offset) - 1
        while index < len(self._pieces) and (start := self._starts[index]) < end:
            chunk = self._packs.get(self._pieces[index].hash)
            parts.append(chunk[max(offset - start, 0) : end - start])
            index += 1
        return b"".join(parts)
