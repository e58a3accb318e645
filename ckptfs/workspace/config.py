"""`config` and `mode`."""

from ckptfs.health import settings
from ckptfs.health.settings import Loss, Mode
from ckptfs.history.results import Setting
from ckptfs.workspace.base import Base


class ConfigMixin(Base):
    def settings(self) -> list[Setting]:
        """List every setting, with its value and its default."""
        return settings.settings(self._open)

    def config(self, key: str, value: object = None, *, unset: bool = False) -> Setting:
        """Return one setting, after giving it `value` (typed, or as text) or its default back."""
        return settings.setting(self._open, key, value, unset=unset)

    def config_loss(self, key: str, value: object = None) -> Loss | None:
        """Say what retention would drop if a setting had `value`, or else its default."""
        return settings.loss(self._open, key, value)

    def mode(self, mode: str | None = None) -> Mode:
        """Return `auto`, `agent`, `manual` or `chat`, after setting the mode if one is given."""
        return settings.mode(self._open, mode)
