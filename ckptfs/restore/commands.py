"""From what `restore` and `undo` are asked for to a plan that is carried out."""

import os
import shlex
from collections.abc import Callable, Iterable
from typing import Any

from ckptfs.agents import resuming
from ckptfs.errors import BadInput, NotFound
from ckptfs.history.open_workspace import OpenWorkspace, Path
from ckptfs.history.resolving import resolve
from ckptfs.history.selection import Selection, as_paths, select
from ckptfs.model import Progress
from ckptfs.restore.applying import carry_out
from ckptfs.restore.outcome import Outcome
from ckptfs.restore.plan import Plan
from ckptfs.restore.preview import patch_of
from ckptfs.restore.restore import plan_restore
from ckptfs.restore.undo import UndoPlanner
from ckptfs.restore.warnings import warn_of_mid_writes
from ckptfs.store import refs
from ckptfs.store.tree import Tree


def restore(
    workspace: OpenWorkspace,
    ref: str | int,
    paths: Path | Iterable[Path],
    *,
    dry_run: bool,
    patch: bool,
    all: bool,
    conversation: bool,
    conversation_only: bool,
    progress: Progress | None,
) -> Outcome:
    given = as_paths(paths)
    if "" in given:
        raise BadInput("An empty path names nothing.", "Give no path to restore everything.")
    if conversation_only and (given or all):
        raise BadInput("Only the conversation is restored, so no files can be chosen.")
    inside = [workspace.inside(path) for path in given]
    point, checkpoint = resolve(workspace, ref, as_seen=True)
    if conversation or conversation_only:
        checkpoint = checkpoint or refs.resolve_checkpoint(workspace.store, ref)
        resuming.check_resumable(workspace.store, checkpoint)
    name = refs.ref_of(workspace.store, checkpoint) if checkpoint else str(ref).strip()
    scope = f"checkpoint {name}" if checkpoint else name

    def make_plan(now: Tree) -> Plan:
        if workspace.store.journal_of(point.line).thinned(point.change, point.change):
            raise NotFound(f"Retention has just dropped {name}.", "See `ckptfs log`.")
        then = workspace.store.tree(point).remembering()
        plan = plan_restore(now, then, workspace.root, inside, everything=all)
        warn_of_mid_writes(plan, workspace.store, point)
        return plan

    if conversation_only:
        outcome = Outcome(scope=scope, applied=not dry_run)
    else:
        words = [name, *(os.fsdecode(path or b".") for path in inside), *["--all"] * all]
        outcome = _carry_out(
            workspace,
            make_plan,
            patch,
            action="restore",
            command=f"ckptfs restore {shlex.join(words)}",
            scope=scope,
            dry_run=dry_run,
            progress=progress,
        )
    if (conversation or conversation_only) and checkpoint and not dry_run:
        outcome.resume = resuming.fork_conversation(workspace.place, workspace.store, checkpoint)
    return outcome


def undo(
    workspace: OpenWorkspace,
    asked: Selection,
    *,
    dry_run: bool,
    patch: bool,
    markers: bool,
    skip_conflicts: bool,
    git: bool,
    expect: str | None,
    progress: Progress | None,
) -> Outcome:
    if markers and skip_conflicts:
        raise BadInput("Conflicts are either marked or skipped.", "Give one of the two.")
    is_bare = asked.ref is None and not asked.has_options
    if expect is not None and not is_bare:
        raise BadInput("`expect` goes only with an undo of the last thing done.")
    selected = select(workspace, asked)

    def make_plan(now: Tree) -> Plan:
        planner = UndoPlanner(workspace.store, now, workspace.root, markers=markers, git=git)
        plan = planner.last_step(selected.paths, expect) if is_bare else planner.selected(selected)
        plan.accept_conflicts |= skip_conflicts
        return plan

    words = ["ckptfs undo", "--git" * git, asked.arguments()]
    return _carry_out(
        workspace,
        make_plan,
        patch,
        action="undo",
        command=" ".join(filter(None, words)),
        dry_run=dry_run,
        progress=progress,
    )


def _carry_out(
    workspace: OpenWorkspace, make_plan: Callable[[Tree], Plan], patch: bool, **how: Any
) -> Outcome:
    text = None

    def plan_and_describe(now: Tree) -> Plan:
        nonlocal text
        plan = make_plan(now)
        text = patch_of(plan, now) if patch else None
        return plan

    outcome = carry_out(workspace.place, workspace.store, plan_and_describe, **how)
    outcome.patch = text
    return outcome
