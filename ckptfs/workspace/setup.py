"""`setup`."""

from ckptfs.agents.setup import SetupReport, setup, setup_for_user
from ckptfs.workspace.base import Base


class SetupMixin(Base):
    def setup(
        self, agent: str, *, remove: bool = False, dry_run: bool = False, for_user: bool = False
    ) -> SetupReport:
        """Add the hooks, the command and the MCP entry to an agent's settings for this project.

        It need not be a workspace yet. With `for_user`, the user's own settings get them instead.
        """
        if for_user:
            return setup_for_user(agent, remove=remove, dry_run=dry_run)
        return setup(self._open.root_or_path, self.path, agent, remove=remove, dry_run=dry_run)
