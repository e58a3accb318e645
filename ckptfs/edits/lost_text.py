"""Which lines of one version of a text another version has lost, however either is formatted."""

import re
from collections.abc import Iterable

from ckptfs.edits.formatting import has_word, key_of

_WORD = re.compile(rb"[\w\x80-\xff]+")
_MOST_BYTES_SEARCHED = 100 * 1024**2
_SHORTEST_SEARCHED = 12


def lost_lines(lines: Iterable[bytes], text: bytes) -> list[bytes]:
    """The lines with a word in them that a text does not have, at any place or in any wrapping."""
    present = set(text.split(b"\n"))
    absent = [line for line in lines if line not in present and has_word(line)]
    if not (absent and text):
        return absent
    keys = list(map(key_of, text.split(b"\n")))
    known = set(keys)
    missing = [(line, key) for line in absent if (key := key_of(line)) not in known]
    # Searching the whole text for each line is quadratic, so a huge one is only compared by lines.
    whole = b"".join(keys) if len(missing) * len(text) <= _MOST_BYTES_SEARCHED else b""
    # A few characters are found by chance, so those must also be whole words of the text.
    words = _words(text) if missing else set()
    return [
        line
        for line, key in missing
        if key not in whole or (len(key) < _SHORTEST_SEARCHED and not _words(line) <= words)
    ]


def not_rewritten(lost: list[bytes], written: Iterable[bytes]) -> list[bytes]:
    """A line was edited, and not thrown away, if half of its words are in newly written lines."""
    words = _words(b" ".join(written))
    return [line for line in lost if not _is_half_in(_words(line), words)]


def is_wholly_replaced(old: bytes, new: bytes, lost: list[bytes]) -> bool:
    """Whether nine lines in ten are lost, and not merely edited, as by a change of one name."""
    total = sum(map(has_word, old.split(b"\n")))
    return 10 * len(lost) >= 9 * total > 0 and not _is_half_in(_words(old), _words(new))


def _words(text: bytes) -> set[bytes]:
    return set(_WORD.findall(text.lower()))


def _is_half_in(some: set[bytes], others: set[bytes]) -> bool:
    return 2 * len(some & others) >= len(some)
