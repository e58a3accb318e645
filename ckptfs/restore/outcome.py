"""What a restore, undo or merge did, or would do."""

from msgspec import Struct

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
