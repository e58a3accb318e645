"""Two versions of one file, made ready to show."""

import os

from starlette.responses import Response

from ckptfs import lines
from ckptfs.errors import BadInput
from ckptfs.interactive.files import Side, sides
from ckptfs.libgit import pygit2
from ckptfs.web.colouring import Colourer
from ckptfs.web.query import Query
from ckptfs.workspace import Workspace

LARGEST_TEXT = 8 * 1024**2
LARGEST_IMAGE = 32 * 1024**2
_LARGEST_COLOURED = 2 * 1024**2
# Not SVG, which can hold scripts: it is shown as text.
_IMAGE_TYPES = {
    f".{kind}": f"image/{kind}" for kind in ("png", "jpeg", "gif", "webp", "avif", "bmp")
}
_IMAGE_TYPES |= {".jpg": "image/jpeg", ".ico": "image/x-icon"}


def _sides(workspace: Workspace, query: Query, limit: int) -> tuple[Side, Side]:
    """Return a file before and after a selection's own edits, or at the REFs `from` and `to`.

    A side has one byte more than the limit, if the file is longer.
    """
    path, selection = query.file(), query.selection()
    if "turn" in selection or "command" in selection:
        return sides(workspace, selection, path, query.optional("change") or "", limit + 1)
    before = _side_at(workspace, query.path("old_path") or path, query.optional("from"), limit)
    return before, _side_at(workspace, path, query.optional("to"), limit)


def _side_at(workspace: Workspace, path: str, ref: str | None, limit: int) -> Side:
    if ref is None:
        return Side()
    entries = workspace.files(path, ref)
    if [entry.path for entry in entries] != [os.path.normpath(path)]:
        return Side(type="directory")
    return Side(workspace.read(path, ref, length=limit + 1), entries[0].type, entries[0].mode)


def _image_type(path: str) -> str | None:
    return _IMAGE_TYPES.get(os.path.splitext(path)[1].lower())


def diff(workspace: Workspace, query: Query) -> object:
    old, new = _sides(workspace, query, LARGEST_TEXT)
    types = {old.type, new.type} - {None}
    if types == {"directory"}:
        found: dict[str, object] = {"kind": "folder"}
    elif "link" not in types and _image_type(query.file()):
        found = {"kind": "image"}
    else:
        found = _text_diff(old.data, new.data)
    return found | {"link": "link" in types, "modes": [old.mode, new.mode]}


def _text_diff(before: bytes, after: bytes) -> dict[str, object]:
    """Return both texts, and each edit as [old start, old count, new start, new count], from 0."""
    # A side that was cut at the limit is cut to whole units of UTF-16 too.
    old, new = lines.as_text(before[:LARGEST_TEXT]), lines.as_text(after[:LARGEST_TEXT])
    if old is not None and new is not None and max(len(before), len(after)) > LARGEST_TEXT:
        return {"kind": "large", "limit": LARGEST_TEXT}
    if old is None or new is None or (old == new and before != after):
        return {"kind": "binary"}
    flags = pygit2.enums.DiffOption.FORCE_TEXT | pygit2.enums.DiffOption.INDENT_HEURISTIC
    patch = pygit2.Patch.create_from(old, new, flag=flags, context_lines=0)
    edits = [
        (*_span(hunk.old_start, hunk.old_lines), *_span(hunk.new_start, hunk.new_lines))
        for hunk in patch.hunks
    ]
    return {"kind": "text", "old": _text(old), "new": _text(new), "edits": edits}


def _span(start: int, count: int) -> tuple[int, int]:
    """A hunk's empty side names the line before it."""
    return start - 1 if count else start, count


def _text(data: bytes) -> str:
    """The page spells out each byte that is not UTF-8."""
    return data.decode(errors="surrogateescape")


def syntax(colourer: Colourer, workspace: Workspace, query: Query) -> object:
    texts = [side.data for side in _sides(workspace, query, _LARGEST_COLOURED)]
    if max(map(len, texts)) > _LARGEST_COLOURED:
        return [[], []]
    decoded = [_text(lines.as_text(data) or b"") for data in texts]
    spans = colourer.colour(os.path.basename(query.file()), decoded)
    return Response(spans, media_type="application/json")


def image(workspace: Workspace, query: Query) -> object:
    path = query.file()
    if not (media_type := _image_type(path)):
        raise BadInput(f"{path} is not a kind of image that is shown.")
    if side := query.optional("side"):
        data = _sides(workspace, query, LARGEST_IMAGE)[side == "new"].data
    else:
        data = workspace.read(path, query.text("ref"), length=LARGEST_IMAGE + 1)
    if len(data) > LARGEST_IMAGE:
        raise BadInput(f"{path} is too large to show.")
    return Response(data, media_type=media_type)
