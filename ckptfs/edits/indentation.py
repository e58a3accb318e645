"""Giving lines that come back the indentation that their depth has now, where it has meaning."""

from bisect import bisect_left
from collections.abc import Iterator

from ckptfs.edits.formatting import indent_of
from ckptfs.edits.hunks import TextHunk
from ckptfs.lines import Edit, Lines


def _is_code(line: bytes) -> bool:
    return line.lstrip()[:1] not in (b"", b"#")


def _enter(levels: list[bytes], line: bytes) -> None:
    """`levels` are the indentations of a line and of those around it, outermost first."""
    if _is_code(line):
        indent = indent_of(line)
        levels[bisect_left(levels, len(indent), key=len) :] = [indent]


def depths(text: Lines) -> Iterator[int]:
    """For each line, how many others it is indented under; -1 for one without code."""
    levels: list[bytes] = []
    for line in text:
        _enter(levels, line)
        yield len(levels) - 1 if _is_code(line) else -1


def reindented(text: Lines, chosen: list[TextHunk]) -> list[Edit]:
    """The edits that undo these hunks, in a text that has since been indented anew."""
    levels: list[bytes] = []
    edits, done = [], 0
    for number, hunk in enumerate(chosen, 1):
        for line in text[done : hunk.start]:
            _enter(levels, line)
        done, following = hunk.end, _next_that_stays(text, hunk.end, chosen, number)
        old: Lines = []
        for index, original in enumerate(hunk.old):
            line, depth = original.text, original.depth
            if 0 <= depth < len(levels):
                line = levels[depth] + line.lstrip()
            elif levels and depth == len(levels):  # It opens a block, which may go on below.
                ends_here = any(0 <= each.depth < depth for each in hunk.old[index:])
                choices = (b"" if ends_here else following, indent_of(line), levels[-1] + b"    ")
                line = next(c for c in choices if len(c) > len(levels[-1])) + line.lstrip()
            _enter(levels, line)
            old.append(line)
        edits.append(Edit(hunk.start, hunk.end, old))
    return edits


def _next_that_stays(text: Lines, index: int, chosen: list[TextHunk], number: int) -> bytes:
    """The indentation of the next line of code that none of the later hunks takes out."""
    while index < len(text):
        if number < len(chosen) and chosen[number].start <= index:
            if any(line.depth == 0 for line in chosen[number].old):
                break
            index, number = max(index, chosen[number].end), number + 1
        elif _is_code(text[index]):
            return indent_of(text[index])
        else:
            index += 1
    return b""
