"""The process that the recorder starts for each backup that is due."""

import logging
import math
import os
import signal
import sys
import time
from contextlib import suppress

from ckptfs.backup import making, settings, upkeep
from ckptfs.errors import CkptfsError
from ckptfs.protocol import client, process
from ckptfs.store import backup_state, location
from ckptfs.store.location import Location

_SYNC_PATIENCE = 5.0
_NICENESS = 10


def back_up_changes(place: Location, *, is_last: bool) -> None:
    """The last backup of a mount does no upkeep, because `unmount` is waiting for it."""
    asked = time.time()
    with making.locked(place.store, math.inf):
        repository, state = settings.current(place.store), backup_state.read(place.store)
        was_just_tried = asked < state.started <= time.time() and not is_last
        if not repository or was_just_tried or backup_state.waiting_since(place.store) is None:
            return
        synced = asked if is_last else _sync(place)
        making.back_up(place, repository, state, synced=synced, is_automatic=True)
        was_due = not is_last and upkeep.thin_if_due(place, repository, state)
        upkeep.erase_purged(place, repository, state, again=was_due)


def _sync(place: Location) -> float | None:
    """If the recorder does not answer in time, what it has committed is still worth a backup."""
    asked = time.time()
    with suppress(CkptfsError, OSError):
        client.request(place, "sync", timeout=_SYNC_PATIENCE)
        return asked
    return None


def main() -> None:
    store, given = process.begin("backup")
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.nice(_NICENESS)
    try:
        back_up_changes(Location(location.attached_root(store), store), is_last=given["is_last"])
    except (CkptfsError, OSError) as error:
        logging.warning("The backup failed: %s", making.describe(error))
        sys.exit(1)


if __name__ == "__main__":
    main()
