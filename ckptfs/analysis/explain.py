"""Which changes `explain` is asked about."""

from msgspec.structs import replace

from ckptfs.analysis.analyser import analyser_for
from ckptfs.analysis.destroyed import add_losses
from ckptfs.history.diff import Diff, own_edits
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.resolving import NOW, is_now, resolve, resolve_checkpoint, split_range, tree_at
from ckptfs.history.selection import Selected, Selection, select
from ckptfs.history.standing import standing
from ckptfs.model import LOCAL, Checkpoint
from ckptfs.semantic.explain.results import Explanation
from ckptfs.store import refs
from ckptfs.store.row_ids import is_row_id


def explain(
    workspace: OpenWorkspace,
    a: str | int | None,
    b: str | int | None = None,
    asked: Selection | None = None,
    *,
    losses: bool = False,
) -> Explanation:
    """`losses` name git-ignored files, so they stay out of commit messages and bundles."""
    found, selected = _explain(workspace, a, b, asked or Selection())
    if losses and selected:
        add_losses(workspace, found, selected)
    return found


def _explain(
    workspace: OpenWorkspace, a: str | int | None, b: str | int | None, asked: Selection
) -> tuple[Explanation, Selected | None]:
    """The selection is None for imported history, which has no commands."""
    if asked.has_options or asked.paths or (b is None and is_row_id(workspace.store, a)):
        if b is not None or is_now(workspace, a):
            a = "latest.." if b is None else f"{a or 'latest'}..{b}"
        elif a is None and not asked.has_options:
            a = _latest_change(workspace).id
        selected = select(workspace, replace(asked, ref=a))
        return explain_selected(workspace, selected), selected
    if b is None and (ends := split_range(a)):
        a, b = ends[0], ends[1] or NOW
    if b is None and is_now(workspace, a):
        a, b = "latest", NOW
    explainer = analyser_for(workspace).explainer()
    if b is None:
        resolved = resolve(workspace, _latest_change(workspace).id if a is None else a)
        found, new = explainer.one(resolved), resolved.point
        old = refs.before(workspace.store, resolved) if new.line == LOCAL else new
    else:
        old = tree_at(workspace, "latest" if a in (None, "") else a).point
        new = tree_at(workspace, b, is_end=True).point
        if old.line == new.line == LOCAL and old <= new and standing(workspace):
            selected = select(workspace, Selection(f"v{old.change}..v{new.change}"))
            return explain_selected(workspace, selected), selected
        found = explainer.between(old, new)
    is_local = old.line == new.line == LOCAL
    return found, Selected(workspace.store, old.change, new.change) if is_local else None


def explain_selected(workspace: OpenWorkspace, selected: Selected) -> Explanation:
    return explain_edits(workspace, selected, own_edits(workspace, selected))


def explain_edits(workspace: OpenWorkspace, selected: Selected, edits: Diff) -> Explanation:
    analyser = analyser_for(workspace, (change.path for change in edits.comparison.changes))
    found = analyser.explainer().selected(selected, edits.comparison)
    found.notes += edits.notes
    return found


def _latest_change(workspace: OpenWorkspace) -> Checkpoint:
    """The end of a turn, or a save, often adds nothing to the checkpoint before it."""
    latest = resolve_checkpoint(workspace, "latest")
    return workspace.store.checkpoints.first_holding(latest.change) or latest
