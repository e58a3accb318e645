"""A purge from end to end: the history, the spool, and the rule that stops keeping a path."""

import os
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct

from ckptfs.backup.purging import Reach, follow_purge
from ckptfs.daemon import writer
from ckptfs.edits.file_history import FileHistory
from ckptfs.errors import BadInput, NotFound, Refused
from ckptfs.health import purged_copies
from ckptfs.health.room import line_for
from ckptfs.history.open_workspace import OpenWorkspace, Path
from ckptfs.model import Trigger
from ckptfs.protocol import peers
from ckptfs.store import lineage
from ckptfs.store import purge as history
from ckptfs.store.location import Location
from ckptfs.store.store import Store

_IGNORE_FILE = ".ckptignore"


class Purged(Struct, kw_only=True):
    dry_run: bool
    paths: list[str]
    """Every name that the purged files and their copies have had."""
    versions: int
    same_bytes: list[str]
    """Other paths with a version that shares bytes with them. These are still kept."""
    same_lines: list[str]
    """Further paths with a version that holds one of their lines. These are still kept."""
    conversations: list[str]
    """The checkpoints whose conversation quotes them. These are still kept."""
    still_kept: list[str]
    """The given paths that exist, and will be kept again when they change."""
    ignored: list[str]
    backups: Reach


def purge(
    workspace: OpenWorkspace, named: Path | Iterable[Path], *, dry_run: bool, ignore: bool
) -> Purged:
    paths = [*map(workspace.inside, [named] if isinstance(named, str | os.PathLike) else named)]
    place, store = workspace.place, workspace.store
    if not paths or b"" in paths:
        raise BadInput(
            "Name the files or folders to purge, not the whole workspace.",
            "`ckptfs workspaces --forget DIR` deletes all of a workspace's history.",
        )
    if not dry_run:  # The recorder would refuse too, but only after `.ckptignore` has changed.
        words = ["purge", *(["--ignore"] if ignore else []), "--", *map(os.fsdecode, paths)]
        peers.this_process(place.store).require_person("purge history", words)
    writer.sync(place)
    also = _shown_by_history(store, paths)
    findings = history.preview(store, paths, also)
    if findings.unknown:
        raise NotFound(
            f"The history has no {os.fsdecode(findings.unknown[0])}, so nothing was purged.",
            "`ckptfs history --deleted` lists the files that are gone.",
        )
    if not dry_run:
        if ignore:
            _stop_keeping(place, paths)
        if os.path.isdir(place.root):
            # Pending changes could otherwise bring their command lines into a later checkpoint.
            writer.save(place, trigger=Trigger.PURGE, if_changed=True)
    copies = purged_copies.find(store, paths, also)
    if dry_run:
        findings = history.preview(store, paths, copies.nodes)
    else:
        findings = writer.perform(place, history.purge, paths, copies.nodes)
        writer.sync(place, wipe_spool=True)
    given = [os.fsdecode(path) for path in paths]
    existing = [path for path in given if os.path.lexists(os.path.join(place.root, path))]
    return Purged(
        dry_run=dry_run,
        paths=[os.fsdecode(path) for path in findings.paths],
        versions=findings.versions,
        same_bytes=[os.fsdecode(path) for path in findings.same_bytes],
        same_lines=[os.fsdecode(p) for p in copies.same_lines if p not in findings.same_bytes],
        conversations=findings.conversations,
        still_kept=[] if ignore else existing,
        ignored=given if ignore else [],
        backups=follow_purge(place, dry_run=dry_run),
    )


def _shown_by_history(store: Store, paths: list[bytes]) -> list[int]:
    """The nodes that `history` lists for these paths, beyond those that the store finds itself."""
    found: set[int] = set()
    with store.snapshot():
        for line in store.lines():
            files = FileHistory(store, store.journal_of(line.id).head)
            for path in paths:
                below = lineage.paths_below(store, path, line.id)
                shown = (v for each in below for v in files.all_named(each) if v.path not in below)
                nodes = lineage.nodes_in(store, shown, line.id)
                found |= nodes and nodes - lineage.nodes_of(store, path, line.id)
    return sorted(found)


def _stop_keeping(place: Location, paths: list[bytes]) -> None:
    if not os.path.isdir(place.root):
        raise Refused(f"{place.root} is gone, so it has no {_IGNORE_FILE}.", "Leave out --ignore.")
    target = os.path.join(place.root, _IGNORE_FILE)
    text = b""
    with suppress(FileNotFoundError), open(target, "rb") as file:
        text = file.read()
    ending = b"\r\n" if b"\r\n" in text else b"\n"
    rules = [line for line in map(line_for, paths) if line not in text.splitlines()]
    if rules:
        with open(target, "ab") as file:
            file.write(ending if text and not text.endswith(b"\n") else b"")
            file.write(ending.join(rules) + ending)
