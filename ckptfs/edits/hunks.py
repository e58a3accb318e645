"""The tracked edits that are still in a text, as hunks, and the text without some of them."""

from collections.abc import Sequence
from typing import NamedTuple

from ckptfs import lines
from ckptfs.edits.line import Line, joined, turn_of
from ckptfs.lines import Edit, Lines
from ckptfs.store.reviews import Credits


class TextHunk(NamedTuple):
    """The lines `new`, from the index `start` on, stand where tracked edits found `old`."""

    start: int
    old: list[Line]
    new: list[Line]
    by: Credits
    is_clash: bool
    is_layout: bool

    @property
    def end(self) -> int:
        return self.start + len(self.new)

    @property
    def old_text(self) -> Lines:
        return [line.text for line in self.old]

    @property
    def new_text(self) -> Lines:
        return [line.text for line in self.new]


def hunks_of(text: Sequence[Line], end: Line) -> list[TextHunk]:
    """Neighbouring edits are one hunk if a turn had a part in both. `end` follows the last line."""
    found: list[TextHunk] = []
    claimed: set[Line] = set()

    def add(index: int, old: list[Line], new: list[Line], by: Credits, mark: Line) -> None:
        old = [line for line in old if line not in claimed]
        claimed.update(old)
        last = found[-1] if found and found[-1].end == index else None
        if last and _belongs_to(last, by):
            last.old.extend(old)
            last.new.extend(new)
            flags = last.is_clash or mark.is_clash, last.is_layout and mark.is_layout
            if last.by is not by or flags != last[-2:]:
                found[-1] = TextHunk(*last[:3], joined(last.by, by), *flags)
        else:
            found.append(TextHunk(index, old, new, by, mark.is_clash, mark.is_layout))

    for index, line in enumerate([*text, end]):
        if line.missing:
            for removed in line.missed():
                add(index, [removed], [], removed.removed_by, removed)
        if line.by:
            add(index, line.originals(), [line], line.by, line)
    return [hunk for hunk in found if hunk.old_text != hunk.new_text]


def _belongs_to(hunk: TextHunk, by: Credits) -> bool:
    """A last line without an end can come back as it was only with nothing after it."""
    if hunk.by is by or (hunk.old and not hunk.old[-1].text.endswith(b"\n")):
        return True
    return not set(map(turn_of, hunk.by)).isdisjoint(map(turn_of, by))


def with_edits(text: Lines, edits: list[Edit]) -> bytes:
    """A last line that has no end gets one if it is no longer the last."""
    found = lines.applied(text, 0, len(text), edits)
    ending = b"\r\n" if any(line.endswith(b"\r\n") for line in found[:2]) else b"\n"
    ended = (line if line.endswith(b"\n") else line + ending for line in found[:-1])
    return b"".join([*ended, *found[-1:]])


_Chain = tuple[TextHunk, "_Chain"] | None
"""Hunks, last first, as a list that is cheap to extend in several ways."""


def undone_in(hunks: Sequence[TextHunk], old: Lines, new: Lines) -> list[TextHunk] | None:
    """The hunks whose undoing leads from one text to the other, if that is all that happened.

    Among repeated lines, a diff might put such an edit beside its hunk.
    """
    ways: dict[int, _Chain] = {0: None}
    done = 0
    for hunk in hunks:
        between, was, now = old[done : hunk.start], hunk.old_text, hunk.new_text
        further: dict[int, _Chain] = {}
        for at, chain in ways.items():
            start = at + len(between)
            if new[at:start] == between:
                if new[start : start + len(was)] == was:
                    further[start + len(was)] = hunk, chain
                if new[start : start + len(now)] == now:
                    further[start + len(now)] = chain
        ways, done = further, hunk.end
    at = len(new) - (len(old) - done)
    if at not in ways or new[at:] != old[done:]:
        return None
    found, link = [], ways[at]
    while link:
        found.append(link[0])
        link = link[1]
    return found[::-1]
