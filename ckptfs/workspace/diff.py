"""`diff`."""

from collections.abc import Sequence

from ckptfs.history import diff
from ckptfs.history.diff import Diff
from ckptfs.history.results import FileDiff
from ckptfs.history.selection import Selection, as_paths
from ckptfs.workspace.base import Base


class DiffMixin(Base):
    def diff(
        self,
        a: str | int | None = None,
        b: str | int | None = None,
        paths: Sequence[str] = (),
        *,
        all: bool = False,
        stat: bool = False,
        turn: str | int | None = None,
        by: str | None = None,
        session: str | None = None,
        since: str | int | None = None,
        command: str | None = None,
        own: bool = False,
    ) -> list[FileDiff]:
        """The files that differ, as `compare` finds them. `stat` counts their lines."""
        asked = Selection(None, turn, by, session, since, command, as_paths(paths))
        return diff.compare(self._open, a, b, asked, all=all, own=own).files(stat=stat)

    def compare(
        self,
        a: str | int | None = None,
        b: str | int | None = None,
        paths: Sequence[str] = (),
        *,
        all: bool = False,
        turn: str | int | None = None,
        by: str | None = None,
        session: str | None = None,
        since: str | int | None = None,
        command: str | None = None,
        own: bool = False,
    ) -> Diff:
        """From `a` (by default `latest`; or `A..B`) to `b` (by default now).

        Either may be in another workspace, as `../fork` or `../fork:3`. A selection gives its own
        edits. But `session` without `own` compares the files that it changed, from before its
        first change to after its last.
        """
        asked = Selection(None, turn, by, session, since, command, as_paths(paths))
        return diff.compare(self._open, a, b, asked, all=all, own=own)

    def changes(
        self,
        ref: str | int | None = None,
        paths: Sequence[str] = (),
        *,
        all: bool = False,
        turn: str | int | None = None,
        by: str | None = None,
        session: str | None = None,
        since: str | int | None = None,
        command: str | None = None,
    ) -> Diff:
        """What a selection did, and nothing that others did: the reverse of undoing it."""
        asked = Selection(ref, turn, by, session, since, command, as_paths(paths))
        return diff.changes(self._open, asked, all=all)
