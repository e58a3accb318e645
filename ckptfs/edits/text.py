"""Following each line of one text file from version to version. Blame, review and undo all do so.

A line of a new version is one of four things, tried in this order: unchanged; come back to where
it was; a reformatting of lines that were there; come back to another place, or brought from
another copy of the file. Only what is left was written.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ckptfs.edits import hunks, indentation
from ckptfs.edits.absent_lines import Absent, AbsentLines, Returns, neighbours
from ckptfs.edits.formatting import Formatting, has_word, key_of
from ckptfs.edits.hunks import TextHunk
from ckptfs.edits.line import Author, Line, Means, Writer, joined
from ckptfs.edits.marking import Marking, Piece
from ckptfs.lines import Edit, Lines, comparable, kept_lines
from ckptfs.store.reviews import Credits

NOBODY = Author(0, b"")
_MOST_VERSIONS_REMEMBERED = 32


class Donor(NamedTuple):
    """Another copy of the file that a version may have its lines from: a draft, or a fork's."""

    lines: list[Line]
    removed: dict[bytes, Credits] | None = None
    """By key, the lines that tracked edits took out of a fork. None for a draft."""


class TrackedText:
    """With `finds_clashes`, others' edits to tracked lines are marked, and do not settle them."""

    def __init__(self, *, finds_clashes: bool = False) -> None:
        self.finds_clashes = finds_clashes
        self.lines: list[Line] = []
        self.text: Lines = []
        self.end = Line(b"", NOBODY)
        """Stands after the last line, for what was removed there."""
        self.absent = AbsentLines()
        self.removals: dict[Line, None] = {}
        """The lines that have `removed_by`."""
        self.removals_in: dict[bytes, list[int]] = {}
        """For the contents of recent versions, the changes whose removals were in force."""
        self.turn = ""
        self.put_back: set[Line] = set()
        """The lines that came back in `turn`, the last in which the file changed."""
        self.taken_out: set[Line] = set()
        """Those that were there when it began, and that it took out."""
        self.borrowed: set[Line] = set()
        """Those that git had taken out before it, and that it put back by hand."""
        self.was_reindented = False
        self.has_marks = False
        """False only if no tracked edit has left a mark on any line, present or absent."""

    def hunks(self) -> list[TextHunk]:
        found = hunks.hunks_of(self.lines, self.end) if self.has_marks else []
        return [] if found and self.without(found) == b"".join(self.text) else found

    def undoing(self, chosen: list[TextHunk]) -> list[Edit]:
        """One edit for each of these hunks, which takes it out."""
        if self.was_reindented:
            return indentation.reindented(self.text, chosen)
        return [Edit(hunk.start, hunk.end, hunk.old_text) for hunk in chosen]

    def without(self, chosen: list[TextHunk]) -> bytes:
        return hunks.with_edits(self.text, self.undoing(chosen))

    def take(
        self, path: bytes, text: Lines, content: bytes, writer: Writer, donor: Donor | None = None
    ) -> None:
        """Go on to the next version, whose bytes have the hash `content`."""
        if writer.turn != self.turn:
            self.turn, self.put_back, self.taken_out, self.borrowed = (
                writer.turn,
                set(),
                set(),
                set(),
            )
        returns = Returns(self.absent, text, writer.means)
        formatting = Formatting(path, self.text, text)
        pieces = self._undone_hunks(text, returns)
        is_exact = pieces is not None
        if pieces is None:
            pieces = list(self._pieces(formatting, returns))
        leaving = [(at, self.lines[at]) for p in pieces for at in range(p.start, p.end)]
        self.absent.add(Absent(line, *neighbours(self.text, at)) for at, line in leaving[::-1])
        if formatting.indentation_counts and leaving and (writer.credit or self.has_marks):
            depths = list(indentation.depths(self.text))
            for at, line in leaving:
                line.depth = depths[at]
        plain = [piece for piece in pieces if not piece.is_reformatted]
        cut = {line for piece in plain for line in self.lines[piece.start : piece.end]}
        self.absent.just_left |= cut
        returns.exclude(line for _, line in leaving if line not in cut)
        arriving = [at for p in plain for at in range(p.new_start, p.new_end)]
        unknown = [at for at in arriving if at not in returns.found]
        returns.anywhere(unknown, formatting.indentation_counts and writer.means is Means.HAND)
        self.absent.just_left = cut

        marking = Marking(self, text, writer, returns.found, content)
        if donor:
            marking.adopt(donor.removed, _donated(donor, text, arriving))
        self.lines, self.text = marking.apply(pieces), text
        is_moved = writer.means is Means.GIT or not (writer.means is Means.HAND or is_exact)
        self._note_removals(content, is_moved=is_moved and not writer.credit)

    def _undone_hunks(self, text: Lines, returns: Returns) -> list[Piece] | None:
        undone = hunks.undone_in(found, self.text, text) if (found := self.hunks()) else None
        if undone is None:
            return None
        pieces, shift = [], 0
        for hunk in undone:
            start = hunk.start + shift
            pieces.append(Piece(hunk.start, hunk.end, start, start + len(hunk.old)))
            for index, line in enumerate(hunk.old, start):
                returns.accept(index, line)
            shift += len(hunk.old) - len(hunk.new)
        return pieces

    def _pieces(self, formatting: Formatting, returns: Returns) -> Iterator[Piece]:
        """The changed spans, with each reformatted part of one as a piece of its own."""
        for span in formatting.changed_spans():
            returns.in_place(range(span.new_start, span.new_end))
            start, new_start = span.start, span.new_start
            for part in formatting.reformatted(span):
                if formatting.indentation_counts:
                    self.was_reindented |= formatting.reindents(part)
                indexes = range(part.new_start, part.new_end)
                if all(index in returns.found for index in indexes):
                    continue
                for index in indexes:
                    returns.withdraw(index)
                if (start, new_start) != (part.start, part.new_start):
                    yield Piece(start, part.start, new_start, part.new_start)
                yield Piece(*part, is_reformatted=True)
                start, new_start = part.end, part.new_end
            if (start, new_start) != (span.end, span.new_end):
                yield Piece(start, span.end, new_start, span.new_end)

    def _note_removals(self, content: bytes, *, is_moved: bool) -> None:
        """A version that git brings back has the removals that it had then."""
        self.removals = {line: None for line in self.removals if line.removed_by}
        known = self.removals_in.pop(content, None)
        if known is not None and is_moved:
            for line in self.removals:
                line.is_missed = any(credit.change in known for credit in line.removed_by)
        in_force = (t for t in self.removals if t.is_missed and t.host and not t.is_present)
        self.removals_in[content] = sorted({line.removed_by[-1].change for line in in_force})
        if len(self.removals_in) > _MOST_VERSIONS_REMEMBERED:
            del self.removals_in[next(iter(self.removals_in))]

    def set_aside(self) -> None:
        """Another file has the name for now. Each line takes with it what was removed before it."""
        hung = [line.hung() for line in self.lines]
        for line in self.end.hung():
            line.is_missed = False
        for line, removed in zip(self.lines, hung, strict=True):
            line.is_present, line.means, line.missing = False, Means.GIT, tuple(removed)
            for each in removed:
                each.host = None
        leaving = reversed(list(enumerate(self.lines)))
        self.absent.add(Absent(line, *neighbours(self.text, at)) for at, line in leaving)
        self.lines, self.text = [], []

    def remember(self, other: TrackedText) -> None:
        """Take in the lines of the file whose name this one takes, but for those it has itself."""
        other.set_aside()
        own = self.absent.oldest_first()
        known = set(filter(has_word, [*self.text, *(each.line.text for each in own)]))
        theirs = [each for each in other.absent.oldest_first() if each.line.text not in known]
        self.absent.add([*theirs, *own])
        self.removals |= other.removals
        self.has_marks |= other.has_marks

    def mark_all(self, credit: Credits) -> None:
        """The file is new, so that without the tracked edits it would have no line."""
        self.has_marks = True
        for line in [*self.lines, self.end]:
            by = joined(line.by, credit)
            line.settle()
            line.by, line.missing = by, ()
        self.end.by = ()

    def keep_lines(self, kept: list[Line]) -> None:
        """Settle some lines of a hunk, with the originals that they hold."""
        self.keep(TextHunk(0, line.originals(), [line], line.by, False, False) for line in kept)

    def keep(self, kept: Iterable[TextHunk]) -> None:
        """Settle these hunks, and the earlier layouts of their lines, which git may bring back."""
        keys: dict[int, list[bytes]] = {}
        discarded: set[Line] = set()
        for hunk in kept:
            discarded.update(hunk.old)
            for credit in hunk.by:
                keys.setdefault(credit.change, []).append(key_of(b"".join(hunk.new_text)))
            for line in hunk.old:
                line.was_discarded = True
            for line in (*hunk.old, *hunk.new):
                line.settle()
        texts = {change: b"\n".join(some) for change, some in keys.items()}
        for line, _, _ in self.absent.oldest_first():
            line.replaced = tuple(each for each in line.replaced if each not in discarded)
            if any(key_of(line.text) in texts[c.change] for c in line.by if c.change in texts):
                line.settle()


def _donated(donor: Donor, text: Lines, arriving: list[int]) -> dict[int, Line]:
    theirs = comparable(b"".join(line.text for line in donor.lines))
    sources = kept_lines(theirs, comparable(b"".join(text)))
    return {index: donor.lines[sources[index]] for index in arriving if sources[index] >= 0}
