"""Git's own files as the classifier reads them: in the workspace, or on the disk outside it."""

import os
from collections.abc import Callable

from ckptfs.git.index import Read, Repository
from ckptfs.model import join, parent_of


class GitFiles:
    """Opens each repository once, and knows which changes make it necessary to open one again."""

    def __init__(self, read: Read, exists: Callable[[bytes], bool], root: bytes) -> None:
        self._read = read
        self._exists = exists
        self._root = root
        self._repositories: dict[bytes, Repository] = {}
        self._consulted: set[bytes] = set()
        self._outside: dict[bytes, tuple[int, ...]] = {}

    def read(self, path: bytes) -> bytes | None:
        """The path is absolute, or relative to the workspace."""
        path = self._localize(path)
        if not path.startswith((b"/", b"../")):
            return self._read(path)
        if not self._root or path == self._root:
            return None
        self._outside.setdefault(path, _signature(path))
        try:
            if os.path.isfile(path):
                with open(path, "rb") as file:
                    return file.read()
        except OSError:
            pass
        return None

    def repository_at(self, directory: bytes) -> Repository | None:
        """The repository of the checkout whose top is this directory."""
        git_dir = join(directory, b".git")
        if not (os.path.exists if directory.startswith(b"/") else self._exists)(git_dir):
            return None
        if (pointer := self.read(git_dir)) is not None:
            if not pointer.startswith(b"gitdir: ") or b"\0" in pointer:
                return None
            git_dir = self._localize(os.path.join(directory, pointer[8:].rstrip(b"\r\n")))
        if git_dir not in self._repositories:
            self._repositories[git_dir] = Repository(self._consult, git_dir)
        return self._repositories[git_dir]

    def was_consulted(self, path: bytes) -> bool:
        """Whether an open repository has looked for this file, or for one in this folder."""
        return path in self._consulted

    def changed_outside(self) -> list[bytes]:
        """The files outside the workspace that have changed since the last call."""
        changed = [path for path, seen in self._outside.items() if _signature(path) != seen]
        if changed:
            self._outside.clear()
        return changed

    def forget_index(self, path: bytes) -> None:
        for repository in self._repositories.values():
            if repository.index_path == path:
                repository.forget_index()

    def forget(self) -> None:
        self._repositories.clear()
        self._consulted.clear()

    def _consult(self, path: bytes) -> bytes | None:
        place = self._localize(path)
        while place and place not in self._consulted:
            self._consulted.add(place)
            place = parent_of(place)
        return self.read(path)

    def _localize(self, path: bytes) -> bytes:
        """Root-relative if inside the workspace, so that it is never read through the mount."""
        path = os.path.normpath(os.path.join(self._root, path))
        return path.removeprefix(self._root + b"/") if self._root else path


def _signature(path: bytes) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns
