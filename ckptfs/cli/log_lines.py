"""The lines of the log, fitted to the terminal so that each row keeps its worst news."""

import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

from ckptfs.cli import output
from ckptfs.cli.output import WIDEST_TITLE
from ckptfs.history.results import Logged
from ckptfs.history.rows import Row
from ckptfs.wording import and_more

_LEAST_ROOM = 16
_USUAL_NEWS = 24
_WIDEST_NEWS = 48
_WIDEST_PLACE = 36
_MORE = ", …"
_HEADINGS = ("Id", "When", "Who", "What", "Changed")
_WORST_FIRST = [
    re.compile(pattern)
    for pattern in (
        r"(deleted|replaced) the \S+ repository",
        r"(deleted|dropped|pruned|expired|removed|reset|cut off) ",
        r"- |([+~][\d,]+ )*-[\d,]+ ",
        r"(refused to|rebased|amended|moved|changed git's) ",
    )
]


class _Line(NamedTuple):
    row: Row
    head: tuple[str, str, str]
    marks: str
    title: str


def row_lines(
    rows: Sequence[Row], *, steps: bool = False, last: Row | None = None, headed: bool = False
) -> list[list[str]]:
    """Return each row's lines. The step `last`, which bare `undo` takes, is always shown."""
    shown = [[_of_row(row), *_of_steps(row, steps, last)] for row in rows]
    every = [line for group in shown for line in group]
    title_room, changed_room = _rooms(every)
    cells = [
        (*line.head, _title(line, title_room), _changed(line.row, changed_room)) for line in every
    ]
    headings = [tuple(output.style(word, "dim") for word in _HEADINGS)] if headed else []
    table = output.table([*headings, *cells], right=[0], indent="  ")
    lines = iter(table[len(headings) :])
    groups = [[next(lines) for _ in group] for group in shown]
    if groups:
        groups[0][:0] = table[: len(headings)]
    return groups


def effect_lines(row: Row) -> list[str]:
    """Say what a row destroyed. In a turn, each sentence starts with the command that did it."""
    by = {each.sentence: step.id for step in row.steps[::-1] for each in step.effects}
    found = [f"{by.get(each.sentence, row.id)} {each.sentence}" for each in row.effects]
    if row.more_effects:
        found.append(and_more(row.more_effects))
    return [f"      {output.style('!', 'red')} {output.safe(line)}" for line in found]


def _of_row(row: Row) -> _Line:
    actors = row.actor.split(", ") if row.actor else []
    who = ",".join(map(output.actor, actors[:2]))
    who += f",+{len(actors) - 2}" if len(actors) > 2 else ""
    who += output.style(f"/{row.session_mark}", "dim") if row.session_mark else ""
    is_repeated = row.kind == "command" and row.steps
    marks = f"({len(row.steps)} times) " if is_repeated else marks_of(row)
    if row.where:
        who += output.style(f" in {output.fit(output.safe(row.where), _WIDEST_PLACE)}", "dim")
    return _Line(row, (output.style(row.row_id, "yellow"), _when(row), who), marks, row.title)


def _of_steps(row: Row, every: bool, last: Row | None) -> list[_Line]:
    if every:
        wanted, marks = row.steps[::-1], "  └ "
    else:
        wanted = [step for step in row.steps if last and step.id == last.id and len(row.steps) > 1]
        marks = "  └ last: "
    return [_Line(s, (output.style(s.id, "dim"), _when(s), ""), marks, s.title) for s in wanted]


def _when(row: Row) -> str:
    return output.style(output.when(row.ended or row.started), "dim")


def _title(line: _Line, room: int) -> str:
    marks = output.fit(line.marks, room)
    title = output.fit(line.title, room - output.width(marks))
    return output.style(marks, "bold") + title


def _state(row: Row) -> str:
    states = {
        "destructive": row.destructive and not row.undone,
        "under way": row.ended is None,
        "interrupted": row.interrupted,
        "undone": row.undone,
        "unsaved": row.unsaved,
    }
    state = ", ".join(word for word, holds in states.items() if holds)
    return f" [{state}]" if state else ""


def _rank(phrase: str) -> int:
    ranks = (at for at, pattern in enumerate(_WORST_FIRST) if pattern.match(phrase))
    return next(ranks, len(_WORST_FIRST))


def _needed(row: Row) -> int:
    """The room that a row's bad news and its state ask for."""
    bad = ", ".join(phrase for phrase in _worst_first(row) if _rank(phrase) < len(_WORST_FIRST))
    usual = min(output.width(row.changed), _USUAL_NEWS)
    return min(max(output.width(bad), usual), _WIDEST_NEWS) + len(_MORE + _state(row))


def _worst_first(row: Row) -> list[str]:
    """Of equally bad news the shorter comes first, so that more of it fits."""
    phrases = map(output.safe, row.news or [row.changed])
    return sorted(phrases, key=lambda phrase: (_rank(phrase), len(phrase)))


def _changed(row: Row, room: int) -> str:
    """The symbols give way first, then the lesser news, and the row's state only to bad news."""
    state, (worst, *rest) = _state(row), _worst_first(row)
    text = output.safe(row.changed or ("no change" if row.kind == "turn" else ""))
    symbols = f" ({output.safe(row.symbols)})" if row.symbols else ""
    if output.width(text + symbols + state) > room:
        symbols = ""
    if output.width(text + state) > room:
        more = _MORE if rest else ""
        wanted = output.width(worst) if _rank(worst) < len(_WORST_FIRST) else _LEAST_ROOM // 2
        if min(wanted, _WIDEST_NEWS) + len(more + state) > room:
            state = " [undone]" if row.undone else ""
        left = room - len(more + state)
        text = _without_middle(worst, left)
        while rest and output.width(f"{text}, {rest[0]}") <= left:
            text += f", {rest.pop(0)}"
        text += more
    return _coloured(text, row.counts) + output.style(symbols + state, "dim")


def _without_middle(phrase: str, room: int) -> str:
    """A phrase starts with what happened and ends with the name of the file."""
    if output.width(phrase) <= room:
        return phrase
    start = output.fit(phrase, room // 2)
    return start + output.fit(phrase[::-1], room - output.width(start) + 1)[-2::-1]


def _coloured(changed: str, counts: dict[str, int]) -> str:
    colour = {"+": "green", "-": "red"}.get(changed[:1])
    is_mixed = "," in changed or sum(map(bool, counts.values())) > 1
    return output.style(changed, colour) if colour and not is_mixed else changed


def _rooms(lines: list[_Line]) -> tuple[int, int]:
    """Share the width between the titles and what changed. The worst news is served first."""
    if not (sys.stdout.isatty() and lines):
        return WIDEST_TITLE + max((len(line.marks) for line in lines), default=0), 1000
    heads = zip(_HEADINGS[:3], *(line.head for line in lines), strict=True)
    used = sum(max(map(output.width, column)) + 2 for column in heads)
    room = max(output.columns() - used - 4, 2 * _LEAST_ROOM)
    news = max(_needed(line.row) for line in lines)
    titles = max(output.width(output.safe(line.marks + line.title)) for line in lines)
    fair = min(WIDEST_TITLE, room * 3 // 5, max(room - news, room // 3, _LEAST_ROOM))
    title_room = min(fair, max(titles, len("What")))
    return title_room, room - title_room


def marks_of(entry: Logged) -> str:
    marks = [f"({entry.name}) "] if entry.name else []
    marks += [f"[{entry.verdict}] "] if entry.verdict else []
    return "".join(marks + [f"#{tag} " for tag in entry.tags])
