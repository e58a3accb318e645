"""Preview, then confirm: the one way in which the page and the editor change files."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import xxhash
from msgspec.structs import asdict

from ckptfs.edits.files import FileChange
from ckptfs.errors import Refused
from ckptfs.restore.outcome import Outcome
from ckptfs.restore.plan import Conflict, Plan
from ckptfs.restore.preview import changes_of, inspecting, patch_of
from ckptfs.store.location import is_within
from ckptfs.store.tree import Tree
from ckptfs.wording import name_some
from ckptfs.workspace import Workspace

ACTIONS: dict[str, Callable[..., Outcome]] = {
    "restore": Workspace.restore,
    "restore_version": Workspace.restore_version,
    "undo": Workspace.undo,
    "review_undo": Workspace.review_undo,
}


def act(
    workspace: Workspace,
    action: str,
    options: dict[str, Any],
    plan: str | None = None,
    unsaved: Sequence[str] = (),
    most_patched: int | None = None,
) -> dict[str, Any]:
    """Preview an action, or carry it out if it would still do what the preview with `plan` said.

    `unsaved` holds the absolute paths of an editor's buffers, which must not change underneath.
    The option `patch` asks for the patch, unless more than `most_patched` paths would change.
    """
    options = dict(options)
    wants_patch = options.pop("patch", False)
    found: dict[str, Any] = {"plan": ""}

    def inspect(made: Plan, now: Tree) -> None:
        _check_buffers(workspace.root, made, unsaved)
        files = changes_of(made, now)
        found["plan"] = _digest(made, files)
        if plan not in (None, found["plan"]):
            raise Refused(
                "The workspace has changed since the preview. Nothing was done.",
                "Check a new preview, then confirm again.",
            )
        changed = {os.fsdecode(file.old_path or file.path) for file in files if _is_edited(file)}
        has_markers = bool(options.get("markers"))
        found["conflicts"] = [
            asdict(each) | {"result": _result(each, changed, has_markers)}
            for each in made.conflicts
        ]
        if wants_patch and (most_patched is None or len(made.changes) <= most_patched):
            found["patch"] = patch_of(made, now)

    with inspecting(inspect):
        return asdict(ACTIONS[action](workspace, **options, dry_run=plan is None)) | found


def _digest(plan: Plan, files: list[FileChange]) -> str:
    """The bytes in repositories are left out, as any `git status` may rewrite the index."""
    versions = [side and (side.content, side.mode) for f in files for side in (f.old, f.new)]
    shown = ascii((plan.scope, plan.changes, plan.conflicts, versions))
    return xxhash.xxh3_64_hexdigest(shown.encode())


def _is_edited(file: FileChange) -> bool:
    return not (file.old and file.new and file.old.same_as(file.new))


def _result(conflict: Conflict, changed: set[str], has_markers: bool) -> str:
    """Say what becomes of a file with a conflict, if the plan goes ahead."""
    if conflict.line is None or conflict.path not in changed:
        return "skipped"
    return "markers" if has_markers else "partly"


def _check_buffers(root: str, plan: Plan, unsaved: Sequence[str]) -> None:
    touched = [
        os.path.join(root, path)
        for change in plan.changes
        for path in filter(None, (change.path, change.old_path))
    ]
    buffers = map(os.path.realpath, unsaved)
    if at_risk := [b for b in buffers if any(is_within(b, path) for path in touched)]:
        names = name_some(os.path.relpath(path, root) for path in at_risk)
        raise Refused(
            f"Nothing was changed: there are unsaved edits in {names}.",
            "Save or revert them, then try again.",
        )
