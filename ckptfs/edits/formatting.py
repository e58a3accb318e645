"""Telling a formatter's work from writing.

A line's *key* is its text without anything that a formatter may add or remove. Keys find the lines
that may be each other's reformatting, however they are wrapped. Tokens then decide.
"""

import re
from bisect import bisect_left
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

from ckptfs import lines
from ckptfs.edits.dialects import STRING, loosely_spelt, normalised
from ckptfs.lines import Lines

_LAYOUT = b" \t\r\n\f\v\"'`,;()|\\"
_WORD = re.compile(rb"[\w\x80-\xff]")
_TOKEN = re.compile(
    STRING + rb"|\"\"\"|'''|[\w\x80-\xff]+|=>|\*\*|&&|\|\||[=!<>]=+|\\(?!\s*$)|[^\s\\]"
)
_FIELD = re.compile(rb"\{[^{}]*\}")
_NOT_CODE = re.compile(STRING + rb"|#.*")
_INDENTED = re.compile(
    rb"\.(?:py[iwx]?|ya?ml|nim|hs|elm|fs|coffee|pug|haml|sass|gd|mk)$|(?:^|/)(?:GNU)?[Mm]akefile$"
)
_INDENT = re.compile(rb"[ \t]*(?:- +)*")
_WRAP = re.compile(rb"(?<=[(\[,])\s*\n|\n(?=[ \t]*[)\]])")
_QUOTE = b'"'
_CLOSERS = (b")", b"]", b"}", b">")
_BINDING = {
    operator: level
    for level, operators in enumerate(
        [
            b"( [ { ) ] } ; : = => return yield assert del import if elif while with for case",
            b", else ? lambda as",
            b"or ||",
            b"and &&",
            b"not",
            b"== != === !== <= >= < > in is",
            b"| ^ & + -",
            b"* / %",
            b"**",
            b". ! await",
        ]
    )
    for operator in operators.split()
}
"""How tightly each operator binds. Brackets are needless if what they hold binds no less."""
_NEAR = 8
_FAR_KEY = 24
_LONGEST_GAP = 3


class Span(NamedTuple):
    """The old lines from `start` up to `end`, and the new ones that stand in their place."""

    start: int
    end: int
    new_start: int
    new_end: int


def key_of(line: bytes) -> bytes:
    return loosely_spelt(line.removeprefix(BOM_UTF8)).translate(None, _LAYOUT).lower()


def unwrapped(text: bytes) -> bytes:
    """With each statement that is wrapped at its brackets and commas on one line."""
    return _WRAP.sub(b"", text)


def has_word(text: bytes) -> bool:
    return _WORD.search(text) is not None


def says_the_same(old: bytes, new: bytes) -> bool:
    """Whether two texts differ only in spacing, wrapping, quotes and needless punctuation."""
    return old.strip() == new.strip() or _tokens(old) == _tokens(new)


def _tokens(text: bytes) -> list[bytes]:
    raw = [token for line in lines.split(text.removeprefix(BOM_UTF8)) for token in _of_line(line)]
    found: list[bytes] = []
    for token, following in zip(raw, [*raw[1:], b")"], strict=False):
        if token == b"," and (following in _CLOSERS or not found):
            continue
        if following == b":" and re.fullmatch(rb'"\w+', token):  # The key of an object.
            token = token[1:]
        found.append(token)
    return _without_needless_brackets(found)


def _of_line(line: bytes) -> Iterator[bytes]:
    for token in _TOKEN.findall(line):
        if token[-1:] in b"\"'":
            prefix, text = re.split(rb"[\"']", token, maxsplit=1)
            text = re.sub(rb"\\?[\"']", _QUOTE, text[:-1])
            text = _FIELD.sub(lambda field: b"".join(field[0].split()), text)
            yield prefix.lower().strip(b"u") + _QUOTE + text
        elif token != b";":
            yield token.lower() if token[:1].isdigit() else token


def _without_needless_brackets(tokens: list[bytes]) -> list[bytes]:
    found: list[bytes] = []
    opened: list[tuple[int, int]] = []
    loosest = tightest = len(_BINDING)
    for index, token in enumerate(tokens):
        if token in (b"(", b"[", b"{"):
            opened.append((len(found), loosest))
            loosest = tightest
        elif token in (b")", b"]", b"}") and opened:
            (start, outer), inner = opened.pop(), loosest
            before = _BINDING.get(found[start - 1]) if start else 0
            after = _BINDING.get(tokens[index + 1], 0) if index + 1 < len(tokens) else 0
            is_call = before is None or (start > 0 and found[start - 1] in (b")", b"]"))
            is_group = token == b")" and found[start] == b"(" and len(found) > start + 1
            # Powers alone bind from the right.
            binds_first = inner > after or inner == after != _BINDING[b"**"]
            if is_group and not is_call and binds_first and (not before or inner > before):
                del found[start]
                loosest = min(outer, inner)
                continue
            loosest = outer
        else:
            is_sign = token in (b"+", b"-") and found[-1:] in ([b"*"], [b"/"], [b"%"], [b"**"])
            loosest = min(loosest, tightest if is_sign else _BINDING.get(token, tightest))
        found.append(token)
    return found


def open_brackets(text: Sequence[bytes]) -> int:
    data = b"".join(text)
    return len(data.translate(None, b")]}")) - len(data.translate(None, b"([{"))


def left_open(text: Lines, before: int) -> int:
    """How many brackets are open after some lines. Closing one that is not counted does nothing."""
    for line in text:
        before = max(before + open_brackets([line]), 0)
    return before


def is_closer(line: bytes) -> bool:
    return open_brackets([line]) < 0 and not has_word(line)


class _Keys:
    """The keys of some lines, end to end."""

    def __init__(self, text: Lines) -> None:
        self.lines = text
        self.each = list(map(key_of, text))
        self.joined = b"".join(self.each)
        self.offsets = [0, *accumulate(map(len, self.each))]

    def ahead(self, index: int) -> bytes:
        return self.joined[self.offsets[index] : self.offsets[index] + _FAR_KEY]

    def is_punctuation(self, index: int) -> bool:
        return index < len(self.lines) and not (self.each[index] or self.lines[index].isspace())

    @cached_property
    def by_start(self) -> dict[bytes, list[int]]:
        found = defaultdict(list)
        for index, line in enumerate(self.lines):
            if not line.isspace():
                found[self.ahead(index)].append(index)
        return found


class Formatting:
    """Two versions of the text file at `path`."""

    def __init__(self, path: bytes, old: Lines, new: Lines) -> None:
        self._path, self._old, self._new = path, old, new

    def changed_spans(self) -> list[Span]:
        """Where the versions differ. A line that two rewrapped statements share joins two spans."""
        spans, shift = [], 0
        for start, end, added in lines.edits(b"".join(self._old), b"".join(self._new)):
            spans.append(Span(start, end, start + shift, start + shift + len(added)))
            shift += len(added) - (end - start)
        spans = list(self._with_closers(spans))
        found, index = [], 0
        while index < len(spans):
            last = self._completing(spans, index)
            found.append(spans[index]._replace(end=spans[last].end, new_end=spans[last].new_end))
            index = last + 1
        return found

    def _with_closers(self, spans: list[Span]) -> Iterator[Span]:
        """A diff takes any `)` for any other, but each belongs to the line that opens it."""
        joined, in_old, in_new = None, 0, 0
        for span, following in pairwise([*spans, Span(len(self._old), 0, 0, 0)]):
            start, end, new_start, new_end = span
            in_old = left_open(self._old[start:end], in_old)
            in_new = left_open(self._new[new_start:new_end], in_new)
            while (in_old or in_new) and end < following.start and is_closer(self._old[end]):
                in_old, in_new = (left_open([self._old[end]], each) for each in (in_old, in_new))
                end, new_end = end + 1, new_end + 1
            joined = (joined or span)._replace(end=end, new_end=new_end)
            if end < following.start or span is spans[-1]:
                yield joined
                joined, in_old, in_new = None, 0, 0

    def _completing(self, spans: list[Span], first: int) -> int:
        """The span by the end of which both sides say the same; `first` if there is none."""
        old = new = b""
        done = Span(0, spans[first].start, 0, spans[first].new_start)
        brackets = 0
        if first + 1 == len(spans) or spans[first + 1].start - spans[first].end > _LONGEST_GAP:
            return first
        for index in range(first, min(first + _NEAR, len(spans))):
            span = spans[index]
            was, now = self._old[done.end : span.end], self._new[done.new_end : span.new_end]
            old, new = old + key_of(b"".join(was)), new + key_of(b"".join(now))
            brackets += open_brackets(was) - open_brackets(now)
            if span.start - done.end > _LONGEST_GAP or old[: len(new)] != new[: len(old)]:
                break
            if old == new and not brackets:
                return index
            done = span
        return first

    def reformatted(self, within: Span) -> Iterator[Span]:
        """In order, the smallest spans inside a changed one whose two sides say the same."""
        if within.start == within.end or within.new_start == within.new_end:
            return
        old = _Keys(self._old[within.start : within.end])
        new = _Keys(self._new[within.new_start : within.new_end])
        done = at = 0
        while at < len(new.lines):
            for start, ends in _matches(old, new, done, at):
                span = Span(
                    within.start + start,
                    within.start + ends[0],
                    within.new_start + at,
                    within.new_start + ends[1],
                )
                if self._says_the_same(span):
                    yield span
                    done, at = ends
                    break
            else:
                at += 1

    def _says_the_same(self, span: Span) -> bool:
        old, new = self._old[span.start : span.end], self._new[span.new_start : span.new_end]
        if not says_the_same(*(normalised(self._path, b"".join(side)) for side in (old, new))):
            return False
        if (
            old[0].isspace()
            or indent_of(old[0]) == indent_of(new[0])
            or not self.indentation_counts
        ):
            return True
        depths = self._depths[0][span.start], self._depths[1][span.new_start]
        return None in depths or depths[0] == depths[1]

    @cached_property
    def indentation_counts(self) -> bool:
        is_script = any(line.startswith(b"#!") and b"python" in line for line in self._new[:1])
        return is_script or _INDENTED.search(self._path) is not None

    @cached_property
    def _depths(self) -> tuple[list[int | None], list[int | None]]:
        return list(_depths(self._old)), list(_depths(self._new))


def _matches(old: _Keys, new: _Keys, done: int, at: int) -> Iterator[tuple[int, tuple[int, int]]]:
    """Yield the start of old lines whose keys equal those from `at` on, and both sides' ends."""
    for start in _candidates(old, new, done, at):
        # A bar, or the quotes that close a docstring, have no key and may be on a later line.
        for ends in islice(_ends(old, new, start, at), _NEAR):
            yield start, ends


def _candidates(old: _Keys, new: _Keys, done: int, at: int) -> Iterator[int]:
    """The old lines, from `done` on, that the new line `at` may have been made from."""
    near = range(done, min(done + _NEAR, len(old.lines)))
    if new.lines[at].isspace():
        yield from (index for index in near[:1] if old.lines[index].isspace())
        return
    filled = [index for index in near if not old.lines[index].isspace()]
    yield from filled[:1]
    if has_word(new.each[at]):
        far = old.by_start.get(new.ahead(at), [])
        first = bisect_left(far, done)
        yield from far[first : first + 1]
        yield from filled[1:]


def _ends(old: _Keys, new: _Keys, start: int, at: int) -> Iterator[tuple[int, int]]:
    """Yield each end up to which the lines have equal keys, and as many brackets left open."""
    ends, sides = [start, at], (old, new)
    lengths, brackets = [0, 0], [0, 0]
    side = 0
    while True:
        keys, other = sides[side], sides[1 - side]
        if ends[side] == len(keys.lines):
            return
        key, origin = keys.each[ends[side]], other.offsets[(at, start)[side]]
        if not other.joined.startswith(key, origin + lengths[side]):
            return
        lengths[side] += len(key)
        brackets[side] += open_brackets([keys.lines[ends[side]]])
        ends[side] += 1
        if ends[1] == at:
            side = 1
        elif lengths[0] != lengths[1]:
            side = int(lengths[1] < lengths[0])
        elif brackets[0] != brackets[1]:
            side = int(brackets[1] > brackets[0])
        else:
            yield ends[0], ends[1]
            side = 1 if new.is_punctuation(ends[1]) else 0


def indent_of(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip())]


def _depths(text: Lines) -> Iterator[int | None]:
    """How deeply each line is nested. None where its indentation says nothing, as in brackets."""
    widths: list[int] = []
    brackets, is_quoted, is_continued = 0, False, False
    for line in text:
        code = line if is_quoted else _NOT_CODE.sub(b"x", line)
        if brackets or is_quoted or is_continued or line.lstrip()[:1] in (b"", b"#"):
            yield None
        else:
            width = len(line[: next(_INDENT.finditer(line)).end()].expandtabs())
            widths[bisect_left(widths, width) :] = [width]
            yield len(widths)
        if (code.count(b'"""') + code.count(b"'''")) % 2:
            is_quoted = not is_quoted
        elif not is_quoted:
            brackets = left_open([code], brackets)
        is_continued = code.rstrip().endswith(b"\\")
