"""From a REF, as typed, to a point in the history."""

import re
from typing import NamedTuple

from ckptfs.errors import NotFound
from ckptfs.model import LOCAL, Checkpoint, Point
from ckptfs.store.row_ids import RowIds, is_row_id
from ckptfs.store.store import Store
from ckptfs.store.times import parse_moment

_NUMBER = r"([0-9]{1,18})"
_SEE_LOG = "`ckptfs log --checkpoints` lists the checkpoints."


class Resolved(NamedTuple):
    point: Point
    checkpoint: Checkpoint | None
    """None for a REF that names a change or a time."""


def resolve(store: Store, ref: str | int, *, is_end: bool = False) -> Resolved:
    """A row's id means the files just before it, or at the end of a range, just after it."""
    text = str(ref).strip()
    if is_row_id(store, text):
        return _beside_row(store, text, is_end)
    if text.startswith("@"):
        return Resolved(_at_time(store, text), None)
    line = LOCAL
    if ":" in text:
        line_name, text = text.split(":", 1)
        line = _line(store, line_name)
    if match := re.fullmatch(f"v{_NUMBER}", text, re.IGNORECASE):
        return Resolved(_at_change(store, Point(line, int(match[1]))), None)
    checkpoint = _checkpoint(store, line, text)
    return Resolved(checkpoint.point, checkpoint)


def _beside_row(store: Store, text: str, is_end: bool) -> Resolved:
    with store.snapshot():
        row = RowIds(store).find(text)
    if is_end:
        return Resolved(Point(LOCAL, row.after), None)
    return Resolved(Point(LOCAL, row.before), row.prompt)


def resolve_checkpoint(store: Store, ref: str | int) -> Checkpoint:
    if is_row_id(store, ref):
        raise NotFound(f"{ref} is a row of the log, not a checkpoint.", _SEE_LOG)
    checkpoint = resolve(store, ref).checkpoint
    if checkpoint is None:
        raise NotFound(f"{ref} is a moment, not a checkpoint.", _SEE_LOG)
    return checkpoint


def before(store: Store, resolved: Resolved) -> Point:
    """Where a REF's own change starts: the previous checkpoint, or the previous change."""
    line, change = resolved.point
    if resolved.checkpoint is None:
        return _at_change(store, Point(line, max(change - 1, 0)))
    previous = store.checkpoints.previous(resolved.checkpoint)
    return previous.point if previous else Point(line, 0)


def ref_of(store: Store, checkpoint: Checkpoint) -> str:
    return f"{line_prefix(store, checkpoint.line)}{checkpoint.id}"


def ref_of_point(store: Store, point: Point) -> str:
    return f"{line_prefix(store, point.line)}v{point.change}"


def line_prefix(store: Store, line: int) -> str:
    return "" if line == LOCAL else next(f"{it.name}:" for it in store.lines() if it.id == line)


def newest_by(store: Store, time_ns: int, line: int = LOCAL) -> int:
    """The newest change made by then, or 0, even if retention has dropped its record."""
    query = "SELECT coalesce(max(before), 0) FROM thinned WHERE line = ? AND until_ns <= ?"
    thinned: int = store.db.execute(query, (line, time_ns)).fetchone()[0]
    return max(thinned, store.journal_of(line).last_change_at(time_ns))


def _line(store: Store, name: str) -> int:
    lines = {line.name: line.id for line in store.lines()}
    if name not in lines:
        raise NotFound(
            f"There is no line of history called {name!r}.",
            f"The lines are: {', '.join(lines)}. A time is written with @, as in @14:30.",
        )
    return lines[name]


def steps_back(text: str) -> int | None:
    """The number in `latest~2`, or None for another REF."""
    match = re.fullmatch(f"latest(~{_NUMBER}?)?", text.strip(), re.IGNORECASE)
    return match and (int(match[2] or 1) if match[1] else 0)


def _checkpoint(store: Store, line: int, text: str) -> Checkpoint:
    checkpoints = store.checkpoints
    if re.fullmatch(_NUMBER, text):
        found = checkpoints.get(int(text), line)
    elif (back := steps_back(text)) is not None:
        found = checkpoints.latest(back, line)
    else:
        found = checkpoints.named(text, line) if text.isprintable() else None
    if found is None:
        raise NotFound(f"There is no checkpoint {text!r}.", _suggest(store, line, text))
    return found


def _suggest(store: Store, line: int, text: str) -> str:
    known = store.checkpoints.ids_and_names(line)
    if re.fullmatch(_NUMBER, text):
        nearest = sorted((number for number, _ in known), key=lambda n: abs(n - int(text)))
        near = [str(number) for number in sorted(nearest[:2])]
    else:
        from difflib import get_close_matches

        names = {name.lower(): name for _, name in known if name} | {"latest": "latest"}
        near = [names[name] for name in get_close_matches(text.lower()[:256], names)]
    return f"Did you mean {' or '.join(near)}? {_SEE_LOG}" if near else _SEE_LOG


def _at_change(store: Store, point: Point) -> Point:
    journal = store.journal_of(point.line)
    head = journal.head.change
    if point.change > head:
        raise NotFound(f"There is no change v{point.change}.", f"The newest is v{head}.")
    for ends in journal.thinned(point.change, point.change):
        raise _thinned(store, point.line, f"v{point.change}", ends)
    return point


def _at_time(store: Store, text: str) -> Point:
    time_ns = parse_moment(text[1:])
    if ends := store.journal.thinned_at(time_ns):
        raise _thinned(store, LOCAL, text, ends)
    change = newest_by(store, time_ns)
    if change == 0:
        raise NotFound(f"The history begins after {text}.", _SEE_LOG)
    return Point(LOCAL, change)


def _thinned(store: Store, line: int, ref: str, ends: tuple[int, int]) -> NotFound:
    later = store.checkpoints.first_holding(ends[1], line)
    earlier = store.checkpoints.previous(later) if later else store.checkpoints.latest(0, line)
    near = " and ".join(ref_of(store, found) for found in (earlier, later) if found)
    return NotFound(f"Retention has dropped {ref}.", f"The nearest checkpoints are {near}.")
