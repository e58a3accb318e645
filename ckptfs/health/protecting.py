"""Starting and ending protection, and running a command under it."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from ckptfs.agents import connections
from ckptfs.daemon import mounter, mounting, persistence
from ckptfs.daemon.admission import check_admitted
from ckptfs.errors import BadInput, CkptfsError, NotFound
from ckptfs.experiments import foreground
from ckptfs.health import running_version, surroundings
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.results import MountResult, ProcessInfo, UnmountResult
from ckptfs.history.sessions import session_for
from ckptfs.protocol import client, process
from ckptfs.recorder import processes
from ckptfs.recorder.mount_views import mounted_later
from ckptfs.restore.applying import recover
from ckptfs.store import location
from ckptfs.store.location import Location

_STATUS_PATIENCE = 5.0
_NO_SYSTEMD = (
    "The unit is installed, but no systemd answers for this user. Without one,"
    " `ckptfs shell-init` remounts the folder when a shell enters it."
)
_OUTSIDE_UNIT = (
    "The unit is installed, but this mount runs outside it, so systemd would not notice its end."
    " To move it in, run `ckptfs unmount`, then `ckptfs mount --persist`."
)


def mount(
    workspace: OpenWorkspace, *, allow_other: bool, force: bool, persist: bool
) -> MountResult:
    start = partial(mounting.mount, workspace.path, allow_other=allow_other, force=force)
    mounted = start(persist=persist)
    place = workspace.place = mounted.place
    if persist and mounted.already and _can_move_into_unit(place):
        mounter.check_may_unmount(place, ["mount", place.root, "--persist"])
        mounting.unmount(place)
        mounted = start()
    persistence.set_wanted(place, True)
    if not mounted.already:
        persistence.set_allowed_other(place, allow_other)
    warnings = [*recover(place), *_history_warnings(mounted)]
    if mounted.already:
        with suppress(CkptfsError, OSError):  # `status` says what is wrong with such a mount.
            answer = client.request(place, "status", timeout=_STATUS_PATIENCE)
            warnings += running_version.warnings(answer)
    if mounted.already and allow_other:
        warnings.append("A running mount keeps its options. To change them, unmount it first.")
    if persist and not _is_in_unit(place):
        warnings.append(_OUTSIDE_UNIT if persistence.systemd_answers() else _NO_SYSTEMD)
    advice = [] if mounted.already else surroundings.advice(place.root, allow_other)
    if mounted.earlier and mounted.earlier.store == place.store:
        connections.follow(mounted.earlier.root, place.root)
        advice.insert(0, f"This folder was {mounted.earlier.root}. Its history has followed it.")
    return MountResult(
        root=place.root,
        store=place.store,
        already=mounted.already,
        standing=[ProcessInfo(*process) for process in mounted.standing],
        unit=persistence.installed_unit(place),
        warnings=warnings,
        advice=advice,
    )


def _is_in_unit(place: Location) -> bool:
    return persistence.is_in_unit(place, process.read_pids(place.store).get("keeper", 0))


def _can_move_into_unit(place: Location) -> bool:
    """Moving into the unit takes a remount, which would strand whoever is inside."""
    if _is_in_unit(place) or not persistence.systemd_answers() or mounted_later(place.root):
        return False
    return not any(use.through_mount for use in processes.uses(place.root))


def _history_warnings(mounted: mounting.Mounted) -> Iterator[str]:
    """Name a history that may be this folder's, though it could not follow by itself."""
    place, other = mounted.place, mounted.earlier
    if mounted.is_new:
        name = os.path.basename(place.root)  # A move to another disk keeps nothing else.
        alike = (known for known in location.known() if os.path.basename(known.root) == name)
        other = next((known for known in alike if not os.path.exists(known.root)), None)
    if other and other.store != place.store:
        root, old = shlex.quote(place.root), shlex.quote(other.store)
        yield (
            f"This folder may have been {other.root}, which has a history of its own. To go on with"
            f" that one and delete this path's, run:\n  ckptfs unmount {root} &&"
            f" ckptfs workspaces --forget {root} && ckptfs workspaces --reattach {old} {root}"
        )


def unmount(workspace: OpenWorkspace, *, force: bool, no_persist: bool) -> UnmountResult:
    place = workspace.place
    already = not place.mounted
    words = ["unmount", place.root, "--no-persist"] if no_persist else ["unmount", place.root]
    mounter.check_may_unmount(place, words)
    standing = [] if already else mounting.unmount(place, force=force)
    persistence.set_wanted(place, False)
    if no_persist:
        persistence.remove_unit(place)
    return UnmountResult(
        root=place.root,
        already=already,
        standing=[ProcessInfo(*process) for process in standing],
        unit=persistence.installed_unit(place),
    )


def ensure_mounted(workspace: OpenWorkspace, *, force: bool) -> MountResult | None:
    try:
        if workspace.place.mounted and client.is_running(workspace.place.store):
            check_admitted(workspace.root)
            client.check_store(workspace.place)
            return None
        return mount(OpenWorkspace(workspace.root), allow_other=False, force=force, persist=False)
    except NotFound:
        return mount(workspace, allow_other=False, force=force, persist=False)


def run(workspace: OpenWorkspace, command: Sequence[str], *, actor: str | None, force: bool) -> int:
    if not command:
        raise BadInput("There is no command to run.")
    ensure_mounted(workspace, force=force)
    with session_for(workspace, list(command), actor) as markers:
        environment = {surroundings.GIT_DISCOVERY: "1", **os.environ, **markers}
        return foreground.run(command, workspace.path, environment | {"PWD": workspace.path})
