"""File changes as a patch in git's format."""

import hashlib
import re
import stat
import zlib
from base64 import b85encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from string import ascii_lowercase, ascii_uppercase
from typing import TYPE_CHECKING, NamedTuple

from ckptfs import lines
from ckptfs.edits.files import FileChange
from ckptfs.model import Entry

if TYPE_CHECKING:
    from ckptfs.libgit import pygit2

LARGEST_TEXT = 64 * 1024**2
_SHORT_ID = 12
_SNIFFED_BYTES = 8000
_LENGTH_LETTERS = (ascii_uppercase + ascii_lowercase).encode()
_BYTES_PER_LINE = len(_LENGTH_LETTERS)
# Unquoted, a space before a slash would keep git from finding where the first name ends.
_NEEDS_QUOTING = re.compile(rb'[\x00-\x1f"\\\x7f]| (?=/)')

Blocks = Callable[[Entry], Iterable[bytes]]


class _Side(NamedTuple):
    """A file before or after a change. Without an entry, it does not exist."""

    path: bytes
    entry: Entry | None
    bytes_of: Blocks

    def blocks(self) -> Iterator[bytes]:
        if self.entry and self.entry.content:
            yield from self.bytes_of(self.entry)

    @property
    def size(self) -> int:
        return self.entry.size if self.entry else 0

    @property
    def mode(self) -> bytes:
        if self.entry is None:
            return b""
        if self.entry.is_symlink:
            return b"120000"
        return b"100755" if self.entry.mode & stat.S_IXUSR else b"100644"

    @property
    def is_binary(self) -> bool:
        return self.size > LARGEST_TEXT or b"\0" in next(self.blocks(), b"")[:_SNIFFED_BYTES]

    def decoded(self) -> "_Side":
        """Give a UTF-16 file in UTF-8, and any other as it is."""
        if self.size > LARGEST_TEXT or not lines.is_utf16(next(self.blocks(), b"")):
            return self
        text = lines.as_text(b"".join(self.blocks()))
        return self if text is None else self._replace(bytes_of=lambda _: [text])

    def blob_id(self) -> bytes:
        if self.entry is None:
            return b"0" * 40
        digest = hashlib.sha1(b"blob %d\0" % self.size, usedforsecurity=False)
        for block in self.blocks():
            digest.update(block)
        return digest.hexdigest().encode()

    def label(self, prefix: bytes) -> bytes:
        return quote(prefix + self.path) if self.entry else b"/dev/null"


def _sides(blocks: Blocks, change: FileChange) -> tuple[_Side, _Side]:
    before = _Side(change.old_path or change.path, change.old, blocks)
    return before, _Side(change.path, change.new, blocks)


def has_content(change: FileChange) -> bool:
    """A patch cannot express a folder, or a version that is not kept."""
    return all(entry.content for entry in (change.old, change.new) if entry)


def line_counts(blocks: Blocks, change: FileChange) -> tuple[int, int] | None:
    """Count the lines that were added and removed. A file that is not text has no counts."""
    if not has_content(change):
        return None
    before, after = (side.decoded() for side in _sides(blocks, change))
    if before.is_binary or after.is_binary:
        return None
    with _text_patch(before, after) as found:
        _, added, removed = found.line_stats
    return added, removed


def patch(
    blocks: Blocks, changes: Iterable[FileChange], *, binary: bool, decode: bool = False
) -> Iterator[bytes]:
    """Yield pieces that each end a line. Without `binary`, binary files are only named.

    `decode` shows UTF-16 as text, for a reader: git cannot apply such a patch.
    """
    for change in filter(has_content, changes):
        before, after = _sides(blocks, change)
        if change.old and change.new and change.old.is_symlink != change.new.is_symlink:
            yield from _file_patch(before, _Side(before.path, None, blocks), binary, decode)
            yield from _file_patch(_Side(after.path, None, blocks), after, binary, decode)
        else:
            yield from _file_patch(before, after, binary, decode)


def _file_patch(before: _Side, after: _Side, binary: bool, decode: bool) -> Iterator[bytes]:
    header = []
    if before.entry is None:
        header.append(b"new file mode " + after.mode)
    elif after.entry is None:
        header.append(b"deleted file mode " + before.mode)
    elif before.mode != after.mode:
        header += [b"old mode " + before.mode, b"new mode " + after.mode]
    if before.path != after.path:
        header += [b"rename from " + quote(before.path), b"rename to " + quote(after.path)]
    same = before.entry and after.entry and before.entry.content == after.entry.content
    shown = (before.decoded(), after.decoded()) if decode and not same else (before, after)
    is_binary = not same and any(side.is_binary for side in shown)
    if not same:
        mode = b" " + after.mode if before.mode == after.mode else b""
        digits = None if is_binary and binary else _SHORT_ID
        header.append(
            b"index %s..%s%s" % (before.blob_id()[:digits], after.blob_id()[:digits], mode)
        )
    if not header:
        return
    names = (quote(b"a/" + before.path), quote(b"b/" + after.path))
    yield b"\n".join([b"diff --git %s %s" % names, *header, b""])
    if same or before.size == after.size == 0:
        return
    labels = (before.label(b"a/"), after.label(b"b/"))
    if not is_binary:
        with _text_patch(*shown) as found:
            _, start, hunks = found.data.partition(b"\n@@")
        if not start:
            yield b"Only the encodings of %s and %s differ\n" % labels
            return
        # A tab marks where a name with spaces ends.
        yield b"--- %s\n+++ %s\n" % tuple(name + b"\t" if b" " in name else name for name in labels)
        yield b"@@" + hunks
    elif binary:
        yield b"GIT binary patch\n"
        yield from _literal(after)
        yield from _literal(before)
    else:
        yield b"Binary files %s and %s differ\n" % labels


@contextmanager
def _text_patch(before: _Side, after: _Side) -> Iterator["pygit2.Patch"]:
    """A patch points into its two texts without holding them, so this function holds them."""
    texts = [b"".join(side.blocks()) for side in (before, after)]
    from ckptfs.libgit import pygit2

    options = pygit2.enums.DiffOption
    yield pygit2.Patch.create_from(
        texts[0], texts[1], flag=options.FORCE_TEXT | options.INDENT_HEURISTIC
    )


def _literal(side: _Side) -> Iterator[bytes]:
    yield b"literal %d\n" % side.size
    compressor, waiting = zlib.compressobj(1), b""
    for block in side.blocks():
        waiting += compressor.compress(block)
        whole = len(waiting) - len(waiting) % _BYTES_PER_LINE
        yield _base85_lines(waiting[:whole])
        waiting = waiting[whole:]
    yield _base85_lines(waiting + compressor.flush()) + b"\n"


def _base85_lines(data: bytes) -> bytes:
    pieces = (data[at : at + _BYTES_PER_LINE] for at in range(0, len(data), _BYTES_PER_LINE))
    return b"".join(
        b"%c%s\n" % (_LENGTH_LETTERS[len(piece) - 1], b85encode(piece, pad=True))
        for piece in pieces
    )


def quote(path: bytes) -> bytes:
    if not _NEEDS_QUOTING.search(path):
        return path
    return b'"%s"' % _NEEDS_QUOTING.sub(lambda match: b"\\%03o" % match[0][0], path)
