"""What a store knows of its backups. The recorder, the backup process and `status` share it.

None of this is in the database, so that it can be written without the store's lock and is never
part of a backup.
"""

import fcntl
import os
from contextlib import suppress

import msgspec

_WAITING = "waiting"
_TAKEN = "taken"
_STATE = "state.json"
_STATE_SIZE = 4096


class State(msgspec.Struct, kw_only=True):
    """All times are seconds since the epoch."""

    snapshot: str = ""
    """restic's id of the last good backup."""
    made: float = 0
    """When the state that it holds was the store's newest."""
    reached: tuple[int, int] = (0, 0)
    """Its newest change and checkpoint. A sound store never goes back behind them."""
    order: int = 0
    """The place of the last backup in its series."""
    started: float = 0
    """When the last attempt began."""
    is_running: bool = False
    failure: str = ""
    failures: int = 0
    next_urgent: float = 0
    """The earliest start of a backup after a destructive command."""
    next_usual: float = 0
    next_upkeep: float = 0
    upkeep_failure: str = ""
    is_append_only: bool = False
    purges: int = 0
    """How many of the store's purges the repository has been searched for."""
    is_prune_owed: bool = False
    purge_failure: str = ""


def path(store: str, name: str = "") -> str:
    return os.path.join(store, "backup", name)


def settings_path(store: str) -> str:
    return path(store, "settings.json")


def mirror_path(store: str) -> str:
    return path(store, "mirror")


def is_on(store: str) -> bool:
    return os.path.exists(settings_path(store))


def exists(store: str) -> bool:
    return os.path.exists(path(store, _STATE))


def read(store: str) -> State:
    """A state that is lost only makes the next backup check and read everything again."""
    with suppress(OSError, msgspec.DecodeError), open(path(store, _STATE), "rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        return msgspec.json.decode(file.read(), type=State)
    return State()


def write(store: str, state: State) -> None:
    """The file is padded and written in place, so that a full disk can still be reported."""
    with open(os.open(path(store, _STATE), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(msgspec.json.encode(state).ljust(_STATE_SIZE))
        file.truncate()


def clear(store: str) -> None:
    for name in (_STATE, _WAITING, _TAKEN):
        with suppress(FileNotFoundError):
            os.unlink(path(store, name))


def note_change(store: str) -> None:
    """Leave an empty file, whose mtime is that of the first change that no backup has."""
    os.close(os.open(path(store, _WAITING), os.O_WRONLY | os.O_CREAT, 0o600))


def take_changes(store: str) -> None:
    """Call just before reading the store, so that any later change is noted anew."""
    with suppress(FileNotFoundError):
        if os.path.exists(path(store, _TAKEN)):
            os.unlink(path(store, _WAITING))
        else:
            os.rename(path(store, _WAITING), path(store, _TAKEN))


def settle_changes(store: str) -> None:
    """Call when the changes that were taken are in a finished backup."""
    with suppress(FileNotFoundError):
        os.unlink(path(store, _TAKEN))


def waiting_since(store: str) -> float | None:
    """When the oldest change was made that no finished backup has."""
    times = []
    for name in (_WAITING, _TAKEN):
        with suppress(OSError):
            times.append(os.path.getmtime(path(store, name)))
    return min(times, default=None)
