"""Which changes `explain` is asked about."""

from msgspec.structs import replace

from ckptfs.analysis.analyser import Analyser
from ckptfs.history.diff import own_edits
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.resolving import NOW, is_now, resolve, resolve_checkpoint, split_range, tree_at
from ckptfs.history.selection import Selected, Selection, select
from ckptfs.model import Checkpoint
from ckptfs.semantic.explain.results import Explanation
from ckptfs.store.row_ids import is_row_id


def explain(
    workspace: OpenWorkspace,
    a: str | int | None,
    b: str | int | None = None,
    asked: Selection | None = None,
) -> Explanation:
    asked = asked or Selection()
    if asked.has_options or asked.paths or (b is None and is_row_id(workspace.store, a)):
        if b is not None or is_now(workspace, a):
            a = "latest.." if b is None else f"{a or 'latest'}..{b}"
        elif a is None and not asked.has_options:
            a = _latest_change(workspace).id
        return explain_selected(workspace, select(workspace, replace(asked, ref=a)))
    if b is None and (ends := split_range(a)):
        a, b = ends[0], ends[1] or NOW
    if b is None and is_now(workspace, a):
        a, b = "latest", NOW
    if b is None:
        resolved = resolve(workspace, _latest_change(workspace).id if a is None else a)
        return workspace.part(Analyser).explainer().one(resolved)
    old = tree_at(workspace, "latest" if a in (None, "") else a)
    new = tree_at(workspace, b, is_end=True)
    return workspace.part(Analyser).explainer().between(old.point, new.point)


def explain_selected(workspace: OpenWorkspace, selected: Selected) -> Explanation:
    edits = own_edits(workspace, selected)
    found = workspace.part(Analyser).explainer().selected(selected, edits.comparison)
    found.notes += edits.notes
    return found


def _latest_change(workspace: OpenWorkspace) -> Checkpoint:
    """The end of a turn, or a save, often adds nothing to the checkpoint before it."""
    latest = resolve_checkpoint(workspace, "latest")
    return workspace.store.checkpoints.first_holding(latest.change) or latest
