"""The person's comments on hunks. A row lasts until its agent has been given it."""

import os
import time
from contextlib import suppress

import msgspec
from msgspec import Struct

from ckptfs.errors import Refused
from ckptfs.model import is_under
from ckptfs.store.store import Store

MOST_WAITING = 200
DAYS_KEPT = 30
NONE_WAITING = "cache/no-comments"
"""While this file is in the store, no comment waits, and a hook need not ask."""


class StoredComment(Struct):
    hunk: str
    path: bytes
    start: int
    patch: str
    version: bytes | None
    """The hash of the file's bytes at the time."""
    actor: str
    session: str
    text: str
    time_ns: int = 0
    id: int = 0


_COLUMNS = ", ".join(StoredComment.__struct_fields__)


def waiting(store: Store) -> list[StoredComment]:
    """List the comments that have not been delivered, oldest first."""
    query = f"SELECT {_COLUMNS} FROM comments WHERE time_ns > ? ORDER BY id"
    return [StoredComment(*row) for row in store.db.execute(query, (_cutoff(time.time_ns()),))]


def add(store: Store, comment: StoredComment) -> None:
    earlier = waiting(store)
    if any((each.hunk, each.text) == (comment.hunk, comment.text) for each in earlier):
        return
    if len(earlier) >= MOST_WAITING:
        raise Refused(
            f"{MOST_WAITING} comments are already waiting for their agents.",
            "Give the agents a prompt, or withdraw some with `ckptfs review --uncomment ID`.",
        )
    with suppress(FileNotFoundError):
        os.unlink(os.path.join(store.directory, NONE_WAITING))
    values = *msgspec.structs.astuple(comment)[:-2], time.time_ns(), None
    marks = ", ".join("?" for _ in values)
    store.db.execute(f"INSERT INTO comments ({_COLUMNS}) VALUES ({marks})", values)


def remove(store: Store, ids: list[int]) -> None:
    store.db.executemany("DELETE FROM comments WHERE id = ?", [(each,) for each in ids])


def note_none_waiting(store: Store) -> None:
    path = os.path.join(store.directory, NONE_WAITING)
    with suppress(OSError):  # The file only spares hooks a question.
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        os.close(os.open(path, os.O_CREAT, 0o600))


def _cutoff(now_ns: int) -> int:
    return now_ns - DAYS_KEPT * 86400 * 10**9


def drop_old(store: Store, now_ns: int) -> None:
    store.db.execute("DELETE FROM comments WHERE time_ns <= ?", (_cutoff(now_ns),))


def forget(store: Store, paths: list[bytes]) -> None:
    """Delete the comments on these paths, and on those below them."""
    rows = store.db.execute("SELECT id, path FROM comments").fetchall()
    remove(store, [row[0] for row in rows if any(is_under(row[1], gone) for gone in paths)])
