"""Halving the history between a good and a bad point, and naming what broke it."""

import os
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from ckptfs.errors import BadInput, CkptfsError
from ckptfs.experiments.bisecting.trials import Bench, Trial
from ckptfs.history.results import FIRST_BAD
from ckptfs.model import LOCAL, Change, ChangeKind, Checkpoint, PathClass, Point, Progress
from ckptfs.semantic.explain.results import Explanation
from ckptfs.store import refs
from ckptfs.store.refs import ref_of_point
from ckptfs.store.row_ids import RowIds, is_row_id
from ckptfs.store.store import Store
from ckptfs.store.turns import Turns

GOOD, BAD, SKIPPED = "good", "bad", "skipped"
_SKIP_CODE = 125
_ABORT_FROM = 128
_LINES_QUOTED = 10


class TestRun(Struct):
    ref: str
    verdict: str
    exit_code: int


class Bisection(Struct, kw_only=True):
    first_bad: int | None = None
    """The checkpoint; None if skipped ones leave several, or none holds the change yet."""
    ref: str | None = None
    """The culprit: that checkpoint, or with `fine` the change."""
    last_good: str
    change: int | None = None
    candidates: list[str] = []
    """If skips leave it open, the points that could be the first bad one."""
    rows: list[str] = []
    """The ids of the rows of the log that made the culprit's changes."""
    actors: list[str] = []
    commands: list[str] = []
    prompt: str | None = None
    paths: list[str] = []
    explanation: Explanation | None = None
    output: str = ""
    """The end of what the command printed at the culprit."""
    runs: list[TestRun]
    warnings: list[str] = []


class Stop(NamedTuple):
    ref: str
    point: Point
    checkpoint: Checkpoint | None


class Search:
    def __init__(
        self,
        store: Store,
        bench: Bench,
        command: Sequence[str],
        progress: Progress,
    ) -> None:
        self._store = store
        self._bench = bench
        self._command = command
        self._progress = progress
        self._runs: list[TestRun] = []
        self._outputs: dict[Point, str] = {}
        self.verdicts: dict[int, str] = {}
        """By checkpoint id."""

    def run(self, good: Stop, bad: Stop, *, fine: bool) -> Bisection:
        stops = self._checkpoints_between(good, bad)
        self._expect(good, GOOD, len(stops))
        self._expect(bad, BAD, len(stops))
        good, suspects = self._narrow(good, [*stops, bad])
        if fine:
            good, suspects = self._narrow(good, self._changes_between(good, suspects[-1]))
        result = Bisection(last_good=good.ref, runs=self._runs, warnings=self._bench.warnings)
        line = good.point.line
        holders = [self._store.checkpoints.first_holding(s.point.change, line) for s in suspects]
        if holders[0] and holders[0] == holders[-1]:
            result.first_bad = holders[0].id
            self.verdicts[holders[0].id] = FIRST_BAD
        if len(suspects) > 1:
            result.candidates = [stop.ref for stop in suspects]
        else:
            self._describe(result, good.point, suspects[0], fine)
        return result

    def _checkpoints_between(self, good: Stop, bad: Stop) -> list[Stop]:
        """One for each state: the first checkpoint that has it."""
        by_change = {
            each.change: each
            for each in self._store.checkpoints.newest_first(good.point.line)
            if good.point.change < each.change < bad.point.change
        }
        return [stop_at(self._store, each) for each in reversed(by_change.values())]

    def _changes_between(self, good: Stop, bad: Stop) -> list[Stop]:
        line, last = bad.point
        if self._store.journal_of(line).thinned(good.point.change, last):
            self._bench.warnings.append("Retention has dropped the single changes of that time.")
            return [bad]
        changes = self._material_changes(good.point, bad.point)
        # After the last of them comes nothing that matters, so it is known to be bad.
        points = [Point(line, change.id) for change in changes]
        stops = [Stop(ref_of_point(self._store, point), point, None) for point in points] or [bad]
        self._outputs[stops[-1].point] = self._outputs[bad.point]
        return stops

    def _material_changes(self, after: Point, until: Point) -> list[Change]:
        changes = list(self._store.journal_of(until.line).changes(after.change, until.change))
        return [change for change in changes if change.kind != ChangeKind.TOUCHED]

    def _narrow(self, good: Stop, suspects: list[Stop]) -> tuple[Stop, list[Stop]]:
        """The last suspect is bad. More than one remain only if the others were skipped."""
        skipped: set[Point] = set()
        while untried := [stop for stop in suspects[:-1] if stop.point not in skipped]:
            stop = untried[(len(untried) - 1) // 2]
            verdict = self._try(stop, len(untried) // 2)[0]
            at = suspects.index(stop)
            if verdict == GOOD:
                good, suspects = stop, suspects[at + 1 :]
            elif verdict == BAD:
                suspects = suspects[: at + 1]
            else:
                skipped.add(stop.point)
        return good, suspects

    def _expect(self, stop: Stop, expected: str, left: int) -> None:
        verdict, trial = self._try(stop, left)
        if verdict == expected:
            return
        command = shlex.join(self._command)
        if trial.not_started:
            raise BadInput(
                f"Cannot run {self._command[0]} at {stop.ref}: {trial.not_started}.",
                "If it is a newer file of the workspace, add --current PATH.",
            )
        did = {GOOD: "passes", BAD: "fails", SKIPPED: "asks to skip"}[verdict]
        raise BadInput(
            f"`{command}` {did} at {stop.ref} (exit code {trial.exit_code}), which was given as"
            f" {expected}.{_quote(trial.output)}",
            "Give a point where it passes, then a later one where it fails. --current PATH brings"
            " in a test that was written since.",
        )

    def _try(self, stop: Stop, left: int) -> tuple[str, Trial]:
        line, change = stop.point
        if self._store.journal_of(line).thinned(change, change):
            trial = Trial(_SKIP_CODE, "Retention has just dropped this state.", "")
        else:
            trial = self._bench.run(stop.point, self._command)
        code = trial.exit_code
        if code >= _ABORT_FROM:
            raise CkptfsError(
                f"The command ended with code {code} at {stop.ref}, which stops a"
                f" bisect.{_quote(trial.output + trial.not_started)}",
                "To count a crash as bad, run it as: sh -c 'CMD || exit 1'",
            )
        verdict = {0: GOOD, _SKIP_CODE: SKIPPED}.get(code, BAD)
        self._runs.append(TestRun(stop.ref, verdict, code))
        self._outputs[stop.point] = trial.output
        if stop.checkpoint:
            self.verdicts[stop.checkpoint.id] = verdict
        self._progress({"ref": stop.ref, "verdict": verdict, "runs_left": left.bit_length()})
        return verdict, trial

    def _describe(self, result: Bisection, good: Point, culprit: Stop, fine: bool) -> None:
        line, last = culprit.point
        journal = self._store.journal_of(line)
        changes = self._material_changes(good, culprit.point)
        changes = [c for c in changes if c.path_class == PathClass.NORMAL] or changes
        runs = list(filter(None, map(journal.run, dict.fromkeys(c.run for c in changes))))
        holder = self._store.checkpoints.first_holding(last, line)
        single = fine and culprit.checkpoint is None
        is_whole = holder is not None and holder.change == last and not single
        result.ref = refs.ref_of(self._store, holder) if holder and is_whole else culprit.ref
        result.change = last if single else None
        if line == LOCAL:
            ids, ends = RowIds(self._store), {change.run: change.id for change in changes}
            result.rows = list(dict.fromkeys(filter(None, map(ids.of_change, ends.values()))))
        result.actors = list(dict.fromkeys(run.actor for run in runs))
        result.actors = result.actors or (holder.actors if holder else [])
        result.commands = list(dict.fromkeys(run.command for run in runs if run.command))
        result.output = self._outputs[culprit.point]
        differences = self._store.tree(good).differences(self._store.tree(culprit.point))
        differing = {each.path for each in differences if each.is_material}
        touched = differing.intersection(change.path for change in changes)
        result.paths = sorted(map(os.fsdecode, touched or differing))
        turns = filter(None, map(Turns(self._store, line).of_run, (run.id for run in runs[::-1])))
        result.prompt = next((turn.prompt for turn in turns if turn.prompt), None)


def stop_at(store: Store, checkpoint: Checkpoint) -> Stop:
    return Stop(refs.ref_of(store, checkpoint), checkpoint.point, checkpoint)


def ends(store: Store, good: str, bad: str) -> tuple[Stop, Stop]:
    def stop(ref: str, *, is_end: bool = False) -> Stop:
        point, checkpoint = refs.resolve(store, ref, is_end=is_end)
        ref = ref_of_point(store, point) if is_row_id(store, ref) else ref
        return stop_at(store, checkpoint) if checkpoint else Stop(ref, point, None)

    first, last = stop(good), stop(bad, is_end=True)
    if first.point.line != last.point.line:
        raise BadInput(f"{good} and {bad} are on different lines.", "Bisect within one line.")
    if first.point.change == last.point.change:
        raise BadInput(f"Nothing changed between {good} and {bad}.", "Run `ckptfs save` first.")
    if first.point.change > last.point.change:
        raise BadInput(f"{good} is later than {bad}.", "Give the good point first, then the bad.")
    return first, last


def _quote(output: str) -> str:
    return "".join(f"\n  {line}" for line in output.splitlines()[-_LINES_QUOTED:])
