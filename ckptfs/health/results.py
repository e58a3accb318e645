"""What `status` answers."""

from typing import Any

from msgspec import Struct

from ckptfs.backup.standing import Standing


class Unkept(Struct):
    path: str
    reason: str


class Large(Struct):
    """A file, or a folder with a slash at its end, whose old copies take much of the room."""

    path: str
    bytes: int
    ignore: str | None
    """The line in the top `.ckptignore` that would stop it from being kept, if that is wise."""


class Status(Struct, kw_only=True):
    root: str
    store: str
    store_bytes: int
    mounted: bool
    protected: bool
    baseline_done: bool
    progress: dict[str, int]
    latest: int | None
    undo_since: str | None = None
    """Each turn and command since this time can be undone by itself."""
    restore_since: str | None = None
    """The time of the oldest checkpoint."""
    largest: list[Large] = []
    backup: Standing | None = None
    forked_from: str | None
    guards: list[str] = []
    """The patterns of the paths that no agent may change."""
    pending: list[str]
    problems: list[str]
    """Why the workspace is not protected. They head `warnings` too."""
    warnings: list[str]
    not_kept: list[Unkept]
    pids: dict[str, int | None]
    counters: dict[str, Any]
    timings: dict[str, Any]
