"""What a plan is made of."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from msgspec import Struct, field

from ckptfs.git.copies import Copy
from ckptfs.git.folders import FindRepository, system_of
from ckptfs.history.results import ChangedPath
from ckptfs.model import Entry, join
from ckptfs.store.contents import Contents


class PlanStep(NamedTuple):
    """One system call's worth of change. A folder never becomes a file, or the reverse, in one."""

    path: bytes
    old: Entry | None
    new: Entry | None
    moved_from: bytes | None = None
    link_to: bytes | None = None
    """A path that has the new content by this step, and whose inode is to be shared."""

    @property
    def needs_content(self) -> bool:
        writes = self.new is not None and not self.new.is_dir
        return writes and self.moved_from is None and self.link_to is None

    @property
    def creates(self) -> bool:
        """Whether it makes a new inode at a free name."""
        return self.old is None and self.link_to is None


GIT_IGNORED = "git-ignored"
"""The reason for leaving a file alone that naming it, or `--all`, overrides."""


class LeftAlone(Struct, frozen=True):
    path: str
    reason: str
    hint: str = ""
    """The next step, as a sentence. It is empty for what nobody asked to change."""


class Goal(NamedTuple):
    """What was asked of one file, whatever the plan then makes of it."""

    path: bytes
    """Where the file is, or last was."""
    target: bytes
    spans: list[tuple[Entry | None, Entry | None]]
    """Each unbroken series of edits that is to go, oldest first: the file with it, and without."""
    earlier: str = ""
    """A REF at which the file was without them."""
    names: tuple[bytes, ...] = ()
    """The names that the file has had since the first of them, which a branch may still use."""
    is_gone: bool = False
    """Whether the file has been deleted, so that one at `path` is another."""

    @property
    def wanted(self) -> Entry | None:
        return self.spans[0][1]

    @property
    def unwanted(self) -> Entry | None:
        return self.spans[-1][0]


class Conflict(Struct, frozen=True):
    path: str
    reason: str
    line: int | None = None
    """The line's number in the file as it was when the plan was made."""


class Plan(Struct, kw_only=True):
    contents: Contents
    find_repository: FindRepository
    steps: list[PlanStep] = field(default_factory=list)
    moved: dict[bytes, bytes] = field(default_factory=dict)
    """Maps the new path of each file that a move takes along to its present path."""
    changes: list[ChangedPath] = field(default_factory=list)
    left_alone: list[LeftAlone] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    accept_conflicts: bool = False
    warnings: list[str] = field(default_factory=list)
    git: list[str] = field(default_factory=list)
    git_remains: bool = False
    """Whether `git` or `warnings` name something in a repository that does not go back."""
    goals: list[Goal] = field(default_factory=list)
    copies_in_git: Callable[[bytes], Iterable[Copy]] = lambda path: ()
    """Gives a file as other branches and stashes have it, where an edit may live on."""
    cousins: Callable[[bytes], Iterable[tuple[bytes, Entry | None, Entry | None]]] = lambda path: ()
    """Gives a file's path in each other checkout, with what that held before the edits, and now."""
    scope: str = ""
    """What the plan covers, in words."""
    details: dict[str, Any] = field(default_factory=dict)
    """The details to keep with the checkpoint that holds the plan's changes."""


def batches(steps: list[PlanStep]) -> Iterator[range]:
    """Group the steps' numbers: a new folder goes with the steps that fill it, others go singly."""
    start = 0
    while start < len(steps):
        first, end = steps[start], start + 1
        if first.creates and not first.needs_content:
            inside = first.path + b"/"
            while end < len(steps) and steps[end].creates and steps[end].path.startswith(inside):
                end += 1
        yield range(start, end)
        start = end


def is_gone(repository: bytes, look_up: Callable[[bytes], Entry | None]) -> bool:
    """A git folder without HEAD is no repository any more."""
    entry = look_up(repository)
    is_git = system_of(repository) == "git"
    return entry is None or (is_git and entry.is_dir and look_up(join(repository, b"HEAD")) is None)
