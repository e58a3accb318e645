"""Removing backups: old ones once a day, and after a purge all those that hold what was purged."""

import os
import time

import msgspec

from ckptfs.backup import making, restic, snapshots
from ckptfs.backup.settings import Repository
from ckptfs.backup.snapshots import Listed, Snapshot
from ckptfs.config import DAY
from ckptfs.errors import CkptfsError, Damaged
from ckptfs.store import backup_state, purge
from ckptfs.store.backup_state import State
from ckptfs.store.location import Location
from ckptfs.store.packs import REPAIR_HINT
from ckptfs.store.store import Store
from ckptfs.store.verify import Check
from ckptfs.wording import name_some

_KEEP = ("--keep-last=10", "--keep-hourly=24", "--keep-daily=14", "--keep-weekly=8")
_PAUSE_PER_CPU_SECOND = 100
_IDS_AT_ONCE = 1000
_DENIED = r"\b403\b|Forbidden|Access ?Denied"


class _AppendOnly(CkptfsError):
    """The repository takes new backups, but lets none be removed."""


class _Group(msgspec.Struct):
    remove: list[Listed] | None = None


def thin_if_due(place: Location, repository: Repository, state: State) -> bool:
    """Call after a good backup. Returns whether it was due."""
    if 0 < state.next_upkeep - time.time() < 30 * DAY:  # A later time is from a wrong clock.
        return False
    cpu_before = making.cpu_seconds()
    state.next_upkeep = time.time() + DAY
    backup_state.write(place.store, state)
    try:
        _thin(place, repository, state)
        state.upkeep_failure = ""
    except _AppendOnly:
        state.upkeep_failure = ""
    except (CkptfsError, OSError) as error:
        state.upkeep_failure = making.describe(error)
    pause = (making.cpu_seconds() - cpu_before) * _PAUSE_PER_CPU_SECOND
    state.next_upkeep = time.time() + max(DAY, pause)
    backup_state.write(place.store, state)
    return True


def _thin(place: Location, repository: Repository, state: State) -> None:
    """No backup goes unless the store and the repository are both sound throughout."""
    with Store(place.store) as store:
        if not Check(store, None).report.ok:
            raise Damaged("The store is damaged, so all of its backups are kept.", REPAIR_HINT)
    try:
        restic.run(repository, "check", "--with-cache")
    except restic.Failed as failure:
        hint = f"Run `restic check` on {repository.shown}."
        raise CkptfsError(f"The repository could not be checked. {failure.cause}", hint) from None
    own = ("--tag", snapshots.tags_of_series(place.store), "--group-by", "")
    output = restic.run(repository, "forget", "--dry-run", "--json", *own, *_KEEP)
    groups = msgspec.json.decode(output or "[]", type=list[_Group])
    old = [each.id for group in groups for each in group.remove or ()]
    # restic goes by the clock, and would take the newest backup for old if that was put back.
    if old := [each for each in old if not each.startswith(state.snapshot)]:
        _forget(repository, state, old)
        restic.run(repository, "prune")


def erase_purged(place: Location, repository: Repository, state: State, *, again: bool) -> None:
    """Call after a good backup. With `again`, what failed before is tried once more."""
    with Store(place.store) as store:
        purges, history = purge.finished(store), store.uuid
    if purges == state.purges and not (again and state.purge_failure):
        return
    try:
        others = snapshots.series(repository)
        own = others.pop(os.path.basename(place.store), [])
        if not any(each.label.purges == purges for each in own):
            return  # The purge ended after the backup began, so it waits for the next one.
        _erase(place.store, repository, state, [it for it in own if it.label.purges < purges])
        state.purge_failure = _held_by_copies(others, history, purges)
    except (CkptfsError, OSError) as error:
        state.purge_failure = f"{making.describe(error)} `ckptfs backup` tries again."
    state.purges = purges
    backup_state.write(place.store, state)


def _held_by_copies(others: dict[str, list[Snapshot]], history: str, purges: int) -> str:
    """The store that this one was recovered from may still be in use, so its backups stay."""
    tags = [
        f"store={name}"
        for name, (oldest, *_) in others.items()
        if oldest.label.history == history and oldest.label.purges < purges
    ]
    if not tags:
        return ""
    return (
        f"Another copy of this history made them, with the tag {name_some(tags)}. Purge there too,"
        " or if it is gone, `restic forget` and `restic prune` them, and run `ckptfs backup`."
    )


def _erase(store: str, repository: Repository, state: State, holders: list[Snapshot]) -> None:
    """Forgetting a snapshot leaves its data in the repository, so the prune must not be lost."""
    if holders:
        was_owed, state.is_prune_owed = state.is_prune_owed, True
        backup_state.write(store, state)
        try:
            _forget(repository, state, [each.id for each in holders])
        except _AppendOnly:
            state.is_prune_owed = was_owed
            raise
    if state.is_prune_owed:
        restic.run(repository, "prune", "--max-unused=0")
        state.is_prune_owed = False


def _forget(repository: Repository, state: State, ids: list[str]) -> None:
    said = ""
    try:
        for start in range(0, len(ids), _IDS_AT_ONCE):
            restic.run(repository, "forget", *ids[start : start + _IDS_AT_ONCE])
    except restic.Failed as failure:
        if not failure.says(_DENIED):
            raise
        said = f" {failure.cause}"
    # Some versions of restic exit with 0 although the server has refused to delete.
    left = {it.id for each in snapshots.series(repository).values() for it in each}
    state.is_append_only = not left.isdisjoint(ids)
    if state.is_append_only:
        raise _AppendOnly(
            f"The repository lets nothing be removed, as an append-only server does.{said}",
            "Remove the earlier backups on the server.",
        )
