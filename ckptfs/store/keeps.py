"""Recent Keeps of the review. Each has its file's earlier marks, so it can be taken back."""

import time

import msgspec
from msgspec import Struct

from ckptfs.model import is_under
from ckptfs.store import reviews
from ckptfs.store.reviews import StoredFile
from ckptfs.store.store import Store

DAYS_KEPT = 7
MOST_PER_FILE = 50


class Keep(Struct):
    """The part of one Keep that lies in one file."""

    number: int
    """Later Keeps have larger numbers. The parts of one Keep share theirs."""
    path: bytes
    change: int
    """The newest change at the time, which `before` is as of."""
    hunks: list[str]
    before: StoredFile


def next_number(store: Store) -> int:
    return int(store.db.execute("SELECT coalesce(max(number), 0) + 1 FROM keeps").fetchone()[0])


def latest_hunks(store: Store) -> list[str]:
    rows = store.db.execute("SELECT hunks FROM keeps WHERE number = ?", (next_number(store) - 1,))
    return [hunk for (hunks,) in rows for hunk in hunks.split()]


def since_first_of(store: Store, hunks: set[str]) -> dict[bytes, list[Keep]]:
    """For each file, list the Keep that took one of these hunks, and all Keeps after it."""
    found: dict[bytes, list[Keep]] = {}
    rows = store.db.execute("SELECT number, path, change, hunks FROM keeps ORDER BY number")
    for number, path, change, kept in rows.fetchall():
        if path in found or not hunks.isdisjoint(kept.split()):
            query = "SELECT record FROM keeps WHERE path = ? AND number = ?"
            (record,) = store.db.execute(query, (path, number)).fetchone()
            before = msgspec.msgpack.decode(record, type=StoredFile)
            found.setdefault(path, []).append(Keep(number, path, change, kept.split(), before))
    return found


def write(
    store: Store,
    seen: tuple[int, int],
    until: int,
    rows: list[tuple[bytes, StoredFile | None]],
    keeps: list[Keep],
) -> bool:
    """Do as `reviews.write` does, and store these Keeps with it. One without hunks is deleted."""
    if not reviews.write(store, seen, until, rows):
        return False
    for keep in keeps:
        record = msgspec.msgpack.encode(keep.before)
        store.db.execute(
            "INSERT INTO keeps VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (path, number)"
            " DO UPDATE SET hunks = excluded.hunks, record = excluded.record",
            (keep.path, keep.number, keep.change, time.time_ns(), " ".join(keep.hunks), record),
        )
        store.db.execute(
            "DELETE FROM keeps WHERE path = ?1 AND (hunks = '' OR number <= (SELECT number"
            " FROM keeps WHERE path = ?1 ORDER BY number DESC LIMIT 1 OFFSET ?2))",
            (keep.path, MOST_PER_FILE),
        )
    return True


def drop_old(store: Store, now_ns: int) -> None:
    store.db.execute("DELETE FROM keeps WHERE time_ns < ?", (now_ns - DAYS_KEPT * 86400 * 10**9,))


def forget(store: Store, paths: list[bytes]) -> None:
    """Delete the Keeps of every file that has had one of these paths, or one below them."""
    doomed = set()
    for path, record in store.db.execute("SELECT path, record FROM keeps"):
        names = msgspec.msgpack.decode(record, type=StoredFile).names
        if any(is_under(name, gone) for name in names for gone in paths):
            doomed.add((path,))
    store.db.executemany("DELETE FROM keeps WHERE path = ?", doomed)
