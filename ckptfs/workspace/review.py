"""`review`."""

from collections.abc import Iterable
from typing import Unpack

from ckptfs.history.open_workspace import Path
from ckptfs.history.selection import Selecting, Selection, as_paths
from ckptfs.restore.outcome import Outcome
from ckptfs.restore.review import commands, commenting, unkeeping
from ckptfs.restore.review.commenting import Comment
from ckptfs.restore.review.hunks import FileReview
from ckptfs.workspace.base import Base


class ReviewMixin(Base):
    def review(
        self,
        paths: Path | Iterable[Path] = (),
        *,
        ref: str | int | None = None,
        **selecting: Unpack[Selecting],
    ) -> list[FileReview]:
        """List agents' edits that are still in the files, and that nobody kept or committed."""
        return commands.review(self._open, Selection(ref, paths=as_paths(paths), **selecting))

    def read_without_hunks(self, path: str, length: int) -> bytes | None:
        """Read the start of a file with all of its hunks undone. Return None if it has no hunk."""
        return commands.read_without_hunks(self._open, path, length)

    def review_keep(self, ids: str | Iterable[str]) -> Outcome:
        """Take hunks off the list. No file changes. If any id is stale, it refuses them all."""
        return commands.keep(self._open, ids)

    def review_unkeep(self, ids: str | Iterable[str]) -> Outcome:
        """List kept hunks again: all of them, or none. `"latest"` is all of the last Keep."""
        return unkeeping.unkeep(self._open, ids)

    def review_comment(self, hunk: str, text: str) -> Outcome:
        """Have the hunk and the text given to the agent that wrote it, at its next prompt."""
        return commenting.comment(self._open, hunk, text)

    def review_uncomment(self, ids: str | Iterable[str]) -> Outcome:
        """Withdraw the comments that wait on these hunks."""
        return commenting.uncomment(self._open, ids)

    def review_comments(self) -> list[Comment]:
        """List the comments that wait, also those whose hunks are no longer to review."""
        return commenting.waiting(self._open)

    def review_undo(self, ids: str | Iterable[str], *, dry_run: bool = False) -> Outcome:
        """Take hunks out of the files, as one plan. If any id is stale, it refuses them all."""
        return commands.undo(self._open, ids, dry_run=dry_run)
