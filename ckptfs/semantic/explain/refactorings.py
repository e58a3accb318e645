"""Renames, moves, extractions and inlinings among changed symbols."""

import os
from collections import Counter
from collections.abc import Sequence

from ckptfs.semantic.explain.edits import Edit
from ckptfs.semantic.explain.results import Refactoring, RefactoringKind
from ckptfs.semantic.explain.symbols import Definition, Pair

CARRIED_SHARE = 0.6
"""How much of an extracted function's body must have left its caller; likewise for inlining."""


class Refactorings:
    def __init__(self, edits: Sequence[Edit], pairs: Sequence[Pair]) -> None:
        self.found: list[Refactoring] = []
        self.accounted: set[Pair] = set()
        """The symbol changes that these refactorings explain."""
        self._new_names: dict[bytes, bytes] = {}
        self._edited = [(old, new) for old, new in pairs if old and new and old.body != new.body]
        for edit in edits:
            if edit.change == "renamed" and edit.has_symbols:
                same_folder = os.path.dirname(edit.old.path) == os.path.dirname(edit.path)
                kind: RefactoringKind = "rename" if same_folder else "move"
                text = f"{edit.old.path} is now {edit.path}"
                self.found.append(Refactoring(kind=kind, path=edit.path, description=text))
        for pair in pairs:
            if pair.change in ("renamed", "moved"):
                self._relocated(pair)
        self._carried(pairs, "extract")
        self._carried(pairs, "inline")
        for old, new in self._edited if self._new_names else ():
            if [self._new_names.get(token, token) for token in old.tokens] == new.tokens:
                self.accounted.add(Pair(old, new))

    def _relocated(self, pair: Pair) -> None:
        old, new = pair
        assert old and new
        before, after, path = old.symbol, new.symbol, new.side.path
        if old.body == new.body:
            self.accounted.add(pair)
        if before.short_name != after.short_name:
            self._new_names[os.fsencode(before.short_name)] = os.fsencode(after.short_name)
        if pair.change == "renamed":
            text = f"{before.name} renamed to {after.name}"
            self.found.append(Refactoring(kind="rename", path=path, description=text))
        elif old.edit is not new.edit or old.side.path == path:
            goal = after.name if old.side.path == path else f"{path} from {old.side.path}"
            text = f"{before.name} moved to {goal}"
            self.found.append(Refactoring(kind="move", path=path, description=text))

    def _carried(self, pairs: Sequence[Pair], kind: RefactoringKind) -> None:
        """Code that left a caller for a new function; or, for `inline`, the same backwards."""
        extracting = kind == "extract"
        helpers = {
            pair.latest.symbol.short_name: pair
            for pair in pairs
            if pair.change == ("added" if extracting else "deleted")
            and pair.latest.family == "function"
        }
        for old, new in self._edited if helpers else ():
            whole, calling = (old, new) if extracting else (new, old)
            for name in calling.calls:
                if name not in helpers or name in whole.calls:
                    continue
                helper = helpers[name].latest
                if _carries(helper, whole, calling):
                    self.accounted.update((helpers[name], Pair(old, new)))
                    verb = "extracted from" if extracting else "inlined into"
                    text = f"{helper.symbol.name} {verb} {new.symbol.name}"
                    self.found.append(Refactoring(kind=kind, path=new.side.path, description=text))

    @property
    def main_kind(self) -> str | None:
        counts = Counter(found.kind for found in self.found)
        return counts.most_common(1)[0][0] if counts else None


def _carries(helper: Definition, whole: Definition, calling: Definition) -> bool:
    body = helper.pairs - helper.signature_pairs
    # Hand-over tokens such as `return` are new in the helper, so the share is of either side.
    left = whole.pairs - calling.pairs
    shared = (body & left).total()
    return shared >= 3 and shared >= CARRIED_SHARE * min(body.total(), 2 * left.total())
