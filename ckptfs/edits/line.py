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

TurnKey = tuple[str, str, int | None]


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
    removed_by: Credits = ()
    """The tracked edits that have ever taken it out."""
    is_missed: bool = False
    """Whether the last of those is why it is absent now, and not a checkout of another branch."""
    was_taken_back: bool = False
    """Whether the turn that last removed it put it back, so that its absence is no sign of that."""
    missed_in: int = 0
    """One bit for each remembered version, set if `is_missed` held in it."""
    returned_by: Credits = ()
    """The tracked edit that put it here without writing it, or took it out without removing it."""
    is_clash: bool = False
    """Whether somebody else has changed the tracked edit, so that it cannot simply be reversed."""
    was_discarded: bool = False
    """Whether somebody took it out on purpose, and only git has brought it back since."""
    set_aside_in: bytes = b""
    """The hash of the version that held or missed it when another file took that one's name."""
    spelling: "Spelling | None" = None

    @property
    def is_original(self) -> bool:
        """Whether the text would have this line without the tracked edits."""
        return (self.is_present or self.is_missed) and not self.by

    def remove(self, by: Credits) -> None:
        self.removed_by, self.is_missed, self.was_taken_back = self.removed_by + by, True, False

    def settle(self) -> None:
        self.by = self.removed_by = self.returned_by = ()
        self.is_missed = self.is_clash = False


class Spelling(Struct, eq=False):
    """One way in which a statement has been formatted. A line is in at most one."""

    lines: list[Line]
    statement: list["Spelling"]
    """All spellings of the statement. The last is the latest, whose lines hold its marks."""
    by: Credits = ()
    """The tracked edits that formatted it so."""
    was: list[Line] = []
    """How it would be spelt without them."""
    touched_by: Credits = ()
    """The tracked edit that last went back to this spelling, or left it."""


def texts_of(lines: Iterable[Line]) -> list[bytes]:
    return [line.text for line in lines]


def joined(*credits: Credits) -> Credits:
    """The newest edit of each turn, oldest first."""
    if len(credits) == 1 and len(credits[0]) <= 1:
        return credits[0]
    newest = {turn_of(each): each for each in sorted(chain(*set(credits)), key=_change)}
    return tuple(sorted(newest.values(), key=_change))


def turn_of(credit: Credit) -> TurnKey:
    return credit.run.actor, credit.run.session, credit.turn


def is_same_turn(one: Credits, other: Credits) -> bool:
    """Whether the newest edits of both are there, and of one turn."""
    return bool(one and other) and turn_of(one[-1]) == turn_of(other[-1])


def _change(credit: Credit) -> int:
    return credit.change
