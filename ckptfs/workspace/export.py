"""`export`, `import`, `push` and `pull`."""

from collections.abc import Sequence
from typing import Unpack

from ckptfs.history.open_workspace import Path
from ckptfs.history.selection import Selecting, Selection, as_paths
from ckptfs.model import Progress
from ckptfs.sharing import commands
from ckptfs.sharing.commands import File
from ckptfs.sharing.outgoing import Scope
from ckptfs.sharing.results import Received, Sent
from ckptfs.workspace.base import Base


class ExportMixin(Base):
    def export(
        self,
        refs: Sequence[str | int] | str | int = (),
        output: File | None = None,
        *,
        paths: Sequence[Path] = (),
        with_ignored: bool = False,
        with_git: bool = False,
        with_commands: bool = False,
        with_conversation: bool = False,
        with_explanation: bool = False,
        with_encrypted: bool = False,
        unmasked: bool = False,
        dry_run: bool = False,
        progress: Progress | None = None,
        **selecting: Unpack[Selecting],
    ) -> Sent:
        """Write checkpoints, ranges `A..B` or a selection's to a file or a binary stream.

        Files go whole, with what others had changed by then. Of those outside `paths`, only the
        topmost names go.
        """
        return commands.export(
            self._open,
            refs,
            output,
            asked=Selection(None, paths=as_paths(paths), **selecting),
            scope=Scope.of(
                ignored=with_ignored,
                git=with_git,
                commands=with_commands,
                conversation=with_conversation,
                explanation=with_explanation,
                encrypted=with_encrypted,
                unmasked=unmasked,
            ),
            dry_run=dry_run,
            progress=progress,
        )

    def import_(
        self,
        file: File,
        *,
        name: str | None = None,
        with_git: bool = False,
        max_size: int | None = None,
        progress: Progress | None = None,
    ) -> Received:
        """Add a bundle's checkpoints as a line of their own. No live file changes."""
        return commands.import_(
            self._open, file, name=name, with_git=with_git, max_size=max_size, progress=progress
        )

    def push(
        self,
        url: Path,
        *,
        endpoint: str | None = None,
        with_ignored: bool = False,
        with_git: bool = False,
        with_commands: bool = False,
        with_conversation: bool = False,
        with_explanation: bool = False,
        with_encrypted: bool = False,
        unmasked: bool = False,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> Sent:
        """Save what is unsaved, then copy the checkpoints that a folder or s3:// URL lacks."""
        return commands.push_to(
            self._open,
            url,
            endpoint=endpoint,
            scope=Scope.of(
                ignored=with_ignored,
                git=with_git,
                commands=with_commands,
                conversation=with_conversation,
                explanation=with_explanation,
                encrypted=with_encrypted,
                unmasked=unmasked,
            ),
            dry_run=dry_run,
            progress=progress,
        )

    def pull(
        self,
        url: Path,
        *,
        endpoint: str | None = None,
        with_git: bool = False,
        max_size: int | None = None,
        progress: Progress | None = None,
    ) -> Received:
        """Add what other stores have pushed, each as a line of its own. No live file changes."""
        return commands.pull_from(
            self._open,
            url,
            endpoint=endpoint,
            with_git=with_git,
            max_size=max_size,
            progress=progress,
        )
