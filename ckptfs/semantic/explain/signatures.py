"""Whether calls that were written for one signature still fit another."""

import re

from ckptfs.semantic.explain.symbols import Definition, Pair
from ckptfs.semantic.structure import MAX_SIGNATURE

_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[=-]>|\w+|\S""")


def breaks_calls(pair: Pair) -> bool:
    old, new = pair
    if not (old and new and pair.signature_changed):
        return False
    texts = old.symbol.signature, new.symbol.signature
    if MAX_SIGNATURE in map(len, texts):  # It was cut short.
        texts = _from_name(old), _from_name(new)
    return not keeps_calls(*texts, is_typed=new.side.structure.language != "python")


def _from_name(found: Definition) -> str:
    text = b" ".join(found.tokens).decode(errors="replace")
    return text.partition(f" {found.symbol.short_name} ")[2]


def keeps_calls(old: str, new: str, *, is_typed: bool) -> bool:
    """Say whether a signature only gained optional parameters. Annotations count if `is_typed`."""
    before, after = _parts(old), _parts(new)
    if not (before and after):
        return False
    (head, *was, tail), (new_head, *now, new_tail) = before, after
    if head != new_head or (is_typed and tail != new_tail):
        return False
    ends = {"="} if is_typed else {"=", ":"}
    had, has = ({_until(p, ends): _is_optional(p) for p in side if p} for side in (was, now))
    required = [name for name, is_optional in had.items() if not is_optional]
    return (
        list(has)[: len(required)] == required
        and [name for name in has if name in had] == list(had)
        and all(is_optional or name in required for name, is_optional in has.items())
    )


def _parts(signature: str) -> list[list[str]]:
    """The tokens before the parameters, of each of them, and after them; empty if unclear."""
    parts: list[list[str]] = [[]]
    depth = 0
    tokens = _TOKEN.findall(signature)
    for at, token in enumerate(tokens):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if (token, depth) == (")", 0):
            return [*parts, tokens[at + 1 :]]
        if depth == 1 and (token == "(" or (token == "," and len(parts) > 1)):
            parts.append([])
        else:
            parts[-1].append(token)
    return []


def _until(parameter: list[str], ends: set[str]) -> tuple[str, ...]:
    end = next((at for at, token in enumerate(parameter) if token in ends), None)
    return tuple(parameter[:end])


def _is_optional(parameter: list[str]) -> bool:
    return "=" in parameter or parameter[0] in ("*", ".") or parameter[1:3] == ["?", ":"]
