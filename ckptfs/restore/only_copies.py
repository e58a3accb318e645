"""Files that a command only moved here from a place that has no history. An undo leaves them."""

import re
from collections.abc import Iterable
from functools import cache

from ckptfs.edits.commands import Commands
from ckptfs.model import LOCAL, ChangeKind, Point
from ckptfs.store import moves_in

_DRAFT_AGE_NS = 2 * 10**9
_MOVE_FROM_AFAR = r"""\bmv\s+(?:-\S+\s+)*(?!["']?{root}/)["']?(?:[/~$]|\.\./)"""


class OnlyCopies:
    """Knows of the changes from `first` on."""

    def __init__(self, commands: Commands, root: str, first: int) -> None:
        self._commands = commands
        self._from_skipped = moves_in.since(commands.store, first)
        pattern = re.compile(_MOVE_FROM_AFAR.format(root=re.escape(root)))
        self._moves_from_afar = cache(lambda run: bool(pattern.search(commands.run(run).command)))

    def reason(self, changes: Iterable[int]) -> str | None:
        """Why a file must stay, although these changes to it are to be reversed."""
        return next(filter(None, map(self._reason, changes)), None)

    def _reason(self, change: int) -> str | None:
        row = self._commands.row(change)
        if row is None or row.is_dir or row.old_path or row.kind is ChangeKind.DELETED:
            return None
        is_from_skipped = change in self._from_skipped
        if not (is_from_skipped or self._moves_from_afar(row.run)):
            return None
        entry = self._commands.store.tree(Point(LOCAL, change)).entry(row.node)
        is_old = entry is not None and entry.mtime_ns < row.run - _DRAFT_AGE_NS
        # A new version that was prepared in a skipped folder just now is an ordinary save.
        if is_from_skipped and (is_old or row.kind is ChangeKind.ADDED):
            return "the only copy of what was moved out of a skipped folder"
        # From another file system, `mv` copies, and only the command line tells it from `cp -p`.
        return "the only copy of what was moved in from outside" if is_old else None
