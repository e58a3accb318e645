"""The journal as commands that did something: what the log lists, and `undo` steps back through."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from ckptfs.git.changes import git_changes
from ckptfs.git.folders import repository_of
from ckptfs.history.compare import FileChange
from ckptfs.history.selection import Selection, plan_of, thinned
from ckptfs.history.significance import Significance
from ckptfs.history.tally import is_under_any
from ckptfs.model import FIRST_COPY, Change, ChangeKind, Checkpoint, PathClass, Run, is_under
from ckptfs.store.store import Store
from ckptfs.store.tree import NEVER
from ckptfs.store.turns import Turn, Turns

_PAGE = 100
_MOST_RUNS_NOTED = 200


class Step(NamedTuple):
    """One command. One that outlives a turn is a step in it, and another outside."""

    run: Run
    turn: Turn | None
    changes: list[Change]
    effects: list[FileChange]
    git: list[str]
    position: int
    """Its last change that matters; 0 if none does."""
    plan: Checkpoint | None
    """Set for a restore, undo or merge."""
    is_whole_run: bool

    @property
    def id(self) -> str:
        return f"{self.run.id}-{self.position}"

    @property
    def selection(self) -> Selection:
        if self.plan:
            return Selection(ref=str(self.plan.id))
        span = None if self.is_whole_run else f"v{self.changes[0].id - 1}..v{self.changes[-1].id}"
        return Selection(ref=span, command=str(self.run.id))


class Steps:
    """Reads only as far back as it is asked to. Use it within one snapshot."""

    def __init__(self, store: Store, root: str, paths: Sequence[bytes] = ()) -> None:
        self._store = store
        self.paths = frozenset(paths)
        self.turns = Turns(store)
        self.significance = Significance(store, root, paths)
        self.run = cache(lambda run: store.journal.run(run) or Run(run, "unknown"))
        self._of_run = cache(self._steps_of_run)
        self.of_turn = cache(self._steps_of_turn)
        self._names_paths = cache(self._run_names_paths)
        self._plans_from = NEVER
        self._reversed: dict[int, list[tuple[int, int]]] = {}

    def changes(self, after: int, until: int) -> Iterator[Change]:
        """Newest first, with no query left open between two."""
        journal = self._store.journal
        while page := journal.last_changes(max(after, FIRST_COPY), until, _PAGE):
            yield from page
            until = page[-1].id - 1

    def of_change(self, change: Change) -> Step:
        turn = self.turns.of_change(change.id, self.run(change.run))
        return self._of_run(change.run)[turn.id if turn else None]

    def _steps_of_turn(self, number: int) -> list[Step]:
        turn = self.turns.get(number)
        runs = dict.fromkeys(change.run for change in self.turns.changes(turn)) if turn else {}
        return [step for run in runs if (step := self._of_run(run).get(number))]

    def _steps_of_run(self, number: int) -> dict[int | None, Step]:
        run = self.run(number)
        parts: dict[int | None, tuple[Turn | None, list[Change]]] = {}
        for change in self._store.journal.changes_of_run(number):
            if change.id > FIRST_COPY:
                turn = self.turns.of_change(change.id, run)
                parts.setdefault(turn.id if turn else None, (turn, []))[1].append(change)
        return {key: self._step(run, *part, len(parts) == 1) for key, part in parts.items()}

    def _step(self, run: Run, turn: Turn | None, changes: list[Change], is_whole: bool) -> Step:
        plan = self._store.checkpoints.of_plan(run.id, changes[0].id) if run.is_ours else None
        effects = self.significance.of_command(run, changes)
        git = git_changes(self._store, changes)
        names = {name for effect in effects for name in (effect.path, effect.old_path)}
        mattering = [
            change.id
            for change in changes
            if plan
            or (change.path in names and change.kind is not ChangeKind.TOUCHED)
            or (git.matters and change.path_class is PathClass.REPOSITORY)
        ]
        position = max(mattering, default=changes[-1].id if git.matters else 0)
        return Step(run, turn, changes, effects, git.words, position, plan, is_whole)

    def touches_paths(self, step: Step) -> bool:
        """True if none were asked for."""
        in_git = step.changes if step.git and any(map(repository_of, self.paths)) else []
        named: list[Change | FileChange] = [*step.effects, *in_git]
        return not self.paths or any(map(self._is_asked, named))

    def may_touch_paths(self, change: Change) -> bool:
        """Spares the work of judging a command that came nowhere near them."""
        return not self.paths or self._names_paths(change.run)

    def _run_names_paths(self, run: int) -> bool:
        return any(map(self._is_asked, self._store.journal.changes_of_run(run)))

    def _is_asked(self, change: Change | FileChange) -> bool:
        is_moved_folder = change.is_dir and change.old_path
        return any(
            is_under_any(name, self.paths)
            or (is_moved_folder and any(is_under(path, name) for path in self.paths))
            for name in filter(None, (change.path, change.old_path))
        )

    def is_undone(self, step: Step) -> bool:
        """Whether an undo that still stands has reversed all of it."""
        if step.position < self._plans_from:
            for plan in self._store.checkpoints.plans(step.position, self._plans_from):
                if plan_of(plan) not in self._reversed:
                    self._note(plan)
            self._plans_from = step.position
        spans = self._reversed.get(step.run.id, ())
        return any(first <= step.changes[0].id and step.position <= last for first, last in spans)

    def _note(self, plan: Checkpoint) -> None:
        if self._covers_paths(plan):
            whole_runs = [(run, 0, plan.change) for run in plan.details.get("undid", ())]
            for run, first, last in plan.details.get("reversed") or whole_runs:
                self._reversed.setdefault(run, []).append((first, last))

    def _covers_paths(self, plan: Checkpoint) -> bool:
        return plan.details.get("paths") in (None, _spelled(self.paths))

    def to_undo(self, now: int, passed: dict[int, Run] | None = None) -> Iterator[Step]:
        """Newest first, without earlier bare undos and what they reversed.

        `passed` collects the commands on the way that wrote only git-ignored or skipped files.
        """
        journal = self._store.journal
        floor = max((end for _, end in journal.thinned(0, now)), default=0)
        for change in filter(self.may_touch_paths, self.changes(floor, now)):
            step = self.of_change(change)
            is_unlisted = change.path_class in (PathClass.QUIET, PathClass.SKIPPED)
            if passed is not None and is_unlisted and not step.position:
                passed[step.run.id] = step.run
            if step.position == change.id and self.touches_paths(step):
                plan = step.plan
                is_bare = plan and "undid" in plan.details and self._covers_paths(plan)
                if not (is_bare or self.is_undone(step)):
                    yield step
        if floor:
            raise thinned()


def reversal(changes: list[Change], paths: Sequence[bytes]) -> dict[str, Any]:
    """The details from which `Steps` later knows what an undo reversed."""
    spans: dict[int, list[int]] = {}
    for change in changes:
        spans.setdefault(change.run, [change.run, change.id, change.id])[2] = change.id
    details = {"reversed": list(spans.values())[-_MOST_RUNS_NOTED:]}
    return details | {"paths": _spelled(paths)} if paths else details


def _spelled(paths: Iterable[bytes]) -> list[str]:
    return sorted(path.decode(errors="replace") for path in set(paths))
