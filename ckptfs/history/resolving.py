"""From what people type to a point in the history, with the recorder caught up where needed."""

import os
import time
import warnings
from contextlib import suppress

from ckptfs.daemon import writer
from ckptfs.errors import CkptfsError, NotFound, NotMounted
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.results import Located
from ckptfs.history.standing import localised
from ckptfs.model import Checkpoint, Entry
from ckptfs.protocol import client
from ckptfs.store import location, refs
from ckptfs.store.location import Location
from ckptfs.store.refs import Resolved
from ckptfs.store.row_ids import RowIds, is_row_id
from ckptfs.store.times import parse_moment
from ckptfs.store.tree import Tree

NOW = "now"
_RECORDER_PATIENCE = 30.0
_SHORT_PATIENCE = 1.0
"""For a recorder that has already failed to answer."""


class StaleWarning(UserWarning):
    """An answer was given without the recorder having caught up."""


def catch_up(workspace: OpenWorkspace, patience: float | None = None) -> None:
    """Have the recorder, if any, store what it has seen.

    One that is stuck, as on a full disk, must not keep people from the history that there is.
    They are warned instead.
    """
    if workspace.store.db.in_transaction or not workspace.waits:
        return
    timeout = _SHORT_PATIENCE if workspace.stale else patience or _RECORDER_PATIENCE
    start = time.monotonic()

    def keep_waiting(first_copy: object) -> None:
        if patience is not None and time.monotonic() - start > patience:
            raise CkptfsError("The first copy is still being made.")

    workspace.stale = None
    try:
        client.request(workspace.place, "sync", timeout=timeout, progress=keep_waiting)
    except NotMounted:
        pass
    except (CkptfsError, OSError) as error:
        cause = error.cause if isinstance(error, CkptfsError) else "The recorder does not answer."
        workspace.stale = f"The newest changes may be missing here. {cause} See `ckptfs status`."
        warnings.warn(workspace.stale, StaleWarning, stacklevel=1)


def resolve(
    workspace: OpenWorkspace, ref: str | int, *, as_seen: bool = False, is_end: bool = False
) -> Resolved:
    """With `as_seen`, `latest` is the one that the user saw, not one that catching up may add."""
    store = workspace.store
    if not store.db.in_transaction:
        moving = ("@",) if as_seen else ("@", "latest")
        may_grow = is_end and is_row_id(store, ref)
        if not (may_grow or str(ref).lstrip().lower().startswith(moving)):
            with suppress(NotFound):  # The first copy, or that change, may still be on its way.
                return refs.resolve(store, localised(workspace, ref))
        catch_up(workspace)
    return refs.resolve(store, localised(workspace, ref), is_end=is_end)


def resolve_checkpoint(workspace: OpenWorkspace, ref: str | int) -> Checkpoint:
    """A turn's id gives the last checkpoint of its hooks, which has all of its conversation."""
    catch_up(workspace)  # Hooks do not wait for their checkpoints, nor for what goes with them.
    if is_row_id(workspace.store, ref) and (turn := RowIds(workspace.store).find(str(ref)).turn):
        return turn.stop or turn.opening
    return refs.resolve_checkpoint(workspace.store, localised(workspace, ref))


def is_now(workspace: OpenWorkspace, ref: str | int | None) -> bool:
    return ref == NOW and not workspace.store.checkpoints.named(NOW)


def tree_at(workspace: OpenWorkspace, ref: str | int | None, *, is_end: bool = False) -> Tree:
    if ref is None or is_now(workspace, ref):
        if workspace.waits:
            writer.sync(workspace.place)
            workspace.stale = None
        return workspace.store.tree()
    return workspace.store.tree(resolve(workspace, ref, is_end=is_end).point)


def settled(workspace: OpenWorkspace, *given: str | int) -> list[str]:
    """Store all that has happened, and spell `now` as the newest change."""
    head = writer.sync(workspace.place)
    return [f"v{head}" if is_now(workspace, ref) else localised(workspace, ref) for ref in given]


def pin(workspace: OpenWorkspace, ref: str | int) -> str:
    if ref != NOW and (checkpoint := resolve(workspace, ref).checkpoint):
        return refs.ref_of(workspace.store, checkpoint)
    return refs.ref_of_point(workspace.store, tree_at(workspace, ref).point)


def locate(workspace: OpenWorkspace, ref: str | int) -> Located:
    store, pinned = workspace.store, pin(workspace, ref)
    point, checkpoint = refs.resolve(store, pinned)
    later = checkpoint or store.checkpoints.first_holding(point.change, point.line)
    if later and later.change == point.change:
        earlier: Checkpoint | None = later
    else:
        earlier = store.checkpoints.previous(later) if later else store.checkpoints.latest()
    before, after = (refs.ref_of(store, each) if each else None for each in (earlier, later))
    return Located(pinned, point.change, before, after, checkpoint.name if checkpoint else None)


def split_range(text: str | int | None) -> tuple[str | None, str | None] | None:
    """The ends of `A..B`, with None for one that is left off. None if it is no range."""
    start, dots, end = (part.strip() for part in str(text).partition(".."))
    return (start or None, end or None) if dots else None


def entry_in(workspace: OpenWorkspace, tree: Tree, path: str, ref: str | int) -> Entry:
    entry = tree.get(workspace.inside(path))
    if entry is None:
        raise NotFound(f"There is no {path} at {ref}.", "`ckptfs history PATH` lists versions.")
    return entry


def time_of(workspace: OpenWorkspace, text: str, *, is_end: bool = False) -> int:
    """A REF's time, or else a time as typed."""
    if text.startswith("@"):
        return parse_moment(text[1:])
    try:
        point, checkpoint = refs.resolve(workspace.store, localised(workspace, text), is_end=is_end)
    except NotFound:
        if text.isdigit() or is_row_id(workspace.store, text):
            raise
        return parse_moment(text)
    record = checkpoint or workspace.store.journal_of(point.line).change(point.change)
    return record.time_ns if record else 0


def other_workspace(text: str, directory: str) -> tuple[Location, str | None] | None:
    """Read `../try` or `../try:REF`. None if the text is an ordinary REF."""
    if text.lstrip().startswith("@") or (
        "/" not in text and text.partition(":")[0] not in (".", "..")
    ):
        return None
    parent, slash, last = text.rpartition("/")
    name, colon, ref = last.partition(":")
    if not colon or os.path.isdir(os.path.join(directory, text)):
        return workspace_at(os.path.join(directory, text)), None
    return workspace_at(os.path.join(directory, parent + slash + name)), ref or None


def workspace_at(path: str) -> Location:
    """The workspace with exactly this root."""
    with suppress(NotFound):
        place = location.find(path)
        if place.root == location.absolute(path):
            return place
    raise NotFound(
        f"{location.absolute(path)} is not the root of a workspace.",
        "`ckptfs workspaces` lists them. To compare only some paths, put them after `--`.",
    )
