"""A plan as changes to files and as a patch, and the last look at it before it is carried out."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ckptfs.edits.files import FileChange
from ckptfs.history.patch import patch
from ckptfs.model import ChangeKind, Entry, is_under
from ckptfs.restore.plan import Plan
from ckptfs.store.tree import Tree

Inspector = Callable[[Plan, Tree], None]
INSPECTOR: ContextVar[Inspector | None] = ContextVar("inspector", default=None)


@contextmanager
def inspecting(inspector: Inspector) -> Iterator[None]:
    """Show each plan that this thread makes to `inspector`, which may refuse it by raising.

    It sees the very plan that is then applied, under the same lock.
    """
    token = INSPECTOR.set(inspector)
    try:
        yield
    finally:
        INSPECTOR.reset(token)


def patch_of(plan: Plan, now: Tree) -> str:
    return os.fsdecode(b"".join(patch(plan.contents.blocks, changes_of(plan, now), binary=False)))


def changes_of(plan: Plan, now: Tree) -> list[FileChange]:
    """Each file outside repositories that the plan changes, with both of its versions."""
    moves = [(step.moved_from, step.path) for step in plan.steps if step.moved_from]
    sides: dict[bytes, tuple[Entry | None, Entry | None]] = {}
    for step in plan.steps:
        if not step.moved_from:
            sides[step.path] = sides.get(step.path, (step.old,))[0], step.new
    for path, origin in plan.moved.items():
        sides.setdefault(path, (now.get(origin), now.get(origin)))
    changes = []
    for path, entries in sorted(sides.items()):
        old, new = (None if entry is None or entry.is_dir else entry for entry in entries)
        origin = path
        for source, target in reversed(moves) if old else ():
            if is_under(origin, target):
                origin = source + origin[len(target) :]
        if (old or new) and plan.find_repository(path, False) is None:
            old_path = origin if origin != path else None
            named = (
                (path, ChangeKind.MODIFIED, old_path) if new else (origin, ChangeKind.DELETED, None)
            )
            changes.append(FileChange(*named, False, old, new))
    return changes
