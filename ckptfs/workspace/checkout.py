"""The checkout that a workspace stands in."""

from ckptfs.history.resolving import catch_up
from ckptfs.history.standing import name_of, standing
from ckptfs.workspace.base import Base

_PATIENCE = 3.0


class CheckoutMixin(Base):
    @property
    def checkout(self) -> str | None:
        """The top of the checkout that methods are about. None is for the whole workspace."""
        catch_up(self._open, _PATIENCE)
        found = standing(self._open)
        return name_of(found.top) if found else None
