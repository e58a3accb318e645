"""What the extension reads, where that takes more than one call of the API.

Waiting for the recorder ends the open versions, which changes the history, which would refresh the
views again. So those that follow the history read it as stored.
"""

import os
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import PurePath
from typing import Any

from msgspec.structs import asdict

from ckptfs.errors import BadInput
from ckptfs.interactive import files
from ckptfs.interactive.files import Selection
from ckptfs.semantic.explain.results import Explanation
from ckptfs.workspace import Workspace

LARGEST_FILE = 32 * 1024**2


def review(workspace: Workspace) -> object:
    with workspace.as_stored() as now:
        found = workspace.review()
    is_gone = cache(lambda folder: not os.path.isdir(os.path.join(workspace.root, folder)))
    listed = []
    for file in found:
        # The files of a deleted folder are listed under it, so that it can come back at once.
        folders = reversed(PurePath(file.path).parents) if file.change == "deleted" else ()
        listed.append(
            asdict(file) | {"gone_folder": next(filter(is_gone, map(str, folders)), None)}
        )
    return {"ref": now, "files": listed}


def timeline(workspace: Workspace, limit: int) -> object:
    with workspace.as_stored():
        page = workspace.timeline(limit=limit, wait=False)
        files.recount(workspace, page.rows)
        return page


def explain(
    render: Callable[[Explanation], Iterable[str]], workspace: Workspace, selection: Selection
) -> str:
    return "\n".join(render(workspace.explain(**selection))) + "\n"


def of_row(workspace: Workspace, selection: Selection, all: bool = False) -> object:
    with workspace.as_stored():
        return files.of_row(workspace, selection, all)


def deleted(workspace: Workspace, limit: int) -> object:
    return workspace.history(workspace.checkout, deleted=True, folders=True, limit=limit)


def content(workspace: Workspace, path: str, source: dict[str, Any]) -> bytes:
    """Return one side of a diff: a file at a REF, around a selection, or without its open hunks."""
    length = LARGEST_FILE + 1
    with workspace.as_stored() as now:
        if "selection" in source:
            listed = source["selection"], source["path"], source["change"]
            data = files.sides(workspace, *listed, length)[source["side"]].data
        elif "ref" in source or (undone := workspace.read_without_hunks(path, length)) is None:
            data = workspace.read(path, source.get("ref", now), length=length)
        else:
            data = undone
    if len(data) > LARGEST_FILE:
        raise BadInput(
            f"That version of {path} is larger than {LARGEST_FILE >> 20} MiB.",
            "Open it under .checkpoints/ instead.",
        )
    return data
