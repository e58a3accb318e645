"""Making, naming and deleting checkpoints. `ckptfs save` imports this alone, to start fast."""

from __future__ import annotations

from ckptfs.api.base import WorkspaceBase

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ckptfs.api.results import Saved
    from ckptfs.daemon.client import Progress
    from ckptfs.store.location import Location


def save(
    place: Location,
    name: str | None,
    message: str,
    tags: Sequence[str],
    rescan: bool,
    progress: Progress | None,
) -> int:
    from ckptfs.daemon import writer

    return writer.save(
        place,
        name=name,
        message=message,
        tags=list(dict.fromkeys(tags)),
        rescan=rescan,
        progress=progress,
    )


class Saving(WorkspaceBase):
    def save(
        self,
        name: str | None = None,
        *,
        message: str = "",
        tags: Sequence[str] = (),
        rescan: bool = False,
        progress: Progress | None = None,
    ) -> Saved:
        """Make a checkpoint, durable on return. `rescan` first looks for edits behind the mount."""
        from ckptfs.api.results import Saved

        return Saved(save(self._place, name, message, tags, rescan, progress), name)

    def name(self, ref: str | int, name: str | None) -> Saved:
        """Name a checkpoint, so that retention keeps it; None takes its name away."""
        from ckptfs.api.results import Saved
        from ckptfs.daemon import writer
        from ckptfs.store import bookmarks

        return Saved(writer.perform(self._place, bookmarks.set_name, str(ref), name), name)

    def delete(self, *refs: str | int) -> list[str]:
        """Remove all of these checkpoints or none. Their versions stay until retention's time."""
        from ckptfs.daemon import writer
        from ckptfs.store import bookmarks

        deleted: list[str] = writer.perform(self._place, bookmarks.delete, list(map(str, refs)))
        return deleted
