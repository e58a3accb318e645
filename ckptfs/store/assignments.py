"""Who was working on which turn at what time, and from that the one rule for a command's turn.

An agent's process holds threads, which are conversations. A thread has workers: its own model, and
a task for each subagent. Hooks say when a worker takes up a turn and when it rests, and each such
stretch is an assignment. A command belongs to the turn of the worker that started it.
"""

import re
import sqlite3
from typing import NamedTuple

from ckptfs.model import LOCAL, Origin, Run
from ckptfs.store.subjects import subject_of
from ckptfs.store.tree import NEVER

_DRAFT_ENDING = re.compile(r"\.tmp\.[\d.a-f]+$")
"""Claude Code writes a file under this longer name first."""


class Assignment(NamedTuple):
    actor: str
    session: str
    process: str
    thread: str
    """This is the agent's own id of the conversation."""
    task: str
    """The task is empty for the thread's own model."""
    turn: int
    exchange: str
    """This is the agent's own id of the prompt or notification that it is answering."""
    subject: int
    """This stands for the command or file of the tool that the worker is about to use, or is 0."""
    since_ns: int
    until_ns: int = NEVER

    @property
    def is_open(self) -> bool:
        return self.until_ns == NEVER


def _select(db: sqlite3.Connection, test: str, *values: object) -> list[Assignment]:
    return [
        Assignment(*row) for row in db.execute(f"SELECT * FROM assignments WHERE {test}", values)
    ]


def add(db: sqlite3.Connection, assignment: Assignment) -> None:
    db.execute("INSERT INTO assignments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", assignment)


def latest(db: sqlite3.Connection, actor: str, thread: str, task: str = "") -> Assignment | None:
    test = "thread = ? AND task = ? AND actor = ? ORDER BY rowid DESC LIMIT 1"
    return next(iter(_select(db, test, thread, task, actor)), None)


def thread_of_run(db: sqlite3.Connection, run: int) -> str | None:
    """Name the conversation that a command was run for, if it is in a turn."""
    found = _select(db, "turn = (SELECT turn FROM turn_runs WHERE run = ?) LIMIT 1", run)
    return found[0].thread if found else None


def task_of_run(db: sqlite3.Connection, run: int) -> str:
    """Name the subagent that started a command, if one did."""
    row = db.execute("SELECT task FROM task_runs WHERE run = ?", (run,)).fetchone()
    return str(row[0]) if row else ""


def current(db: sqlite3.Connection, time_ns: int = NEVER - 1) -> list[Assignment]:
    """List everybody who was at work at a time, or is now. The last heard from comes first."""
    return _select(db, "until_ns > ?1 AND since_ns <= ?1 ORDER BY +rowid DESC", time_ns)


def rest(db: sqlite3.Connection, worker: Assignment, time_ns: int) -> None:
    db.execute(
        "UPDATE assignments SET until_ns = max(since_ns, ?)"
        " WHERE until_ns = ? AND actor = ? AND thread = ? AND task = ?",
        (time_ns, NEVER, worker.actor, worker.thread, worker.task),
    )


def finish(db: sqlite3.Connection, worker: Assignment, time_ns: int) -> None:
    """Let a worker rest. A turn ends the first time that its thread's own model leaves it."""
    rest(db, worker, time_ns)
    if not worker.task:
        query = "UPDATE turns SET ended_ns = coalesce(ended_ns, ?) WHERE line = ? AND id = ?"
        db.execute(query, (time_ns, LOCAL, worker.turn))


def starter(db: sqlite3.Connection, run: Run, subjects: set[int]) -> Assignment | None:
    """Find the assignment in which a command was started.

    Its environment may name the thread and the subagent. Where that leaves several workers, it is
    the one that had announced this command or file, or else the last that was heard from.
    """
    origin = run.origin or Origin()
    started_ns = origin.started_ns or run.id
    main = latest(db, run.actor, origin.thread) if origin.thread else None
    workers = [each for each in current(db, started_ns) if each.actor == run.actor]
    if main:
        workers = [each for each in workers if each.thread == origin.thread]
    else:
        own = [each for each in workers if run.process and each.process == run.process]
        workers = own or [each for each in workers if each.session == run.session]
    if main and origin.task:
        named = (each for each in workers if each.task == origin.task)
        return next(named, None) or latest(db, run.actor, main.thread, origin.task) or main
    if main and origin.is_main:
        workers = [each for each in workers if not each.task]
    announced = (each for each in workers if each.subject in subjects)
    return next(announced, workers[0] if workers else None)


def assign(db: sqlite3.Connection, run: Run, first_path: bytes) -> Assignment | None:
    """Decide for good which turn a new command belongs to."""
    name = _DRAFT_ENDING.sub("", first_path.rpartition(b"/")[2].decode(errors="replace"))
    if found := starter(db, run, {subject_of(run.command), subject_of(name)} - {0}):
        task = run.origin.task if run.origin else ""
        add_run(db, LOCAL, found.turn, run.id, task or found.task)
        if task and task != found.task:
            # No hook has announced this subagent, so it stays with the turn of its first command.
            add(db, found._replace(task=task, until_ns=found.since_ns))
    return found


def add_run(db: sqlite3.Connection, line: int, turn: int, run: int, task: str = "") -> None:
    db.execute("INSERT OR IGNORE INTO turn_runs VALUES (?, ?, ?)", (run, line, turn))
    if task:
        db.execute("INSERT OR IGNORE INTO task_runs VALUES (?, ?)", (run, task))
