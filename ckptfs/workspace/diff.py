"""`diff`."""

from collections.abc import Sequence
from typing import Unpack

from ckptfs.history import diff
from ckptfs.history.diff import Diff
from ckptfs.history.results import FileDiff
from ckptfs.history.selection import Selecting, Selection, as_paths
from ckptfs.workspace.checkout import CheckoutMixin


class DiffMixin(CheckoutMixin):
    def diff(
        self,
        a: str | int | None = None,
        b: str | int | None = None,
        paths: Sequence[str] = (),
        *,
        all: bool = False,
        stat: bool = False,
        own: bool = False,
        **selecting: Unpack[Selecting],
    ) -> list[FileDiff]:
        """List the files that differ, as `compare` finds them. `stat` counts their lines."""
        return self.compare(a, b, paths, all=all, own=own, **selecting).files(stat=stat)

    def compare(
        self,
        a: str | int | None = None,
        b: str | int | None = None,
        paths: Sequence[str] = (),
        *,
        all: bool = False,
        own: bool = False,
        **selecting: Unpack[Selecting],
    ) -> Diff:
        """Compare `a` (by default `latest`; or `A..B`) with `b` (by default now).

        Either may be in another workspace, as `../fork` or `../fork:3`. A selection gives its own
        edits. But `session` without `own` compares the files that it changed, from before its
        first change to after its last.
        """
        asked = Selection(None, paths=as_paths(paths), **selecting)
        return diff.compare(self._open, a, b, asked, all=all, own=own)

    def changes(
        self,
        ref: str | int | None = None,
        paths: Sequence[str] = (),
        *,
        all: bool = False,
        **selecting: Unpack[Selecting],
    ) -> Diff:
        """Give what a selection did, and nothing that others did: the reverse of undoing it."""
        asked = Selection(ref, paths=as_paths(paths), **selecting)
        return diff.changes(self._open, asked, all=all)
