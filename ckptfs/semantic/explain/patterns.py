"""Design patterns, recognised by the names of a type, its bases and its members."""

import re
from collections.abc import Iterator, Sequence

from ckptfs.semantic.explain.results import PatternChange
from ckptfs.semantic.explain.symbols import Definition, Pair

_SUFFIXES = """repository factory builder adapter strategy observer singleton decorator facade proxy
    visitor command middleware controller service mediator"""
_BY_SUFFIX = {name: name for name in _SUFFIXES.split()}
_BY_SUFFIX |= {"dao": "repository", "repo": "repository", "listener": "observer"}
_BY_SUFFIX |= {"emitter": "observer", "subscriber": "observer", "interceptor": "middleware"}
_FUNCTION_PATTERNS = ("factory", "middleware", "decorator")
_BY_MEMBERS = [
    ("singleton", {"getinstance"}),
    ("observer", {"subscribe", "unsubscribe"}),
    ("observer", {"subscribe", "notify"}),
    ("observer", {"subscribe", "publish"}),
    ("observer", {"attach", "notify"}),
    ("observer", {"on", "emit"}),
    ("observer", {"addlistener", "removelistener"}),
    ("command", {"execute", "undo"}),
]
_INJECTED = re.compile(r"\b(Injectable|Inject|Autowired|inject)\b")
_LAST_WORD = re.compile(r"([A-Z]?[a-z]+|[A-Z]+)(?:Impl)?$")


def _suffix_pattern(name: str) -> str | None:
    found = _LAST_WORD.search(name)
    return _BY_SUFFIX.get(found[1].lower()) if found else None


def patterns_of(found: Definition | None) -> set[str]:
    if found is None or found.family == "constant":
        return set()
    symbol = found.symbol
    named = {name for name in map(_suffix_pattern, (symbol.short_name, *symbol.bases)) if name}
    if found.family == "function":
        return named.intersection(_FUNCTION_PATTERNS) if symbol.kind == "function" else set()
    members = {member.short_name.replace("_", "").lower() for member in found.inner}
    named.update(name for name, needed in _BY_MEMBERS if needed <= members)
    if any(_INJECTED.search(text) for s in (symbol, *found.inner) for text in s.decorators):
        named.add("dependency injection")
    return named


def _owner(found: Definition | None, other: Definition | None) -> Definition | None:
    """The type around a member; if `found` is absent, the type on that side of `other`'s file."""
    member = found or other
    assert member
    edit = member.edit
    side = member.side if found else edit.old if member.side is edit.new else edit.new
    name = member.symbol.name.rpartition(".")[0]
    indexes = (at for at, symbol in enumerate(side.structure.symbols) if symbol.name == name)
    return next((Definition(edit, side, at) for at in indexes), None)


def pattern_changes(pairs: Sequence[Pair]) -> Iterator[PatternChange]:
    seen = set()
    for pair in sorted(pairs, key=lambda pair: pair.latest.symbol.kind == "method"):
        latest, (old, new) = pair.latest, pair
        if latest.edit.role != "code" or latest.is_test:
            continue
        path, name = latest.side.path, latest.symbol.name
        if latest.symbol.kind == "method":
            name = name.rpartition(".")[0]
        if (path, name) in seen:
            continue
        seen.add((path, name))
        if latest.symbol.kind == "method":
            old, new = _owner(old, new), _owner(new, old)
        before, after = patterns_of(old), patterns_of(new)
        for pattern in sorted(before | after):
            change = (
                "added" if pattern not in before else "modified" if pattern in after else "deleted"
            )
            yield PatternChange(name=pattern, change=change, path=path, symbol=name)
