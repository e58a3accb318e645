"""Planning an undo: of selections, of the last thing done, or of the last undo."""

from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from ckptfs.agents import running
from ckptfs.edits.commands import Commands
from ckptfs.errors import NotFound, Refused
from ckptfs.git.checkouts import Checkout, Checkouts
from ckptfs.history.command_log import Command, CommandLog, plan_of, reversal, thinned
from ckptfs.history.narrowing import to_paths
from ckptfs.history.selection import Selected
from ckptfs.history.standing import EVERYWHERE, name_of
from ckptfs.history.titles import describe_run
from ckptfs.model import FIRST_COPY, LOCAL, Change, PathClass, Point, Run, Trigger
from ckptfs.restore.merging import merge_trees
from ckptfs.restore.plan import Plan
from ckptfs.restore.without import plan_without
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree
from ckptfs.store.turns import Turns
from ckptfs.wording import name_some

_MOST_COMMANDS_NAMED = 3


class UndoPlanner:
    def __init__(
        self, store: Store, now: Tree, root: str, *, markers: bool, git: bool, force: bool = False
    ) -> None:
        self._store = store
        self._now = now
        self._root = root
        self._markers = markers
        self._git, self._force = git, force

    def _without(self, changes: list[Change], scope: str, paths: list[bytes]) -> Plan:
        store = self._store
        if not changes:
            raise NotFound(f"There are no changes to undo in {scope}.", "See `ckptfs log`.")
        if store.journal.thinned(changes[0].id - 1, self._now.point.change):
            raise thinned()
        plan = plan_without(
            store,
            self._now,
            self._root,
            changes,
            markers=self._markers,
            git=self._git,
            force=self._force,
        )
        plan.scope = scope
        turns = map(Turns(store).of_run, {change.run for change in changes})
        plan.warnings += running.warnings(store, filter(None, turns))
        if not plan.conflicts:
            plan.details |= reversal(changes, paths)
        return plan

    def selected(self, chosen: list[Selected]) -> Plan:
        """Plan to undo all that any of the selections holds."""
        changes: set[Change] = set()
        hints = []
        for selected in chosen:
            is_whole = (selected.checkpoint or selected.is_one_change) and selected.is_by_anyone
            if is_whole and selected.after < FIRST_COPY:
                raise Refused(
                    f"Nothing earlier than {selected.scope} is kept to go back to.",
                    "`ckptfs log` lists what can be undone.",
                )
            if selected.is_thinned:
                if not is_whole or selected.paths or len(chosen) > 1:
                    raise thinned()
                return self._between_trees(selected)
            own = selected.changes(self._now.point.change)
            hint = self._row_after(selected, own) if is_whole else ""
            hint = self._left_elsewhere(selected, own) or hint
            if not own:
                cause = f"There are no changes to undo in {selected.scope}."
                if selected.turn:
                    hint = " ".join(running.warnings(self._store, [selected.turn]))
                raise NotFound(cause, hint or "See `ckptfs log`.")
            changes.update(own)
            hints.append(hint)
        scope = "; ".join(dict.fromkeys(selected.scope for selected in chosen))
        plan = self._without(sorted(changes), scope, chosen[0].paths)
        plan.warnings += filter(None, hints)
        return plan

    def _left_elsewhere(self, selected: Selected, own: list[Change]) -> str:
        """Name the other checkouts in which a selection has changes too."""
        if selected.checkout is None:
            return ""
        checkouts, numbers = Checkouts(self._store, self._root), {change.id for change in own}
        every = replace(selected, checkout=None).changes(self._now.point.change)
        left = (c for c in every if c.id not in numbers and c.path_class is PathClass.NORMAL)
        tops = dict.fromkeys(name_of(checkouts.of(c.path, c.id - 1, c.id)) for c in left)
        return f"What was done in {name_some(tops)} stays. {EVERYWHERE}" if tops else ""

    def _row_after(self, selected: Selected, own: list[Change]) -> str:
        """A checkpoint holds what came before it, though people may mean the row that follows."""
        store, checkpoint = self._store, selected.checkpoint
        if checkpoint and plan_of(checkpoint):
            return ""
        log = CommandLog(store, self._root)
        ids = log.ids
        runs = store.journal.runs(selected.after, selected.until) if own else []
        actors = list(dict.fromkeys(run.actor for run in runs))
        is_prompt = checkpoint and checkpoint.trigger == Trigger.PROMPT
        if checkpoint and is_prompt and (turn := ids.turns.get(checkpoint.id)):
            row, actor = ids.of_turn(turn.id), turn.actor
        else:
            run = Commands(store).run_of(selected.until + 1)
            later = ids.of_change(selected.until + 1)
            if not (run and later) or actors == [run.actor] or not log.of_run(run.id).position:
                return ""
            row, actor = later, run.actor
        name = f"Checkpoint {checkpoint.id}" if checkpoint else f"v{selected.until}"
        holds = f"holds work by {name_some(actors)}" if actors else "holds no changes"
        return f"{name} {holds}. To undo what {actor} did after it, run `ckptfs undo {row}`."

    def redo(self, checkout: Checkout | None, expect: str | None) -> Plan:
        """Plan to take back the newest undo that still stands."""
        steps = CommandLog(self._store, self._root, checkout=checkout)
        step = steps.to_redo(self._now.point.change)
        if step is None:
            raise NotFound("There is no undo left to take back.", "See `ckptfs log`.")
        if expect not in (None, step.id):
            raise Refused(
                f"The last undo is now {step.described}. Nothing was changed.", "See `ckptfs log`."
            )
        rows = steps.rows(step)
        plan = self._without(rows, step.described, [])
        plan.details |= {"redid": step.run.id} | reversal(rows, [])
        return plan

    def _between_trees(self, selected: Selected) -> Plan:
        before, after = (
            self._store.tree(Point(LOCAL, n)) for n in (selected.after, selected.until)
        )
        covers = partial(Checkouts(self._store, self._root).covers, selected.checkout)
        plan = merge_trees(
            after,
            self._now,
            before,
            root=self._root,
            markers=self._markers,
            label="undone",
            covers=covers,
        )
        plan.scope = selected.scope
        return plan

    def last_step(self, selected: Selected, expect: str | None) -> Plan:
        """Plan to undo the last thing that the log shows. If that cannot be undone, nothing is."""
        now, paths = self._now.point.change, selected.paths
        passed: dict[Run, str] = {}
        steps = CommandLog(self._store, self._root, paths, selected.checkout)
        candidates = steps.to_undo(now, passed)
        step = next(candidates, None)
        notes = _passed_over(passed)
        if step is None:
            where = f" that changed {name_some(paths)}" if paths else ""
            if selected.checkout:
                where, notes = " in this checkout", [*notes, EVERYWHERE]
            raise NotFound(
                f"There is no command{where} left to undo.", " ".join([*notes, "See `ckptfs log`."])
            )
        if expect not in (None, step.id):
            raise Refused(
                f"The last thing done is now {step.described}. Nothing was changed.",
                "See `ckptfs log`.",
            )
        rows = steps.rows(step)
        changes = to_paths(self._store, rows, paths, now) if paths else rows
        where = f" in {name_some(path or '.' for path in paths)}" if paths else ""
        plan = self._without(changes, step.described + where, paths)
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
            turn = steps.ids.of_turn(step.turn.id)
            notes.append(f"That is one step of a turn. `ckptfs undo {turn}` undoes all of it.")
        if plan.steps and any(item.hint for item in plan.left_alone):
            notes.append(f"To try the rest again, name it: `ckptfs undo {step.id}`.")
        plan.warnings += notes
        return plan


def _way_past(step: Command, earlier: Command | None, git: bool) -> list[str]:
    hints = []
    if step.summary.git and not git:
        hints.append("`--git` takes back commits and new branches.")
    if earlier:
        command = f"ckptfs undo {earlier.id}"
        hints.append(f"Before it came {describe_run(earlier.run)}; `{command}` undoes that.")
    return hints


def _passed_over(runs: dict[Run, str]) -> list[str]:
    notes = []
    for reason in dict.fromkeys(runs.values()):
        described = dict.fromkeys(describe_run(run) for run in runs if runs[run] == reason)
        notes.append(f"Passed over, as {reason}: {name_some(described, _MOST_COMMANDS_NAMED)}.")
    return notes
