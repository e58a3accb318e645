"""Comparing and merging text line by line.

Unlike git's, this merge lets edits to neighbouring lines both stand.
"""

import io
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from typing import NamedTuple

MAX_TEXT_BYTES = 32 * 1024**2
CONFLICT_START, CONFLICT_DIVIDER, CONFLICT_END = b"<<<<<<< ", b"=======", b">>>>>>> "
CONFLICT = "both sides changed these lines"
_UTF16 = {BOM_UTF16_LE: "utf-16-le", BOM_UTF16_BE: "utf-16-be"}

Lines = list[bytes]


class Edit(NamedTuple):
    """The old lines from `start` up to `end` give way to `lines`."""

    start: int
    end: int
    lines: list[bytes]


class MergedText(NamedTuple):
    text: bytes
    conflicts: int


def is_text(data: bytes) -> bool:
    return b"\0" not in data


def is_utf16(start: bytes) -> bool:
    """Whether a file that starts so has to be read whole, and given to `as_text`."""
    return start[:2] in _UTF16


def as_text(data: bytes) -> bytes | None:
    """A file's bytes in a form that can be split into lines, or None if they are not text.

    UTF-16 with a byte order mark is given as UTF-8.
    """
    if encoding := _UTF16.get(data[:2]):
        try:
            data = data[2:].decode(encoding).encode()
        except UnicodeDecodeError:
            return None
    return data if is_text(data) else None


def encoded_like(model: bytes, text: bytes) -> bytes:
    """The reverse of `as_text`, for a file that starts as `model` does."""
    encoding = _UTF16.get(model[:2])
    return model[:2] + text.decode(errors="replace").encode(encoding) if encoding else text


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
    return second.start < first.end or same_gap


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
    if not all(text.endswith(b"\n") for text in (base, ours, theirs) if text):
        return _with_last_line_ended(base, ours, theirs, label)
    sides = [edits(base, ours), edits(base, theirs)]
    newline = b"\r\n" if b"\r\n" in ours else b"\n"
    merged = _combine(split(base), sides, label, newline)
    if merged.conflicts:
        finer = _combine(split(base), list(map(_line_for_line, sides)), label, newline)
        return merged if finer.conflicts else finer
    return merged


def _with_last_line_ended(base: bytes, ours: bytes, theirs: bytes, label: bytes) -> MergedText:
    """Whether the last line has an end is merged apart from what the lines say."""
    ending = b"\r\n" if b"\r\n" in ours else b"\n"
    was, mine, other = (text.endswith(b"\n") or not text for text in (base, ours, theirs))
    text, conflicts = merge(
        base if was else base + ending,
        ours if mine else ours + ending,
        theirs if other else theirs + ending,
        label,
    )
    is_ended = other if mine == was else mine
    return MergedText(text if is_ended or conflicts else text.removesuffix(ending), conflicts)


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
    merged, conflicts = [], 0
    for mine, other in groups:
        if not (mine and other):
            merged += mine + other
            continue
        start, end = min(mine[0].start, other[0].start), max(mine[-1].end, other[-1].end)
        kept, wanted = applied(lines, start, end, mine), applied(lines, start, end, other)
        if kept != wanted and (both_ways := _across_endings(lines[start:end], kept, wanted)):
            kept = split(both_ways.text)
        elif kept != wanted:
            conflicts += 1
            kept = marked(kept, wanted, label, [newline]) if label else kept
        merged.append(Edit(start, end, kept))
    text = b"".join(applied(lines, 0, len(lines), merged))
    return MergedText(text, conflicts)


def marked(ours: Lines, theirs: Lines, label: bytes, text: Lines) -> Lines:
    """Two sides between conflict markers, whose lines end as those of `text` do."""
    newline = b"\r\n" if text and text[0].endswith(b"\r\n") else b"\n"
    both = [CONFLICT_START + b"now", *ours, CONFLICT_DIVIDER, *theirs, CONFLICT_END + label]
    return [line if line.endswith(b"\n") else line + newline for line in both]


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
    opening = CONFLICT_START + b"now"
    return [
        edit.start + 1
        for edit in edits(ours, merged)
        if any(line.startswith(opening) for line in edit.lines)
    ]
