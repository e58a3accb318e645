"""What the page reads about the history."""

import os

from msgspec.structs import asdict

from ckptfs.config import WatchedConfig
from ckptfs.history.results import LogEntry
from ckptfs.history.rows import Row
from ckptfs.interactive.files import recount
from ckptfs.web.query import Query
from ckptfs.workspace import Workspace

_NEWEST = 2**62
_LARGEST_PAGE = 500
_MOST_LISTED = 2000
_MESSAGES_PER_PAGE = 100
_LONGEST_MESSAGE = 20_000


def status(workspace: Workspace, query: Query) -> object:
    """`brief` leaves out the figures that differ at each call."""
    found = workspace.status()
    if query.flag("brief"):
        found.counters, found.timings = {}, {}
    return asdict(found) | {
        "name": os.path.basename(found.root),
        "checkout": workspace.checkout,
        "pending": len(found.pending),
        "not_kept": found.not_kept[:_MOST_LISTED],
        "max_store_size": WatchedConfig(found.store).current.max_store_size,
        "actors": workspace.actors(),
        "lines": workspace.imported_lines(),
    }


def log(workspace: Workspace, query: Query) -> object:
    before = query.number("before", _NEWEST, _NEWEST)
    return _log(workspace, query, before=before, limit=query.number("limit", 50, _LARGEST_PAGE))


def _log(workspace: Workspace, query: Query, *, before: int, limit: int) -> list[LogEntry]:
    return workspace.log(
        query.path(),
        by=query.optional("by"),
        session=query.optional("session"),
        grep=query.optional("text"),
        line=query.optional("line"),
        before=before,
        limit=limit,
        symbols=0,
    )


def timeline(workspace: Workspace, query: Query) -> object:
    """Return the rows up to the change `top`, or else the newest rows."""
    top, limit = query.number("top", _NEWEST, _NEWEST), query.number("limit", 50, _LARGEST_PAGE)
    if query.optional("line"):
        return _imported(workspace, query, top, limit)
    page = workspace.timeline(
        [path] if (path := query.path()) else [],
        by=query.optional("by"),
        session=query.optional("session"),
        grep=query.optional("text"),
        destructive=query.optional("only") == "destructive",
        before=None if top == _NEWEST else f"{top + 1}.0",
        limit=limit,
    )
    recount(workspace, page.rows)
    head = None if top == _NEWEST else workspace.locate("now").change
    return {"rows": page.rows, "more": page.next is not None, "head": head}


def _imported(workspace: Workspace, query: Query, top: int, limit: int) -> object:
    """Only an imported line's checkpoints are known, so their numbers stand in for changes."""
    entries = _log(workspace, query, before=top + 1, limit=limit + 1)
    rows = list(map(Row.of_entry, entries[:limit]))
    [newest] = workspace.log(line=query.text("line"), before=_NEWEST, limit=1, symbols=0)
    return {"rows": rows, "more": len(entries) > limit, "head": newest.id}


def conversation(workspace: Workspace, query: Query) -> object:
    """Return the last messages, or those before the index `before`."""
    talk = workspace.conversation(query.text("ref"))
    talk.messages = talk.messages[: query.number("before", _NEWEST, _NEWEST)][-_MESSAGES_PER_PAGE:]
    for message in talk.messages:
        if (more := len(message.content) - _LONGEST_MESSAGE) > 0:
            message.content = f"{message.content[:_LONGEST_MESSAGE]}\n… {more:,} more characters"
    return talk


def history(workspace: Workspace, query: Query) -> object:
    """List a file's versions.

    With `of`, it is the file that had the path at that REF, and `shown` marks its version then.
    """
    then = query.optional("of")
    versions = workspace.history(query.file(), at=then)
    last = workspace.locate(then).change if then else _NEWEST
    shown = next((v for v in versions if not then or workspace.locate(v.ref).change <= last), None)
    return [asdict(version) | {"shown": version is shown} for version in versions]


def deleted(workspace: Workspace, query: Query) -> object:
    found = workspace.history(
        query.path(), deleted=True, all=query.flag("all"), folders=True, limit=_MOST_LISTED + 1
    )
    return {"files": found[:_MOST_LISTED], "more": len(found) > _MOST_LISTED}


def settings(workspace: Workspace, query: Query) -> object:
    return workspace.settings()
