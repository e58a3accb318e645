"""The store's trees as analysis sees them."""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property

from ckptfs.git.checkouts import Checkouts
from ckptfs.ignore.classifier import Classifier, is_rule_file
from ckptfs.model import LOCAL, Entry, PathClass, Point, ancestors, is_under, join
from ckptfs.semantic.languages import language_of
from ckptfs.semantic.text import MAX_FILE_SIZE
from ckptfs.store.store import Store

SMALL_CODE, SMALL_TOTAL, SMALL_FILES = 20 * 1024**2, 100 * 1024**2, 20_000
"""A tree within all three is indexed unasked."""


def cache_dir(store_directory: str) -> str:
    return os.path.join(store_directory, "cache")


class StoreSource:
    """The normal files at one point: those that are neither git-ignored nor in `.git`.

    They are those of the checkout at `top`, without the worktrees inside it.
    """

    def __init__(
        self, store: Store, point: Point | None = None, root: str = "", top: bytes = b""
    ) -> None:
        self._top = top
        self._checkouts = Checkouts(store, root)
        self._store = store
        self._root = root
        self.tree = store.tree(point)
        line, change = self.tree.point
        self.state = f"{store.epoch} {line} {change}"

    @cached_property
    def _classifier(self) -> Classifier:
        return Classifier.of_tree(self.tree, self._root)

    def content_of(self, path: bytes, entry: Entry | None) -> bytes | None:
        """The hash of an entry of this tree, if it is one of the files."""
        if entry and entry.is_file and self._classifier.classify(path, False) is PathClass.NORMAL:
            return entry.content
        return None

    def _walk(self) -> Iterator[tuple[str, bytes, int]]:
        start = self.tree.get(self._top)
        directories = [(self._top, start.node)] if start else []
        while directories:
            directory, node = directories.pop()
            for name, entry in self.tree.children(node):
                path = join(directory, name)
                if entry.is_dir:
                    is_normal = self._classifier.classify(path, True) is PathClass.NORMAL
                    if is_normal and not self._is_inner_worktree(path):
                        directories.append((path, entry.node))
                elif content := self.content_of(path, entry):
                    yield os.fsdecode(path), content, entry.size

    def _is_inner_worktree(self, folder: bytes) -> bool:
        """Its files would be there twice, and imports could lead from one copy into the other."""
        checkouts, change = self._checkouts, self.tree.point.change
        if self.tree.point.line != LOCAL or folder == self._top or not checkouts.are_several:
            return False
        is_inner = checkouts.is_top(folder, change) and checkouts.is_top(self._top, change)
        return is_inner and checkouts.git_dir(folder, change).is_worktree

    def _has(self, path: bytes) -> bool:
        inside = (folder for folder in ancestors(path) if is_under(folder, self._top))
        return is_under(path, self._top) and not any(map(self._is_inner_worktree, inside))

    def files(self) -> Mapping[str, bytes]:
        with self._store.snapshot():
            return {path: content for path, content, _ in self._walk()}

    @cached_property
    def is_large(self) -> bool:
        code = everything = 0
        with self._store.snapshot():
            for number, (path, _, size) in enumerate(self._walk(), 1):
                if size <= MAX_FILE_SIZE:
                    everything += size
                    code += size if language_of(path) else 0
                if code > SMALL_CODE or everything > SMALL_TOTAL or number > SMALL_FILES:
                    return True
        return False

    def changes_since(self, state: str) -> Mapping[str, bytes | None] | None:
        epoch, line, change = map(int, state.split())
        if (epoch, line) != (int(self.state.split()[0]), self.tree.point.line):
            return None
        with self._store.snapshot():
            journal = self._store.journal_of(line)
            thinned = any(
                after < change < before for after, before in journal.thinned(0, change + 1)
            )
            if thinned or change > journal.head.change:
                return None
            differences = self._store.tree(Point(line, change)).differences(self.tree)
            material = [each for each in differences if each.is_material and self._has(each.path)]
            # Git rewrites its index all the time; it only matters to force-added files.
            if any(is_rule_file(d.path) and not d.path.endswith(b"/index") for d in material):
                return None
            return {os.fsdecode(path): self.content_of(path, new) for path, _, new in material}

    def read(self, content: bytes, limit: int) -> bytes | None:
        data = bytearray()
        for block in self._store.content.blocks(content):
            data += block
            if len(data) > limit:
                return None
        return bytes(data)
