"""What a restore, undo or merge did, or would do."""

from collections.abc import Callable

import xxhash
from msgspec import Struct, structs

from ckptfs.errors import Refused
from ckptfs.history.results import ChangedPath
from ckptfs.restore.plan import Conflict, LeftAlone


class Outcome(Struct, kw_only=True):
    before: int | None = None
    """The checkpoint of the state before; None for a preview, or if conflicts stopped it."""
    after: int | None = None
    """The checkpoint that holds the changes; None if there were none."""
    row: str | None = None
    """The id of its own row in the log; None if there were no changes."""
    applied: bool = False
    blocked: bool = False
    """Whether some of what was asked for remains to be done, and none of it can be."""
    scope: str = ""
    changes: list[ChangedPath] = []
    repositories: list[str] = []
    """The repositories' own folders, such as `.git`, in which some of the changes lie."""
    conflicts: list[Conflict] = []
    left_alone: list[LeftAlone] = []
    warnings: list[str] = []
    git: list[str] = []
    """What an undo does to repositories, and what only `--git` would, in sentences."""
    patch: str | None = None
    """On request, the changes in git's format, without `.git` and the bytes of binary files."""
    reverse: str | None = None
    """The command that takes this back."""
    resume: str | None = None
    """The command that resumes the restored conversation."""


def preview_or_confirm(
    action: Callable[[], Outcome], preview: Outcome, plan: str | None
) -> dict[str, object]:
    """Without a `plan`, return the preview and its plan. With one, do only what was shown."""
    shown = ascii((preview.scope, preview.changes, preview.conflicts, preview.patch))
    current = xxhash.xxh3_64_hexdigest(shown.encode())
    if plan is None:
        return structs.asdict(preview) | {"plan": current}
    if plan != current:
        raise Refused(
            "The workspace has changed since the preview. Nothing was done.",
            "Check a new preview, then confirm again.",
        )
    return structs.asdict(action())
