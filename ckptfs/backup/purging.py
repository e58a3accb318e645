"""Carrying a purge into the backups, or saying why that could not be done."""

import time

from msgspec import Struct

from ckptfs.backup import commands, making, mirror, settings, upkeep
from ckptfs.daemon import writer
from ckptfs.errors import CkptfsError
from ckptfs.store import backup_state
from ckptfs.store.location import Location


class Reach(Struct):
    """How far a purge has got into the backups."""

    erased_from: str | None = None
    """The repository that no longer holds what was purged, or in a dry run would not."""
    failures: list[str] = []
    """Each says which backups still hold it, and why."""


def follow_purge(place: Location, *, dry_run: bool) -> Reach:
    """Replace every backup with one of the purged store."""
    reach = Reach()
    reach.failures += [
        f"The backups in {each.shown} still hold it, since this workspace no longer uses that"
        " repository. `ckptfs backup REPO` with it would replace them."
        for each in settings.former(place.store)
    ]
    if not backup_state.is_on(place.store):
        return reach
    try:
        if dry_run:
            reach.erased_from = each.shown if (each := settings.current(place.store)) else None
            return reach
        with commands.in_use(place) as (repository, state):
            try:
                synced = time.time()
                writer.sync(place)
                making.back_up(place, repository, state, synced=synced)
            except (CkptfsError, OSError):
                state.purge_failure = "No backup has been made since the purge."
                backup_state.write(place.store, state)
                mirror.remove(place.store)  # Its pieces may still be those from before the purge.
                raise
            upkeep.erase_purged(place, repository, state, again=True)
    except (CkptfsError, OSError) as error:
        later = "The next backup that succeeds removes it."
        reach.failures.append(f"The backups still hold it. {making.describe(error)} {later}")
        return reach
    if state.purge_failure:
        reach.failures.append(f"Backups in {repository.shown} still hold it. {state.purge_failure}")
    else:
        reach.erased_from = repository.shown
    return reach
