"""Turns: what one agent did for one prompt. They are read off the checkpoints of its hooks.

A turn is whole or it is none: once retention has thinned its beginning, the hooks that are left of
it are plain checkpoints.
"""

import time
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from ckptfs.model import LOCAL, PROMPT_TRIGGERS, USER, Change, Checkpoint, Run, Trigger
from ckptfs.store.store import Store
from ckptfs.store.tree import NEVER

_LONGEST_LAG_NS = 24 * 3600 * 10**9
"""A session that its first hook opens starts only when the recorder gets to that hook."""
_LONGEST_TURN_NS = 24 * 3600 * 10**9
_MOST_OVERLAPS = 50
"""Agents that never rest all at once leave no boundary. Retention then cuts through a turn."""


class _Session(NamedTuple):
    actor: str = USER
    started_ns: int = 0
    ended_ns: int | None = None
    is_explicit: bool = True
    """Every session that has hooks is."""


class Turn(NamedTuple):
    opening: Checkpoint
    """Of its prompt; or of its stop, if there is none."""
    actor: str
    after: int
    until: int
    """Its changes lie in this range, among those of others. `NEVER` while no hook has ended it."""
    stop: Checkpoint | None
    ended_ns: int | None

    @property
    def id(self) -> int:
        return self.opening.id

    @property
    def session(self) -> str:
        return self.opening.session

    @property
    def prompt(self) -> str:
        return self.opening.summary

    def holds(self, change: int, run: Run) -> bool:
        is_late = self.until == NEVER and run.id > (self.ended_ns or NEVER)
        is_own = (run.session, run.actor) == (self.session, self.actor)
        return is_own and self.after < change <= self.until and not is_late


class Turns:
    """Looks only at the hooks around what it is asked about. Use it within one snapshot."""

    def __init__(self, store: Store, line: int = LOCAL) -> None:
        self._store = store
        self._line = line
        self._known: dict[tuple[str, str | None], list[tuple[int, int, Turn | None]]] = {}

    def of_change(self, change: int, run: Run) -> Turn | None:
        turn = self.at(change, run.session, run.actor)
        return turn if turn and turn.holds(change, run) else None

    def at(self, change: int, session: str, actor: str | None = None) -> Turn | None:
        """The turn that a session was in when a change was made."""
        known = self._known.setdefault((session, actor), [])
        for after, until, turn in reversed(known):
            if after < change <= until:
                return turn
        earlier = next(self._hooks(session, actor, (change, 0), back=True), None)
        later = next(self._hooks(session, actor, (change, 0)), None)
        turn = None
        if earlier and earlier.trigger == Trigger.PROMPT:
            turn = self._if_whole(earlier)
        elif later and later.trigger == Trigger.TURN:
            turn = self._if_whole(later)
        known.append((earlier.change if earlier else 0, later.change if later else NEVER, turn))
        return turn

    def of_hook(self, hook: Checkpoint) -> Turn:
        """An agent that is made to go on stops again for the same prompt, in the same turn."""
        actor = self.actor_of(hook)
        opening, after = hook, 0
        if hook.trigger == Trigger.TURN:
            for earlier in self._hooks(hook.session, actor, (hook.change, hook.id), back=True):
                if earlier.trigger == Trigger.TURN and not _repeats(opening, earlier):
                    after = earlier.change
                    break
                opening = earlier
                if earlier.trigger == Trigger.PROMPT:
                    break
        stop = opening if opening.trigger == Trigger.TURN else None
        after = (after or self._start_of(hook.session)) if stop else opening.change
        end = stop
        for later in self._hooks(hook.session, actor, (opening.change, opening.id)):
            if later.trigger == Trigger.PROMPT or (stop and not _repeats(later, stop)):
                end = stop or later
                break
            end = stop = later
        if end:
            return Turn(opening, actor, after, end.change, stop, end.time_ns)
        return Turn(opening, actor, after, NEVER, None, self._session(hook.session).ended_ns)

    def get(self, number: int) -> Turn | None:
        found = self._store.checkpoints.get(number, self._line)
        return self._if_whole(found) if found and is_hook(found) else None

    def newest_first(self, session: str | None = None, actor: str | None = None) -> Iterator[Turn]:
        for hook in self._hooks(session, actor, (NEVER, 0), back=True):
            if hook.change < self._thinned_until:
                return
            if (turn := self._if_whole(hook)) and turn.id == hook.id:
                yield turn

    def under_way(self, actor: str, since_ns: int) -> Turn | None:
        """The actor's newest turn that was prompted after a time, and has not ended."""
        for hook in self._store.checkpoints.hooks(self._line, None, (NEVER, 0), since_ns):
            if self.actor_of(hook) == actor and (turn := self.of_hook(hook)).ended_ns is None:
                return turn
        return None

    def changes(self, turn: Turn) -> list[Change]:
        """Oldest first."""
        journal = self._store.journal_of(self._line)
        made = journal.changes_by(turn.after, turn.until, turn.actor, turn.session)
        return [c for c in made if turn.holds(c.id, Run(c.run, turn.actor, "", turn.session))]

    def runs(self, turn: Turn) -> list[int]:
        """The commands that may have changes in a turn, oldest first."""
        if turn.until == NEVER:  # The journal goes on for long after a turn that never stopped.
            query = "SELECT id FROM runs WHERE session = ? AND actor = ? ORDER BY id"
            numbers = (row[0] for row in self._store.db.execute(query, (turn.session, turn.actor)))
            return [n for n in numbers if self._store.journal.ends_of_run(n, turn.after)[0]]
        runs = self._store.journal.runs(turn.after, turn.until)
        return [run.id for run in runs if (run.session, run.actor) == (turn.session, turn.actor)]

    def actor_of(self, hook: Checkpoint) -> str:
        """Whose hook it was. Its `actors` are those who made the changes before it."""
        if "actor" in hook.details:
            return str(hook.details["actor"])
        actor = self._session(hook.session).actor
        # Agents that are started in the shell of `ckptfs run` share the person's session.
        agent = hook.details.get("conversation", {}).get("agent")
        return str(agent) if agent and actor == USER else actor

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
        earlier = self._hooks(None, None, (change, 0), back=True)
        if (newest := next(earlier, None)) is None:
            return []
        since_ns = newest.time_ns - _LONGEST_TURN_NS
        hooks = [newest, *takewhile(lambda hook: hook.time_ns > since_ns, earlier)]
        agents = {(hook.session, self.actor_of(hook)) for hook in hooks}
        turns = filter(None, (self.at(change + 1, *agent) for agent in agents))
        return [turn for turn in turns if turn.after < change < self._last_change(turn)]

    def _last_change(self, turn: Turn) -> int:
        """An agent that was interrupted or killed never says that its turn is over."""
        is_fresh = time.time_ns() - turn.opening.time_ns < _LONGEST_TURN_NS
        if turn.stop or (turn.ended_ns is None and is_fresh):
            return turn.until
        return max((change.id for change in self.changes(turn)), default=turn.after)

    @cached_property
    def _thinned_until(self) -> int:
        """An imported line has nothing but its checkpoints, so thinning takes no turn from it."""
        return self._store.journal.thinned_until() if self._line == LOCAL else 0

    def _if_whole(self, hook: Checkpoint) -> Turn | None:
        turn = self.of_hook(hook)
        return turn if turn.after >= self._thinned_until else None

    def _start_of(self, session: str) -> int:
        """A change before all of a session's, for a first turn that no prompt has opened."""
        started_ns = self._session(session).started_ns
        is_cut = self._thinned_until and self._store.journal.is_thinned_since(started_ns)
        return 0 if is_cut else self._thinned_until

    def _session(self, session: str) -> _Session:
        query = "SELECT actor, started_ns, ended_ns, explicit FROM sessions WHERE id = ?"
        return _Session(*self._store.db.execute(query, (session,)).fetchone() or ())

    def _hooks(
        self, session: str | None, actor: str | None, start: tuple[int, int], *, back: bool = False
    ) -> Iterator[Checkpoint]:
        found = self._session(session) if session and self._line == LOCAL else _Session()
        if not found.is_explicit:
            return iter(())
        since_ns = found.started_ns - _LONGEST_LAG_NS if back else None
        hooks = self._store.checkpoints.hooks(self._line, session, start, since_ns)
        return (hook for hook in hooks if actor is None or self.actor_of(hook) == actor)


def is_hook(checkpoint: Checkpoint) -> bool:
    return checkpoint.trigger in PROMPT_TRIGGERS and bool(checkpoint.session)


def _repeats(stop: Checkpoint, earlier: Checkpoint) -> bool:
    return bool(stop.summary) and stop.summary == earlier.summary
