"""The symbols that one `log` shows, at a bounded cost."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Callable
from functools import cached_property

from ckptfs.model import Point
from ckptfs.semantic.cache import shared_database
from ckptfs.store.store import Store

MAX_FILES = 20
MAX_SECONDS = 1.0
"""Of processor time. What is left shows as files, until a later `log` gets to it."""
_SCHEMA = "CREATE TABLE summaries (range TEXT PRIMARY KEY, summary BLOB NOT NULL) WITHOUT ROWID;"


class SymbolSummaries:
    """A summary that is cached costs one row, and none of the analysis is imported."""

    def __init__(self, store: Store, summarise: Callable[[Point, Point, int], str]) -> None:
        self._store = store
        self._summarise = summarise
        self._spent = 0.0

    def __call__(self, old: Point, new: Point) -> str:
        key = f"{self._store.epoch} {new.line} {old.change} {new.change}"
        query = "SELECT summary FROM summaries WHERE range = ?"
        if self._db and (row := self._db.execute(query, (key,)).fetchone()):
            return os.fsdecode(row[0])
        if self._spent > MAX_SECONDS:
            return ""
        started = time.thread_time()
        summary = self._summarise(old, new, MAX_FILES)
        self._spent += time.thread_time() - started
        with contextlib.suppress(sqlite3.OperationalError):
            if self._db:
                query = "INSERT OR REPLACE INTO summaries VALUES (?, ?)"
                self._db.execute(query, (key, os.fsencode(summary)))
        return summary

    @cached_property
    def _db(self) -> sqlite3.Connection | None:
        return shared_database(self._store.directory, "summaries", _SCHEMA)
