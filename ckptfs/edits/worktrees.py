"""Which file in another checkout of the same repository a version has its lines from.

The evidence is in the bytes, so it holds for a merge, a squash, a pick, a patch and a copy alike.
The files that have one path in the checkouts of one repository are *cousins*.
"""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple, TypeVar

from ckptfs.edits.formatting import has_word
from ckptfs.git.checkouts import Checkouts
from ckptfs.model import Entry, is_under, join, parent_of
from ckptfs.store.contents import Contents

Cousin = TypeVar("Cousin")

TYPED_BY_CHANCE = 16
WRITTEN_BY_CHANCE = 200
"""A person, and an agent, may happen to write this many bytes that are in another checkout too."""
_MOST_VERSIONS = 32


class Family(NamedTuple):
    """The checkouts of one repository, as seen from one of them."""

    top: bytes
    repository: bytes
    tops: list[bytes]
    """A worktree outside the workspace has an absolute path."""

    @property
    def inside(self) -> list[bytes]:
        return [top for top in self.tops if not os.path.isabs(top)]

    def name(self, path: bytes) -> bytes:
        """A path from the top of whichever of these checkouts holds it."""
        top = max((top for top in self.tops if is_under(path, top)), key=len, default=b"")
        return path[len(top) :].lstrip(b"/")

    def cousins(self, path: bytes) -> list[bytes]:
        name = self.name(path)
        return [join(top, name) for top in self.tops if top != self.top]


class Families:
    """Use it within one snapshot."""

    def __init__(self, checkouts: Checkouts) -> None:
        self.checkouts = checkouts
        self._of_folder = cache(lambda folder: self._of_top(checkouts.around(folder, 0)))
        self._of_top = cache(self._find)

    def of(self, path: bytes) -> Family | None:
        """None unless the path's repository has had another checkout."""
        return self._of_folder(parent_of(path) if self.checkouts.are_several else b"")

    def _find(self, top: bytes) -> Family | None:
        repository = self.checkouts.repository_of(top)
        if repository is None:
            return None
        tops = list(dict.fromkeys([*self.checkouts.of_repository(repository), top]))
        return Family(top, repository, tops) if len(tops) > 1 else None


class Match(NamedTuple):
    """What one cousin has of a change. Lines are given without their outer spaces."""

    is_exact: bool
    come: frozenset[bytes]
    gone: frozenset[bytes]

    @property
    def size(self) -> int:
        return sum(map(len, self.come | self.gone))


class Likeness:
    """Compares a change of one file with the versions of its cousins."""

    def __init__(self) -> None:
        self._counts = lru_cache(256)(self._count)

    @staticmethod
    def _count(contents: Contents, entry: Entry) -> Counter[bytes]:
        return Counter(map(bytes.strip, (contents.text(entry) or b"").splitlines()))

    def _lines(self, contents: Contents, entry: Entry | None) -> Counter[bytes]:
        return self._counts(contents, entry._replace(node=0, mtime_ns=0)) if entry else Counter()

    def sources(
        self,
        contents: Contents,
        old: Entry | None,
        new: Entry | None,
        cousins: Mapping[Cousin, tuple[Contents, Sequence[Entry | None]]],
        *,
        by_chance: int | None,
    ) -> list[tuple[Cousin, Match]]:
        """The cousins that a change came from, likeliest first. Their versions are oldest first.

        A change by hand may match `by_chance`, so one cousin must have all that it adds, and more.
        """
        before, after = self._lines(contents, old), self._lines(contents, new)
        whole = Match(True, _added(before, after), _added(after, before) if new else frozenset())
        matches = [
            (cousin, match)
            for cousin, (theirs, versions) in cousins.items()
            for match in self._matches(theirs, versions[-_MOST_VERSIONS:], before, new, whole)
            if by_chance is None or (new and _is_a_copy(match, whole, by_chance))
        ]
        found: dict[Cousin, Match] = {}
        explained: frozenset[bytes] = frozenset()
        for cousin, match in sorted(matches, key=lambda m: (not m[1].is_exact, -m[1].size)):
            if not found or not match.come | match.gone <= explained:
                found.setdefault(cousin, match)
                explained |= match.come | match.gone
        return list(found.items())

    def _matches(
        self,
        contents: Contents,
        versions: Sequence[Entry | None],
        before: Counter[bytes],
        new: Entry | None,
        whole: Match,
    ) -> Iterator[Match]:
        """A few bytes in common count only if they are all that one of the cousin's edits did."""
        last: Counter[bytes] = Counter()
        had: set[bytes] = set()
        for entry in versions:
            lines = self._lines(contents, entry)
            come = frozenset(line for line in whole.come if lines[line] > before[line])
            gone = frozenset(line for line in had if entry and lines[line] < before[line])
            match = Match(entry.same_as(new) if entry and new else entry is new, come, gone)
            if match.is_exact or match.size >= TYPED_BY_CHANCE:
                yield match
            elif match.size:
                edit = _added(last, lines) or _added(lines, last)
                if edit and edit <= come | gone:
                    yield match
            had.update(line for line in whole.gone if lines[line])
            last = lines


def _added(old: Counter[bytes], new: Counter[bytes]) -> frozenset[bytes]:
    changed = new.items() - old.items()
    return frozenset(line for line, count in changed if count > old[line] and has_word(line))


def _is_a_copy(match: Match, whole: Match, by_chance: int) -> bool:
    is_long = bool(match.come) and match.size >= by_chance
    return match.come == whole.come and (
        is_long or (match.is_exact and by_chance <= TYPED_BY_CHANCE)
    )
