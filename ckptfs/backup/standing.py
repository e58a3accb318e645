"""How a workspace's backups stand, for `status`. It asks no repository, so it is always quick."""

import fcntl
import time
from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from ckptfs.errors import Damaged
from ckptfs.store import backup_state
from ckptfs.store.backup_state import State
from ckptfs.store.location import Location
from ckptfs.store.times import format_moment

_OVERDUE = 180.0


class Standing(Struct, kw_only=True):
    repository: str
    last_good: str | None
    """The time of the state that the last good backup holds."""
    age_seconds: int | None
    waiting_since: str | None
    """The time of the oldest change that no backup has."""
    running: bool
    append_only: bool
    warnings: list[str]


def backup_standing(place: Location) -> Standing | None:
    """None if backups were never started, or were turned off."""
    store = place.store
    if not (backup_state.is_on(store) or backup_state.exists(store)):
        return None
    from ckptfs.backup import settings  # Most workspaces need not pay for this import.

    # A backup that starts or ends between these reads must not look like one that was killed.
    was_locked = _is_locked(store)
    state, since = backup_state.read(store), backup_state.waiting_since(store)
    running = was_locked or _is_locked(store)
    try:
        repository = settings.current(store)
    except Damaged:
        repository = None
    if repository:
        warnings = list(_warnings(place, state, since, running))
    else:
        warnings = [
            "No backups are being made, because their settings were deleted or damaged."
            " Run `ckptfs backup REPO` again."
        ]
    return Standing(
        repository=repository.shown if repository else "",
        last_good=format_moment(int(state.made * 1e9)) if state.made else None,
        age_seconds=max(0, int(time.time() - state.made)) if state.made else None,
        waiting_since=None if since is None else format_moment(int(since * 1e9)),
        running=running,
        append_only=state.is_append_only,
        warnings=warnings,
    )


def _is_locked(store: str) -> bool:
    try:
        with open(backup_state.path(store, "lock"), "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _warnings(place: Location, state: State, since: float | None, running: bool) -> Iterator[str]:
    lacking = "There is no backup yet."
    if state.made:
        lacking = f"Nothing after {_clock(state.made)} is backed up."
    if state.failure:
        yield f"Backups are failing. {lacking} {state.failure}"
    elif state.is_running and not running:
        yield f"The last backup was interrupted. {lacking} `ckptfs backup` makes one now."
    elif since is not None and (time.time() - since > _OVERDUE or not place.mounted):
        advice = "A backup is under way." if running else "`ckptfs backup` makes one now."
        yield f"Changes since {_clock(since)} are in no backup. {advice}"
    if state.upkeep_failure:
        yield f"Old backups are not being thinned. {state.upkeep_failure}"
    if state.purge_failure:
        yield f"Backups still hold what was purged. {state.purge_failure}"


def _clock(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M:%S}"
