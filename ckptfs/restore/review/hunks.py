"""A file's unreviewed edits as hunks, and the file with some of them undone."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ckptfs import lines
from ckptfs.errors import Refused
from ckptfs.model import ChangeKind, Entry
from ckptfs.restore.review import blocks
from ckptfs.restore.review.blocks import Lines
from ckptfs.restore.review.files import Reader
from ckptfs.store.contents import Contents
from ckptfs.store.reviews import Block, Mode, Moved, Origins, Pending, Replaced

_CONTEXT = 3
_ID_BYTES = 5


class Hunk(Struct):
    id: str
    """Holds for as long as its lines stay as they are, wherever they move."""
    actor: str
    turn: int | None
    prompt: str
    start: int
    """Counted from 1, in the file as it is now. For a removal, the line that follows it."""
    lines: int
    patch: str
    """A unified hunk; or one line of words for a rename, a mode or a binary file."""


class FileReview(Struct):
    path: str
    change: ChangeKind
    old_path: str | None
    hunks: list[Hunk]


class Part(NamedTuple):
    """What one hunk stands for."""

    path: bytes
    pending: Pending
    edit: Block | Replaced | Moved | Mode

    @property
    def by(self) -> Origins:
        if not isinstance(self.edit, Replaced):
            return self.edit.by
        others = (*self.pending.blocks, self.pending.moved, self.pending.mode)
        return blocks.joined(self.edit.by, *(each.by for each in others if each))

    @property
    def id(self) -> str:
        edit, entry = self.edit, self.pending.entry
        what: object = edit.was if isinstance(edit, Moved | Mode) else entry and entry.content
        if isinstance(edit, Block):
            what = edit.mark, edit.old, edit.new
        data = msgspec.msgpack.encode([self.path, edit.by[-1].change, what])
        return hashlib.blake2b(data, digest_size=_ID_BYTES).hexdigest()


def parts_of(path: bytes, pending: Pending) -> list[Part]:
    edits = (pending.moved, pending.mode, *pending.blocks)
    return [
        Part(path, pending, e) for e in ([pending.replaced] if pending.replaced else edits) if e
    ]


def kind_of(pending: Pending) -> ChangeKind:
    if pending.entry is None:
        return ChangeKind.DELETED
    if pending.replaced and pending.replaced.was is None:
        return ChangeKind.ADDED
    return ChangeKind.RENAMED if pending.moved else ChangeKind.MODIFIED


def shown(part: Part, read: Reader) -> tuple[int, int, str]:
    """A hunk's `start`, `lines` and `patch`."""
    path, pending, edit = part
    if isinstance(edit, Moved):
        return 1, 0, f"Renamed from {_decode(edit.was)} to {_decode(path)}\n"
    if isinstance(edit, Mode):
        assert pending.entry
        return 1, 0, f"Mode changed from {edit.was & 0o7777:o} to {pending.entry.mode & 0o7777:o}\n"
    text = read(pending.entry)
    if isinstance(edit, Block):
        return edit.start + 1, len(edit.new), _unified(edit, text or [])
    old = read(edit.was)
    if (pending.entry is None and old) or (edit.was is None and text):
        old = lines.split(blocks.without(old, pending.blocks)) if old else []
        return 1, len(text or ()), _unified(Block(0, old, text or [], (), 0), text or [])
    entry = pending.entry or edit.was
    assert entry
    noun = "Link" if entry.is_symlink else "File" if entry.size else "Empty file"
    size = f", {entry.size:,} bytes, not shown" * (noun == "File")
    return 1, len(text or ()), f"{noun} {kind_of(pending)}{size}\n"


def _decode(text: bytes) -> str:
    return text.decode(errors="replace")


def _unified(block: Block, text: Lines) -> str:
    """From the file with only this block undone, to the file."""
    first = max(block.start - _CONTEXT, 0)
    before, after = text[first : block.start], text[block.end : block.end + _CONTEXT]

    def span(own: Lines) -> bytes:
        count = len(before) + len(own) + len(after)
        return b"%d,%d" % (first + bool(count), count)

    def body() -> Iterator[bytes]:
        for sign, some in ((b" ", before), (b"-", block.old), (b"+", block.new), (b" ", after)):
            for line in some:
                yield sign + line + b"\n\\ No newline at end of file\n" * (line[-1:] != b"\n")

    return _decode(b"@@ -%s +%s @@\n%s" % (span(block.old), span(block.new), b"".join(body())))


def left_by(parts: Sequence[Part]) -> Pending:
    """What else is to review in the one file that these are of."""
    pending, edits = parts[0].pending, [part.edit for part in parts]
    if pending.replaced:
        return Pending(pending.entry)
    taken = set(map(id, edits))
    return replace(
        pending,
        blocks=tuple(block for block in pending.blocks if id(block) not in taken),
        moved=None if id(pending.moved) in taken else pending.moved,
        mode=None if id(pending.mode) in taken else pending.mode,
    )


def undone(parts: Sequence[Part], read: Reader, contents: Contents) -> tuple[bytes, Entry | None]:
    """The path and entry of the one file that these are of, without them."""
    path, pending, _ = parts[0]
    left = left_by(parts)
    entry = pending.replaced.was if pending.replaced else pending.entry
    if entry is None:
        return path, None
    staying = set(map(id, left.blocks))
    if chosen := [block for block in pending.blocks if id(block) not in staying]:
        if (text := read(entry)) is None:
            raise dropped(path)
        data = blocks.without(text, chosen)
        entry = entry._replace(size=len(data), content=contents.add(data))
    if pending.mode and not left.mode:
        entry = entry._replace(mode=pending.mode.was)
    return pending.moved.was if pending.moved and not left.moved else path, entry


def dropped(path: bytes) -> Refused:
    return Refused(
        f"The version of {os.fsdecode(path)} from before that edit is not kept, so it cannot be"
        " undone. Nothing was changed.",
        "Keep it, or look for another version with `ckptfs history PATH`.",
    )
