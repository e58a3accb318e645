"""`guard`."""

from collections.abc import Iterable

from ckptfs.health import guarding
from ckptfs.health.guarding import Guarded
from ckptfs.history.open_workspace import Path
from ckptfs.workspace.base import Base


class GuardMixin(Base):
    def guard(self, patterns: Path | Iterable[Path] = (), *, remove: bool = False) -> Guarded:
        """List, add or remove patterns, in `.gitignore`'s syntax, that only `user` may change."""
        return guarding.guard(self._open, patterns, remove=remove)
