"""An explanation as lines for a terminal."""

from collections.abc import Iterable, Iterator, Sequence

from ckptfs.cli import output
from ckptfs.cli.output import safe, style
from ckptfs.semantic.explain.renames import renames
from ckptfs.semantic.explain.results import ExplainedFile, Explanation, Intent, SymbolChange
from ckptfs.wording import and_more, name_some

_MOST = 12
_MOST_HIGHLIGHTS = 4
_SIGNS = {"added": ("+", "green"), "deleted": ("-", "red"), "modified": ("~", "yellow")}
_ALARM = {"low": "green", "medium": "yellow", "high": "red", "critical": "red"}
_REASONS = {"signature": "has a new signature", "behaviour": "changed"}


def render(found: Explanation, *, full: bool = False) -> Iterator[str]:
    """Paths are from the workspace's root."""
    most = None if full else _MOST
    span = f"{found.start}..{found.end}" if found.start else found.end
    title = safe(found.scope) or (f"session {found.session}" if found.session else span)
    headline = found.headline or found.summary
    yield f"{style(title, 'bold')}  {safe(headline)}"
    if found.files:
        others = [each for each in found.highlights if each.text != headline]
        marked = [[f"  {style('!', _ALARM[h.significance])} {safe(h.text)}"] for h in others]
        yield from _cut(marked, most and _MOST_HIGHLIGHTS, "  ")
        if found.intent.likely:
            yield from _intent(found.intent, most)
        yield ""
        yield from _cut(list(_files(found, most)), most)
        yield from _folded(found.files) if most else ()
        yield from _impact(found, most)
        if not found.intent.likely:
            yield from _intent(found.intent, most)
    for note in found.notes:
        yield style(f"note: {note}", "dim")


def _cut(blocks: Sequence[list[str]], most: int | None, indent: str = "") -> Iterator[str]:
    for block in blocks[:most]:
        yield from block
    if most is not None and len(blocks) > most:
        yield indent + style(f"{and_more(len(blocks) - most)} (--full lists them)", "dim")


def _field(label: str, items: Iterable[str], most: int | None) -> Iterator[str]:
    """Items are already safe."""
    for index, line in enumerate(_cut([[item] for item in dict.fromkeys(items)], most)):
        yield f"  {'' if index else label:<13}{line}"


def _sign(change: str) -> str:
    return style(*_SIGNS.get(change, (">", "blue")))


def _intent(intent: Intent, most: int | None) -> Iterator[str]:
    kind = f"{intent.kind} ({intent.refactoring})" if intent.refactoring else intent.kind
    yield ""
    if intent.likely:
        yield f"Intent: {style(kind, 'bold')}, {intent.confidence:.0%} sure"
    else:
        yield f"Intent: unclear; the best guess is {kind}, {intent.confidence:.0%} sure"
    evidence = intent.evidence if intent.likely or most is None else []
    yield from _field("evidence", map(safe, evidence), most)
    if intent.features:
        yield from _field("features", [safe(", ".join(intent.features))], most)
    steps = [step.description for step in intent.refactorings if step.kind in ("extract", "inline")]
    yield from _field("refactoring", (safe(s) for s in steps if s not in evidence), most)
    yield from _field("decisions", map(safe, intent.decisions), most)


def _files(found: Explanation, most: int | None) -> Iterator[list[str]]:
    inside: dict[str, list[list[str]]] = {file.path: [] for file in found.files}
    for symbol in sorted(found.symbols, key=lambda symbol: symbol.rank):
        inside.setdefault(symbol.path, []).append(list(_symbol(symbol)))
    for other in found.cosmetic if most is None else ():
        line = style(f"  = {other.name}  {other.change} only", "dim")
        inside.setdefault(other.path, []).append([line])
    untouched = [f for f in found.files if not (f.lines_added or f.lines_deleted or f.note)]
    renamed = renames((f.old_path, f.path) for f in untouched if f.old_path and most)
    together = dict.fromkeys(each for each in renamed.values() if each.files > 1)
    for each in together:
        yield [f"{style(each.new, 'bold')}  {style(f'renamed from {each.old}', 'dim')}"]
    for file in sorted(found.files, key=lambda file: file.rank):
        if (file.folded and most) or renamed.get(file.path) in together:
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
        yield [head, *_cut(inside[file.path], most, "  ")]


def _folded(files: Sequence[ExplainedFile]) -> Iterator[str]:
    for change in ("formatting", "comments"):
        if paths := [file.path for file in files if file.folded and file.cosmetic == change]:
            yield style(f"{change} only: {name_some(paths, 3)}", "dim")


def _symbol(symbol: SymbolChange) -> Iterator[str]:
    facts = [symbol.kind]
    if symbol.old_name:
        facts.append(f"was {symbol.old_name}")
    if symbol.old_path:
        facts.append(f"moved from {symbol.old_path}")
    if symbol.calls_added:
        names = output.shorten(", ".join(symbol.calls_added), 70)
        facts.append(f"{'calls' if symbol.change == 'added' else 'now calls'} {names}")
    if symbol.calls_removed and symbol.change != "deleted":
        facts.append(f"no longer calls {output.shorten(', '.join(symbol.calls_removed), 50)}")
    yield f"  {_sign(symbol.change)} {safe(symbol.name)}  {style('; '.join(facts), 'dim')}"
    if symbol.old_signature is not None:
        yield f"      was {safe(symbol.old_signature)}"
        yield f"      now {safe(symbol.signature)}"


def _impact(found: Explanation, most: int | None) -> Iterator[str]:
    impact = found.impact
    level = style(impact.significance, "bold", _ALARM[impact.significance])
    yield ""
    is_told = any(each.text == impact.reason for each in found.highlights)
    yield f"Impact: {level}" if is_told else f"Impact: {level}; {safe(impact.reason)}"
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
    for label, items in fields.items():
        yield from _field(label, items, most)


def _versions(old: str | None, new: str | None) -> str:
    text = " -> ".join(filter(None, (old, new)))
    return f" {safe(text)}" if text else ""
