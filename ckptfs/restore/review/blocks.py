"""Carrying unreviewed blocks of lines from one version of a text to the next."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from operator import eq

from msgspec.structs import replace

from ckptfs import lines
from ckptfs.lines import Edit, comparable, kept_lines
from ckptfs.store.reviews import Block, Origin, Origins

Lines = list[bytes]


def joined(*origins: Iterable[Origin]) -> Origins:
    """The newest command of each turn, oldest first."""
    every = sorted(chain(*origins), key=lambda origin: origin.change)
    return tuple(sorted({_turn(o): o for o in every}.values(), key=lambda o: o.change))


def _turn(origin: Origin) -> tuple[str, str, int | None]:
    return origin.run.actor, origin.run.session, origin.turn


def without(text: Lines, blocks: Iterable[Block]) -> bytes:
    """The text with these blocks undone."""
    found = lines.applied(text, 0, len(text), [Edit(b.start, b.end, b.old) for b in blocks])
    ending = b"\r\n" if any(line.endswith(b"\r\n") for line in found[:2]) else b"\n"
    # What was the last line may no longer be.
    ended = (line if line.endswith(b"\n") else line + ending for line in found[:-1])
    return b"".join([*ended, *found[-1:]])


def after_undoing(blocks: Sequence[Block], old: Lines, new: Lines) -> list[Block] | None:
    """The blocks that are left, if all that happened is that the others were undone.

    Among repeated lines, a diff might put such an edit beside its block.
    """
    ways: dict[int, list[Block]] = {0: []}
    done = 0
    for block in blocks:
        between, further = old[done : block.start], {}
        for at, left in ways.items():
            start = at + len(between)
            if new[at:start] == between:
                if new[start : start + len(block.old)] == block.old:
                    further[start + len(block.old)] = left
                if new[start : start + len(block.new)] == block.new:
                    further[start + len(block.new)] = [*left, replace(block, start=start)]
        ways, done = further, block.end
    at = len(new) - (len(old) - done)
    return ways.get(at) if new[at:] == old[done:] else None


def _is_unended(text: Lines) -> bool:
    return bool(text) and not text[-1].endswith(b"\n")


def _plain(text: Lines) -> Lines:
    return list(map(comparable, text))


def after_agent(blocks: Sequence[Block], old: Lines, new: Lines, origin: Origin) -> list[Block]:
    """An edit that meets blocks joins them, and is compared with what they replaced."""
    if without(old, blocks) == b"".join(new):
        return []
    found: list[Block] = []
    shift = 0
    for met, edits in _groups(blocks, lines.edits(b"".join(old), b"".join(new)), origin):
        if not edits:
            found += [replace(block, start=block.start + shift) for block in met]
            continue
        both: list[Block | Edit] = [*met, *edits]
        start, end = min(each.start for each in both), max(each.end for each in both)
        was = lines.split(without(old[start:end], [replace(b, start=b.start - start) for b in met]))
        now = lines.applied(old, start, end, edits)
        by = joined(*(block.by for block in met), [origin])
        at = start + shift
        for edit in lines.edits(b"".join(was), b"".join(now)):
            block = Block(at + edit.start, was[edit.start : edit.end], edit.lines, by, 0)
            same = next((b for b in met if (b.old, b.new) == (block.old, block.new)), None)
            found.append(replace(block, by=same.by if same else by, mark=block.start))
            at += len(edit.lines) - len(block.old)
        shift += len(now) - (end - start)
    return found


def _groups(
    blocks: Sequence[Block], edits: list[Edit], origin: Origin
) -> list[tuple[list[Block], list[Edit]]]:
    def meet(block: Block, edit: Edit) -> bool:
        if not block.new or _is_unended(block.old) or _turn(block.by[-1]) == _turn(origin):
            return block.start <= edit.end and edit.start <= block.end
        return block.start < edit.end and edit.start < block.end

    groups: list[tuple[list[Block], list[Edit]]] = []
    both: list[Block | Edit] = [*blocks, *edits]
    for each in sorted(both, key=lambda each: (each.start, each.end)):
        met, made = groups[-1] if groups else ([], [])
        reach = max((other[-1].end for other in (met, made) if other), default=0)
        if isinstance(each, Block):
            belongs = bool(made) and meet(each, made[-1])
        else:
            belongs = bool(met) and meet(met[-1], each)
        if not (belongs or each.start < reach):
            groups.append(([], []))
        if isinstance(each, Block):
            groups[-1][0].append(each)
        else:
            groups[-1][1].append(each)
    return groups


class Rewrite:
    """An edit that is not to review. The lines that it writes leave their blocks."""

    def __init__(self, old: Lines, new: Lines) -> None:
        self._old, self._new = old, new
        self._sources = kept_lines(comparable(b"".join(old)), comparable(b"".join(new)))
        self._places = {source: n for n, source in enumerate(self._sources) if source >= 0}
        self._places |= {-1: -1, len(old): len(new)}

    def spares(self, block: Block) -> bool:
        """Whether the block is in the new text as it is in the old."""
        if not block.new:
            before, after = self._around(block)
            return after - before == 1 or not _has_any(self._new[before + 1 : after], block.old)
        places = [self._places.get(n, -2) for n in range(block.start, block.end)]
        return places == list(range(places[0], places[0] + len(places))) and places[0] >= 0

    def _around(self, block: Block) -> tuple[int, int]:
        """Where the nearest lines before and after it that are left have gone."""
        before = next(n for n in range(block.start - 1, -2, -1) if n in self._places)
        after = next(n for n in range(block.end, len(self._old) + 1) if n in self._places)
        return self._places[before], self._places[after]

    def rest_of(self, block: Block) -> list[Block]:
        before, after = self._around(block)
        written = [self._new[n] for n in range(before + 1, after) if self._sources[n] < 0]
        if not block.new:
            # It stays beside whichever of its neighbours is left.
            is_first = block.start - 1 in self._places
            old = self._ended(_lacking(block.old, written))
            if not old or not (is_first or block.start in self._places):
                return []
            return [replace(block, start=before + 1 if is_first else after, old=old)]
        found: list[Block] = []
        for first, last in self._runs(block):
            start = self._places[block.start + first]
            if len(block.old) == len(block.new):
                old = block.old[first:last]
            elif found:
                old = []
            else:
                old = block.old if self.spares(block) else _lacking(block.old, written)
            new = self._new[start : start + last - first]
            if _is_unended(old) and start + len(new) < len(self._new):
                old = [*old[:-1], old[-1] + b"\r" * new[-1].endswith(b"\r\n") + b"\n"]
            found.append(Block(start, self._ended(old), new, block.by, block.mark + first))
        return [piece for piece in found if piece.old != piece.new]

    def _runs(self, block: Block) -> Iterator[tuple[int, int]]:
        """The stretches of its lines that are still together."""
        first = None
        places = [self._places.get(n) for n in range(block.start, block.end)]
        for index, place in enumerate([*places, None]):
            if first is not None and (place is None or places[index - 1] != place - 1):
                yield first, index
                first = None
            if first is None and place is not None:
                first = index

    def _ended(self, text: Lines) -> Lines:
        """With the file's new line endings, if they have been converted."""
        was, now = (b"".join(each[:1]).endswith(b"\r\n") for each in (self._old, self._new))
        if was == now:
            return text
        plain = [line.replace(b"\r\n", b"\n") for line in text]
        return [line.replace(b"\n", b"\r\n") for line in plain] if now else plain

    def brings(self, block: Block, neighbours: tuple[bytes, bytes]) -> Block | None:
        """The block where this edit has put it back, if it has."""
        size, wanted = len(block.new), _plain(block.new)
        starts = {at - n for n, line in enumerate(wanted) for at in self._added.get(line, ())}
        if not size:
            starts = set(self._removed.get(comparable(b"".join(block.old)), ()))
        found = []
        for start in starts:
            there = replace(block, start=start, new=self._new[start : start + size])
            fits = sum(map(eq, neighbours_of(there, self._new), neighbours))
            if start >= 0 and fits and _plain(there.new) == wanted:
                found.append(((-fits, abs(start - block.start), start), there))
        return min(found, key=lambda each: each[0])[1] if found else None

    @cached_property
    def _added(self) -> dict[bytes, list[int]]:
        """Where each line that this edit wrote is."""
        found = defaultdict(list)
        for place, source in enumerate(self._sources):
            if source < 0:
                found[comparable(self._new[place])].append(place)
        return found

    @cached_property
    def _removed(self) -> dict[bytes, list[int]]:
        """Where each stretch that it only took out would be."""
        found = defaultdict(list)
        for place, (before, after) in enumerate(pairwise([-1, *self._sources, len(self._old)])):
            if after > before + 1 and (before >= 0 or not place):
                found[comparable(b"".join(self._old[before + 1 : after]))].append(place)
        return found


def neighbours_of(block: Block, text: Lines) -> tuple[bytes, bytes]:
    before, after = text[max(block.start - 1, 0) : block.start], text[block.end : block.end + 1]
    return comparable(b"".join(before)), comparable(b"".join(after))


def _has_any(text: Lines, wanted: Lines) -> bool:
    return not set(_plain(text)).isdisjoint(_plain(wanted))


def _lacking(old: Lines, written: Lines) -> Lines:
    """Those of the old lines that have not been written back."""
    if not written:
        return old
    back = set(kept_lines(comparable(b"".join(old)), comparable(b"".join(written))))
    left = [line for n, line in enumerate(old) if n not in back]
    return left if any(old[n].strip(b" \t\r\n{}()[];,") for n in back - {-1}) or not left else old
