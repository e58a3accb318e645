"""Which of git's filters a path goes through, by the `filter` in its attributes."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress

from ckptfs.git.patterns import Patterns

_LINE = re.compile(rb'[ \t]*(?:"(?P<quoted>(?:\\.|[^"\\])*)"|(?P<plain>[^#\s]\S*))(?P<words>.*)')
_MACRO = b"[attr]"


class Filters:
    """One attributes file. `macros` is shared by a repository's files, and gains this one's."""

    def __init__(self, text: bytes, macros: dict[bytes, bytes], *, ignore_case: bool) -> None:
        lines = list(_lines(text))
        for pattern, words in lines:
            if pattern.startswith(_MACRO) and (name := _filter_in(words, macros)) is not None:
                macros[pattern.removeprefix(_MACRO)] = name
        self._rules = [
            (Patterns(pattern, ignore_case=ignore_case), name)
            for pattern, words in reversed(lines)
            if not pattern.startswith(_MACRO) and (name := _filter_in(words, macros)) is not None
        ]

    def __bool__(self) -> bool:
        return bool(self._rules)

    def of(self, path: bytes) -> bytes | None:
        """Empty if the file takes the path's filter away, and None if it does not say."""
        return next((name for pattern, name in self._rules if pattern.verdict(path, False)), None)


def _lines(text: bytes) -> Iterator[tuple[bytes, list[bytes]]]:
    for line in filter(None, map(_LINE.match, text.removeprefix(codecs.BOM_UTF8).split(b"\n"))):
        with suppress(UnicodeError):
            pattern = line["plain"] or line["quoted"].decode("unicode_escape").encode("latin-1")
            yield pattern, line["words"].split()


def _filter_in(words: list[bytes], macros: dict[bytes, bytes]) -> bytes | None:
    for word in reversed(words):
        key, _, value = word.partition(b"=")
        if key.lstrip(b"-!") == b"filter":
            return value
        if word in macros:
            return macros[word]
    return None
