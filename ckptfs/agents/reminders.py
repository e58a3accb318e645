"""What an agent is told, at its next prompt, of the undos and restores since its last one."""

import os
from collections import Counter
from typing import NamedTuple

from ckptfs import config, lines
from ckptfs.attribution.masking import mask
from ckptfs.ignore.classifier import STAGE_PREFIX
from ckptfs.model import LOCAL, USER, ChangeKind, Checkpoint, Entry, PathClass, Point, Run
from ckptfs.store import sessions
from ckptfs.store.store import Store
from ckptfs.store.tree import NEVER
from ckptfs.store.turns import Turns
from ckptfs.wording import and_more, name_some

_MOST_FILES = 8
_MOST_PLANS = 200
_LONGEST_QUOTE = 60
_LARGEST_QUOTED = 256 * 1024
_VERBS = {"undo": "undid edits", "restore": "restored earlier versions"}


class _Effect(NamedTuple):
    old: Entry | None
    new: Entry | None
    is_normal: bool


def note(store: Store, session: str, actor: str, told: int | None) -> tuple[str, int]:
    """The note, and the change up to which it tells. It starts after `told`, or the last prompt."""
    head, turns = store.journal.head.change, Turns(store)
    if not config.load(store.directory).tell_agents:
        return "", head
    if told is None:
        last = (
            next(turns.newest_first(session, actor), None) if sessions.get(store, session) else None
        )
        told = last.after if last else head
    plans = []
    for plan in reversed(store.checkpoints.plans(told + 1, NEVER)[:_MOST_PLANS]):
        run = store.journal.run(plan.details.get("run", 0))
        is_own = run and (run.session, run.actor) == (session, actor)
        if run and plan.details.get("action") in _VERBS:
            if not is_own:
                plans.append((plan, run))
            head = max(head, plan.change)
    effects = _effects(store, plans)
    if not effects:
        return "", head
    who = name_some(dict.fromkeys("the user" if r.actor == USER else r.actor for _, r in plans))
    verbs = " and ".join(dict.fromkeys(_VERBS[plan.details["action"]] for plan, _ in plans))
    listed = [_line(store, *each) for each in sorted(effects.items())[:_MOST_FILES]]
    if len(effects) > len(listed):
        listed.append(f"- {and_more(len(effects) - len(listed))}")
    return "\n".join(
        [
            f"ckptfs: since your last prompt, {who} {verbs} in these files:",
            *listed,
            "That was deliberate. Read them again before you edit them, and do not build on what"
            " was taken out, or write it again, unless asked to.",
        ]
    ), head


def _effects(store: Store, plans: list[tuple[Checkpoint, Run]]) -> dict[bytes, _Effect]:
    """Return what the plans did to each path. An undo that was itself undone did nothing."""
    found: dict[bytes, _Effect] = {}
    for plan, run in plans:
        changes = store.journal.changes_of_run(run.id)
        if not changes:
            continue
        old, new = store.tree(Point(LOCAL, changes[0].id - 1)), store.tree(plan.point)
        for change in changes:
            if change.path_class is PathClass.REPOSITORY or change.kind is ChangeKind.TOUCHED:
                continue
            for path in filter(None, (change.path, change.old_path)):
                if STAGE_PREFIX not in path and (change.old_path or not change.is_dir):
                    first = found[path].old if path in found else old.get(path)
                    found[path] = _Effect(
                        first, new.get(path), change.path_class is PathClass.NORMAL
                    )
    return {
        path: each
        for path, each in found.items()
        if not (each.old.same_as(each.new) if each.old and each.new else each.old is each.new)
    }


def _line(store: Store, path: bytes, effect: _Effect) -> str:
    name = repr(os.fsdecode(path))
    if not (effect.old and effect.new):
        return f"- {name} is {'gone' if effect.old else 'back'}"
    old, new = (_lines(store, entry) if effect.is_normal else Counter() for entry in effect[:2])
    words = []
    for verb, some in (("took out", old - new), ("put back", new - old)):
        if some:
            quote = mask(next(iter(some)).decode(errors="replace"))[:_LONGEST_QUOTE]
            more = f" and {some.total() - 1:,} more line(s)" if some.total() > 1 else ""
            words.append(f"{verb} {quote!r}{more}")
    return f"- {name}: {'; '.join(words) or 'changed'}"


def _lines(store: Store, entry: Entry | None) -> Counter[bytes]:
    is_small = entry and entry.size <= _LARGEST_QUOTED
    data = store.content.read(entry.content) if is_small and entry and entry.content else b""
    return Counter(filter(None, map(bytes.strip, (lines.as_text(data) or b"").splitlines())))
