"""Which checkpoints REFs, ranges and selections stand for."""

from collections.abc import Sequence

from ckptfs.errors import BadInput, NotFound
from ckptfs.history.resolving import split_range
from ckptfs.history.selection import Selected
from ckptfs.model import Change, Checkpoint
from ckptfs.store import refs, sessions
from ckptfs.store.store import Store


def choose(store: Store, chosen: Sequence[str | int], session: str | None) -> list[Checkpoint]:
    """Oldest first, all of one line."""
    with store.snapshot():
        found = [] if session is None else _of_session(store, session)
        for text in map(str, chosen):
            found += _in_range(store, text) if split_range(text) else [_one(store, text)]
    if not found:
        raise BadInput("No checkpoint was chosen.", "Give a REF, a range A..B, or --session ID.")
    if len({checkpoint.line for checkpoint in found}) > 1:
        raise BadInput("Those checkpoints are of different lines.", "Take one line at a time.")
    return _in_order(found)


def _one(store: Store, ref: str) -> Checkpoint:
    """A moment gets a checkpoint that is stored nowhere, with id 0."""
    (line, change), checkpoint = refs.resolve(store, ref)
    if checkpoint:
        return checkpoint
    last = store.journal_of(line).change(change)
    return Checkpoint(line=line, change=change, time_ns=last.time_ns if last else 0, trigger="")


def _in_range(store: Store, text: str) -> list[Checkpoint]:
    """Both ends are included. An end that is left off is the oldest, or the latest."""
    start, end = (part or "" for part in split_range(text) or ())
    first = refs.resolve(store, start) if start else None
    if first and ":" in start and not start.startswith("@") and ":" not in end:
        end = f"{start.partition(':')[0]}:{end or 'latest'}"
    last = refs.resolve(store, end or "latest", is_end=True)
    if first and first.point.line != last.point.line:
        raise BadInput(f"The ends of {text} are on different lines.", "Write LINE:A..LINE:B.")

    def is_inside(each: Checkpoint) -> bool:
        if each.change > last.point.change or (last.checkpoint and each.id > last.checkpoint.id):
            return False
        if first and first.checkpoint:
            return each.id >= first.checkpoint.id
        return first is None or each.change >= first.point.change

    found = list(filter(is_inside, store.checkpoints.newest_first(last.point.line)))
    if not found:
        raise NotFound(f"There is no checkpoint in {text}.", "A range goes from older to newer.")
    return found


def _of_session(store: Store, text: str) -> list[Checkpoint]:
    session = sessions.find(store, text).id
    found = [each for each in store.checkpoints.newest_first() if each.session == session]
    found += _holders(store, sessions.changes(store, session))
    if not found:
        raise NotFound(f"Session {session} has no checkpoint.", "`ckptfs sessions` lists others.")
    return found


def holding(selected: Selected) -> list[Checkpoint]:
    """The checkpoints that hold a selection's changes, oldest first, and those of its turn."""
    store, turn = selected.store, selected.turn
    with store.snapshot():
        found = _holders(store, selected.changes())
    if not found:
        raise NotFound(f"There are no changes in {selected.scope}.", "See `ckptfs log`.")
    found += filter(None, (turn.opening, turn.stop) if turn else ())
    return _in_order(found)


def _holders(store: Store, changes: list[Change]) -> list[Checkpoint]:
    found: list[Checkpoint] = []
    for change in changes:
        is_held = found and change.id <= found[-1].change
        if not is_held and (holder := store.checkpoints.first_holding(change.id)):
            found.append(holder)
    return found


def _in_order(found: list[Checkpoint]) -> list[Checkpoint]:
    unique = {(each.change, each.id): each for each in found}
    return [unique[key] for key in sorted(unique)]
