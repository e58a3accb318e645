"""From what `bisect`, `fork`, `merge` and `commit` are asked for to the work."""

import os
import shlex
from collections.abc import Sequence

from ckptfs.analysis.explain import explain
from ckptfs.daemon import writer
from ckptfs.errors import BadInput
from ckptfs.experiments import forks
from ckptfs.experiments.bisecting import search, verdicts
from ckptfs.experiments.bisecting.search import Bisection
from ckptfs.experiments.bisecting.trials import Bench
from ckptfs.experiments.forks import Fork
from ckptfs.experiments.scratch import temporary_folder
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.resolving import settled, workspace_at
from ckptfs.model import Progress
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
