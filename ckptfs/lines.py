"""Comparing and merging text line by line.

Unlike git's, this merge lets edits to neighbouring lines both stand.
"""

import io
from codecs import BOM_UTF8
from typing import NamedTuple

MAX_TEXT_BYTES = 32 * 1024**2
_OURS, _BETWEEN, _THEIRS = b"<<<<<<< ", b"=======", b">>>>>>> "


class Edit(NamedTuple):
    """The old lines from `start` up to `end` give way to `lines`."""

    start: int
    end: int
    lines: list[bytes]


class MergedText(NamedTuple):
    text: bytes
    conflicts: int
    is_guess: bool = False
    """Whether blocks of edits overlapped, and their lines were paired by position."""
    has_shared_edits: bool = False


def is_text(data: bytes) -> bool:
    return b"\0" not in data


def split(text: bytes) -> list[bytes]:
    """Lines end at a line feed only, and keep it."""
    return io.BytesIO(text).readlines()


def edits(old: bytes, new: bytes) -> list[Edit]:
    from ckptfs.libgit import DiffOption, Patch

    lines = split(new)
    found = []
    flags = DiffOption.FORCE_TEXT | DiffOption.INDENT_HEURISTIC
    for hunk in Patch.create_from(old, new, flag=flags, context_lines=0).hunks:
        start = hunk.old_start - bool(hunk.old_lines)
        first = hunk.new_start - bool(hunk.new_lines)
        found.append(Edit(start, start + hunk.old_lines, lines[first : first + hunk.new_lines]))
    return found


def comparable(text: bytes) -> bytes:
    """The same lines, however they end: git and editors convert endings without writing."""
    if text and not text.endswith(b"\n"):
        text += b"\n"
    return text.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")


def kept_lines(old: bytes, new: bytes) -> list[int]:
    """For each line of `new`, its index in `old`, or -1. Both are `comparable`."""
    found: list[int] = []
    start = 0
    for edit in edits(old, new) if old != new else ():
        found += [*range(start, edit.start), *[-1] * len(edit.lines)]
        start = edit.end
    return [*found, *range(start, old.count(b"\n"))]


def _line_for_line(blocks: list[Edit]) -> list[Edit]:
    """A block that keeps its length is taken to be changed line for line."""
    found = []
    for edit in blocks:
        if edit.end - edit.start == len(edit.lines):
            found += [Edit(n, n + 1, [line]) for n, line in enumerate(edit.lines, edit.start)]
        else:
            found.append(edit)
    return found


def _clash(first: Edit, second: Edit) -> bool:
    """Whether `second`, which starts no earlier, cannot simply follow."""
    same_gap = first.start == first.end == second.start == second.end
    unended = bool(first.lines) and not first.lines[-1].endswith(b"\n")
    return second.start < first.end or same_gap or unended


def applied(base: list[bytes], start: int, end: int, changes: list[Edit]) -> list[bytes]:
    lines = []
    for edit in changes:
        lines += base[start : edit.start] + edit.lines
        start = edit.end
    return lines + base[start:end]


def merge(base: bytes, ours: bytes, theirs: bytes, label: bytes) -> MergedText:
    """Both sides' edits to `base`, with conflict markers where they differ on the same lines.

    With no `label`, our side stands there instead.
    """
    sides = [edits(base, ours), edits(base, theirs)]
    newline = b"\r\n" if b"\r\n" in ours else b"\n"
    merged = _combine(split(base), sides, label, newline)
    if merged.conflicts:
        finer = _combine(split(base), list(map(_line_for_line, sides)), label, newline)
        return merged if finer.conflicts else finer._replace(is_guess=True)
    return merged


def _combine(
    lines: list[bytes], sides: list[list[Edit]], label: bytes, newline: bytes
) -> MergedText:
    both = [(edit, side) for side, own in enumerate(sides) for edit in own]
    groups: list[tuple[list[Edit], list[Edit]]] = []
    for edit, side in sorted(both):
        others = groups[-1][1 - side] if groups else []
        if not (others and _clash(others[-1], edit)):
            groups.append(([], []))
        groups[-1][side].append(edit)
    merged, conflicts, is_shared = [], 0, False
    for mine, other in groups:
        if not (mine and other):
            merged += mine + other
            continue
        start, end = min(mine[0].start, other[0].start), max(mine[-1].end, other[-1].end)
        kept, wanted = applied(lines, start, end, mine), applied(lines, start, end, other)
        is_shared |= kept == wanted
        if kept != wanted and (both_ways := _across_endings(lines[start:end], kept, wanted)):
            kept = split(both_ways.text)
        elif kept != wanted:
            conflicts += 1
            marked = [_OURS + b"now", *kept, _BETWEEN, *wanted, _THEIRS + label]
            if label:
                kept = [line if line.endswith(b"\n") else line + newline for line in marked]
        merged.append(Edit(start, end, kept))
    text = b"".join(applied(lines, 0, len(lines), merged))
    return MergedText(text, conflicts, has_shared_edits=is_shared)


def _across_endings(*versions: list[bytes]) -> MergedText | None:
    """The merge of base, ours and theirs, if only a change of line endings was in its way."""
    base, ours, theirs = (
        {line.endswith(b"\r\n") for line in lines if line.endswith(b"\n")} for lines in versions
    )
    changed = [side for side in (ours, theirs) if side and side != base]
    if not changed or len(crlf := set.union(*changed)) > 1:
        return None
    plain = [b"".join(lines).replace(b"\r\n", b"\n") for lines in versions]
    if plain == [b"".join(lines) for lines in versions]:
        return None
    merged = merge(plain[0], plain[1], plain[2], b"")
    text = merged.text.replace(b"\n", b"\r\n") if True in crlf else merged.text
    return None if merged.conflicts else merged._replace(text=text)


def conflict_lines(ours: bytes, merged: bytes) -> list[int]:
    """The lines of `ours`, counted from 1, at which `merged` opens a conflict."""
    opening = _OURS + b"now"
    return [
        edit.start + 1
        for edit in edits(ours, merged)
        if any(line.startswith(opening) for line in edit.lines)
    ]
