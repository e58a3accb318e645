"""What one version does to the marks that tracked edits have left on a text's lines.

Putting each marked line's originals in its place always gives the text as it would be without the
tracked edits. A tracked edit keeps that text as it is. Anybody else's edit changes it too.
"""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate, takewhile
from typing import TYPE_CHECKING, NamedTuple

from ckptfs.edits.formatting import key_of
from ckptfs.edits.line import Line, Means, Writer, joined
from ckptfs.lines import Lines, kept_lines
from ckptfs.store.reviews import Credits

if TYPE_CHECKING:
    from ckptfs.edits.text import TrackedText


class Piece(NamedTuple):
    """The old lines from `start` up to `end` give way to new ones."""

    start: int
    end: int
    new_start: int
    new_end: int
    is_reformatted: bool = False


class Marking:
    """One step, from the text's current version to `text`. `returned` has lines by new index."""

    def __init__(
        self,
        tracked: TrackedText,
        text: Lines,
        writer: Writer,
        returned: dict[int, Line],
        content: bytes,
    ) -> None:
        self._tracked, self._text, self._writer = tracked, text, writer
        self._old = [*tracked.lines, tracked.end]
        self._returned = returned
        self._is_by_hand = writer.means is Means.HAND
        self._is_earlier_version = content in tracked.removals_in
        self._known_removals = tracked.removals_in.get(content, [])
        self._brings_marks = any(line.by for line in returned.values())
        self._donated: dict[int, Line] = {}
        self._donor_removed: dict[bytes, Credits] | None = None
        self._came_by: dict[Line, Means] = {}
        self._returning = set(returned.values())
        self._done = 0
        self._clashes = False
        self._result: list[Line] = []
        self._waiting: list[Line] = []
        """Removed lines that are to hang on the next line of the result."""

    def adopt(self, removed: dict[bytes, Credits] | None, donated: dict[int, Line]) -> None:
        self._donor_removed, self._donated = removed, donated

    def apply(self, pieces: list[Piece]) -> list[Line]:
        for piece in pieces:
            for line in self._old[piece.start : piece.end]:
                self._came_by[line] = line.means
                if line not in self._tracked.put_back:
                    self._tracked.taken_out.add(line)
                line.is_present, line.means = False, self._writer.means
        # Lines that move within the file lose what hung on them before they arrive anywhere.
        hanging = [[line.hung() for line in self._old[p.start : p.end]] for p in pieces]
        for piece, missing in zip(pieces, hanging, strict=True):
            self._add(self._old[self._done : piece.start])
            self._done = piece.end
            old, following = self._old[piece.start : piece.end], self._old[piece.end]
            if piece.is_reformatted:
                self._reformat(old, piece)
            elif self._writer.credit:
                self._write(old, piece, following)
            else:
                self._change(old, missing, piece, following)
        self._add(self._old[self._done :])
        return self._result[:-1]

    def _add(self, lines: list[Line]) -> None:
        if lines and self._waiting:
            lines[0].hang([*self._waiting, *lines[0].hung()])
            self._waiting = []
        self._result += lines

    def _revived(self, line: Line, index: int) -> Line:
        line.is_present, line.means, line.text = True, self._writer.means, self._text[index]
        line.is_missed = False
        line.was_discarded &= self._writer.means not in (Means.HAND, Means.UNDO)
        self._tracked.absent.remove(line)
        self._tracked.put_back.add(line)
        return line

    def _fresh(self, index: int) -> Line:
        source = self._returned.get(index) or self._donated.get(index)
        author = source.author if source else self._writer.author
        return Line(self._text[index], author, index, means=self._writer.means)

    def _originals(self, old: list[Line]) -> tuple[list[Line], Credits]:
        """What would stand in place of these lines, and the tracked edits that it takes out."""
        originals: list[Line] = []
        credits: list[Credits] = []
        for line in old:
            missed = line.missed()
            originals += [*missed, *line.originals()]
            credits += [line.by, *(each.removed_by for each in missed)]
        return originals, joined(*credits)

    def _mark(self, new: list[Line], originals: list[Line], by: Credits) -> None:
        """Lines are taken to replace each other one for one if they are as many."""
        self._tracked.has_marks = True
        for line in originals:
            line.is_missed = not new
            if not new:
                self._tracked.taken_out.add(line)
                line.removed_by = by
                line.is_layout, line.is_clash = line.text.isspace(), False
                self._tracked.removals[line] = None
                self._waiting.append(line)
                line.host = None
        if new and (taken_over := [line for line in originals if line.removed_by]):
            new[0].hang(taken_over)  # An earlier version that lacks `new` may return.
        is_paired = len(new) == len(originals)
        is_layout = all(line.text.isspace() for line in (*new, *originals))
        for index, line in enumerate(new):
            line.by, line.is_layout = line.by or by, is_layout
            line.replaced = (originals[index],) if is_paired else () if index else tuple(originals)

    def _reformat(self, old: list[Line], piece: Piece) -> None:
        new = [self._fresh(index) for index in range(piece.new_start, piece.new_end)]
        _inherit_authors(old, new)
        self._waiting += _ended_like(old[0].missed(), old[0], new[0], self._writer)
        later, by = self._originals(old[1:])
        originals, by = [*old[0].originals(), *later], joined(old[0].by, by)
        if by or self._writer.credit:
            is_layout = all(line.is_layout or not line.by for line in old)
            is_layout &= not any(line.missed() for line in old[1:])
            is_clash = any(line.is_clash for line in old)
            if [line.text for line in originals] != [line.text for line in new]:
                originals = _ended_like(originals, old[-1], new[-1], self._writer)
                self._mark(new, originals, joined(by, self._writer.credit))
                for line in new:
                    line.replaced = tuple(originals) if line is new[0] else ()
                    line.is_layout, line.is_clash = is_layout, is_clash
        elif removed_by := joined(*(line.removed_by for line in old)):
            for line in new:
                line.removed_by, self._tracked.removals[line] = removed_by, None
            for line in old:
                line.removed_by = ()
        if len(old) == len(new) == 1:
            new[0].number = old[0].number
        self._add(new)

    def _write(self, old: list[Line], piece: Piece, following: Line) -> None:
        """A tracked edit takes over the originals of the lines that it replaces."""
        originals, by = self._originals(old)
        self._clashes = any(each.is_clash for line in old for each in (line, *line.missed()))
        for line in old:
            if line.is_moved:  # It is somebody else's text, wherever it turns up next.
                line.settle()
        beside = following.missed() if piece.new_start < piece.new_end else []
        originals = [*self._waiting, *originals, *beside]
        by = joined(by, *(line.removed_by for line in (*self._waiting, *beside)))
        by, self._waiting = joined(by, self._writer.credit), []
        texts = self._text[piece.new_start : piece.new_end]
        kept = [-1] * len(texts)
        if originals and texts:
            kept = kept_lines(*(_distinct(side) for side in ([o.text for o in originals], texts)))
        done, run = 0, []
        for index, source in enumerate(kept, piece.new_start):
            if source < 0:
                run.append(index)
                continue
            self._write_run(originals[done:source], run, by)
            self._forget_own_removal(originals[source])
            originals[source].missing = ()
            self._add([self._revived(originals[source], index)])
            done, run = source + 1, []
        self._write_run(originals[done:], run, by)

    def _forget_own_removal(self, line: Line) -> None:
        """A turn that takes a line out and puts it back has not removed it."""
        line.is_missed = line.is_clash = False
        if line.removed_by and line in self._tracked.taken_out:
            line.removed_by = ()

    def _write_run(self, originals: list[Line], indexes: list[int], by: Credits) -> None:
        new, written, moved = [], [], []
        for index in indexes:
            line = self._returned.get(index)
            if line and (line.is_present or line in self._came_by):
                line = None  # Its marks are about the place that it has left.
            elif line and (line.by or line.means is Means.GIT):
                line.missing = ()
            is_gits = line and line.means is Means.GIT and not line.was_discarded
            if line and is_gits and not self._tracked.finds_clashes:
                moved.append(self._revived(line, index))  # It puts back what git took out.
            elif line and line.by:
                if line.was_discarded or line.means is not Means.HAND:
                    line.by = joined(line.by, self._writer.credit)
                written.append(line := self._revived(line, index))
            else:
                written.append(line := self._fresh(index))
                line.is_moved = index in self._returned or not self._is_by_hand
            new.append(line)
        order = originals
        if not self._tracked.finds_clashes:
            claimed = {each for line in moved for each in line.replaced}
            self._tracked.borrowed.update(set(moved) - self._tracked.taken_out)
            lent = {line for line in originals if line in claimed or self._is_lent(line, moved)}
            for line in lent:
                line.means = Means.GIT
            originals = [line for line in originals if line not in lent]
        if self._only_goes_back(written, originals):
            self._distribute(order, new, 0)
            return
        if written or originals:
            self._mark(written, originals, by)
            for line in written or originals:
                line.is_clash |= self._clashes
        self._add(new)

    def _is_lent(self, line: Line, moved: list[Line]) -> bool:
        """Whether a line was there only for a while, in place of what git had taken out."""
        if line in self._tracked.borrowed or line.removed_by:
            return not line.removed_by
        is_discarded_again = line.was_discarded and line in self._tracked.put_back
        is_discarded_again &= self._is_earlier_version
        return self._came_by.get(line) is Means.GIT and (bool(moved) or is_discarded_again)

    def _only_goes_back(self, written: list[Line], originals: list[Line]) -> bool:
        """A turn that takes others' edits out and puts them in again leaves them as theirs."""
        claims = [each for line in written for each in line.replaced]
        held, put_back = set(claims), self._tracked.put_back
        rest = [line for line in originals if line not in held]
        if not all(line.by and line in put_back for line in written) or self._clashes:
            return False
        if claims != [line for line in originals if line in held]:
            return False
        if not all(line.removed_by and line in put_back for line in rest):
            return False
        for line in claims:
            self._forget_own_removal(line)
        for line in rest:
            line.is_missed = True
            self._tracked.removals[line] = None
        return True

    def _change(
        self, old: list[Line], missing: list[list[Line]], piece: Piece, following: Line
    ) -> None:
        """An edit that is not tracked. The lines that it writes are settled."""
        new, fresh = [], []
        for index in range(piece.new_start, piece.new_end):
            if line := self._returned.get(index):
                if self._is_by_hand and line.by and line.means is Means.UNDO:
                    line.settle()  # The edit was undone, and a person has chosen to make it.
                line = self._revived(line, index)
            else:
                line = self._fresh(index)
                if index not in self._donated and not line.text.isspace():
                    fresh.append(line)
            new.append(line)
        gone = [line for line in old if line not in self._returning]
        held = {each for line in new if line.by for each in line.replaced}
        for line in gone:
            is_undone = bool(line.by) and self._writer.means is Means.UNDO
            line.was_discarded |= is_undone or (self._is_by_hand and line not in held)
        if self._tracked.has_marks:
            self._carry_marks(gone, new, fresh, following)
        if self._donated or self._donor_removed:
            self._take_from_donor(gone, new, piece)
        self._hang(old, missing, new, following)

    def _carry_marks(
        self, gone: list[Line], new: list[Line], fresh: list[Line], following: Line
    ) -> None:
        previous = self._result[-1] if self._result else None
        is_inside = bool(previous and previous.by and following.by and not following.replaced)
        held = {each for line in new if line.by for each in line.replaced}
        lost = [each for line in gone if line.by for each in line.originals() if each not in held]
        lost = [line for line in lost if line not in self._returning]
        by = joined(*(line.by for line in gone if not (line.is_layout or line.text.isspace())))
        is_near_layout = any(line.is_layout and line.by for line in (*gone, following))
        if fresh and is_near_layout and self._settle_layout(gone, is_inside):
            return
        goes_on = lost and following.by == gone[-1].by and not following.replaced
        if goes_on and following.by and (self._is_by_hand or fresh):
            following.replaced, lost = tuple(lost), []
        if is_inside and not (gone or fresh) and self._is_by_hand:
            for line in new:  # A formatter's blank line does not cut a hunk in two.
                line.by = line.by or (following.by if line.text.isspace() else ())
        if not self._tracked.finds_clashes:
            return
        if fresh and not gone and self._is_by_hand:
            lost = following.missed()
            by = joined(following.by if is_inside else (), *(line.removed_by for line in lost))
        if by and (fresh or (lost and self._is_by_hand)):
            self._mark(fresh, lost, by)
            for line in fresh or lost:
                line.is_clash = True

    def _settle_layout(self, gone: list[Line], is_inside: bool) -> bool:
        """Once somebody edits a statement that was only rewrapped, all of its lines are settled."""
        if not (all(line.is_layout for line in gone if line.by) if gone else is_inside):
            return False
        if not gone or (gone[0].by and not gone[0].replaced):
            for line in reversed(self._result):
                is_first = bool(line.replaced) or not (line.by and line.is_layout)
                if line.is_layout:
                    line.settle()
                if is_first:
                    break
        index = self._done
        while (line := self._old[index]).by and line.is_layout and not line.replaced:
            line.settle()
            index += 1
        return True

    def _take_from_donor(self, gone: list[Line], new: list[Line], piece: Piece) -> None:
        """What tracked edits did to the other copy, they have now done to this one."""
        theirs = (self._donated.get(index) for index in range(piece.new_start, piece.new_end))
        marked = [
            (line, each.by) for line, each in zip(new, theirs, strict=True) if each and each.by
        ]
        marked = [(line, by) for line, by in marked if not line.by]
        removed = self._donor_removed
        if removed is not None:
            gone = [line for line in gone if key_of(line.text) in removed]
        elif not marked:
            return
        originals = [each for line in gone for each in line.originals()]
        credits = [removed[key_of(line.text)] for line in gone] if removed else []
        for line, by in marked:
            line.by = by
        if marked or originals:
            self._mark([line for line, _ in marked], originals, joined(*credits))

    def _hang(
        self, old: list[Line], missing: list[list[Line]], new: list[Line], following: Line
    ) -> None:
        """Keep each removed line in its place among the lines that have come and gone."""
        if not self._tracked.has_marks:
            self._add(new)
            return
        order: list[Line] = []
        for line, hung in zip(old, missing, strict=True):
            order += hung
            if line in self._returning:
                continue
            if line.by and not self._is_by_hand and not self._returning.isdisjoint(line.replaced):
                order += self._partly_back(line)
            elif line.removed_by:
                self._remove_again(line, new)
                host = line.host  # It keeps its place if it had come back somewhere else.
                is_elsewhere = host and host.is_present and host not in self._returning
                if not (host and is_elsewhere and line in host.missing):
                    order.append(line)
        # What was removed stays beside the line above it, unless a returning line knows better.
        first = len(missing[0]) if missing else len(following.hung())
        if new and new[0] in self._returning:
            above = list(takewhile(lambda line: not _start_alike(line, new[0]), old))
            first = len(set(above).intersection(order)) if len(above) < len(old) else 0
        order, following.missing = [*order, *following.hung()], ()
        self._distribute(order, new, first)

    def _distribute(self, order: list[Line], new: list[Line], first: int) -> None:
        """Add the new lines. Those in `order` hang on the first that is known to follow them."""
        order, first = [*self._waiting, *order], first + len(self._waiting)
        places = {line: count for count, line in enumerate(order, 1)}
        done, self._waiting = 0, []
        for line in new:
            own = (line, *line.missing, *line.replaced[:1])
            count = max([done, *(places.get(each, 0) for each in own)]) or first
            before = [*order[done:count], *(each for each in line.missing if each.host is None)]
            line.hang(each for each in before if each.removed_by and not each.is_present)
            done = count
        self._add(new)
        self._waiting = [each for each in order[done:] if each.removed_by and not each.is_present]

    def _partly_back(self, line: Line) -> list[Line]:
        """Those of a line's originals that do not return with the others are still removed."""
        for each in line.replaced:
            if not (each.is_present or each in self._returning):
                each.removed_by, each.is_missed = each.removed_by or line.by, True
                self._tracked.removals[each] = None
        return list(line.replaced)

    def _remove_again(self, line: Line, new: list[Line]) -> None:
        """A line that a tracked edit once removed, and that had come back, is going again."""
        if self._is_by_hand:
            is_known = line.removed_by[-1].change in self._known_removals
            line.is_missed = self._came_by[line] is not Means.UNDO and (
                is_known or self._brings_marks
            )
            if not line.is_missed:
                line.settle()
        else:
            line.is_missed = not any(line in each.replaced for each in new)


def _distinct(text: Lines) -> bytes:
    """For `kept_lines`, where a line without an end is not to match one with an end."""
    return b"".join(line if line.endswith(b"\n") else line + b"\0\n" for line in text)


def _start_alike(one: Line, other: Line) -> bool:
    """Whether two lines may begin one statement, wrapped in two ways."""
    short, long = sorted((key_of(one.text), key_of(other.text)), key=len)
    return bool(short) and long.startswith(short)


def _inherit_authors(old: list[Line], new: list[Line]) -> None:
    """Each new line goes to the latest author of any text in it."""
    ends = list(accumulate(len(key_of(line.text)) for line in old))
    start = 0
    for line in new:
        end = start + len(key_of(line.text))
        last = min(bisect_right(ends, max(end - 1, 0)), len(old) - 1)
        first = min(bisect_right(ends, start), last)
        line.author = max((each.author for each in old[first : last + 1]), key=lambda a: a.change)
        start = end


def _ended_like(lines: list[Line], old: Line, new: Line, writer: Writer) -> list[Line]:
    """Originals follow when somebody else converts the file's line endings."""
    was, now = (line.text.endswith(b"\r\n") for line in (old, new))
    if was != now and not writer.credit and old.text.endswith(b"\n") and new.text.endswith(b"\n"):
        for line in lines:
            if line.text.endswith(b"\n"):
                line.text = line.text.rstrip(b"\r\n") + (b"\r\n" if now else b"\n")
    return lines
