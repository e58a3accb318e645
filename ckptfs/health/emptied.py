"""A workspace whose files were all removed: by what, and which REF brings them back."""

import os
import shlex
from functools import cache
from itertools import takewhile

from ckptfs.daemon import writer
from ckptfs.model import ChangeKind
from ckptfs.store.location import Location
from ckptfs.store.store import Store


def explanation(place: Location, store: Store) -> str | None:
    """The folder is empty or gone. After a removal, `latest` may be as empty as the folder."""
    if place.mounted:
        writer.sync(place)
    with store.snapshot():
        if next(iter(store.tree().walk()), None):
            return None
        changes = store.journal.changes(0, newest_first=True)
        # The last deletions of an earlier restore or undo are no part of emptying the folder.
        plan = cache(store.checkpoints.of_plan)
        deletions = list(
            takewhile(lambda c: c.kind is ChangeKind.DELETED and not plan(c.run), changes)
        )
        del changes
        if not deletions:
            return None
        run = store.journal.run(deletions[0].run)
        full = deletions[-1].id - 1
        holder = store.checkpoints.first_holding(full)
    ref = holder.id if holder and holder.change == full else f"v{full}"
    culprit = f" by `{run.command}`" if run and run.command else ""
    was_worktree = any(change.path == b".git" and not change.is_dir for change in deletions)
    removed = f"{'this git worktree' if was_worktree else 'everything'} was removed{culprit}"
    if not os.path.isdir(place.root):
        restore = f"ckptfs restore -C {shlex.quote(place.root)} {ref}"
        return (
            f"The folder is gone: {removed}. Its history is kept, and `{restore}` brings it back."
        )
    text = f"The folder is empty: {removed}. `ckptfs restore {ref}` brings the files back."
    if place.mounted:
        text += " To be rid of a mounted folder, run `ckptfs unmount` and remove it again."
    return text
