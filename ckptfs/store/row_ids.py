"""The ids of the log's rows, and what each stands for.

`t4` is the turn whose prompt made checkpoint 4. `c17` is the seventeenth command that changed
anything, and `c17-20` is that command with its repeats up to the twentieth.
"""

import re
from functools import cache, cached_property
from typing import NamedTuple

from ckptfs.errors import NotFound
from ckptfs.model import FIRST_COPY, Checkpoint, Run, Trigger
from ckptfs.store.schema import COMMANDS_IN_ORDER
from ckptfs.store.store import Store
from ckptfs.store.turns import Turn, Turns

_NUMBER = "([0-9]{1,18})"
_ID = re.compile(f"t{_NUMBER}|c{_NUMBER}(?:-c?{_NUMBER})?", re.IGNORECASE | re.ASCII)
_SEE_LOG = "`ckptfs log --steps` lists the rows with their ids."


class FoundRow(NamedTuple):
    id: str
    before: int
    after: int
    """These two changes give the files just before the row, and as it left them."""
    runs: list[int]
    turn: Turn | None = None

    @property
    def prompt(self) -> Checkpoint | None:
        """The checkpoint that was made just before a turn, if its agent tells of prompts."""
        is_prompted = self.turn and self.turn.opening.trigger == Trigger.PROMPT
        return self.turn.opening if self.turn and is_prompted else None


class _Numbered(NamedTuple):
    number: int
    run: int
    first: int
    """The command's first change, whose own record a purge or a shortage of room may remove."""


def looks_like_row_id(text: str) -> bool:
    return bool(_ID.fullmatch(text))


def is_row_id(store: Store, ref: object) -> bool:
    """Whether a REF is to be read as a row's id. A checkpoint's name wins over one."""
    text = str(ref).strip()
    return looks_like_row_id(text) and not store.checkpoints.named(text)


class RowIds:
    """Gives and looks up ids in the workspace's own history. Use it within one snapshot."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.turns = Turns(store)
        self._number_of = cache(self._find_number)

    def of_turn(self, number: int) -> str:
        return self._spelled(f"t{number}")

    def of_command(self, run: int) -> str:
        """The id is empty for a command that changed nothing, or whose record is gone."""
        number = self._number_of(run)
        return self._spelled(f"c{number}") if number else ""

    def of_repeats(self, first: int, last: int) -> str:
        """The id of the row that goes from one run to another."""
        return self._spelled(f"c{self._number_of(first)}-{self._number_of(last)}")

    def of_change(self, change: int) -> str | None:
        """The id of the row that holds a change: its turn's, or else its command's."""
        record = self._store.journal.change(change) if change > self._floor else None
        if record is None:
            return None
        turn = self.turns.of_run(record.run)
        return self.of_turn(turn.id) if turn else self.of_command(record.run)

    def _spelled(self, text: str) -> str:
        """Names keep their letter case and ids do not, so capitals get past a name."""
        return text.upper() if self._store.checkpoints.named(text) else text

    def find(self, text: str) -> FoundRow:
        match = _ID.fullmatch(text := text.strip())
        if match is None:
            raise NotFound(f"There is no row {text!r}.", _SEE_LOG)
        if match[1]:
            return self._find_turn(text, int(match[1]))
        number, last = int(match[2]), int(match[3] or match[2])
        if not 0 < number <= self._newest_number():
            raise NotFound(f"There is no command {text!r}.", _SEE_LOG)
        found = self._numbered("number", number, number)
        run = self._store.journal.run(found[0].run) if found else None
        if not (run and self._ends([run.id])[1]):
            raise _dropped(text)
        runs = [run.id] if last == number else self._repeats(run, number, last)
        if not runs or self._number_of(runs[-1]) != last:
            raise NotFound(
                f"There is no row {text!r}: c{last} is no later repeat of c{number}.",
                f"All that was done from the one to the other is c{number}..c{last}.",
            )
        row = self.of_repeats(run.id, runs[-1]) if runs[1:] else self.of_command(run.id)
        first, end = self._ends(runs)
        start = found[0].first if found[0].first > self._floor else first
        return FoundRow(row, start - 1, end, runs)

    def _find_turn(self, text: str, number: int) -> FoundRow:
        turn = self.turns.get(number)
        if turn is None:
            oldest = self._store.checkpoints.first_holding(self._floor)
            if self._floor > FIRST_COPY and oldest and 0 < number <= oldest.id:
                raise _dropped(text)
            raise NotFound(f"There is no turn {text!r}.", _SEE_LOG)
        runs, opened = sorted(turn.runs), turn.opening.change
        first, last = self._ends(runs)
        row = FoundRow(self.of_turn(turn.id), opened, last or opened, runs, turn)
        return row if row.prompt or not first else row._replace(before=first - 1)

    def _ends(self, runs: list[int]) -> tuple[int, int]:
        """The first and the last change of these commands that are on record, or zeros."""
        ends = [end for run in runs for end in self._store.journal.ends_of_run(run, self._floor)]
        return min(filter(None, ends), default=0), max(ends, default=0)

    def repeats(self, first: Run, last: Run) -> list[int]:
        """The commands that the row from one run to another would stand for."""
        return self._repeats(first, self._number_of(first.id), self._number_of(last.id))

    def _repeats(self, first: Run, start: int, end: int) -> list[int]:
        runs = (self._store.journal.run(each.run) for each in self._numbered("number", start, end))
        wanted = first.actor, first.session, first.command
        alike = (run for run in runs if run and (run.actor, run.session, run.command) == wanted)
        return [run.id for run in alike if self.turns.of_run(run.id) is None]

    @cached_property
    def _floor(self) -> int:
        """No change up to this one is in a row that has an id."""
        return max(self._store.journal.thinned_until(), FIRST_COPY)

    def _find_number(self, run: int) -> int:
        return next((each.number for each in self._numbered("run", run, run)), 0)

    def _numbered(self, column: str, low: int, high: int) -> list[_Numbered]:
        query = f"SELECT * FROM command_numbers WHERE {column} BETWEEN ? AND ? ORDER BY 1"
        found = list(map(_Numbered._make, self._store.db.execute(query, (low, high))))
        return found or [each for each in self._unstored if low <= getattr(each, column) <= high]

    def _newest_number(self) -> int:
        query = "SELECT seq FROM sqlite_sequence WHERE name = 'command_numbers'"
        row = self._store.db.execute(query).fetchone()
        return int(row[0]) if row else len(self._unstored)

    @cached_property
    def _unstored(self) -> list[_Numbered]:
        """Until an older release's store is migrated, these are the numbers that it will get."""
        if self._store.db.execute("SELECT 1 FROM command_numbers").fetchone():
            return []
        rows = self._store.db.execute(COMMANDS_IN_ORDER)
        return [_Numbered(number, *row) for number, row in enumerate(rows, 1)]


def _dropped(text: str) -> NotFound:
    return NotFound(
        f"There is no record of {text!r} any more: retention or a purge has dropped it.",
        "`ckptfs log` lists the checkpoints that are kept from that time.",
    )
