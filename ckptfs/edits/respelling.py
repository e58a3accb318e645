"""A statement stays the same through all its spellings, and takes its marks from each to the next.

A tracked reformatting marks the spelling, and not its lines. That mark holds for as long as all of
those lines would be in the text, side by side, without the tracked edits.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

from ckptfs.edits.formatting import Span, key_of
from ckptfs.edits.line import Line, Means, Spelling, Writer, is_same_turn, joined, texts_of
from ckptfs.lines import Lines


def in_force(text: list[Line]) -> dict[Line, Spelling]:
    """By line, the marked spellings that are whole in a text."""
    found: dict[Line, Spelling] = {}
    for index, line in enumerate(text):
        spelling = line.spelling
        if not (spelling and spelling.by and line is spelling.lines[0]):
            continue
        if text[index : index + len(spelling.lines)] == spelling.lines:
            found.update(dict.fromkeys(spelling.lines, spelling))
    return found


def whole_statements(lines: list[Line], spans: list[Span]) -> list[Span]:
    """Widen respelt spans to the whole of their statements, and join those that then overlap."""
    found: list[Span] = []
    for start, end, new_start, new_end in spans:
        before, after = start - _extent(lines, start).start, _extent(lines, end - 1).stop - end
        span = Span(start - before, end + after, new_start - before, new_end + after)
        if found and found[-1].end > span.start:
            first = found.pop()
            span = span._replace(start=first.start, new_start=first.new_start)
        found.append(span)
    return found


def _extent(lines: list[Line], index: int) -> range:
    line = lines[index]
    own = line.spelling.lines if line.spelling else [line]
    start = index - own.index(line)
    is_whole = start >= 0 and lines[start : start + len(own)] == own
    return range(start, start + len(own)) if is_whole else range(index, index + 1)


def make_latest(line: Line) -> None:
    """Two spellings are both present in a conflict, and the one that stays longer counts."""
    if (spelling := line.spelling) and spelling.statement[-1] is not spelling:
        spelling.statement.remove(spelling)
        spelling.statement.append(spelling)


def is_uniform(old: Sequence[Line], within: Iterable[Line], writer: Writer) -> bool:
    """Whether some lines, which `within` has with the absent ones, can be marked as one."""
    has_removal = any(line.is_missed and line.is_original for line in within)
    if has_removal or any(line.by != old[0].by for line in old):
        return False
    marked = {line.spelling for line in old if line.spelling and line.spelling.by}
    return not writer.credit or all(set(old).issuperset(each.lines) for each in marked)


def new_lines(old: list[Line], text: Lines) -> list[Line]:
    """Each line goes to the latest author of any text in it."""
    ends = list(accumulate(len(key_of(line.text)) for line in old))
    found, start = [], 0
    for each in text:
        end = start + len(key_of(each))
        last = min(bisect_right(ends, max(end - 1, 0)), len(old) - 1)
        first = min(bisect_right(ends, start), last)
        author = max((line.author for line in old[first : last + 1]), key=lambda a: a.change)
        found.append(Line(each, author, old[0].number, is_present=False))
        start = end
    return found


def respelt(old: list[Line], text: Lines, writer: Writer) -> list[Line]:
    """The lines that say what the uniform lines `old` do, with their marks."""
    current = _spelling_of(old)
    statement = current.statement
    known = next(
        (each for each in statement if _is_free(each) and texts_of(each.lines) == text), None
    )
    following = known or _owning(Spelling(new_lines(old, text), statement))
    if known:
        statement.remove(known)
    statement.append(following)
    _mark(current, following, writer, is_known=known is not None)
    if texts_of(following.was) == text:
        following.by, following.was = (), []
    first = old[0]
    removed_by = first.removed_by if all(line.removed_by for line in old) else ()
    is_clash = any(line.is_clash for line in old)
    for line in following.lines:
        line.is_present, line.means, line.was_discarded = True, first.means, first.was_discarded
        line.by, line.returned_by, line.is_clash = first.by, first.returned_by, is_clash
        line.removed_by, line.missed_in = removed_by, first.missed_in
        line.was_taken_back = first.was_taken_back
    for line in old:
        line.is_present, line.means, line.removed_by = False, writer.means, ()
    return following.lines


def mixed(old: list[Line], within: list[Line], text: Lines, writer: Writer) -> list[Line]:
    """The lines that say what `old` do, as if all who had a part in those had written them."""
    removals = (line.removed_by[-1:] for line in within if line.is_missed)
    by = joined(*(line.by for line in old), *removals, writer.credit)
    new = new_lines(old, text)
    for line in new:
        line.is_present, line.means, line.by = True, writer.means, by
    for line in old:
        line.is_present, line.means = False, writer.means
        line.remove(by[-1:])
    return new


def _is_free(spelling: Spelling) -> bool:
    return not any(line.is_present or line.is_missed for line in spelling.lines)


def _owning(spelling: Spelling) -> Spelling:
    for line in spelling.lines:
        if former := line.spelling:
            former.statement.remove(former)
            for each in former.lines:
                each.spelling = None
        line.spelling = spelling
    return spelling


def _spelling_of(old: list[Line]) -> Spelling:
    """Lines that are not yet one statement become one, with all that was reformatted in them."""
    if (known := old[0].spelling) and known.lines == old:
        return known
    layouts, was = in_force(old), []
    for line in old:
        if line not in layouts:
            was.append(line)
        elif line is layouts[line].lines[0]:
            was += layouts[line].was
    by = joined(*(layout.by for layout in layouts.values()))
    spelling = _owning(Spelling(old, [], by, was if by else []))
    spelling.statement.append(spelling)
    return spelling


def _mark(current: Spelling, following: Spelling, writer: Writer, *, is_known: bool) -> None:
    """A turn that goes to another spelling and back leaves both marked as they were."""
    was, credit = current.was if current.by else current.lines, writer.credit
    if not credit or is_same_turn(current.lines[0].by, credit):
        is_made_from_it = not is_known and writer.means is not Means.GIT
        if is_made_from_it or texts_of(was) == texts_of(following.lines):
            following.by, following.was = current.by, current.was
        elif writer.means is Means.HAND and following.lines[0].means is Means.UNDO:
            following.by = ()  # The reformatting was undone, and a person has chosen to make it.
        return
    is_back = is_same_turn(following.touched_by, credit)
    if not (is_back and following.by and texts_of(following.was) == texts_of(was)):
        following.by, following.was = joined(current.by, credit), was
    following.touched_by = credit if is_known and not is_back else ()
    if is_back and is_same_turn(current.touched_by, credit):
        current.by = current.touched_by = ()
    else:
        current.touched_by = credit


def follow_endings(weave: Iterable[Line], old: Lines, new: Lines) -> None:
    """Once a text's line endings are converted, so are those that an undo would bring back."""
    before, after = ({t.endswith(b"\r\n") for t in side if t[-1:] == b"\n"} for side in (old, new))
    if len(after) != 1 or before <= after:
        return
    for original in (line for line in weave if line.is_original):
        for line in (original, *(original.spelling.was if original.spelling else ())):
            if line.text.endswith(b"\n") and not line.is_present:
                line.text = line.text.rstrip(b"\r\n") + (b"\r\n" if True in after else b"\n")
