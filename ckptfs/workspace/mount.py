"""`mount`, `unmount` and `run`."""

from collections.abc import Sequence

from ckptfs.health import protecting
from ckptfs.history.results import MountResult, UnmountResult
from ckptfs.workspace.base import Base


class MountMixin(Base):
    def mount(
        self, *, allow_other: bool = False, force: bool = False, persist: bool = False
    ) -> MountResult:
        """Protect the workspace's folder, from the moment that the call returns.

        A process whose current directory is inside, this one too, must enter it again.
        """
        return protecting.mount(self._open, allow_other=allow_other, force=force, persist=persist)

    def unmount(self, *, force: bool = False, no_persist: bool = False) -> UnmountResult:
        """Save and detach. `no_persist` also removes the unit that `persist` installed."""
        return protecting.unmount(self._open, force=force, no_persist=no_persist)

    def ensure_mounted(self, *, force: bool = False) -> MountResult | None:
        """Mount the known workspace around the path, or else the path. Return None if mounted."""
        return protecting.ensure_mounted(self._open, force=force)

    def run(self, command: Sequence[str], *, actor: str | None = None, force: bool = False) -> int:
        """Mount if needed, and run a command at this path. Returns its exit code."""
        return protecting.run(self._open, command, actor=actor, force=force)
