"""Finding a file's hunks in the text that the editor shows, which may not be the stored one."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from ckptfs import lines
from ckptfs.workspace import Workspace


class Place(Struct):
    """Lines are those of the editor's text, counted from 0."""

    line: int
    """Where the hunk starts, or would."""
    is_shown: bool
    """Whether the text has all that the hunk wrote, and none of what it removed."""
    written: list[int] = []


def place(
    workspace: Workspace, path: str, ref: str, hunks: list[dict[str, Any]], unsaved: str | None
) -> list[Place]:
    """Place the hunks that a file had at `ref` in its `unsaved` text, or else in the file."""
    with workspace.as_stored():
        stored = _comparable(workspace.read(path, ref))
    shown = (unsaved or "").encode(errors="replace")
    if unsaved is None:
        with suppress(OSError):
            shown = Path(workspace.root, path).read_bytes()
    shown = _comparable(shown)
    positions, text = lines.kept_lines(shown, stored), lines.split(shown)
    return [_place(hunk, positions, text) for hunk in hunks]


def _comparable(data: bytes) -> bytes:
    return lines.comparable((lines.as_text(data) or b"").decode(errors="replace").encode())


def _place(hunk: dict[str, Any], positions: list[int], text: lines.Lines) -> Place:
    """`positions` gives each stored line's place in `text`, or -1 if it is not there."""

    def first_found(numbers: range, default: int) -> int:
        return next((positions[n] for n in numbers if positions[n] >= 0), default)

    start = min(hunk["start"] - 1, len(positions))
    end = start + hunk["lines"]
    top = first_found(range(start - 1, -1, -1), -1) + 1
    bottom = first_found(range(end, len(positions)), len(text))
    written = positions[start:end]
    patch = lines.split(lines.comparable(hunk["patch"].encode()))
    removed = {line[1:] for line in patch if line.startswith(b"-")}
    others = set(range(top, bottom)).difference(written)
    if -1 in written or any(text[n] in removed for n in others):
        return Place(top, is_shown=False)
    return Place(written[0] if written else top, is_shown=True, written=written)
