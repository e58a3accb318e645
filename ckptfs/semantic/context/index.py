"""An inverted index that follows a tree file by file.

Each posting holds its finished BM25 weight and a term's postings are stored heaviest first, so a
query reads a bounded number of rows however common its words are.
"""

import os
import sqlite3
from array import array
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

import msgspec

from ckptfs.semantic import workers
from ckptfs.semantic.cache import Database, Progress, put_file
from ckptfs.semantic.context import weights
from ckptfs.semantic.context.weights import LEVELS
from ckptfs.semantic.parsed import ParsedFiles
from ckptfs.semantic.source import Source, differences

_SCHEMA = """
    CREATE TABLE files (id INTEGER PRIMARY KEY, path BLOB NOT NULL UNIQUE, content BLOB NOT NULL);
    CREATE TABLE held (file INTEGER PRIMARY KEY, postings BLOB NOT NULL);
    CREATE TABLE postings (key INTEGER, file INTEGER, PRIMARY KEY (key, file)) WITHOUT ROWID;
    CREATE TABLE totals (files INTEGER); INSERT INTO totals VALUES (0);"""
_FILE_BITS = 25
"""What a key leaves of an integer, when a posting is handed to SQLite as one."""
_POSTINGS_PER_COMMIT = 1_000_000


def _jobs(source: Source, parsed: ParsedFiles, files: Mapping[str, bytes]) -> Iterator[workers.Job]:
    for path, content in files.items():
        names = [s.short_name for s in parsed.get(source, path, content).symbols if not s.local]
        yield path, weights.readable_text(source, path, content), names


def _replace(
    db: sqlite3.Connection, path: str, content: bytes | None, keys: "array[int]"
) -> list[int]:
    """Give a file these keys, or drop it. Returns the postings that are still to be added."""
    file = put_file(db, path, content)
    if file >> _FILE_BITS:
        raise sqlite3.DatabaseError("its numbers for files are used up")
    row = db.execute("SELECT postings FROM held WHERE file = ?", (file,)).fetchone()
    db.execute("DELETE FROM held WHERE file = ?", (file,))
    old = set(array("q", row[0])) if row else set()
    if old:
        dropped = ((key, file) for key in old.difference(keys))
        db.executemany("DELETE FROM postings WHERE key = ? AND file = ?", dropped)
    if content is None:
        db.execute("DELETE FROM files WHERE id = ?", (file,))
    else:
        db.execute("INSERT INTO held VALUES (?, ?)", (file, keys.tobytes()))
    db.execute("UPDATE totals SET files = files + ?", ((content is not None) - (row is not None),))
    return [key << _FILE_BITS | file for key in keys if key not in old]


class TextIndex(Database):
    def __init__(self, folder: str) -> None:
        super().__init__(folder, "text", _SCHEMA)

    def follow(self, source: Source, parsed: ParsedFiles, progress: Progress) -> None:
        if self.state == source.state:
            return
        with self.exclusive():
            changes = differences(source, self.state, self._files, self._content)
            present = {path: content for path, content in changes.items() if content}
            found = workers.results(weights.file_keys, _jobs(source, parsed, present), len(present))
            with closing(found):
                self._update(source.state, changes, found, progress)
            parsed.flush()

    def _files(self) -> dict[str, bytes]:
        rows = self.db.execute("SELECT path, content FROM files")
        return {os.fsdecode(path): content for path, content in rows}

    def _content(self, path: str) -> bytes | None:
        query = "SELECT content FROM files WHERE path = ?"
        row = self.db.execute(query, (os.fsencode(path),)).fetchone()
        return row[0] if row else None

    def _update(
        self,
        state: str,
        changes: Mapping[str, bytes | None],
        keys: Iterator["array[int] | None"],
        progress: Progress,
    ) -> None:
        """The index names no state until the last commit, so an interrupted update is resumed."""
        waiting = list(changes.items())[::-1]
        while self.state != state:
            with self.writing() as db:
                added: list[int] = []
                while waiting and len(added) < _POSTINGS_PER_COMMIT:
                    progress({"done": len(changes) - len(waiting), "total": len(changes)})
                    path, content = waiting.pop()
                    added += _replace(db, path, content, (content and next(keys)) or array("q"))
                # In order and in one statement, they go in three times as fast.
                added.sort()
                db.execute(
                    "INSERT INTO postings"
                    " SELECT value >> ?1, value & ((1 << ?1) - 1) FROM json_each(?2)",
                    (_FILE_BITS, msgspec.json.encode(added).decode()),
                )
                self.describe("" if waiting else state)

    @contextmanager
    def reading(self) -> Iterator["Scorer"]:
        self.db.execute("BEGIN")
        try:
            yield Scorer(self.db)
        finally:
            self.db.rollback()


class Scorer:
    """Adds up the scores of one query."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._total: int = db.execute("SELECT files FROM totals").fetchone()[0]
        self._scores: dict[int, float] = {}

    def add(self, field: str, term: str, weight: float, depth: int) -> float:
        """Score the `depth` files in which a term weighs most. Gives the term's rarity."""
        (first,) = weights.keys(field, {term: 0})
        where = "FROM postings WHERE key >= ?1 AND key < ?2"
        span = first, first + LEVELS
        query = f"SELECT file, key - ?1 {where} ORDER BY key DESC LIMIT {depth}"
        rows = self._db.execute(query, span).fetchall()
        holders = len(rows)
        if holders == depth:
            holders = self._db.execute(f"SELECT count(*) {where}", span).fetchone()[0]
        rarity = weights.rarity(self._total, holders)
        unit, scores = weight * rarity / LEVELS, self._scores
        for file, level in rows:
            scores[file] = scores.get(file, 0.0) + unit * level
        return rarity

    def best(self, number: int) -> dict[str, float]:
        scores = self._scores
        top = sorted(scores, key=scores.__getitem__, reverse=True)[:number]
        query = f"SELECT path, id FROM files WHERE id IN ({','.join(map(str, top))})"
        return {os.fsdecode(path): scores[file] for path, file in self._db.execute(query)}

    def score(self, path: str) -> float | None:
        """Return a file's score, or None if there is no such file."""
        query = "SELECT id FROM files WHERE path = ?"
        row = self._db.execute(query, (os.fsencode(path),)).fetchone()
        return self._scores.get(row[0], 0.0) if row else None
