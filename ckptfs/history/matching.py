"""Finding the lines of stored content that have a text, reading each chunk once."""

import re
import warnings
from collections.abc import Callable, Collection
from functools import cache, lru_cache
from typing import NamedTuple

from ckptfs import lines
from ckptfs.errors import BadInput, Damaged
from ckptfs.lines import comparable
from ckptfs.store import scanning
from ckptfs.store.content import Piece
from ckptfs.store.store import Store

LONGEST_PATTERN = 10_000
LONGEST_LINE = 1000
"""Of a longer line, only the part around the match is given."""
_BULK_FROM = 500
"""Fewer contents are looked up one by one, which spares a pass over the index of chunks."""
# Over a whole file, these could miss a line that they match alone, or take far longer.
_NEEDS_ONE_LINE = re.compile(r"\\[AZDSWsn]|\(\?|\[\^|[*+?}]\+")

Match = tuple[int, str]
"""A line's index and its text."""


class _Chunk(NamedTuple):
    """A chunk starts and ends in the middle of a line."""

    head: bytes
    """The bytes up to and with the first line feed. They are empty if there is none."""
    matches: list[Match]
    """The matches in the whole lines between `head` and `tail`."""
    line_feeds: int
    tail: bytes


class Matcher:
    def __init__(self, store: Store, text: str, *, regex: bool, ignore_case: bool) -> None:
        self._store = store
        self._pattern = _compile(text, regex, ignore_case)
        self._ignore_case = ignore_case
        is_plain = not regex and (text.isascii() or not ignore_case)
        needle = text.encode(errors="surrogateescape") if is_plain else b""
        self._needle = needle.lower() if ignore_case else needle
        """All matching bytes contain the needle, so most need not be split into lines."""
        self._can_span_lines = not (regex and _NEEDS_ONE_LINE.search(text))
        self._chunk = cache(self._read_chunk)
        self._bytes_of = lru_cache(1)(store.packs.get)
        self._starts_utf16 = cache(lambda chunk: lines.is_utf16(self._bytes_of(chunk)))

    def scan(
        self, digests: Collection[bytes], on_damage: Callable[[bytes], None] | None
    ) -> dict[bytes, list[Match]]:
        """Return the matches of each content that has any. Binary content has none."""
        found = {}
        if len(digests) >= _BULK_FROM:
            for digest, data in scanning.read_short(self._store, digests):
                found[digest] = self._in_lines(lines.as_text(data) or b"")
        for digest in (each for each in digests if each not in found):
            try:
                found[digest] = self._in_content(digest)
            except Damaged:
                if on_damage is None:
                    raise
                on_damage(digest)
        return {digest: matches for digest, matches in found.items() if matches}

    def _in_content(self, digest: bytes) -> list[Match]:
        pieces = self._store.content.pieces(digest)
        if not (pieces and self._starts_utf16(pieces[0].hash)):
            return self._in_pieces(pieces)
        if sum(piece.size for piece in pieces) > lines.MAX_TEXT_BYTES:
            return []
        return self._in_lines(lines.as_text(self._store.content.read(digest)) or b"")

    def _in_pieces(self, pieces: list[Piece]) -> list[Match]:
        found: list[Match] = []
        unended: list[bytes] = []
        number = 0
        for piece in pieces:
            if (chunk := self._chunk(piece.hash)) is None:
                return []
            if chunk.head:
                found += self._in_lines(b"".join([*unended, chunk.head]), number)
                found += [(number + index, text) for index, text in chunk.matches]
                number += chunk.line_feeds
                unended = []
            unended.append(chunk.tail)
        return found + self._in_lines(b"".join(unended), number)

    def _read_chunk(self, digest: bytes) -> _Chunk | None:
        data = self._bytes_of(digest)
        if not lines.is_text(data):
            return None
        start, end = data.find(b"\n") + 1, data.rfind(b"\n") + 1
        matches = self._in_lines(data[start:end], 1)
        return _Chunk(data[:start], matches, data.count(b"\n"), data[end:])

    def _in_lines(self, data: bytes, first: int = 0) -> list[Match]:
        may_match = data and self._needle in (data.lower() if self._ignore_case else data)
        if not (may_match and lines.is_text(data)):
            return []
        text = comparable(data).removesuffix(b"\n").decode(errors="surrogateescape")
        if self._can_span_lines and not self._pattern.search(text):
            return []
        each_line = text.split("\n")
        matches = enumerate(map(self._pattern.search, each_line), first)
        return [(number, _excerpt(match)) for number, match in matches if match]


def _excerpt(match: re.Match[str]) -> str:
    start = max(min(match.start() - LONGEST_LINE // 20, len(match.string) - LONGEST_LINE), 0)
    end = start + LONGEST_LINE
    text = match.string[start:end].encode(errors="surrogateescape").decode(errors="replace")
    if start > 0:
        text = f"…{text}"
    return f"{text}…" if end < len(match.string) else text


def _compile(text: str, regex: bool, ignore_case: bool) -> re.Pattern[str]:
    if not text or "\n" in text or len(text) > LONGEST_PATTERN:
        raise BadInput(
            f"The text to find must be one line, of 1 to {LONGEST_PATTERN:,} characters.",
            "Search for a part of it.",
        )
    try:
        # Python only warns about [[:digit:]], and then matches something else.
        with warnings.catch_warnings(action="error", category=FutureWarning):
            flags = re.M | re.I if ignore_case else re.M
            return re.compile(text if regex else re.escape(text), flags)
    except (re.error, FutureWarning, OverflowError, RecursionError) as error:
        raise BadInput(
            f"{text[:200]!r} is not a regular expression: {error}.",
            r"The syntax is Python's, as in \d for [[:digit:]]. Leave out -E to find it as it is.",
        ) from None
