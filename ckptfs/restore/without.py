"""The plan for the tree as it would be had some changes not been made, and all later ones had."""

from ckptfs.history.following import Lineage, with_hard_links
from ckptfs.history.replaying import Replay
from ckptfs.model import LOCAL, Change, ChangeKind, Point
from ckptfs.restore.rearrange import Rearrangement
from ckptfs.restore.repositories import Repositories
from ckptfs.restore.steps import Plan
from ckptfs.restore.warnings import warn_of_commits, warn_of_packages
from ckptfs.store.contents import Contents
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree


def plan_without(
    store: Store,
    now: Tree,
    root: str,
    reversed_changes: list[Change],
    *,
    plans: set[int],
    markers: bool,
    git: bool = False,
) -> Plan:
    """`plans` are the runs of restores and the like, which change `.git` only on purpose.

    `git` also takes back commits, rebases and new branches.
    """
    numbers = {change.id for change in reversed_changes}
    start = store.tree(Point(LOCAL, min(numbers) - 1)).remembering()
    changes = list(store.journal.changes(start.point.change, now.point.change))
    contents = Contents(store.content)
    replay = Replay(store, now, contents, "undone")
    result = Rearrangement(now, start, contents, root)
    repositories = Repositories(store, now, changes, numbers, plans)
    lineage = Lineage(store, changes)
    for change in changes:
        if change.kind is not ChangeKind.TOUCHED and change.id not in repositories.spared:
            for each in with_hard_links(store, change) if change.id in numbers else [change]:
                lineage.follow(each, change.id in numbers)
    for file in lineage.affected:
        source, target = file.path(), file.path(wanted=True)
        assert source is not None
        current = now.get(source) if file.exists else None
        if target is None:
            result.conflict(source, "its folders have since been moved into each other")
            continue
        merged = replay.outcome(file, current)
        if current or merged.entry:
            result.put(source if current else None, target, merged)
        if current and current.is_dir and source != target:
            for wish in replay.carried(file, current.node, source, target):
                result.put(*wish)
    plan = result.plan(markers=markers)
    commits = repositories.add_to(plan, root, git=git)
    warn_of_commits(plan, store, now, root, reversed_changes, commits)
    warn_of_packages(plan, now)
    return plan
