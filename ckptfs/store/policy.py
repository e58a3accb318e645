"""What retention may drop, and in which order.

Everything stored gets a rank: a tier, then a place within it. Dropping means choosing a rank and
letting go of all at or below it. docs/retention.md states the same rules for users.
"""

import time
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from enum import IntEnum

from ckptfs.config import HOUR, Config
from ckptfs.model import LOCAL, PROMPT_TRIGGERS, PathClass, Trigger
from ckptfs.store import reviews, usage
from ckptfs.store.old_versions import LARGE_FILE, Version, every_version
from ckptfs.store.refs import newest_by
from ckptfs.store.steps import Steps
from ckptfs.store.store import Store
from ckptfs.store.thinning import Life, moments_to_keep
from ckptfs.store.tree import NEVER, Tree
from ckptfs.store.turns import Turns

VERSION_ROW_BYTES = 250
"""About what a version takes in the database, with its change and their indexes."""
SAFETY_TRIGGERS = (Trigger.RISKY, Trigger.BEFORE_RESTORE)
SAFETY_COUNT = 5
SAFETY_NS = 24 * 3600 * 10**9
_SETTLING_NS = 60 * 10**9
_BUSY_SHARE = 100
"""Files are busy once their old copies add up to one part in so many of `max_store_size`."""
_CHANGE_BITS = 48
_MOST_COPIES = 2**24 - 1
_TIER_SHIFT = 80


class Tier(IntEnum):
    EXPIRED = 0
    OUTPUT = 1
    """Old copies of what git ignores and a build or a program writes."""
    BULK = 2
    """Old copies of large files, and of busy ones that are logs or that git ignores or owns."""
    CONVERSATION = 3
    HISTORY = 4
    """Small files' versions, checkpoints, and who did what. They go together, oldest first."""
    DATABASE = 5
    """This tier and those above it are never dropped."""
    DELETED = 6
    UNREVIEWED = 7
    RECENT = 8
    NAMED = 9
    CURRENT = 10

    def rank(self, place: int = 0) -> int:
        return self << _TIER_SHIFT | place

    @classmethod
    def of(cls, rank: int) -> "Tier":
        return cls(rank >> _TIER_SHIFT)


EXPIRED = Tier.EXPIRED.rank()
HISTORY = Tier.HISTORY.rank()
PINNED = Tier.DATABASE.rank()
CURRENT = Tier.CURRENT.rank()


def _holds_at_any(version: Version, changes: list[int]) -> bool:
    index = bisect_left(changes, version.born)
    return index < len(changes) and changes[index] < version.died


class Policy:
    """The ranks at one moment. Whatever is recorded later is pinned.

    Checkpoints are ranked at once, and versions only after `survey`.
    """

    def __init__(self, store: Store, config: Config, now_ns: int) -> None:
        self._store = store
        self.cutoff_ns = now_ns - int(config.keep_versions * 1e9)
        self.head = store.journal.head.change
        self.expired_until = max(
            Turns(store).boundary_before(newest_by(store, self.cutoff_ns)),
            store.journal.thinned_until(),
        )
        """Versions that ended by this change are past their time."""
        longest = max(config.keep_versions, config.keep_hourly, config.keep_daily)
        self.protected_since_ns = since_ns = now_ns - int(longest * 1e9)
        self._protected_after = max(
            newest_by(store, since_ns), usage.last_run(store).head_by(since_ns)
        )
        self._busy_bytes = max(config.max_store_size // _BUSY_SHARE, LARGE_FILE)
        self.checkpoint_ranks: dict[int, int] = {}
        self._kept: list[int] = []
        self._saved_by_hand: list[int] = []
        self._pins: dict[Tier, list[int]] = {Tier.NAMED: [], Tier.RECENT: []}
        self._rank_checkpoints(config, now_ns)
        self.latest = self._kept[-1] if self._kept else 0
        # A checkpoint may yet be placed before the command that made these changes.
        unsettled = max(self.latest, newest_by(store, now_ns - _SETTLING_NS))
        query = "SELECT max(id) FROM changes WHERE line = ? AND id > ? GROUP BY path"
        self._unsettled = {row[0] for row in store.db.execute(query, (LOCAL, unsettled))}
        self._ends: dict[bytes, array[int]] = defaultdict(lambda: array("q"))
        self._copied_bytes: Counter[bytes] = Counter()
        self._protected: dict[tuple[int, int], Tier] = {}
        self.protected_lives: list[Life] = []
        """Thinning has to leave one moment of each readable."""
        self._moments: list[int] = []

    def _rank_checkpoints(self, config: Config, now_ns: int) -> None:
        periods: set[tuple[int, ...]] = set()
        safety: Counter[str] = Counter()
        rows = self._store.db.execute(
            "SELECT id, change, time_ns, trigger, name FROM checkpoints WHERE line = ?"
            " ORDER BY id DESC",
            (LOCAL,),
        )
        for index, (number, change, time_ns, trigger, name) in enumerate(rows):
            is_hook = trigger in PROMPT_TRIGGERS
            # Thinning stops at the latest checkpoint, so the turns that begin there stay whole.
            is_recent = index == 0 or (is_hook and change >= self._kept[0])
            if trigger in SAFETY_TRIGGERS and now_ns - time_ns < SAFETY_NS:
                safety[trigger] += 1
                is_recent |= safety[trigger] <= SAFETY_COUNT
            age = (now_ns - time_ns) / 1e9
            hour = (int(time_ns / 1e9 // HOUR),)
            day = time.localtime(time_ns // 10**9)[:3]
            # A hook may open the first turn that is kept, so it goes with the change after it.
            last_change = change + 1 if is_hook else change
            is_kept = (
                age < config.keep_versions
                or last_change > self.expired_until
                or (age < config.keep_hourly and hour not in periods)
                or (age < config.keep_daily and day not in periods)
            )
            periods.update((hour, day))
            if name is not None or is_recent:
                pin = Tier.RECENT if name is None else Tier.NAMED
                self._pins[pin].append(change)
                self.checkpoint_ranks[number] = pin.rank()
            else:
                self.checkpoint_ranks[number] = HISTORY + change + 1 if is_kept else EXPIRED
            if self.checkpoint_ranks[number] != EXPIRED:
                self._kept.append(change)
                if trigger == Trigger.MANUAL:
                    self._saved_by_hand.append(change)
        for changes in (self._kept, self._saved_by_hand, *self._pins.values()):
            changes.sort()

    def survey(self) -> Steps[None]:
        """Count each path's old copies, and find the versions that `keep_daily` protects."""
        unreviewed = reviews.needed_versions(self._store)
        newest: dict[bytes, Version] = {}
        for versions in every_version(self._store):
            for version in versions:
                if not version.path or version.content is None:
                    continue
                self._ends[version.path].append(version.died)
                self._copied_bytes[version.family] += version.size + VERSION_ROW_BYTES
                if version.died > newest.setdefault(version.path, version).died:
                    newest[version.path] = version
                if version.content in unreviewed:
                    self._protect(version, Tier.UNREVIEWED)
            yield
        now = self._store.tree()
        for path, version in newest.items():
            self._ends[path] = array("q", sorted(self._ends[path]))
            is_cheap_and_dear = not (
                version.is_large or version.is_output or version.path_class == PathClass.REPOSITORY
            )
            if is_cheap_and_dear and version.size and _is_gone(now, path):
                self._protect(version, Tier.DELETED)
            yield
        horizon = self.horizon(EXPIRED)
        self._moments = moments_to_keep(self._store, self._kept, self.protected_lives, horizon)

    def _protect(self, version: Version, tier: Tier) -> None:
        if version.died > self._protected_after:
            self._protected.setdefault((version.node, version.born), tier)
            self.protected_lives.append(Life(version.born, version.died))

    def rank(self, version: Version) -> int:
        """The rank of a version's bytes."""
        if version.line != LOCAL:
            return Tier.NAMED.rank()
        if version.died == NEVER:
            return CURRENT
        if version.died > self.head or version.died in self._unsettled:
            return Tier.RECENT.rank()
        if is_in_checkpoint := _holds_at_any(version, self._kept):
            for pin, changes in self._pins.items():
                if _holds_at_any(version, changes):
                    return pin.rank()
        if protection := self._protected.get((version.node, version.born)):
            return protection.rank()
        if version.died <= self.expired_until and not (
            is_in_checkpoint or _holds_at_any(version, self._moments)
        ):
            return EXPIRED
        if version.is_output:
            return Tier.OUTPUT.rank(self._place_among_copies(version, is_in_checkpoint))
        if version.is_large or self._is_busy(version):
            return Tier.BULK.rank(self._place_among_copies(version, is_in_checkpoint))
        return HISTORY + version.died

    def _is_busy(self, version: Version) -> bool:
        can_be_busy = version.path_class != PathClass.NORMAL or version.is_log
        return can_be_busy and self._copied_bytes[version.family] >= self._busy_bytes

    def _place_among_copies(self, version: Version, is_in_checkpoint: bool) -> int:
        """Copies between checkpoints go first, and those that were saved by hand last.

        Among equals, the one with the most newer copies goes first. So a file that is rebuilt all
        day does not push out the only old copy of another.
        """
        standing = 2 if _holds_at_any(version, self._saved_by_hand) else int(is_in_checkpoint)
        ends = self._ends.get(version.path, ())
        newer = min(len(ends) - bisect_right(ends, version.died), _MOST_COPIES)
        return ((standing + 1) * (_MOST_COPIES + 1) - newer) << _CHANGE_BITS | version.died

    def rank_of_rows(self, version: Version, rank: int) -> int:
        """A version's rows outlive its bytes, until their range is thinned or they are merged."""
        is_mergeable = version.is_passing and not _holds_at_any(version, self._kept)
        if rank >= PINNED or (rank < HISTORY and is_mergeable):
            return rank
        if version.died > self.latest:
            return Tier.DATABASE.rank()
        if _holds_at_any(version, self._moments):
            return Tier.DELETED.rank()
        return rank if rank == EXPIRED else HISTORY + version.died

    def between_turns(self, rank: int) -> int:
        """The rank nearest to this one that leaves every turn whole, or nothing of it."""
        if rank < HISTORY:
            return rank
        turns = Turns(self._store)
        change = turns.boundary_after(rank - HISTORY)
        if change is None:
            change = turns.boundary_before(rank - HISTORY)
        return HISTORY + change

    def horizon(self, rank: int) -> int:
        """Before this change, history is thinned. It never passes the latest checkpoint."""
        return min(max(self.expired_until, rank - HISTORY), self.latest)


def _is_gone(now: Tree, path: bytes) -> bool:
    """A path in a folder that has come to be skipped is not known to be gone."""
    node = now.root
    for name in path.split(b"/"):
        if (entry := now.child(node, name)) is None:
            return True
        if entry.not_kept:
            return False
        node = entry.node
    return False
