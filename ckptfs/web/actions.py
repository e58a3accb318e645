"""What the page changes. With `preview`, nothing is."""

import tempfile
from collections.abc import Iterator
from functools import partial
from typing import IO, TYPE_CHECKING, Any

from msgspec.structs import asdict
from starlette.responses import StreamingResponse

from ckptfs.errors import NotFound, Refused
from ckptfs.interactive.actions import act
from ckptfs.interactive.naming import rename
from ckptfs.web import patches
from ckptfs.web.query import Query
from ckptfs.workspace import Workspace

if TYPE_CHECKING:
    from ckptfs.store.bookmarks import Deleted

_BLOCK = 1024**2
_MOST_PATCHES = 300


def restore(workspace: Workspace, query: Query) -> object:
    paths = [path] if (path := query.path()) else []
    options = {"ref": query.text("ref"), "paths": paths, "all": query.flag("all")}
    return as_previewed(workspace, "restore", options, query)


def restore_version(workspace: Workspace, query: Query) -> object:
    options = {
        "ref": query.text("ref"),
        "path": query.file(),
        "file": query.path("file"),
        "with_name": query.flag("with_name"),
    }
    return as_previewed(workspace, "restore_version", options, query)


def undo(workspace: Workspace, query: Query) -> object:
    """`original` is the deleted file of which `path` is a copy."""
    selection = query.selection()
    is_named = query.flag("preview") and bool(selection)
    selection["paths"] = list(filter(None, map(query.path, ("path", "original"))))
    ways = {"markers": query.flag("markers"), "skip_conflicts": query.flag("skip"), "patch": True}
    return as_previewed(workspace, "undo", selection | ways, query) | {
        "actors": workspace.show(**selection).actors if is_named else []
    }


def as_previewed(
    workspace: Workspace, action: str, options: dict[str, Any], query: Query
) -> dict[str, Any]:
    """Preview an action with each file's patch, or carry out the plan that the query names."""
    if not query.flag("preview"):
        return act(workspace, action, options | {"patch": False}, query.text("plan"))
    found = act(workspace, action, options, most_patched=_MOST_PATCHES)
    parts = None if found["patch"] is None else patches.by_path(found["patch"], found["changes"])
    return found | {"patch": None, "patches": parts}


def name(workspace: Workspace, query: Query) -> object:
    return rename(workspace, query.text("ref"), query.optional("name"), query.optional("former"))


def guard(workspace: Workspace, query: Query) -> object:
    return workspace.guard([query.text("pattern")], remove=query.flag("remove"))


def config(workspace: Workspace, query: Query) -> object:
    """Change a setting; with `expect`, only if it still has that value."""
    key, value = query.text("key"), query.optional("value")
    if query.flag("preview"):
        return workspace.config_loss(key, value)
    previous = workspace.config(key).text
    if query.optional("expect") not in (None, previous):
        raise Refused(f"{key} has since been set to {previous}. Nothing was changed.")
    return asdict(workspace.config(key, value, unset=value is None)) | {"previous": previous}


def export(workspace: Workspace, query: Query) -> object:
    write = partial(
        workspace.export,
        query.optional("refs") or (),
        turn=query.optional("turn"),
        command=query.optional("command"),
        with_ignored=query.flag("ignored"),
        with_commands=query.flag("commands"),
        with_conversation=query.flag("conversation"),
        with_explanation=query.flag("explanation"),
    )
    if query.flag("preview"):
        return write(dry_run=True)
    bundle = tempfile.TemporaryFile()  # noqa: SIM115 - the response closes it
    write(bundle)
    return StreamingResponse(_blocks(bundle), media_type="application/octet-stream")


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, _BLOCK), b"")


class Bin:
    """The checkpoints that this run of the server has deleted."""

    def __init__(self) -> None:
        self._deleted: dict[str, Deleted] = {}

    def delete(self, workspace: Workspace, query: Query) -> object:
        ref = workspace.pin(query.text("ref"))
        self._deleted[ref] = workspace.delete_revivably(ref)
        return {"ref": ref}

    def revive(self, workspace: Workspace, query: Query) -> object:
        ref = query.text("ref")
        if ref not in self._deleted:
            raise NotFound(f"Checkpoint {ref} was not deleted from this page.")
        workspace.revive(self._deleted[ref])
        del self._deleted[ref]
        return {"ref": ref}
