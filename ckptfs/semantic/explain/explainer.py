"""From two trees, and what was said about them, to an explanation."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from ckptfs.semantic.analysis import Analysis
from ckptfs.semantic.explain.edits import Edit, edits_between
from ckptfs.semantic.explain.impact import assess
from ckptfs.semantic.explain.intent import infer
from ckptfs.semantic.explain.layers import layer_of
from ckptfs.semantic.explain.links import Links
from ckptfs.semantic.explain.ranking import rank
from ckptfs.semantic.explain.results import ExplainedFile, Explanation
from ckptfs.semantic.explain.summary import summarise
from ckptfs.semantic.explain.symbols import compare, cosmetic_changes
from ckptfs.semantic.source import Source
from ckptfs.wording import plural

MAX_FILES = 1000


def explain(
    analysis: Analysis,
    before: Source,
    after: Source,
    *,
    messages: Sequence[str] = (),
    conversation: Sequence[str] = (),
    layers: Mapping[str, Sequence[str]] | None = None,
    edits: list[Edit] | None = None,
) -> Explanation:
    """`edits` narrows it to some of what differs."""
    if edits is None:
        edits = edits_between(before, after, analysis.structure)
    notes, unread = [], []
    if len(edits) > MAX_FILES:
        notes.append(f"Of {len(edits):,} changed files, {MAX_FILES:,} were analysed.")
        edits = sorted(edits, key=lambda edit: edit.role != "code")
        edits, unread = edits[:MAX_FILES], edits[MAX_FILES:]
    files = [_describe(edit, layers or {}) for edit in edits]
    pairs = compare(edits)
    listed = [pair for pair in pairs if pair.own_change]
    symbols = [pair.describe() for pair in listed]
    changed = {(symbol.path, symbol.name) for symbol in symbols}
    intent = infer(edits, pairs, messages, conversation)
    with ExitStack() as stack:
        links = Links(analysis, (before, after), edits, stack)
        impact, highlights = assess(edits, files, pairs, intent, links)
    files += [
        ExplainedFile(
            path=e.path, change=e.change, old_path=_old_path(e), role=e.role, note="unread"
        )
        for e in unread
    ]
    explanation = Explanation(
        highlights=highlights,
        summary=summarise(pairs, edits) or _count(files),
        files=files,
        symbols=symbols,
        cosmetic=[found for edit in edits for found in cosmetic_changes(edit, changed)],
        intent=intent,
        impact=impact,
        notes=notes + links.notes,
    )
    rank(explanation, listed)
    return explanation


def _old_path(edit: Edit) -> str | None:
    return edit.old.path if edit.change == "renamed" else None


def _describe(edit: Edit, layers: Mapping[str, Sequence[str]]) -> ExplainedFile:
    notes = (edit.new.structure.note, edit.old.structure.note, edit.new.note, edit.old.note)
    return ExplainedFile(
        path=edit.path,
        change=edit.change,
        old_path=_old_path(edit),
        lines_added=len(edit.added),
        lines_deleted=len(edit.removed),
        role=edit.role,
        layer=layer_of(edit.path, edit.role, layers),
        cosmetic=edit.cosmetic,
        folded=bool(edit.cosmetic) and edit.change == "modified",
        note=next(filter(None, notes), None),
    )


def _count(files: Sequence[ExplainedFile]) -> str:
    if files and all(file.folded for file in files):
        return " and ".join(sorted({str(file.cosmetic) for file in files})) + " only"
    counts = Counter(file.change for file in files if not file.folded)
    parts = [f"{plural(number, 'file')} {change}" for change, number in counts.items()]
    return ", ".join(parts) or "no changes"
