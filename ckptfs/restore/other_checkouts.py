"""What an undo has to know of the other checkouts: whose work is there, and where its own went."""

from collections.abc import Iterator

from ckptfs.edits.worktrees import Families
from ckptfs.git.checkouts import Checkouts
from ckptfs.git.state import GIT
from ckptfs.model import (
    LOCAL,
    Change,
    ChangeKind,
    Entry,
    PathClass,
    Point,
    is_under,
    join,
    parent_of,
    same,
)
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
        self._store, self._changes = store, changes
        self._changed = {change.path for change in changes}

    def taken_over(self, undone: set[int]) -> dict[bytes, set[int]]:
        """The worktrees that undone commands added and others have worked in, with those changes.

        To take git's copies out of such a worktree would leave the others' work in a ruin.
        """
        found = {}
        for made in self._changes:
            top = parent_of(made.path)
            is_link = made.kind is ChangeKind.ADDED and made.path == join(top, GIT)
            if not (made.id in undone and is_link and self._checkouts.is_top(top)):
                continue
            git_dir = self._checkouts.git_dir(top)
            inside = [c for c in self._changes if is_under(c.path, top) and c.id > made.id]
            if git_dir.is_worktree and self._differs([c for c in inside if c.id not in undone]):
                own = (c for c in self._changes if c.run == made.run and c.id in undone)
                found[top] = {
                    change.id
                    for change in own
                    for folder in (top, git_dir.path)
                    if is_under(change.path, folder) or is_under(folder, change.path)
                }
        return found

    def _differs(self, changes: list[Change]) -> bool:
        """Whether anything is left of these changes to normal files."""
        firsts = {c.path: c.id for c in reversed(changes) if c.path_class is PathClass.NORMAL}
        return any(
            not same(self._store.tree(Point(LOCAL, first - 1)).get(path), self._now.get(path))
            for path, first in firsts.items()
        )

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
