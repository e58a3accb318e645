"""Sorting the names that a file mentions into each symbol's uses."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import cast

from ckptfs.semantic.languages.language import Language
from ckptfs.semantic.structure import Structure, Usage, Use

MENTIONS = ("reference", "type", "call", "new", "base", "mixin", "variable", "ignore")
"""Captures of names. Where several catch one name, the later one says what it is."""
SELF = frozenset({"self", "this", "cls", "Self", "static"})
SUPER = frozenset({"super", "base", "parent"})
UNKNOWN = "?"
"""The receiver of `make().run()`: an expression that is not a chain of names."""

_LAST_NAME = re.compile(rb"(?:[\w$]*(?:\.|::|\\))*([\w$]+)")

Span = tuple[int, int]


def attach_uses(
    language: Language,
    structure: Structure,
    code: bytes,
    mentions: dict[str, list[Span]],
    imports: list[Span],
    line: Callable[[int], int],
) -> None:
    found: dict[int, tuple[int, str]] = {}
    for how in MENTIONS:
        for start, end in mentions[how]:
            if how not in ("base", "mixin"):
                found[start] = end, how
            elif match := _LAST_NAME.match(code, start, end):
                found[match.start(1)] = match.end(1), "inherit"
    symbols = structure.symbols
    defined = {symbol.short_name for symbol in symbols}
    known = defined.union(*(statement.names for statement in structure.imports))
    known = {name.partition(".")[0] for name in known}
    anything = language.shares_names or "*" in known
    receiver_of = _receivers(language.accessors, code)
    variables: dict[int, set[str]] = defaultdict(set)
    uses: dict[int, dict[Use, None]] = defaultdict(dict)
    for start, owner in _owners(sorted(found), structure, imports):
        end, how = found[start]
        if how == "ignore":
            continue
        name = code[start:end].decode(errors="replace")
        if how == "variable":
            variables[owner].add(name)
            continue
        receiver = receiver_of(start)
        if how == "reference":
            root = receiver.partition(".")[0]
            if root in SELF:
                wanted = receiver == root and name in defined
            elif root:
                wanted = root in known or root[0].isupper() or root in ("crate", "super")
            else:
                wanted = name in known or (anything and name not in SELF)
            if not wanted:
                continue
        uses[owner][Use(name, receiver, line(start), cast(Usage, how))] = None
    structure.uses = list(uses[-1])
    imported = {name for statement in structure.imports for name in statement.names}
    for index, symbol in enumerate(symbols):
        if symbol.kind not in ("function", "method"):
            variables[index].clear()
        hidden = variables[index]
        if symbol.parent >= 0:
            hidden |= variables[symbol.parent]
        if language.imports_by_assignment:
            hidden -= imported
        symbol.uses = [use for use in uses[index] if not _is_hidden(use, hidden)]


def _is_hidden(use: Use, variables: set[str]) -> bool:
    """A local variable hides whatever else has its name. Calls of its methods still count."""
    if use.how == "type" or (use.receiver and use.how == "call"):
        return False
    root = (use.receiver or use.name).partition(".")[0]
    return root in variables and root not in SELF


def _owners(
    offsets: list[int], structure: Structure, imports: list[Span]
) -> Iterator[tuple[int, int]]:
    """Each offset outside the imports, with the index of the innermost symbol around it."""
    spans = [(symbol.start, index, symbol.end) for index, symbol in enumerate(structure.symbols)]
    in_import = len(spans)
    waiting = sorted(spans + [(start, in_import, end) for start, end in imports], reverse=True)
    around: list[tuple[int, int, int]] = []
    for offset in offsets:
        while waiting and waiting[-1][0] <= offset:
            around.append(waiting.pop())
        while around and around[-1][2] <= offset:
            around.pop()
        owner = around[-1][1] if around else -1
        if owner != in_import:
            yield offset, owner


@cache
def _backwards(accessors: tuple[str, ...]) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
    """Patterns for an accessor, and for a whole receiver, in reversed code."""
    signs = "|".join(re.escape(sign[::-1]) for sign in sorted(accessors, key=len, reverse=True))
    # Go continues a chain after a dot at the end of a line, and indents with tabs.
    accessor = rf"(?:\t+\n\r?)?(?:{signs})(?!\.)(?:(?<![\\:])\s+)?"
    name = r"(?:\)\((?=repus))?[\w$@\x80-\xff]+"
    chain = rf"{accessor}((?:{name}(?:{accessor}{name}){{0,8}})?)({accessor})?"
    return re.compile(accessor.encode()), re.compile(chain.encode())


def _receivers(accessors: tuple[str, ...], code: bytes) -> Callable[[int], str]:
    """Reads the chain of names before an offset, much faster than climbing the syntax tree."""
    accessor, chain = _backwards(accessors)
    backwards = code[::-1]

    def receiver_of(offset: int) -> str:
        match = chain.match(backwards, len(code) - offset)
        if match is None:
            return ""
        if not match[1] or match[2] not in (None, b"\\", b"::"):
            return "" if match[0] == b"\\" else UNKNOWN
        receiver = accessor.sub(b".", match[1])[::-1].decode(errors="replace")
        return receiver.replace("super()", "super").replace("$this", "this")

    return receiver_of
