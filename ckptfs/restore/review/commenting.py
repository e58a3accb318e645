"""Commenting on a hunk, for the agent that wrote it. `agents/comments.py` delivers the comment."""

import os
from collections.abc import Iterable

from msgspec import Struct

from ckptfs.agents import AGENTS
from ckptfs.attribution.masking import mask
from ckptfs.daemon import writer
from ckptfs.edits.unreviewed import Unreviewed
from ckptfs.errors import BadInput, NotFound
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.resolving import catch_up
from ckptfs.ignore.classifier import Classifier
from ckptfs.model import PathClass
from ckptfs.restore.outcome import Outcome
from ckptfs.restore.review.commands import as_ids, find
from ckptfs.store import comments
from ckptfs.store.comments import StoredComment
from ckptfs.store.reviews import Credit
from ckptfs.store.times import format_moment
from ckptfs.wording import name_some, plural

LONGEST_TEXT = 2000
_LONGEST_PATCH, _MOST_LINES = 2000, 80
_NOT_QUOTED = "The lines of a git-ignored file are not quoted."


class Comment(Struct):
    """A comment that has not yet been given to its agent."""

    hunk: str
    path: str
    start: int
    actor: str
    session: str
    text: str
    time: str


def waiting(workspace: OpenWorkspace) -> list[Comment]:
    return [
        Comment(
            each.hunk,
            os.fsdecode(each.path),
            each.start,
            each.actor,
            each.session,
            each.text,
            format_moment(each.time_ns),
        )
        for each in comments.waiting(workspace.store)
    ]


def checked(text: str) -> str:
    """Return the text of a comment as it is stored."""
    if not (isinstance(text, str) and text.strip()):
        raise BadInput("A comment needs some text.", "To withdraw one, use `--uncomment ID`.")
    text = text.strip().replace("\r\n", "\n").replace("\0", "")
    if len(text) > LONGEST_TEXT:
        raise BadInput(
            f"That comment has {len(text):,} characters, and the limit is {LONGEST_TEXT:,}.",
            "Shorten it, or say the rest in your prompt.",
        )
    return text.encode(errors="replace").decode()


def comment(workspace: OpenWorkspace, hunk: str, text: str) -> Outcome:
    ids, text, store = as_ids([hunk]), checked(text), workspace.store
    catch_up(workspace)
    with store.snapshot():
        item = find(Unreviewed(store, workspace.root), ids)[0][0]
        path, last, entry = item.file.path, item.by[-1], item.file.entry
        start, _, patch = item.shown()
        path_class = Classifier.of_tree(store.tree(), workspace.root).classify(path, False)
    # A git-ignored file may hold secrets that the agent has never read.
    patch = _NOT_QUOTED if path_class is PathClass.QUIET else _quoted(patch)
    actor, version = last.run.actor, entry.content if entry else None
    stored = StoredComment(item.id, path, start, patch, version, actor, last.run.session, text)
    writer.perform(workspace.place, comments.add, stored)
    scope = f"{os.fsdecode(path)}:{start}, for {actor}"
    return Outcome(applied=True, scope=scope, warnings=_obstacles(last))


def _quoted(patch: str) -> str:
    masked = mask(patch[: 2 * _LONGEST_PATCH])
    start = "".join(masked[:_LONGEST_PATCH].splitlines(keepends=True)[:_MOST_LINES])
    return start if start == masked else f"{start.rstrip()}\n[The rest of the hunk is left out.]"


def _obstacles(credit: Credit) -> list[str]:
    actor = credit.run.actor
    has_hooks = credit.turn is not None or credit.prompt
    if actor == "cursor" or not (has_hooks or actor in AGENTS):
        return [f"No hook can give {actor} a comment. Paste it from `ckptfs review --list`."]
    if not has_hooks:
        return [f"{actor} made this edit without hooks. It is told after `ckptfs setup {actor}`."]
    return []


def uncomment(workspace: OpenWorkspace, given: str | Iterable[str]) -> Outcome:
    ids = set(as_ids(given))
    found = [each for each in comments.waiting(workspace.store) if each.hunk in ids]
    if missing := ids - {each.hunk for each in found}:
        raise NotFound(
            f"No comment on {name_some(sorted(missing))} is waiting. Nothing was changed.",
            "Its agent may have been given it. `ckptfs review --list` shows those that wait.",
        )
    writer.perform(workspace.place, comments.remove, [each.id for each in found])
    return Outcome(applied=True, scope=plural(len(found), "comment"))
