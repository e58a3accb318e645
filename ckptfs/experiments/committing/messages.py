"""Drafting a commit message from what was asked for and what changed."""

import os
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from ckptfs.ignore.privacy import Privacy, Reason
from ckptfs.model import PROMPT_TRIGGERS, Checkpoint, Trigger
from ckptfs.semantic.explain.renames import renames
from ckptfs.semantic.explain.results import ExplainedFile, Explanation, Intent, SymbolChange
from ckptfs.wording import and_more, name_some

Named = TypeVar("Named", ExplainedFile, SymbolChange)

_WIDTH = 72
_MOST_LISTED = 15
_LONGEST_PROMPT = 400
_BULLETS = textwrap.TextWrapper(_WIDTH, "- ", "  ", break_long_words=False, break_on_hyphens=False)
_SURE_ENOUGH = 0.6
"""More than `explain` asks for, since a subject cannot say how sure it is."""
_VERBS = {
    "added": "Add",
    "deleted": "Remove",
    "modified": "Update",
    "renamed": "Rename",
    "moved": "Move",
}


class _Clause(NamedTuple):
    verb: str
    name: str
    place: str = ""
    is_test: bool = False

    def __str__(self) -> str:
        return f"{self.verb} {self.name}{self.place}"


def without_private(explanation: Explanation, privacy: Privacy) -> Explanation:
    """Nothing of an ignored file, and only the name of one that git encrypts."""

    def is_open(*paths: str | None) -> bool:
        return not any(privacy.reason_of(os.fsencode(path)) for path in paths if path)

    def may_be_named(path: str) -> bool:
        return privacy.reason_of(os.fsencode(path)) in (None, Reason.ENCRYPTED)

    return replace(
        explanation,
        files=[each for each in explanation.files if may_be_named(each.path)],
        symbols=[each for each in explanation.symbols if is_open(each.path, each.old_path)],
        highlights=[each for each in explanation.highlights if is_open(each.path)],
    )


def seen_from(top: str, explanation: Explanation) -> Explanation:
    """A commit's message gives paths from the top of its checkout."""

    def inside(each: Named) -> Named:
        old_path = each.old_path and each.old_path.removeprefix(f"{top}/")
        return replace(each, path=each.path.removeprefix(f"{top}/"), old_path=old_path)

    files, symbols = list(map(inside, explanation.files)), list(map(inside, explanation.symbols))
    return replace(explanation, files=files, symbols=symbols)


def draft(
    checkpoints: Sequence[Checkpoint], explanation: Explanation, mask: Callable[[str], str] = str
) -> str:
    """Command lines are never quoted: they can hold secrets, and commits get published."""
    # A prompt's checkpoint is made before the work that it asks for.
    answered = checkpoints[:-1] if checkpoints[-1].trigger == Trigger.PROMPT else checkpoints
    prompts = [each.summary for each in answered if each.trigger in PROMPT_TRIGGERS]
    notes = [each.message for each in checkpoints if each.trigger != Trigger.FORK]
    said = list(
        dict.fromkeys(" ".join(mask(text).split()) for text in prompts + notes if text.strip())
    )
    steps = list(dict.fromkeys(_steps(explanation)))
    broken = [each.text for each in explanation.highlights if each.significance == "critical"]
    own = " ".join(mask(checkpoints[-1].message).split())
    subject = own if own in said else said[0] if said else _subject(steps, explanation.intent)
    lists = [said, [*(f"Note: {mask(text)}" for text in broken), *map(str, steps)]]
    if len(subject) <= _WIDTH:
        lists = [[text for text in items if text != subject] for items in lists]
    paragraphs = [_shorten(subject, _WIDTH), *map(_listed, lists)]
    return "\n\n".join(filter(None, paragraphs)).replace("\0", "")


def _steps(explanation: Explanation) -> Iterator[_Clause]:
    """What was done, in the explanation's order. A class or file stands for all in it."""
    whole = {(s.path, s.name) for s in explanation.symbols if s.change in ("added", "deleted")}
    tests = {file.path for file in explanation.files if file.role == "test"}
    inside: dict[str, list[_Clause]] = defaultdict(list)
    for symbol in sorted(explanation.symbols, key=lambda symbol: symbol.rank):
        if (symbol.path, symbol.name.rpartition(".")[0]) not in whole:
            name = f"{symbol.old_name} to {symbol.name}" if symbol.old_name else symbol.name
            place = f" from {symbol.old_path} to" if symbol.old_path else " in"
            place = " from" if symbol.change == "deleted" else place
            step = _Clause(
                _VERBS[symbol.change], name, f"{place} {symbol.path}", symbol.path in tests
            )
            inside[symbol.path].append(step)
    files = sorted(explanation.files, key=lambda file: file.rank)
    renamed = renames((file.old_path, file.path) for file in files if file.old_path)
    for file in files:
        if each := renamed.get(file.path):
            yield _Clause("Move" if each.files > 1 else "Rename", f"{each.old} to {each.new}")
        elif file.change == "deleted" or not (inside[file.path] or file.folded):
            yield _Clause(_VERBS[file.change], file.path, is_test=file.path in tests)
        if file.change != "deleted":
            yield from inside[file.path]
    for change, verb in (("comments", "Update comments in"), ("formatting", "Reformat")):
        if paths := [file.path for file in files if file.folded and file.cosmetic == change]:
            yield _Clause(verb, name_some(paths, 3))


def _subject(steps: list[_Clause], intent: Intent) -> str:
    """The first step, and as many of its kind as fit."""
    if not steps:
        return "Update files"
    first = steps[0]
    verb = first.verb
    alike = (
        s
        for s in steps
        if (s.verb, s.is_test, not s.place) == (verb, first.is_test, not first.place)
    )
    names = list(dict.fromkeys(step.name for step in alike))
    if verb == "Update" and intent.confidence >= _SURE_ENOUGH:
        verb = {"fix": "Fix", "refactor": "Refactor", "perf": "Speed up"}.get(intent.kind, verb)
    subjects = [f"{verb} {name_some(names, count)}" for count in (3, 2, 1)]
    subject = next((each for each in subjects if len(each) <= _WIDTH), subjects[-1])
    return str(first) if len(steps) == 1 and verb == first.verb else subject


def _shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3].rsplit(" ", 1)[0] + "..."


def _listed(items: list[str]) -> str:
    items = list(dict.fromkeys(_shorten(item, _LONGEST_PROMPT) for item in items))
    shown = items[:_MOST_LISTED]
    shown += [and_more(len(items) - _MOST_LISTED)] if len(items) > _MOST_LISTED else []
    return "\n".join(_BULLETS.fill(item) for item in shown)
