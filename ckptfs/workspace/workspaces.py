"""`workspaces`."""

from ckptfs.health import upkeep
from ckptfs.health.upkeep import KnownWorkspace
from ckptfs.history.open_workspace import Path
from ckptfs.workspace.base import Base


class WorkspacesMixin(Base):
    def workspaces(self) -> list[KnownWorkspace]:
        """List every store in the home. No method of this class needs a workspace."""
        return upkeep.workspaces()

    def forget(self, workspace: Path, *, dry_run: bool = False) -> KnownWorkspace:
        """Delete a whole history, given its folder or its store. The files are not touched."""
        return upkeep.forget(self._open, workspace, dry_run=dry_run)

    def reattach(self, workspace: Path, folder: Path) -> KnownWorkspace:
        """Give a history, named by its old folder or its store, to the folder's new place."""
        return upkeep.reattach(self._open, workspace, folder)
