"""What the page changes. With `preview`, nothing is."""

import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

from msgspec.structs import asdict
from starlette.responses import StreamingResponse

from ckptfs.errors import NotFound, Refused
from ckptfs.restore.outcome import Outcome, preview_or_confirm
from ckptfs.web import patches
from ckptfs.web.query import Query
from ckptfs.workspace import Workspace

if TYPE_CHECKING:
    from ckptfs.store.bookmarks import Deleted

_BLOCK = 1024**2
_MOST_PATCHES = 300


def restore(workspace: Workspace, query: Query) -> object:
    """`renamed` is a later name of the file, which the restore takes away."""
    ref, paths = query.text("ref"), [path] if (path := query.path()) else []
    if (renamed := query.path("renamed")) and os.path.lexists(Path(workspace.root, renamed)):
        paths.append(renamed)
    action = partial(workspace.restore, ref, paths, all=query.flag("all"))
    return as_previewed(action, action(dry_run=True), query)


def undo(workspace: Workspace, query: Query) -> object:
    selection = query.selection()
    selection["paths"] = [path] if (path := query.path()) else []
    action = partial(
        workspace.undo,
        **selection,
        markers=query.flag("markers"),
        skip_conflicts=query.flag("skip"),
    )
    preview = action(dry_run=True)
    if len(preview.changes) <= _MOST_PATCHES:
        preview = action(dry_run=True, patch=True)
    is_named = query.flag("preview") and query.selection()
    return as_previewed(action, preview, query) | {
        "actors": workspace.show(**selection).actors if is_named else []
    }


def as_previewed(
    action: Callable[[], Outcome], preview: Outcome, query: Query
) -> dict[str, object]:
    if not query.flag("preview"):
        return preview_or_confirm(action, preview, query.text("plan"))
    parts = None if preview.patch is None else patches.by_path(preview.patch, preview.changes)
    return preview_or_confirm(action, preview, None) | {"patch": None, "patches": parts}


def name(workspace: Workspace, query: Query) -> object:
    return workspace.name(query.text("ref"), query.optional("name"))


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
