"""`bisect`, `fork`, `merge` and `commit`."""

from collections.abc import Sequence
from typing import Unpack

from ckptfs.experiments import commands
from ckptfs.experiments.bisecting.search import Bisection
from ckptfs.experiments.committing.commands import commit
from ckptfs.experiments.committing.commits import Committed
from ckptfs.experiments.forks import Fork
from ckptfs.history.open_workspace import Path
from ckptfs.history.selection import Selecting, Selection, as_paths
from ckptfs.model import Progress
from ckptfs.restore.outcome import Outcome
from ckptfs.workspace.base import Base


class BisectMixin(Base):
    def bisect(
        self,
        good: str | int,
        bad: str | int,
        command: Sequence[str],
        *,
        fine: bool = False,
        current: Sequence[str] = (),
        progress: Progress | None = None,
    ) -> Bisection:
        """Find the first checkpoint, or with `fine` the change, at which `command` fails.

        It runs in a scratch copy, where the paths in `current` are as they are now.
        `progress` gets `{"ref", "verdict", "runs_left"}` after each run.
        """
        return commands.bisect(
            self._open, good, bad, command, fine=fine, current=current, progress=progress
        )

    def fork(self, ref: str | int, directory: Path) -> Fork:
        """Make a new, mounted workspace with the files of `ref`."""
        return commands.fork(self._open, ref, directory)

    def merge(
        self,
        directory: Path,
        *,
        dry_run: bool = False,
        markers: bool = False,
        progress: Progress | None = None,
    ) -> Outcome:
        """Bring in what changed in a fork, three-way: wholly, or not at all."""
        return commands.merge(
            self._open, directory, dry_run=dry_run, markers=markers, progress=progress
        )

    def commit(
        self,
        ref: str | int | None = None,
        message: str | None = None,
        *,
        paths: Sequence[str] = (),
        own: bool = False,
        branch: str | None = None,
        each: bool = False,
        with_private: bool = False,
        **selecting: Unpack[Selecting],
    ) -> Committed:
        """Make a git commit of a point, or of the end of a range `A..B` or a session.

        With `each`, make one for every checkpoint up to there that changes what git tracks.
        Any other selection, or `own`, commits just the selected edits.
        """
        asked = Selection(ref, paths=as_paths(paths), **selecting)
        return commit(
            self._open, asked, message, own=own, branch=branch, each=each, with_private=with_private
        )
