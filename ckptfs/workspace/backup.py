"""`backup` and `recover`."""

import os

from ckptfs.backup import choosing, commands, recovering
from ckptfs.backup.choosing import Backup
from ckptfs.backup.commands import Ask, BackedUp, Tell
from ckptfs.backup.recovering import Recovered
from ckptfs.errors import BadInput
from ckptfs.history.open_workspace import Path
from ckptfs.model import Progress
from ckptfs.store import location
from ckptfs.workspace.base import Base


class BackupMixin(Base):
    """The password and the storage's keys come from restic's environment variables.

    Where a password is needed and none is set, `ask` is called with a prompt and returns it.
    """

    def backup(
        self,
        repository: Path | None = None,
        *,
        off: bool = False,
        ask: Ask | None = None,
        show_password: Tell | None = None,
    ) -> BackedUp:
        """Make a backup now. With a repository, also go on making them there; `off` stops that.

        A password that had to be made is in the result. `show_password` is given it sooner, before
        the first backup begins.
        """
        if off and repository is not None:
            raise BadInput("Give a repository or turn backups off, not both.")
        if off:
            return commands.stop(self._open)
        if repository is None:
            return commands.now(self._open)
        address = os.fspath(repository)
        return commands.start(self._open, address, ask=ask, show_password=show_password)

    def backups(
        self, repository: Path, *, workspace: str | None = None, ask: Ask | None = None
    ) -> list[Backup]:
        """List a repository's backups, by workspace and newest first. It needs no workspace."""
        opened = choosing.open_repository(os.fspath(repository), self.path, ask)
        series = choosing.matching(opened, workspace)
        return [choosing.describe(snapshot) for each in series for snapshot in reversed(each)]

    def recover(
        self,
        repository: Path,
        folder: Path,
        *,
        workspace: str | None = None,
        at: str | None = None,
        ask: Ask | None = None,
        progress: Progress | None = None,
    ) -> Recovered:
        """Bring back a history and its files as a new, unmounted workspace.

        `at` is a backup's id, or a time. By default it is the newest backup that is whole.
        """
        root = location.absolute(os.path.join(self.path, folder))
        recovering.check_destination(root)
        opened = choosing.open_repository(os.fspath(repository), self.path, ask)
        candidates = choosing.candidates(choosing.matching(opened, workspace), at)
        return recovering.recover(opened, candidates, root, progress)
