"""What the coming and going of lines does to their marks.

The *original* lines of the weave, in its order, are the text as it would be without the tracked
edits. A tracked edit keeps that text as it is. Anybody else's edit changes it too.
"""

from typing import NamedTuple

from ckptfs.edits.formatting import key_of
from ckptfs.edits.hunks import TextHunk, end_removals
from ckptfs.edits.line import Line, Means, Writer, is_same_turn, joined
from ckptfs.edits.weave import Weaving, replaced_by
from ckptfs.lines import Lines, comparable, kept_lines
from ckptfs.store.reviews import Credits


class Replacement(NamedTuple):
    """The present lines from `start` up to `end` give way to `new`, which may hold some of them."""

    start: int
    end: int
    new: list[Line]


class Donor(NamedTuple):
    """Another copy of the file that a version may have its lines from: a draft, a fork's, a
    worktree's.
    """

    lines: dict[int, Line]
    """By its index in the version, each line that the other copy has too."""
    removed: dict[bytes, Credits] | None = None
    """By key, the lines that tracked edits took out of that copy. None for a draft."""


def present_in(theirs: list[Line], text: Lines) -> dict[int, Line]:
    """By index, those lines of a text that stand in the same order among another's."""
    ended = (line.text.removesuffix(b"\n") + b"\n" for line in theirs)
    kept = kept_lines(comparable(b"".join(ended)), comparable(b"".join(text)))
    return {index: theirs[source] for index, source in enumerate(kept) if source >= 0}


class Marking:
    """One writer's replacements in `lines`. `fresh` has each new line, with the donor's like it."""

    def __init__(
        self,
        lines: list[Line],
        weaving: Weaving,
        writer: Writer,
        fresh: dict[Line, Line | None],
        finds_clashes: bool,
    ) -> None:
        self._lines, self._weaving, self._writer, self._fresh = lines, weaving, writer, fresh
        self._finds_clashes = finds_clashes
        self._is_by_hand = writer.means is Means.HAND
        self._withdrawn: set[Line] = set()
        self._restored: set[Line] = set()
        """The marked lines that went and came, with which the removals that they made do too."""
        self._clashing: set[Line] = set()

    def apply(self, replacements: list[Replacement], donor: Donor | None) -> list[Line]:
        """Returns the weave. A replacement's lines may be exchanged for copies."""
        for each in replacements:
            self._place(each)
        if not self._writer.credit:
            self._weaving.take_removals_along()
        staying = {line for each in replacements for line in each.new if line.is_present}
        for start, end, new in replacements:
            gone = [line for line in self._lines[start:end] if line not in staying]
            come = [line for line in new if line not in staying]
            if self._writer.credit:
                self._write(gone, come)
            else:
                self._change(gone, come)
                self._meet_hunks(gone, come, start, end)
                if donor:
                    self._take_from(donor, gone, come)
        return self._weaving.result()

    def settle_removals(self, weave: list[Line], before: list[TextHunk]) -> None:
        """A removal comes and goes with the lines that were written in its place."""
        if self._is_by_hand and not self._finds_clashes:
            end_removals(h for h in before if h.new and not any(t.is_present for t in h.new))
        for line in replaced_by(weave, self._withdrawn) if self._withdrawn else ():
            line.is_missed = False
        for line in replaced_by(weave, self._restored) if self._restored else ():
            line.is_missed, line.is_clash = True, line.is_clash and bool(line.by)
        for line in replaced_by(weave, self._clashing) if self._clashing else ():
            line.is_clash = True

    def forget_redone_removals(self, cut: set[Line]) -> None:
        """A line that a person deletes is their removal, whoever had removed it before."""
        for line in cut if self._is_by_hand else ():
            if not (line.is_present or line.is_missed):
                line.removed_by = ()

    def _place(self, replacement: Replacement) -> None:
        """A line that a tracked edit moves is missed at its old place, so a copy takes the new."""
        places, new = self._weaving.in_order(*replacement), replacement.new
        for index, line in enumerate(new if self._writer.credit else ()):
            if (line.is_present or line.is_missed) and line not in places:
                new[index] = Line(line.text, line.author, line.number, is_present=False)
        self._weaving.put(*replacement, places)

    def _write(self, gone: list[Line], come: list[Line]) -> None:
        """A tracked edit. What a turn first does and then takes back leaves no mark."""
        credit = self._writer.credit
        from_git = set(filter(self._was_only_taken_by_git, come))
        for line in come:
            is_away = line.is_missed or line.means is Means.GIT
            taken_by, line.returned_by = line.returned_by, ()
            if is_away and is_same_turn(line.removed_by, credit):
                line.was_taken_back = True
            elif line.is_missed or line in from_git:
                line.returned_by = () if is_same_turn(taken_by, credit) else credit
            else:
                line.by += credit
                line.returned_by = () if line in self._fresh and self._is_by_hand else credit
            self._arrive(line, Means.GIT if line in from_git else self._writer.means)
        self._restored |= from_git
        for line in gone:
            means, is_lent = self._writer.means, line.means is Means.GIT and not self._finds_clashes
            returned_by, line.returned_by = line.returned_by, ()
            if not is_same_turn(returned_by, credit):
                if from_git and is_lent:  # It stood in for those lines only while git had them.
                    means, line.returned_by = Means.GIT, credit
                    self._withdrawn.add(line)
                else:
                    line.remove(credit)
            elif line.by[-1:] == returned_by[-1:]:
                line.by, line.was_discarded = line.by[:-1], True
            elif is_lent:
                means = Means.GIT
                self._withdrawn.add(line)
            else:
                line.is_missed = True
            line.is_present, line.means = False, means

    def _was_only_taken_by_git(self, line: Line) -> bool:
        """Putting such a line back is moving it, so there is nothing to review."""
        is_lent = line.means is Means.GIT and not (line.is_missed or line.was_discarded)
        return is_lent and (bool(line.by) or not self._finds_clashes)

    def _arrive(self, line: Line, means: Means) -> None:
        line.is_present, line.is_missed, line.means = True, False, means
        line.is_clash &= bool(line.by)
        line.was_discarded &= means not in (Means.HAND, Means.UNDO)

    def _change(self, gone: list[Line], come: list[Line]) -> None:
        """An edit that is not tracked. A person who redoes what was undone makes it their own."""
        means = self._writer.means
        for line in (*gone, *come):
            if line.returned_by[-1:] != line.by[-1:]:  # Its round trip is interrupted.
                line.returned_by = ()
        for line in gone:
            if self._is_by_hand and line.means is Means.UNDO:
                line.removed_by = ()
            line.is_missed = bool(line.removed_by) and not (self._is_by_hand or line.was_taken_back)
            line.was_discarded |= self._is_by_hand or (means is Means.UNDO and bool(line.by))
            line.is_present, line.means = False, means
        for line in come:
            if self._is_by_hand and line.by and line.means is Means.UNDO:
                line.settle()
            self._arrive(line, means)
        self._restored.update(line for line in come if line.by)

    def _meet_hunks(self, gone: list[Line], come: list[Line], start: int, end: int) -> None:
        """An edit that is not tracked takes the place of tracked ones, or clashes with them."""
        below = joined(*(line.by for line in self._lines[end : end + 1]))
        above = joined(*(line.by for line in gone[-1:] or self._lines[max(start - 1, 0) : start]))
        removed = [line for line in self._weaving.around(end, end) if line.is_missed]
        goes_on = bool(above and below) and not removed
        fresh = [line for line in come if line in self._fresh and not self._fresh[line]]
        written = [line for line in fresh if not _is_blank(line)]
        met = joined(*(line.by for line in gone if not _is_blank(line)))
        if self._is_by_hand and not gone and goes_on:
            met = below
            for line in fresh if all(map(_is_blank, come)) else ():
                line.by = below  # A formatter's blank line does not cut a hunk in two.
        elif self._is_by_hand and not (gone or below):
            met = joined(*(line.removed_by[-1:] for line in removed if not line.by))
        if self._finds_clashes and met and (written or (gone and self._is_by_hand)):
            for line in written:
                line.by, line.is_clash = met, True
            self._clashing.update(() if goes_on else gone)
        elif not (goes_on and above == below):
            self._withdrawn.update(line for line in gone if line.by and not line.is_missed)

    def _take_from(self, donor: Donor, gone: list[Line], come: list[Line]) -> None:
        """What tracked edits did to the other copy, they have now done to this one."""
        marked = {
            line: theirs.by for line in come if (theirs := self._fresh.get(line)) and theirs.by
        }
        for line, by in marked.items():
            line.by = by
        in_draft = joined(*marked.values())
        for line in gone:
            by = in_draft if donor.removed is None else donor.removed.get(key_of(line.text), ())
            if by:
                line.remove(by)
                self._withdrawn.discard(line)


def _is_blank(line: Line) -> bool:
    return line.text.isspace()
