"""The words of the history, as types. Paths are bytes, relative to the workspace root."""

import stat
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct

LOCAL = 0
"""The line that holds this workspace's own history."""
FIRST_COPY = 1
"""The change that holds the tree as it was when first mounted."""
CHECKPOINTS_DIR = b".checkpoints"
USER = "user"
OUTSIDE = "outside"
UNKNOWN = "unknown"

Progress = Callable[[dict[str, Any]], None]
"""Is told counts while long work goes on."""


class Point(NamedTuple):
    """The moment just after a change. Change 0 is the empty tree."""

    line: int
    change: int


class PathClass(StrEnum):
    NORMAL = "normal"
    QUIET = "quiet"
    REPOSITORY = "repository"
    SKIPPED = "skipped"


class NotKept(StrEnum):
    """Why the store lacks something that did exist."""

    SKIPPED = "skipped"
    TOO_LARGE = "too large"
    UNREADABLE = "unreadable"
    SPECIAL = "special file"
    READ_ERROR = "read error"
    NO_ROOM = "no room in the store"
    FAULT = "a fault in ckptfs"
    GAP = "gap"
    DROPPED = "dropped by retention"
    PURGED = "purged"
    LEFT_OUT = "left out"


class ChangeKind(StrEnum):
    ADDED = "added"
    MODIFIED = "modified"
    DELETED = "deleted"
    RENAMED = "renamed"
    TOUCHED = "touched"
    """Only the mtime, or whether the path is kept, changed."""
    FIRST_COPY = "first copy"


class Trigger(StrEnum):
    """Why a checkpoint was made."""

    MANUAL = "manual"
    FIRST_COPY = "first copy"
    UNMOUNT = "unmount"
    RECOVERED = "recovered"
    OUTSIDE = "outside"
    PROMPT = "prompt"
    TURN = "turn"
    COMPACT = "compact"
    RISKY = "risky"
    ACTOR = "actor"
    LINES = "lines"
    FILES = "files"
    CREATED = "created"
    DELETED = "deleted"
    BURST = "burst"
    IDLE = "idle"
    INTERVAL = "interval"
    BEFORE_RESTORE = "before restore"
    RESTORE = "restore"
    FORK = "fork"
    PURGE = "purge"
    CHANGE = "change"
    """Never stored: `show` presents one change as if it were a checkpoint."""


PROMPT_TRIGGERS = (Trigger.PROMPT, Trigger.TURN)
"""A summary of these quotes the conversation; any other may quote a command line."""


class Entry(NamedTuple):
    """A file, link or directory at one point. Hard links share a node."""

    node: int
    mode: int
    size: int
    mtime_ns: int
    content: bytes | None
    """Hash of the bytes or of the link's target; None for directories and what is not kept."""
    not_kept: str = ""

    @property
    def is_dir(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_symlink(self) -> bool:
        return stat.S_ISLNK(self.mode)

    def same_as(self, other: "Entry") -> bool:
        """Whether type, mode and bytes agree, whatever the node and mtime.

        Of versions whose bytes retention has dropped, only the size and mtime can tell.
        """
        return (
            self.mode == other.mode
            and self.content == other.content
            and self.not_kept == other.not_kept
            and (
                self.not_kept != NotKept.DROPPED
                or (self.size, self.mtime_ns) == (other.size, other.mtime_ns)
            )
        )


class Stamp(NamedTuple):
    """What tells, without reading a real file, that it is as it was."""

    size: int
    mtime_ns: int
    ctime_ns: int

    @property
    def of_content(self) -> tuple[int, int]:
        """The part that a rename, a link or a chmod leaves alone."""
        return self.size, self.mtime_ns


class Difference(NamedTuple):
    """One path whose entry is not identical in two trees."""

    path: bytes
    old: Entry | None
    new: Entry | None

    @property
    def is_material(self) -> bool:
        """False when only the mtime or the node differs."""
        return self.old is None or self.new is None or not self.old.same_as(self.new)


class Origin(Struct, frozen=True, array_like=True):
    """What a command's processes tell about where it came from."""

    started_ns: int = 0
    """This is 0 for a program that does one thing after another, such as the agent itself."""
    thread: str = ""
    task: str = ""
    """The environment gives the agent's own ids of the conversation and of the subagent."""
    is_main: bool = False
    """The environment shows that no subagent has started the command."""
    is_sandbox: bool = False


class Run(Struct, frozen=True, array_like=True):
    """One command as a person would recognise it, with all its child processes."""

    id: int
    """The time it was first seen, in nanoseconds, made unique."""
    actor: str
    command: str = ""
    session: str = ""
    process: str = ""
    """The agent's process, from which the recorder settles the session. It is not stored."""
    origin: Origin | None = None
    """The recorder settles the turn from this. It is not stored either."""

    @property
    def is_ours(self) -> bool:
        """Whether this is one of ckptfs's own commands, such as a restore."""
        return self.command.startswith(("ckptfs ", "ckptfs: "))


class Change(NamedTuple):
    id: int
    time_ns: int
    run: int
    kind: ChangeKind
    node: int
    path: bytes
    old_path: bytes | None
    """Set when the node came from another name, which includes a rename over a file."""
    path_class: PathClass
    is_dir: bool


class Attempt(NamedTuple):
    """A change that an agent was refused, and the pattern that guards its path."""

    action: str
    """This is `write`, `create`, `delete`, `move`, `replace`, `link`, or `change` of attributes."""
    path: bytes
    pattern: bytes


class Version(NamedTuple):
    """A path's entry from one change on; `entry` is None once it is deleted."""

    change: int
    kind: ChangeKind
    path: bytes
    old_path: bytes | None
    entry: Entry | None


class Checkpoint(Struct, kw_only=True):
    id: int = 0
    line: int = LOCAL
    uuid: str = ""
    change: int
    time_ns: int
    trigger: str
    """A `Trigger`; an import may bring any other word."""
    name: str | None = None
    message: str = ""
    summary: str = ""
    """What led here, in the words of a prompt or a rule; empty if the changes say it all."""
    session: str = ""
    actors: list[str] = []
    tags: list[str] = []
    details: dict[str, Any] = {}

    @property
    def point(self) -> Point:
        return Point(self.line, self.change)


def join(directory: bytes, name: bytes) -> bytes:
    return directory + b"/" + name if directory else name


def is_under(path: bytes | None, folder: bytes) -> bool:
    """True for the folder itself too."""
    return path is not None and (not folder or path == folder or path.startswith(folder + b"/"))


def parent_of(path: bytes) -> bytes:
    return path.rpartition(b"/")[0]


def ancestors(path: bytes) -> Iterator[bytes]:
    """Innermost first, without the root."""
    while path := path.rpartition(b"/")[0]:
        yield path


def same(first: Entry | None, second: Entry | None) -> bool:
    """Whether two entries agree in type, mode and bytes, or are both absent."""
    return first.same_as(second) if first and second else first is second
