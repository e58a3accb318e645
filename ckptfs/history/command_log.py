"""The commands that did something: what the log lists, and `undo` steps back through."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from ckptfs.edits.commands import Commands
from ckptfs.edits.destruction import Destruction
from ckptfs.edits.files import FileChange
from ckptfs.edits.losses import Losses
from ckptfs.edits.summary import Part, Summaries, Summary
from ckptfs.errors import Refused
from ckptfs.git.checkouts import Checkout, Places
from ckptfs.git.folders import repository_of
from ckptfs.history.checkpoint_changes import is_under_any
from ckptfs.history.standing import made_in
from ckptfs.history.titles import describe_run
from ckptfs.model import FIRST_COPY, Attempt, Change, Checkpoint, PathClass, Run, Trigger, is_under
from ckptfs.store import guards
from ckptfs.store.row_ids import RowIds
from ckptfs.store.store import Store
from ckptfs.store.tree import NEVER
from ckptfs.store.turns import Turn

_MOST_RUNS_NOTED = 200
_POSITION = attrgetter("position")


def thinned() -> Refused:
    return Refused(
        "Retention has dropped the record of who changed what back then, so those changes cannot"
        " be told from others.",
        "`ckptfs undo REF` still reverses one whole checkpoint, and `ckptfs restore REF` goes back"
        " to one.",
    )


def plan_of(checkpoint: Checkpoint) -> int | None:
    """The run of the restore, undo or merge whose changes a checkpoint holds."""
    return checkpoint.details.get("run") if checkpoint.trigger == Trigger.RESTORE else None


class Command(NamedTuple):
    """A command that changed something, with what it came to."""

    id: str
    run: Run
    turn: Turn | None
    part: Part
    summary: Summary
    plan: Checkpoint | None
    """Set for a restore, undo or merge."""
    started_ns: int
    ended_ns: int
    attempts: list[Attempt]
    """What it was refused, because it is guarded."""

    @property
    def position(self) -> int:
        """Its last change that matters, as a refused one does; 0 if none does."""
        return self.part.last if self.plan or self.was_only_refused else self.summary.position

    @property
    def was_only_refused(self) -> bool:
        """Such a command has a row, but nothing to undo."""
        return bool(self.attempts) and not self.summary.position

    @property
    def described(self) -> str:
        return f"{self.id}, {describe_run(self.run)}"


class CommandLog:
    """Reads only as far back as it is asked to. Use it within one snapshot.

    With a `checkout`, it lists the commands there and in the checkouts inside it, and steps back
    through only the checkout's own.
    """

    def __init__(
        self, store: Store, root: str, paths: Sequence[bytes] = (), checkout: Checkout | None = None
    ) -> None:
        self._store = store
        self.root, self.checkout = root, checkout
        self.near = checkout.near if checkout else ()
        self._commands = Commands(store)
        self.paths = frozenset(paths)
        self.ids = RowIds(store)
        self.turns = self.ids.turns
        self.summaries = Summaries(self._commands, root, paths)
        usual = Summaries(self._commands, root) if paths else self.summaries
        self.destruction = Destruction(self._commands, usual, self.turns, root)
        self.of_run = cache(self._of_run)
        self.of_turn = cache(self._of_turn)
        self._may_touch_paths = cache(self._names_paths)
        self._plans_from = NEVER
        self._reversed: dict[int, list[tuple[int, int]]] = {}

    def _runs(self, after: int, until: int) -> Iterator[tuple[Run, int, int]]:
        """Newest first, each range of changes that one command made alone, if near the paths."""
        ranges = self._store.journal.ranges_of_runs(max(after, FIRST_COPY), until, self.near)
        for run, first, last in ranges:
            if self._may_touch_paths(run):
                yield self._commands.run(run), first, last

    def newest_first(
        self, after: int, until: int, wanted: Callable[[Run], bool]
    ) -> Iterator[Command]:
        """The commands that matter, each where its last change that matters stands."""
        for run, first, last in self._runs(after, until):
            if wanted(run) and first <= self.place_of(command := self.of_run(run.id)) <= last:
                yield command

    def place_of(self, command: Command) -> int:
        """Its position as this checkout sees it: 0 if it did its work elsewhere."""
        if not (self.checkout and self.near):
            return command.position
        if not self.checkout.holds(command.summary.places, command.part.first):
            return 0
        return self._store.journal.last_of_run(command.run.id, command.position, self.near)

    def is_own(self, command: Command) -> bool:
        """A plan is also the checkout's from which it was asked for."""
        places = [command.summary.places]
        if command.plan and "folder" in command.plan.details:
            places.append(made_in(self.summaries.checkouts, command.plan))
        checkout = self.checkout
        return not checkout or any(checkout.owns(each, command.part.first) for each in places)

    def is_own_run(self, run: int) -> bool:
        """The same, without summing up a command that came nowhere near the checkout."""
        is_near = self._store.journal.last_of_run(run, NEVER, self.near)
        return bool(is_near) and self.is_own(self.of_run(run))

    def is_turn_here(self, turn: Turn, *, inner: bool = False) -> bool:
        """Whether a turn began or worked in this checkout, or in one inside it that is gone.

        With `inner`, all those inside it count.
        """
        if not (checkout := self.checkout):
            return True
        checkouts = self.summaries.checkouts

        def is_here(places: Places, change: int) -> bool:
            is_inherited = inner or not any(map(checkouts.is_top, places.tops))
            return (checkout.holds if is_inherited else checkout.owns)(places, change)

        return is_here(made_in(checkouts, turn.opening), turn.after) or any(
            is_here(each.summary.places, each.part.first) for each in self.mattering_in(turn.id)
        )

    def _of_turn(self, number: int) -> list[Command]:
        turn = self.turns.get(number)
        return list(map(self.of_run, sorted(turn.runs))) if turn else []

    def mattering_in(self, turn: int) -> list[Command]:
        """The commands of a turn that the log lists, oldest first."""
        return sorted((each for each in self.of_turn(turn) if each.position), key=_POSITION)

    def _of_run(self, number: int) -> Command:
        part = Part(number, *self._store.journal.ends_of_run(number, FIRST_COPY))
        summary = self.summaries.of(part)
        ends = map(self._store.journal.change, (part.first, summary.position or part.last))
        started, ended = (row.time_ns if row else 0 for row in ends)
        run, turn = self._commands.run(number), self.turns.of_run(number)
        plan = self._commands.plan(number)
        row, attempts = self.ids.of_command(number), guards.attempts(self._store, number)
        return Command(row, run, turn, part, summary, plan, started, ended, attempts)

    def losses(self, steps: Sequence[Command]) -> Losses:
        """What some commands destroyed together, without what one of them brought back."""
        parts = [step.part for step in steps]
        return self.destruction.lasting(parts, max((part.last for part in parts), default=0))

    def rows(self, command: Command) -> list[Change]:
        return self.summaries.rows(command.part)

    def touches_paths(self, command: Command) -> bool:
        """True if none were asked for."""
        if not self.paths:
            return True
        is_git_asked = command.summary.git and any(map(repository_of, self.paths))
        named: list[Change | FileChange] = [*self.rows(command)] if is_git_asked else []
        return any(map(self._is_asked, [*self.summaries.changes(command.part), *named]))

    def _names_paths(self, run: int) -> bool:
        """Spares the work of judging a command that came nowhere near the paths."""
        if not self.paths or self.tried_paths(run):
            return True
        return any(map(self._is_asked, self._commands.rows(run)))

    def tried_paths(self, run: int) -> bool:
        """Whether a command was refused a change of one of the paths."""
        attempts = guards.attempts(self._store, run)
        return any(is_under_any(attempt.path, self.paths) for attempt in attempts)

    def _is_asked(self, change: Change | FileChange) -> bool:
        is_moved_folder = change.is_dir and change.old_path
        return any(
            is_under_any(name, self.paths)
            or (is_moved_folder and any(is_under(path, name) for path in self.paths))
            for name in filter(None, (change.path, change.old_path))
        )

    def is_undone(self, command: Command) -> bool:
        """Whether an undo that still stands has reversed all of it."""
        if command.position < self._plans_from:
            for plan in self._store.checkpoints.plans(command.position, self._plans_from):
                if plan_of(plan) not in self._reversed:
                    self._note(plan)
            self._plans_from = command.position
        spans = self._reversed.get(command.run.id, ())
        return any(start <= command.part.first and command.position <= end for start, end in spans)

    def _note(self, plan: Checkpoint) -> None:
        if self._covers_paths(plan):
            whole_runs = [(run, 0, plan.change) for run in plan.details.get("undid", ())]
            for run, first, last in plan.details.get("reversed") or whole_runs:
                self._reversed.setdefault(run, []).append((first, last))

    def _covers_paths(self, plan: Checkpoint) -> bool:
        return plan.details.get("paths") in (None, _spelled(self.paths))

    def to_undo(self, now: int, passed: dict[Run, str] | None = None) -> Iterator[Command]:
        """Newest first, without earlier bare undos and what they reversed.

        `passed` collects the commands on the way that wrote only git-ignored or skipped files, or
        that worked in an inner checkout, by the reason.
        """
        floor = self._store.journal.thinned_until()
        for run, first, last in self._runs(floor, now):
            command = self.of_run(run.id)
            is_own = self.is_own(command)
            if (
                passed is not None
                and is_own
                and not command.position
                and self._is_unlisted(command)
            ):
                passed[run] = "only git-ignored or skipped files changed"
            if first <= self.place_of(command) <= last and self.touches_paths(command):
                plan = command.plan
                is_bare = plan and "undid" in plan.details and self._covers_paths(plan)
                if is_bare or command.was_only_refused or self.is_undone(command):
                    continue
                if is_own:
                    yield command
                elif passed is not None:
                    passed[run] = "that was in another checkout"
        if floor:
            raise thinned()

    def to_redo(self, now: int) -> Command | None:
        """The newest undo that has not been taken back. A redo is none."""
        floor = self._store.journal.thinned_until()
        for plan in self._store.checkpoints.plans(floor + 1, now + 1):
            if plan.details.get("action") == "undo" and "redid" not in plan.details:
                command = self.of_run(plan.details["run"])
                if command.position and self.is_own(command) and not self.is_undone(command):
                    return command
        return None

    def _is_unlisted(self, command: Command) -> bool:
        unlisted = (PathClass.QUIET, PathClass.SKIPPED)
        return any(row.path_class in unlisted for row in self.rows(command))


def reversal(changes: list[Change], paths: Sequence[bytes]) -> dict[str, Any]:
    """The details from which `CommandLog` later knows what an undo reversed."""
    spans: dict[int, list[int]] = {}
    for change in changes:
        spans.setdefault(change.run, [change.run, change.id, change.id])[2] = change.id
    details = {"reversed": list(spans.values())[-_MOST_RUNS_NOTED:]}
    return details | {"paths": _spelled(paths)} if paths else details


def _spelled(paths: Iterable[bytes]) -> list[str]:
    return sorted(path.decode(errors="replace") for path in set(paths))
