"""Looking after stores: gc, verify and the list of workspaces."""

import os
from typing import Literal

from msgspec import Struct

from ckptfs.daemon import mounting, writer
from ckptfs.edits import upkeep
from ckptfs.health.live import compare
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.model import Progress
from ckptfs.protocol import peers
from ckptfs.store import catalog, location, retention
from ckptfs.store.repair import repair as heal
from ckptfs.store.retention import GcReport
from ckptfs.store.times import format_moment
from ckptfs.store.verify import Check, Verification


class KnownWorkspace(Struct):
    root: str
    state: Literal["mounted", "unmounted", "orphaned"]
    """Orphaned: the folder is no longer there."""
    store: str
    store_bytes: int
    last_checkpoint: str | None


def _describe(place: location.Location) -> KnownWorkspace:
    time_ns = catalog.last_checkpoint_ns(place)
    return KnownWorkspace(
        place.root,
        "mounted" if place.mounted else "unmounted" if os.path.isdir(place.root) else "orphaned",
        place.store,
        catalog.disk_usage(place.store),
        None if time_ns is None else format_moment(time_ns),
    )


def gc(workspace: OpenWorkspace, *, dry_run: bool) -> GcReport:
    if dry_run:
        return retention.preview(workspace.store, workspace.config)
    report: GcReport = writer.perform(workspace.place, upkeep.gc)
    return report


def verify(
    workspace: OpenWorkspace, *, repair: bool, live: bool, progress: Progress | None
) -> Verification:
    report = _verify_store(workspace, repair, progress)
    if live:
        report.live = compare(workspace.place, workspace.store)
        report.ok = report.ok and not report.live.unrepaired
    return report


def _verify_store(
    workspace: OpenWorkspace, repair: bool, progress: Progress | None
) -> Verification:
    found = Check(workspace.store, progress)
    if found.report.ok or not repair:
        return found.report
    paths = found.live_candidates()
    writer.perform(workspace.place, heal, list(found.damage), paths, found.has_database_damage)
    report = Check(workspace.store, progress).report
    left = {each.path for each in report.damaged_paths}
    report.healed = [each.path for each in found.report.damaged_paths if each.path not in left]
    return report


def workspaces() -> list[KnownWorkspace]:
    return sorted(map(_describe, catalog.every_store()), key=lambda each: each.root)


def forget(
    workspace: OpenWorkspace, which: str | os.PathLike[str], *, dry_run: bool
) -> KnownWorkspace:
    place = catalog.select(os.fspath(which), workspace.path)
    described = _describe(place)
    if not dry_run:
        words = ["workspaces", "--forget", place.store]
        peers.this_process(place.store).require_person("forget a history", words, in_root=False)
        workspace.close()
        catalog.forget(place)
    return described


def reattach(
    workspace: OpenWorkspace, which: str | os.PathLike[str], folder: str | os.PathLike[str]
) -> KnownWorkspace:
    place = catalog.select(os.fspath(which), workspace.path)
    root = location.absolute(os.path.join(workspace.path, folder))
    if place.root != root and os.path.isdir(place.root):
        what, words = (
            "take a history from its folder",
            ["workspaces", "--reattach", place.store, root],
        )
        peers.this_process(place.store).require_person(what, words, in_root=False)
    return _describe(mounting.reattach(place, root))
