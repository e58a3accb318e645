"""Letting go of everything at or below a rank. `reclaim` gives the disk space back afterwards."""

from collections import Counter

from ckptfs.model import LOCAL, NotKept, Point
from ckptfs.store import conversations, thinning
from ckptfs.store.old_versions import Version, every_version
from ckptfs.store.policy import EXPIRED, Policy, Tier
from ckptfs.store.steps import Steps
from ckptfs.store.store import Store
from ckptfs.store.weighing import Weights

# Since the policy was made, a checkpoint may have been named or added.
_UNLESS_PINNED_SINCE = """
    UPDATE states SET content = NULL, not_kept = :dropped WHERE node = :node AND born = :born
    AND NOT EXISTS (
        SELECT 1 FROM checkpoints c INDEXED BY checkpoints_by_change WHERE c.line = states.line
        AND change >= born AND change < died AND (name IS NOT NULL OR id > :newest))"""
_ABSORB_NEXT = """
    UPDATE states SET (died, size, mtime_ns) = (next.died, next.size, next.mtime_ns)
    FROM states next WHERE states.node = :node AND states.born = :born AND states.died = :next
    AND next.node = :node AND next.born = :next AND next.mode = states.mode
    AND states.not_kept = :dropped AND next.not_kept = :dropped
    AND NOT EXISTS (SELECT 1 FROM checkpoints WHERE line = states.line
        AND change >= :born AND change < :next)"""


class Dropping:
    """One round of dropping, and the count of what it took. A dry run only counts."""

    def __init__(
        self, store: Store, policy: Policy, weights: Weights, rank: int, *, dry_run: bool
    ) -> None:
        self._store = store
        self._policy = policy
        self._weights = weights
        self._rank = rank
        self._dry_run = dry_run
        self._horizon = policy.horizon(rank)
        self._newest = max(policy.checkpoint_ranks, default=0)
        self.checkpoints: list[int] = []
        self.conversations = 0
        self.versions: Counter[bytes] = Counter()
        self.sizes: Counter[bytes] = Counter()

    def run(self) -> Steps[None]:
        store, policy = self._store, self._policy
        yield from self._drop_checkpoints()
        if self._rank > EXPIRED or self._weights.by_rank[EXPIRED]:
            yield from self._drop_versions()
        if self._dry_run:
            return
        yield from thinning.thin(store, Point(LOCAL, self._horizon), policy.protected_lives)
        yield from thinning.thin_imported_lines(store)
        yield from thinning.delete_thinned_rows(store)
        yield from thinning.delete_unused_records(store, policy.cutoff_ns)

    def _drop_checkpoints(self) -> Steps[None]:
        checkpoints = self._store.checkpoints
        for number, rank in sorted(self._policy.checkpoint_ranks.items()):
            if rank <= self._rank:
                # Since the policy was made, it may have been named, or those after it deleted.
                found = checkpoints.get(number)
                if found and found.name is None and found != checkpoints.latest():
                    self.checkpoints.append(number)
                    if not self._dry_run:
                        thinning.drop_checkpoint(self._store, found)
            elif Tier.of(rank) is Tier.HISTORY and Tier.CONVERSATION.rank(number) <= self._rank:
                self._drop_conversation(number)
            yield

    def _drop_conversation(self, number: int) -> None:
        found = self._store.checkpoints.get(number)
        if found is None or found.name is not None:
            return
        parts = conversations.parts_of(self._store, found)
        if any(self._weights.frees(part, self._rank) for part in parts):
            self.conversations += 1
            if not self._dry_run:
                conversations.drop(self._store, found, "retention dropped it to make room")

    def _drop_versions(self) -> Steps[None]:
        stretch: Version | None = None
        for versions in every_version(self._store):
            has_rewritten = False
            for version in versions:
                if version.content is not None:
                    has_rewritten |= self._drop_bytes(version, version.content)
                if self._dry_run or version.content is not None or not version.path:
                    stretch = None
                elif stretch and self._merge(stretch, version):
                    has_rewritten = True
                else:
                    stretch = version
            if has_rewritten:
                self._store.advance_epoch()
            yield

    def _drop_bytes(self, version: Version, content: bytes) -> bool:
        """Returns whether that has changed a tree which stays readable."""
        rank = self._policy.rank(version)
        is_thinned_away = rank == EXPIRED and version.died <= self._horizon
        if rank > self._rank or not (is_thinned_away or self._weights.frees(content, self._rank)):
            return False
        if not (self._dry_run or is_thinned_away):
            key = {"node": version.node, "born": version.born, "newest": self._newest}
            values = key | {"dropped": NotKept.DROPPED}
            if not self._store.db.execute(_UNLESS_PINNED_SINCE, values).rowcount:
                return False
            version.content = None
        self.versions[version.path] += 1
        self.sizes[version.path] += version.size
        return version.content is None

    def _merge(self, stretch: Version, version: Version) -> bool:
        """Make one row of what one command wrote between two checkpoints, if it is all dropped.

        Otherwise the rows of a busy log would fill the store, and cost small files their history.
        """
        if not stretch.is_passing or (stretch.node, stretch.died) != (version.node, version.born):
            return False
        db = self._store.db
        values = {"node": version.node, "born": stretch.born, "next": version.born}
        if not db.execute(_ABSORB_NEXT, values | {"dropped": NotKept.DROPPED}).rowcount:
            return False
        db.execute("DELETE FROM states WHERE node = :node AND born = :next", values)
        db.execute("DELETE FROM changes WHERE line = ? AND id = ?", (LOCAL, version.born))
        db.execute("DELETE FROM mid_writes WHERE until = :next AND node = :node", values)
        stretch.died, stretch.is_passing = version.died, version.is_passing
        return True
