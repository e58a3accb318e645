"""The plan for the tree as it would be had some changes not been made, and all later ones had."""

import os

from ckptfs.edits.commands import Commands
from ckptfs.edits.files import in_revealed_folders
from ckptfs.edits.lineage import Lineage
from ckptfs.edits.reversing import Reversal
from ckptfs.model import LOCAL, Change, ChangeKind, Point
from ckptfs.restore.plan import Plan
from ckptfs.restore.rearrange import Rearrangement
from ckptfs.restore.repositories import Repositories
from ckptfs.restore.together import database_of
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
) -> Plan:
    """Plan the reversal of some changes. With `git`, commits, rebases and new branches go too."""
    numbers = {change.id for change in reversed_changes}
    start = store.tree(Point(LOCAL, min(numbers) - 1)).remembering()
    changes = list(store.journal.changes(start.point.change, now.point.change))
    staying = [
        change for change in in_revealed_folders(store, LOCAL, changes) if change.id in numbers
    ]
    numbers -= {change.id for change in staying}
    contents = Contents(store.content)
    commands = Commands(store, now.point)
    reversal = Reversal(commands, root, now, contents)
    plans = set(filter(commands.plan, {change.run for change in reversed_changes}))
    result = Rearrangement(now, start, contents, root)
    repositories = Repositories(store, now, root, changes, numbers, plans)
    edits = commands.edits_since(start.point.change)
    edits = [edit for edit in edits if edit.change not in repositories.spared]
    files = Lineage(store, edits, numbers).affected
    elsewhere = reversal.brought_back_by_git(files)
    for file in files:
        source, target = file.path(), file.path(wanted=True)
        assert source is not None
        current = now.get(source) if file.exists else None
        if target is None:
            result.conflict(source, "its folders have since been moved into each other")
            continue
        if not current and source in elsewhere:
            result.leave(
                source, f"git has since brought it back as {os.fsdecode(elsewhere[source])}"
            )
            continue
        merged = reversal.outcome(file.passages, current)
        if current or merged.entry:
            result.put(source if current else None, target, merged)
        if current and current.is_dir and source != target:
            for carried in reversal.carried(file, current.node, source, target):
                result.put(*carried)
    firsts = {database_of(change.path): change.id for change in sorted(reversed_changes)[::-1]}

    def before(database: bytes) -> Tree | None:
        return store.tree(Point(LOCAL, firsts[database] - 1)) if database in firsts else None

    plan = result.plan(markers=markers, before=before)
    if edited := {c.path for c in staying if c.kind not in (ChangeKind.ADDED, ChangeKind.TOUCHED)}:
        plan.warnings.append(
            f"The changes to {name_some(sorted(edited))} stay, as the same command took their"
            " folder out of being skipped."
        )
    commits = repositories.add_to(plan, git=git)
    warn_of_commits(plan, store, now, root, reversed_changes, commits)
    warn_of_packages(plan, now)
    return plan
