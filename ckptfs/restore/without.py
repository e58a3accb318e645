"""The plan for the tree as it would be had some changes not been made, and all later ones had."""

import os
from functools import partial
from itertools import groupby

from ckptfs.edits.commands import Commands
from ckptfs.edits.files import in_revealed_folders
from ckptfs.edits.lineage import File, Lineage
from ckptfs.edits.reversing import Merged, Reversal
from ckptfs.git.copies import Copies
from ckptfs.model import LOCAL, Change, ChangeKind, Entry, Point, same
from ckptfs.restore.only_copies import OnlyCopies
from ckptfs.restore.other_checkouts import OtherCheckouts
from ckptfs.restore.plan import Goal, LeftAlone, Plan
from ckptfs.restore.rearrange import Rearrangement
from ckptfs.restore.repositories import Repositories, name_outside_repository
from ckptfs.restore.together import before_changes
from ckptfs.restore.warnings import warn_of_commits, warn_of_packages
from ckptfs.store.contents import Contents
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree
from ckptfs.wording import name_some


def plan_without(
    store: Store,
    now: Tree,
    root: str,
    reversed_changes: list[Change],
    *,
    markers: bool,
    git: bool = False,
    force: bool = False,
) -> Plan:
    """Plan the reversal of some changes. With `git`, commits, rebases and new branches go too.

    With `force`, so do files that others have changed since, and those that were only moved here.
    """
    numbers = {change.id for change in reversed_changes}
    in_order = sorted(reversed_changes)
    start = store.tree(Point(LOCAL, min(numbers) - 1)).remembering()
    changes = list(store.journal.changes(start.point.change, now.point.change))
    staying = [
        change for change in in_revealed_folders(store, LOCAL, changes) if change.id in numbers
    ]
    numbers -= {change.id for change in staying}
    others = OtherCheckouts(store, root, start, now, changes)
    taken_over = {} if force else others.taken_over(numbers)
    numbers = numbers.difference(*taken_over.values())
    contents = Contents(store.content)
    commands = Commands(store, now.point)
    plans = set(filter(commands.plan, {change.run for change in reversed_changes}))
    repositories = Repositories(store, now, root, changes, numbers, plans)
    edits = list(repositories.outside(commands.edits_since(start.point.change)))
    files = _Files(commands, root, now, start, contents, force=force)
    files.reverse(list(Lineage(store, edits, numbers).affected))
    plan = files.result.plan(markers=markers, past=partial(before_changes, store, in_order))
    plan.goals = files.goals
    copies = Copies(root, now, start, in_order[0].run // 10**9, contents, commands.objects)
    plan.copies_in_git = lambda path: copies(others.in_living_checkout(path))
    plan.cousins = others.cousins
    for top in map(os.fsdecode, taken_over):
        hint = "`git worktree remove` removes it, and so does --force."
        plan.left_alone.append(LeftAlone(top, "a worktree that others have worked in", hint))
        plan.git_remains = True
    if forced := sorted(files.forced & {step.path for step in plan.steps}):
        plan.warnings.append(
            f"--force takes away {name_some(forced)}. The content is kept under"
            f" .checkpoints/v{now.point.change}/."
        )
    if edited := {c.path for c in staying if c.kind not in (ChangeKind.ADDED, ChangeKind.TOUCHED)}:
        plan.warnings.append(
            f"The changes to {name_some(sorted(edited))} stay, as the same command took their"
            " folder out of being skipped."
        )
    commits = repositories.add_to(plan, git=git)
    name_outside_repository(plan, now, root, [c for c in in_order if c.run not in plans])
    warn_of_commits(plan, store, now, root, reversed_changes, commits)
    warn_of_packages(plan, now)
    return plan


class _Files:
    """Decides what becomes of each file outside the repositories."""

    def __init__(
        self,
        commands: Commands,
        root: str,
        now: Tree,
        start: Tree,
        contents: Contents,
        *,
        force: bool,
    ) -> None:
        self._now, self._force = now, force
        self._reversal = Reversal(commands, root, now, contents)
        self._only_copies = OnlyCopies(commands, root, start.point.change)
        self.result = Rearrangement(now, start, contents, root)
        self.goals: list[Goal] = []
        self.forced: set[bytes] = set()

    def reverse(self, files: list[File]) -> None:
        elsewhere = self._reversal.brought_back_by_git(files)
        for file in files:
            source, target = file.path(), file.path(wanted=True)
            assert source is not None
            current = self._now.get(source) if file.exists else None
            goal = self._goal(file, source, target or source)
            # The name of a file that is gone may be another's by now.
            if current or not goal.unwanted or not self._now.get(goal.target):
                self.goals.append(goal)
            if target is None:
                self.result.conflict(source, "its folders have since been moved into each other")
            elif goal.wanted and not current and source in elsewhere:
                name = os.fsdecode(elsewhere[source])
                self.result.leave(source, f"git has since brought it back as {name}")
            else:
                self._put(file, goal, current)

    def _goal(self, file: File, source: bytes, target: bytes) -> Goal:
        series = groupby(file.passages, lambda passage: passage.is_reversed)
        own = [list(passages) for is_reversed, passages in series if is_reversed]
        state = self._reversal.state
        spans = [
            (state(p[-1].edit.change, p[-1].path_after), state(p[0].since, p[0].path_before))
            for p in own
        ]
        is_in_place = own[0][0].path_before in (None, source)
        earlier = f"v{own[0][0].since}" if is_in_place else ""
        names = (each.path_after for each in file.passages[file.passages.index(own[0][0]) :])
        return Goal(source, target, spans, earlier, tuple(filter(None, names)), not file.exists)

    def _put(self, file: File, goal: Goal, current: Entry | None) -> None:
        source, target = goal.path, goal.target
        merged = self._reversal.outcome(file.passages, current)
        own = (passage.edit.change for passage in file.passages if passage.is_reversed)
        is_at_stake = current is not None and not same(merged.entry, current)
        reason = self._only_copies.reason(own) if is_at_stake else None
        is_changed_since = merged.conflict and goal.wanted is None
        is_kept = current is not None and not current.not_kept
        if self._force and is_kept and (reason or is_changed_since):
            merged = Merged(None) if is_changed_since else merged
            self.forced.add(source)
        elif reason:
            other_way = ", or add --force to remove it" if is_kept else ""
            self.result.leave(source, reason, f"Move it back yourself{other_way}.")
            return
        if current or merged.entry:
            self.result.put(source if current else None, target, merged)
        if current and current.is_dir and source != target:
            for carried in self._reversal.carried(file, current.node, source, target):
                self.result.put(*carried)
