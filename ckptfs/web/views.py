"""What the page reads about the history."""

import os
from typing import Any

from msgspec.structs import asdict

from ckptfs.web.query import Query
from ckptfs.workspace import Workspace

_NEWEST = 2**62
_LARGEST_PAGE = 500
_MOST_FILES_COUNTED = 300
_MOST_FILES_DRAWN = 8
_MOST_LISTED = 2000
_MESSAGES_PER_PAGE = 100
_LONGEST_MESSAGE = 20_000


def status(workspace: Workspace, query: Query) -> object:
    found = workspace.status()
    return asdict(found) | {
        "name": os.path.basename(found.root),
        "pending": len(found.pending),
        "not_kept": found.not_kept[:_MOST_LISTED],
        "max_store_size": workspace.config("max_store_size").value,
        "actors": workspace.actors(),
        "lines": workspace.imported_lines(),
    }


def log(workspace: Workspace, query: Query) -> object:
    # With `before`, the log does not hurry the recorder: watching must not end open versions.
    return workspace.log(
        query.path(),
        by=query.optional("by"),
        session=query.optional("session"),
        grep=query.optional("text"),
        line=query.optional("line"),
        before=query.number("before", _NEWEST, _NEWEST),
        limit=query.number("limit", 50, _LARGEST_PAGE),
        symbols=0,
    )


def changes(workspace: Workspace, query: Query) -> object:
    """From `from` to `to`; without `from`, what the checkpoint `to` did."""
    end, start = workspace.pin(query.text("to")), query.optional("from")
    shown = None
    if start is None:
        shown = _checkpoint(workspace, end)
        start = shown["previous"]
    start = workspace.pin(start)
    compared = workspace.compare(start, end, all=query.flag("all"))
    files = compared.files()
    if len(files) <= _MOST_FILES_COUNTED:
        files = compared.files(stat=True)
    return {
        "from": start,
        "to": end,
        "checkpoint": shown,
        "files": files,
        "unlisted": sum(compared.unlisted.values()),
    }


def _checkpoint(workspace: Workspace, ref: str) -> dict[str, Any]:
    """From the log where possible: `show` parses the changed files and sizes the whole tree."""
    line, colon, number = ref.rpartition(":")
    if not number.isdigit():
        return asdict(workspace.show(ref)) | {"changes": []}
    entry, *earlier = workspace.log(line=line or None, before=int(number) + 1, limit=2, symbols=0)
    previous = earlier[0].ref if earlier else f"{line}{colon}v0"
    return asdict(entry) | workspace.git_state(ref)._asdict() | {"previous": previous}


def explain(workspace: Workspace, query: Query) -> object:
    start, end = query.optional("from"), query.text("to")
    found = workspace.explain(end) if start is None else workspace.explain(start, end)
    changed = [file.path for file in found.files if file.role == "code"]
    links = workspace.importers(changed[:_MOST_FILES_DRAWN], end)
    return asdict(found) | {"links": links}


def gist(workspace: Workspace, query: Query) -> object:
    """What a row of the timeline adds once it is in view."""
    found = workspace.explain(query.text("ref"))
    return {
        "symbols": found.summary if found.symbols else "",
        "intent": found.intent.kind if found.files else None,
        "confidence": found.intent.confidence,
        "added": sum(file.lines_added for file in found.files),
        "removed": sum(file.lines_deleted for file in found.files),
    }


def conversation(workspace: Workspace, query: Query) -> object:
    """The last messages, or those before the index `before`."""
    talk = workspace.conversation(query.text("ref"))
    talk.messages = talk.messages[: query.number("before", _NEWEST, _NEWEST)][-_MESSAGES_PER_PAGE:]
    for message in talk.messages:
        if (more := len(message.content) - _LONGEST_MESSAGE) > 0:
            message.content = f"{message.content[:_LONGEST_MESSAGE]}\n… {more:,} more characters"
    return talk


def history(workspace: Workspace, query: Query) -> object:
    return workspace.history(query.file())


def deleted(workspace: Workspace, query: Query) -> object:
    found = workspace.history(
        query.path(), deleted=True, all=query.flag("all"), limit=_MOST_LISTED + 1
    )
    return {"files": found[:_MOST_LISTED], "more": len(found) > _MOST_LISTED}


def settings(workspace: Workspace, query: Query) -> object:
    return workspace.settings()
