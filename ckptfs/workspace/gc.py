"""`gc`, `verify` and `purge`."""

from collections.abc import Iterable

from ckptfs.health import purging, upkeep
from ckptfs.health.purging import Purged
from ckptfs.history.open_workspace import Path
from ckptfs.model import Progress
from ckptfs.store.retention import GcReport
from ckptfs.store.verify import Verification
from ckptfs.workspace.base import Base


class GcMixin(Base):
    def gc(self, *, dry_run: bool = False) -> GcReport:
        """Apply retention now, and give the space back to the disk."""
        return upkeep.gc(self._open, dry_run=dry_run)

    def verify(
        self, *, repair: bool = False, live: bool = False, progress: Progress | None = None
    ) -> Verification:
        """Check every row and chunk. Damage is returned, with `ok` false, and not raised.

        `live` also compares the newest state with the real files, and takes again what differs.
        """
        return upkeep.verify(self._open, repair=repair, live=live, progress=progress)

    def purge(
        self,
        paths: Path | Iterable[Path],
        *,
        dry_run: bool = False,
        ignore: bool = False,
    ) -> Purged:
        """Remove paths from all history for good; with `ignore`, also stop keeping them."""
        return purging.purge(self._open, paths, dry_run=dry_run, ignore=ignore)
