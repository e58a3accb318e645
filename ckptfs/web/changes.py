"""What a checkpoint, a range or a selection changed, and what that means."""

from typing import Any

from msgspec.structs import asdict

from ckptfs.errors import NotFound
from ckptfs.history.results import Located
from ckptfs.interactive import files
from ckptfs.web.query import Query
from ckptfs.workspace import Workspace

_MOST_FILES_DRAWN = 8


def changes(workspace: Workspace, query: Query) -> object:
    """List the changes from `from` to `to`; without `from`, those of the checkpoint `to`."""
    end, given = workspace.locate(query.text("to")), query.optional("from")
    shown = None if given else _checkpoint(workspace, end.ref)
    start = workspace.locate(shown["previous"] if shown else query.text("from"))
    older, newer = sorted((start, end), key=lambda each: each.change)
    return asdict(files.between(workspace, start.ref, end.ref, query.flag("all"))) | {
        "from": start.ref,
        "to": end.ref,
        "checkpoint": shown,
        "ends": [_mark(end), _mark(start)],
        "span": f"{older.earlier or ''}..{newer.later or 'now'}",
    }


def _mark(point: Located) -> dict[str, object]:
    """Place a point in the list. The points of an imported line are placed by checkpoint."""
    _, colon, number = (point.later or "").rpartition(":")
    return {"ref": point.ref, "change": int(number) if colon else point.change}


def work(workspace: Workspace, query: Query) -> object:
    """List what a turn or a command did, and nothing that others did meanwhile."""
    listing = files.of_row(workspace, query.selection(), query.flag("all"))
    if (row := listing.row) is None:
        raise NotFound("No such work is on record.", "Choose a row of the timeline.")
    return asdict(listing) | {"from": row.back_to, "to": row.up_to}


def _checkpoint(workspace: Workspace, ref: str) -> dict[str, Any]:
    """Describe a checkpoint from the log if possible, as `show` parses files and sizes the tree."""
    line, colon, number = ref.rpartition(":")
    if not number.isdigit():
        return asdict(workspace.show(ref)) | {"changes": []}
    entry, *earlier = workspace.log(line=line or None, before=int(number) + 1, limit=2, symbols=0)
    previous = earlier[0].ref if earlier else f"{line}{colon}v0"
    return asdict(entry) | workspace.git_state(ref)._asdict() | {"previous": previous}


def explain(workspace: Workspace, query: Query) -> object:
    start, end = query.optional("from"), query.text("to")
    if selection := query.selection():
        found = workspace.explain(**selection)
    else:
        found = workspace.explain(end) if start is None else workspace.explain(start, end)
    ranked = sorted(found.files, key=lambda file: file.rank)
    changed = [file.path for file in ranked if file.role == "code" and not file.folded]
    links = workspace.importers(changed[:_MOST_FILES_DRAWN], end)
    return asdict(found) | {"links": links}


def gist(workspace: Workspace, query: Query) -> object:
    """Return the details that a row of the timeline loads once it is in view."""
    selection = query.selection()
    listed = files.of_row(workspace, selection).files
    found = workspace.explain(**selection)
    return {
        "symbols": found.summary if found.symbols else "",
        "intent": found.intent.kind if found.files and found.intent.likely else None,
        "confidence": found.intent.confidence,
        "added": sum(file.added or 0 for file in listed),
        "removed": sum(file.removed or 0 for file in listed),
    }
