"""A change as the intent model sees it: counts, shares and flags, each with a name.

Changing a name or a meaning here calls for `scripts/bench fit-intent` to be run again.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from ckptfs.semantic.explain import wording
from ckptfs.semantic.explain.edits import Edit
from ckptfs.semantic.explain.refactorings import Refactorings
from ckptfs.semantic.explain.symbols import Pair

MAX_FILES = 40
MAX_LINES = 150
"""The words of at most this many changed lines are read, on each side."""
COUNT_STEPS = (1, 2, 4, 8, 16, 40, 100, 300)
SHARE_STEPS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)

_COMMENT = ("//", "#", "*", "/*", '"""', "<!--")
_TOKEN = re.compile(r"\w+|&&|\|\||[!=]==?|\?[.?:]|[<>]=")
_PART = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])|\W+")
_WORD = re.compile(r"[a-z]{2,}")
_MAIN_ROLES = ("code", "test", "docs")


class Signals:
    def __init__(self, edits: Sequence[Edit], pairs: Sequence[Pair], moves: Refactorings) -> None:
        self.counts: Counter[str] = Counter()
        self.shares: dict[str, float] = {}
        self.flags: set[str] = set()
        self.tokens: set[str] = set()
        """Words of code that became more or less frequent."""
        self._read_files(edits)
        self._read_lines([e for e in edits[:MAX_FILES] if e.role == "code" and not e.cosmetic])
        self._read_symbols(pairs, moves)

    @property
    def changes_code(self) -> bool:
        return "no:code" not in self.flags

    @property
    def is_pure_refactoring(self) -> bool:
        others = ("manifest.files", "ci.files", "config.files", "tests.added")
        return self.shares.get("refactored") == 1 and not any(map(self.counts.get, others))

    def levels(self) -> dict[str, str]:
        """The model's key for each count and share, with its name."""
        keys = {f"{n}#{bisect_right(COUNT_STEPS, v)}": n for n, v in self.counts.items() if v > 0}
        return keys | {f"{n}#{bisect_right(SHARE_STEPS, v)}": n for n, v in self.shares.items()}

    def _share(self, name: str, part: int, whole: int) -> None:
        if whole:
            self.shares[name] = part / whole

    def _read_files(self, edits: Sequence[Edit]) -> None:
        counts = self.counts
        lines: Counter[str] = Counter()
        for at, edit in enumerate(edits):
            role = edit.role
            if role == "code" and at < MAX_FILES:
                role = edit.cosmetic or role
            counts[f"{role}.files"] += 1
            lines[role] += 1
            if role in _MAIN_ROLES and edit.change != "modified":
                counts[f"{role}.files.{edit.change}"] += 1
            if at < MAX_FILES and role != "lock":
                lines[role] += len(edit.added) + len(edit.removed)
                self.flags.update(f"path:{w}" for w in _WORD.findall(edit.path.lower())[-3:])
                if role in _MAIN_ROLES:
                    counts[f"{role}.added"] += len(edit.added)
                    counts[f"{role}.removed"] += len(edit.removed)
        for role, number in lines.items():
            self._share(f"{role}.share", number, lines.total())
        if len(lines) == 1:
            self.flags.add(f"only:{next(iter(lines))}")
        self.flags.update(f"no:{role}" for role in _MAIN_ROLES if role not in lines)
        if "code" in lines:
            added = counts["test.added"]
            self._share("test.growth", added, added + counts["test.removed"])

    def _read_lines(self, edits: Sequence[Edit]) -> None:
        hunks = [hunk for edit in edits for hunk in edit.hunks]
        if not hunks:
            return
        counts = self.counts
        counts["hunks"] = len(hunks)
        growth = counts["code.added"] - counts["code.removed"]
        counts["net.added" if growth > 0 else "net.removed"] = abs(growth)
        self._share("growth", counts["code.added"], counts["code.added"] + counts["code.removed"])
        self._share("hunks.inserting", sum(not hunk.removed for hunk in hunks), len(hunks))
        self._share("hunks.deleting", sum(not hunk.added for hunk in hunks), len(hunks))
        each = max(MAX_LINES // len(edits), 10)
        added = [line.strip()[:200] for edit in edits for line in edit.added[:each]]
        removed = [line.strip()[:200] for edit in edits for line in edit.removed[:each]]
        self._share("lines.moved", len(set(added).intersection(removed)), len(set(added)))
        comments = [line for line in added if line.startswith(_COMMENT)]
        self._share("lines.comments", len(comments), len(added))
        said = wording.THEME_OF.keys() & _WORD.findall(" ".join(comments).lower())
        self.flags.update(f"comment:{wording.THEME_OF[word]}" for word in said)
        new, old = (
            Counter(_TOKEN.findall("\n".join(x for x in side if not x.startswith(_COMMENT))))
            for side in (added, removed)
        )
        common = len(new.keys() & old.keys())
        counts["names.new"], counts["names.gone"] = len(new) - common, len(old) - common
        self._share("names.kept", common, len(old))
        self._share("names.reused", common, len(new))
        for token, _ in new.items() ^ old.items():
            self.tokens.update(_token_keys(token, new[token] > old[token]))

    def _read_symbols(self, pairs: Sequence[Pair], moves: Refactorings) -> None:
        counts = self.counts
        in_code = accounted = 0
        for pair in pairs:
            change, latest = pair.change, pair.latest
            if latest.is_test:
                counts[f"tests.{change}"] += 1
            elif latest.edit.role == "code":
                in_code += 1
                counts[f"{latest.family}.{change}"] += 1
                if pair in moves.accounted:
                    accounted += 1
                else:
                    counts[f"{'public' if latest.symbol.exported else 'private'}.{change}"] += 1
                if pair.old and pair.new and pair.signature_changed:
                    grown = len(pair.new.symbol.signature) > len(pair.old.symbol.signature)
                    counts["signatures.grown" if grown else "signatures.shrunk"] += 1
        counts.update(f"refactoring.{found.kind}" for found in moves.found)
        if accounted:
            self._share("refactored", accounted, in_code)
        self._share("symbols.new", counts["public.added"] + counts["private.added"], in_code)
        if counts["code.files"] and not in_code:
            self.flags.add("outside:tests" if pairs else "outside:symbols")


@lru_cache(maxsize=8192)
def _token_keys(token: str, more: bool) -> list[str]:
    return [f"{'more' if more else 'less'}:{part.lower()}" for part in _PART.findall(token)]


def of_message(message: str, changes_code: bool = True) -> dict[str, str]:
    """The model's keys for a message, each with the word that gave it."""
    words = wording.words(message)
    if not words:
        return {}
    keys = {f"word:{word[:6]}": word for word in words} | {f"first:{words[0][:6]}": words[0]}
    keys |= {f"theme:{wording.THEME_OF[w]}": w for w in reversed(words) if w in wording.THEME_OF}
    if words[0] in wording.THEME_OF:
        keys[f"opens:{wording.THEME_OF[words[0]]}"] = words[0]
    if not changes_code:
        # "Fix" or "add" means something else when it is said of tests or documents.
        keys |= {f"aside:{key}": word for key, word in keys.items() if key[:5] != "word:"}
    return keys


def token_scale(known_tokens: int) -> float:
    """Keeps a long change from outvoting everything else by its words alone."""
    return float(min(1, 2 / max(known_tokens, 1) ** 0.5))
