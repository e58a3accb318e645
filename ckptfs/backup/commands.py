"""`backup`: starting, making one now, and stopping."""

import os
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from msgspec import Struct

from ckptfs.backup import making, mirror, restic, settings, upkeep
from ckptfs.backup.settings import Repository
from ckptfs.config import DAY
from ckptfs.daemon import writer
from ckptfs.errors import BadInput, CkptfsError, Damaged, Refused
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.protocol import client, peers
from ckptfs.store import backup_state, location
from ckptfs.store.backup_state import State
from ckptfs.store.location import Location, is_within

_LOCK_PATIENCE = 120.0
_WAKE_PATIENCE = 2.0
_NO_REPOSITORY = "unable to open config file|repository does not exist"
Tell = Callable[[str], None]
Ask = Callable[[str], str]


class BackedUp(Struct, kw_only=True):
    repository: str
    snapshot: str | None = None
    """restic's id of the backup. It is None when backups were turned off."""
    added_bytes: int = 0
    """What was new to the repository, before compression."""
    password: str | None = None
    """Set only when this call made the password."""
    warnings: list[str] = []


def start(
    workspace: OpenWorkspace, address: str, *, ask: Ask | None, show_password: Tell | None
) -> BackedUp:
    place = workspace.place
    client.check_store(place)
    if backup_state.is_on(place.store):
        peers.this_process(place.store).require_person(
            "change where backups go", ["backup", "REPO"]
        )
    repository = settings.from_environment(address, workspace.path)
    _keep_apart(place, repository)
    restic.check_version(repository)
    password = _open_or_create(repository, ask)
    os.makedirs(backup_state.path(place.store), mode=0o700, exist_ok=True)
    with making.locked(place.store, _LOCK_PATIENCE):
        settings.change(place.store, repository)
        backup_state.write(place.store, State(next_upkeep=time.time() + DAY))
    if password and show_password:
        show_password(password)
    try:
        made = now(workspace)
    except CkptfsError as error:
        hint = f"{error.hint} Backups are on, and `ckptfs backup` tries again."
        if password:
            hint += f" The new password is in {backup_state.settings_path(place.store)}."
        raise type(error)(error.cause, hint.strip()) from error
    made.password, made.warnings = password, [*_warnings(place, repository), *made.warnings]
    return made


def now(workspace: OpenWorkspace) -> BackedUp:
    place = workspace.place
    client.check_store(place)
    with in_use(place) as (repository, state):
        warnings = []
        synced: float | None = time.time()
        try:
            writer.sync(place)
        except (CkptfsError, OSError, sqlite3.DatabaseError) as error:
            synced = None
            warnings.append(f"The newest changes may be missing. {making.describe(error)}")
        added = making.back_up(place, repository, state, synced=synced)
        upkeep.thin_if_due(place, repository, state)
        upkeep.erase_purged(place, repository, state, again=True)
    if state.upkeep_failure:
        warnings.append(f"Old backups are not being thinned. {state.upkeep_failure}")
    if state.purge_failure:
        warnings.append(f"Backups still hold what was purged. {state.purge_failure}")
    return BackedUp(
        repository=repository.shown,
        snapshot=state.snapshot,
        added_bytes=added,
        warnings=warnings,
    )


def stop(workspace: OpenWorkspace) -> BackedUp:
    store, shown = workspace.place.store, ""
    if not (backup_state.is_on(store) or backup_state.exists(store)):
        raise _not_on()
    peers.this_process(store).require_person("turn backups off", ["backup", "--off"])
    with making.locked(store, _LOCK_PATIENCE):
        with suppress(Damaged):
            shown = repository.shown if (repository := settings.current(store)) else ""
        settings.change(store, None)
        backup_state.clear(store)
        mirror.remove(store)
    return BackedUp(repository=shown)


@contextmanager
def in_use(place: Location) -> Iterator[tuple[Repository, State]]:
    """Hold the backup's lock, and give the repository that backups now go to."""
    if not backup_state.is_on(place.store):
        raise _not_on()
    with making.locked(place.store, _LOCK_PATIENCE):
        if (repository := settings.current(place.store)) is None:
            raise _not_on()
        try:
            yield repository, backup_state.read(place.store)
        except (CkptfsError, OSError):
            with suppress(CkptfsError, OSError):  # This wakes the recorder, which will try again.
                client.request(place, "status", timeout=_WAKE_PATIENCE)
            raise


def _not_on() -> BadInput:
    return BadInput(
        "This workspace is not being backed up.",
        "`ckptfs backup REPO` starts, with a folder on another disk or any restic repository.",
    )


def _keep_apart(place: Location, repository: Repository) -> None:
    """Nothing that a backup depends on may lie where it is recorded, or where agents work."""
    hint = "Choose a folder on another disk, or a server."
    if folder := repository.folder:
        for root in (place.root, *(other.root for other in location.known())):
            if is_within(folder, root):
                raise Refused(f"{folder} is inside the workspace {root}.", hint)
        if is_within(folder, location.home()):
            raise Refused(f"{folder} is among the stores, and would be lost with them.", hint)
        if is_within(place.root, folder) or is_within(place.store, folder):
            raise Refused(f"{folder} holds the workspace or its store.", hint)
    environment = repository.environment
    for name in settings.FILE_VARIABLES:
        if is_within(environment.get(name, "/"), place.root):
            raise Refused(
                f"{name} names a file in the workspace, so the backup would hold its own secret.",
                "Move that file out of the workspace.",
            )
    folders = environment.get("PATH", os.defpath).split(os.pathsep)
    environment["PATH"] = os.pathsep.join(
        each
        for each in folders
        if os.path.isabs(each) and not is_within(os.path.realpath(each), place.root)
    )
    for name in ("TMPDIR", "RESTIC_CACHE_DIR"):
        if name in environment and is_within(location.absolute(environment[name]), place.root):
            del environment[name]


def _warnings(place: Location, repository: Repository) -> Iterator[str]:
    if (folder := repository.folder) is None:
        return
    if is_within(folder, os.path.realpath(os.path.expanduser("~"))):
        yield f"{folder} is in your home folder, so `rm -rf ~` would delete the backups too."
    elif os.stat(folder).st_dev == os.stat(place.store).st_dev:
        yield f"{folder} is on the same disk as the history, and would be lost with that disk."


def _open_or_create(repository: Repository, ask: Ask | None) -> str | None:
    """Returns the password, if one had to be made."""
    password = None
    if not repository.has_password:
        password = "-".join(secrets.token_hex(4) for _ in range(5))
        repository.environment[settings.PASSWORD] = password
    try:
        _open(repository)
    except restic.Failed as failure:
        if failure.says(_NO_REPOSITORY):
            restic.run(repository, "init")
        elif password and failure.says("wrong password"):
            password = None
            ask_password(repository, ask)
            _open(repository)
        else:
            raise
    return password


def _open(repository: Repository) -> None:
    restic.run(repository, "cat", "config", "--no-lock")


def ask_password(repository: Repository, ask: Ask | None) -> None:
    password = ask(f"Password of {repository.shown}: ") if ask else ""
    if not password:
        raise BadInput(
            f"The repository {repository.shown} needs its password.",
            "Set RESTIC_PASSWORD_FILE, RESTIC_PASSWORD_COMMAND or RESTIC_PASSWORD, or run this on"
            " a terminal to be asked.",
        )
    repository.environment[settings.PASSWORD] = password
