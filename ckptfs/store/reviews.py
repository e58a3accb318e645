"""What was still to review, file by file, as of one change.

A row holds its own lines, so retention takes nothing from it.
"""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec import Struct

from ckptfs.model import (
    FIRST_COPY,
    LOCAL,
    OUTSIDE,
    USER,
    Change,
    ChangeKind,
    Entry,
    PathClass,
    Run,
    is_under,
)
from ckptfs.store.steps import STEP_SECONDS, Steps
from ckptfs.store.store import Store

NOT_AGENTS = (USER, OUTSIDE, "unknown")
_PROGRAM = "ckptfs.restore.review"
_PATIENCE = 600.0


class Origin(Struct, frozen=True, array_like=True):
    """An agent's command, by its first change."""

    change: int
    run: Run
    """Without its command line."""
    turn: int | None


Origins = tuple[Origin, ...]
"""Oldest first."""


class Block(Struct, frozen=True, array_like=True):
    """Lines that agents put in place of others."""

    start: int
    old: list[bytes]
    new: list[bytes]
    by: Origins
    mark: int
    """Tells it from others of the same command, wherever it moves."""

    @property
    def end(self) -> int:
        return self.start + len(self.new)


class Replaced(Struct, frozen=True, array_like=True):
    """A file that was added or deleted, or whose change has no lines."""

    was: Entry | None
    by: Origins


class Moved(Struct, frozen=True, array_like=True):
    was: bytes
    by: Origins


class Mode(Struct, frozen=True, array_like=True):
    was: int
    by: Origins


class Pending(Struct, frozen=True, omit_defaults=True):
    """What is to review in one version of a file."""

    entry: Entry | None = None
    blocks: tuple[Block, ...] = ()
    """With `replaced`, these are in the version that it replaced."""
    replaced: Replaced | None = None
    moved: Moved | None = None
    mode: Mode | None = None

    def __bool__(self) -> bool:
        return bool(self.blocks or self.replaced or self.moved or self.mode)


class Shelved(Struct, frozen=True, array_like=True):
    """What left a file without being kept, and is to review again if it comes back."""

    path: bytes
    pending: Pending
    neighbours: list[tuple[bytes, bytes]]
    """The lines before and after each block."""
    is_by_hand: bool = False
    """A person's edit took it out, so one can bring it back. Otherwise they write it themselves."""


class Record(Struct, frozen=True, array_like=True):
    pending: Pending = Pending()
    shelf: tuple[Shelved, ...] = ()
    """Newest first."""


def _rows(store: Store, columns: str, where: str = "1", *values: object) -> list[tuple[bytes, ...]]:
    return store.db.execute(f"SELECT {columns} FROM reviews WHERE {where}", values).fetchall()


def position(store: Store) -> int:
    """The change that the rows are as of."""
    return int(store.get_meta("reviewed_until", FIRST_COPY))


def stamp(store: Store) -> tuple[int, int]:
    """Differs whenever the rows may."""
    return store.epoch, int(store.get_meta("reviews_written", 0))


def get(store: Store, path: bytes) -> Record | None:
    rows = _rows(store, "record", "path = ?", path)
    return msgspec.msgpack.decode(rows[0][0], type=Record) if rows else None


def open_paths(store: Store) -> list[bytes]:
    return [path for (path,) in _rows(store, "path", "is_open")]


def needed_versions(store: Store) -> set[bytes]:
    """The contents without which an unreviewed hunk could not be undone."""
    found = set()
    for (data,) in _rows(store, "record"):
        record = msgspec.msgpack.decode(data, type=Record)
        for pending in (record.pending, *(each.pending for each in record.shelf)):
            if pending.replaced and pending.replaced.was and pending.replaced.was.content:
                found.add(pending.replaced.was.content)
    return found


def write(store: Store, seen: tuple[int, int], until: int, records: dict[bytes, Record]) -> bool:
    """False, with nothing written, if `seen` is no longer the `stamp`."""
    if seen != stamp(store):
        return False
    db = store.db
    for path, record in records.items():
        db.execute("DELETE FROM reviews WHERE path = ?", (path,))
        if record.pending or record.shelf:
            row = (path, bool(record.pending), time.time_ns(), msgspec.msgpack.encode(record))
            db.execute("INSERT INTO reviews VALUES (?, ?, ?, ?)", row)
    store.set_meta("reviewed_until", until)
    store.set_meta("reviews_written", seen[1] + 1)
    return True


def bring_up_to_date(store: Store, needed: int) -> Steps[None]:
    """Before retention drops anything up to that change.

    Another process does the comparing, which would hold the writer up and stay in its memory.
    """
    if (start := position(store)) >= needed:
        return
    has_agents = any(run.actor not in NOT_AGENTS for run in store.journal.runs(start))
    if not (has_agents or _rows(store, "1", "1 LIMIT 1")):
        store.set_meta("reviewed_until", store.journal.head.change)
        return
    store.commit()
    store.begin()
    deadline = time.monotonic() + _PATIENCE
    with open(os.memfd_create("reviews"), "rb") as rows:  # The disk may be full.
        words = [sys.executable, "-P", "-m", _PROGRAM, store.directory]
        child = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=rows, cwd="/")
        try:
            while child.poll() is None and time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(STEP_SECONDS / 4)
                yield
        finally:
            child.kill()
        if child.wait():  # Space must be freed all the same. `review` will say what it lacks.
            logging.getLogger(__name__).warning("What is to review could not be worked out")
            return
        rows.seek(0)
        kind = tuple[tuple[int, int], int, dict[bytes, Record]]
        found = msgspec.msgpack.decode(rows.read(), type=kind)
    if not write(store, *found):
        yield from bring_up_to_date(store, needed)


def drop_shelves(store: Store, older_than_ns: int) -> None:
    """Of files that have had nothing to review since then."""
    for row in _rows(store, "path", "NOT is_open AND time_ns < ?", older_than_ns):
        store.db.execute("DELETE FROM reviews WHERE path = ?", row)


def forget(store: Store, paths: list[bytes]) -> None:
    """Delete the row of every file that has had one of these paths, or one below them."""
    for path, data in _rows(store, "path, record"):
        record = msgspec.msgpack.decode(data, type=Record)
        states = [record.pending, *(each.pending for each in record.shelf)]
        names = {path, *(each.path for each in record.shelf)}
        names.update(state.moved.was for state in states if state.moved)
        if any(is_under(name, gone) for name in names for gone in paths):
            store.db.execute("DELETE FROM reviews WHERE path = ?", (path,))


def changes(store: Store, after: int, until: int) -> Iterator[Change]:
    """Those that can bear on a review: of normal files, and of where git's HEAD is."""
    rows = store.db.execute(
        "SELECT id FROM changes WHERE line = ? AND id > ? AND id <= ? AND kind != ?"
        " AND (path_class = ? OR path_class = ? AND (CAST(path AS TEXT) GLOB '*/HEAD'"
        " OR CAST(path AS TEXT) GLOB '*/tables.list')) ORDER BY id",
        (LOCAL, after, until, ChangeKind.TOUCHED, PathClass.NORMAL, PathClass.REPOSITORY),
    )
    return filter(None, (store.journal.change(number) for (number,) in rows.fetchall()))
