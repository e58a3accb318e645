"""What matters most in a change: the findings to lead with, and the order of files and symbols."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import get_args

from ckptfs.semantic.explain.results import (
    Caller,
    ExplainedFile,
    Explanation,
    Highlight,
    Impact,
    Significance,
    SymbolChange,
)
from ckptfs.semantic.explain.roles import role_of
from ckptfs.semantic.explain.signatures import breaks_calls
from ckptfs.semantic.explain.symbols import Definition, Pair
from ckptfs.wording import name_some

GRAVEST_FIRST: tuple[Significance, ...] = get_args(Significance)[::-1]
_BOUNDARIES = {"api": "the public", "route": "the route", "table": "the table"}
_CHANGES = ("renamed", "moved", "added", "deleted", "modified")
_ROLES = ("code", "manifest", "config", "ci", "test", "example", "docs", "other", "lock")


def highlights(
    impact: Impact, files: Sequence[ExplainedFile], pairs: Sequence[Pair]
) -> list[Highlight]:
    """The gravest first, and each symbol only in the gravest that concerns it."""
    found = list(stranded(impact.callers, pairs))
    told = {(each.path, name) for each in found if _is_grave(each) for name in each.symbols}
    found += _boundaries(impact, pairs, told)
    for cycle in impact.cycles:
        text = f"a new import cycle: {' -> '.join(cycle)}"
        found.append(Highlight(significance="high", text=text, path=cycle[0]))
    roles = {file.path: file.role for file in files}
    packages: dict[tuple[str, str], Highlight] = {}
    for each in impact.dependencies:
        if each.change != "modified" and roles[each.path] in ("code", "manifest"):
            text = f"the dependency {each.name} is {each.change}"
            package = Highlight(significance="medium", text=text, path=each.path)
            packages.setdefault((each.name.lower(), each.change), package)
    found = sorted([*found, *packages.values()], key=lambda h: GRAVEST_FIRST.index(h.significance))
    return list({each.text: each for each in found}.values())


def _is_grave(highlight: Highlight) -> bool:
    return highlight.significance in ("critical", "high")


def stranded(callers: Sequence[Caller], pairs: Sequence[Pair]) -> Iterator[Highlight]:
    """Yield a highlight for each thing that is gone or has a new signature and still has users."""
    gone = {_place(pair.old): pair for pair in pairs if pair.old and pair.change != "modified"}
    changed = {_place(pair.latest): pair for pair in pairs if breaks_calls(pair)}
    groups: dict[tuple[str, str, bool], list[Caller]] = defaultdict(list)
    subjects: dict[str, dict[str, None]] = defaultdict(dict)
    for caller in callers:
        place, is_stale = (caller.defined_in, caller.uses), caller.reason == "signature"
        if is_stale and place in changed and caller.certain and not caller.updated:
            pair, event = changed[place], f"{caller.uses} has a new signature"
        elif caller.reason in ("deleted", "renamed", "moved"):
            pair, event = gone[place], _fate(gone[place])
        else:
            continue
        groups[event, pair.latest.side.path, is_stale].append(caller)
        subjects[event][pair.latest.symbol.name] = None
    for (event, path, is_stale), group in sorted(groups.items(), key=lambda item: -len(item[1])):
        sure = [caller for caller in group if caller.certain]
        # One place for each file: a call says more than the import above it.
        users = sorted(sure or group, key=lambda c: (role_of(c.path) == "test", not c.symbol))
        lines = {caller.path: caller.line for caller in reversed(users)}
        paths = dict.fromkeys(caller.path for caller in users)
        places = name_some((f"{user}:{lines[user]}" for user in paths), 2)
        level: Significance
        if is_stale:
            level, rest = "high", f"and {places} {'was' if len(paths) == 1 else 'were'} not updated"
        elif sure:
            level, rest = (
                "critical",
                f"but {places} still {'uses' if len(paths) == 1 else 'use'} it",
            )
        else:
            level, rest = "medium", f"and {places} may still use it"
        symbols = list(subjects[event])
        yield Highlight(significance=level, text=f"{event}, {rest}", path=path, symbols=symbols)


def _place(found: Definition) -> tuple[str, str]:
    return found.side.path, found.symbol.name


def _fate(pair: Pair) -> str:
    old, new = pair
    assert old
    if new is None:
        return f"{old.side.path if old.edit.change == 'deleted' else old.symbol.name} was deleted"
    if pair.follows_file:
        return f"{old.side.path} was renamed to {new.side.path}"
    is_near = old.edit is new.edit
    verb = "renamed" if is_near and old.symbol.short_name != new.symbol.short_name else "moved"
    return f"{old.symbol.name} was {verb} to {new.symbol.name if is_near else new.side.path}"


def _boundaries(
    impact: Impact, pairs: Sequence[Pair], told: set[tuple[str, str]]
) -> Iterator[Highlight]:
    new_names = {(b.side.path, a.symbol.name): b.symbol.name for a, b in pairs if a and b}
    groups: dict[tuple[str, str, str], dict[str, str]] = defaultdict(dict)
    for each in impact.boundaries:
        name = new_names.get((each.path, each.name), each.name)
        if (each.kind, each.change) != ("api", "added") and (each.path, name) not in told:
            groups[each.kind, each.change, each.path][each.name] = name
    for (kind, change, path), listed in groups.items():
        # A class stands for its members.
        names = {old: new for old, new in listed.items() if old.rpartition(".")[0] not in listed}
        level: Significance = "high" if change in ("deleted", "renamed") else "medium"
        if kind == "table" and change == "deleted":
            level, change = "critical", "dropped"
        elif kind == "table" and change == "modified":
            level = "high"
        many = len(names) > 1
        noun = _BOUNDARIES[kind] + ("s" if many and kind != "api" else "")
        text = f"{noun} {name_some(names, 3)} {'are' if many else 'is'} {change}"
        symbols = list(names.values()) if kind == "api" else []
        if change == "renamed":
            text += f" to {name_some(symbols, 3)}"
        yield Highlight(significance=level, text=text, path=path, symbols=symbols)


def rank(found: Explanation, pairs: Sequence[Pair]) -> None:
    """Fill in the headline and the ranks. `pairs` are those of `found.symbols`."""
    grave = list(filter(_is_grave, found.highlights))
    found.headline = grave[0].text if grave else found.summary
    urgency: dict[tuple[str, str], int] = {}
    for at, each in enumerate(grave):
        for name in ("", *each.symbols):
            urgency.setdefault((each.path, name), at)

    def of_symbol(item: tuple[SymbolChange, Pair]) -> tuple[int, ...]:
        symbol, latest = item[0], item[1].latest
        return (
            urgency.get((symbol.path, symbol.name), len(grave)),
            latest.is_test or latest.edit.role != "code",
            latest.family == "constant",
            not symbol.exported,
            _CHANGES.index(symbol.change),
            symbol.old_signature is None,
            latest.symbol.start - latest.symbol.end,
        )

    best: dict[str, int] = {}
    ranked = sorted(zip(found.symbols, pairs, strict=True), key=of_symbol)
    for at, (symbol, _) in enumerate(ranked, 1):
        symbol.rank = at
        best.setdefault(symbol.path, at)

    def of_file(file: ExplainedFile) -> tuple[int, ...]:
        return (
            urgency.get((file.path, ""), len(grave)),
            file.folded,
            _ROLES.index(file.role),
            file.old_path is None,
            best.get(file.path, len(ranked) + 1),
            -file.lines_added - file.lines_deleted,
        )

    for at, file in enumerate(sorted(found.files, key=of_file), 1):
        file.rank = at
