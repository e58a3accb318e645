"""The one rule for what is destructive. The log, `explain` and the agents' hooks all ask here.

A command is destructive if it deleted, emptied or wholly replaced a file that was there before its
turn, overwrote a git-ignored file, discarded another's uncommitted lines, destroyed git's state or
changed git's hooks. Build output, caches and text that came back never count, and nor does a
restore or an undo. Each answer is stored, so a command's files are read only once.
"""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, cached_property
from typing import TYPE_CHECKING

import msgspec

from ckptfs.edits.commands import Commands
from ckptfs.edits.losses import MOST_LISTED, Loss, Losses, gravest_first, joined
from ckptfs.edits.summary import Part, Summaries
from ckptfs.errors import Damaged
from ckptfs.model import LOCAL, ChangeKind, PathClass, Point, same
from ckptfs.semantic.cache import shared_database
from ckptfs.store.turns import Turns

if TYPE_CHECKING:
    from ckptfs.edits.file_losses import FileLosses

_SCHEMA = "CREATE TABLE losses (name TEXT PRIMARY KEY, last INTEGER, losses BLOB);"


class Destruction:
    """Use it within one snapshot."""

    def __init__(self, commands: Commands, summaries: Summaries, turns: Turns, root: str) -> None:
        self._commands, self._summaries, self._turns, self._root = commands, summaries, turns, root
        self._store = commands.store
        self.of = cache(self._of)
        self.unabridged = cache(self._unabridged)
        self._files = cache(self._judge_of)

    def _of(self, part: Part) -> Losses:
        """The gravest losses of one command, each with whose work it was."""
        if not part.last or self._commands.plan(part.run):
            return Losses()
        turn = self._turns.of_run(part.run)
        name = f"{self._store.epoch} {part.first}-{part.last} {turn.id if turn else 0}"
        query = "SELECT losses FROM losses WHERE name = ?"
        if self._db and (row := self._db.execute(query, (name,)).fetchone()):
            return msgspec.msgpack.decode(row[0], type=Losses)
        try:
            losses = self.abridged(part, self.unabridged(part))
        except Damaged:
            return Losses()  # The log is how one finds a way round damage, and `verify` names it.
        with suppress(sqlite3.OperationalError):
            if self._db:
                values = name, part.last, msgspec.msgpack.encode(losses)
                self._db.execute("INSERT OR REPLACE INTO losses VALUES (?, ?, ?)", values)
        return losses

    def lasting(
        self, parts: Iterable[Part], until: int, wanted: Callable[[Loss], bool] = lambda loss: True
    ) -> Losses:
        """The losses of several commands, without those that had come back by a change."""
        found = []
        for part in parts:
            losses = self.of(part)
            left = list(filter(wanted, losses.listed))
            if part.last < until:
                left = [loss for loss in left if not self.is_back(loss, until)]
            if left:
                found.append(Losses(left, losses.unlisted))
        return joined(found)

    def is_back(self, loss: Loss, until: int) -> bool:
        if until <= loss.change:
            return False
        if loss.deed:
            return self._is_undone(loss, until)
        trees = (self._store.tree(Point(LOCAL, change)) for change in (loss.since, until))
        return same(*(tree.get(loss.path) for tree in trees)) or self._is_undone(loss, until)

    def _is_undone(self, loss: Loss, until: int) -> bool:
        plans = self._store.checkpoints.plans(loss.change, until + 1)
        whole = (plan for plan in plans if not plan.details.get("paths"))
        spans = (span for plan in whole for span in plan.details.get("reversed", ()))
        return loss.is_kept and any(run == loss.run for run, _, _ in spans)

    def _unabridged(self, part: Part) -> list[Loss]:
        """List all of a command's losses, before `describe` has said whose they were."""
        rows = self._summaries.rows(part)
        found: list[Loss] = []
        if any(row.path_class is PathClass.REPOSITORY for row in rows):
            from ckptfs.edits.git_losses import git_losses

            turn = self._turns.of_run(part.run)
            start = self._store.tree(Point(LOCAL, turn.after if turn else part.first - 1))
            found += git_losses(self._commands, self._root, rows, start)
        changes = self._summaries.changes(part)
        if any(change.kind in (ChangeKind.DELETED, ChangeKind.MODIFIED) for change in changes):
            found += self._files(part).find(changes, self._summaries.edits(part))
        # A file that somebody was seen to write is the likeliest to have been in no commit.
        if len(found) > MOST_LISTED:
            written = self._store.journal.changed_files(0, part.first - 1, 10 * MOST_LISTED)
            recent = set(written)
            found.sort(key=lambda loss: (*gravest_first(loss)[:-1], loss.path not in recent))
        return found

    def abridged(self, part: Part, losses: list[Loss]) -> Losses:
        listed = [self.described(part, loss) for loss in losses[:MOST_LISTED]]
        return Losses(sorted(listed, key=gravest_first), len(losses) - len(listed))

    def described(self, part: Part, loss: Loss) -> Loss:
        return loss if loss.deed else self._files(part).describe(loss)

    def _judge_of(self, part: Part) -> "FileLosses":
        """The model of lines is slow to import, and a log with stored answers does without it."""
        from ckptfs.edits.file_losses import FileLosses

        return FileLosses(self._commands, self._root, part, self._turns.of_run(part.run))

    def forget_old(self) -> None:
        if self._db:
            stale = self._store.journal.thinned_until(), f"{self._store.epoch} *"
            self._db.execute("DELETE FROM losses WHERE last < ? OR name NOT GLOB ?", stale)

    @cached_property
    def _db(self) -> sqlite3.Connection | None:
        return shared_database(self._store.directory, "losses", _SCHEMA)
