"""The turns of a history that has only its hooks' checkpoints: an older store's, or a bundle's.

There, a command belongs to the turn in which its session was when it made its first change.
"""

import sqlite3
from bisect import bisect_left
from collections import defaultdict

from msgspec import Struct

from ckptfs.model import LOCAL, USER, Checkpoint, Trigger
from ckptfs.store import assignments
from ckptfs.store.assignments import Assignment
from ckptfs.store.checkpoints import Checkpoints
from ckptfs.store.journal import Journal
from ckptfs.store.tree import NEVER

_FIRST_CHANGES = (
    "SELECT id, session, actor, (SELECT min(id) FROM changes INDEXED BY changes_by_run"
    " WHERE run = runs.id AND line = ?) AS first FROM runs WHERE first"
)


class _Turn(Struct):
    opening: Checkpoint
    after: int
    until: int = NEVER
    stop: Checkpoint | None = None
    ended_ns: int | None = None


def derive_all(db: sqlite3.Connection) -> None:
    for (line,) in db.execute("SELECT id FROM lines").fetchall():
        derive(db, line)


def derive(db: sqlite3.Connection, line: int) -> None:
    """Store a line's turns, and give each command one unless it has its answer already."""
    query = "SELECT id, actor, started_ns, ended_ns FROM sessions"
    sessions = {session: rest for session, *rest in db.execute(query)}
    hooks = defaultdict(list)
    for hook in Checkpoints(db).hooks(line):
        owner = sessions[hook.session][0] if hook.session in sessions else USER
        hooks[hook.session, _actor_of(hook, owner)].append(hook)
    journal, turns = Journal(db, line), {}
    for (session, actor), own in hooks.items():
        _, started_ns, ended_ns = sessions.get(session, (actor, 0, None))
        is_cut = line == LOCAL and journal.is_thinned_since(started_ns)
        turns[session, actor] = found = _turns_of(own, 0 if is_cut else journal.thinned_until())
        last = found[-1]
        last.ended_ns = last.ended_ns or ended_ns
        for turn in found:
            values = turn.after, turn.stop and turn.stop.id, turn.ended_ns
            query = "INSERT OR REPLACE INTO turns VALUES (?, ?, ?, ?, ?, ?, ?)"
            db.execute(query, (line, turn.opening.id, session, actor, *values))
        if line == LOCAL:  # The agent may carry on after the upgrade.
            thread = last.opening.details.get("conversation", {}).get("session") or session
            times = last.opening.time_ns, last.ended_ns or NEVER
            worker = Assignment(actor, session, "", thread, "", last.opening.id, "", 0, *times)
            assignments.add(db, worker)
    for run, session, actor, first in db.execute(_FIRST_CHANGES, (line,)).fetchall():
        found = turns.get((session, actor), [])
        if index := bisect_left(found, first, key=lambda turn: turn.after):
            turn = found[index - 1]
            is_late = turn.until == NEVER and run > (turn.ended_ns or NEVER)
            if first <= turn.until and not is_late:
                assignments.add_run(db, line, turn.opening.id, run)


def _actor_of(hook: Checkpoint, owner: str) -> str:
    """Agents that are started in the shell of `ckptfs run` share the person's session."""
    agent = hook.details.get("conversation", {}).get("agent")
    return str(hook.details.get("actor") or (agent if agent and owner == USER else owner))


def _turns_of(hooks: list[Checkpoint], start: int) -> list[_Turn]:
    """An agent that is made to go on stops again for the same prompt, in the same turn."""
    turns: list[_Turn] = []
    for hook in hooks:
        last = turns[-1] if turns else None
        if hook.trigger == Trigger.PROMPT:
            if last and not last.stop:
                last.until, last.ended_ns = hook.change, hook.time_ns
            turns.append(_Turn(hook, hook.change))
            continue
        if not last or (last.stop and not (hook.summary and hook.summary == last.stop.summary)):
            turns.append(last := _Turn(hook, last.until if last else start))
        last.until, last.stop, last.ended_ns = hook.change, hook, hook.time_ns
    return turns
