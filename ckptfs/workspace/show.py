"""`show`, and reading what a past tree holds."""

from collections.abc import Sequence
from typing import Unpack

from ckptfs.analysis import on_demand
from ckptfs.git.state import GitState, git_state
from ckptfs.history import resolving, show
from ckptfs.history.resolving import NOW
from ckptfs.history.results import Located, Shown, TreeEntry
from ckptfs.history.selection import Selecting, Selection, as_paths
from ckptfs.workspace.base import Base


class _Default(str):
    """Tells a REF that was left out from the same one given."""


_LATEST = _Default("latest")


class ShowMixin(Base):
    def show(
        self,
        ref: str | int | None = _LATEST,
        paths: Sequence[str] = (),
        *,
        all: bool = False,
        stat: bool = False,
        **selecting: Unpack[Selecting],
    ) -> Shown:
        """Describe a checkpoint, change or selection: its log entry, tree size and changes."""
        asked = Selection(None if ref is _LATEST else ref, paths=as_paths(paths), **selecting)
        summary = on_demand.symbol_summaries(self._open)
        return show.show(self._open, asked, all=all, stat=stat, summary=summary)

    def read(
        self, path: str, ref: str | int = NOW, *, offset: int = 0, length: int | None = None
    ) -> bytes:
        """Read a file's bytes, or a link's target, at a REF."""
        return show.read(self._open, path, ref, offset=offset, length=length)

    def files(
        self, path: str = ".", ref: str | int = NOW, *, recursive: bool = False
    ) -> list[TreeEntry]:
        """List what a folder held at a REF, sorted. A file's path lists that file alone."""
        return show.files(self._open, path, ref, recursive=recursive)

    def pin(self, ref: str | int) -> str:
        """Return a REF that goes on meaning what `ref` means now, even for `latest` or `@10m`."""
        return resolving.pin(self._open, ref)

    def locate(self, ref: str | int) -> Located:
        """Say where a REF stands among the changes, and between which checkpoints."""
        return resolving.locate(self._open, ref)

    def git_state(self, ref: str | int) -> GitState:
        """Return the branch and commit that were checked out at a REF."""
        return git_state(resolving.tree_at(self._open, ref))
