"""What git would put in a commit, although it is private."""

import os
from functools import cache

from ckptfs.git.program import Git
from ckptfs.ignore.privacy import Privacy, Reason
from ckptfs.model import Entry, join
from ckptfs.store.store import Store


class Withholding:
    def __init__(self, store: Store, root: str, top: bytes, *, with_private: bool) -> None:
        self.today = Privacy(store, root)
        self._top = top
        self._git = Git(os.path.join(root, os.fsdecode(top)))
        self._with_private = with_private
        self._is_set_up = cache(self._ask_git)
        self.paths: set[bytes] = set()

    def holds_back(
        self, path: bytes, entry: Entry, then: Privacy, applied: Privacy, *, is_tracked: bool
    ) -> bool:
        """The path is from the checkout's top. git will go by the attributes of `applied`."""
        path = join(self._top, path)
        if self._with_private:
            return False
        reason = then.reason(path, entry, is_tracked=is_tracked)
        if reason is None or then.git_ignores(path, entry.is_dir):
            return False
        if reason is Reason.ENCRYPTED and self._encrypts(path, applied):
            return False
        self.paths.add(path)
        return True

    def _encrypts(self, path: bytes, applied: Privacy) -> bool:
        name = applied.encrypting_filter(path)
        return name is not None and self._is_set_up(os.fsdecode(name))

    def _ask_git(self, name: str) -> bool:
        """Git passes over a filter that it has no command for."""
        keys = (f"filter.{name}.{way}" for way in ("clean", "process"))
        return any(self._git.attempt("config", "--get", key).stdout.strip() for key in keys)
