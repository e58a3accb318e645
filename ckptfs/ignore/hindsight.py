"""What the history tells about a file that one tree does not: later rules, and other names."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import pairwise

from ckptfs.errors import Damaged
from ckptfs.git.folders import GIT_DIRECTORY_MARKS
from ckptfs.ignore.classifier import IGNORE_FILE, MAX_PATTERN_BYTES
from ckptfs.model import LOCAL, Entry, Point, parent_of
from ckptfs.store import lineage, surveys, versions
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree

_SMALLEST_COPY = 8
"""Files with fewer bytes than this are alike by chance."""


class Hindsight:
    """Each answer is worked out when it is first needed, and then serves every tree."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.now = store.tree()
        self.names_of = cache(self._names_of)
        self._last_places = cache(self._find_last_places)

    @cached_property
    def git_directories(self) -> list[int]:
        """The nodes that were ever one. A checkpoint may catch one half made or half deleted."""
        return self.now.folders_that_held(GIT_DIRECTORY_MARKS)

    def withdrawn_rules(self, path: bytes) -> Iterator[Point]:
        """The last points at which rules held that could apply to this path, and are gone now."""
        while path and self._withdrawn:
            path = parent_of(path)
            yield from self._withdrawn.get(path, ())

    def later_paths(self, tree: Tree, path: bytes, entry: Entry) -> set[bytes]:
        """Where this file ended up, if it was moved after that tree."""
        if tree.point.line != LOCAL or tree.point == self.now.point:
            return set()
        if places := self.now.paths(entry.node):
            return set(places) - {path}
        # A file that had this name before, and had already left it by then, is another file.
        return {place for node, place in self._last_places(path) if place not in tree.paths(node)}

    def was_renamed(self, tree: Tree, entry: Entry) -> bool:
        """Whether this node had been given a second name by the time of that tree."""
        return versions.first_named(self._store, entry.node, tree.point.change + 1) is None

    def sources_of(self, entry: Entry) -> list[int]:
        """The other nodes that had these very bytes before any else did."""
        holders = self._holders.get(entry.content or b"", [])
        first = [node for born, node in holders if born == holders[0][0]]
        return [] if entry.node in first else first

    def heirs_of(self, tree: Tree, path: bytes, entry: Entry) -> list[int]:
        """If the file is gone now, the nodes that got these very bytes after that tree."""
        holders = self._holders.get(entry.content or b"", [])
        if not holders or tree.point.line != LOCAL or self.now.get(path):
            return []
        return [node for born, node in holders if born > tree.point.change and node != entry.node]

    def has_existed(self, path: bytes, line: int) -> bool:
        return bool(versions.spans(self._store, path, line))

    def _names_of(self, node: int) -> set[bytes]:
        return lineage.names_of(self._store, node)

    def _find_last_places(self, path: bytes) -> list[tuple[int, bytes]]:
        return [
            (node, place)
            for node in lineage.nodes_of(self._store, path, LOCAL)
            for place in surveys.last_paths(self._store, node)
            if place != path
        ]

    @cached_property
    def _holders(self) -> dict[bytes, list[tuple[int, int]]]:
        return surveys.shared_contents(self._store, _SMALLEST_COPY)

    @cached_property
    def _withdrawn(self) -> dict[bytes, set[Point]]:
        """The points of `withdrawn_rules`, by the folder below which the rules applied."""
        store, found = self._store, defaultdict(set)
        for path, scope in self._ignore_files().items():
            last_held: dict[bytes, Point] = {}
            for version, following in pairwise(versions.under_name(store, path, self.now.point)):
                until = versions.readable_around(store, LOCAL, following.change)[0]
                last_held |= dict.fromkeys(self._rules(version.entry), Point(LOCAL, until))
            for rule in last_held.keys() - self._rules(self.now.get(path)):
                found[scope].add(last_held[rule])
        return dict(found)

    def _ignore_files(self) -> dict[bytes, bytes]:
        """Every path that has held ignore rules, with the folder that they apply to."""
        found = {}
        for path, _, _ in versions.named_like(self._store, ".%ignore"):
            if path.rpartition(b"/")[2] in (b".gitignore", IGNORE_FILE):
                found[path] = parent_of(path)
        for path, _, _ in versions.named_like(self._store, "exclude"):
            if path.endswith(b"info/exclude"):
                found[path] = b""  # Its repository's worktrees can be anywhere.
        return found

    def _rules(self, entry: Entry | None) -> set[bytes]:
        if entry and entry.is_file and entry.content and entry.size <= MAX_PATTERN_BYTES:
            with suppress(Damaged):
                lines = self._store.content.read(entry.content).splitlines()
                return {line for line in lines if line.strip() and line[:1] not in b"#!"}
        return set()
