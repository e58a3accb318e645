"""What git has to do with a review: it moves text, and a person's commit keeps it."""

import os
import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from ckptfs.git.state import GIT, HEAD, GitDir, git_dir_of
from ckptfs.history.authorship import MOVES_TEXT, ONLY_MOVES
from ckptfs.history.compare import FileChange
from ckptfs.model import LOCAL, Change, ChangeKind, Entry, Point, Run, ancestors, join
from ckptfs.store import versions
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree

if TYPE_CHECKING:
    from ckptfs.libgit import pygit2

_MAY_MOVE = re.compile(MOVES_TEXT)
_REMOVES = re.compile(r"\b(?:rm|mv|unlink)\b")


class Git:
    """Refs are read from the history, and objects from the live repository."""

    def __init__(self, store: Store, root: str) -> None:
        self._store = store
        self._root = root
        self._objects = cache(self._open)

    def _open(self, git_dir: bytes) -> "pygit2.Repository | None":
        from ckptfs.libgit import pygit2  # noqa: PLC0415 (slow to load, and seldom needed)

        folder = os.path.join(self._root, os.fsdecode(git_dir), "objects")
        if not os.path.isdir(folder):
            return None
        repository = pygit2.Repository()
        repository.set_odb(pygit2.Odb(folder))
        return repository

    def checkout_of(self, tree: Tree, path: bytes) -> bytes:
        return next((folder for folder in ancestors(path) if tree.get(join(folder, GIT))), b"")

    def git_dir(self, tree: Tree, checkout: bytes) -> GitDir:
        return git_dir_of(tree, checkout, self._root)

    def only_moved(self, run: Run, effect: FileChange, steps: list[Change]) -> bool:
        """Whether a command had git do this to a file. `steps` are its changes to that path."""
        if not _MAY_MOVE.search(run.command):
            return False
        if ONLY_MOVES.fullmatch(run.command):
            return True
        if effect.new is None:
            return not _REMOVES.search(run.command)
        written = [step for step in steps if step.kind is not ChangeKind.DELETED]
        return bool(written) and all(self._wrote(step, effect.old) for step in written)

    def _wrote(self, step: Change, old: Entry | None) -> bool:
        """git makes a file anew under its own name, from bytes that it already has."""
        from ckptfs.libgit import pygit2  # noqa: PLC0415

        store = self._store
        tree = store.tree(Point(LOCAL, step.id))
        entry = tree.get(step.path)
        if step.old_path or entry is None or (old and old.node == entry.node):
            return False
        if not (entry.size and entry.content):
            return True
        git_dir = self.git_dir(tree, self.checkout_of(tree, step.path)).common.path
        name = str(pygit2.hash(store.content.read(entry.content)))
        loose = git_dir + f"/objects/{name[:2]}/{name[2:]}".encode()
        for born, _, node in versions.spans(store, loose)[:1]:
            stored = store.tree(Point(LOCAL, born)).entry(node)
            # Within one tick of the clock, a merge is likelier for an old file, and `git add` not.
            return stored is not None and stored.mtime_ns < entry.mtime_ns + (old is not None)
        objects = self._objects(git_dir)
        return objects is not None and name in objects

    def commits(self, old: Tree, new: Tree, checkout: bytes) -> Iterator[tuple[bytes, bytes]]:
        """For each commit made between two trees, where HEAD was and where it went."""
        before, after = (self.git_dir(tree, checkout) for tree in (old, new))
        known = set(before.log(HEAD))
        for entry in after.log(HEAD):
            if entry not in known and entry.message.startswith(b"commit"):
                yield entry.old, entry.new

    def committed(self, git_dir: GitDir, commit: bytes, path: bytes) -> tuple[int, bytes] | None:
        """A file's mode and bytes in a commit; None if either is missing."""
        from ckptfs.libgit import pygit2  # noqa: PLC0415

        objects = self._objects(git_dir.common.path)
        try:
            found = (
                objects[commit.decode()].peel(pygit2.Tree)[os.fsdecode(path)] if objects else None
            )
            return (found.filemode, found.data) if isinstance(found, pygit2.Blob) else None
        except (pygit2.GitError, KeyError, ValueError):
            return None
