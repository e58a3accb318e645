"""What people and agents said about a range of changes."""

from typing import NamedTuple

from ckptfs.model import OUTSIDE, USER, Checkpoint, Point
from ckptfs.store import spoken
from ckptfs.store.store import Store


class Statements(NamedTuple):
    messages: list[str]
    """Messages and prompts, oldest first."""
    conversation: list[str]


def statements(
    store: Store, old: Point, new: Point, *, own: Checkpoint | None = None, session: str = ""
) -> Statements:
    """For a range; or, within it, for one checkpoint or one session."""
    if session:
        checkpoints = spoken.of_session(store, session)
    elif old.line != new.line or old.change >= new.change:
        checkpoints = []
    else:
        # A message saved just after an automatic checkpoint is about the same changes.
        checkpoints = spoken.between(store, old, new)
        if own and own.message:
            checkpoints = [own]
        # A prompt's checkpoint comes before the work that it asks for.
        checkpoints = [c for c in checkpoints if c.trigger != "prompt" or c.change < new.change]
        if not checkpoints:
            runs = store.journal_of(new.line).runs(old.change, new.change)
            sessions = dict.fromkeys(
                run.session for run in runs if run.actor not in (USER, OUTSIDE)
            )
            prompts = (spoken.open_prompt(store, name, old) for name in sessions)
            checkpoints = list(filter(None, prompts))
    messages = (checkpoint.message or checkpoint.summary for checkpoint in checkpoints)
    return Statements(list(dict.fromkeys(filter(None, messages))), [])
