"""`uninstall`, and `status`, `mount` and `unmount` with `--all`."""

from ckptfs.health import every_workspace, uninstalling
from ckptfs.health.every_workspace import WorkspaceState
from ckptfs.health.uninstalling import Uninstalled
from ckptfs.workspace.base import Base


class EveryWorkspaceMixin(Base):
    def status_all(self) -> list[WorkspaceState]:
        """Say of each workspace whether it is protected. No method of this class needs one."""
        return every_workspace.status_all()

    def mount_all(self, *, force: bool = False) -> list[WorkspaceState]:
        """Mount each workspace that `unmount` was not called on. Failures are in `problems`."""
        return every_workspace.mount_all(force=force)

    def unmount_all(self, *, force: bool = False, no_persist: bool = False) -> list[WorkspaceState]:
        """Unmount each mounted workspace, until `mount_all`. Failures are in `problems`."""
        return every_workspace.unmount_all(force=force, no_persist=no_persist)

    def uninstall(
        self, *, history: bool = False, force: bool = False, dry_run: bool = False
    ) -> Uninstalled:
        """Take ckptfs out of every workspace and agent. The editor's extension is left."""
        self._open.close()
        return uninstalling.uninstall(history=history, force=force, dry_run=dry_run)
