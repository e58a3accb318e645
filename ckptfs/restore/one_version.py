"""Giving a file one of its earlier versions, whatever the file has been renamed to since."""

import os

from ckptfs.edits.file_history import FileHistory
from ckptfs.edits.reversing import Merged
from ckptfs.edits.significance import SQLITE_SUFFIXES
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.resolving import entry_in, resolve
from ckptfs.model import LOCAL, Entry, Point, same
from ckptfs.restore.applying import Planning
from ckptfs.restore.outcome import Outcome
from ckptfs.restore.plan import Goal, Plan
from ckptfs.restore.rearrange import Rearrangement
from ckptfs.restore.restore import plan_restore
from ckptfs.restore.together import Group, Kind, at_one_instant
from ckptfs.restore.warnings import warn_of_mid_writes
from ckptfs.store import refs
from ckptfs.store.contents import Contents
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree


def restore_version(
    workspace: OpenWorkspace,
    ref: str | int,
    path: str,
    file: str | None,
    *,
    with_name: bool,
    dry_run: bool,
) -> Outcome:
    store, root, old_name = workspace.store, workspace.root, workspace.inside(path)
    point, checkpoint = resolve(workspace, ref, as_seen=True)
    moment = refs.ref_of_point(store, point)
    if checkpoint:
        moment = f"checkpoint {refs.ref_of(store, checkpoint)}"
    scope = f"{os.fsdecode(old_name)} as it was at {moment}"
    with Planning(workspace.place, store, f"ckptfs: restore {scope}", dry_run=dry_run) as planning:
        now, then = planning.now, store.tree(point).remembering()
        entry, life = entry_in(workspace, then, path, ref), []
        if point.line == LOCAL and entry.content:
            files = FileHistory(store, now.point)
            life = (
                files.life(workspace.inside(file)) if file else files.life(old_name, point.change)
            )
        name = life[0].path if life else old_name
        is_taken = bool(life and now.get(name) and not same(life[0].entry, now.get(name)))
        if is_taken and not now.get(old_name):
            name, is_taken = old_name, False
        if name == old_name:
            plan = plan_restore(store, now, then, root, [name])
            warn_of_mid_writes(plan, store, point)
        else:
            target = old_name if with_name and not now.get(old_name) else name
            is_whole = _is_whole(store, point, old_name)
            plan = _under_another_name(store, now, root, entry, name, target, is_whole)
        if is_taken:
            plan.warnings.append(f"Another file has since taken the name {os.fsdecode(name)}.")
        plan.scope = scope
        return planning.carry_out(plan, "restore")


def _is_whole(store: Store, point: Point, path: bytes) -> bool:
    """A database's file is of no use without the log that it had, or in the middle of a write."""
    then = at_one_instant(store, point, Group(Kind.DATABASE, path, path))
    return then is not None and not any(then.get(path + suffix) for suffix in SQLITE_SUFFIXES)


def _under_another_name(
    store: Store, now: Tree, root: str, entry: Entry, name: bytes, target: bytes, is_whole: bool
) -> Plan:
    """Plan that the file `name` becomes `entry`, at `target`."""
    current = now.get(name)
    is_there = current is not None and not current.is_dir
    # The old node still has other names, to which the version must not be linked.
    wanted = entry._replace(node=current.node if current and is_there else 0)
    result = Rearrangement(now, now, Contents(store.content), root)
    result.put(name if is_there else None, target, Merged(wanted))
    plan = result.plan(markers=False, past=lambda group: now if is_whole else None)
    plan.goals = [Goal(name, target, [(current, wanted)])]
    return plan
