"""From what `commit` is asked for to the checkout, and the checkpoints or edits, that it takes."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from itertools import takewhile

from ckptfs.analysis.explain import explain, explain_edits
from ckptfs.analysis.statements import spoken_checkpoints
from ckptfs.daemon import writer
from ckptfs.errors import BadInput, Refused
from ckptfs.experiments.committing.commits import Committed, Committer
from ckptfs.git.checkouts import Checkouts
from ckptfs.history.choosing import choose
from ckptfs.history.compare import Comparison
from ckptfs.history.diff import others_in, own_edits
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.resolving import settled, split_range
from ckptfs.history.selection import Selected, Selection, select, start_of, with_row
from ckptfs.history.standing import checkpoints_of, name_of, standing
from ckptfs.model import FIRST_COPY, LOCAL, Checkpoint, PathClass, Point
from ckptfs.wording import name_some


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
    open_in = partial(Committer, workspace.place, store, explain_paths, with_private=with_private)
    if own or asked.is_own or asked.since is not None or None not in (ref, session):
        if each:
            raise BadInput("--each commits whole checkpoints.", "Leave it out, or give a range.")
        return _commit_own(workspace, open_in, select(workspace, asked), message, branch)
    if session is not None:
        writer.save(workspace.place, if_changed=True)
    chosen = choose(store, [] if ref is None else settled(workspace, ref), session)
    top = _checkout_for(workspace, paths)
    committer = open_in(top)
    if session is None and not split_range(ref):
        chosen = committer.leading_to(chosen[0])
    checkouts = Checkouts(store, workspace.root)
    if checkouts.are_several and chosen[0].line == LOCAL:
        # Other checkouts' prompts have no place in the message.
        every = checkpoints_of(workspace, checkouts.at(top))
        own_ids = {each.id for each in takewhile(lambda each: each.id >= chosen[0].id, every)}
        chosen = [each for each in chosen if each.id in own_ids or not each.id] or chosen[-1:]
    inside = [path for path in paths if checkouts.around(path) == top]
    made = committer.commit(chosen, message, branch, each, inside)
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
    open_in: Callable[[bytes], Committer],
    selected: Selected,
    message: str | None,
    branch: str | None,
) -> Committed:
    edits = own_edits(workspace, selected)
    compared, checkouts = edits.comparison, Checkouts(workspace.store, workspace.root)
    span = compared.old.point.change, compared.new.point.change
    files = [change for change in compared.changes if change.path_class is PathClass.NORMAL]
    top = _checkout_for(workspace, [change.path for change in files], *span)
    committer = open_in(top)
    if others := {checkouts.around(change.path, *span) for change in files} - {top}:
        edits.notes.append(f"The edits in {name_some(sorted(map(name_of, others)))} are left out.")
        compared.changes = [
            change
            for change in files
            if top in (checkouts.around(p, *span) for p in (change.path, change.old_path) if p)
        ]
    if message is None:
        spoken = spoken_checkpoints(selected)
        end = Checkpoint(change=edits.comparison.new.point.change, time_ns=0, trigger="")
        message = committer.draft([*spoken, end], explain_edits(workspace, selected, edits))
    name = f"turn-{selected.turn.id}" if selected.turn else selected.actor
    name = name or next((row.id for row in selected.commands), None)
    made = committer.commit_edits(edits.comparison, selected.scope, name, message, branch)
    made.notes = edits.notes
    return made


def _checkout_for(workspace: OpenWorkspace, paths: Iterable[bytes], *span: int) -> bytes:
    """A commit is made in one checkout: the only one with these paths, or the one stood in."""
    checkouts, here = Checkouts(workspace.store, workspace.root), standing(workspace)
    tops = dict.fromkeys(checkouts.around(path, *span) for path in paths)
    top = next(iter(tops)) if len(tops) == 1 else here.top if here else b""
    if tops and top not in tops:
        raise Refused(
            f"That is in several checkouts: {name_some(map(name_of, tops))}.",
            "Run `ckptfs commit` in each of them.",
        )
    if top and not os.path.isdir(os.path.join(os.fsencode(workspace.root), top)):
        raise Refused(
            f"That was done in the checkout {name_of(top)}, which is gone.",
            "`ckptfs log` shows its removal, and `ckptfs undo ID` brings it back.",
        )
    return top
