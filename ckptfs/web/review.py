"""Agents' edits that wait for a verdict."""

from msgspec.structs import replace

from ckptfs.web import patches
from ckptfs.web.actions import as_previewed
from ckptfs.web.query import Query
from ckptfs.workspace import Workspace

# Their ids must fit in one request's address.
_MOST_HUNKS = 300


def review(workspace: Workspace, query: Query) -> object:
    found, room = workspace.review(), _MOST_HUNKS
    files = []
    for file in found:
        if hunks := [replace(h, patch=patches.shortened(h.patch)) for h in file.hunks[:room]]:
            files.append(replace(file, hunks=hunks))
            room -= len(hunks)
    shown = {hunk.id for file in files for hunk in file.hunks}
    return {
        "files": files,
        "total": sum(len(file.hunks) for file in found),
        "comments": [each for each in workspace.review_comments() if each.hunk not in shown],
    }


def keep(workspace: Workspace, query: Query) -> object:
    return workspace.review_keep(query.text("ids").split(","))


def unkeep(workspace: Workspace, query: Query) -> object:
    return workspace.review_unkeep(query.text("ids").split(","))


def comment(workspace: Workspace, query: Query) -> object:
    return workspace.review_comment(query.text("id"), query.optional("text") or "")


def uncomment(workspace: Workspace, query: Query) -> object:
    return workspace.review_uncomment(query.text("ids").split(","))


def undo(workspace: Workspace, query: Query) -> object:
    options = {"ids": query.text("ids").split(","), "patch": True}
    return as_previewed(workspace, "review_undo", options, query)
