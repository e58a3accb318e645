"""`restore`, `undo` and `redo`."""

from collections.abc import Iterable, Sequence
from typing import Unpack

from ckptfs.history.open_workspace import Path
from ckptfs.history.selection import Selecting, Selection, as_paths
from ckptfs.model import Progress
from ckptfs.restore import commands, one_version
from ckptfs.restore.outcome import Outcome
from ckptfs.workspace.base import Base


class RestoreMixin(Base):
    def restore(
        self,
        ref: str | int,
        paths: Path | Iterable[Path] = (),
        *,
        dry_run: bool = False,
        patch: bool = False,
        all: bool = False,
        conversation: bool = False,
        conversation_only: bool = False,
        progress: Progress | None = None,
    ) -> Outcome:
        """Put the workspace, or some paths, back as at `ref`: wholly, or not at all.

        `all` also changes git-ignored files that exist. `conversation` also forks the agent's
        conversation as it was then.
        """
        return commands.restore(
            self._open,
            ref,
            paths,
            dry_run=dry_run,
            patch=patch,
            all=all,
            conversation=conversation,
            conversation_only=conversation_only,
            progress=progress,
        )

    def restore_version(
        self,
        ref: str | int,
        path: str,
        *,
        file: str | None = None,
        with_name: bool = False,
        dry_run: bool = False,
    ) -> Outcome:
        """Give a file, under its present name, the version that was at `path` at `ref`.

        It is the file that had that path then, or else the one that last had the path `file`.
        With `with_name`, it also gets its old name back, if that is free.
        """
        return one_version.restore_version(
            self._open, ref, path, file, with_name=with_name, dry_run=dry_run
        )

    def undo(
        self,
        ref: str | int | Sequence[str | int] | None = None,
        paths: Path | Iterable[Path] = (),
        *,
        dry_run: bool = False,
        patch: bool = False,
        markers: bool = False,
        skip_conflicts: bool = False,
        git: bool = False,
        force: bool = False,
        expect: str | None = None,
        progress: Progress | None = None,
        **selecting: Unpack[Selecting],
    ) -> Outcome:
        """Reverse rows or a selection; with neither, or only `paths`, what `last_step` gives.

        Later edits survive. If they conflict, nothing changes and `applied` is False, unless
        `markers` or `skip_conflicts` says what to do. `git` also takes back commits, rebases and
        new branches. `force` removes an added file although others have changed it since. With
        `expect`, it refuses unless that is still the id of the last step.
        """
        return commands.undo(
            self._open,
            [ref] if isinstance(ref, str | int) else ref or [],
            Selection(paths=as_paths(paths), **selecting),
            dry_run=dry_run,
            patch=patch,
            markers=markers,
            skip_conflicts=skip_conflicts,
            git=git,
            force=force,
            expect=expect,
            progress=progress,
        )

    def redo(
        self,
        *,
        dry_run: bool = False,
        patch: bool = False,
        markers: bool = False,
        skip_conflicts: bool = False,
        expect: str | None = None,
        progress: Progress | None = None,
    ) -> Outcome:
        """Take back the undo that `last_undo` gives. The options are those of `undo`."""
        return commands.redo(
            self._open,
            dry_run=dry_run,
            patch=patch,
            markers=markers,
            skip_conflicts=skip_conflicts,
            expect=expect,
            progress=progress,
        )
