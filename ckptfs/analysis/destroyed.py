"""Adding to an explanation what was destroyed, which no analysis of source code can see."""

import os

from ckptfs.edits.losses import Loss
from ckptfs.history.command_log import CommandLog
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.selection import Selected
from ckptfs.model import FIRST_COPY, is_under
from ckptfs.semantic.explain.ranking import GRAVEST_FIRST
from ckptfs.semantic.explain.results import Explanation, Highlight
from ckptfs.wording import plural


def add_losses(workspace: OpenWorkspace, found: Explanation, selected: Selected) -> None:
    store, paths = workspace.store, selected.paths

    def is_selected(loss: Loss) -> bool:
        is_asked = not paths or any(is_under(loss.path, path) for path in paths)
        return is_asked and selected.after < loss.change <= selected.until

    with store.snapshot():
        log = CommandLog(store, workspace.root)
        after = max(selected.after, store.journal.thinned_until(), FIRST_COPY)
        runs = filter(selected.admits_run, store.journal.runs(after, selected.until))
        parts = [log.of_run(run.id).part for run in runs]
        end = min(selected.until, max((part.last for part in parts), default=0))
        losses = log.destruction.lasting(parts, end, is_selected)
    if not losses.listed:
        return
    every = [*found.highlights, *map(_highlight, losses.listed)]
    found.highlights = sorted(every, key=lambda each: GRAVEST_FIRST.index(each.significance))
    if losses.unlisted:
        found.notes.append(f"{plural(losses.unlisted, 'more destructive effect')} left out.")
    first, impact = found.highlights[0], found.impact
    if GRAVEST_FIRST.index(first.significance) < GRAVEST_FIRST.index(impact.significance):
        impact.significance, impact.reason = first.significance, first.text
    if first.significance in ("critical", "high"):
        found.headline = first.text


def _highlight(loss: Loss) -> Highlight:
    """A committed file is one `git restore` away, so its loss is the less grave."""
    path = os.fsdecode(loss.path)
    return Highlight(
        significance="medium" if loss.is_committed else "high", text=loss.sentence, path=path
    )
