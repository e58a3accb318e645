"""Which repository a path belongs to, in a piece of work that spans several states of the tree."""

from collections.abc import Sequence
from functools import cache
from typing import Self

from ckptfs.git.folders import repository_of
from ckptfs.git.state import GIT, is_git_directory
from ckptfs.ignore.classifier import Classifier
from ckptfs.model import LOCAL, Change, PathClass, Point, ancestors, join
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree


class RepositoryFinder:
    """A `FindRepository` for which a folder is a repository if it is one in any of the trees."""

    def __init__(self, root: str, *trees: Tree) -> None:
        self._trees = trees
        self.classifiers = [Classifier.of_tree(tree, root) for tree in trees]
        self._short_lived: set[bytes] = set()
        self._is_checkout = cache(lambda folder: any(t.get(join(folder, GIT)) for t in trees))

    @classmethod
    def over(cls, store: Store, root: str, changes: Sequence[Change]) -> Self:
        """Finds the repositories that existed before, during or after these local changes."""
        ends = (changes[0].id - 1, changes[-1].id) if changes else ()
        finder = cls(root, *(store.tree(Point(LOCAL, end)).remembering() for end in ends))
        for change in changes:
            is_repository = change.path_class is PathClass.REPOSITORY
            if is_repository and finder(change.path, change.is_dir) is None:
                then = Classifier.of_tree(store.tree(Point(LOCAL, change.id)), root)
                found = then.repository_of(change.path, change.is_dir)
                if found and not finder._is_fixture(found):
                    finder._short_lived.add(found)
        return finder

    def _is_fixture(self, folder: bytes) -> bool:
        """A whole git directory that no classifier found is data that a repository tracks."""
        return any(is_git_directory(tree, folder) for tree in self._trees)

    def __call__(self, path: bytes, is_dir: bool) -> bytes | None:
        if named := repository_of(path):
            return named
        found = (classifier.repository_of(path, is_dir) for classifier in self.classifiers)
        repository = next((each for each in found if each is not None), None)
        if repository is None and self._short_lived:
            repository = next((f for f in (path, *ancestors(path)) if f in self._short_lived), None)
        if repository is None or repository == path:
            return repository
        # A worktree inside a bare repository is not git's, even in a tree that lacks the worktree.
        child = path[len(repository) :].lstrip(b"/").partition(b"/")[0]
        return None if self._is_checkout(join(repository, child)) else repository
