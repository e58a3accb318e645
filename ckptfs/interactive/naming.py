"""Naming a checkpoint, in such a way that no name is lost which the person has not seen."""

from ckptfs.history.results import Saved
from ckptfs.workspace import Workspace


def name_of(workspace: Workspace, ref: str | int) -> str | None:
    return workspace.locate(ref).name


def rename(workspace: Workspace, ref: str | int, name: str | None, former: str | None) -> Saved:
    """Replace the name `former`, or refuse if the checkpoint has another by now."""
    return workspace.name(ref, (name or "").strip() or None, expect=former or "")
