"""What was still to review, file by file, as of one change. `edits/` gives the rows their meaning.

A row holds the lines that agents took out, so retention takes nothing from it.
"""

import time
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct

from ckptfs.model import (
    FIRST_COPY,
    OUTSIDE,
    UNKNOWN,
    USER,
    Change,
    ChangeKind,
    Entry,
    PathClass,
    Run,
    is_under,
)
from ckptfs.store.journal import under_any
from ckptfs.store.older_reviews import OlderRow
from ckptfs.store.store import Store

NOT_AGENTS = (USER, OUTSIDE, UNKNOWN)
_SHORT_ARRAY = 0x9
"""In MessagePack, the upper half of the first byte."""
_MOST_FOLDERS = 50
"""SQLite limits the depth of an expression."""


class Credit(Struct, frozen=True, array_like=True):
    """An edit that is being tracked, by the change that completed it."""

    change: int
    run: Run
    """Without its command line."""
    turn: int | None
    prompt: str = ""
    """Set for a turn of a fork, which has no number in this workspace."""


Credits = tuple[Credit, ...]
"""Oldest first."""


class Replaced(Struct, frozen=True, array_like=True):
    """A file was added or deleted, or changed in a way that has no lines."""

    was: Entry | None
    by: Credits
    is_undone: bool = False
    is_clash: bool = False


class Moved(Struct, frozen=True, array_like=True):
    was: bytes
    by: Credits
    now: bytes
    earlier: "Moved | None" = None
    """The mark that the file had under its previous name."""


class Mode(Struct, frozen=True, array_like=True):
    was: int
    by: Credits
    now: int


class StoredLines(Struct, array_like=True, omit_defaults=True):
    """Neighbouring lines with the same marks. `edits.line.Line` explains these.

    The lines of `text_entry` are numbered from 0, and absent lines follow, oldest first.
    """

    at: int
    number: int = 0
    count: int = 1
    by: int = 0
    """An index of `credits`, as `removed_by` and `returned_by` are."""
    means: int = 0
    text: bytes = b""
    neighbours: tuple[bytes, bytes] | None = None
    removed_by: int = 0
    is_missed: bool = False
    missed_in: int = 0
    depth: int = -1
    was_discarded: bool = False
    returned_by: int = 0
    set_aside_in: bytes = b""
    was_taken_back: bool = False


class StoredSpelling(Struct, array_like=True, omit_defaults=True):
    """`edits.line.Spelling`, with lines by their numbers and credits by their indexes."""

    lines: list[int]
    by: int = 0
    was: list[int] = []
    touched_by: int = 0


class StoredFile(Struct):
    """`edits.tracked_file.TrackedFile` explains the fields."""

    is_open: bool
    """Whether there is anything to review in `entry`."""
    entry: Entry | None
    text_entry: Entry | None
    lines: list[StoredLines]
    gaps: list[tuple[int, list[int]]]
    """For present lines, the absent ones that stand just before them in the weave."""
    before_conflict: list[int]
    statements: list[list[StoredSpelling]]
    credits: list[Credits]
    replacements: list[tuple[bytes, Replaced]]
    moved: Moved | None
    displaced: tuple[bytes, Replaced] | None
    mode: Mode | None
    means: int
    taken_by_git: tuple[str, list[bytes]]
    was_reindented: bool
    renamed_away: Entry | None
    copy: bytes | None
    went_to: bytes | None
    versions: list[tuple[bytes, int]]
    revisited_by: Credits
    names: list[bytes]
    needed: list[Entry | None]
    """The versions without which a hunk could not be shown or undone."""


def _decode(record: bytes) -> StoredFile | OlderRow:
    """A row of format 1 is an array, and a newer one is a map."""
    if record[0] >> 4 == _SHORT_ARRAY:
        return msgspec.msgpack.decode(record, type=OlderRow)
    return msgspec.msgpack.decode(record, type=StoredFile)


def position(store: Store) -> int:
    """The change that the rows are as of."""
    return int(store.get_meta("reviewed_until", FIRST_COPY))


def stamp(store: Store) -> tuple[int, int]:
    """Differs whenever the rows may."""
    return store.epoch, int(store.get_meta("reviews_written", 0))


def get(store: Store, path: bytes) -> StoredFile | OlderRow | None:
    row = store.db.execute("SELECT record FROM reviews WHERE path = ?", (path,)).fetchone()
    return _decode(row[0]) if row else None


def _all(store: Store) -> Iterator[tuple[bytes, StoredFile | OlderRow]]:
    rows = store.db.execute("SELECT path, record FROM reviews")
    return ((path, _decode(record)) for path, record in rows)


def has_rows(store: Store) -> bool:
    return store.db.execute("SELECT 1 FROM reviews LIMIT 1").fetchone() is not None


def paths(store: Store, within: Sequence[bytes]) -> set[bytes]:
    """Those that have a row. With `within`, only those under these folders."""
    tests = [under_any([top], ["path"]) for top in within] or ["1"]
    return {p for t in tests for (p,) in store.db.execute(f"SELECT path FROM reviews WHERE {t}")}


def open_paths(store: Store, within: Sequence[bytes], near: Sequence[bytes] = ()) -> set[bytes]:
    """With `within`, those under these paths, and some more, among them all that once were."""
    query = f"SELECT path FROM reviews WHERE is_open AND {under_any(near, ['path'])}"
    if not within:
        return {path for (path,) in store.db.execute(query)}
    return {
        path
        for top in within
        for (path,) in store.db.execute(
            f"{query} AND ({under_any([top], ['path'])} OR instr(record, ?))", (top,)
        )
    }


def changes(store: Store, after: int, until: int, within: Sequence[bytes]) -> list[Change]:
    """Those that can bear on a review; with `within`, on that of these paths."""
    test = "kind != ? AND (path_class IN (?, ?) OR instr(path, CAST('/hooks/' AS BLOB)))"
    values = ChangeKind.TOUCHED, PathClass.NORMAL, PathClass.QUIET
    batches = [within[at : at + _MOST_FOLDERS] for at in range(0, len(within), _MOST_FOLDERS)]
    return [
        change
        for some in batches or [within]
        for change in store.journal.changes_where(
            after, until, f"({under_any(some)} OR is_dir AND old_path NOTNULL) AND {test}", *values
        )
    ]


def needed_versions(store: Store) -> set[bytes]:
    """The contents without which an unreviewed hunk could not be undone."""
    entries = (entry for _, row in _all(store) for entry in row.needed)
    return {entry.content for entry in entries if entry and entry.content}


def write(
    store: Store, seen: tuple[int, int], until: int, rows: list[tuple[bytes, StoredFile | None]]
) -> bool:
    """False, with nothing written, if `seen` is no longer the `stamp`."""
    if seen != stamp(store):
        return False
    for path, row in rows:
        store.db.execute("DELETE FROM reviews WHERE path = ?", (path,))
        if row:
            values = path, row.is_open, time.time_ns(), msgspec.msgpack.encode(row)
            store.db.execute("INSERT INTO reviews VALUES (?, ?, ?, ?)", values)
    store.set_meta("reviewed_until", until)
    store.set_meta("reviews_written", seen[1] + 1)
    return True


def drop_closed(store: Store, older_than_ns: int) -> None:
    """Delete the rows of files that have had nothing to review since then."""
    store.db.execute("DELETE FROM reviews WHERE NOT is_open AND time_ns < ?", (older_than_ns,))


def forget(store: Store, paths: list[bytes]) -> None:
    """Delete the row of every file that has had one of these paths, or one below them."""
    for path, row in list(_all(store)):
        if any(is_under(name, gone) for name in (path, *row.names) for gone in paths):
            store.db.execute("DELETE FROM reviews WHERE path = ?", (path,))
