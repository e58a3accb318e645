"""`status`."""

from ckptfs.health import status
from ckptfs.health.results import Status
from ckptfs.protocol import client
from ckptfs.workspace.base import Base


class StatusMixin(Base):
    def status(self) -> Status:
        """Whether the workspace is protected, and what is not."""
        return status.status(self._open)

    def pending(self) -> list[str]:
        """The normal paths changed since the latest checkpoint. Needs the mount."""
        return list(client.request(self._open.place, "pending"))
