"""How much a term weighs in a file: BM25, rounded to one of a few levels."""

import math
import posixpath
import re
from array import array
from collections.abc import Mapping
from zlib import crc32

from ckptfs.semantic.context.words import count_terms, terms_of
from ckptfs.semantic.source import Source
from ckptfs.semantic.text import MAX_FILE_SIZE, passed_over

BODY, NAMES, DEFINES, PATH = "", "names ", "defines ", "path "
"""The fields: all words, the words in symbols' names, whole names, and the words in the path."""
LEVELS = 64

_USUAL_LENGTH = {BODY: 1000, NAMES: 60}
"""Fixed rather than averaged, so that no file's weights depend on other files."""
_K1 = 1.2
_B = {BODY: 0.6, NAMES: 0.3}
_UNREAD = re.compile(
    r"(^|/)(\.env(\.(?!example|sample|template)[^/]*)?|\.netrc|\.npmrc|id_(rsa|ecdsa|ed25519)"
    r"|package-lock\.json|pnpm-lock\.yaml|go\.sum)$|\.(pem|key|lock|map|svg)$"
)
"""Secrets and generated files are found by name only."""


def readable_text(source: Source, path: str, content: bytes) -> bytes:
    """Return a file's text, or nothing if its words are not indexed."""
    data = None if _UNREAD.search(path) else source.read(content, MAX_FILE_SIZE)
    return b"" if data is None or passed_over(path, data) else data


def rarity(files: int, holders: int) -> float:
    return math.log(1 + (max(files - holders, 0) + 0.5) / (holders + 0.5))


def saturated(field: str, counts: Mapping[str, int], length: int = 0) -> dict[str, int]:
    """Return each term's level, in a field that holds `length` terms or else only these."""
    length = length or sum(counts.values())
    damping = _K1 * (1 - _B[field] + _B[field] * length / _USUAL_LENGTH[field])
    level_of = {n: int((LEVELS - 1) * n / (n + damping)) or 1 for n in set(counts.values())}
    return {term: level_of[count] for term, count in counts.items()}


def path_levels(path: str) -> dict[str, int]:
    directory, name = posixpath.split(path)
    name = name.rpartition(".")[0] or name
    if name in ("__init__", "index", "mod", "lib", "main"):
        name = f"{posixpath.basename(directory)} {name}"
    levels = dict.fromkeys(count_terms(directory), LEVELS // 2)
    return levels | dict.fromkeys(count_terms(name), LEVELS - 1)


def keys(field: str, levels: Mapping[str, int]) -> list[int]:
    """A key is the hash of a field and a term, and then a level."""
    seed = crc32(field.encode())
    return [crc32(term.encode(), seed) * LEVELS + level for term, level in levels.items()]


def file_keys(path: str, text: bytes, names: list[str]) -> "array[int]":
    """All the keys of a file whose symbols have these names."""
    whole = (terms[-1] for terms in map(terms_of, names) if terms)
    found = keys(BODY, saturated(BODY, count_terms(text)))
    found += keys(NAMES, saturated(NAMES, count_terms(" ".join(names))))
    found += keys(DEFINES, dict.fromkeys(whole, LEVELS - 1))
    found += keys(PATH, path_levels(path))
    return array("q", set(found))
