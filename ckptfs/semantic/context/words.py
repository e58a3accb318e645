"""Text as search terms: identifiers whole and in parts, in lower case and without endings."""

import re
from collections import Counter
from functools import lru_cache

_WORD = re.compile(r"[^\W\d]\w*|\d{3,}")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\WA-Z\d_]+|\d+")
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
_ENDING = re.compile(
    r"(?<=...)(?:ations?|ating|ated|ates?|ions?|ings?|ie[sd]?|e[sd]|(?<!s)s|[ey])$"
)
_MAX_WORD = 80
_SEPARATORS = re.sub(rb"[^\w\x80-\xff]", b" ", bytes(range(256)))
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """an and are as at be been but by can could did do does for from had has have how if in
        into is it its me my no not of on or our should so than that the their them then there
        these they this to was we were what when where which while who why will with would you""",
    )
)


@lru_cache(maxsize=1 << 14)
def stem(word: str) -> str:
    """Always a prefix of the word, so that it can be looked for in text."""
    short = _ENDING.sub("", word)
    return short[:-1] if len(short) > 3 and short[-1] == short[-2] else short


def terms_of(word: str) -> tuple[str, ...]:
    """`parseHTTPHeaders` gives pars, http, header and parsehttpheader."""
    if len(word) > _MAX_WORD:
        return ()
    if _UNSPACED.search(word):
        return tuple(word[at : at + 2].lower() for at in range(max(1, len(word) - 1)))
    parts = [part.lower() for part in _PART.findall(word)]
    if len(parts) > 1:
        parts.append("".join(parts))
    return tuple(stem(part) for part in parts if len(part) > 1 and part not in _STOP_WORDS)


def words(text: str) -> list[str]:
    return _WORD.findall(text)


def _terms_in(run: bytes) -> tuple[str, ...]:
    return tuple([term for word in words(run.decode(errors="replace")) for term in terms_of(word)])


_remembered_terms_in = lru_cache(maxsize=1 << 16)(_terms_in)


def count_terms(text: str | bytes) -> dict[str, int]:
    """Count the terms of a text, in the order of their first appearance."""
    data = text.encode(errors="replace") if isinstance(text, str) else text
    counts: dict[str, int] = {}
    # Splitting is several times faster than a pattern, which then sees each distinct run once.
    for run, number in Counter(data.translate(_SEPARATORS).split()).items():
        for term in _terms_in(run) if len(run) > _MAX_WORD else _remembered_terms_in(run):
            counts[term] = counts.get(term, 0) + number
    return counts
