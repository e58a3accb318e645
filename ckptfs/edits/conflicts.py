"""A line that a conflict shows on both sides is there twice: once itself, and once as a copy."""

from collections.abc import Iterator
from itertools import combinations, pairwise, permutations

from ckptfs.edits.formatting import Formatting, Span
from ckptfs.edits.line import Line
from ckptfs.lines import CONFLICT_DIVIDER, CONFLICT_END, CONFLICT_START, Lines

_DIVIDERS = (b"||||||| ", CONFLICT_DIVIDER)


def exchanges(path: bytes, lines: list[Line], text: Lines, edited: list[Span]) -> dict[Line, Line]:
    """Both ways, each line that an edit of `text` would take away, and its copy that would stay."""
    if CONFLICT_START not in b"".join(text):
        return {}
    leaving = {line for span in edited for line in lines[span.start : span.end]}
    found: dict[Line, Line] = {}
    for pair in _twins(path, text):
        for original, copy in permutations(lines[index] for index in pair):
            is_lost = original in leaving and copy not in leaving and copy not in found
            if is_lost and original not in found and _known_of(original) > _known_of(copy):
                found[original], found[copy] = copy, original
    return found


def _known_of(line: Line) -> tuple[bool, bool, bool]:
    """A copy that git made has no marks, no other spelling, and no command as its author."""
    return bool(line.by or line.removed_by), bool(line.spelling), bool(line.author.run)


def _twins(path: bytes, text: Lines) -> Iterator[tuple[int, int]]:
    """The indexes of each line that two sides of a conflict share."""
    for sides in _conflicts(text):
        for ours, theirs in combinations(sides, 2):
            texts = text[ours.start : ours.stop], text[theirs.start : theirs.stop]
            changed = Formatting(path, *texts).changed_spans()
            edges = [Span(0, 0, 0, 0), *changed, Span(len(ours), 0, len(theirs), 0)]
            for last, span in pairwise(edges):
                same = ours[last.end : span.start], theirs[last.new_end : span.new_start]
                yield from zip(*same, strict=True)


def _conflicts(text: Lines) -> Iterator[list[range]]:
    """The sides of each conflict, among which git may show the base."""
    markers: list[int] = []
    for index, line in enumerate(text):
        if line.startswith(CONFLICT_START):
            markers = [index]
        elif markers and line.startswith(_DIVIDERS):
            markers.append(index)
        elif markers and line.startswith(CONFLICT_END):
            yield [range(above + 1, below) for above, below in pairwise([*markers, index])]
            markers = []
