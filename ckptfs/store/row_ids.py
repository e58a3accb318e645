"""The ids of the log's rows, and what each stands for.

`t4` is the turn whose prompt made checkpoint 4. `c17` is the seventeenth command that changed
anything, and `c17-20` that command with its repeats up to the twentieth. A command that outlives a
turn has a row for each part, and a later part adds its first change, as in `c17.345`.
"""

import re
from functools import cache, cached_property
from itertools import groupby
from typing import NamedTuple

from ckptfs.errors import NotFound
from ckptfs.model import FIRST_COPY, Checkpoint, Run, Trigger
from ckptfs.store.schema import COMMANDS_IN_ORDER
from ckptfs.store.store import Store
from ckptfs.store.turns import Turn, Turns, is_hook

_NUMBER = "([0-9]{1,18})"
_ID = re.compile(rf"t{_NUMBER}|c{_NUMBER}(?:-c?{_NUMBER}|\.{_NUMBER})?", re.IGNORECASE | re.ASCII)
_SEE_LOG = "`ckptfs log --steps` lists the rows with their ids."


class Part(NamedTuple):
    """A command's changes from `first` to `last`. Only one that outlives a turn has several."""

    run: int
    first: int
    last: int


class FoundRow(NamedTuple):
    id: str
    before: int
    """The change after which the files are as they were just before the row."""
    turn: Turn | None = None
    parts: tuple[Part, ...] = ()
    """These are the commands of a row that is no turn."""

    @property
    def prompt(self) -> Checkpoint | None:
        """The checkpoint that was made just before a turn, if its agent tells of prompts."""
        is_prompted = self.turn and self.turn.opening.trigger == Trigger.PROMPT
        return self.turn.opening if self.turn and is_prompted else None


class _Numbered(NamedTuple):
    number: int
    run: int
    first: int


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
        self.parts = cache(self._parts)
        self._number_of = cache(self._find_run)

    def of_turn(self, number: int) -> str:
        return self._spelled(f"t{number}")

    def of_part(self, part: Part) -> str:
        found = self._number_of(part.run)
        is_first = part.first == self._store.journal.ends_of_run(part.run, FIRST_COPY)[0]
        if is_first and not self._is_dropped(found.first):
            return self._spelled(f"c{found.number}")
        return self._spelled(f"c{found.number}.{part.first}")

    def of_run(self, number: int) -> str | None:
        """The id of a command that lies in one row, as a restore does."""
        run = self._store.journal.run(number)
        return next((self.of_part(part) for _, part in (self.parts(run) if run else ())), None)

    def of_repeats(self, first: int, last: int) -> str:
        """The id of the row that goes from one run to another."""
        return self._spelled(f"c{self._number_of(first).number}-{self._number_of(last).number}")

    def of_command(self, change: int, run: Run) -> str | None:
        """The id of the command that made a change, unless its record is gone."""
        parts = (part for _, part in self.parts(run) if part.first <= change <= part.last)
        return next(map(self.of_part, parts), None)

    def of_change(self, change: int) -> str | None:
        """The id of the row that holds a change: its turn's, or else its command's."""
        record = self._store.journal.change(change)
        run = self._store.journal.run(record.run) if record else None
        if run is None or change <= FIRST_COPY or self._is_dropped(change):
            return None
        turn = self.turns.of_change(change, run)
        return self.of_turn(turn.id) if turn else self.of_command(change, run)

    def _spelled(self, text: str) -> str:
        """Names keep their letter case and ids do not, so capitals get past a name."""
        return text.upper() if self._store.checkpoints.named(text) else text

    def find(self, text: str) -> FoundRow:
        match = _ID.fullmatch(text := text.strip())
        if match is None:
            raise NotFound(f"There is no row {text!r}.", _SEE_LOG)
        turn, number, last, since = (int(each) if each else None for each in match.groups())
        if turn is not None:
            return self._find_turn(text, turn)
        assert number is not None
        found = self._numbered("number", number, number)
        if not 0 < number <= max((each.number for each in self._newest()), default=0):
            raise NotFound(f"There is no command {text!r}.", _SEE_LOG)
        run = self._store.journal.run(found[0].run) if found else None
        start = since or (found[0].first if found else 0)
        parts = [part for _, part in self.parts(run) if part.last >= start] if run else []
        if not (run and parts) or self._is_dropped(start):
            raise _dropped(text)
        if last is None:
            return FoundRow(
                self.of_part(parts[0]), max(start, found[0].first) - 1, None, (parts[0],)
            )
        repeats = self._repeats(run, number, last)
        if not repeats or self._number_of(repeats[-1].run).number != last:
            raise NotFound(
                f"There is no row {text!r}: c{last} is no later repeat of c{number}.",
                f"All that was done from the one to the other is c{number}..c{last}.",
            )
        return FoundRow(self.of_repeats(run.id, repeats[-1].run), start - 1, None, tuple(repeats))

    def _find_turn(self, text: str, number: int) -> FoundRow:
        turn = self.turns.get(number)
        if turn is None:
            later = self._store.checkpoints.first_holding(self._store.journal.thinned_until())
            if self._store.journal.thinned_until() and later and 0 < number <= later.id:
                raise _dropped(text)
            raise NotFound(f"There is no turn {text!r}.", _SEE_LOG)
        row = FoundRow(self.of_turn(turn.id), turn.opening.change, turn)
        if not row.prompt and (changes := self.turns.changes(turn)):
            return row._replace(before=max(changes[0].id - 1, FIRST_COPY))
        return row

    def end_of(self, row: FoundRow) -> int:
        """The change after which the files are as the row left them."""
        if row.turn:
            return max((change.id for change in self.turns.changes(row.turn)), default=row.before)
        return max(part.last for part in row.parts)

    def repeats(self, first: Run, last: Run) -> list[Part]:
        """The commands that the row from one run to another would stand for."""
        return self._repeats(
            first, self._number_of(first.id).number, self._number_of(last.id).number
        )

    def _repeats(self, first: Run, start: int, end: int) -> list[Part]:
        runs = (self._store.journal.run(each.run) for each in self._numbered("number", start, end))
        wanted = first.actor, first.session, first.command
        alike = (run for run in runs if run and (run.actor, run.session, run.command) == wanted)
        return [part for run in alike for turn, part in self.parts(run) if turn is None]

    def _parts(self, run: Run) -> list[tuple[Turn | None, Part]]:
        journal = self._store.journal
        first, last = journal.ends_of_run(run.id, FIRST_COPY)
        if not first:
            return []
        between = self._store.checkpoints.between(first - 1, last - 1)
        if not any(is_hook(each) and each.session == run.session for each in between):
            return [(self.turns.of_change(first, run), Part(run.id, first, last))]
        changes = (change.id for change in journal.changes_of_run(run.id) if change.id >= first)
        groups = groupby(changes, lambda change: self.turns.of_change(change, run))
        listed = ((turn, list(own)) for turn, own in groups)
        return [(turn, Part(run.id, own[0], own[-1])) for turn, own in listed]

    def _is_dropped(self, change: int) -> bool:
        return bool(self._store.journal.thinned(change - 1, change))

    def _find_run(self, run: int) -> _Numbered:
        return self._numbered("run", run, run)[0]

    def _numbered(self, column: str, low: int, high: int) -> list[_Numbered]:
        query = f"SELECT * FROM command_numbers WHERE {column} BETWEEN ? AND ?"
        found = list(map(_Numbered._make, self._store.db.execute(query, (low, high))))
        return found or [each for each in self._unstored if low <= getattr(each, column) <= high]

    def _newest(self) -> list[_Numbered]:
        query = "SELECT * FROM command_numbers ORDER BY number DESC LIMIT 1"
        return list(map(_Numbered._make, self._store.db.execute(query))) or self._unstored[-1:]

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
