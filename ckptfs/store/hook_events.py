"""What each event of an agent's hooks means for its sessions, turns and assignments."""

from collections.abc import Callable

from msgspec import Struct

from ckptfs.model import LOCAL, Run, Trigger
from ckptfs.store import assignments, sessions
from ckptfs.store.assignments import Assignment
from ckptfs.store.store import Store


class Task(Struct, array_like=True):
    """A subagent or a command that goes on in the background when the agent stops."""

    id: str
    is_subagent: bool
    subject: int


class Event(Struct, kw_only=True):
    """`agents/events.py` lists the kinds, and `Assignment` describes the other fields."""

    kind: str
    actor: str
    session: str
    thread: str
    process: str = ""
    task: str = ""
    exchange: str = ""
    subject: int = 0
    background: list[Task] | None = None
    """This is None unless the agent lists all that it still has running."""


def hear(store: Store, event: Event, time_ns: int, save: Callable[[], int]) -> int | None:
    """Act on an event at its place in the spool. Return its checkpoint, if it gets one."""
    session = sessions.get(store, event.session)
    if event.kind in ("start", "prompt") or (event.kind != "end" and not session):
        sessions.start(store, event.actor, event.session, event.process, time_ns=time_ns)
    thread = _Thread(store, event, time_ns)
    match event.kind:
        case "prompt":
            return thread.prompted(save)
        case "turn":
            return thread.stopped(save())
        case "compact":
            return save()
        case "notification":
            thread.notified()
        case "tool":
            thread.uses_tool()
        case "task start":
            thread.begin(thread.delegated_turn(0), event.task)
        case "task end":
            thread.finish(lambda worker: worker.task == event.task)
        case "start":  # An agent that was killed has left its workers behind.
            thread.finish(lambda worker: worker.process != event.process)
        case "end":
            thread.finish(lambda worker: True)
            if session and not session.command:  # One of `ckptfs run` ends with its command.
                sessions.end(store, session.id, time_ns)
    return None


class _Thread:
    """One conversation, at the time of an event."""

    def __init__(self, store: Store, event: Event, time_ns: int) -> None:
        self._store = store
        self._db = store.db
        self._event = event
        self._time_ns = time_ns
        self._main = self._latest("")

    def _latest(self, task: str) -> Assignment | None:
        return assignments.latest(self._db, self._event.actor, self._event.thread, task)

    def _workers(self) -> list[Assignment]:
        own = self._event.actor, self._event.thread
        return [each for each in assignments.current(self._db) if (each.actor, each.thread) == own]

    def _assignment(self, turn: int, task: str) -> Assignment:
        event = self._event
        return Assignment(
            event.actor, event.session, event.process, event.thread, task, turn, event.exchange,
            event.subject, self._time_ns,
        )  # fmt: skip

    def begin(self, turn: int | None, task: str = "") -> None:
        if turn is not None:
            assignment = self._assignment(turn, task)
            assignments.rest(self._db, assignment, self._time_ns)
            assignments.add(self._db, assignment)

    def finish(self, is_over: Callable[[Assignment], bool]) -> None:
        for worker in filter(is_over, self._workers()):
            assignments.finish(self._db, worker, self._time_ns)

    def _is_mid_turn(self) -> bool:
        """An agent that was interrupted never says so, but what it is sent next has a new id."""
        main = self._main
        return bool(main and main.is_open and main.exchange == self._event.exchange)

    def _goes_on(self) -> Assignment | None:
        """The assignment that the thread's model is in, or has been made to take up again."""
        main = self._main
        if main is None or main.is_open:
            return main
        opening = self._store.checkpoints.get(main.turn)
        is_known = main.exchange or (opening and opening.trigger == Trigger.PROMPT)
        return main if is_known and main.exchange == self._event.exchange else None

    def _add_turn(self, number: int, after: int) -> None:
        values = LOCAL, number, self._event.session, self._event.actor, after
        self._db.execute("INSERT INTO turns VALUES (?, ?, ?, ?, ?, NULL, NULL)", values)

    def prompted(self, save: Callable[[], int]) -> int | None:
        if self._event.exchange and self._is_mid_turn():
            return None  # The agent takes in what the person has typed, and carries on.
        self.finish(lambda worker: not worker.task)
        number = save()
        self._add_turn(number, self._store.journal.head.change)
        self.begin(number)
        return number

    def notified(self) -> None:
        """What an idle agent does about a task's result is for the prompt behind that task."""
        task = self._latest(self._event.task) or self._main
        is_busy = self._is_mid_turn()
        self.finish(lambda worker: worker.task == self._event.task if worker.task else not is_busy)
        if task and not is_busy:
            self.begin(task.turn)

    def uses_tool(self) -> None:
        if task := self._event.task:
            known = self._latest(task)
            self.begin(known.turn if known else self.delegated_turn(0), task)
        elif (main := self._goes_on()) and assignments.current(self._db) != [main]:
            # With nobody else at work, there would be nothing to tell apart.
            self._event.exchange = main.exchange
            self.begin(main.turn)

    def delegated_turn(self, subject: int) -> int | None:
        """A new task works on the turn of whoever has started it."""
        parents = (each for each in self._workers() if each.subject == subject)
        parent = next(parents, self._main)
        return parent.turn if parent else None

    def stopped(self, number: int) -> int:
        main = self._goes_on()
        turn = main.turn if main else number
        if not (main and main.is_open):
            first_change = self._adopt(turn)
            if not main:
                self._add_turn(turn, first_change - 1)
        self._main = self._assignment(turn, "")
        if self._event.background is not None:
            self._note_background(self._event.background)
        assignments.finish(self._db, self._main, self._time_ns)
        query = "UPDATE turns SET stop = ? WHERE line = ? AND id = ?"
        self._db.execute(query, (number, LOCAL, turn))
        return number

    def _adopt(self, turn: int) -> int:
        """No prompt came before this stop, so only now is it known what the commands were for.

        Return their first change, or the next one if there is none.
        """
        event, journal = self._event, self._store.journal
        since_ns = self._main.until_ns if self._main else 0
        assignments.add(self._db, self._assignment(turn, "")._replace(since_ns=since_ns))
        rows = self._db.execute(
            "SELECT * FROM runs WHERE session = ? AND actor = ? AND id > ?"
            " AND NOT EXISTS (SELECT 1 FROM turn_runs WHERE run = id)",
            (event.session, event.actor, since_ns),
        )
        firsts = [journal.head.change + 1]
        for run in [Run(*row) for row in rows]:
            if first := journal.ends_of_run(run.id)[0]:
                assignments.add_run(self._db, LOCAL, turn, run.id)
                firsts.append(first)
        return min(firsts)

    def _note_background(self, tasks: list[Task]) -> None:
        for task in tasks:
            if not self._latest(task.id) and (turn := self.delegated_turn(task.subject or -1)):
                assignment = self._assignment(turn, task.id)
                if not task.is_subagent:  # A command starts no others, but it is notified of.
                    assignment = assignment._replace(until_ns=self._time_ns)
                assignments.add(self._db, assignment)
        running = {"", *(task.id for task in tasks)}
        self.finish(lambda worker: worker.task not in running)
