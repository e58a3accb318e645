"""Ordering files by their words, the import graph and the history."""

import math
import re
from collections import defaultdict

from ckptfs.semantic.context import weights
from ckptfs.semantic.context.history import History, focus
from ckptfs.semantic.context.index import Scorer
from ckptfs.semantic.context.results import RankedFile
from ckptfs.semantic.context.scan import Scan
from ckptfs.semantic.context.words import count_terms, terms_of, words
from ckptfs.semantic.project import Project

FIELD_WEIGHTS = {weights.BODY: 1.0, weights.NAMES: 0.3, weights.DEFINES: 0.15, weights.PATH: 0.4}
TITLE_WEIGHT = 2.0
IDENTIFIER_WEIGHT = 0.6
"""This rewards a file for defining a name that the question spells as code."""
SIDE_FILE_WEIGHT = 0.35
"""Tests, documents, examples and data weigh this much, unless the question asks for them."""
NAMED_BONUS = 0.3
GRAPH_BONUS = 0.15
FRESH_BONUS = 0.25
PROMPT_BONUS = 0.5

_MAX_TERMS = 200
_SHORT_QUERY = 12
_ROWS_PER_QUERY = 1500
_LEAST_DEPTH = 300
_CANDIDATES = 100
_SEEDS = 5
_MOST_NEIGHBOURS = 30
_PATH_LIKE = re.compile(r"[\w-]+(?:[./\\][\w-]+)+")
_NAMED = "named in the question"
_DATA = ("json", "jsonl", "yaml", "yml", "toml", "xml", "csv", "ini", "cfg", "po", "pot", "snap")
_SIDE_FILES = {
    ("test", "spec"): re.compile(
        r"(^|/)(tests?|testing|testdata|specs?|__tests__|fixtures|e2e)/|(^|/)(test_|conftest)[^/]*$"
        r"|([._-](test|spec)s?|[a-z]Tests?)\.\w+$"
    ),
    ("doc", "document", "readm", "guid", "changelog"): re.compile(
        r"(^|/)docs?/|\.(mdx?|rst|txt|adoc)$|(^|/)[A-Z]+$"
    ),
    ("exampl", "sampl", "benchmark", "vendor"): re.compile(
        r"(^|/)(examples?|samples?|bench(marks?|es)?|vendor|third_party)/"
    ),
}


class Ranking:
    def __init__(self, query: str, reader: Scorer | Scan, project: Project | Scan) -> None:
        self._query = query
        self._reader = reader
        self._project = project
        counts = count_terms(query)
        title = count_terms(query.strip().partition("\n")[0])
        self._asked = counts.keys() if len(counts) <= _SHORT_QUERY else set[str]()
        identifiers = {terms[-1] for terms in map(terms_of, words(query)) if len(terms) > 1}
        depth = max(_LEAST_DEPTH, _ROWS_PER_QUERY // max(1, len(counts)))
        self.terms: dict[str, float] = {}
        """Each term has its weight in the query, times its rarity."""
        for term in list(counts)[:_MAX_TERMS]:
            weight = (1 + math.log(counts[term])) * (TITLE_WEIGHT if term in title else 1)
            for field, share in FIELD_WEIGHTS.items():
                is_spelled = field == weights.DEFINES and term in identifiers
                boost = IDENTIFIER_WEIGHT if is_spelled else share
                rarity = reader.add(field, term, weight * boost, depth)
                self.terms.setdefault(term, weight * rarity)
        self._scores = reader.best(_CANDIDATES)
        self._top = max(self._scores.values(), default=1.0)
        self._reasons: dict[str, list[str]] = defaultdict(list)
        self._priors: dict[str, float] = {}

    def best(self, history: History, limit: int) -> list[RankedFile]:
        if limit > _CANDIDATES:
            self._scores = self._reader.best(limit)
        for path in self._named_files():
            self._raise(path, NAMED_BONUS, _NAMED)
        said: dict[str, tuple[float, str]] = {}
        for episode, share in history.matching(self.terms):
            for path in episode.paths[:_MOST_NEIGHBOURS]:
                said[path] = max(said.get(path, (0.0, "")), (share * focus(episode), episode.ref))
        for path, (share, ref) in said.items():
            self._raise(path, PROMPT_BONUS * share, f"changed in {ref}, whose words match")
        self._spread()
        for path in self._scores.keys() & history.freshness.keys():
            self._scores[path] *= 1 + FRESH_BONUS * history.freshness[path]
            if history.freshness[path] > 0.25:
                self._reasons[path].append("changed recently")
        final = {
            path: score * self._prior(path) / self._top for path, score in self._scores.items()
        }
        order = sorted(final, key=lambda path: (-final[path], path))[:limit]
        return [RankedFile(path, round(final[path], 4), self._why(path)) for path in order]

    def _why(self, path: str) -> list[str]:
        by_words = ["matching words"] if self._reader.score(path) else []
        return by_words + self._reasons[path]

    def _raise(self, path: str, bonus: float, reason: str) -> None:
        score = self._scores[path] if path in self._scores else self._reader.score(path)
        if score is not None:
            self._scores[path] = score + bonus * self._top
            self._reasons[path].append(reason)

    def _prior(self, path: str) -> float:
        if path not in self._priors:
            cues = next((c for c, pattern in _SIDE_FILES.items() if pattern.search(path)), None)
            is_main = not (self._asked.isdisjoint(cues) if cues else self._is_data(path))
            is_named = bool(self._asked) and _NAMED in self._reasons[path]
            self._priors[path] = 1.0 if is_main or is_named else SIDE_FILE_WEIGHT
        return self._priors[path]

    def _is_data(self, path: str) -> bool:
        extension = path.rpartition(".")[2].lower()
        asked = not self._asked.isdisjoint((extension, "config", "configur", "set", "dependenc"))
        return not asked and extension in _DATA

    def _named_files(self) -> list[str]:
        """Return the files that the question names by path or module, as a traceback does."""
        found = {}
        for written in list(dict.fromkeys(_PATH_LIKE.findall(self._query)))[:_MAX_TERMS]:
            written = written.replace("\\", "/")
            spellings = [written] if "/" in written else [written, *_as_modules(written)]
            for spelling in spellings:
                name = spelling.rpartition("/")[2]
                files = [
                    file
                    for file in self._project.named(name)
                    if f"/{file}".endswith(f"/{spelling}") or _same_ending(file, spelling)
                ]
                if 0 < len(files) <= 2:
                    found.update(dict.fromkeys(files))
                    break
        return list(found)

    def _spread(self) -> None:
        """The best files lend some of their score to what they import, and to their importers."""
        scores, project = self._scores, self._project
        lent: dict[str, tuple[float, str]] = {}
        for seed in sorted(scores, key=lambda path: (-scores[path], path))[:_SEEDS]:
            for neighbours, share, relation in (
                (project.imports(seed), 1.0, "imported by"),
                (project.dependents(seed), 0.5, "imports"),
            ):
                bonus = share * scores[seed] / self._top / math.sqrt(len(neighbours) or 1)
                for path in neighbours:
                    if len(neighbours) <= _MOST_NEIGHBOURS or path in scores:
                        total, reason = lent.get(path, (0.0, f"{relation} {seed}"))
                        lent[path] = total + bonus, reason
        for path, (bonus, reason) in lent.items():
            self._raise(path, GRAPH_BONUS * min(bonus, 1.0), reason)


def _as_modules(dotted: str) -> list[str]:
    """`shop.cart.Cart.total` as shop/cart/Cart/total.py, shop/cart/Cart.py and shop/cart.py."""
    parts = dotted.split(".")[:8]
    return [
        "/".join(parts[:length]) + ending
        for length in range(len(parts), 1, -1)
        for ending in (".py", "/__init__.py", ".java")
    ]


def _same_ending(path: str, written: str) -> bool:
    """Whether an installed or absolute path is this file, by its name and folder."""
    return written.endswith(f"/{path}") or path.split("/")[-2:] == written.split("/")[-2:]
