"""From what `bisect`, `fork`, `merge` and `commit` are asked for to the work."""

import os
import shlex
from collections.abc import Sequence
from functools import partial

from ckptfs.analysis.explain import explain, explain_selected
from ckptfs.analysis.statements import spoken_checkpoints
from ckptfs.daemon import writer
from ckptfs.errors import BadInput
from ckptfs.experiments import forks
from ckptfs.experiments.bisecting import search, verdicts
from ckptfs.experiments.bisecting.search import Bisection
from ckptfs.experiments.bisecting.trials import Bench
from ckptfs.experiments.committing.commits import Committed, Committer
from ckptfs.experiments.forks import Fork
from ckptfs.experiments.scratch import temporary_folder
from ckptfs.history.choosing import choose
from ckptfs.history.compare import Comparison
from ckptfs.history.diff import others_in, own_edits
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.resolving import settled, split_range, workspace_at
from ckptfs.history.selection import Selected, Selection, select, start_of, with_row
from ckptfs.model import FIRST_COPY, LOCAL, Checkpoint, Point, Progress
from ckptfs.restore.applying import Planning
from ckptfs.restore.merging import merge_trees
from ckptfs.restore.outcome import Outcome
from ckptfs.restore.review.commands import store_progress
from ckptfs.sharing.bundles import file_errors
from ckptfs.store import refs
from ckptfs.store.forks import Merge, note_merge
from ckptfs.store.store import Store


def bisect(
    workspace: OpenWorkspace,
    good: str | int,
    bad: str | int,
    command: Sequence[str],
    *,
    fine: bool,
    current: Sequence[str],
    progress: Progress | None,
) -> Bisection:
    if isinstance(command, str) or not command or any("\0" in word for word in command):
        raise BadInput("The command is a list of words.", "As in: bisect 1 latest -- make test")
    first, last = search.ends(workspace.store, *settled(workspace, good, bad))
    within = workspace.inside(".")
    with temporary_folder(workspace.place, "bisect") as folder:
        bench = Bench(
            workspace.place, workspace.store, folder, within, [*map(workspace.inside, current)]
        )
        run = search.Search(workspace.store, bench, command, progress or (lambda counts: None))
        result = run.run(first, last, fine=fine)
    writer.perform(workspace.place, verdicts.keep, first.point.line, list(run.verdicts.items()))
    if result.ref is not None:
        result.explanation = explain(workspace, result.last_good, result.ref)
    return result


def fork(workspace: OpenWorkspace, ref: str | int, directory: str | os.PathLike[str]) -> Fork:
    path = os.path.join(workspace.path, directory)
    with file_errors("make", os.fspath(directory)):
        return forks.fork(workspace.place, workspace.store, settled(workspace, ref)[0], path)


def merge(
    workspace: OpenWorkspace,
    directory: str | os.PathLike[str],
    *,
    dry_run: bool,
    markers: bool,
    progress: Progress | None,
) -> Outcome:
    fork = workspace_at(os.path.join(workspace.path, directory))
    label = os.path.basename(fork.root)
    with Store(fork.store) as fork_store:
        writer.sync(workspace.place, progress=progress)
        base = forks.merge_base(workspace.store, fork, fork_store)
        tip = refs.resolve_checkpoint(fork_store, writer.save(fork, if_changed=True))
        theirs = fork_store.tree(tip.point)
        place, command = workspace.place, shlex.join(["ckptfs", "merge", os.fspath(directory)])
        with Planning(
            place, workspace.store, command, dry_run=dry_run, progress=progress
        ) as planning:
            plan = merge_trees(
                base, planning.now, theirs, root=workspace.root, markers=markers, label=label
            )
            plan.scope = f"the fork {label}"
            outcome = planning.carry_out(plan, "merge")
    if outcome.before and outcome.after:
        ends = (
            refs.resolve(workspace.store, n).point.change for n in (outcome.before, outcome.after)
        )
        writer.perform(fork, note_merge, Merge(tip.id, *ends))
        store_progress(workspace)
    return outcome


def commit(
    workspace: OpenWorkspace,
    asked: Selection,
    message: str | None,
    *,
    own: bool,
    branch: str | None,
    each: bool,
    with_private: bool,
) -> Committed:
    if message is not None and (not message.strip() or "\0" in message):
        raise BadInput("The message is empty, or not text.", "Leave out -m to have it drafted.")
    asked = with_row(workspace, asked)
    store, ref, session = workspace.store, asked.ref, asked.session
    paths = [workspace.inside(path) for path in asked.paths]
    explain_paths = partial(explain, workspace, asked=Selection(paths=asked.paths))
    committer = Committer(workspace.place, store, explain_paths, with_private=with_private)
    if own or asked.is_own or asked.since is not None or None not in (ref, session):
        if each:
            raise BadInput("--each commits whole checkpoints.", "Leave it out, or give a range.")
        return _commit_own(workspace, committer, select(workspace, asked), message, branch)
    if session is not None:
        writer.save(workspace.place, if_changed=True)
    chosen = choose(store, [] if ref is None else settled(workspace, ref), session)
    if session is None and not split_range(ref):
        chosen = committer.leading_to(chosen[0])
    made = committer.commit(chosen, message, branch, each, paths)
    if session is not None:
        with store.snapshot():
            since = committer.leading_to(chosen[0])[0]
            ends = max(start_of(store, since), FIRST_COPY), chosen[-1].change
            old, new = (store.tree(Point(LOCAL, change)) for change in ends)
            compared = Comparison(old, new, paths, root=workspace.root)
            committed = committer.paths_in(made)
            compared.changes = [change for change in compared.changes if change.path in committed]
            made.notes = others_in(compared, select(workspace, asked).changes(), store)
    return made


def _commit_own(
    workspace: OpenWorkspace,
    committer: Committer,
    selected: Selected,
    message: str | None,
    branch: str | None,
) -> Committed:
    edits = own_edits(workspace, selected)
    if message is None:
        spoken = spoken_checkpoints(selected)
        end = Checkpoint(change=edits.comparison.new.point.change, time_ns=0, trigger="")
        message = committer.draft([*spoken, end], explain_selected(workspace, selected))
    name = f"turn-{selected.turn.id}" if selected.turn else selected.actor
    name = name or next((row.id for row in selected.commands), None)
    made = committer.commit_edits(edits.comparison, selected.scope, name, message, branch)
    made.notes = edits.notes
    return made
