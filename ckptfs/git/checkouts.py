"""Which checkout each path is in. A checkout is named by its top folder, and the root's is empty.

A submodule is part of its parent, and a bare repository is no checkout. What is outside every
checkout counts as the root's.
"""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from ckptfs.git.folders import repository_of
from ckptfs.git.state import BRANCHES, GIT, GitDir, git_dir_of
from ckptfs.model import LOCAL, Point, ancestors, is_under, join, parent_of
from ckptfs.store import checkouts, versions
from ckptfs.store.store import Store
from ckptfs.store.tree import NEVER

_SUBMODULE_PATH = re.compile(rb'(?im)^\s*path\s*=\s*"?(.*?)/?"?\s*$')
_IS_BARE = re.compile(rb"(?im)^\s*bare\s*=\s*true\s*$")
_IN_WORKTREES = re.compile(rb"(.*/worktrees/[^/]+)(?:/(.*))?", re.DOTALL)
_OWN_STATE = re.compile(rb"[A-Z_]+|reftable/.*|rebase-.*")


class Places(NamedTuple):
    """Where a command did its work."""

    tops: tuple[bytes, ...] = (b"",)
    shared: bytes | None = None
    """A path in a repository, if the command changed only what all of its checkouts share."""


class Checkout(NamedTuple):
    """The checkout that somebody stands in."""

    top: bytes
    repository: bytes | None
    """This is the git folder that has its branches, if that is in the workspace."""
    names: dict[bytes, int]
    """Each path that its top has had, with the last change at which it had it."""

    @property
    def near(self) -> tuple[bytes, ...]:
        """Every command of this checkout has changed something under one of these folders."""
        if not self.top:
            return ()
        return (*self.names, self.repository) if self.repository else tuple(self.names)

    def owns(self, places: Places, change: int) -> bool:
        """Whether a command that had begun by a change worked in this very checkout."""
        is_own = any(change <= self.names.get(top, -1) for top in places.tops)
        return is_own or bool(self.repository and is_under(places.shared, self.repository))

    def holds(self, places: Places, change: int) -> bool:
        """The same, but the checkouts inside this one count too."""
        is_inside = not self.top or any(is_under(top, self.top) for top in places.tops)
        return is_inside or self.owns(places, change)


class Checkouts:
    """Use it within one snapshot."""

    def __init__(self, store: Store, root: str) -> None:
        self._store, self._root = store, root
        self._head = store.journal.head.change
        self._times = cache(self._find_times)
        self._submodules = cache(self._find_submodules)
        self.of_repository = cache(self._of_repository)

    @cached_property
    def are_several(self) -> bool:
        """False if the workspace has never had any checkout but at its top."""
        return checkouts.has_inner_marks(self._store)

    def around(self, folder: bytes, first: int = NEVER - 1, last: int = NEVER) -> bytes:
        """The checkout that a folder is the top of, or is in, at some time in a range of changes.

        Outside all of them, a folder that was one once still counts, since `rm -rf` takes `.git`.
        """
        above = [folder, *ancestors(folder), b""]
        for top in above:
            if any(born <= last and first < died for born, died in self._times(top)):
                return top
        return next((top for top in above if self._times(top)), b"")

    def of(self, path: bytes, first: int = NEVER - 1, last: int = NEVER) -> bytes:
        """The top folder of an inner checkout is a file of the outer one."""
        return self.around(parent_of(path), first, last)

    def is_top(self, folder: bytes, change: int = NEVER - 1) -> bool:
        return any(born <= change < died for born, died in self._times(folder))

    def covers(self, checkout: Checkout | None, path: bytes) -> bool:
        """Whether a path is now in a checkout, and in no other inside it. None covers all."""
        if checkout is None:
            return True
        return is_under(path, checkout.top) and checkout.top in (path, self.of(path))

    def _find_times(self, folder: bytes) -> list[tuple[int, int]]:
        times = checkouts.marked_times(self._store, folder)
        if not times or self._is_submodule(folder):
            return []
        git_dir = self.git_dir(folder, times[-1][1] - 1)
        return [] if _IS_BARE.search(git_dir.read(b"config")) else times

    def _is_submodule(self, folder: bytes) -> bool:
        return any(folder in self._submodules(above) for above in (*ancestors(folder), b""))

    def _find_submodules(self, folder: bytes) -> set[bytes]:
        store = self._store
        found = versions.under_name(store, join(folder, b".gitmodules"), store.journal.head)
        digests = {each.entry.content for each in found if each.entry and each.entry.content}
        names = (n for each in digests for n in _SUBMODULE_PATH.findall(store.content.read(each)))
        return {join(folder, name) for name in names}

    def git_dir(self, top: bytes, change: int = NEVER) -> GitDir:
        tree = self._store.tree(Point(LOCAL, min(change, self._head)))
        return git_dir_of(tree, top, self._root)

    def branch(self, top: bytes, first: int, last: int) -> str | None:
        """The branch after a range of changes; or before it, if the checkout did not outlast it."""
        after = self.git_dir(top, last)
        name = (after if after.exists else self.git_dir(top, first - 1)).branch
        return os.fsdecode(name.removeprefix(BRANCHES)) if name else None

    def began(self, top: bytes, change: int) -> int:
        """The change at which the checkout that was at a path by then got its `.git`."""
        return max((born for born, _ in self._times(top) if born <= change), default=0)

    def _of_repository(self, repository: bytes) -> list[bytes]:
        """Every checkout that a git folder has had: its main one, then the newest worktree first.

        A worktree outside the workspace has its absolute path.
        """
        main = GitDir(self._store.tree(), repository).checkout
        found: list[bytes | None] = [main if self._times(main) else None]
        worktrees = join(repository, b"worktrees")
        for name, point in checkouts.children_ever(self._store, worktrees):
            found.append(self._worktree(join(worktrees, name), point.change))
        return [top for top in dict.fromkeys(found) if top is not None]

    def _worktree(self, git_dir: bytes, change: int) -> bytes | None:
        """The top of the worktree that had this folder in its repository last, by a change."""
        found = versions.under_name(self._store, join(git_dir, b"gitdir"), Point(LOCAL, change))
        entry = next((v.entry for v in reversed(found) if v.entry and v.entry.size), None)
        if not (entry and entry.content):
            return None
        root, link = os.fsencode(self._root), self._store.content.read(entry.content).strip()
        top = os.path.dirname(os.path.normpath(os.path.join(root, git_dir, link)))
        return top[len(root) + 1 :] if is_under(top, root) else top

    def places(self, files: Iterable[bytes], in_git: list[bytes], first: int, last: int) -> Places:
        """Where a range of changes took place, given the paths of its files and those of git's."""
        folders = dict.fromkeys(map(parent_of, files))
        tops = [self.around(folder, first - 1, last) for folder in folders]
        owners = list(self._owners(in_git, first, last))
        tops += [top for top, name in owners if _OWN_STATE.fullmatch(name)]
        # Any `git status` may write an index, so that counts only where nothing else does.
        tops = tops or [top for top, name in owners if name == b"index"]
        if not tops and in_git:
            return Places((self.of(in_git[0], first - 1, last),), in_git[0])
        makers = [self._maker(top, first, last) for top in dict.fromkeys(tops) if top]
        return Places(tuple(dict.fromkeys([*tops, *(top for top in makers if top is not None)])))

    def _owners(self, paths: list[bytes], first: int, last: int) -> Iterator[tuple[bytes, bytes]]:
        """For each of git's files, the checkout whose git folder has it, and its name in there."""
        worktree = cache(lambda git_dir: self._worktree(git_dir, last))
        own_folder = cache(lambda top: self.git_dir(top, first - 1).path)
        for path in paths:
            repository = repository_of(path) or b""
            inner = _IN_WORKTREES.fullmatch(path, len(repository))
            if inner and (top := worktree(repository + inner[1])) is not None:
                if not top.startswith(b"/"):
                    yield top, inner[2] or b""
            else:
                top = self.of(repository or path, first - 1, last)
                yield top, path.removeprefix((repository or own_folder(top)) + b"/")

    def _maker(self, top: bytes, first: int, last: int) -> bytes | None:
        """To add or remove a checkout is also work on its main checkout, or the one around it."""
        if not any(first <= end <= last for ends in self._times(top) for end in ends):
            return None
        sides = (self.git_dir(top, change) for change in (last, first - 1))
        linked = next((side for side in sides if side.is_worktree), None)
        maker = self.of(linked.common.path if linked else top, first - 1, last)
        return maker if self._times(maker) else None

    def standing_in(self, folder: bytes) -> Checkout | None:
        """The real folders count too, since a new or skipped checkout is in no kept tree."""
        top = self.around(folder)
        for above in (folder, *ancestors(folder)):
            if above == top or not above:
                break
            is_marked = os.path.lexists(os.path.join(os.fsencode(self._root), above, GIT))
            if is_marked and not checkouts.marked_times(self._store, above):
                top = top if self._is_submodule(above) else above
                break
        return self.at(top) if top or (self.are_several and self._times(top)) else None

    def at(self, top: bytes) -> Checkout:
        names = versions.former_names(self._store, top) | {top: NEVER}
        return Checkout(top, self.repository_of(top), names)

    def repository_of(self, top: bytes) -> bytes | None:
        """The git folder that has a checkout's branches, or had them last, if that is in here."""
        if not (times := self._times(top)):
            return None
        path = self.git_dir(top, times[-1][1] - 1).path
        if path.startswith((b"/", b"../")):
            return None
        above = parent_of(path)
        is_linked = path != join(top, GIT) and os.path.basename(above) == b"worktrees"
        return parent_of(above) if is_linked else path
