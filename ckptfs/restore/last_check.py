"""The last check on every plan: each goal is reached, or is named with a reason and a next step.

The check knows nothing of how the plan was made. It works out from the steps alone what each file
will be, and looks there for the edits that were to go.
"""

import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from ckptfs import lines
from ckptfs.edits.formatting import has_word, key_of, unwrapped
from ckptfs.model import Entry, NotKept, ancestors, same
from ckptfs.restore.plan import GIT_IGNORED, Goal, LeftAlone, Plan, PlanStep
from ckptfs.restore.together import database_of
from ckptfs.store.contents import Contents
from ckptfs.store.tree import Tree

NOT_REACHED = "as later work stands in the way"
_TELLING_LENGTH = 20
"""Anybody may have written a shorter line again, so one alone is no sign of the edit."""


def check(plan: Plan, now: Tree) -> bool:
    """Name in `plan.left_alone` all that remains unnamed. Returns whether anything remains."""
    planned = _Planned(now, plan.steps)
    left = {os.fsencode(item.path): item for item in plan.left_alone}
    conflicts = {os.fsencode(conflict.path) for conflict in plan.conflicts}
    remains = plan.git_remains
    for goal in plan.goals:
        final = planned.get(goal.target)
        is_reached = same(final, goal.wanted) and (final or goal.path == goal.target)
        names = [] if is_reached else [n for n in _names(goal) if n in left or n in conflicts]
        if names:
            item = left.get(names[0])
            if item and not item.hint:
                left[names[0]] = replace(item, hint=_next_step(item, goal))
            remains = remains or not (item and item.reason == GIT_IGNORED)
        elif item := _unfinished(goal, plan, now, planned):
            left[os.fsencode(item.path)] = item
            remains = True
    merged = {os.fsencode(item.path): item for item in _merged_elsewhere(plan)}
    plan.left_alone = list((merged | left).values())
    return remains or bool(merged)


def _merged_elsewhere(plan: Plan) -> Iterator[LeftAlone]:
    asked = {goal.path for goal in plan.goals}
    for goal in plan.goals:
        for cousin, then, now in plan.cousins(goal.path):
            edit, path = _Edit(goal, plan.contents), os.fsdecode(cousin)
            if cousin not in asked and edit.is_in(now, None) and not edit.is_in(then, None):
                hint = "`ckptfs review` there can undo its hunks, and `ckptfs undo` the merge."
                yield LeftAlone(path, "merged into another checkout", hint)


def _names(goal: Goal) -> list[bytes]:
    """The paths under which a plan may have named a file."""
    ends = (goal.path, goal.target)
    return [name for path in ends for name in (path, database_of(path), *ancestors(path))]


def _unfinished(goal: Goal, plan: Plan, now: Tree, planned: "_Planned") -> LeftAlone | None:
    path = os.fsdecode(goal.path)
    current, final = None if goal.is_gone else now.get(goal.path), planned.get(goal.target)
    is_unmoved = goal.path != goal.target and current and goal.wanted and not final
    edit = _Edit(goal, plan.contents)
    if (is_unmoved and planned.get(goal.path)) or edit.is_in(final, current):
        item = LeftAlone(path, NOT_REACHED)
        return replace(item, hint=_next_step(item, goal))
    if same(current, final):
        names = dict.fromkeys((goal.path, *goal.names))
        for copy in (copy for name in names for copy in plan.copies_in_git(name)):
            if edit.is_in(copy.entry, None):
                return LeftAlone(path, copy.reason, copy.hint)
    return None


def _next_step(item: LeftAlone, goal: Goal) -> str:
    if any(entry and entry.not_kept == NotKept.SKIPPED for entry in (goal.wanted, goal.unwanted)):
        return "Delete, reinstall or rebuild it yourself."
    path = shlex.quote(item.path)
    if goal.earlier and not (goal.wanted and goal.wanted.not_kept):
        command = f"ckptfs restore {goal.earlier} {path}"
        return f"`{command}` puts it back as it was, and drops what was done to it later."
    return f"`ckptfs history {path}` lists the versions that are kept."


class _Edit:
    """What a goal is to take out of a file, and how to tell that a version still has it."""

    def __init__(self, goal: Goal, contents: Contents) -> None:
        self._goal, self._contents = goal, contents

    def is_in(self, version: Entry | None, current: Entry | None) -> bool:
        """A line does not count if `version` has fewer like it than `current`: it was taken out."""
        goal = self._goal
        entries = [entry for entry in (version, goal.wanted, goal.unwanted) if entry]
        if same(version, goal.wanted) or any(e.not_kept == NotKept.SKIPPED for e in entries):
            return False
        if version is None:
            return goal.unwanted is None
        if version.is_dir:
            return False  # A folder stays while it holds anything, which goes without saying.
        found = self._lines(version)
        if found is None or (len(goal.spans) == 1 and same(version, goal.unwanted)):
            return same(version, goal.unwanted) and not same(*goal.spans[-1])
        written, removed = self._net_lines()
        if not written:
            return bool(removed) and removed.isdisjoint(found)
        before = self._lines(current) or Counter()
        staying = {line for line in written if found[line] >= max(before[line], 1)}
        return staying == written or any(len(line) >= _TELLING_LENGTH for line in staying)

    def _net_lines(self) -> tuple[set[bytes], set[bytes]]:
        """The lines that the edits wrote, which the file lacked, and those that they removed."""
        net: Counter[bytes] = Counter()
        known: set[bytes] = set()
        for unwanted, wanted in self._goal.spans:
            old = self._lines(wanted) or Counter()
            known.update(line for line in old if old[line] > net[line])
            net.update(self._lines(unwanted))
            net.subtract(old)
        return set(+net) - known, set(-net)

    def _lines(self, entry: Entry | None) -> Counter[bytes] | None:
        text = self._contents.text(entry)
        if text is None:
            return None
        return Counter(filter(has_word, map(key_of, lines.split(unwrapped(text)))))


class _Planned:
    """The tree as it will be after a plan's steps."""

    def __init__(self, now: Tree, steps: list[PlanStep]) -> None:
        self._now = now
        self._moves = [(step.moved_from, step.path) for step in steps if step.moved_from]
        self._written = {step.path: step.new for step in steps if not step.moved_from}
        self._moves_by_path = defaultdict(list)
        for number, ends in enumerate(self._moves):
            for path in ends:
                self._moves_by_path[path].append(number)

    def get(self, path: bytes) -> Entry | None:
        if path in self._written:
            return self._written[path]
        until = len(self._moves)
        while until:
            places = (path, *ancestors(path))
            numbers = (n for place in places for n in self._moves_by_path.get(place, ()))
            if (until := max((n for n in numbers if n < until), default=-1)) < 0:
                break
            source, target = self._moves[until]
            if target not in places:
                return None
            path = source + path[len(target) :]
        return self._now.get(path)
