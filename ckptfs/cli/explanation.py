"""An explanation as lines for a terminal."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence

from ckptfs.cli import output
from ckptfs.cli.output import safe, style
from ckptfs.semantic.explain.renames import renames
from ckptfs.semantic.explain.results import ExplainedFile, Explanation, Intent, SymbolChange
from ckptfs.wording import and_more, name_some

SCREEN = 22
"""This many lines leave room for the prompts around them on a terminal of 24."""
_MOST_HIGHLIGHTS = 2
_BRIEF_FIELDS = ("dependencies", "boundaries")
_WIDEST = 100
_SIGNS = {"added": ("+", "green"), "deleted": ("-", "red"), "modified": ("~", "yellow")}
_ALARM = {"low": "green", "medium": "yellow", "high": "red", "critical": "red"}
_REASONS = {"signature": "has a new signature", "behaviour": "changed"}


def render(found: Explanation, *, full: bool = False) -> Iterator[str]:
    """Lead with the answer, and unless `full` fit a screen. Paths are from the workspace's root."""
    span = f"{found.start}..{found.end}" if found.start else found.end
    title = found.scope or (f"session {found.session}" if found.session else span)
    lead, top = list(answer(found, full=full)), [style(title, "dim")]
    below: list[str] = []
    if found.files:
        top += [*_significance(found), *_intent(found.intent, full), ""]
        below += _impact(found, full)
    below += [style(f"note: {note}", "dim") for note in found.notes]
    files = list(_files(found, full))
    if full:
        yield from [*lead, *top, *(line for block in files for line in block), *below]
    else:
        below[:0] = _folded(found.files)
        used = sum(-(-output.width(line) // _columns()) for line in lead) + len(top + below)
        yield from lead
        yield from map(fitted, [*top, *_within(files, SCREEN - used), *below])


def answer(found: Explanation, *, full: bool = False) -> Iterator[str]:
    """Yield the headline, and what else a reviewer should look at. These lines may wrap."""
    headline = found.headline or found.summary
    yield style(headline, "bold")
    others = [each for each in found.highlights if each.text != headline]
    shown = others if full or len(others) <= _MOST_HIGHLIGHTS + 1 else others[:_MOST_HIGHLIGHTS]
    yield from (f"  {style('!', _ALARM[h.significance])} {safe(h.text)}" for h in shown)
    if len(others) > len(shown):
        yield "  " + style(and_more(len(others) - len(shown)), "dim")


def _columns() -> int:
    return output.columns() if sys.stdout.isatty() else _WIDEST


def fitted(line: str) -> str:
    """Cut a line, which may hold colours, where it would wrap."""
    room = _columns()
    if output.width(line) <= room:
        return line
    pieces = re.split(f"({output.ANSI})", line)
    for at in range(0, len(pieces), 2):
        used = output.width(pieces[at])
        pieces[at] = pieces[at] if used < room else output.fit(pieces[at] + "…", room)
        room -= used
    return "".join(pieces)


def _within(files: list[list[str]], room: int) -> Iterator[str]:
    """Each file that is listed gets its own line, and then an equal share of what is left."""
    if sum(map(len, files)) <= room:
        yield from (line for block in files for line in block)
        return
    room = max(room - 1, 2)
    shown = files[: max(room // 2, room - sum(len(block) - 1 for block in files[:room]))]
    shares = [1] * len(shown)
    for depth in range(1, room):
        for at, block in enumerate(shown):
            if depth < len(block) and sum(shares) < room:
                shares[at] += 1
    for block, share in zip(shown, shares, strict=True):
        yield from block[:share]
    more = output.plural(len(files) - len(shown), "more file") if files[len(shown) :] else "more"
    yield style(f"and {more} (--full lists everything)", "dim")


def _field(label: str, items: Iterable[str]) -> Iterator[str]:
    """Items are already safe."""
    for index, item in enumerate(dict.fromkeys(items)):
        yield f"  {'' if index else label:<13}{item}"


def _sign(change: str) -> str:
    return style(*_SIGNS.get(change, (">", "blue")))


def _significance(found: Explanation) -> Iterator[str]:
    impact = found.impact
    level = style(impact.significance, "bold", _ALARM[impact.significance])
    is_told = any(each.text == impact.reason for each in found.highlights)
    yield f"Impact: {level}" if is_told else f"Impact: {level}; {safe(impact.reason)}"


def _intent(intent: Intent, full: bool) -> Iterator[str]:
    """A guess that is more likely wrong than right is left out."""
    evidence = intent.evidence if intent.likely else []
    if intent.likely:
        kind = f"{intent.kind} ({intent.refactoring})" if intent.refactoring else intent.kind
        yield f"Intent: {style(kind, 'bold')}, {intent.confidence:.0%} sure"
    if full:
        steps = [s.description for s in intent.refactorings if s.kind in ("extract", "inline")]
        yield from _field("evidence", map(safe, evidence))
        yield from _field("features", filter(None, [safe(", ".join(intent.features))]))
        yield from _field("refactoring", (safe(step) for step in steps if step not in evidence))
        yield from _field("decisions", map(safe, intent.decisions))


def _files(found: Explanation, full: bool) -> Iterator[list[str]]:
    inside: dict[str, list[str]] = {file.path: [] for file in found.files}
    for symbol in sorted(found.symbols, key=lambda symbol: symbol.rank):
        inside.setdefault(symbol.path, []).extend(_symbol(symbol, full))
    for other in found.cosmetic if full else ():
        line = style(f"  = {other.name}  {other.change} only", "dim")
        inside.setdefault(other.path, []).append(line)
    untouched = [f for f in found.files if not (f.lines_added or f.lines_deleted or f.note)]
    renamed = renames((f.old_path, f.path) for f in untouched if f.old_path and not full)
    together = dict.fromkeys(each for each in renamed.values() if each.files > 1)
    for each in together:
        yield [f"{style(each.new, 'bold')}  {style(f'renamed from {each.old}', 'dim')}"]
    for file in sorted(found.files, key=lambda file: file.rank):
        if (file.folded and not full) or renamed.get(file.path) in together:
            continue
        change = "" if file.change == "modified" else file.change
        has_lines = file.lines_added or file.lines_deleted
        facts = [
            f"{change} from {file.old_path}" if file.old_path else change,
            f"+{file.lines_added} -{file.lines_deleted}" if has_lines else "",
            file.cosmetic and f"{file.cosmetic} only",
            file.note,
        ]
        head = f"{style(file.path, 'bold')}  {style(', '.join(filter(None, facts)), 'dim')}"
        yield [head, *inside[file.path]]


def _folded(files: Sequence[ExplainedFile]) -> Iterator[str]:
    for change in ("formatting", "comments"):
        if paths := [file.path for file in files if file.folded and file.cosmetic == change]:
            yield style(f"{change} only: {name_some(paths, 3)}", "dim")


def _symbol(symbol: SymbolChange, full: bool) -> Iterator[str]:
    facts = [symbol.kind]
    if symbol.old_name:
        facts.append(f"was {symbol.old_name}")
    if symbol.old_path:
        facts.append(f"moved from {symbol.old_path}")
    if symbol.old_signature is not None and not full:
        facts.append(f"now {symbol.signature}")
    if symbol.calls_added:
        names = output.shorten(", ".join(symbol.calls_added), 70)
        facts.append(f"{'calls' if symbol.change == 'added' else 'now calls'} {names}")
    if symbol.calls_removed and symbol.change != "deleted":
        facts.append(f"no longer calls {output.shorten(', '.join(symbol.calls_removed), 50)}")
    yield f"  {_sign(symbol.change)} {safe(symbol.name)}  {style('; '.join(facts), 'dim')}"
    if symbol.old_signature is not None and full:
        yield f"      was {safe(symbol.old_signature)}"
        yield f"      now {safe(symbol.signature)}"


def _impact(found: Explanation, full: bool) -> Iterator[str]:
    impact = found.impact
    fields: dict[str, list[str]] = {
        "layers": [safe(", ".join(impact.layers))] if impact.layers else [],
        "patterns": [
            f"{_sign(p.change)} {safe(f'{p.name} ({p.symbol})')}" for p in impact.patterns
        ],
        "dependencies": [
            f"{_sign(d.change)} {safe(d.name)}{_versions(d.old_version, d.version)}"
            f"  {style(d.path, 'dim')}"
            for d in impact.dependencies
        ],
        "imports": [f"{_sign(i.change)} {safe(f'{i.path} -> {i.target}')}" for i in impact.imports],
        "boundaries": [
            f"{_sign(b.change)} {safe(f'{b.kind} {b.name}')}" for b in impact.boundaries
        ],
        "new cycles": [safe(" -> ".join(cycle)) for cycle in impact.cycles],
        "callers": [
            safe(
                f"{c.path}:{c.line}{c.symbol and ' ' + c.symbol}"
                f" {'uses' if c.certain else 'may use'} {c.uses},"
                f" which {_REASONS.get(c.reason, f'was {c.reason}')}"
            )
            for c in sorted(impact.callers, key=lambda c: (c.reason == "behaviour", not c.certain))
        ],
        "dependents": list(map(safe, impact.dependents)),
        "tests": list(map(safe, impact.tests)),
    }
    if not full:
        paths = {"callers": [caller.path for caller in impact.callers], "tests": impact.tests}
        briefly = {key: [output.some(dict.fromkeys(paths[key]), 2)] for key in paths if paths[key]}
        fields = briefly | {key: ["; ".join(fields[key])] for key in _BRIEF_FIELDS if fields[key]}
    if any(fields.values()):
        yield ""
    for label, items in fields.items():
        yield from _field(label, items)


def _versions(old: str | None, new: str | None) -> str:
    text = " -> ".join(filter(None, (old, new)))
    return f" {safe(text)}" if text else ""
