"""An inverted index that follows a tree file by file.

Each posting holds its finished BM25 weight and a term's postings are stored heaviest first, so a
query reads a bounded number of rows however common its words are.
"""

import math
import os
import posixpath
import re
import sqlite3
import zlib
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ckptfs.semantic.cache import Database, Progress
from ckptfs.semantic.context.words import count_terms, terms_of
from ckptfs.semantic.parsed import ParsedFiles
from ckptfs.semantic.source import Source, differences
from ckptfs.semantic.text import MAX_FILE_SIZE, passed_over

BODY, NAMES, DEFINES, PATH = "", "names ", "defines ", "path "
"""The fields: all words, the words in symbols' names, whole names, and the words in the path."""

_SCHEMA = """
    CREATE TABLE files (id INTEGER PRIMARY KEY, path BLOB NOT NULL UNIQUE, content BLOB NOT NULL);
    CREATE TABLE held (file INTEGER PRIMARY KEY, postings BLOB NOT NULL);
    CREATE TABLE postings (key INTEGER, file INTEGER, PRIMARY KEY (key, file)) WITHOUT ROWID;
    CREATE TABLE totals (files INTEGER); INSERT INTO totals VALUES (0);"""
_LEVELS = 64
"""A posting's key is its term's hash and then one of this many weights."""
_USUAL_LENGTH = {BODY: 1000, NAMES: 60}
"""Fixed rather than averaged, so that no file's weights depend on other files."""
_K1 = 1.2
_B = {BODY: 0.6, NAMES: 0.3}
_BATCH = 1000
_UNREAD = re.compile(
    r"(^|/)(\.env(\.(?!example|sample|template)[^/]*)?|\.netrc|\.npmrc|id_(rsa|ecdsa|ed25519)"
    r"|package-lock\.json|pnpm-lock\.yaml|go\.sum)$|\.(pem|key|lock|map|svg)$"
)
"""Secrets and generated files are found by name only."""


def readable_text(source: Source, path: str, content: bytes) -> bytes:
    """Empty for a file whose words are not indexed."""
    data = None if _UNREAD.search(path) else source.read(content, MAX_FILE_SIZE)
    return b"" if data is None or passed_over(path, data) else data


def _first_key(field: str, term: str) -> int:
    return zlib.crc32(os.fsencode(field + term)) * _LEVELS


def _saturated(field: str, counts: Counter[str]) -> Iterator[int]:
    damping = _K1 * (1 - _B[field] + _B[field] * counts.total() / _USUAL_LENGTH[field])
    for term, count in counts.items():
        yield _first_key(field, term) + max(1, int((_LEVELS - 1) * count / (count + damping)))


def _keys(source: Source, parsed: ParsedFiles, path: str, content: bytes) -> set[int]:
    text = readable_text(source, path, content).decode(errors="replace")
    keys = set(_saturated(BODY, count_terms(text)))
    names = [s.short_name for s in parsed.get(source, path, content).symbols if not s.local]
    keys.update(_saturated(NAMES, count_terms(" ".join(names))))
    whole = (terms[-1] for terms in map(terms_of, names) if terms)
    keys.update(_first_key(DEFINES, term) + _LEVELS - 1 for term in whole)
    directory, name = posixpath.split(path)
    name = name.rpartition(".")[0] or name
    if name in ("__init__", "index", "mod", "lib", "main"):
        name = f"{posixpath.basename(directory)} {name}"
    weights = dict.fromkeys(count_terms(directory), _LEVELS // 2)
    weights.update(dict.fromkeys(count_terms(name), _LEVELS - 1))
    keys.update(_first_key(PATH, term) + weight for term, weight in weights.items())
    return keys


class TextIndex(Database):
    def __init__(self, folder: str) -> None:
        super().__init__(folder, "text", _SCHEMA)

    def follow(self, source: Source, parsed: ParsedFiles, progress: Progress) -> None:
        if self.state == source.state:
            return
        with self.exclusive():
            changes = list(differences(source, self.state, self._files, self._content).items())
            # Until the last batch it describes no state, so an interrupted update is resumed.
            for start in range(0, len(changes) or 1, _BATCH):
                progress({"done": start, "total": len(changes)})
                is_last = start + _BATCH >= len(changes)
                with self.writing(source.state if is_last else "") as db:
                    self._update(db, source, parsed, dict(changes[start : start + _BATCH]))
            parsed.flush()

    def _files(self) -> dict[str, bytes]:
        rows = self.db.execute("SELECT path, content FROM files")
        return {os.fsdecode(path): content for path, content in rows}

    def _content(self, path: str) -> bytes | None:
        query = "SELECT content FROM files WHERE path = ?"
        row = self.db.execute(query, (os.fsencode(path),)).fetchone()
        return row[0] if row else None

    @staticmethod
    def _update(
        db: sqlite3.Connection,
        source: Source,
        parsed: ParsedFiles,
        changes: Mapping[str, bytes | None],
    ) -> None:
        dropped: list[tuple[int, int]] = []
        added: list[tuple[int, int]] = []
        growth = 0
        for path, content in changes.items():
            (file,) = db.execute(
                "INSERT INTO files VALUES (NULL, ?1, ?2)"
                " ON CONFLICT (path) DO UPDATE SET content = ?2 RETURNING id",
                (os.fsencode(path), content or b""),
            ).fetchone()
            row = db.execute(
                "DELETE FROM held WHERE file = ? RETURNING postings", (file,)
            ).fetchone()
            old = set(array("q", row[0])) if row else set()
            new = set() if content is None else _keys(source, parsed, path, content)
            dropped += ((key, file) for key in old - new)
            added += ((key, file) for key in new - old)
            growth += (content is not None) - (row is not None)
            if content is None:
                db.execute("DELETE FROM files WHERE id = ?", (file,))
            else:
                db.execute("INSERT INTO held VALUES (?, ?)", (file, array("q", new).tobytes()))
        db.executemany("DELETE FROM postings WHERE key = ? AND file = ?", dropped)
        db.executemany("INSERT INTO postings VALUES (?, ?)", sorted(added))
        db.execute("UPDATE totals SET files = files + ?", (growth,))

    @contextmanager
    def reading(self) -> Iterator["Reader"]:
        self.db.execute("BEGIN")
        try:
            yield Reader(self.db)
        finally:
            self.db.rollback()


class Reader:
    """Adds up the scores of one query."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._total: int = db.execute("SELECT files FROM totals").fetchone()[0]
        self._scores: dict[int, float] = {}

    def add(self, field: str, term: str, weight: float, depth: int) -> float:
        """Score the `depth` files in which a term weighs most. Gives the term's rarity."""
        first = _first_key(field, term)
        where = "FROM postings WHERE key >= ?1 AND key < ?2"
        span = first, first + _LEVELS
        query = f"SELECT file, key - ?1 {where} ORDER BY key DESC LIMIT {depth}"
        rows = self._db.execute(query, span).fetchall()
        holders = len(rows)
        if holders == depth:
            holders = self._db.execute(f"SELECT count(*) {where}", span).fetchone()[0]
        rarity = math.log(1 + (max(self._total - holders, 0) + 0.5) / (holders + 0.5))
        unit, scores = weight * rarity / _LEVELS, self._scores
        for file, level in rows:
            scores[file] = scores.get(file, 0.0) + unit * level
        return rarity

    def best(self, number: int) -> dict[str, float]:
        scores = self._scores
        top = sorted(scores, key=scores.__getitem__, reverse=True)[:number]
        query = f"SELECT path, id FROM files WHERE id IN ({','.join(map(str, top))})"
        return {os.fsdecode(path): scores[file] for path, file in self._db.execute(query)}

    def score(self, path: str) -> float | None:
        """None if there is no such file."""
        query = "SELECT id FROM files WHERE path = ?"
        row = self._db.execute(query, (os.fsencode(path),)).fetchone()
        return self._scores.get(row[0], 0.0) if row else None
