"""The one list of the files that a row changed, with their counts and the sides of their diffs."""

import os
from itertools import pairwise
from typing import Any, NamedTuple

import xxhash
from msgspec import Struct
from msgspec.structs import asdict

from ckptfs.edits import renames, tally
from ckptfs.edits.files import ADDED, DELETED, FileChange
from ckptfs.edits.summary import MOST_FILES
from ckptfs.errors import NotFound
from ckptfs.history.diff import Diff
from ckptfs.history.file_diffs import file_diffs, mode_of, type_of
from ckptfs.history.results import FileDiff
from ckptfs.history.rows import Row
from ckptfs.model import Entry, PathClass, is_under
from ckptfs.workspace import Workspace

MOST_FILES_COUNTED = 300

Selection = dict[str, Any]


class ListedFile(FileDiff, kw_only=True):
    ignored: bool
    """Whether git ignores the file, which may therefore hold secrets."""
    version: str
    """This stays the same for as long as the file's diff does."""
    undo_paths: list[str]
    """The paths to undo for this file. For a copy, they include the original if that is gone."""


class Listing(Struct):
    files: list[ListedFile]
    is_counted: bool
    """Whether the files are few enough to have their lines counted."""
    unlisted: int
    notes: list[str]
    row: Row | None = None


class Side(NamedTuple):
    data: bytes = b""
    type: str | None = None
    """The type is None where the file does not exist."""
    mode: str | None = None


def of_row(workspace: Workspace, selection: Selection, all: bool = False) -> Listing:
    """List what a row did. Of the git-ignored files, those that the row speaks of are listed."""
    diff = workspace.changes(**selection, all=True)
    compared = diff.comparison
    row = _row(workspace, selection)
    every = compared.changes
    if not all:
        compared.changes = _spoken_of(row, every)
    gone = {c.path: c.old for c in compared.changes if c.old and c.kind is DELETED}
    come = {c.path: c.new for c in compared.changes if c.new and c.kind is ADDED}
    listing = _listed(diff, renames.pair(compared.contents, gone, come))
    listing.row, listing.unlisted = row, len(every) - len(compared.changes)
    return listing


def between(
    workspace: Workspace, start: str | int, end: str | int | None = None, all: bool = False
) -> Listing:
    """List what differs between two REFs, or between one and now."""
    return _listed(workspace.compare(start, end or "now", all=all), {})


def _row(workspace: Workspace, selection: Selection) -> Row | None:
    for row in workspace.timeline(**selection, limit=1, wait=False).rows:
        if row.kind != "turn" or "command" not in selection:
            return row
        for step in row.steps:
            if step.id == selection["command"]:
                return step
    return None


def _spoken_of(row: Row | None, changes: list[FileChange]) -> list[FileChange]:
    named = [os.fsencode(file.path) for file in row.files] if row else []
    has_more = bool(row and row.counts.get(PathClass.QUIET) and len(named) == MOST_FILES)

    def is_named(change: FileChange) -> bool:
        names = (change.path, change.old_path)
        return has_more or any(is_under(name, path) for name in names for path in named)

    return [
        change
        for change in changes
        if change.path_class is PathClass.NORMAL
        or (change.path_class is PathClass.QUIET and is_named(change))
    ]


def _listed(diff: Diff, originals: dict[bytes, bytes]) -> Listing:
    """`originals` has the deleted file of which each added one is a copy."""
    compared = diff.comparison
    is_counted = len(compared.changes) <= MOST_FILES_COUNTED
    files = []
    for file, change in zip(file_diffs(compared, is_counted), compared.changes, strict=True):
        sides = repr([side and (side.content, side.mode) for side in (change.old, change.new)])
        original = originals.get(change.path) if change.kind is ADDED else None
        files.append(
            ListedFile(
                **asdict(file),
                ignored=change.path_class is PathClass.QUIET,
                version=xxhash.xxh3_64_hexdigest(sides.encode()),
                undo_paths=[file.path, os.fsdecode(original)] if original else [file.path],
            )
        )
    return Listing(files, is_counted, sum(diff.unlisted.values()), diff.notes)


def sides(
    workspace: Workspace, selection: Selection, path: str, change: str, length: int
) -> tuple[Side, Side]:
    """Read the start of a listed file, before and after a row's own edits.

    A path is listed twice if one file left it and another came, so `change` tells them apart.
    """
    narrowed: Selection = selection | {"paths": [path]}
    compared = workspace.changes(**narrowed, all=True).comparison
    at_path = [each for each in compared.changes if each.path == os.fsencode(path)]
    if not at_path:
        raise NotFound(f"{path} is not among these changes.")
    found = next((each for each in at_path if each.kind == change), at_path[0])

    def side(entry: Entry | None) -> Side:
        if entry is None:
            return Side()
        if entry.not_kept:
            raise NotFound(f"{path} was not kept ({entry.not_kept}).", "See `ckptfs status`.")
        return Side(compared.contents.start(entry, length), type_of(entry), mode_of(entry))

    return side(found.old), side(found.new)


_counted: dict[tuple[str, str, int], tuple[list[str], dict[str, int]]] = {}
"""The words and the counts of rows, by workspace, id and last change."""


def recount(workspace: Workspace, rows: list[Row]) -> None:
    """Make rows speak of the files that their lists have."""
    commands = [step for row in rows if row.selection for step in row.steps or [row]]
    steps = [step for row in rows for step in row.steps]
    for row in (*rows, *steps):
        normal = sum(row.counts.get(kind, 0) for kind in tally.SIGNS)
        if not (row.selection and _may_differ(row, normal, commands)):
            continue
        key = workspace.root, row.id, row.change
        if key not in _counted:
            changes = workspace.changes(**asdict(row.selection)).comparison.changes
            files = tally.without_folders(changes)
            _counted[key] = tally.phrases(files), tally.counts(files)
        words, counts = _counted[key]
        row.counts = row.counts | {kind.value: counts[kind] for kind in tally.SIGNS}
        row.news = [*words, *row.news[normal if normal <= tally.MOST_NAMED else 1 :]]
        row.changed = ", ".join(row.news)


def _may_differ(row: Row, normal: int, commands: list[Row]) -> bool:
    """The log counts a renamed folder as one file, and an edit that others took out meanwhile."""
    if row.counts.get("renamed") and normal > tally.MOST_NAMED:
        return True
    if not (row.steps and 0 < normal <= MOST_FILES):
        return False
    has_pauses = any(first.up_to != second.back_to for first, second in pairwise(row.steps))
    later = (each for each in commands if each.change > row.change)
    return has_pauses or any(not row.ended or each.started <= row.ended for each in later)
