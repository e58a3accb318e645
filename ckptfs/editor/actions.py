"""Changing files from the editor: only as previewed, and never under an unsaved buffer."""

import os
from functools import partial
from typing import Any

from ckptfs.errors import Refused
from ckptfs.restore.outcome import Outcome, preview_or_confirm
from ckptfs.store.location import is_within
from ckptfs.wording import name_some
from ckptfs.workspace import Workspace

_ACTIONS: dict[str, Any] = {
    "restore": Workspace.restore,
    "undo": Workspace.undo,
    "review_undo": Workspace.review_undo,
}


def act(
    workspace: Workspace,
    action: str,
    options: dict[str, Any],
    unsaved: list[str],
    plan: str | None = None,
) -> dict[str, object]:
    """Preview an action, or carry out the `plan` of a preview. `unsaved` holds absolute paths."""
    run = partial(_ACTIONS[action], workspace, **options)
    outcome: Outcome = run(dry_run=True)
    touched = [
        os.path.join(workspace.root, path)
        for change in outcome.changes
        for path in filter(None, (change.path, change.old_path))
    ]
    buffers = map(os.path.realpath, unsaved)
    if at_risk := [b for b in buffers if any(is_within(b, path) for path in touched)]:
        names = name_some(os.path.relpath(path, workspace.root) for path in at_risk)
        raise Refused(
            f"Nothing was changed: there are unsaved edits in {names}.",
            "Save or revert them, then try again.",
        )
    return preview_or_confirm(run, outcome, plan)
