"""Which line each line of a new version is.

It is one of four things, tried in this order: unchanged; a reformatting of lines that were there;
come back, in any spelling that it has had; brought from another copy of the file. Only what is left
was written.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ckptfs.edits import respelling
from ckptfs.edits.absent_lines import AbsentLines, Returns
from ckptfs.edits.formatting import Formatting, Span
from ckptfs.edits.hunks import TextHunk
from ckptfs.edits.line import Line, Means, Spelling, Writer, texts_of
from ckptfs.edits.marking import Donor, Replacement
from ckptfs.edits.weave import Weaving
from ckptfs.lines import Lines


class Piece(NamedTuple):
    span: Span
    is_reformatted: bool = False

    @property
    def indexes(self) -> range:
        return range(self.span.new_start, self.span.new_end)


class Matching:
    """From `lines` to `text` in two steps: `replacements` change what is said, and keep each
    statement's spelling; then each span of `respellings` changes only that.
    """

    def __init__(self, lines: list[Line], absent: AbsentLines, text: Lines, writer: Writer) -> None:
        self._lines, self._text, self._writer = lines, text, writer
        self._returns = Returns(absent, text, writer.means)
        self._statements: dict[int, tuple[list[Line], int]] = {}
        """By index, the latest lines of a statement that is back, and how many it has now."""
        self._claimed: set[Line] = set()
        self.pieces: list[Piece] = []
        self.replacements: list[Replacement] = []
        self.respellings: list[Span] = []
        self.fresh: dict[Line, Line | None] = {}

    @property
    def edited(self) -> list[Span]:
        return [piece.span for piece in self.pieces if not piece.is_reformatted]

    def follow_undo(self, undone: list[TextHunk]) -> None:
        """The version is the last one without these hunks."""
        shift = 0
        for hunk in undone:
            start = hunk.start + shift
            self.pieces.append(Piece(Span(hunk.start, hunk.end, start, start + len(hunk.old))))
            for lines, count in hunk.originals:
                self._statements[start] = lines, count
                start += count
            shift += len(hunk.old) - len(hunk.new)

    def find_changes(self, formatting: Formatting, weaving: Weaving) -> None:
        for span in formatting.changed_spans():
            indexes = range(span.new_start, span.new_end)
            around = weaving.around(span.start, span.end)
            self._returns.among(indexes, [t for t in around if t.is_missed and t.is_original])
            self._returns.in_place(indexes)
            for piece in self._split(span, formatting):
                self._add(piece)

    def _add(self, piece: Piece) -> None:
        last = self.pieces[-1] if self.pieces else None
        if (
            last
            and last.span.end == piece.span.start
            and not (last.is_reformatted or piece.is_reformatted)
        ):
            self.pieces[-1] = Piece(
                last.span._replace(end=piece.span.end, new_end=piece.span.new_end)
            )
        else:
            self.pieces.append(piece)

    def _split(self, span: Span, formatting: Formatting) -> Iterator[Piece]:
        """A changed span, with each reformatted part of it as a piece of its own."""
        start, new_start = span.start, span.new_start
        for part in formatting.reformatted(span):
            old = texts_of(self._lines[part.start : part.end])
            is_changed = old != self._text[part.new_start : part.new_end]
            if is_changed and self._is_other_text_coming_back(part):
                continue
            for index in range(part.new_start, part.new_end):
                self._returns.withdraw(index)
            if (start, new_start) != (part.start, part.new_start):
                yield Piece(Span(start, part.start, new_start, part.new_start))
            if is_changed:
                yield Piece(part, is_reformatted=True)
            start, new_start = part.end, part.new_end
        if (start, new_start) != (span.end, span.new_end):
            yield Piece(Span(start, span.end, new_start, span.new_end))

    def _is_other_text_coming_back(self, part: Span) -> bool:
        """Lines that say the same may be no spelling of each other, but have marks of their own."""
        old = self._lines[part.start : part.end]
        found = self._returns.found
        new = [found[index] for index in range(part.new_start, part.new_end) if index in found]
        own = old[0].spelling.statement if old[0].spelling else []
        if len(new) < part.new_end - part.new_start or any(line.spelling in own for line in new):
            return False
        is_unjoined = all(line.by for line in old) and any(line.is_missed for line in new)
        return is_unjoined or self._writer.means is not Means.HAND

    def finish(self, cut: set[Line], donor: Donor | None, *, indentation_counts: bool) -> None:
        """`cut` are the lines that leave, which by now are among the absent ones."""
        for line in cut:
            respelling.make_latest(line)
        plain = [piece for piece in self.pieces if not piece.is_reformatted]
        if not self._statements:
            unknown = [n for piece in plain for n in piece.indexes if n not in self._returns.found]
            is_typed = self._writer.means is Means.HAND
            self._returns.anywhere(unknown, cut, indentation_counts and is_typed)
            for piece in plain:
                self._find_statements(piece.indexes, cut)
        donated = donor.lines if donor else {}
        shift = 0
        for piece in self.pieces:
            start, end, new_start, new_end = piece.span
            if piece.is_reformatted:
                self.respellings.append(Span(start + shift, end + shift, new_start, new_end))
                continue
            new: list[Line] = []
            while new_start < new_end:
                lines, count = self._at(new_start, donated.get(new_start))
                if texts_of(lines) != self._text[new_start : new_start + count]:
                    at = start + shift + len(new)
                    self.respellings.append(Span(at, at + len(lines), new_start, new_start + count))
                new += lines
                new_start += count
            self.replacements.append(Replacement(start, end, new))
            shift += len(new) - (end - start)

    def _at(self, index: int, donated: Line | None) -> tuple[list[Line], int]:
        """The lines that stand for the new ones from an index on, and for how many of those."""
        if statement := self._statements.get(index):
            return statement
        line = self._returns.found.get(index)
        if line is None or line in self._claimed:
            author = donated.author if donated else self._writer.author
            line = Line(self._text[index], author, index, is_present=False)
            self.fresh[line] = donated
        return [line], 1

    def _find_statements(self, indexes: range, cut: set[Line]) -> None:
        """A line that is found may be part of a whole spelling, whose latest lines then return."""
        free = indexes
        for index in indexes:
            line = self._returns.found.get(index)
            if not (line and line.spelling and index in free):
                continue
            for spelling, found in self._spelt_around(line.spelling, index):
                choices = (spelling.statement[-1].lines, spelling.lines)
                lines = next((each for each in choices if self._can_return(each, cut)), None)
                if lines and found.start in free and found.stop <= free.stop:
                    self._statements[found.start] = lines, len(found)
                    self._claimed.update(lines)
                    free = range(found.stop, free.stop)
                    break

    def _can_return(self, lines: list[Line], cut: set[Line]) -> bool:
        return self._claimed.isdisjoint(lines) and all(t in cut for t in lines if t.is_present)

    def _spelt_around(self, own: Spelling, index: int) -> Iterator[tuple[Spelling, range]]:
        """The new lines around an index that spell a statement, in a known way if they are many."""
        for spelling in reversed(own.statement):
            text = texts_of(spelling.lines)
            for offset, each in enumerate(text[: index + 1]):
                start = index - offset
                if each == self._text[index] and self._text[start : start + len(text)] == text:
                    yield spelling, range(start, start + len(text))
        if len(own.lines) == 1:
            yield own, range(index, index + 1)
