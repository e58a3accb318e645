"""Following each line of one text from version to version. Blame, review and undo all do so.

Each version is taken in three steps: `matching` finds which line is which, `marking` deals with
those that come and go, and `respelling` with those that are formatted anew.
"""

from __future__ import annotations

from collections.abc import Iterable

from ckptfs.edits import conflicts, hunks, indentation, respelling, weave
from ckptfs.edits.absent_lines import Absent, AbsentLines, neighbours
from ckptfs.edits.formatting import Formatting, Span, has_word, indent_of
from ckptfs.edits.hunks import TextHunk
from ckptfs.edits.line import Author, Line, Means, Writer, joined, texts_of
from ckptfs.edits.marking import Donor, Marking, Replacement
from ckptfs.edits.matching import Matching
from ckptfs.edits.recent_versions import RecentVersions
from ckptfs.edits.weave import Weaving
from ckptfs.lines import CONFLICT_START, Edit, Lines
from ckptfs.store.reviews import Credits

NOBODY = Author(0, b"")
_SPARE_LINES = 500
"""How much a weave may grow, beyond doubling, before it is thinned."""


class TrackedText:
    """With `finds_clashes`, others' edits to tracked lines are marked, and do not settle them."""

    def __init__(self, *, finds_clashes: bool = False) -> None:
        self.finds_clashes = finds_clashes
        self.lines: list[Line] = []
        self.text: Lines = []
        self.weave: list[Line] = []
        """`lines`, and once there are marks, those that have left."""
        self.before_conflict: list[Line] = []
        """While the text has a conflict that git marked, the weave as it was before."""
        self.absent = AbsentLines()
        self.versions = RecentVersions()
        self.was_reindented = False
        self.has_marks = False
        """False only if no tracked edit has left a mark on any line, present or absent."""
        self._thinned_size = 0

    def hunks(self) -> list[TextHunk]:
        return self._hunks()[0]

    def _hunks(self) -> tuple[list[TextHunk], list[TextHunk]]:
        """Those that make a difference, and those that only write again what they removed."""
        found = hunks.hunks_of(self.weave) if self.has_marks else []
        if found and self.without(found) == b"".join(self.text):
            return [], found
        void = [hunk for hunk in found if hunk.old_text == hunk.new_text]
        return [hunk for hunk in found if hunk.old_text != hunk.new_text], void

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
        self.has_marks |= bool(writer.credit or donor)
        earlier = self.weave if self.has_marks else []
        self.versions.leave(earlier, writer.credit)
        formatting = Formatting(path, self.text, text)
        weaving = Weaving(self.weave, len(self.lines))
        found = [] if writer.credit else self.hunks()
        undone = hunks.undone_in(found, self.text, text)
        matching = Matching(self.lines, self.absent, text, writer)
        if undone:
            matching.follow_undo(undone)
        else:
            matching.find_changes(formatting, weaving)
            self._exchange(conflicts.exchanges(path, self.lines, self.text, matching.edited))
        cut = self._note_leaving(matching.edited, formatting.indentation_counts)
        matching.finish(cut, donor, indentation_counts=formatting.indentation_counts)

        marking = Marking(self.lines, weaving, writer, matching.fresh, self.finds_clashes)
        self._replace(matching.replacements, marking.apply(matching.replacements, donor))
        if undone:
            hunks.end_removals(undone)
        else:
            marking.settle_removals(self.weave, found)
        if self.has_marks and not writer.credit:
            self._take_back_aside(matching.replacements)
            if not undone or writer.means is Means.GIT:
                self.versions.recall(self.weave, content, writer.means)
            marking.forget_redone_removals(cut)

        if matching.respellings:
            self._respell(matching.respellings, text, writer, formatting.indentation_counts)
        self.text = text
        if writer.credit and content in self.versions.bits:
            self.keep(line for hunk in self._hunks()[1] for line in hunk.lines)
        self.versions.enter(content, writer.credit)
        if self.has_marks:
            self._tidy_weave(earlier, writer)

    def _exchange(self, others: dict[Line, Line]) -> None:
        """The lists change in place, because the matching and the weaving hold them too."""
        if others:
            self.lines[:], self.weave[:] = (
                [others.get(line, line) for line in some] for some in (self.lines, self.weave)
            )

    def _note_leaving(self, spans: Iterable[Span], indentation_counts: bool) -> set[Line]:
        indexes = [index for span in spans for index in range(span.start, span.end)]
        self.absent.add(Absent(self.lines[n], *neighbours(self.text, n)) for n in indexes[::-1])
        if indentation_counts and indexes and self.has_marks:
            depths = list(indentation.depths(self.text))
            for index in indexes:
                self.lines[index].depth = depths[index]
        return {self.lines[index] for index in indexes}

    def _replace(self, replacements: list[Replacement], woven: list[Line]) -> None:
        lines: list[Line] = []
        done = 0
        for start, end, new in replacements:
            lines += self.lines[done:start] + new
            done = end
            for line in new:
                self.absent.remove(line)
        self.lines = lines + self.lines[done:]
        self.weave = woven if self.has_marks else self.lines

    def _tidy_weave(self, earlier: list[Line], writer: Writer) -> None:
        """A conflict shows both of its sides, which upsets the order only while it lasts."""
        if self.before_conflict or writer.means is Means.GIT:
            before, self.before_conflict = self.before_conflict, []
            if any(line.startswith(CONFLICT_START) for line in self.text):
                self.before_conflict = before or earlier
            elif before and not writer.credit:
                mended = weave.ordered_like(before, self.weave)
                if [line for line in mended if line.is_present] == self.lines:
                    self.weave = mended
        if len(self.weave) > 2 * max(self._thinned_size, len(self.lines)) + _SPARE_LINES:
            self.weave = weave.thinned(self.weave)
            self._thinned_size = len(self.weave)

    def _take_back_aside(self, replacements: list[Replacement]) -> None:
        """When a file that was set aside returns, so do the removals from it."""
        back = {line.set_aside_in for each in replacements for line in each.new} - {b""}
        for line in self.weave if back else ():
            if line.set_aside_in in back:
                line.set_aside_in = b""
                line.is_missed = bool(line.removed_by) and not line.is_present

    def _respell(self, spans: list[Span], text: Lines, writer: Writer, counts: bool) -> None:
        """Lines with different marks that a formatter mixes are replaced, as by an edit of all."""
        self.text, spans = texts_of(self.lines), respelling.whole_statements(self.lines, spans)
        self._note_leaving(spans, counts)
        weaving, replacements = Weaving(self.weave, len(self.lines)), []
        for start, end, new_start, new_end in spans:
            old, spelt = self.lines[start:end], text[new_start:new_end]
            within = weaving.within(start, end)
            if counts and not old[0].text.isspace():
                self.was_reindented |= indent_of(old[0].text) != indent_of(spelt[0])
            if respelling.is_uniform(old, within, writer):
                new = respelling.respelt(old, spelt, writer)
            else:
                new = respelling.mixed(old, within, spelt, writer)
            weaving.respell(end, old, new)
            replacements.append(Replacement(start, end, new))
        self._replace(replacements, weaving.result())
        if self.has_marks and not writer.credit and writer.means is not Means.UNDO:
            respelling.follow_endings(self.weave, self.text, text)

    def set_aside(self) -> None:
        """Another file has the name for now."""
        if not self.lines:
            return
        self.versions.leave(self.weave)
        content = self.versions.current
        for line in self.weave:
            if line.is_present:
                line.means = Means.GIT
            if line.is_present or line.is_missed:
                line.is_present, line.is_missed, line.set_aside_in = False, False, content
        self._note_leaving([Span(0, len(self.lines), 0, 0)], indentation_counts=False)
        self.lines, self.text = [], []
        self.versions.enter(b"")

    def remember(self, other: TrackedText) -> None:
        """Take in the lines of the file whose name this one takes, but for those it has itself."""
        content, missed = other.versions.current, {t for t in other.weave if t.is_missed}
        other.set_aside()
        own = self.absent.oldest_first()
        known = set(filter(has_word, [*self.text, *(each.line.text for each in own)]))
        theirs = [each for each in other.absent.oldest_first() if each.line.text not in known]
        self.absent.add([*theirs, *own])
        if other.has_marks:
            # A file that has had the name before has copies of its lines on both sides.
            removals = {(t.text, t.removed_by[:1]) for t in self.weave if t.removed_by}
            foreign = [t for t in other.weave if (t.text, t.removed_by[:1]) not in removals]
            for line in foreign:
                line.missed_in = 0
                if line.text in known:
                    line.set_aside_in = b""
            self.weave, self.has_marks = foreign + self.weave, True
            self.versions.adopt(content, missed, self.weave)

    def mark_all(self, credit: Credits) -> None:
        """The file is new, so that without the tracked edits it would have no line."""
        self.has_marks = True
        for line in self.weave:
            line.is_missed = False
            if line.is_present:
                by = joined(line.by, credit)
                line.settle()
                line.by = by

    def keep(self, kept: Iterable[Line]) -> None:
        """Settle these lines in every spelling that they have had, which git may bring back.

        A removal of a present line is not in force, so it is not among what is kept.
        """
        for line in kept:
            line.was_discarded |= not line.is_present
            removed_by = line.removed_by if line.is_present else ()
            line.settle()
            line.removed_by = removed_by
            for spelling in line.spelling.statement if line.spelling else ():
                spelling.by = ()
                for each in spelling.lines if spelling is not line.spelling else ():
                    each.by = ()
