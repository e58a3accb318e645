"""Planning a restore: which of the paths that differ go back, by their class."""

import os
from collections.abc import Sequence
from functools import cache, partial

from ckptfs.errors import NotFound
from ckptfs.git.checkouts import Checkout, Checkouts
from ckptfs.history.standing import EVERYWHERE
from ckptfs.model import LOCAL, Difference, Entry, NotKept, PathClass, ancestors, is_under
from ckptfs.restore.draft import Draft, not_kept_reason
from ckptfs.restore.plan import GIT_IGNORED, Goal, LeftAlone, Plan, is_gone
from ckptfs.restore.repositories import left_reason, reconnect_checkouts
from ckptfs.restore.together import at_one_instant, with_side_files
from ckptfs.restore.warnings import warn_of_git_position, warn_of_packages
from ckptfs.store.contents import Contents
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree

_ANOTHER_CHECKOUT = "a checkout of its own, until you name it"
_HINTS = {GIT_IGNORED: "Name them, or add --all, to change them too."}


def plan_restore(
    store: Store,
    now: Tree,
    target: Tree,
    root: str,
    paths: Sequence[bytes] = (),
    *,
    everything: bool = False,
    checkout: Checkout | None = None,
    everywhere: bool = False,
) -> Plan:
    """Plan a restore of `paths`; without any, of a checkout, or else of the whole workspace.

    With `everything`, existing git-ignored files change too. With that or `everywhere`, so do the
    checkouts that lie inside what is restored.
    """
    for path in paths:
        _check_known(path, now, target)
    top = checkout.top if checkout else b""
    if not target.get(top):
        raise NotFound(
            f"There was no {os.fsdecode(top)} at that point. Nothing was changed.",
            f"`ckptfs log` lists what was done in it. {EVERYWHERE}",
        )
    named = with_side_files(store, paths, now, target)
    paths = named or [top]
    differences = _differences(now, target, paths)
    draft = Draft(now, differences, target, root)
    checkouts = None if everything or everywhere else Checkouts(store, root)
    rules = _Rules(target, named, everything, draft, checkouts, top)
    draft.find_moves(lambda path, entry: rules.objection(Difference(path, entry, None)) is None)
    spared = set()
    for difference in draft.pending():
        if (objection := rules.objection(difference)) is not None:
            draft.leave(difference.path, objection, _HINTS.get(objection, ""))
            spared.add(difference.path)
    for path, entry in target.not_kept():
        if any(is_under(path, top) or is_under(top, path) for top in paths):
            draft.leave(path, not_kept_reason(entry.not_kept))
    plan = draft.plan(Contents(target.content), partial(at_one_instant, store, target.point))
    plan.left_alone += [LeftAlone(os.fsdecode(top), _ANOTHER_CHECKOUT) for top in rules.spared]
    spared.update(p for p, *sides in differences if any(e and e.not_kept for e in sides))
    plan.goals = [
        Goal(path, path, [(old, new)])
        for path, old, new in differences
        if path in named or spared.isdisjoint((path, *ancestors(path)))
    ]
    reconnect_checkouts(plan, now, target, root)
    warn_of_git_position(plan, now, target, root, top)
    warn_of_packages(plan, now)
    return plan


def _check_known(path: bytes, now: Tree, target: Tree) -> None:
    if not any(
        tree.get(path) or any(e and e.not_kept for e in map(tree.get, ancestors(path)))
        for tree in (now, target)
    ):
        raise NotFound(
            f"There is no {os.fsdecode(path)} at that point, nor now. Nothing was changed.",
            "Check the spelling; `ckptfs history --deleted` lists the files that are gone.",
        )


def _differences(now: Tree, target: Tree, paths: Sequence[bytes]) -> list[Difference]:
    """The differences under the paths, and the folders above them that are missing or not kept."""
    differences = now.differences(target)
    if b"" in paths:
        return differences
    tops = set(paths)
    found = [d for d in differences if d.path in tops or not tops.isdisjoint(ancestors(d.path))]
    for parent in {parent for path in paths for parent in ancestors(path)}:
        old, new = now.get(parent), target.get(parent)
        is_needed = any(d.new and is_under(d.path, parent) for d in found)
        if (is_needed and not (old and old.is_dir)) or any(e and e.not_kept for e in (old, new)):
            found.append(Difference(parent, old, new))
    return found


class _Rules:
    def __init__(
        self,
        target: Tree,
        paths: Sequence[bytes],
        everything: bool,
        draft: Draft,
        checkouts: Checkouts | None,
        top: bytes,
    ) -> None:
        self.find_repository = draft.groups.find_repository
        self._now, self._then = self.find_repository.classifiers
        self._target = target
        self._paths = paths
        self._everything = everything
        self._draft = draft
        self._restored_repositories: dict[bytes, bool] = {}
        self._checkouts, self._top = checkouts, top
        self._is_spared = cache(self._is_another_checkout)
        self.spared: dict[bytes, None] = {}

    def _is_another_checkout(self, folder: bytes) -> bool:
        """Whether a folder is the top of a checkout that lies inside the one that is restored."""
        if not (self._checkouts and self._checkouts.is_top(folder)):
            return False
        if any(is_under(path, folder) for path in (self._top, *self._paths)):
            return False
        is_inner = not self._paths or self._checkouts.is_top(self._checkouts.of(folder))
        return is_inner and not self._is_named(folder)

    def objection(self, difference: Difference) -> str | None:
        """Why a path is left alone; empty if that goes without saying, None if it is not."""
        path, old, new = difference
        is_dir = any(entry and entry.is_dir for entry in (old, new))
        repository = self.find_repository(path, is_dir)
        if checkout := next(filter(self._is_spared, ancestors(path)), None):
            if repository is None:
                self.spared[checkout] = None
            return ""
        if repository is not None:
            if not self._restores(repository):
                return left_reason(repository) if path == repository and new is None else ""
            return None
        if old is None:
            return None
        path_class = self._class_of(path, old, new)
        if path_class is PathClass.NORMAL:
            return None
        if path_class is PathClass.SKIPPED:
            return not_kept_reason(NotKept.SKIPPED)
        if new is None and self._target.point.line != LOCAL:
            return "git-ignored, and not in what was imported"
        return None if self._everything or self._is_named(path) else GIT_IGNORED

    def _class_of(self, path: bytes, old: Entry, new: Entry | None) -> PathClass:
        """A path's class in the target. A newer path is also spared by today's rules."""
        then = self._then.classify(path, (new or old).is_dir)
        if new or then is not PathClass.NORMAL:
            return then
        return self._now.classify(self._draft.origin(path), old.is_dir)

    def _is_named(self, path: bytes) -> bool:
        """Whether the user named this path, or a folder above it that git ignores as a whole."""
        return any(
            top == path
            or (
                is_under(path, top)
                and any(c.classify(top, True) is PathClass.QUIET for c in (self._then, self._now))
            )
            for top in self._paths
        )

    def _restores(self, repository: bytes) -> bool:
        if repository not in self._restored_repositories:
            existed = self._target.get(repository) is not None
            is_named = any(self.find_repository(top, True) == repository for top in self._paths)
            self._restored_repositories[repository] = (
                is_named and (existed or self._target.point.line == LOCAL)
            ) or (existed and is_gone(repository, self._draft.current))
        return self._restored_repositories[repository]
