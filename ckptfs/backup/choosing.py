"""Listing a repository's backups, and choosing the one to recover."""

import os
import re

from msgspec import Struct

from ckptfs.backup import commands, restic, settings, snapshots
from ckptfs.backup.settings import Repository
from ckptfs.backup.snapshots import Snapshot
from ckptfs.errors import BadInput, NotFound
from ckptfs.store.times import format_moment, parse_moment
from ckptfs.wording import name_some


class Backup(Struct, kw_only=True):
    id: str
    time: str
    workspace: str
    """The name that tells this workspace from all others in the repository."""
    root: str
    host: str
    checkpoint: int
    """The latest checkpoint that it has."""


def describe(snapshot: Snapshot) -> Backup:
    return Backup(
        id=snapshot.id[:8],
        time=format_moment(_time_ns(snapshot)),
        workspace=snapshot.label.store,
        root=snapshot.label.root,
        host=snapshot.host,
        checkpoint=snapshot.label.checkpoint,
    )


def _time_ns(snapshot: Snapshot) -> int:
    return int(snapshot.time.timestamp() * 1e9)


def open_repository(address: str, directory: str, ask: commands.Ask | None) -> Repository:
    repository = settings.from_environment(address, directory)
    restic.check_version(repository)
    if repository.folder and not os.path.exists(os.path.join(repository.folder, "config")):
        raise NotFound(
            f"There is no restic repository in {repository.folder}.",
            "Check the path, and that its disk is mounted.",
        )
    if not repository.has_password:
        commands.ask_password(repository, ask)
    return repository


def matching(repository: Repository, name: str | None) -> list[list[Snapshot]]:
    """The series of each workspace that has this name, folder or folder's name."""
    everything = list(snapshots.series(repository, may_ask=True).values())
    if not everything:
        raise NotFound(f"{repository.shown} holds no backup of a ckptfs workspace.")
    if name is None:
        return everything
    found = [each for each in everything if name.rstrip("/") in _names(each[-1])]
    if not found:
        raise NotFound(f"{repository.shown} holds no workspace {name}.", _choices(everything))
    return found


def _names(snapshot: Snapshot) -> tuple[str, ...]:
    label = snapshot.label
    return label.store, label.root, os.path.basename(label.root)


def _choices(series: list[list[Snapshot]]) -> str:
    newest = (each[-1] for each in series)
    named = (f"{it.label.store} ({it.label.root} on {it.host})" for it in newest)
    return f"Give --workspace with one of: {name_some(named, 20)}."


def candidates(series: list[list[Snapshot]], at: str | None) -> list[Snapshot]:
    """The backup that is wanted, followed by the earlier ones that may stand in for it."""
    if at and re.fullmatch("[0-9a-f]{8,64}", at.lower()):
        if found := [it for each in series for it in each if it.id.startswith(at.lower())]:
            return found[:1]
        raise NotFound(f"There is no backup {at}.", "`ckptfs recover REPO` lists them.")
    if len({each[-1].label.history for each in series}) > 1:
        raise BadInput("The repository holds several workspaces.", _choices(series))
    # One history has several series if it was recovered before, and then backed up again.
    ordered = [it for each in sorted(series, key=lambda each: each[-1].time) for it in each]
    if at is None:
        return ordered[::-1]
    moment = parse_moment(at.removeprefix("@"))
    if earlier := [it for it in ordered if _time_ns(it) <= moment]:
        return earlier[::-1]
    raise NotFound(
        f"There is no backup from {at} or before.",
        f"The oldest is from {min(it.time for it in ordered).astimezone():%Y-%m-%d %H:%M:%S}.",
    )
