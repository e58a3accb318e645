"""The lines of the log: rows for people, and the flat list of checkpoints."""

import sys
from collections.abc import Iterator, Sequence

from ckptfs.cli import output
from ckptfs.cli.output import WIDEST_TITLE
from ckptfs.history.results import LogEntry, Logged
from ckptfs.history.rows import Row

_LEAST_ROOM = 10
_HEADINGS = ("Id", "When", "Who", "What", "Changed")


def row_lines(
    rows: Sequence[Row], *, steps: bool, last: Row | None, headed: bool
) -> list[list[str]]:
    """Return each row's lines. The step `last`, which bare `undo` takes, is always shown."""
    shown = [
        [row, *(step for step in reversed(row.steps) if steps or (last and step.id == last.id))]
        if steps or len(row.steps) > 1
        else [row]
        for row in rows
    ]
    heads = [_head(row, at > 0) for group in shown for at, row in enumerate(group)]
    titles = [_title(row, at > 0, steps) for group in shown for at, row in enumerate(group)]
    states = max((len(_state(row)) for group in shown for row in group), default=0)
    title_room, changed_room = _rooms([_HEADINGS[:3], *heads], list(map("".join, titles)), states)
    cells = []
    for head, (marks, title), row in zip(heads, titles, (r for g in shown for r in g), strict=True):
        title = output.shorten(title, max(title_room - len(marks), _LEAST_ROOM))
        changed = _changed(row, changed_room)
        cells.append((*head, output.style(marks, "bold") + output.safe(title), changed))
    headings = [tuple(output.style(word, "dim") for word in _HEADINGS)] if headed else []
    table = output.table([*headings, *cells], right=[0], indent="  ")
    lines = iter(table[len(headings) :])
    groups = [[next(lines) for _ in group] for group in shown]
    if groups:
        groups[0][:0] = table[: len(headings)]
    return groups


def _head(row: Row, is_step: bool) -> tuple[str, str, str]:
    return (
        output.style(row.row_id, "dim" if is_step else "yellow"),
        output.style(output.when(row.ended or row.started), "dim"),
        "" if is_step or not row.actor else output.actor(row.actor),
    )


def _title(row: Row, is_step: bool, with_steps: bool) -> tuple[str, str]:
    if is_step:
        return "  └ " if with_steps else "  └ last: ", row.title
    return marks_of(row), f"{row.title} ({len(row.steps)} times)" if row.steps else row.title


def _state(row: Row) -> str:
    states = {
        "under way": row.ended is None,
        "interrupted": row.interrupted,
        "undone": row.undone,
        "unsaved": row.unsaved,
    }
    state = ", ".join(word for word, holds in states.items() if holds)
    return f" [{state}]" if state else ""


def _changed(row: Row, room: int) -> str:
    state = _state(row)
    room = max(room - len(state), _LEAST_ROOM)
    text = row.changed or ("no change" if row.kind == "turn" else "")
    symbols = f" ({row.symbols})" if row.symbols else ""
    if len(text + symbols) > room:
        symbols = ""
    return _coloured(output.shorten(text, room), row.counts) + output.style(symbols + state, "dim")


def _coloured(changed: str, counts: dict[str, int]) -> str:
    colour = {"+": "green", "-": "red"}.get(changed[:1])
    is_mixed = "," in changed or sum(map(bool, counts.values())) > 1
    return output.style(changed, colour) if colour and not is_mixed else output.safe(changed)


def _rooms(
    heads: list[tuple[str, str, str]], titles: list[str], states: int = 0
) -> tuple[int, int]:
    """Share the width between the title and what changed, where `states` columns are fixed."""
    if not sys.stdout.isatty():
        return WIDEST_TITLE, 1000
    used = sum(max(map(output.width, column)) + 2 for column in zip(*heads, strict=True))
    room = max(output.columns() - used - 4, 30)
    title_room = min(WIDEST_TITLE, room * 3 // 5, room - states - _LEAST_ROOM)
    return title_room, room - min(title_room, max(map(len, titles)))


def checkpoint_lines(entries: list[LogEntry]) -> Iterator[list[str]]:
    heads = [
        (output.style(e.ref, "yellow"), output.style(output.when(e.time), "dim"), _actors(e))
        for e in entries
    ]
    title_room, changed_room = _rooms(heads, [marks_of(entry) + entry.title for entry in entries])
    rows = []
    for head, entry in zip(heads, entries, strict=True):
        marks = marks_of(entry)
        title = output.shorten(entry.title, max(title_room - len(marks), _LEAST_ROOM))
        changed = _coloured(output.shorten(entry.changed, changed_room), entry.counts)
        rows.append((*head, output.style(marks, "bold") + output.safe(title), changed))
    return ([line] for line in output.table(rows, right=[0], indent="  "))


def _actors(entry: LogEntry) -> str:
    more = f",+{len(entry.actors) - 2}" if len(entry.actors) > 2 else ""
    return ",".join(map(output.actor, entry.actors[:2])) + more


def marks_of(entry: Logged) -> str:
    marks = [f"({entry.name}) "] if entry.name else []
    marks += [f"[{entry.verdict}] "] if entry.verdict else []
    return "".join(marks + [f"#{tag} " for tag in entry.tags])
