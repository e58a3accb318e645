"""Which steps of an interrupted plan a roll-back must leave, so that each group stays whole."""

from collections import defaultdict

from ckptfs.model import same
from ckptfs.restore.plan import PlanStep
from ckptfs.restore.together import BARRIER, Group, Groups, Kind
from ckptfs.store.tree import Tree


class BuiltUpon:
    """Once anybody else has worked in a group, it may need all that the plan put there."""

    def __init__(self, root: str, steps: list[PlanStep], before: Tree, now: Tree) -> None:
        self._groups = Groups(root, now, before)
        self._now, self._before = now, before
        planned = defaultdict(list)
        for step in steps:
            planned[step.path].append(step.new)
        self._staying = {
            self._groups.of(path, old, new)
            for path, old, new in before.differences(now)
            if not any(same(new, known) for known in (old, *planned.get(path, ())))
        }

    def _group_of(self, step: PlanStep) -> Group | None:
        return self._groups.of(step.path, step.old, step.new, self._before.get(step.path))

    def must_stay(self, step: PlanStep) -> bool:
        group = None if step.moved_from else self._group_of(step)
        if group is None:
            return False
        if group.kind is Kind.REPOSITORY:
            # Git's locks are given up all the same, and what the plan took away returns.
            is_given = step.new is not None and not step.path.endswith(b".lock")
            return is_given and group in self._staying
        if group.gate and same(self._now.get(group.gate), BARRIER):
            return False  # No program has been able to open it.
        return group in self._staying or self._groups.keeper_of(group) is not None

    def note_left(self, step: PlanStep) -> None:
        """A step could not be taken back, so neither are the earlier ones in its group."""
        self._staying.add(self._group_of(step))
