"""What every command starts from: a workspace's location, its store, and its paths."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from typing import Any, TypeVar

from ckptfs import config
from ckptfs.config import Config
from ckptfs.errors import BadInput, NotFound
from ckptfs.store import location
from ckptfs.store.store import Store

Path = str | os.PathLike[str]
Part = TypeVar("Part")


class OpenWorkspace:
    """Nothing is looked up or opened until it is needed."""

    def __init__(
        self,
        path: Path,
        *,
        wait: bool = True,
        checkout: Path | None = None,
        everywhere: bool = False,
    ) -> None:
        self.path = location.absolute(path)
        self.stands_in = None if everywhere else location.absolute(checkout or path)
        """The folder whose checkout commands are about. None is for the whole workspace."""
        self.waits = wait
        """Whether reading first has the recorder store what it has seen."""
        self.stale: str | None = None
        """Why the history may lack the newest changes, as of the last try to catch up."""
        self._parts: dict[object, Any] = {}
        self._to_close = ExitStack()

    @cached_property
    def place(self) -> location.Location:
        return location.find(self.path)

    @property
    def root(self) -> str:
        return self.place.root

    @property
    def root_or_path(self) -> str:
        """For what works in a folder that is no workspace yet."""
        try:
            return self.root
        except NotFound:
            return self.path

    @property
    def store(self) -> Store:
        """For reading. Writes go through `ckptfs.daemon.writer`."""
        return self.part(_open_store)

    @property
    def config(self) -> Config:
        return config.load(self.place.store)

    def part(self, make: Callable[["OpenWorkspace"], Part]) -> Part:
        """What `make` gave the first time. It lasts, with its caches, until `close`."""
        if make not in self._parts:
            made = self._parts[make] = make(self)
            if isinstance(made, AbstractContextManager):
                self._to_close.enter_context(made)
        found: Part = self._parts[make]
        return found

    @contextmanager
    def as_stored(self) -> Iterator[str]:
        with self.store.snapshot():
            yield f"v{self.store.journal.head.change}"

    def close(self) -> None:
        self._parts.clear()
        self._to_close.close()

    def inside(self, path: Path) -> bytes:
        """A path as the store names it. Relative ones start at the path this was opened with."""
        full = os.path.normpath(os.path.join(self.path, path))
        if not location.is_within(full, self.root):
            # The workspace may be reached through a link; the last name is never followed.
            parent, name = os.path.split(full)
            full = os.path.join(os.path.realpath(parent), name)
        if not location.is_within(full, self.root):
            raise BadInput(
                f"{os.fspath(path)} is outside the workspace {self.root}.",
                "Give a path inside it, or choose another workspace with -C DIR.",
            )
        return os.fsencode(full[len(self.root) + 1 :])


def _open_store(workspace: OpenWorkspace) -> Store:
    return Store(workspace.place.store)
