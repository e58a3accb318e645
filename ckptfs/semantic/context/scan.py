"""Scores without any index: every file is searched for the question's terms, as text."""

import heapq
import posixpath
from collections import defaultdict
from collections.abc import Mapping
from itertools import islice

from ckptfs.semantic.context import weights
from ckptfs.semantic.context.words import count_terms
from ckptfs.semantic.source import Source

_MAX_TERMS = 30
"""The number of terms is limited because each costs a pass over all the text."""
_BYTES_PER_TERM = 7


class Scan:
    """Stands in for both the index of words and the import graph, of which it knows nothing."""

    def __init__(self, source: Source, query: str) -> None:
        self._files = source.files()
        self._scores: dict[str, float] = defaultdict(float)
        self._levels: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        self._named: dict[str, list[str]] = defaultdict(list)
        self._terms = {term: term.encode() for term in islice(count_terms(query), _MAX_TERMS)}
        for path, content in self._files.items():
            self._named[posixpath.basename(path)].append(path)
            text = _folded(weights.readable_text(source, path, content))
            counts = {
                term: n for term, spelled in self._terms.items() if (n := text.count(spelled))
            }
            length = len(text) // _BYTES_PER_TERM
            self._note(path, weights.BODY, weights.saturated(weights.BODY, counts, length))
            self._note(path, weights.PATH, weights.path_levels(path))

    def _note(self, path: str, field: str, levels: Mapping[str, int]) -> None:
        for term in levels.keys() & self._terms.keys():
            self._levels[field, term][path] = levels[term]

    def add(self, field: str, term: str, weight: float, depth: int) -> float:
        levels = self._levels[field, term]
        rarity = weights.rarity(len(self._files), len(levels)) if term in self._terms else 0.0
        for path, level in levels.items():
            self._scores[path] += weight * rarity * level / weights.LEVELS
        return rarity

    def best(self, number: int) -> dict[str, float]:
        return dict(heapq.nlargest(number, self._scores.items(), key=lambda item: item[1]))

    def score(self, path: str) -> float | None:
        return self._scores.get(path, 0.0) if path in self._files else None

    def content(self, path: str) -> bytes | None:
        return self._files.get(path)

    def named(self, name: str) -> list[str]:
        return self._named[name]

    def imports(self, path: str) -> list[str]:
        return []

    dependents = imports


def _folded(text: bytes) -> bytes:
    """Spell text as terms are spelled, so that `check_password` matches `checkPassword`."""
    lower = text.lower() if text.isascii() else text.decode(errors="replace").lower().encode()
    return lower.replace(b"_", b"")
