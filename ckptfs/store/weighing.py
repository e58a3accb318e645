"""How much each rank takes, how much room there is, and so up to which rank to drop."""

import os
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from itertools import accumulate
from typing import NamedTuple

from ckptfs.config import MIB, Config
from ckptfs.model import LOCAL
from ckptfs.store import conversations, reclaim
from ckptfs.store.old_versions import every_version
from ckptfs.store.policy import CURRENT, EXPIRED, HISTORY, PINNED, VERSION_ROW_BYTES, Policy, Tier
from ckptfs.store.steps import Steps, batches
from ckptfs.store.store import Store

SPARED_BY_FLOOR = 16 * MIB
"""Low disk space never cuts history below this: it would cost much and gain nothing."""
_SPARED_SHARE_OF_DISK = 100
"""Nor does it cut small files' history below one part in so many of the disk."""
_REFILL = 0.9
_CHUNK_ROW_BYTES = 40
_CHECKPOINT_ROW_BYTES = 400
_ATTACHMENT_ROW_BYTES = 50
# The first page of each table and index is there even in an empty store.
_DATABASE_BYTES = """
    SELECT (page_count - freelist_count - (SELECT count(*) FROM sqlite_master)) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""

Claim = tuple[int, bytes]
"""The highest rank among all that need some content, and that version's path if it has one."""
_UNCLAIMED: Claim = (EXPIRED, b"")


class Weights:
    """The bytes that each rank frees once all below it are gone."""

    def __init__(self, store: Store, policy: Policy) -> None:
        self._store = store
        self._policy = policy
        self._claims: dict[bytes, Claim] = {}
        self._rows: Counter[int] = Counter()
        self.by_rank: Counter[int] = Counter()
        self.ranks: list[int] = []
        """Those that have a weight, in order."""
        self._totals = array("q")

    def frees(self, content: bytes, rank: int) -> bool:
        """Whether nothing above this rank needs the content."""
        return self._claims.get(content, _UNCLAIMED)[0] <= rank

    def between(self, above: int, below: int) -> int:
        first, end = bisect_right(self.ranks, above), bisect_left(self.ranks, below)
        return self._totals[end] - self._totals[first]

    def measure(self) -> Steps[None]:
        yield from self._claim_for_versions()
        yield from self._claim_for_checkpoints()
        for rows in batches(self._store, "manifests", "hash"):
            for (digest,) in rows:
                if claim := self._claims.get(digest):
                    for part in reclaim.parts(self._store, digest):
                        self._claim(part, claim)
                    yield
        for rows in batches(self._store, "chunks", "hash", "stored"):
            for digest, stored in rows:
                rank = self._claims.get(digest, _UNCLAIMED)[0]
                self.by_rank[rank] += stored
                self._rows[rank] += _CHUNK_ROW_BYTES
            yield
        yield from self._share_out_database()
        self.ranks = sorted(self.by_rank)
        yield
        self._totals.extend(accumulate(map(self.by_rank.__getitem__, self.ranks), initial=0))

    def _claim(self, content: bytes, claim: Claim) -> None:
        if claim[0] > self._claims.get(content, _UNCLAIMED)[0]:
            self._claims[content] = claim

    def _claim_for_versions(self) -> Steps[None]:
        paths: dict[bytes, bytes] = {}
        for versions in every_version(self._store):
            for version in versions:
                rank = self._policy.rank(version)
                self._rows[self._policy.rank_of_rows(version, rank)] += VERSION_ROW_BYTES
                if version.content is not None:
                    path = paths.setdefault(version.path, version.path)
                    self._claim(version.content, (rank, path))
            yield

    def _claim_for_checkpoints(self) -> Steps[None]:
        ranks = self._policy.checkpoint_ranks
        for rank in ranks.values():
            self._rows[rank] += _CHECKPOINT_ROW_BYTES
        for rows in batches(self._store, "attachments", "line, checkpoint, name", "content"):
            for line, number, name, content in rows:
                rank = ranks.get(number, Tier.RECENT.rank()) if line == LOCAL else Tier.NAMED.rank()
                if name.startswith(conversations.ATTACHMENT) and Tier.of(rank) is Tier.HISTORY:
                    rank = Tier.CONVERSATION.rank(number)
                self._rows[rank] += _ATTACHMENT_ROW_BYTES
                self._claim(content, (rank, b""))
            yield

    def _share_out_database(self) -> Steps[None]:
        """The rows' sizes are estimates, which are made to add up to the database's real size."""
        used = self._store.db.execute(_DATABASE_BYTES).fetchone()[0]
        # An estimate is at most doubled. What that leaves is in tables that dropping cannot shrink.
        scale = min(max(used / self._rows.total(), 0.1), 2)
        self.by_rank[Tier.DATABASE.rank()] += max(used - int(scale * self._rows.total()), 0)
        while self._rows:
            rank, size = self._rows.popitem()
            self.by_rank[rank] += int(scale * size)
            yield

    def by_path(self, dropped: int) -> Steps[Counter[tuple[Tier, bytes]]]:
        """The bytes of old copies that are left above a rank."""
        found: Counter[tuple[Tier, bytes]] = Counter()
        for rows in batches(self._store, "chunks", "hash", "stored"):
            for digest, stored in rows:
                rank, path = self._claims.get(digest, _UNCLAIMED)
                if rank > dropped and path:
                    found[Tier.of(rank), path] += stored
            yield
        return found


class Room(NamedTuple):
    """How many bytes may be kept of what is not pinned, and the setting that says so."""

    size: int
    setting: str


def rooms(store: Store, config: Config, pinned: int, unpinned: int) -> tuple[Room, Room]:
    """The room for all that is not pinned, and the room that small files' history is sure of."""
    limit = config.max_store_size
    on_disk = unpinned + reclaim.free_space(store) - config.min_free_space
    disk = os.statvfs(store.directory)
    spared = max(SPARED_BY_FLOOR, disk.f_blocks * disk.f_frsize // _SPARED_SHARE_OF_DISK)
    # No dropping could bring pins that exceed the limit within it, so they come on top.
    counted = pinned if pinned <= limit else 0
    for_all = min(
        Room(limit - counted, "max_store_size"),
        Room(max(on_disk, SPARED_BY_FLOOR), "min_free_space"),
    )
    for_small = min(
        Room(limit - min(counted, limit // 10), "max_store_size"),
        Room(max(on_disk, spared), "min_free_space"),
    )
    return for_all, for_small


def choose(store: Store, config: Config, weights: Weights) -> tuple[int, str | None]:
    """The rank up to which to drop, and the setting that calls for more than age does."""
    left, expired = weights.between(EXPIRED, PINNED), weights.by_rank[EXPIRED]
    for_all, for_small = rooms(store, config, weights.between(PINNED - 1, CURRENT), left + expired)
    chosen, setting = EXPIRED, None
    for room, above, below in ((for_all, EXPIRED, HISTORY), (for_small, HISTORY, PINNED)):
        if left <= room.size:
            break
        for rank in (rank for rank in weights.ranks if above < rank < below):
            chosen, setting = rank, room.setting
            left -= weights.by_rank[rank]
            if left <= room.size * _REFILL:
                break
    return chosen, setting
