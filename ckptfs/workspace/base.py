"""What every mixin of `Workspace` stands on."""

from contextlib import AbstractContextManager
from typing import Self

from ckptfs.history.open_workspace import OpenWorkspace, Path


class Base:
    """One workspace, found from any path inside it. Use it from one thread at a time.

    Where it has several checkouts, methods are about the one that holds `path`, or the folder given
    as `checkout`. With `everywhere`, they are about all of them.

    A view that only watches passes `wait=False`. It then reads what is stored so far, since waiting
    for the recorder ends the versions that are being written.
    """

    def __init__(
        self,
        path: Path = ".",
        *,
        wait: bool = True,
        checkout: Path | None = None,
        everywhere: bool = False,
    ) -> None:
        self._open = OpenWorkspace(path, wait=wait, checkout=checkout, everywhere=everywhere)
        self.path = self._open.path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the store. A later call opens it again."""
        self._open.close()

    def as_stored(self) -> AbstractContextManager[str]:
        """For reading: within it the history stands still, and REFs are looked up without waiting
        for the recorder. Gives the REF of the newest change.
        """
        return self._open.as_stored()

    @property
    def root(self) -> str:
        """The workspace's top folder."""
        return self._open.root
