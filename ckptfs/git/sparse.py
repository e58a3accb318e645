"""The files that a sparse checkout hides. They are still part of the project."""

from collections.abc import Iterable

from ckptfs.git.state import GIT, GitDir, checkout_of, git_dir_of
from ckptfs.model import Change, PathClass, ancestors, parent_of
from ckptfs.store.tree import Tree

PATTERNS = b"info/sparse-checkout"
_SKIP_WORKTREE = 0x40


def hidden_in(git_dir: GitDir) -> set[bytes]:
    """The hidden paths, from the checkout's top. A sparse index has one for a whole folder."""
    index = git_dir.files.index() if git_dir.get(PATTERNS) else {}
    flags = ((path, entries[0].flags) for path, entries in index.items())
    return {path.rstrip(b"/") for path, each in flags if each[1:] and each[1] & _SKIP_WORKTREE}


def sparse_git_dirs(tree: Tree, rows: Iterable[Change]) -> list[bytes]:
    """The git folders of sparse checkouts whose index these rows have written."""
    indexes = (r.path for r in rows if r.path_class is PathClass.REPOSITORY)
    folders = {parent_of(path) for path in indexes if path.endswith(b"/index")}
    return [folder for folder in folders if GitDir(tree, folder).get(PATTERNS)]


class Hidden:
    """What the checkouts of some git folders hide in one tree."""

    def __init__(self, tree: Tree, git_dirs: list[bytes]) -> None:
        self._tree = tree.remembering([GIT])
        self._paths = {folder: hidden_in(GitDir(tree, folder)) for folder in git_dirs}
        self._folders = {
            folder: {above for path in paths for above in ancestors(path)}
            for folder, paths in self._paths.items()
        }

    def has(self, path: bytes, is_dir: bool) -> bool:
        checkout = checkout_of(self._tree, path)
        named = git_dir_of(self._tree, checkout).path
        inside = path[len(checkout) :].lstrip(b"/")
        for folder, paths in self._paths.items():
            # A linked worktree names its git folder by an absolute path.
            if named == folder or (named.startswith(b"/") and named.endswith(b"/" + folder)):
                is_emptied = is_dir and inside in self._folders[folder]
                return is_emptied or not paths.isdisjoint((inside, *ancestors(inside)))
        return False
