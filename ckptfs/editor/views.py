"""What the extension reads, where that takes more than one call of the API.

Waiting for the recorder ends the open versions, which changes the history, which would refresh the
views again. So those that follow the history read it as stored.
"""

from collections.abc import Callable, Iterable
from typing import Any

from ckptfs.errors import BadInput
from ckptfs.history.diff import Diff
from ckptfs.semantic.explain.results import Explanation
from ckptfs.workspace import Workspace

LARGEST_FILE = 32 * 1024**2

Selection = dict[str, Any]


def review(workspace: Workspace) -> object:
    with workspace.as_stored():
        return workspace.review()


def timeline(workspace: Workspace, limit: int) -> object:
    return workspace.timeline(limit=limit, wait=False)


def explain(
    render: Callable[[Explanation], Iterable[str]], workspace: Workspace, selection: Selection
) -> str:
    return "\n".join(render(workspace.explain(**selection))) + "\n"


def changes(workspace: Workspace, selection: Selection | None, since: str | None) -> object:
    """List the files that a selection changed, or else those that differ now from a REF."""
    diff = workspace.changes(**selection) if selection else workspace.compare(since)
    return [file for file in diff.files() if file.type != "directory"]


def content(workspace: Workspace, path: str, source: dict[str, Any]) -> bytes:
    """Return one side of a diff: a file at a REF, around a selection, or without its open hunks."""
    with workspace.as_stored() as now:
        if "ref" in source:
            return _read(workspace, path, source["ref"])
        if "selection" in source:
            diff = workspace.changes(**source["selection"] | {"paths": [path]}, all=True)
            return _side(diff, path, source["side"])
        data = workspace.read_without_hunks(path, LARGEST_FILE + 1)
        if data is None:
            return _read(workspace, path, now)
        _check_size(path, len(data))
        return data


def _read(workspace: Workspace, path: str, ref: str) -> bytes:
    data = workspace.read(path, ref, length=LARGEST_FILE + 1)
    _check_size(path, len(data))
    return data


def _side(diff: Diff, path: str, side: str) -> bytes:
    for file, change in zip(diff.files(), diff.comparison.changes, strict=True):
        name, entry = (
            (file.old_path or file.path, change.old) if side == "old" else (file.path, change.new)
        )
        if name == path and entry:
            if entry.not_kept:
                raise BadInput(f"{path} was not kept ({entry.not_kept}).", "See `ckptfs status`.")
            _check_size(path, entry.size)
            return diff.comparison.contents.read(entry)
    return b""


def _check_size(path: str, size: int) -> None:
    if size > LARGEST_FILE:
        raise BadInput(
            f"That version of {path} is larger than {LARGEST_FILE >> 20} MiB.",
            "Open it under .checkpoints/ instead.",
        )
