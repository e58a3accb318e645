"""`status`, `mount` and `unmount` for all workspaces. One that fails stops only itself."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Literal

from msgspec import Struct

from ckptfs.daemon import mounter, persistence
from ckptfs.errors import CkptfsError
from ckptfs.health import protecting, status
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.results import ProcessInfo
from ckptfs.store import catalog, location
from ckptfs.store.location import Location

State = Literal["protected", "not protected", "unmounted", "gone", "inside another"]


class WorkspaceState(Struct):
    root: str
    state: State
    """`unmounted` is on purpose. `not protected` is one that should be mounted."""
    changed: bool = False
    """Whether this command mounted or unmounted it."""
    problems: list[str] = []
    warnings: list[str] = []
    standing: list[ProcessInfo] = []


def places() -> list[Location]:
    """A folder comes before those inside it. The mounts of other homes are not among these."""
    return sorted((each for each in catalog.every_store() if each.root), key=lambda p: p.root)


def attempt(place: Location, act: Callable[[OpenWorkspace], WorkspaceState]) -> WorkspaceState:
    try:
        with closing(OpenWorkspace(place.root)) as workspace:
            workspace.place = place
            return act(workspace)
    except (CkptfsError, OSError, sqlite3.Error) as error:
        return WorkspaceState(place.root, "not protected", problems=[" ".join(str(error).split())])


def _reason_to_rest(place: Location, *, after_pause: bool = False) -> State | None:
    if place.mounted:
        return None
    if not os.path.isdir(place.root):
        return "gone"
    if any(location.is_within(place.root, other.root) for other in location.mounts()):
        return "inside another"
    is_wanted = persistence.is_wanted(place) or (after_pause and persistence.is_paused(place))
    return None if is_wanted else "unmounted"


def status_all() -> list[WorkspaceState]:
    def look(workspace: OpenWorkspace) -> WorkspaceState:
        if state := _reason_to_rest(workspace.place):
            return WorkspaceState(workspace.root, state)
        found = status.status(workspace)
        return WorkspaceState(
            found.root,
            "protected" if found.protected else "not protected",
            problems=found.problems,
            warnings=found.warnings[len(found.problems) :],
        )

    return [attempt(place, look) for place in places()]


def mount_all(*, force: bool) -> list[WorkspaceState]:
    def mount(workspace: OpenWorkspace) -> WorkspaceState:
        place = workspace.place
        if state := _reason_to_rest(place, after_pause=True):
            return WorkspaceState(place.root, state)
        allow_other = not place.mounted and persistence.allowed_other(place)
        done = protecting.mount(workspace, allow_other=allow_other, force=force, persist=False)
        return WorkspaceState(
            done.root, "protected", not done.already, [], done.warnings, done.standing
        )

    return [attempt(place, mount) for place in places()]


def unmount_all(*, force: bool, no_persist: bool) -> list[WorkspaceState]:
    act = partial(_pause, force=force, no_persist=no_persist)
    return [attempt(place, act) for place in places() if place.mounted or no_persist]


def _pause(workspace: OpenWorkspace, *, force: bool, no_persist: bool) -> WorkspaceState:
    """`mount --all` brings back what this unmounts, so that the pair can go around an upgrade."""
    place = workspace.place
    if not place.mounted:
        mounter.check_may_unmount(place, ["unmount", "--all", "--no-persist"])
        persistence.remove_unit(place)
        return WorkspaceState(place.root, _reason_to_rest(place) or "not protected")
    try:
        done = protecting.unmount(workspace, force=force, no_persist=no_persist)
    except CkptfsError as error:
        return WorkspaceState(place.root, "protected", problems=[f"{error.cause} {error.hint}"])
    persistence.set_paused(place)
    return WorkspaceState(place.root, "unmounted", True, standing=done.standing)
