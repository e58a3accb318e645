"""Which symbols a change adds, deletes, modifies, renames or moves.

A function defined inside another counts as part of it. Members that follow their renamed or moved
class unchanged are not listed.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise, takewhile
from typing import NamedTuple

from ckptfs.semantic.explain.edits import Edit, Side
from ckptfs.semantic.explain.results import CosmeticChange, SymbolChange
from ckptfs.semantic.structure import Symbol, Use
from ckptfs.semantic.tokens import COMMENT, Code, tokens

SAME_NAME_LIKENESS = 0.5
NEW_NAME_LIKENESS = 0.7
MIN_TOKENS = 12
"""Shorter ones are alike by chance: under two names they must be equal, and in one file."""
MAX_COMPARISONS = 10_000
_CALLABLE = ("function", "method")
_FAMILIES = {"method": "function", "interface": "type", "variable": "constant"}


class Definition:
    """A symbol in one version of a file."""

    def __init__(self, edit: Edit, side: Side, index: int) -> None:
        self.edit = edit
        self.side = side
        self.symbol = side.structure.symbols[index]
        self.index = index

    @cached_property
    def inner(self) -> list[Symbol]:
        symbols, end = self.side.structure.symbols, self.index + 1
        while end < len(symbols) and symbols[end].parent >= self.index:
            end += 1
        return symbols[self.index + 1 : end]

    @property
    def own(self) -> list[Symbol]:
        """Itself, and what counts as part of it."""
        return [self.symbol, *self.inner] if self.symbol.kind in _CALLABLE else [self.symbol]

    @property
    def body(self) -> Hashable:
        return self._with_members(self.own[1:])

    @property
    def whole(self) -> Hashable:
        return self._with_members(self.inner)

    def _with_members(self, members: list[Symbol]) -> Hashable:
        bodies = self.side.code.bodies
        named = ((s.short_name, bodies[at]) for at, s in enumerate(members, self.index + 1))
        return bodies[self.index], *named

    @cached_property
    def signature(self) -> Code:
        return self.side.code.signature(self.index)

    @property
    def family(self) -> str:
        """Kinds between which a symbol can be renamed or moved."""
        return _FAMILIES.get(self.symbol.kind, self.symbol.kind)

    @property
    def uses(self) -> list[Use]:
        return [use for symbol in self.own for use in symbol.uses]

    @cached_property
    def calls(self) -> list[str]:
        called = (use.name for use in self.uses if use.how in ("call", "new"))
        return list(dict.fromkeys(called))

    @cached_property
    def tokens(self) -> list[bytes]:
        return tokens(self.side.data, self.side.structure, self.symbol.start, self.symbol.end)

    @cached_property
    def pairs(self) -> Counter[tuple[bytes, bytes]]:
        """Count the definition's adjacent tokens, with its own name blanked."""
        name = self.symbol.short_name.encode(errors="replace")
        return Counter(pairwise([b"" if token == name else token for token in self.tokens]))

    @property
    def signature_pairs(self) -> Counter[tuple[bytes, bytes]]:
        """Count the adjacent tokens that come before the definition's body."""
        lengths = accumulate(map(len, self.tokens))
        header = len("".join(self.symbol.signature.split()))
        count = sum(1 for _ in takewhile(lambda length: length <= header, lengths))
        name = self.symbol.short_name.encode(errors="replace")
        return Counter(pairwise([b"" if token == name else token for token in self.tokens[:count]]))

    @property
    def is_test(self) -> bool:
        """Tests that are kept beside the code, as in Rust, count too."""
        return self.edit.role == "test" or is_inline_test(self.symbol)


def is_inline_test(symbol: Symbol) -> bool:
    return symbol.name.partition(".")[0] in ("tests", "test") or any(
        decorator.endswith("test]") for decorator in symbol.decorators
    )


class Pair(NamedTuple):
    """A changed symbol's two sides."""

    old: Definition | None
    new: Definition | None

    @property
    def latest(self) -> Definition:
        found = self.new or self.old
        assert found is not None
        return found

    @property
    def change(self) -> str:
        old, new = self
        if old is None or new is None:
            return "added" if new else "deleted"
        if old.side.path != new.side.path:
            return "moved"
        if old.symbol.short_name != new.symbol.short_name:
            return "renamed"
        return "modified" if old.symbol.name == new.symbol.name else "moved"

    @property
    def follows_file(self) -> bool:
        """Whether it has a new place only because its file was renamed."""
        old, new = self
        if old is None or new is None or old.edit is not new.edit:
            return False
        return old.edit.change == "renamed" and old.symbol.name == new.symbol.name

    @property
    def own_change(self) -> str | None:
        """`change` apart from the renaming of its file; None if that is all."""
        old, new = self
        if old is None or new is None or old.edit is not new.edit:
            return self.change
        if self.follows_file:
            is_same = (old.body, old.symbol.exported) == (new.body, new.symbol.exported)
            return None if is_same else "modified"
        if old.symbol.short_name != new.symbol.short_name:
            return "renamed"
        return self.change

    @property
    def signature_changed(self) -> bool:
        old, new = self
        if old is None or new is None or old.signature == new.signature:
            return False
        before, after = old.symbol, new.symbol
        return before.signature.replace(before.short_name, after.short_name, 1) != after.signature

    def describe(self) -> SymbolChange:
        old, new = self
        symbol, path = self.latest.symbol, self.latest.side.path
        before, after = old.calls if old else [], new.calls if new else []
        found = SymbolChange(
            path=path,
            name=symbol.name,
            kind=symbol.kind,
            change=self.own_change or self.change,
            line=symbol.line,
            signature=symbol.signature,
            exported=symbol.exported,
            calls_added=[name for name in after if name not in before],
            calls_removed=[name for name in before if name not in after],
        )
        if old and new:
            found.old_path = old.side.path if old.edit is not new.edit else None
            found.old_name = old.symbol.name if old.symbol.name != symbol.name else None
            found.old_signature = old.symbol.signature if self.signature_changed else None
            found.body_changed = old.body != new.body
        return found


def definitions(edit: Edit, side: Side) -> Iterator[Definition]:
    return (Definition(edit, side, index) for index in _listed(side.structure.symbols))


def _listed(symbols: list[Symbol]) -> list[int]:
    return [at for at, symbol in enumerate(symbols) if not symbol.local or symbol.parent < 0]


def compare(edits: Sequence[Edit]) -> list[Pair]:
    """Every changed symbol, by path and line."""
    found: list[Pair] = []
    for edit in edits:
        if edit.has_symbols:
            found += _compare_file(edit)
    gone = [old for old, new in found if old and not new]
    fresh = [new for old, new in found if new and not old]
    if gone and fresh:
        found = [pair for pair in found if pair.old and pair.new] + _Matcher(gone, fresh).match()
    return sorted(found, key=lambda pair: (pair.latest.side.path, pair.latest.symbol.line))


def _fingerprints(side: Side) -> dict[str, list[tuple[int, list[object]]]]:
    """Return, for each name, its definitions' indexes and all that decides if they changed."""
    found: dict[str, list[tuple[int, list[object]]]] = {}
    parts: list[object] = []
    for at, (symbol, body) in enumerate(zip(side.structure.symbols, side.code.bodies, strict=True)):
        if symbol.local and symbol.parent >= 0:
            parts += symbol.name, body
        else:
            parts = [body, symbol.exported]
            found.setdefault(symbol.name, []).append((at, parts))
    return found


def _compare_file(edit: Edit) -> Iterator[Pair]:
    before, after = _fingerprints(edit.old), _fingerprints(edit.new)
    moved = edit.old.path != edit.new.path
    for name in before | after:
        olds, news = before.get(name, []), after.get(name, [])
        if len(olds) == len(news) == 1 and olds[0][1] == news[0][1] and not moved:
            continue
        gone, fresh = [], list(news)
        for index, parts in olds:
            old = Definition(edit, edit.old, index)
            if same := next((other for other in fresh if other[1] == parts), None):
                fresh.remove(same)
                if moved and old.symbol.parent < 0:
                    yield Pair(old, Definition(edit, edit.new, same[0]))
            else:
                gone.append(old)
        yield from _pair_overloads(gone, [Definition(edit, edit.new, at) for at, _ in fresh])


def _pair_overloads(gone: list[Definition], fresh: list[Definition]) -> Iterator[Pair]:
    unmatched = []
    for old in gone:
        alike = (new for new in fresh if new.signature == old.signature)
        if new := next(alike, None):
            fresh.remove(new)
            yield Pair(old, new)
        else:
            unmatched.append(old)
    for old in unmatched:
        yield Pair(old, fresh.pop(0) if fresh else None)
    yield from (Pair(None, new) for new in fresh)


def likeness(old: Definition, new: Definition) -> float:
    """The Dice coefficient of their adjacent token pairs."""
    return 2 * (old.pairs & new.pairs).total() / max(old.pairs.total() + new.pairs.total(), 1)


class _Matcher:
    """Pairs deleted with added symbols: containers before members, sure matches first."""

    def __init__(self, gone: list[Definition], fresh: list[Definition]) -> None:
        self._gone = dict.fromkeys(gone)
        self._fresh = dict.fromkeys(fresh)
        self._by_name: dict[tuple[str, str], list[Definition]] = defaultdict(list)
        for found in fresh:
            self._by_name[found.side.path, found.symbol.name].append(found)
        self._by_place = {(d.side, d.index): d for d in gone}
        self._found: list[Pair] = []
        self._budget = MAX_COMPARISONS

    def match(self) -> list[Pair]:
        for containers in (True, False):
            self._exact(containers, lambda d: (d.family, d.whole, d.symbol.name))
            self._exact(containers, lambda d: (d.family, d.whole, d.edit, _owner(d)))
            self._similar(containers, lambda d: (d.family, d.symbol.short_name), SAME_NAME_LIKENESS)
            self._similar(containers, lambda d: (d.family, d.edit), NEW_NAME_LIKENESS)
            self._similar(containers, lambda d: (d.family, d.whole), NEW_NAME_LIKENESS)
        deleted = [Pair(old, None) for old in self._gone]
        return self._found + deleted + [Pair(None, new) for new in self._fresh]

    def _groups(
        self, containers: bool, key: Callable[[Definition], Hashable]
    ) -> list[tuple[list[Definition], list[Definition]]]:
        groups: dict[Hashable, tuple[list[Definition], list[Definition]]]
        groups = defaultdict(lambda: ([], []))
        for side, waiting in enumerate((self._gone, self._fresh)):
            for found in waiting:
                if (found.family not in ("function", "constant")) == containers:
                    groups[key(found)][side].append(found)
        return [group for group in groups.values() if all(group)]

    def _exact(self, containers: bool, key: Callable[[Definition], Hashable]) -> None:
        for olds, news in self._groups(containers, key):
            for old, new in zip(olds, news, strict=False):
                self._join(old, new)

    def _similar(
        self, containers: bool, key: Callable[[Definition], Hashable], threshold: float
    ) -> None:
        for olds, news in self._groups(containers, key):
            if len(olds) * len(news) > self._budget:
                continue
            self._budget -= len(olds) * len(news)
            scored = [
                (likeness(old, new), old, new)
                for old in olds
                for new in news
                if _comparable(old, new)
            ]
            for score, old, new in sorted(scored, key=lambda item: -item[0]):
                if score >= threshold:
                    self._join(old, new)

    def _join(self, old: Definition, new: Definition, *, following: bool = False) -> None:
        if old not in self._gone or new not in self._fresh:
            return
        del self._gone[old], self._fresh[new]
        if not following or old.body != new.body:
            self._found.append(Pair(old, new))
        for index, member in enumerate(old.inner, old.index + 1):
            if member.parent != old.index:
                continue
            # In several languages a constructor bears its class's name.
            is_constructor = member.short_name == old.symbol.short_name
            name = new.symbol.short_name if is_constructor else member.short_name
            before = self._by_place.get((old.side, index))
            overloads = self._by_name[new.side.path, f"{new.symbol.name}.{name}"]
            free = [found for found in overloads if found in self._fresh]
            if before and free:
                after = max(free, key=lambda d: d.signature == before.signature)
                self._join(before, after, following=True)


def _owner(found: Definition) -> str:
    return found.symbol.name.rpartition(".")[0]


def _comparable(old: Definition, new: Definition) -> bool:
    small, large = sorted(d.symbol.end - d.symbol.start for d in (old, new))
    if 3 * small < large:
        return False
    same_name = old.symbol.name == new.symbol.name
    return same_name or min(len(old.tokens), len(new.tokens)) >= MIN_TOKENS


def cosmetic_changes(edit: Edit, changed: set[tuple[str, str]]) -> Iterator[CosmeticChange]:
    """The innermost symbols whose text differs although their code is the same."""
    if edit.change != "modified" or not edit.has_symbols:
        return
    before = defaultdict(list)
    for symbol, body in zip(edit.old.structure.symbols, edit.old.code.bodies, strict=True):
        before[symbol.name].append((symbol, body))
    symbols, old_data, new_data = edit.new.structure.symbols, edit.old.data, edit.new.data
    holders = {symbol.parent for symbol in symbols if not symbol.local}
    for at in _listed(symbols):
        new, body = symbols[at], edit.new.code.bodies[at]
        old = next((symbol for symbol, was in reversed(before[new.name]) if was == body), None)
        if old is None or (edit.path, new.name) in changed:
            continue
        if old.doc != new.doc:
            change = "comments"
        elif at in holders or old_data[old.start : old.end] == new_data[new.start : new.end]:
            continue
        else:
            same = _comments(edit.old, old) == _comments(edit.new, new)
            change = "formatting" if same else "comments"
        yield CosmeticChange(path=edit.path, name=new.name, kind=new.kind, change=change)


def _comments(side: Side, symbol: Symbol) -> list[bytes]:
    marks = side.structure.marks
    inside = marks[bisect_left(marks, (symbol.start,)) : bisect_left(marks, (symbol.end,))]
    text = b" ".join(side.data[start:end] for start, end, kind in inside if kind == COMMENT)
    return re.findall(rb"[\w\x80-\xff]+", text)


def successors(edits: Sequence[Edit]) -> dict[tuple[str, str], tuple[str, str]]:
    """The new path and name of each renamed or moved symbol, and of the members it took along."""
    found = {}
    for pair in compare(edits):
        old, new = pair
        if old and new and pair.change != "modified":
            kept = {symbol.name for symbol in (new.symbol, *new.inner)}
            for symbol in (old.symbol, *old.inner):
                name = new.symbol.name + symbol.name.removeprefix(old.symbol.name)
                if name in kept:
                    found[old.side.path, symbol.name] = new.side.path, name
    return found
