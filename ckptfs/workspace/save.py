"""`save`, `name` and `delete`."""

import os
from collections.abc import Sequence

from ckptfs.agents import saving
from ckptfs.daemon import writer
from ckptfs.history.results import Saved
from ckptfs.model import Progress
from ckptfs.store import bookmarks
from ckptfs.store.bookmarks import Deleted
from ckptfs.workspace.base import Base


class SaveMixin(Base):
    def save(
        self,
        name: str | None = None,
        *,
        message: str = "",
        tags: Sequence[str] = (),
        rescan: bool = False,
        conversation: str | None = None,
        progress: Progress | None = None,
    ) -> Saved:
        """Make a checkpoint, durable on return.

        `rescan` first looks for edits behind the mount. `conversation` is a file to keep with it.
        """
        return Saved(
            saving.save(
                self._open.place,
                name,
                message,
                tags,
                rescan,
                conversation and os.path.join(self.path, conversation),
                progress,
            ),
            name,
        )

    def name(self, ref: str | int, name: str | None, *, expect: str | None = None) -> Saved:
        """Name a checkpoint, so that retention keeps it; None takes its name away.

        With `expect`, it refuses unless that is the present name, or is empty and there is none.
        """
        number = writer.perform(self._open.place, bookmarks.set_name, str(ref), name, expect)
        return Saved(number, name)

    def delete(self, *refs: str | int) -> list[str]:
        """Remove all of these checkpoints or none. Their versions stay until retention's time."""
        return writer.perform(self._open.place, bookmarks.delete, list(map(str, refs)))

    def delete_revivably(self, ref: str | int) -> Deleted:
        """Delete one checkpoint, and return what `revive` needs to put it back."""
        return writer.perform(self._open.place, bookmarks.delete_revivably, str(ref))

    def revive(self, deleted: Deleted) -> str:
        """Put a checkpoint back, unless retention or a purge has been there since."""
        return writer.perform(self._open.place, bookmarks.revive, deleted)
