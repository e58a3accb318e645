"""Code as tokens that layout, comments, quote style and optional punctuation do not change."""

import re
from bisect import bisect_left
from collections import defaultdict
from functools import cached_property

from ckptfs.semantic.languages import LANGUAGES
from ckptfs.semantic.structure import Span, Structure, outside

BLOCK_END, COMMENT, LAYOUT, STRING = range(4)
"""The kinds of `Structure.marks`."""

_DEDENT = b"\x03"
_TOKEN = re.compile(rb"[\w$\x80-\xff]+|\S")
_TRAILING_COMMA = re.compile(rb",(?=\s*[)\]}>])")
_QUOTED = re.compile(rb"""(\w*)("{3}|'{3}|["'])(.*)\2""", re.DOTALL)
_ESCAPED_QUOTE = re.compile(rb"""\\(["'])""")
_COMMENT_SYNTAX = re.compile(
    rb"(?m)^[ \t]*(/[/*]+!?|\*+/?|#+|[rRuU]?[\"']+)|(\*+/|[\"']{1,3})[ \t\r]*$"
)
_NOT_ALPHANUMERIC = bytes(byte for byte in range(256) if not bytes([byte]).isalnum())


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


def remark(comment: bytes) -> bytes:
    """What a comment or a docstring says, without the signs that make it one."""
    return _COMMENT_SYNTAX.sub(b"", comment)


class Code:
    """Code is some ranges of a file, and equals any other code with the same tokens.

    Most of what is compared has not been touched, so the bytes are tried first.
    """

    __slots__ = ("_file", "_pieces", "_ranges", "_tokens")

    def __init__(self, file: "FileCode", ranges: list[Span]) -> None:
        self._file = file
        self._ranges = ranges
        self._pieces = file.structure.language, [file.data[start:end] for start, end in ranges]
        self._tokens: bytes | None = None

    def _joined_tokens(self) -> bytes:
        if self._tokens is None:
            data, structure = self._file.data, self._file.structure
            found = [token for span in self._ranges for token in tokens(data, structure, *span)]
            self._tokens = b"\0".join(found)
        return self._tokens

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Code) and (
            self._pieces == other._pieces or self._joined_tokens() == other._joined_tokens()
        )

    def __hash__(self) -> int:
        return hash(self._joined_tokens())


class FileCode:
    """The parts of one version of a file, to compare with those of another."""

    def __init__(self, data: bytes, structure: Structure) -> None:
        self.data = data
        self.structure = structure

    @cached_property
    def bodies(self) -> list[Code]:
        """Return each symbol's code without its name and the symbols inside it."""
        symbols = self.structure.symbols
        inner = defaultdict(list)
        for symbol in symbols:
            inner[symbol.parent].append((symbol.start, symbol.end))
        return [
            Code(self, list(outside((symbol.start, symbol.end), [symbol.named, *inner[index]])))
            for index, symbol in enumerate(symbols)
        ]

    def signature(self, index: int) -> Code:
        return Code(self, self.structure.symbols[index].header)

    def has_same_code(self, other: "FileCode") -> bool:
        """Whether only formatting and comments differ."""
        return self._letters() == other._letters() and self._whole() == other._whole()

    def comment_words(self) -> list[bytes]:
        return b" ".join(remark(self.data[start:end]) for start, end in self._comments).split()

    @cached_property
    def _comments(self) -> list[Span]:
        return [(start, end) for start, end, kind in self.structure.marks if kind == COMMENT]

    def _whole(self) -> Code:
        return Code(self, [(0, len(self.data))])

    def _letters(self) -> bytes:
        """Equal whenever the tokens are, and far quicker to find."""
        pieces = outside((0, len(self.data)), self._comments)
        code = b"".join(self.data[start:end] for start, end in pieces)
        return code.translate(None, _NOT_ALPHANUMERIC).lower()
