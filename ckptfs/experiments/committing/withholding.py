"""What git would put in a commit, although it is private."""

import os
from functools import cache

from ckptfs.git.program import Git
from ckptfs.ignore.privacy import Privacy
from ckptfs.store.tree import Tree


class Withholding:
    def __init__(self, now: Tree, root: str, *, with_private: bool) -> None:
        self.today = Privacy(now, root)
        self._git = Git(root)
        self._with_private = with_private
        self._is_set_up = cache(self._ask_git)
        self.paths: set[bytes] = set()

    def holds_back(
        self, path: bytes, is_dir: bool, then: Privacy, applied: Privacy, *, is_tracked: bool
    ) -> bool:
        """`applied` is for the tree whose attributes git will go by."""
        if self._with_private or not then.looks_public(path, is_dir):
            return False
        is_bare = not is_dir and then.is_encrypted(path) and not self._encrypts(path, applied)
        if is_private := is_bare or (not is_tracked and then.is_ignored(path, is_dir)):
            self.paths.add(path)
        return is_private

    def _encrypts(self, path: bytes, applied: Privacy) -> bool:
        name = applied.encrypting_filter(path)
        return name is not None and self._is_set_up(os.fsdecode(name))

    def _ask_git(self, name: str) -> bool:
        """Git passes over a filter that it has no command for."""
        keys = (f"filter.{name}.{way}" for way in ("clean", "process"))
        return any(self._git.attempt("config", "--get", key).stdout.strip() for key in keys)
