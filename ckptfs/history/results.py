"""What reading, saving and mounting return. The fields are the keys of `--json`."""

from typing import Any

from msgspec import Struct

FIRST_BAD = "first bad"
"""The verdict of a bisect on the checkpoint that it found, and on the rows that led to it."""


class Saved(Struct):
    id: int
    name: str | None


class Located(Struct):
    ref: str
    """The REF, as `pin` gives it."""
    change: int
    """This number orders the points of one line."""
    earlier: str | None
    """The nearest checkpoint at or before the point. `later` is the nearest at or after it."""
    later: str | None
    name: str | None = None
    """The name of the checkpoint, if the REF is one that has a name."""


class Logged(Struct, kw_only=True):
    """The fields that a checkpoint's entry and a row of the log for people both have."""

    title: str
    """What was done, on one line: a quoted prompt or message, or the commands."""
    changed: str = ""
    """What changed, in words such as `+ login, ~ Cart.total` or `-7 files`."""
    counts: dict[str, int] = {}
    """Normal files added, modified, deleted and renamed; then quiet and repository ones."""
    session: str | None = None
    name: str | None = None
    tags: list[str] = []
    verdict: str | None = None
    """What `bisect` found."""


class LogEntry(Logged, kw_only=True):
    id: int | None
    """The id is None when `show` is given a change or a time."""
    ref: str
    time: str
    trigger: str
    actors: list[str]
    summary: str
    """The prompt or message; failing those, `title` and `changed` together."""
    commands: list[str]
    message: str = ""
    details: dict[str, Any]


class ChangedPath(Struct):
    path: str
    change: str
    old_path: str | None = None


class FileDiff(ChangedPath, kw_only=True):
    type: str
    """`file`, `link` or `directory`."""
    old_mode: str | None
    mode: str | None
    old_size: int | None
    size: int | None
    not_kept: str | None
    added: int | None = None
    """Lines are counted on request, and only for text."""
    removed: int | None = None


class Shown(LogEntry, kw_only=True):
    files: int
    """`files` and `bytes` count the whole tree."""
    bytes: int
    branch: str | None
    head: str | None
    previous: str
    """The REF from which `changes` start."""
    changes: list[FileDiff]


class FileVersion(Struct, kw_only=True):
    ref: str
    row: str | None
    """The id of the row of the log that made the version."""
    time: str | None
    """The time, actor and command are None where retention has dropped the record."""
    actor: str | None
    command: str | None
    change: str
    path: str
    old_path: str | None
    session: str | None
    checkpoint: int | None
    """The first checkpoint made at or after this version."""
    size: int | None
    not_kept: str | None


class DeletedFolder(FileVersion, kw_only=True):
    files: int
    """How many files the command deleted in it."""


class TreeEntry(Struct, kw_only=True):
    path: str
    type: str
    mode: str
    size: int
    time: str
    not_kept: str | None


class Setting(Struct):
    key: str
    value: Any
    """Sizes are bytes and durations seconds."""
    text: str
    default: str
    choices: list[str]


class ProcessInfo(Struct):
    pid: int
    name: str


class MountResult(Struct, kw_only=True):
    root: str
    store: str
    already: bool
    standing: list[ProcessInfo]
    """The processes that still see the folder underneath, until they `cd .`."""
    unit: str | None
    warnings: list[str]
    advice: list[str]


class UnmountResult(Struct, kw_only=True):
    root: str
    already: bool
    standing: list[ProcessInfo]
    unit: str | None
    """The systemd unit that is still installed."""


class Check(Struct):
    name: str
    ok: bool
    detail: str
    hint: str = ""
