"""Structures, cached by content hash."""

import contextlib
import os
import sqlite3
from collections.abc import Iterable

import lz4.block
import msgspec

from ckptfs.semantic.cache import Database
from ckptfs.semantic.languages import language_of
from ckptfs.semantic.source import Source
from ckptfs.semantic.structure import Structure
from ckptfs.semantic.text import MAX_FILE_SIZE, TOO_LARGE, has_minified_name

_SCHEMA = "CREATE TABLE parsed (key BLOB NOT NULL UNIQUE, structure BLOB NOT NULL);"
_IN_MEMORY = 512
_BATCH = 100
_PAST_VERSIONS = 5000
_decode = msgspec.msgpack.Decoder(Structure).decode


def _key(path: str, content: bytes) -> bytes:
    return content + os.fsencode(path.rpartition(".")[2].lower())


class ParsedFiles(Database):
    def __init__(self, folder: str) -> None:
        super().__init__(folder, "parsed", _SCHEMA)
        self._recent: dict[bytes, Structure] = {}
        self._unsaved: dict[bytes, bytes] = {}

    def get(self, source: Source, path: str, content: bytes) -> Structure:
        language = language_of(path)
        if language is None:
            return Structure()
        if has_minified_name(path):
            return Structure(language.name, "minified")
        key = _key(path, content)
        structure = self._recent.pop(key, None) or self._load(key)
        if structure is None:
            from ckptfs.semantic.parsing import parse

            data = source.read(content, MAX_FILE_SIZE)
            structure = Structure(language.name, TOO_LARGE) if data is None else parse(path, data)
            self._unsaved[key] = lz4.block.compress(msgspec.msgpack.encode(structure))
            if len(self._unsaved) >= _BATCH:
                self.flush()
        self._recent[key] = structure
        if len(self._recent) > _IN_MEMORY:
            del self._recent[next(iter(self._recent))]
        return structure

    def _load(self, key: bytes) -> Structure | None:
        row = self.db.execute("SELECT structure FROM parsed WHERE key = ?", (key,)).fetchone()
        try:
            return _decode(lz4.block.decompress(row[0])) if row else None
        except (lz4.block.LZ4BlockError, msgspec.DecodeError):
            return None

    def flush(self) -> None:
        unsaved, self._unsaved = self._unsaved, {}
        if unsaved:
            # On a full disk they are only parsed again.
            with contextlib.suppress(sqlite3.OperationalError), self.writing() as db:
                db.executemany("INSERT OR REPLACE INTO parsed VALUES (?, ?)", unsaved.items())

    def prune(self, current: Iterable[tuple[str, bytes]]) -> None:
        """Keep these paths and contents, and the newest of the other versions."""
        keep = {_key(path, content) for path, content in current}
        rows = self.db.execute("SELECT rowid, key FROM parsed").fetchall()
        past = sorted((number,) for number, key in rows if key not in keep)
        if len(past) > _PAST_VERSIONS:
            with self.writing() as db:
                db.executemany("DELETE FROM parsed WHERE rowid = ?", past[:-_PAST_VERSIONS])
