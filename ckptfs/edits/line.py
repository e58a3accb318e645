"""A line of a file with what is known of it, and who is changing the file."""

from collections.abc import Iterable
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

from msgspec import Struct

from ckptfs.git.blame import Commit
from ckptfs.model import Run
from ckptfs.store.location import Location
from ckptfs.store.reviews import Credit, Credits


class Author(NamedTuple):
    change: int
    """The change that wrote the line, or that brought it into this workspace."""
    path: bytes
    """The file's name at that change."""
    run: Run | None = None
    """The command that wrote it. None if that was not seen, or retention dropped the record."""
    elsewhere: tuple[Location, int] | None = None
    """The workspace and change that `run` belongs to, for a line from a fork or a fork's origin."""
    commit: Commit | None = None


class Means(IntEnum):
    """How a version came about. The numbers are stored."""

    HAND = 0
    """Any program that was given the text to write."""
    GIT = 1
    UNDO = 2
    RESTORE = 3
    """A restore or a merge by ckptfs; also a version of which retention left no record."""


class Writer(NamedTuple):
    author: Author
    means: Means
    credit: Credits = ()
    """Set if the edit is tracked: an agent's in a review, a selected one in an undo."""
    turn: str = ""
    """The same for all that one agent does for one prompt, and empty for a person."""


class Line(Struct, eq=False):
    """A line lasts while it is absent from the file, so that it is the same one if it returns."""

    text: bytes
    author: Author
    number: int = 0
    """Where it was written, which tells two equal hunks of one command apart."""
    depth: int = -1
    """How deeply it was indented when it left, if that has meaning in its file."""
    is_present: bool = True
    means: Means = Means.HAND
    """How it last came or went."""
    by: Credits = ()
    """The tracked edits that put it here. A line with none is *settled*."""
    replaced: tuple["Line", ...] = ()
    """The settled lines that it stands in place of. Of several new lines, the first has them."""
    removed_by: Credits = ()
    """The tracked edits that took it out and put nothing in its place."""
    is_missed: bool = False
    """Whether that removal is why it is absent now, and not a checkout of another branch."""
    missing: tuple["Line", ...] = ()
    """The lines with `removed_by` that stand just before it, or did when it left."""
    host: "Line | None" = None
    """Of the lines that have this one in `missing`, the one that it stands before now."""
    is_layout: bool = False
    """Whether the tracked edits only reformatted."""
    is_moved: bool = False
    """Whether the tracked edits brought it from another place in the file."""
    is_clash: bool = False
    """Whether somebody else has changed the tracked edit, so that it cannot simply be reversed."""
    was_discarded: bool = False
    """Whether somebody took it out on purpose, and only git has brought it back since."""

    def settle(self) -> None:
        self.by = self.removed_by = self.replaced = ()
        self.is_layout = self.is_clash = self.is_moved = self.is_missed = False

    def hang(self, removed: Iterable["Line"]) -> None:
        self.missing = tuple(dict.fromkeys(removed))
        for line in self.missing:
            line.host = self

    def hung(self) -> list["Line"]:
        return [line for line in self.missing if line.host is self and line.removed_by]

    def missed(self) -> list["Line"]:
        """The lines that tracked edits have removed from just before this one."""
        return [line for line in self.hung() if line.is_missed and not line.is_present]

    def originals(self) -> list["Line"]:
        """What would stand here without the tracked edits."""
        return [line for line in self.replaced if not line.is_present] if self.by else [self]


def joined(*credits: Credits) -> Credits:
    """The newest edit of each turn, oldest first."""
    if len(distinct := set(credits) - {()}) <= 1:
        return next(iter(distinct), ())
    newest = {turn_of(each): each for each in sorted(chain(*distinct), key=_change)}
    return tuple(sorted(newest.values(), key=_change))


def turn_of(credit: Credit) -> tuple[str, str, int | None]:
    return credit.run.actor, credit.run.session, credit.turn


def _change(credit: Credit) -> int:
    return credit.change
