"""The commands that the server has announced, until and after their first change."""

from collections.abc import Iterable

from msgspec.structs import replace

from ckptfs.model import UNKNOWN, Change, Run
from ckptfs.protocol import placeholders
from ckptfs.protocol.records import RUNS_REMEMBERED, AtName, Made
from ckptfs.recorder.checkpointer import Checkpointer
from ckptfs.store.journal import Journal


class Runs:
    def __init__(self, journal: Journal, checkpointer: Checkpointer, seen: Iterable[Run]) -> None:
        self.admitted: dict[int, Run] = {}
        self._journal = journal
        self._checkpointer = checkpointer
        self.seen = {run.id: run for run in seen}

    def see(self, run: Run) -> None:
        self.seen.pop(run.id, None)
        if len(self.seen) >= RUNS_REMEMBERED:
            del self.seen[next(iter(self.seen))]
        self.seen[run.id] = run
        if self._journal.run(run.id) is None:
            self._journal.add_run(run)

    def makes_placeholder(self, record: AtName) -> bool:
        run = self.seen.get(record.run) if isinstance(record, Made) else None
        return run is not None and placeholders.is_made(run, record.name, record.item.mode)

    def to_remember(self, writing: set[int]) -> list[Run]:
        """List those that a new recorder would have to admit: the writing ones, and the last."""
        waiting = (writing | set(list(self.seen)[-1:])) - self.admitted.keys()
        # Their commands are in the journal, where a purge can reach them.
        return [replace(self.seen[run], command="") for run in waiting if run in self.seen]

    def of_change(self, change: Change, outside: Run) -> Run:
        """A run's session and turn are settled once, at its first change."""
        if change.run not in self.admitted:
            if len(self.admitted) > RUNS_REMEMBERED:
                self.admitted.clear()
            self.admitted[change.run] = self._admit(change, outside)
        return self.admitted[change.run]

    def _admit(self, change: Change, outside: Run) -> Run:
        stored = self._journal.run(change.run)
        if stored and self._journal.ends_of_run(change.run)[0] < change.id:
            return stored
        run = outside if change.run == outside.id else self.seen.get(change.run)
        if run and stored:  # A purge may have cleaned its command.
            run = replace(run, command=stored.command)
        run = run or stored or Run(change.run, UNKNOWN)
        run = self._checkpointer.admit(run, change.time_ns, change.path)
        self._journal.add_run(run)
        return run
