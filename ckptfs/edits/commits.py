"""The commits that a person has made, as the kept reflogs show them."""

from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

from ckptfs.edits.commands import Commands
from ckptfs.git.objects import CommittedFile
from ckptfs.git.state import HEAD, GitDir, checkout_of, git_dir_of
from ckptfs.model import LOCAL, Point
from ckptfs.store import reviews

_LOGS = (b"/logs/HEAD", b"/reftable/tables.list")


class Commit(NamedTuple):
    change: int
    git_dir: GitDir
    old: bytes
    new: bytes
    """Where HEAD was, and where it went."""


class Commits:
    """Those after a change. Refs are read from the history, and objects from the repository."""

    def __init__(self, commands: Commands, root: str, after: int, near: Sequence[bytes]) -> None:
        self._commands, self._root, self._after, self._near = commands, root, after, near
        self._objects = partial(commands.objects, root)
        self._paths = cache(lambda git_dir, *ends: self._objects(git_dir).paths_between(*ends))

    @cached_property
    def all(self) -> list[Commit]:
        """Oldest first. A reflog that a restore or a copy brings back holds no new commit."""
        commands, store, found = self._commands, self._commands.store, []
        for row in commands.journal.changes_ending(
            self._after, commands.until.change, _LOGS, self._near
        ):
            if commands.run(row.run).actor not in reviews.NOT_AGENTS or commands.plan(row.run):
                continue
            path = next(row.path.removesuffix(name) for name in _LOGS if row.path.endswith(name))
            changes = commands.journal.ends_of_run(row.run)[0] - 1, row.id - 1, row.id
            start, before, after = (GitDir(store.tree(Point(LOCAL, n)), path) for n in changes)
            entries = after.logged_since(before, HEAD)
            if not start.exists:
                entries = [entry for entry in entries[-1:] if entry.time >= row.run // 10**9]
            made = (entry for entry in entries if entry.message.startswith(b"commit"))
            found += [Commit(row.id, after, entry.old, entry.new) for entry in made]
        return found

    def versions(
        self, commit: Commit, path: bytes
    ) -> tuple[CommittedFile | None, CommittedFile | None] | None:
        """A file before and after a commit, if that changed it."""
        tree, common = commit.git_dir.tree, commit.git_dir.common.path
        checkout = checkout_of(tree, path)
        name = path[len(checkout) :].lstrip(b"/")
        old = commit.old if commit.old.strip(b"0") else None
        if name not in (self._paths(common, old, commit.new) or ()):
            return None
        if git_dir_of(tree, checkout, self._root).path != commit.git_dir.path:
            return None
        objects = self._objects(common)
        return objects.file(old, name), objects.file(commit.new, name)
