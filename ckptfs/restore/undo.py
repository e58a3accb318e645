"""Planning an undo: of a selection, or of the last thing done."""

from contextlib import suppress

from ckptfs.errors import NotFound, Refused
from ckptfs.history.command_log import Command, CommandLog, reversal
from ckptfs.history.narrowing import to_paths
from ckptfs.history.selection import Selected, describe_run, thinned
from ckptfs.model import FIRST_COPY, LOCAL, Change, Point, Run, Trigger
from ckptfs.restore.merging import merge_trees
from ckptfs.restore.plan import Plan
from ckptfs.restore.without import plan_without
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree
from ckptfs.wording import name_some

_MOST_COMMANDS_NAMED = 3


class UndoPlanner:
    def __init__(self, store: Store, now: Tree, root: str, *, markers: bool, git: bool) -> None:
        self._store = store
        self._now = now
        self._root = root
        self._markers = markers
        self._git = git

    def _without(self, changes: list[Change], scope: str, paths: list[bytes]) -> Plan:
        store = self._store
        if not changes:
            raise NotFound(f"There are no changes to undo in {scope}.", "See `ckptfs log`.")
        if store.journal.thinned(changes[0].id - 1, self._now.point.change):
            raise thinned()
        plan = plan_without(
            store, self._now, self._root, changes, markers=self._markers, git=self._git
        )
        plan.scope = scope
        if not plan.conflicts:
            plan.details |= reversal(changes, paths)
        return plan

    def selected(self, selected: Selected) -> Plan:
        is_one = selected.checkpoint or selected.is_one_change
        if is_one and selected.is_by_anyone and selected.after < FIRST_COPY:
            raise Refused(
                f"Nothing earlier than {selected.scope} is kept to go back to.",
                "`ckptfs log` lists the checkpoints.",
            )
        if selected.is_thinned:
            if not (is_one and selected.is_by_anyone) or selected.paths:
                raise thinned()
            return self._between_trees(selected)
        changes = selected.changes(self._now.point.change)
        checkpoint = selected.checkpoint
        hint = ""
        if checkpoint and checkpoint.trigger == Trigger.PROMPT:
            hint = (
                f"Checkpoint {checkpoint.id} holds what came before a prompt."
                f" The work for that prompt is `--turn {checkpoint.id}`."
            )
        if hint and not changes:
            raise NotFound(f"There are no changes to undo in {selected.scope}.", hint)
        plan = self._without(changes, selected.scope, selected.paths)
        if hint:
            plan.warnings.append(hint)
        return plan

    def _between_trees(self, selected: Selected) -> Plan:
        before, after = (
            self._store.tree(Point(LOCAL, n)) for n in (selected.after, selected.until)
        )
        plan = merge_trees(
            after, self._now, before, root=self._root, markers=self._markers, label="undone"
        )
        plan.scope = selected.scope
        return plan

    def last_step(self, paths: list[bytes], expect: str | None) -> Plan:
        """Plan to undo the last thing that the log shows. If that cannot be undone, nothing is."""
        now = self._now.point.change
        passed: dict[int, Run] = {}
        steps = CommandLog(self._store, self._root, paths)
        candidates = steps.to_undo(now, passed)
        step = next(candidates, None)
        notes = _passed_over(passed)
        if step is None:
            where = f" that changed {name_some(paths)}" if paths else ""
            raise NotFound(
                f"There is no command{where} left to undo.", " ".join([*notes, "See `ckptfs log`."])
            )
        if expect not in (None, step.id):
            raise Refused(
                f"The last thing done is now {describe_run(step.run)}. Nothing was changed.",
                "See `ckptfs log`.",
            )
        rows = steps.rows(step)
        changes = to_paths(self._store, rows, paths, now) if paths else rows
        where = f" in {name_some(path or '.' for path in paths)}" if paths else ""
        plan = self._without(changes, describe_run(step.run) + where, paths)
        plan.details |= {"undid": [step.run.id]} | reversal(rows, paths)
        if not (plan.steps or plan.conflicts or plan.changes):
            with suppress(Refused):
                notes += _way_past(step, next(candidates, None), self._git)
            if not plan.left_alone:
                raise Refused(
                    f"The last thing done is {plan.scope}: undo can take none of it back.",
                    " ".join(plan.git + plan.warnings + notes),
                )
        elif step.turn and sum(1 for each in steps.of_turn(step.turn.id) if each.position) > 1:
            notes.append(f"That is one step of a turn. `--turn {step.turn.id}` undoes all of it.")
        plan.warnings += notes
        return plan


def _way_past(step: Command, earlier: Command | None, git: bool) -> list[str]:
    hints = []
    if step.summary.git and not git:
        hints.append("`--git` takes back commits and new branches.")
    if earlier:
        command = f"ckptfs undo {earlier.selection.arguments()}"
        hints.append(f"Before it came {describe_run(earlier.run)}; `{command}` undoes that.")
    return hints


def _passed_over(runs: dict[int, Run]) -> list[str]:
    if not runs:
        return []
    named = name_some(dict.fromkeys(map(describe_run, runs.values())), _MOST_COMMANDS_NAMED)
    return [f"Passed over, as only git-ignored or skipped files changed: {named}."]
