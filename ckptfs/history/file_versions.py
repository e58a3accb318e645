"""A file's versions and the deleted files, as the API gives them."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice

from msgspec.structs import asdict

from ckptfs.edits.file_history import FileHistory
from ckptfs.errors import BadInput, NotFound
from ckptfs.history import path_filter
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.resolving import catch_up, tree_at
from ckptfs.history.results import DeletedFolder, FileVersion
from ckptfs.history.standing import coverage, standing
from ckptfs.model import FIRST_COPY, LOCAL, ChangeKind, Version, ancestors, is_under
from ckptfs.recorder.triggers import is_temporary
from ckptfs.store import versions
from ckptfs.store.row_ids import RowIds
from ckptfs.store.store import Store
from ckptfs.store.times import format_moment


def describe(store: Store, ids: RowIds, version: Version) -> FileVersion:
    journal, entry = store.journal, version.entry
    record = journal.change(version.change)
    run = journal.run(record.run) if record else None
    holder = store.checkpoints.first_holding(version.change)
    ref = f"v{version.change}"
    for _, readable in journal.thinned(version.change, version.change):
        ref = str(holder.id) if holder and holder.change == readable else f"v{readable}"
    command = run.command if run else None
    return FileVersion(
        ref=ref,
        row=ids.of_change(version.change),
        time=format_moment(record.time_ns) if record else None,
        actor=run.actor if run else None,
        command="first copy" if version.change == FIRST_COPY else command,
        change=version.kind.value,
        path=os.fsdecode(version.path),
        old_path=os.fsdecode(version.old_path) if version.old_path else None,
        session=(run.session or None) if run else None,
        checkpoint=holder.id if holder else None,
        size=entry.size if entry else None,
        not_kept=(entry.not_kept or None) if entry else None,
    )


def _deleted(workspace: OpenWorkspace, typed: str, everything: bool) -> list[Version]:
    """Those at or under a path. If there are none and it is no folder, it is a name or a glob."""
    store, place = workspace.store, workspace.inside(typed) if typed else b""
    gone = [
        Version(died, ChangeKind.DELETED, path, None, entry)
        for path, died, entry in versions.deleted(store)
    ]
    found = [version for version in gone if is_under(version.path, place)]
    if covers := coverage(workspace, None if typed else standing(workspace)):
        return [v for v in found if covers(v.path) and (everything or not _is_noise(v.path, b""))]
    if not (found or ((entry := store.tree().get(place)) and entry.is_dir)):
        is_named = path_filter.by_name(workspace, typed)
        found, place = [version for version in gone if is_named(version.path)], b""
    return [version for version in found if everything or not _is_noise(version.path, place)]


def _is_noise(path: bytes, place: bytes) -> bool:
    return path != place and (b".git" in path[len(place) :].split(b"/") or is_temporary(path))


def _describe_deleted(store: Store, ids: RowIds, deletion: Version) -> FileVersion:
    found = describe(store, ids, deletion)
    thinned = store.journal.thinned(deletion.change - 1, deletion.change - 1)
    found.ref = f"v{thinned[0][0] if thinned else deletion.change - 1}"
    return found


def _list_deleted(
    store: Store, ids: RowIds, gone: list[Version], with_folders: bool
) -> Iterator[FileVersion]:
    folders = _deleted_folders(store, gone) if with_folders else {}
    heading = {files[0]: folder for folder, files in folders.items() if len(files) > 1}
    for version in gone:
        if folder := heading.get(version):
            # The folder is whole only before the first of its files went.
            first = _describe_deleted(store, ids, folders[folder][-1])
            first.path, first.size = os.fsdecode(folder), None
            yield DeletedFolder(**asdict(first), files=len(folders[folder]))
        yield _describe_deleted(store, ids, version)


def _deleted_folders(store: Store, gone: list[Version]) -> dict[bytes, list[Version]]:
    """Group files by the topmost folder that is gone, and that their own command deleted."""
    journal = store.journal

    @cache
    def deleted_by(folder: bytes) -> int | None:
        spans = versions.spans(store, folder)
        row = journal.change(spans[-1][1]) if spans else None
        return row.run if row and row.kind is ChangeKind.DELETED else None

    found = defaultdict(list)
    for version in gone:
        above = [each for each in sorted(ancestors(version.path)) if deleted_by(each)]
        row = journal.change(version.change) if above else None
        if top := next((each for each in above if row and deleted_by(each) == row.run), None):
            found[top].append(version)
    return found


def why_none(store: Store, path: bytes) -> NotFound:
    cause = f"No version of {os.fsdecode(path)} is kept"
    for folder, entry in store.tree().not_kept():
        if is_under(path, folder):
            return NotFound(
                f"{cause}: {os.fsdecode(folder)} is {entry.not_kept}.",
                "To keep a skipped folder, add `!NAME` to .ckptignore.",
            )
    return NotFound(f"{cause}.", "`ckptfs history --deleted` lists the files that are gone.")


def history(
    workspace: OpenWorkspace,
    path: str | None,
    *,
    deleted: bool,
    all: bool,
    folders: bool,
    symbol: str | None,
    limit: int | None,
    at: str | int | None,
    follow: Callable[[list[Version], str], list[Version]],
) -> list[FileVersion]:
    inside = workspace.inside(path) if path else b""
    catch_up(workspace)
    store = workspace.store
    then = None if at is None else tree_at(workspace, at).point
    if then and (deleted or then.line != LOCAL):
        raise BadInput(
            "--at takes a PATH, and a REF of this workspace's own history.", "Leave it out."
        )
    with store.snapshot():
        ids = RowIds(store)
        if deleted:
            gone = _deleted(workspace, path or "", all)
            return list(islice(_list_deleted(store, ids, gone, folders), limit))
        files = FileHistory(store)
        if not files.under_name(inside):
            raise why_none(store, inside)
        if then or symbol is not None:
            found = files.life(inside, then.change if then else None)
        else:
            found = files.all_named(inside)
        if not found:
            raise NotFound(f"There was no {path} yet at {at}.", "Leave out --at.")
        if not any(version.entry and not version.entry.is_dir for version in found):
            raise BadInput(
                f"{path or '.'} is a folder.",
                "Try `ckptfs log PATH`, or `ckptfs history --deleted PATH`.",
            )
        if symbol is not None:
            found = follow(found, symbol)
        return [describe(store, ids, version) for version in found[:limit]]
