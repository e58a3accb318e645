"""The one way to open git's objects. They are read from the live repository."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from glob import glob
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ckptfs.libgit import pygit2


class CommittedFile(NamedTuple):
    mode: int
    data: bytes


class Objects:
    """The objects of the git folder `git_dir`, which is relative to the workspace `root`."""

    def __init__(self, root: str, git_dir: bytes) -> None:
        self._folder = os.path.join(root, os.fsdecode(git_dir), "objects")

    @cached_property
    def _repository(self) -> "pygit2.Repository":
        from ckptfs.libgit import pygit2

        # The repository itself is not opened, as the library does not know every way to store refs.
        repository = pygit2.Repository()
        repository.set_odb(pygit2.Odb(self._folder))
        return repository

    def close(self) -> None:
        """Close the objects, as an open pack would keep the workspace from being unmounted."""
        if (repository := self.__dict__.pop("_repository", None)) is not None:
            repository.free()

    __del__ = close

    def tree(self, commit: bytes) -> "pygit2.Tree | None":
        """A commit's tree, or None if the commit cannot be read."""
        from ckptfs.libgit import pygit2

        try:
            return self._repository[commit.decode()].peel(pygit2.Tree)
        except (pygit2.GitError, KeyError, ValueError, OSError):
            return None

    def file(self, commit: bytes | None, path: bytes) -> CommittedFile | None:
        """A file in a commit, or None if the commit cannot be read or has no such file."""
        from ckptfs.libgit import pygit2

        tree = self.tree(commit) if commit else None
        try:
            found = None if tree is None else tree[os.fsdecode(path)]
            if isinstance(found, pygit2.Blob):
                return CommittedFile(found.filemode, found.data)
        except (pygit2.GitError, KeyError, ValueError):
            pass
        return None

    def has(self, name: bytes) -> bool:
        return os.path.isdir(self._folder) and name.decode() in self._repository

    def had(self, name: bytes, time_ns: int) -> bool:
        """Whether git had an object at a given time, going by the times of its files."""
        loose = os.path.join(self._folder, name[:2].decode(), name[2:].decode())
        files = [loose] if os.path.exists(loose) else glob("pack/*.pack", root_dir=self._folder)
        times = (os.stat(os.path.join(self._folder, file)).st_mtime_ns for file in files)
        return self.has(name) and any(time < time_ns for time in times)

    def has_path(self, commit: bytes | None, path: bytes) -> bool:
        tree = self.tree(commit) if commit else None
        return tree is not None and os.fsdecode(path) in tree

    def parents(self, commit: bytes) -> list[bytes]:
        from ckptfs.libgit import pygit2

        if self.tree(commit) is None:
            return []
        found = self._repository[commit.decode()].peel(pygit2.Commit)
        return [str(parent).encode() for parent in found.parent_ids]

    def commits_only_in(self, tip: bytes, others: set[bytes]) -> list[bytes]:
        """The commits that lead up to `tip` and to none of `others`, newest first."""
        from ckptfs.libgit import pygit2

        if self.tree(tip) is None:
            return []
        walker = self._repository.walk(tip.decode(), pygit2.enums.SortMode.TOPOLOGICAL)
        for other in others:
            with suppress(pygit2.GitError, KeyError, ValueError):
                walker.hide(other.decode())
        try:
            return [str(commit.id).encode() for commit in walker]
        except (pygit2.GitError, KeyError):  # A shallow clone lacks its oldest commits' parents.
            return [] if tip in others else [tip]

    def paths_between(self, old: bytes | None, new: bytes | None) -> set[bytes] | None:
        """The paths in which two commits differ; None if either cannot be read."""
        from ckptfs.libgit import pygit2

        commits = [commit for commit in (old, new) if commit]
        trees = [tree for tree in map(self.tree, commits) if tree is not None]
        if not commits or len(trees) < len(commits):
            return None
        try:
            diff = trees[0].diff_to_tree(trees[1]) if old and new else trees[0].diff_to_tree()
        except (pygit2.GitError, KeyError):
            return None
        return {os.fsencode(delta.new_file.path) for delta in diff.deltas}

    def committed_since(
        self, starts: Iterable[bytes | None], end: bytes | None
    ) -> set[bytes] | None:
        """The paths that `end` has otherwise than each of `starts`; None if one cannot be read.

        With the commit before all undone changes among `starts`, their own moves of HEAD cancel.
        """
        if end in (starts := set(starts)):
            return set()
        found = [paths for old in starts if (paths := self.paths_between(old, end)) is not None]
        return set.intersection(*found) if len(found) == len(starts) else None
