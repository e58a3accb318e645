"""`status`."""

from ckptfs.health import status
from ckptfs.health.results import Status
from ckptfs.protocol import client
from ckptfs.workspace.base import Base


class StatusMixin(Base):
    def status(self) -> Status:
        """Say whether the workspace is protected, and what in it is not."""
        return status.status(self._open)

    def pending(self) -> list[str]:
        """List the normal paths changed since the latest checkpoint. This needs the mount."""
        return list(client.request(self._open.place, "pending"))
