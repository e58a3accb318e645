"""The *weave*: one order for a file's present lines and for those that have left it.

A removed line keeps its place among the others, so it can be put back there whatever has come and
gone around it. New lines stand after the lines that they replace.
"""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from functools import cached_property
from itertools import chain, groupby

from ckptfs.edits.formatting import open_brackets
from ckptfs.edits.line import Line, joined


def with_gaps(lines: list[Line], gaps: Mapping[int, list[Line]]) -> list[Line]:
    """The weave in which absent lines stand before the present ones at these indexes."""
    found: list[Line] = []
    done = 0
    for index in sorted(gaps):
        found += lines[done:index] + gaps[index]
        done = index
    return found + lines[done:]


def replaced_by(weave: Sequence[Line], writers: Container[Line]) -> list[Line]:
    """The absent lines that these stand in place of, directly or through each other."""
    found, changes = [], set[int]()
    for line in reversed(weave):
        if line.is_present and changes:
            changes = set()
        is_replaced = changes and any(credit.change in changes for credit in line.removed_by)
        if is_replaced:
            found.append(line)
        if line.by and (is_replaced or line in writers):
            changes.update(credit.change for credit in line.by)
    return found


def thinned(weave: Sequence[Line]) -> list[Line]:
    """With only those absent lines that were removed, and one for each run of superseded ones."""
    found: list[Line] = []
    needed = (line for line in weave if line.is_present or line.removed_by)
    for is_superseded, some in groupby(needed, lambda line: line.is_missed and bool(line.by)):
        run = list(some)
        found += [_standing_for(run)] if is_superseded else run
    return found


def _standing_for(run: list[Line]) -> Line:
    """A line without text, which links what a run of lines replaced to what replaced them."""
    link = Line(b"", run[0].author, is_present=False, is_missed=True)
    link.by = run[0].by[:1] + joined(*(line.by for line in run))
    link.removed_by = tuple(chain.from_iterable(line.removed_by for line in run))
    for line in run:
        link.missed_in |= line.missed_in
        link.is_clash |= line.is_clash
        line.removed_by, line.is_missed = (), False
    return link


def ordered_like(earlier: list[Line], weave: list[Line]) -> list[Line]:
    """A weave in the order of an earlier one. A line that is new stays after the one before it."""
    known = {line: rank for rank, line in enumerate(earlier)}
    ranks, rank = {}, -1
    for line in weave:
        statement = line.spelling.statement if line.spelling else ()
        alike = (line, *(spelling.lines[-1] for spelling in statement))
        ranks[line] = rank = next((known[each] for each in alike if each in known), rank)
    return sorted(weave, key=ranks.__getitem__)


class Weaving:
    """One change to a weave. A `start` and an `end` count the lines that were present before it."""

    def __init__(self, weave: list[Line], present: int) -> None:
        self._weave = weave
        self._places: Sequence[int] = range(-1, present + 1)
        if len(weave) > present:
            self._places = [-1, *(n for n, line in enumerate(weave) if line.is_present), len(weave)]
        self._inserted: dict[int, list[Line]] = defaultdict(list)
        self._moved: set[Line] = set()
        self._arriving: set[Line] = set()

    def _around(self, start: int, end: int) -> range:
        return range(self._places[start] + 1, self._places[end + 1])

    def around(self, start: int, end: int) -> list[Line]:
        """Some present lines, with the absent ones before, among and after them."""
        return self._weave[self._places[start] + 1 : self._places[end + 1]]

    def within(self, start: int, end: int) -> list[Line]:
        return self._weave[self._places[start + 1] : self._places[end] + 1]

    def in_order(self, start: int, end: int, new: list[Line]) -> dict[Line, int]:
        """The places of those new lines that the weave already has where they are wanted."""
        known = {self._weave[place]: place for place in self._around(start, end)}
        found, last = {}, -1
        for line in new:
            if known.get(line, -1) > last:
                found[line] = last = known[line]
        return found

    def put(self, start: int, end: int, new: list[Line], places: dict[Line, int]) -> None:
        """Have `new` stand in place of some present lines. `places` are from `in_order`."""
        self._arriving.update(new)
        whole = self._around(start, end)
        first, run = whole.start, list[Line]()
        for line in new:
            if line in places:
                self._insert(range(first, places[line]), run)
                first, run = places[line] + 1, []
            else:
                run.append(line)
        self._insert(range(first, whole.stop), run)

    def _insert(self, between: range, run: list[Line]) -> None:
        """Lines are taken to replace each other one for one if they are as many."""
        if not run:
            return
        self._moved.update(run)
        after = [place + 1 for place in between if self._weave[place].is_present]
        if not after:  # They must not part the next line from those that it stands in place of.
            is_marked = any(line.by for line in self._weave[between.stop : between.stop + 1])
            held = (place for place in between if is_marked and self._weave[place].is_missed)
            after = [next(held, between.stop)]
        if len(after) != len(run) or (len(run) > 1 and not self._are_paired(after, run)):
            after = after[-1:] * len(run)
        for place, line in zip(after, run, strict=True):
            self._inserted[place].append(line)

    def _are_paired(self, after: list[int], run: list[Line]) -> bool:
        """Pairs must not cut a statement that is wrapped on only one side."""
        pairs = ((self._weave[place - 1], line) for place, line in zip(after, run, strict=True))
        return all(open_brackets([old.text]) == open_brackets([new.text]) for old, new in pairs)

    def respell(self, end: int, old: list[Line], new: list[Line]) -> None:
        """Have `new` take the place of the lines before `end`, of which only missed ones stay."""
        self._moved.update(new, (line for line in old if not line.is_missed))
        self._inserted[self._places[end] + 1] += new

    @cached_property
    def _place_of(self) -> dict[Line, int]:
        return {line: place for place, line in enumerate(self._weave)}

    def _is_or_becomes_present(self, line: Line) -> bool:
        return line.is_present or line in self._arriving

    def _taken_along(self, line: Line, previous: Line | None) -> list[Line]:
        """What was removed before a line that moves: all of it, unless a block starts there."""
        first = place = self._place_of.get(line, 0)
        while first and not self._is_or_becomes_present(self._weave[first - 1]):
            first -= 1
        gap = self._weave[first:place]
        if previous not in self._moved or previous not in self._place_of:
            return replaced_by([*gap, line], [line])[::-1]
        return [each for each in gap if each.removed_by]

    def take_removals_along(self) -> None:
        if self._moved.isdisjoint(self._weave):
            return
        carried: list[Line] = []
        previous = None
        for place, run in sorted(self._inserted.items()):
            self._inserted[place] = []
            for line in run:
                along = self._taken_along(line, previous) if line in self._place_of else []
                self._inserted[place] += [*along, line]
                carried += along
                previous = line
        self._moved.update(carried)

    def result(self) -> list[Line]:
        found: list[Line] = []
        done = 0
        for place in [*sorted(self._inserted), len(self._weave)]:
            found += [line for line in self._weave[done:place] if line not in self._moved]
            found += self._inserted.pop(place, ())
            done = place
        return found
