"""The lines that have left a file, and the rule by which a new line is one of them, come back.

A line that returns between the same neighbours is the same line. Anywhere else it must be telling
enough, because people type `}` and `return None` again all day.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from ckptfs.edits.formatting import has_word, indent_of, is_closer, key_of, left_open, says_the_same
from ckptfs.edits.line import Line, Means, texts_of
from ckptfs.lines import Lines, comparable, kept_lines

_TELLING_LENGTH = 16
_EDGE = b"\0edge"


class Absent(NamedTuple):
    line: Line
    above: bytes
    below: bytes
    """The keys of its neighbours when it left."""


def neighbours(text: Lines, index: int) -> tuple[bytes, bytes]:
    above = key_of(text[index - 1]) if index else _EDGE
    return above, key_of(text[index + 1]) if index + 1 < len(text) else _EDGE


def _ended(text: Lines) -> Lines:
    return [line if line.endswith(b"\n") else line + b"\n" for line in text]


class AbsentLines:
    def __init__(self) -> None:
        self._all: dict[Line, Absent] = {}
        self._found_by: dict[tuple[bytes | None, ...], list[Absent]] = defaultdict(list)
        self._unindexed: list[Absent] = []
        self.just_left: set[Line] = set()

    def __bool__(self) -> bool:
        return bool(self._all)

    def oldest_first(self) -> list[Absent]:
        return list(self._all.values())

    def add(self, lines: Iterable[Absent]) -> None:
        """Of equal lines, the one that was added last is the first to return."""
        for absent in lines:
            self._all.pop(absent.line, None)
            self._all[absent.line] = absent
            self._unindexed.append(absent)

    def remove(self, line: Line) -> None:
        self._all.pop(line, None)

    def newest(self, place: tuple[bytes | None, ...], taken: set[Line]) -> Line | None:
        """`place` is a key alone, or a text between two keys of which one may be None."""
        for absent in self._unindexed:
            line, above, below = absent
            text = line.text.rstrip(b"\r\n")
            for each in ((above, text, below), (above, text, None), (None, text, below)):
                self._found_by[each].append(absent)
            self._found_by[key_of(text),].append(absent)
        self._unindexed.clear()
        known = self._found_by.get(place, [])
        while known and self._all.get(known[-1].line) is not known[-1]:
            known.pop()
        live = (each.line for each in reversed(known) if self._all.get(each.line) is each)
        return next((line for line in live if line not in taken), None)


class Returns:
    """Which lines of one new version have come back. `found` has them by their index."""

    def __init__(self, absent: AbsentLines, text: Lines, means: Means) -> None:
        self._absent, self._text = absent, text
        self._is_by_hand = means is Means.HAND
        self._taken: set[Line] = set()
        self.found: dict[int, Line] = {}

    def accept(self, index: int, line: Line) -> None:
        self.found[index] = line
        self._taken.add(line)

    def withdraw(self, index: int) -> None:
        if line := self.found.pop(index, None):
            self._taken.discard(line)

    def _beside(self, index: int, above: bytes | None, below: bytes | None) -> Line | None:
        return self._absent.newest((above, self._text[index].rstrip(b"\r\n"), below), self._taken)

    def among(self, indexes: range, missed: list[Line]) -> None:
        """Find the lines that tracked edits took from this very place, however common they are."""
        if missed and indexes:
            sides = texts_of(missed), self._text[indexes.start : indexes.stop]
            sources = kept_lines(*(comparable(b"".join(side)) for side in map(_ended, sides)))
            opened = 0  # By other lines, whose closers are their own.
            for index, source in zip(indexes, sources, strict=True):
                line = self._text[index]
                if source < 0 or missed[source] in self._taken or (opened and is_closer(line)):
                    opened = left_open([line], opened)
                else:
                    self.accept(index, missed[source])

    def in_place(self, indexes: Iterable[int]) -> None:
        """Find the lines that are exactly as they were, beside a neighbour that they had."""
        for index in indexes if self._absent else ():
            if index in self.found:
                continue
            above, below = neighbours(self._text, index)
            is_telling = has_word(self._text[index])
            for sides in ((above, below), (above, None), (None, below)):
                context = has_word(b"".join(filter(None, sides)))
                is_enough = (is_telling and context) if None in sides else (is_telling or context)
                if (is_enough or not self._is_by_hand) and (line := self._beside(index, *sides)):
                    self.accept(index, line)
                    break

    def anywhere(self, indexes: list[int], cut: set[Line], indentation_counts: bool) -> None:
        """Find telling lines wherever they are, then the others that they have brought along."""
        just_left, self._absent.just_left = self._absent.just_left | cut, cut
        if not self._absent:
            return
        for index in indexes:
            key = key_of(self._text[index])
            line = self._absent.newest((key,), self._taken) if has_word(key) else None
            if line and indentation_counts and indent_of(line.text) != indent_of(self._text[index]):
                continue
            if line and says_the_same(line.text, self._text[index]):
                is_cut = line in just_left and self._counts[key] == 1
                if is_cut or len(key) >= _TELLING_LENGTH or not self._is_by_hand:
                    self.accept(index, line)
        for step, order in ((-1, indexes), (1, indexes[::-1])):
            for index in order:
                if index not in self.found and index + step in self.found:
                    above, below = neighbours(self._text, index)
                    line = self._beside(index, *((above, None) if step < 0 else (None, below)))
                    if not (line or self._is_by_hand):
                        line = self._absent.newest((key_of(self._text[index]),), self._taken)
                    if line and says_the_same(line.text, self._text[index]):
                        self.accept(index, line)

    @cached_property
    def _counts(self) -> Counter[bytes]:
        return Counter(map(key_of, self._text))
