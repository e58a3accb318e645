"""The checkout that a command stands in, and what is the latest there."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from ckptfs.errors import NotFound
from ckptfs.git.checkouts import Checkout, Checkouts, Places
from ckptfs.git.state import GIT
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.ignore.classifier import Classifier
from ckptfs.model import CHECKPOINTS_DIR, LOCAL, Checkpoint, PathClass, Trigger, ancestors
from ckptfs.store.journal import under_any
from ckptfs.store.refs import steps_back
from ckptfs.store.turns import is_hook

EVERYWHERE = "--everywhere means the whole workspace."


def standing(workspace: OpenWorkspace) -> Checkout | None:
    """None means the whole workspace, as it does where that has only one checkout."""
    if workspace.stands_in is None:
        return None
    folder = workspace.inside(workspace.stands_in)
    if folder.partition(b"/")[0] == CHECKPOINTS_DIR:
        folder = b"/".join(folder.split(b"/")[2:])
    checkouts = Checkouts(workspace.store, workspace.root)
    found = checkouts.standing_in(folder)
    if found is None and checkouts.are_several and _is_part_of_a_checkout(workspace):
        return checkouts.at(b"")
    return found


def _is_part_of_a_checkout(workspace: OpenWorkspace) -> bool:
    """Whether the workspace is a folder of a repository above it, which tracks files in it."""
    root = os.fsencode(workspace.root)
    if not any(os.path.lexists(os.path.join(above, GIT)) for above in ancestors(root)):
        return False
    found = Classifier.of_tree(workspace.store.tree(), workspace.root).checkout_of(b"_")
    return found is not None and found[0].tracks_below(os.path.dirname(found[1]))


def coverage(workspace: OpenWorkspace, checkout: Checkout | None) -> Callable[[bytes], bool] | None:
    """The test for the files of a checkout."""
    return checkout and partial(Checkouts(workspace.store, workspace.root).covers, checkout)


def name_of(top: bytes | None) -> str:
    return os.fsdecode(top or b".")


def made_in(checkouts: Checkouts, checkpoint: Checkpoint) -> Places:
    """Where the agent was whose hook made a checkpoint, or whoever asked for its plan."""
    folder = os.fsencode(checkpoint.details.get("folder", ""))
    return Places((checkouts.around(folder, checkpoint.change, checkpoint.change),))


def was_prompted_in(checkouts: Checkouts, checkpoint: Checkpoint, checkout: Checkout) -> bool:
    return is_hook(checkpoint) and checkout.owns(made_in(checkouts, checkpoint), checkpoint.change)


def localised(workspace: OpenWorkspace, ref: str | int) -> str:
    """Spell each `latest` in a REF or a range as the checkpoint that it means where one stands."""
    ends = str(ref).split("..")
    counts = [steps_back(end) for end in ends]
    if all(count is None for count in counts) or not (checkout := standing(workspace)):
        return str(ref)
    for at, count in enumerate(counts):
        if count is not None:
            found = next(islice(checkpoints_of(workspace, checkout), count, None), None)
            if found is None:
                raise NotFound(f"This checkout has no checkpoint {ends[at]!r}.", EVERYWHERE)
            ends[at] = str(found.id)
    return "..".join(ends)


def checkpoints_of(workspace: OpenWorkspace, checkout: Checkout) -> Iterator[Checkpoint]:
    """Newest first, all but those that only the work in other checkouts led to."""
    store = workspace.store
    checkouts, near = Checkouts(store, workspace.root), under_any(checkout.near)
    for checkpoint, after in store.checkpoints.spans(LOCAL):
        span = after, checkpoint.change
        if not after or checkpoint.trigger == Trigger.MANUAL or store.journal.thinned(*span):
            yield checkpoint
            continue
        rows = store.journal.changes_where(*span, near)
        files = [row.path for row in rows if row.path_class is not PathClass.REPOSITORY]
        in_git = [row.path for row in rows if row.path_class is PathClass.REPOSITORY]
        places = checkouts.places(files, in_git, after + 1, checkpoint.change)
        if checkout.owns(places, after) or was_prompted_in(checkouts, checkpoint, checkout):
            yield checkpoint
