"""Where an edit that is undone in one checkout lives on in the others of its repository."""

from collections.abc import Iterator

from ckptfs.edits.worktrees import Families
from ckptfs.git.checkouts import Checkouts
from ckptfs.model import Change, Entry, join
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree


class OtherCheckouts:
    """`changes` are all those from the tree `start` up to the tree `now`."""

    def __init__(
        self, store: Store, root: str, start: Tree, now: Tree, changes: list[Change]
    ) -> None:
        self._checkouts = Checkouts(store, root)
        self._families = Families(self._checkouts)
        self._start, self._now = start, now
        self._changed = {change.path for change in changes}

    def cousins(self, path: bytes) -> Iterator[tuple[bytes, Entry | None, Entry | None]]:
        """Each cousin that has changed in a checkout that was there all along: then, and now."""
        if (family := self._families.of(path)) is None:
            return
        trees, name = (self._start, self._now), family.name(path)
        for top in family.inside:
            cousin = join(top, name)
            if cousin == path or cousin not in self._changed:
                continue
            if all(self._checkouts.is_top(top, tree.point.change) for tree in trees):
                yield cousin, self._start.get(cousin), self._now.get(cousin)

    def in_living_checkout(self, path: bytes) -> bytes:
        """The path of a removed worktree's file in another checkout, which has its branches."""
        family = self._families.of(path)
        if family is None or self._checkouts.is_top(family.top):
            return path
        top = next(filter(self._checkouts.is_top, family.inside), None)
        return path if top is None else join(top, family.name(path))
