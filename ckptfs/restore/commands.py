"""From what `restore`, `undo` and `redo` are asked for to a plan that is carried out."""

import os
import shlex
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ckptfs.agents import resuming
from ckptfs.errors import BadInput, NotFound
from ckptfs.git.checkouts import Checkouts
from ckptfs.history.open_workspace import OpenWorkspace, Path
from ckptfs.history.resolving import resolve
from ckptfs.history.selection import Selection, as_paths, select
from ckptfs.history.standing import localised, name_of, standing
from ckptfs.model import Progress
from ckptfs.restore.applying import Planning
from ckptfs.restore.outcome import Outcome
from ckptfs.restore.plan import Plan
from ckptfs.restore.restore import plan_restore
from ckptfs.restore.together import with_side_files
from ckptfs.restore.undo import UndoPlanner
from ckptfs.restore.warnings import warn_of_mid_writes
from ckptfs.store import refs
from ckptfs.store.row_ids import is_row_id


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
    place, store = workspace.place, workspace.store
    given = as_paths(paths)
    if "" in given:
        raise BadInput("An empty path names nothing.", "Give no path to restore everything.")
    if conversation_only and (given or all):
        raise BadInput("Only the conversation is restored, so no files can be chosen.")
    inside = [workspace.inside(path) for path in given]
    point, checkpoint = resolve(workspace, ref, as_seen=True)
    if conversation or conversation_only:
        checkpoint = checkpoint or refs.resolve_checkpoint(store, localised(workspace, ref))
        resuming.check_resumable(store, checkpoint)
    name = refs.ref_of(store, checkpoint) if checkpoint else str(ref).strip()
    scope = f"checkpoint {name}" if checkpoint else name
    if is_row_id(store, ref):
        name = str(ref).strip()
        scope = f"the files before {name}"
    if conversation_only:
        outcome = Outcome(scope=scope, applied=not dry_run)
    else:
        words = ["ckptfs", "restore", name, *(os.fsdecode(path or b".") for path in inside)]
        flags = {"--all": all, "--everywhere": workspace.stands_in is None}
        command = shlex.join([*words, *filter(flags.get, flags)])
        with Planning(place, store, command, dry_run=dry_run, progress=progress) as planning:
            if store.journal_of(point.line).thinned(point.change, point.change):
                raise NotFound(f"Retention has just dropped {name}.", "See `ckptfs log`.")
            then = store.tree(point).remembering()
            checkout = None if inside else standing(workspace)
            plan = plan_restore(
                store,
                planning.now,
                then,
                workspace.root,
                inside,
                everything=all,
                checkout=checkout,
                everywhere=workspace.stands_in is None or not (inside or checkout),
            )
            plan.scope = (
                f"{scope} in {name_of(checkout.top)}" if checkout and checkout.top else scope
            )
            warn_of_mid_writes(plan, store, point)
            _note_folder(workspace, plan)
            outcome = planning.carry_out(plan, "restore", patch=patch)
    if (conversation or conversation_only) and checkpoint and not dry_run:
        outcome.resume = resuming.fork_conversation(place, store, checkpoint)
    return outcome


def undo(
    workspace: OpenWorkspace,
    given: Sequence[str | int],
    asked: Selection,
    *,
    dry_run: bool,
    patch: bool,
    markers: bool,
    skip_conflicts: bool,
    git: bool,
    force: bool,
    expect: str | None,
    progress: Progress | None,
) -> Outcome:
    """Undo each REF that is `given` and each turn of `asked`, within the rest of `asked`."""
    _check_ways(markers, skip_conflicts)
    is_bare = not (given or asked.has_options)
    if expect is not None and not is_bare:
        raise BadInput("`expect` goes only with an undo of the last thing done.")
    chosen = [select(workspace, one) for one in _one_by_one(workspace, given, asked)]
    place, store = workspace.place, workspace.store
    for selected in chosen:
        selected.paths = with_side_files(store, selected.paths)
    flags = [flag for flag, is_given in (("--git", git), ("--force", force)) if is_given]
    words = shlex.join(["ckptfs", "undo", *flags, *map(str, given)])
    command = f"{words} {asked.arguments()}".rstrip()
    with Planning(place, store, command, dry_run=dry_run, progress=progress) as planning:
        planner = UndoPlanner(
            store, planning.now, workspace.root, markers=markers, git=git, force=force
        )
        plan = planner.last_step(chosen[0], expect) if is_bare else planner.selected(chosen)
        plan.accept_conflicts |= skip_conflicts
        return _carry_out_undo(workspace, planning, plan, dry_run=dry_run, patch=patch)


def _one_by_one(
    workspace: OpenWorkspace, given: Sequence[str | int], asked: Selection
) -> list[Selection]:
    """A turn or a command adds to the rows that are given, but narrows any other REF."""
    turns = [] if asked.turn is None else str(asked.turn).split(",")
    if given and all(is_row_id(workspace.store, ref) for ref in given):
        rest = replace(asked, turn=None, command=None)
        commands = [] if asked.command is None else [replace(rest, command=asked.command)]
        rows = [replace(rest, ref=ref) for ref in given]
        return [*rows, *(replace(rest, turn=turn) for turn in turns), *commands]
    each = [replace(asked, ref=ref) for ref in given] or [asked]
    return [replace(one, turn=turn) for one in each for turn in turns] or each


def redo(
    workspace: OpenWorkspace,
    *,
    dry_run: bool,
    patch: bool,
    markers: bool,
    skip_conflicts: bool,
    expect: str | None,
    progress: Progress | None,
) -> Outcome:
    _check_ways(markers, skip_conflicts)
    place, store = workspace.place, workspace.store
    with Planning(place, store, "ckptfs redo", dry_run=dry_run, progress=progress) as planning:
        planner = UndoPlanner(store, planning.now, workspace.root, markers=markers, git=False)
        plan = planner.redo(standing(workspace), expect)
        plan.accept_conflicts |= skip_conflicts
        return _carry_out_undo(workspace, planning, plan, dry_run=dry_run, patch=patch)


def _carry_out_undo(
    workspace: OpenWorkspace, planning: Planning, plan: Plan, *, dry_run: bool, patch: bool
) -> Outcome:
    if dry_run:  # Loading the parsers takes longer than most undos do, so only a preview pays.
        from ckptfs.restore.breaking import warn_of_breakage

        warn_of_breakage(workspace, plan, planning.now)
    _note_folder(workspace, plan)
    return planning.carry_out(plan, "undo", patch=patch)


def _note_folder(workspace: OpenWorkspace, plan: Plan) -> None:
    """Bare `undo` and `redo` take a plan back from where it was asked for."""
    if Checkouts(workspace.store, workspace.root).are_several:
        folder = workspace.inside(workspace.stands_in or workspace.path)
        plan.details["folder"] = os.fsdecode(folder)


def _check_ways(markers: bool, skip_conflicts: bool) -> None:
    if markers and skip_conflicts:
        raise BadInput("Conflicts are either marked or skipped.", "Give one of the two.")
