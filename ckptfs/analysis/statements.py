"""What people and agents said about a range of changes."""

from collections.abc import Iterator
from typing import NamedTuple

from ckptfs.agents import marks, resuming
from ckptfs.attribution.masking import mask
from ckptfs.history.selection import Selected
from ckptfs.model import PROMPT_TRIGGERS, Checkpoint, Point, Trigger
from ckptfs.store import prompts
from ckptfs.store.store import Store
from ckptfs.store.turns import Turns

MAX_TEXT = 20_000
"""Characters read of each message in a conversation."""


class Statements(NamedTuple):
    messages: list[str]
    """Messages and prompts, oldest first."""
    conversation: list[str]


def statements(
    store: Store, old: Point, new: Point, *, own: Checkpoint | None = None
) -> Statements:
    """For a range; or, within it, for one checkpoint."""
    if own and own.message:
        checkpoints = [own]
    elif old.line == new.line and old.change < new.change:
        checkpoints = _in_range(store, old, new)
    else:
        checkpoints = []
    return _statements(store, checkpoints)


def said_of(selected: Selected, old: Point, new: Point) -> Statements:
    if selected.is_by_anyone:
        return statements(selected.store, old, new)
    return _statements(selected.store, spoken_checkpoints(selected))


def spoken_checkpoints(selected: Selected) -> list[Checkpoint]:
    """Those that hold the prompts and messages behind somebody's own changes, oldest first."""
    store, session = selected.store, selected.session
    if session and not (selected.turn or selected.runs) and selected.is_unbounded:
        return prompts.of_session(store, session.id)
    found = map(Turns(store).of_run, {change.run for change in selected.changes()})
    hooks = {h.id: h for turn in filter(None, found) for h in (turn.opening, turn.stop) if h}
    return [hooks[number] for number in sorted(hooks)][: prompts.MOST]


def _statements(store: Store, checkpoints: list[Checkpoint]) -> Statements:
    messages = [
        c.message or c.summary for c in checkpoints if c.message or c.trigger in PROMPT_TRIGGERS
    ]
    said = list(_conversation(store, checkpoints))
    messages = list(dict.fromkeys(filter(None, messages)))
    asked = [text for role, text in said if role == "user"]
    return Statements(messages or asked, [text for _, text in said])


def _in_range(store: Store, old: Point, new: Point) -> list[Checkpoint]:
    # This includes a message saved just after an automatic checkpoint had taken the changes.
    found = prompts.between(store, old, new)
    # A prompt's checkpoint comes before the work that it asks for.
    found = [c for c in found if c.trigger != Trigger.PROMPT or c.change < new.change]
    if found:
        return found
    return [turn.opening for turn in Turns(store, new.line).behind(old.change, new.change)]


def _conversation(store: Store, checkpoints: list[Checkpoint]) -> Iterator[tuple[str, str]]:
    """The role and text of what was said in these checkpoints' turns, with secrets masked."""
    if not any(checkpoint.details for checkpoint in checkpoints):
        return
    by_session: dict[str, list[Checkpoint]] = {}
    for checkpoint in checkpoints:
        if (mark := marks.mark_of(checkpoint)) and not mark.not_kept:
            by_session.setdefault(mark.session, []).append(checkpoint)
    for held in by_session.values():
        whole = resuming.conversation(store, held[-1])
        said = [m for m in whole.messages if m.role in ("user", "assistant") and not m.tool]
        prompts = [at for at, message in enumerate(said) if message.role == "user"]
        if whole.agent and prompts:
            turns = sum(c.trigger == Trigger.TURN for c in held) + (
                held[-1].trigger != Trigger.TURN
            )
            said = said[prompts[-turns:][0] :]
        yield from ((message.role, mask(message.content[:MAX_TEXT])) for message in said)
