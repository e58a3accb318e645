"""Ignore files, read as git reads them (gitignore(5), and `wildmatch` for the globs)."""

import re
from typing import NamedTuple

_BOM = b"\xef\xbb\xbf"
_UNPADDED = re.compile(rb"(?:\\.?|[^\\ ]| +(?=[^ ]))*", re.DOTALL)
_LITERAL_START = re.compile(rb"[^*?\[\\]*")
_NAMED_CLASS = re.compile(rb"\[:([^\]]*):\]")
_CLASSES = {
    b"alnum": rb"a-zA-Z0-9",
    b"alpha": rb"a-zA-Z",
    b"blank": rb" \t",
    b"cntrl": rb"\x00-\x1f\x7f",
    b"digit": rb"0-9",
    b"graph": rb"!-~",
    b"lower": rb"a-z",
    b"print": rb" -~",
    b"punct": rb"!-/:-@\[-`{-~",
    b"space": rb" \t\n\r",
    b"upper": rb"A-Z",
    b"xdigit": rb"0-9a-fA-F",
}


class _Malformed(Exception):
    """Git lets such a pattern match nothing."""


class _Pattern(NamedTuple):
    regex: bytes
    negated: bool
    directories_only: bool
    anchored: bool
    literal_start: bytes


class Patterns:
    """One file's patterns. Paths are relative to the directory that they apply to."""

    def __init__(self, text: bytes, *, ignore_case: bool = False) -> None:
        lines = text.removeprefix(_BOM).split(b"\n")
        # The last match decides, and a regular expression finds its first alternative.
        self._patterns = [pattern for line in reversed(lines) if (pattern := _parse(line))]
        self._flags = re.DOTALL | (re.IGNORECASE if ignore_case else 0)
        self._by_name = [self._combine(False, is_dir) for is_dir in (False, True)]
        self._by_path = [self._combine(True, is_dir) for is_dir in (False, True)]

    def _combine(self, anchored: bool, is_dir: bool) -> tuple[re.Pattern[bytes], list[int]]:
        ranks = [
            rank
            for rank, pattern in enumerate(self._patterns)
            if pattern.anchored == anchored and (is_dir or not pattern.directories_only)
        ]
        choices = b"|".join(self._patterns[rank].regex + rb"\Z()" for rank in ranks)
        return re.compile(choices or b"(?!)", self._flags), ranks

    def verdict(self, path: bytes, is_dir: bool) -> bool | None:
        """Judge a path: True if excluded, False if `!` brings it back, None if nothing matches."""
        best = len(self._patterns)
        for (regex, ranks), subject in (
            (self._by_name[is_dir], path[path.rfind(b"/") + 1 :]),
            (self._by_path[is_dir], path),
        ):
            if (match := regex.match(subject)) and match.lastindex:
                best = min(best, ranks[match.lastindex - 1])
        return not self._patterns[best].negated if best < len(self._patterns) else None

    @property
    def is_empty(self) -> bool:
        return not self._patterns

    def may_exclude_below(self, directory: bytes) -> bool:
        """Whether a pattern could match any path inside this directory."""
        inside = directory + b"/" if directory else b""
        return any(
            not p.anchored
            or inside.startswith(p.literal_start)
            or p.literal_start.startswith(inside)
            for p in self._patterns
            if not p.negated
        )

    def brings_back_below(self, directory: bytes) -> bool:
        """Whether a `!` pattern spells out a path inside this directory."""
        inside = directory + b"/"
        return any(p.negated and p.literal_start.startswith(inside) for p in self._patterns)


def _parse(line: bytes) -> _Pattern | None:
    if line.startswith(b"#"):
        return None
    glob = _start(_UNPADDED, line.removesuffix(b"\r").partition(b"\0")[0])
    negated, directories_only = glob.startswith(b"!"), glob.endswith(b"/")
    glob = glob.removeprefix(b"!").removesuffix(b"/")
    anchored = b"/" in glob
    glob = glob.removeprefix(b"/")
    try:
        regex = _translate(glob)
    except _Malformed:
        return None
    literal_start = _start(_LITERAL_START, glob)
    return _Pattern(regex, negated, directories_only, anchored, literal_start) if glob else None


def _start(regex: re.Pattern[bytes], text: bytes) -> bytes:
    match = regex.match(text)
    return match[0] if match else b""


def _translate(glob: bytes) -> bytes:
    # Stretches between `**`, each made of pieces between `*`. All but the last of either take
    # their first fit for good, which keeps a pattern with many stars from taking forever.
    intervals = [[b""]]
    ending = b""
    at = 0
    while at < len(glob):
        character = glob[at : at + 1]
        at += 1
        if character == b"*":
            starts_name = at == 1 or glob[at - 2] == ord("/")
            rest = glob[at:].lstrip(b"*")
            crosses = starts_name and len(glob) - len(rest) > at
            at = len(glob) - len(rest)
            if crosses and not rest:
                ending = b".*"
            elif crosses and rest.startswith(b"/"):
                intervals.append([b""])
                at += 1
            else:
                intervals[-1].append(b"")
            continue
        if character == b"?":
            regex = b"[^/]"
        elif character == b"[":
            regex, at = _bracket(glob, at)
        else:
            character, at = _character(glob, at - 1)
            regex = re.escape(character)
        intervals[-1][-1] += regex
    joined = [_join(pieces, b"[^/]*") for pieces in intervals]
    return _join(joined, b"(?:[^/]*+/)*") + ending


def _join(pieces: list[bytes], gap: bytes) -> bytes:
    if len(pieces) == 1:
        return pieces[0]
    middle = b"".join(b"(?>%s?%s)" % (gap, piece) for piece in pieces[1:-1])
    return pieces[0] + middle + gap + pieces[-1]


def _character(glob: bytes, at: int) -> tuple[bytes, int]:
    at += glob[at : at + 1] == b"\\"
    if at >= len(glob):
        raise _Malformed
    return glob[at : at + 1], at + 1


def _bracket(glob: bytes, at: int) -> tuple[bytes, int]:
    negated = glob[at : at + 1] in (b"!", b"^")
    first = at = at + negated
    members = previous = b""
    while at == first or glob[at : at + 1] != b"]":
        if named := _NAMED_CLASS.match(glob, at):
            if named[1] not in _CLASSES:
                raise _Malformed
            members, previous, at = members + _CLASSES[named[1]], b"", named.end()
        elif previous and glob[at : at + 1] == b"-" and glob[at + 1 : at + 2] != b"]":
            last, at = _character(glob, at + 1)
            if previous <= last:
                members += rb"\x%02x-\x%02x" % (previous[0], last[0])
            previous = b""
        else:
            previous, at = _character(glob, at)
            members += rb"\x%02x" % previous[0]
    return b"(?!/)[%s%s]" % (b"^" if negated else b"", members), at + 1
