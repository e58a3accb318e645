"""A file's unreviewed edits as the hunks that a person keeps or undoes."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property

import msgspec
from msgspec import Struct

from ckptfs import lines
from ckptfs.edits.formatting import has_word, key_of
from ckptfs.edits.generated import is_generated
from ckptfs.edits.hunks import TextHunk
from ckptfs.edits.line import joined
from ckptfs.edits.reversing import without_marks
from ckptfs.edits.tracked_file import TrackedFile, bytes_of
from ckptfs.lines import Lines
from ckptfs.model import ChangeKind, Entry
from ckptfs.store.reviews import Credits, Mode, Moved, Replaced
from ckptfs.wording import plural

_CONTEXT = 3
_PATH_DIGITS, _OWN_DIGITS = 3, 7


class HunkTurn(Struct):
    actor: str
    turn: int | None
    prompt: str
    row: str | None = None
    """The id of its row in the log: the turn's, or else the command's."""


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
    """A unified hunk; or one line of words, where lines are folded or there are none to show."""
    turns: list[HunkTurn] = []
    """Every turn that had a part in it, oldest first."""
    row: str | None = None
    """The id of the last row of the log that had a part in it."""
    comments: list[str] = []
    """The person's comments that its agent has not yet been given, oldest first."""


class FileReview(Struct):
    path: str
    change: ChangeKind
    old_path: str | None
    hunks: list[Hunk]


def id_prefix(path: bytes) -> str:
    """The ids of a file's hunks start alike, so that one is found without making all others."""
    return hashlib.blake2b(path).hexdigest()[:_PATH_DIGITS]


class Item:
    """What one hunk of the review stands for: one mark on the file, or some hunks of its text."""

    def __init__(
        self,
        file: TrackedFile,
        mark: Replaced | Moved | Mode | None,
        in_text: Sequence[TextHunk] = (),
        folded_as: str = "",
    ) -> None:
        self.file, self.mark, self.in_text, self._folded_as = file, mark, in_text, folded_as

    @property
    def by(self) -> Credits:
        if self.mark and self.mark is self.file.replaced:
            return self.file.credits()
        return self.mark.by if self.mark else joined(*(hunk.by for hunk in self.in_text))

    @cached_property
    def id(self) -> str:
        mark, entry = self.mark, self.file.entry
        what: object = mark.was if isinstance(mark, Moved | Mode) else entry and entry.content
        if mark and mark is self.file.displaced:
            what = "displaced"
        elif mark is None:
            what = [(h.number, h.old_text, h.new_text) for h in self.in_text]
        data = msgspec.msgpack.encode([self.file.path, (mark or self).by[-1].change, what])
        return id_prefix(self.file.path) + hashlib.blake2b(data).hexdigest()[:_OWN_DIGITS]

    def shown(self) -> tuple[int, int, str]:
        """A hunk's `start`, `lines` and `patch`."""
        file, mark = self.file, self.mark
        if isinstance(mark, Moved):
            return 1, 0, f"Renamed from {_decode(mark.was)} to {_decode(file.path)}\n"
        if isinstance(mark, Mode):
            return 1, 0, f"Mode changed from {mark.was & 0o7777:o} to {mark.now & 0o7777:o}\n"
        if mark and mark is file.displaced:
            old = lines.split(file.contents.text(without_marks(file, mark.was)) or b"")
            is_shown = old and not is_generated(file.path, old)
            return 1, 0, _unified(0, old, [], []) if is_shown else "Another file had this name\n"
        if mark:
            return self._whole(mark)
        first = self.in_text[0]
        if not self._folded_as:
            patch = _unified(first.start, first.old_text, first.new_text, file.text.text)
            return first.start + 1, len(first.new), patch
        added = sum(len(hunk.new) for hunk in self.in_text)
        removed = sum(len(hunk.old) for hunk in self.in_text)
        places = plural(len(self.in_text), "place")
        words = f"{self._folded_as} in {places}, +{added:,} -{removed:,} lines, not shown\n"
        return first.start + 1, len(first.new), words

    def _whole(self, mark: Replaced) -> tuple[int, int, str]:
        file = self.file
        text = file.text.text if file.is_text else []
        old = lines.split(file.contents.text(undone([self])[1]) or b"")
        is_shown = (file.entry is None and old) or (mark.was is None and text)
        if is_shown and not is_generated(file.path, old or text):
            return 1, len(text), _unified(0, old, text, text)
        entry = file.entry or mark.was
        assert entry
        noun = "Link" if entry.is_symlink else "File" if entry.size else "Empty file"
        size = f", {entry.size:,} bytes, not shown" if noun == "File" else ""
        return 1, len(text), f"{noun} {kind_of(file)}{size}\n"


def items_of(file: TrackedFile) -> list[Item]:
    """All reformatting of a file is one item, and so are all changes to a generated file."""
    found = [Item(file, file.displaced)] if file.displaced else []
    if file.replaced:
        return [*found, Item(file, file.replaced, file.hunks())]
    found += [Item(file, mark) for mark in (file.moved, file.mode) if mark]
    in_text = file.hunks()
    if in_text and is_generated(file.path, file.text.text):
        return [*found, Item(file, None, in_text, "Generated file changed")]
    found += [Item(file, None, [hunk]) for hunk in in_text if not hunk.is_layout]
    layout = [hunk for hunk in in_text if hunk.is_layout]
    return [*found, Item(file, None, layout, "Reformatted")] if layout else found


def kind_of(file: TrackedFile) -> ChangeKind:
    if file.entry is None:
        return ChangeKind.DELETED
    if file.replaced and file.replaced.was is None:
        return ChangeKind.ADDED
    return ChangeKind.RENAMED if file.moved else ChangeKind.MODIFIED


def old_path_of(file: TrackedFile) -> bytes | None:
    return file.moved.was if file.moved and kind_of(file) is not ChangeKind.ADDED else None


def _decode(text: bytes) -> str:
    return text.decode(errors="replace")


def _unified(start: int, old: Lines, new: Lines, text: Lines) -> str:
    """From the file with only this hunk undone, to the file."""
    first, end = max(start - _CONTEXT, 0), start + len(new)
    before, after = text[first:start], text[end : end + _CONTEXT]

    def span(own: Lines) -> bytes:
        count = len(before) + len(own) + len(after)
        return b"%d,%d" % (first + bool(count), count)

    def body() -> Iterator[bytes]:
        for sign, some in ((b" ", before), (b"-", old), (b"+", new), (b" ", after)):
            for line in some:
                yield sign + line
                if not line.endswith(b"\n"):
                    yield b"\n\\ No newline at end of file\n"

    return _decode(b"@@ -%s +%s @@\n%s" % (span(old), span(new), b"".join(body())))


def keep(items: Sequence[Item]) -> None:
    """Settle these items of one file."""
    file, marks = items[0].file, [item.mark for item in items]
    if file.displaced and file.displaced in marks:
        file.displacement = None
    if file.replaced and file.replaced in marks:
        file.keep_whole()
        return
    file.text.keep(line for item in items for hunk in item.in_text for line in hunk.lines)
    if file.moved and file.moved in marks:
        file.moves = None
    if file.mode and file.mode in marks:
        file.modes = None


def with_other_ends(items: Sequence[Item]) -> list[Item]:
    """Add the items without which these cannot be undone, or would lose lines that only moved."""
    file, chosen = items[0].file, {item.id for item in items}
    lines_moved = (line for item in items for hunk in item.in_text for line in hunk.new)
    moved = {key_of(line.text) for line in lines_moved if line.returned_by and has_word(line.text)}
    frees_the_name = file.displaced and any(item.mark is file.displaced for item in items)
    if not (moved or frees_the_name):
        return list(items)
    return [
        item
        for item in items_of(file)
        if item.id in chosen
        or (frees_the_name and item.mark and item.mark in (file.moved, file.replaced))
        or any(key_of(line.text) in moved for hunk in item.in_text for line in hunk.old)
    ]


def undone(items: Sequence[Item]) -> tuple[bytes, Entry | None]:
    """The path and entry of the one file that these items are of, without them."""
    file, marks = items[0].file, [item.mark for item in items]
    entry = file.replaced.was if file.replaced else file.entry
    if entry is None:
        return file.path, None
    if file.replaced and bytes_of(entry) != bytes_of(file.text_entry):
        entry = without_marks(file, entry) or entry
    else:
        chosen = (hunk for item in items for hunk in item.in_text)
        entry = file.without(sorted(chosen, key=lambda hunk: (hunk.start, hunk.end)), entry)
    if file.mode and (file.replaced or file.mode in marks):
        entry = entry._replace(mode=file.mode.was)
    goes_back = file.moved and (file.replaced or file.moved in marks)
    return file.moved.was if file.moved and goes_back else file.path, entry
