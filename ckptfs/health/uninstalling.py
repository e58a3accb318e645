"""Taking ckptfs out of every agent, editor and workspace. One step that fails stops no other."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager

from msgspec import Struct

from ckptfs.agents import AGENTS, connections, setup, user_level
from ckptfs.agents.setup import SetupReport
from ckptfs.daemon import persistence
from ckptfs.errors import CkptfsError
from ckptfs.health import every_workspace, protecting, upkeep
from ckptfs.health.upkeep import KnownWorkspace
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.results import ProcessInfo
from ckptfs.protocol import peers
from ckptfs.store import catalog, location

_HOOKS_FOLDERS = ("told", "heard")
"""Hooks keep their notes in these folders of the home."""


class Uninstalled(Struct):
    settings: list[str] = []
    """The files from which hooks, commands, MCP entries and exclude lines were taken."""
    unmounted: list[str] = []
    units: list[str] = []
    editors: list[str] = []
    deleted: list[KnownWorkspace] = []
    kept: list[KnownWorkspace] = []
    """The histories that remain."""
    standing: list[ProcessInfo] = []
    failures: list[str] = []

    @contextmanager
    def step(self) -> Iterator[None]:
        try:
            yield
        except (CkptfsError, OSError) as error:
            self.failures.append(" ".join(str(error).split()))


def uninstall(*, history: bool, force: bool, dry_run: bool) -> Uninstalled:
    for place in () if dry_run else catalog.every_store():
        words = ["uninstall", *(["--history"] if history else [])]
        peers.this_process(place.store).require_person("uninstall ckptfs", words, in_root=False)
    done = Uninstalled()
    _disconnect_agents(done, dry_run)
    for place in every_workspace.places():
        with done.step():
            _unprotect(done, place, force, dry_run)
    for unit in persistence.units_of_home():
        with done.step():
            if not dry_run:
                persistence.remove_unit_file(unit, stop=False)
            done.units.append(str(unit))
    for known in upkeep.workspaces():
        is_free = dry_run or known.state != "mounted"
        with done.step():
            if history and is_free and not dry_run:
                catalog.forget(location.Location(known.root, known.store))
        is_deleted = history and (dry_run or not os.path.exists(known.store))
        (done.deleted if is_deleted else done.kept).append(known)
    for name in () if dry_run else _HOOKS_FOLDERS:
        shutil.rmtree(os.path.join(location.home(), name), ignore_errors=True)
    return done


def _unprotect(done: Uninstalled, place: location.Location, force: bool, dry_run: bool) -> None:
    was_mounted = place.mounted
    if not dry_run:
        with closing(OpenWorkspace(place.root)) as workspace:
            workspace.place = place
            done.standing += protecting.unmount(workspace, force=force, no_persist=False).standing
    if was_mounted:
        done.unmounted.append(place.root)


def _disconnect_agents(done: Uninstalled, dry_run: bool) -> None:
    """Older releases kept no record of their set-ups, so every workspace is looked at too."""

    def note(report: SetupReport, folder: str = "") -> None:
        done.settings += [os.path.join(folder, change.path) for change in report.changes]

    recorded = connections.every()
    folders = {place.root for place in every_workspace.places()}
    folders.update(os.fsdecode(each.folder) for each in recorded if each.folder)
    for agent in AGENTS:
        own = [each.places for each in recorded if each.agent == agent and not each.folder]
        earlier = ({start: os.fsdecode(to) for start, to in each.items()} for each in own)
        for places in (user_level.places_of(agent), *earlier):
            with done.step():
                note(setup.setup_for_user(agent, places, remove=True, dry_run=dry_run))
        for folder in sorted(folders):
            with done.step():
                note(setup.setup_folder(folder, agent, remove=True, dry_run=dry_run), folder)
    for folder in sorted(folders):
        with done.step():
            done.settings += setup.drop_exclusions(folder, dry_run=dry_run)
    done.settings = sorted(set(done.settings))
