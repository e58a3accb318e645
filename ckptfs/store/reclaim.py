"""Giving back the disk space of content that no row names: unlist it, then rewrite its packs."""

import mmap
import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from ckptfs.errors import Damaged
from ckptfs.store import reserve
from ckptfs.store.location import sync_directory
from ckptfs.store.steps import Result, Steps, batches
from ckptfs.store.store import Store

_ROOM_FOR_ROWS = 256 * 1024


class PackUse(NamedTuple):
    id: int
    live: int
    dead: int


class _Chunk(NamedTuple):
    start: int
    stored: int
    digest: bytes


def exclusively(store: Store, steps: Steps[Result]) -> Steps[Result]:
    """Run a gc or a purge once no other is under way."""
    while store.packs.collecting:
        yield
    store.packs.collecting = True
    reserve.spend_if_needed(store.directory)
    try:
        return (yield from steps)
    finally:
        store.packs.collecting = False


def free_space(store: Store) -> int:
    disk = os.statvfs(store.directory)
    return disk.f_bavail * disk.f_frsize


def parts(store: Store, digest: bytes) -> list[bytes]:
    """What a content needs. If its list cannot be read, nothing is known to be unneeded."""
    try:
        return store.content.parts(digest)
    except Damaged:
        if digest in store.packs.known_damage:
            return [digest]
        raise


def reclaim(store: Store, slack: int) -> Steps[list[int]]:
    """Leave about `slack` dead bytes at most. Gives the packs that could not be rewritten."""
    with store.packs.hold():
        yield from _unlist_unneeded(store)
    _remove_unlisted_packs(store)
    wasteful = _wasteful((yield from _pack_use(store)), slack)
    stuck = yield from _rewrite(store, wasteful)
    yield from _shrink_database(store)
    return stuck


def _unlist_unneeded(store: Store) -> Steps[None]:
    needed: set[bytes] = set()

    def mark(digests: Iterable[bytes | None]) -> Steps[None]:
        for digest in digests:
            if digest is not None and digest not in needed:
                found = parts(store, digest)
                needed.update(found)
                if len(found) > 1:
                    yield

    for rows in batches(store, "states", "node, born", "content"):
        yield from mark(row[2] for row in rows)
        yield
    yield from mark([row[0] for row in store.db.execute("SELECT content FROM attachments")])
    # Manifests go first, so that one which is still listed has all its chunks.
    for table in ("manifests", "chunks"):
        for rows in batches(store, table, "hash"):
            while held := set().union(*(each - needed for each in store.packs.holds.values())):
                yield from mark(held)
            unneeded = [row for row in rows if row[0] not in needed]
            store.db.executemany(f"DELETE FROM {table} WHERE hash = ?", unneeded)
            yield


def _pack_use(store: Store) -> Steps[list[PackUse]]:
    store.packs.sync()
    sizes = {}
    for (pack,) in store.db.execute("SELECT id FROM packs").fetchall():
        sizes[pack] = 0
        with suppress(FileNotFoundError):
            sizes[pack] = os.path.getsize(store.packs.path(pack))
    newest = max(sizes, default=0)
    live: Counter[int] = Counter()
    for rows in batches(store, "chunks", "hash", "pack, start, stored"):
        for _, pack, start, stored in rows:
            if pack != newest or start < sizes[newest]:
                live[pack] += stored
        yield
    return [
        PackUse(pack, live[pack], size - live[pack])
        for pack, size in sizes.items()
        if size > live[pack] or not (live[pack] or pack == newest)
    ]


def _wasteful(packs: list[PackUse], slack: int) -> list[PackUse]:
    """Those with the least to copy first, which makes room for the others."""
    dead = sum(pack.dead for pack in packs)
    chosen = []
    for pack in sorted(packs, key=lambda pack: pack.live / (pack.dead + 1)):
        if dead > slack or pack.dead >= pack.live:
            chosen.append(pack)
            dead -= pack.dead
    return chosen


def _rewrite(store: Store, packs: list[PackUse]) -> Steps[list[int]]:
    if not packs:
        return []
    chunks: dict[int, list[_Chunk]] = {pack.id: [] for pack in packs}
    if store.db.execute("SELECT max(id) FROM packs").fetchone()[0] in chunks:
        store.packs.start_new_pack()
    for rows in batches(store, "chunks", "hash", "pack, start, stored"):
        for digest, number, start, stored in rows:
            if number in chunks:
                chunks[number].append(_Chunk(start, stored, digest))
        yield
    stuck = []
    for pack in packs:
        live = sorted(chunks.pop(pack.id))
        if not _fits(store, pack):
            _punch_out_dead_bytes(store, pack.id, live)
        if _fits(store, pack) and (yield from _move_out(store, pack.id, live)):
            store.db.execute("DELETE FROM packs WHERE id = ?", (pack.id,))
            _remove_unlisted_packs(store)
        else:
            stuck.append(pack.id)
        yield
    return stuck


def _fits(store: Store, pack: PackUse) -> bool:
    return not pack.live or pack.live + _ROOM_FOR_ROWS < free_space(store)


def _punch_out_dead_bytes(store: Store, pack: int, live: list[_Chunk]) -> None:
    """Free the pages between a pack's chunks in place, where there is no room to copy it.

    Nothing is appended to this pack any more, and the unlisting of its dead chunks is committed.
    """
    with (
        suppress(OSError, ValueError),  # The file system has no holes, or the pack is damaged.
        open(store.packs.path(pack), "r+b") as file,
        mmap.mmap(file.fileno(), 0) as pages,
    ):
        if os.fstat(file.fileno()).st_nlink > 1:
            return  # A backup is reading it, as of an earlier commit.
        dead_from = 0
        for start, stored, _ in [*live, _Chunk(len(pages), 0, b"")]:
            first, end = dead_from + -dead_from % mmap.PAGESIZE, start - start % mmap.PAGESIZE
            if first < end:
                pages.madvise(mmap.MADV_REMOVE, first, end - first)
            dead_from = max(dead_from, start + stored)


def _move_out(store: Store, pack: int, chunks: list[_Chunk]) -> Steps[bool]:
    query = "SELECT start, stored, size FROM chunks WHERE hash = ? AND pack = ?"
    emptied = True
    for _, _, digest in chunks:
        if row := store.db.execute(query, (digest, pack)).fetchone():
            start, length, size = row
            stored = store.packs.read_stored(pack, start, length)
            if len(stored) == length:
                store.packs.append(digest, stored, size)
            elif digest in store.packs.known_damage:
                store.db.execute("DELETE FROM chunks WHERE hash = ?", (digest,))
            else:
                emptied = False
            yield
    return emptied


def _remove_unlisted_packs(store: Store) -> None:
    # A commit that writes something also supersedes a failed one that could name these files.
    store.set_meta("compactions", store.get_meta("compactions", 0) + 1)
    store.commit()
    store.begin()
    listed = {store.packs.path(row[0]) for row in store.db.execute("SELECT id FROM packs")}
    for name in os.listdir(store.packs.directory):
        path = os.path.join(store.packs.directory, name)
        if name.endswith(".pack") and path not in listed:
            os.unlink(path)
    sync_directory(store.packs.directory)


def _shrink_database(store: Store) -> Steps[None]:
    for _ in range(store.db.execute("PRAGMA freelist_count").fetchone()[0]):
        store.db.execute("PRAGMA incremental_vacuum(1)").fetchall()
        yield


def empty_log(store: Store) -> bool:
    """Move SQLite's log into the database and cut it off, unless a reader still needs it."""
    store.commit()
    patience = store.db.execute("PRAGMA busy_timeout").fetchone()[0]
    store.db.execute("PRAGMA busy_timeout = 20")
    try:
        busy = store.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    finally:
        store.db.execute(f"PRAGMA busy_timeout = {patience}")
    store.begin()
    return not busy
