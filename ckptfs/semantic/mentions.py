"""Sorting the names that a file mentions into each symbol's uses."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any

from ckptfs.semantic.languages.language import Captures, Language
from ckptfs.semantic.structure import Span, Structure, Use

_MENTIONS = ("reference", "type", "call", "new", "base", "mixin", "variable")
"""Captures of names. Where several catch one name, the later one says what it is."""
SELF = frozenset({"self", "this", "cls", "Self", "static"})
SUPER = frozenset({"super", "base", "parent"})
UNKNOWN = "?"
"""The receiver of `make().run()`: an expression that is not a chain of names."""

_LAST_NAME = re.compile(rb"(?:[\w$]*(?:\.|::|\\))*([\w$]+)")
_span_of = attrgetter("byte_range")


def attach_uses(
    language: Language,
    structure: Structure,
    code: bytes,
    captured: Captures,
    imports: list[Span],
    line_starts: list[int],
) -> None:
    symbols = structure.symbols
    ends, hows = _names(code, captured)
    for symbol in symbols:
        hows.pop(symbol.named[0], None)
    defined = {symbol.short_name for symbol in symbols}
    imported = {name for statement in structure.imports for name in statement.names}
    known = {name.partition(".")[0] for name in defined | imported}
    anything = language.shares_names or "*" in known
    accessors = language.accessors
    before_member, chain_at = _last_bytes(accessors), _backwards(accessors)[1].match
    backwards, size = code[::-1], len(code)
    text = code.decode() if code.isascii() else ""
    variables: dict[int, set[str]] = defaultdict(set)
    uses: dict[int, list[Use]] = defaultdict(list)
    for owner, starts in _owners(sorted(hows), structure, imports):
        own_variables, own_uses = variables[owner], uses[owner]
        # This runs for every name in every file, so it calls as little as it can.
        for start in starts:
            how = hows[start]
            name = text[start : ends[start]] or code[start : ends[start]].decode(errors="replace")
            if how == "variable":
                own_variables.add(name)
                continue
            if code[start - 1] in before_member and (chain := chain_at(backwards, size - start)):
                receiver, root = _receiver(accessors, chain[0])
            else:
                receiver = root = ""
            if how == "reference":
                if not root:
                    wanted = name in known or (anything and name not in SELF)
                elif root in SELF:
                    wanted = receiver == root and name in defined
                else:
                    wanted = root in known or root[0].isupper() or root in ("crate", "super")
                if not wanted:
                    continue
            own_uses.append(Use(name, receiver, bisect_right(line_starts, start), how))
    structure.uses = list(dict.fromkeys(uses[-1]))
    for index, symbol in enumerate(symbols):
        if symbol.kind not in ("function", "method"):
            variables[index].clear()
        hidden = variables[index]
        if symbol.parent >= 0:
            hidden |= variables[symbol.parent]
        if language.imports_by_assignment:
            hidden -= imported
        symbol.uses = list(dict.fromkeys(_visible(uses[index], hidden - SELF)))


def _names(code: bytes, captured: Captures) -> tuple[dict[int, int], dict[int, Any]]:
    """Return, by where each name starts, where it ends, and its `Usage` or else `variable`."""
    ends: dict[int, int] = {}
    hows: dict[int, str] = {}
    for how in _MENTIONS:
        spans = map(_span_of, captured[how])
        if how in ("base", "mixin"):
            last_names = (_LAST_NAME.match(code, *span) for span in spans)
            found, how = dict(match.span(1) for match in last_names if match), "inherit"
        else:
            found = dict(spans)
        ends |= found
        hows |= dict.fromkeys(found, how)
    for node in captured["ignore"]:
        hows.pop(node.start_byte, None)
    return ends, hows


def _visible(uses: list[Use], variables: set[str]) -> list[Use]:
    """A local variable hides whatever else has its name. Calls of its methods still count."""
    if not variables:
        return uses
    return [
        use
        for use in uses
        if (use.receiver or use.name).partition(".")[0] not in variables
        or use.how == "type"
        or (use.receiver and use.how == "call")
    ]


def _owners(
    offsets: list[int], structure: Structure, imports: list[Span]
) -> Iterator[tuple[int, list[int]]]:
    """Runs of the offsets outside the imports, each after the innermost symbol around it."""
    spans = [(symbol.start, index, symbol.end) for index, symbol in enumerate(structure.symbols)]
    in_import = len(spans)
    waiting = sorted(spans + [(start, in_import, end) for start, end in imports], reverse=True)
    around: list[tuple[int, int, int]] = []
    first = 0
    while first < len(offsets):
        offset = offsets[first]
        while waiting and waiting[-1][0] <= offset:
            around.append(waiting.pop())
        while around and around[-1][2] <= offset:
            around.pop()
        _, owner, end = around[-1] if around else (0, -1, offsets[-1] + 1)
        last = bisect_left(offsets, min(end, waiting[-1][0]) if waiting else end, first)
        if owner != in_import:
            yield owner, offsets[first:last]
        first = last


@cache
def _last_bytes(accessors: tuple[str, ...]) -> frozenset[int]:
    """Return the bytes that can stand right before the name of a member."""
    return frozenset(ord(sign[-1]) for sign in (*accessors, "\t"))


@cache
def _backwards(accessors: tuple[str, ...]) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
    """Patterns for an accessor, and for a whole receiver, in reversed code.

    Reading the chain of names before a member is much faster than climbing the syntax tree.
    """
    signs = "|".join(re.escape(sign[::-1]) for sign in sorted(accessors, key=len, reverse=True))
    # Go continues a chain after a dot at the end of a line, and indents with tabs.
    accessor = rf"(?:\t+\n\r?)?(?:{signs})(?!\.)(?:(?<![\\:])\s+)?"
    name = r"(?:\)\((?=repus))?[\w$@\x80-\xff]+"
    chain = rf"{accessor}((?:{name}(?:{accessor}{name}){{0,8}})?)({accessor})?"
    return re.compile(accessor.encode()), re.compile(chain.encode())


@lru_cache(maxsize=1 << 14)
def _receiver(accessors: tuple[str, ...], backwards: bytes) -> tuple[str, str]:
    """The receiver that a reversed chain spells, and its first name."""
    accessor, chain = _backwards(accessors)
    match = chain.match(backwards)
    if not (match and match[1]) or match[2] not in (None, b"\\", b"::"):
        return ("", "") if backwards == b"\\" else (UNKNOWN, UNKNOWN)
    receiver = accessor.sub(b".", match[1])[::-1].decode(errors="replace")
    receiver = receiver.replace("super()", "super").replace("$this", "this")
    return receiver, receiver.partition(".")[0]
