"""The cousins that bear on a review: those with a row in `reviews`, or a change since the rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from ckptfs.edits.worktrees import Families, Family
from ckptfs.model import Version


class ActiveCousins:
    """`paths_in` gives such paths under some folders, and `since` a path's newer versions."""

    def __init__(
        self,
        families: Families,
        paths_in: Callable[[Sequence[bytes]], Iterable[bytes]],
        since: Callable[[bytes], list[Version]],
    ) -> None:
        self._families, self._paths_in, self._since = families, paths_in, since
        self._by_name: dict[bytes, dict[bytes, list[bytes]]] = {}
        self._waiting: dict[tuple[bytes, bytes], list[tuple[int, bytes]]] = {}

    def of(self, path: bytes) -> list[bytes]:
        family = self._families.of(path)
        return [each for each in self._all(family, path) if each != path] if family else []

    def _all(self, family: Family, path: bytes) -> list[bytes]:
        if family.repository not in self._by_name:
            by_name = self._by_name[family.repository] = defaultdict(list)
            tops = family.inside
            for each in sorted(self._paths_in([] if b"" in tops else tops)):
                by_name[family.name(each)].append(each)
        return self._by_name[family.repository].get(family.name(path), [])

    def due(self, path: bytes, change: int) -> Iterable[tuple[int, bytes]]:
        """Once each and oldest first, the change and path of the cousins' versions before a change.

        They take those before the path goes on, and so find it as it was at their time.
        """
        family = self._families.of(path)
        if family is None or not self.of(path):
            return
        key = family.repository, family.name(path)
        if key not in self._waiting:
            every = (
                (v.change, each) for each in self._all(family, path) for v in self._since(each)
            )
            self._waiting[key] = sorted(every, reverse=True)
        waiting = self._waiting[key]
        while waiting and waiting[-1][0] < change:
            if (version := waiting.pop())[1] != path:
                yield version
