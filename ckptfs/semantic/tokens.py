"""Code as tokens that layout, comments, quote style and optional punctuation do not change."""

import re
from bisect import bisect_left
from collections.abc import Iterable

from xxhash import xxh3_64_intdigest

from ckptfs.semantic.languages import LANGUAGES
from ckptfs.semantic.structure import Structure

BLOCK_END, COMMENT, LAYOUT, STRING = range(4)
"""The kinds of `Structure.marks`."""

_DEDENT = b"\x03"
_TOKEN = re.compile(rb"[\w$\x80-\xff]+|\S")
_TRAILING_COMMA = re.compile(rb",(?=\s*[)\]}>])")
_QUOTED = re.compile(rb"""(\w*)("{3}|'{3}|["'])(.*)\2""", re.DOTALL)
_ESCAPED_QUOTE = re.compile(rb"""\\(["'])""")


def tokens(
    data: bytes, structure: Structure, start: int = 0, end: int | None = None
) -> list[bytes]:
    """The tokens in a byte range of the file that `structure` was parsed from."""
    language = LANGUAGES.get(structure.language)
    end = len(data) if end is None else end
    marks = structure.marks
    found: list[bytes] = []
    code, first = b"", start
    for index in range(bisect_left(marks, (start,)), len(marks)):
        mark_start, mark_end, kind = marks[index]
        if mark_end > end:
            break
        if mark_end == first:
            continue
        code += data[start:mark_start] + b" "
        start = mark_end
        if kind == BLOCK_END:
            code += _DEDENT
        elif kind == STRING:
            found += _TOKEN.findall(_TRAILING_COMMA.sub(b"", code))
            text = data[mark_start:mark_end].replace(b"\r\n", b"\n")
            if language and not language.quotes_matter.search(text):
                text = _requoted(text)
            found.append(text)
            code = b""
    found += _TOKEN.findall(_TRAILING_COMMA.sub(b"", code + data[start:end]))
    # The blocks that end here may be those around the range.
    while found[-1:] == [_DEDENT]:
        found.pop()
    if language and language.optional_semicolons:
        return [token for token in found if token != b";"]
    return found


def _requoted(text: bytes) -> bytes:
    if match := _QUOTED.fullmatch(text):
        return b'%s"%s"' % (match[1].lower(), _ESCAPED_QUOTE.sub(rb"\1", match[3]))
    return text


def hash_ranges(data: bytes, structure: Structure, ranges: Iterable[tuple[int, int]]) -> int:
    found = [token for start, end in ranges for token in tokens(data, structure, start, end)]
    return xxh3_64_intdigest(b"\0".join(found))
