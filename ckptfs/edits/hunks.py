"""The tracked edits that are still in a text, as hunks, and the text without some of them."""

from collections.abc import Iterable, Sequence
from functools import cache

from ckptfs import lines
from ckptfs.edits import respelling
from ckptfs.edits.line import Line, Spelling, TurnKey, joined, texts_of, turn_of
from ckptfs.lines import Edit, Lines
from ckptfs.store.reviews import Credits


class TextHunk:
    """The lines `new`, from the index `start` on, stand where tracked edits found `old`."""

    def __init__(self, start: int) -> None:
        self.start = start
        self.old: list[Line] = []
        self.originals: list[tuple[list[Line], int]] = []
        """What `old` spells: each original line or whole statement, and in how many lines."""
        self.new: list[Line] = []
        self.lines: list[Line] = []
        """In order, all that have its marks: also those that tracked edits wrote and removed."""
        self.credits: set[Credits] = set()
        self.turns: set[TurnKey] = set()
        self.is_layout = True

    @property
    def end(self) -> int:
        return self.start + len(self.new)

    @property
    def number(self) -> int:
        """Tells it from an equal hunk of the same edit, wherever either has moved."""
        return (self.new or self.originals[0][0])[0].number

    @property
    def by(self) -> Credits:
        return joined(*self.credits)

    @property
    def is_clash(self) -> bool:
        return any(line.is_clash for line in self.lines)

    @property
    def old_text(self) -> Lines:
        return texts_of(self.old)

    @property
    def new_text(self) -> Lines:
        return texts_of(self.new)


def hunks_of(weave: Sequence[Line]) -> list[TextHunk]:
    """Neighbouring edits are one hunk if a turn had a part in both, or one fills a removal."""
    layouts = respelling.in_force([line for line in weave if line.is_original])
    turns_of = cache(lambda by: set(map(turn_of, by)))
    found: list[TextHunk] = []
    inside: Spelling | None = None
    index = 0
    for line in weave:
        layout = layouts.get(line)
        if line.is_missed or layout or (line.is_present and line.by):
            by = _credits(line, layout)
            hunk = found[-1] if inside else _hunk_for(found, index, line, turns_of(by))
            if by not in hunk.credits:
                hunk.credits.add(by)
                hunk.turns |= turns_of(by)
            _add(hunk, line, layout)
            if layout:
                inside = None if line is layout.lines[-1] else layout
        index += line.is_present
    return [hunk for hunk in found if hunk.old or hunk.new]


def _credits(line: Line, layout: Spelling | None) -> Credits:
    spelling = line.spelling if line.by else layout
    by = line.by + spelling.by if spelling else line.by
    return joined(by + line.removed_by[-1:] if line.is_missed else by)


def _hunk_for(found: list[TextHunk], index: int, line: Line, turns: set[TurnKey]) -> TextHunk:
    """The last hunk if an edit of these turns at this index is part of it, or else a new one."""
    while found and found[-1].end == index:
        last = found[-1]
        # Nothing can follow a last line that has no end, so it goes and comes with what would.
        is_unended = any(not t.text.endswith(b"\n") for t in (*last.old[-1:], *last.new[-1:]))
        fills_removal = line.by and last.old and not last.new
        if is_unended or fills_removal or not turns.isdisjoint(last.turns):
            return last
        if last.old or last.new:
            break
        found.pop()
    found.append(TextHunk(index))
    return found[-1]


def _add(hunk: TextHunk, line: Line, layout: Spelling | None) -> None:
    hunk.lines.append(line)
    if line.is_present:
        hunk.new.append(line)
    if layout is None and not line.by:
        hunk.old.append(line)
        hunk.originals.append(([line], 1))
    elif layout and line is layout.lines[0]:
        hunk.old += layout.was
        hunk.originals.append((layout.lines, len(layout.was)))
    if line.is_present == bool(line.by):
        hunk.is_layout &= line.text.isspace()


def end_removals(ended: Iterable[TextHunk]) -> None:
    for hunk in ended:
        for line in hunk.lines:
            line.is_missed = False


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
    ways: dict[int, _Chain] = {0: None} if hunks else {}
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
