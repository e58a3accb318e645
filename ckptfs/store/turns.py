"""Turns: what one agent did for one prompt. A turn is a set of whole commands.

Which turn a command belongs to is decided when it is recorded (`assignments.py`), and is only read
here. A turn is whole or it is none: once its first checkpoint is deleted, or retention has thinned
its beginning, what is left of it are plain commands and checkpoints.
"""

import time
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import takewhile
from typing import NamedTuple

from ckptfs.model import LOCAL, PROMPT_TRIGGERS, Change, Checkpoint, Trigger
from ckptfs.store.checkpoints import is_made_in
from ckptfs.store.journal import is_near
from ckptfs.store.store import Store
from ckptfs.store.tree import NEVER

_LONGEST_TURN_NS = 24 * 3600 * 10**9
_LATEST_WRITE_NS = 3600 * 10**9
"""A server that a turn has left running holds retention up for no longer than this."""
_MOST_OVERLAPS = 50
"""Agents that never rest all at once leave no boundary. Retention then cuts through a turn."""
_RUNS = (
    "SELECT run, (SELECT max(id) FROM changes INDEXED BY changes_by_run"
    " WHERE changes.run = turn_runs.run AND line = ?1) FROM turn_runs WHERE line = ?1 AND turn = ?2"
)


class Turn(NamedTuple):
    opening: Checkpoint
    """The checkpoint of its prompt; or of its stop, if no prompt is on record."""
    actor: str
    after: int
    until: int
    """Its changes lie in this range, among those of others. `NEVER` while no hook has ended it."""
    stop: Checkpoint | None
    """The checkpoint of the last time that the agent stopped working on it."""
    ended_ns: int | None
    runs: frozenset[int]

    @property
    def id(self) -> int:
        return self.opening.id

    @property
    def session(self) -> str:
        return self.opening.session

    @property
    def prompt(self) -> str:
        return self.opening.summary


class Turns:
    """Reads each turn when it is first asked for. Use it within one snapshot."""

    def __init__(self, store: Store, line: int = LOCAL) -> None:
        self._store = store
        self._line = line
        self._opened_by = cache(self._read)
        self.of_run = cache(self._of_run)

    def _of_run(self, run: int) -> Turn | None:
        query = "SELECT turn FROM turn_runs WHERE run = ? AND line = ?"
        row = self._store.db.execute(query, (run, self._line)).fetchone()
        return self._opened_by(row[0]) if row else None

    def behind(self, after: int, until: int) -> list[Turn]:
        """The turns that made the changes in a range, in the order of their first one."""
        runs = self._store.journal_of(self._line).runs(after, until)
        return list({turn.id: turn for run in runs if (turn := self.of_run(run.id))}.values())

    def get(self, number: int) -> Turn | None:
        """Find a turn by its first checkpoint, or by that of its stop."""
        hook = self._store.checkpoints.get(number, self._line)
        if hook and hook.trigger == Trigger.TURN:
            return next(self._select("id <= ?2 AND ?2 IN (id, stop)", number), None)
        return self._opened_by(number)

    def newest_first(
        self, session: str | None = None, actor: str | None = None, within: Sequence[bytes] = ()
    ) -> Iterator[Turn]:
        """With `within`, only those that began in these folders, or changed anything there."""
        test = "session = coalesce(?, session) AND actor = coalesce(?, actor)"
        if within:
            test += (
                " AND (EXISTS (SELECT 1 FROM checkpoints c WHERE c.line = ?1 AND c.id = turns.id"
                f" AND {is_made_in(within)}) OR EXISTS (SELECT 1 FROM turn_runs t"
                " CROSS JOIN changes INDEXED BY changes_by_run USING (run)"
                f" WHERE t.line = ?1 AND turn = turns.id AND {is_near(within)}))"
            )
        return self._select(test, session, actor)

    def changes(self, turn: Turn) -> list[Change]:
        """List a turn's changes, oldest first."""
        journal = self._store.journal_of(self._line)
        return sorted(change for run in turn.runs for change in journal.changes_of_run(run))

    def boundary_before(self, change: int) -> int:
        """The last change up to this one that is in the middle of no turn."""
        boundary = change
        for _ in range(_MOST_OVERLAPS):
            if not (turns := self._across(boundary)):
                return boundary
            boundary = min(turn.after for turn in turns)
        return change

    def boundary_after(self, change: int) -> int | None:
        """The first such change from this one on. None if a turn has yet to end."""
        boundary = change
        for _ in range(_MOST_OVERLAPS):
            if not (turns := self._across(boundary)):
                return boundary
            if (boundary := max(map(self._last_change, turns))) == NEVER:
                return None
        return change

    def _across(self, change: int) -> list[Turn]:
        """The turns that have begun before a change, and go on after it."""
        earlier = self._select("after < ?", change)
        if (newest := next(earlier, None)) is None:
            return []
        since_ns = newest.opening.time_ns - _LONGEST_TURN_NS
        turns = [newest, *takewhile(lambda turn: turn.opening.time_ns > since_ns, earlier)]
        return [turn for turn in turns if change < turn.until and change < self._last_change(turn)]

    def _last_change(self, turn: Turn) -> int:
        """An agent that was interrupted or killed never says that its turn is over."""
        ended_ns = turn.ended_ns or turn.opening.time_ns + _LONGEST_TURN_NS
        if turn.ended_ns is None and time.time_ns() < ended_ns:
            return NEVER
        limit_ns = ended_ns + _LATEST_WRITE_NS
        ends = [change.id for change in self.changes(turn) if change.time_ns <= limit_ns]
        if turn.stop and turn.stop.time_ns <= limit_ns:
            ends.append(turn.stop.change)
        return max(ends, default=turn.after)

    @cached_property
    def _thinned_until(self) -> int:
        """An imported line has nothing but its checkpoints, so thinning takes no turn from it."""
        return self._store.journal.thinned_until() if self._line == LOCAL else 0

    def _select(self, test: str, *values: object) -> Iterator[Turn]:
        query = f"SELECT id FROM turns WHERE line = ?1 AND {test} ORDER BY id DESC"
        rows = self._store.db.execute(query, (self._line, *values))
        return filter(None, (self._opened_by(number) for (number,) in rows))

    def _read(self, number: int) -> Turn | None:
        db, checkpoints, line = self._store.db, self._store.checkpoints, self._line
        query = "SELECT actor, after, stop, ended_ns FROM turns"
        query += " WHERE line = ? AND id = ? AND after >= ?"
        row = db.execute(query, (line, number, self._thinned_until)).fetchone()
        if not (row and (opening := checkpoints.get(number, line))):
            return None
        actor, after, stop_id, ended_ns = row
        stop = checkpoints.get(stop_id, line) if stop_id else None
        ends = {run: last for run, last in db.execute(_RUNS, (line, number)) if last}
        until = max([(stop or opening).change, *ends.values()]) if ended_ns else NEVER
        return Turn(opening, actor, after, until, stop, ended_ns, frozenset(ends))


def is_hook(checkpoint: Checkpoint) -> bool:
    return checkpoint.trigger in PROMPT_TRIGGERS and bool(checkpoint.session)
