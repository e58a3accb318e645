"""The log for people: which turns, commands and checkpoints get a row, a page at a time."""

import heapq
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from msgspec import Struct

from ckptfs.errors import BadInput, NotFound, Refused
from ckptfs.history import checkpoint_changes, path_filter
from ckptfs.history.command_log import Command, CommandLog
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.resolving import catch_up, time_of
from ckptfs.history.rows import Row, Rows, SymbolSummary, TurnRow, mark_sessions
from ckptfs.history.selection import Selected, Selection, select
from ckptfs.history.standing import standing
from ckptfs.model import FIRST_COPY, LOCAL, Checkpoint, Trigger
from ckptfs.store import conversations, refs
from ckptfs.store.tree import NEVER
from ckptfs.store.turns import Turn, is_hook

PATIENCE = 3.0
_REPEAT_PAUSE_NS = 300 * 10**9
_MOST_REPEATS = 50

_Place = tuple[int, int]
"""A change, and 0 or the id of a checkpoint that stands just after it."""
_Item = Turn | Command | Checkpoint


class Timeline(Struct, kw_only=True):
    rows: list[Row]
    next: str | None
    """To give as `before` for the next page; None on the last."""
    stale: str | None
    """Why the newest changes may be missing, if so."""


class _Walk:
    """Filters choose rows. A row that is chosen is whole."""

    def __init__(
        self,
        workspace: OpenWorkspace,
        selected: Selected,
        since: str | None,
        until: str | None,
        grep: str | None,
    ) -> None:
        self._store = store = workspace.store
        self._selected = selected
        self._grep = grep and grep.casefold()
        self._times = 0, NEVER
        if since is not None:
            change, time_ns = _moment(workspace, since)
            selected.after, self._times = max(selected.after, change), (time_ns, NEVER)
        if until is not None:
            change, time_ns = _moment(workspace, until, is_end=True)
            selected.until, self._times = min(selected.until, change), (self._times[0], time_ns)
        self.log = CommandLog(store, workspace.root, selected.paths, selected.checkout)
        self.rows = Rows(store, self.log)
        self._positions: dict[int, int] = {}

    def items(self, before: _Place) -> Iterator[tuple[_Place, _Item]]:
        selected, store = self._selected, self._store
        top = min(selected.until, before[0])
        start = store.checkpoints.first_holding(top + 1)
        found = self.log.newest_first(selected.after, top, selected.admits_run)
        commands = (((self.log.place_of(command), 0), command) for command in found)
        below = start.id if start else None
        spans = store.checkpoints.spans(LOCAL, below)
        if self.log.near:
            oldest = max(store.journal.thinned_until(), FIRST_COPY)
            spans = store.checkpoints.spans_near(self.log.near, below, oldest)
        marks = (((mark.change, mark.id), (mark, after)) for mark, after in spans)
        merged: Iterator[tuple[_Place, Command | tuple[Checkpoint, int]]]
        merged = heapq.merge(commands, marks, key=lambda pair: pair[0], reverse=True)
        for place, each in merged:
            if place[0] < selected.after:
                return
            if place < before:
                item = self._at(each) if isinstance(each, Command) else self._at_mark(*each)
                if item:
                    yield place, item

    def _at(self, command: Command) -> Turn | Command | None:
        """A row stands where its last change that matters does."""
        if not self._wants(command):
            return None
        if command.turn:
            is_last = self._position(command.turn) == self.log.place_of(command)
            return command.turn if is_last else None
        return command

    def _wants(self, step: Command) -> bool:
        return (
            self._selected.admits(step.position, step.run)
            and (self.log.touches_paths(step) or self.log.tried_paths(step.run.id))
            and (self._says(step.run.command) or bool(step.turn and self._asks(step.turn)))
        )

    def _position(self, turn: Turn) -> int:
        if turn.id not in self._positions:
            wanted = filter(self._wants, self.log.of_turn(turn.id))
            self._positions[turn.id] = max(map(self.log.place_of, wanted), default=0)
        return self._positions[turn.id]

    def _says(self, *texts: str) -> bool:
        return not self._grep or any(self._grep in text.casefold() for text in texts)

    def _asks(self, turn: Turn) -> bool:
        """The summary of a long prompt is cut short."""
        if self._says(turn.prompt):
            return True
        is_prompt = turn.opening.trigger == Trigger.PROMPT
        return is_prompt and self._says(conversations.read_message(self._store, turn.opening))

    def wants_turn(self, turn: Turn) -> bool:
        selected = self._selected
        is_theirs = (
            selected.actor in (None, turn.actor)
            and (selected.session is None or selected.session.id == turn.session)
            and (selected.turn is None or selected.turn.id == turn.id)
        )
        if not is_theirs or turn.until < selected.after or turn.after > selected.until:
            return False
        if self._position(turn):
            return True
        is_idle = not any(map(self.log.place_of, self.log.of_turn(turn.id)))
        is_idle = is_idle and self.log.is_turn_here(turn, inner=True)
        is_inside = self._is_in_time(turn.opening) and turn.opening.change >= selected.after
        return is_idle and is_inside and not (selected.paths or selected.runs) and self._asks(turn)

    def _is_in_time(self, mark: Checkpoint) -> bool:
        return self._times[0] <= mark.time_ns <= self._times[1]

    def _at_mark(self, mark: Checkpoint, after: int) -> Turn | Checkpoint | None:
        selected = self._selected
        is_thinned = self.is_thinned(mark, after)
        is_marked = bool(mark.name or mark.message or mark.tags)
        if is_hook(mark) and not (is_thinned or is_marked):
            turn = self.log.turns.get(mark.id)
            if turn and turn.id == mark.id and self.wants_turn(turn) and not self._position(turn):
                return turn
            return None
        if selected.turn or selected.runs or not self._is_in_time(mark):
            return None
        if mark.change == selected.after and not self._times[0]:
            return None
        if selected.paths and not (
            (is_thinned or not after)
            and checkpoint_changes.touches(self._store, mark, after, self.log.paths)
        ):
            return None
        is_elsewhere = is_thinned and self.log.near and not is_marked
        if is_elsewhere and not checkpoint_changes.touches(
            self._store, mark, after, frozenset(self.log.near)
        ):
            return None
        if selected.actor and not (is_thinned and selected.actor in mark.actors):
            return None
        if selected.session and selected.session.id != mark.session:
            return None
        is_wanted = is_marked or is_thinned or not after or mark.trigger == Trigger.MANUAL
        if is_wanted or self._is_mid_command(mark):
            return mark if self._says(mark.name or "", mark.message, *mark.tags) else None
        return None

    def is_thinned(self, mark: Checkpoint, after: int) -> bool:
        return after < mark.change and bool(self._store.journal.thinned(after, mark.change))

    def _is_mid_command(self, mark: Checkpoint) -> bool:
        """In `edit && git reset --hard`, no other row leads back to the edit."""
        if mark.trigger != Trigger.RISKY:
            return False
        around = [c.run for c in self._store.journal.changes(mark.change - 1, mark.change + 1)]
        return around[1:] == around[:1]

    def is_destructive(self, items: list[_Item]) -> bool:
        first = items[0]
        steps = self.log.mattering_in(first.id) if isinstance(first, Turn) else items[::-1]
        return bool(self.log.losses([it for it in steps if isinstance(it, Command)]).listed)

    def row(self, items: list[_Item], symbols: SymbolSummary | None) -> Row:
        first = items[0]
        if isinstance(first, Turn):
            return self.rows.of_turn(first, symbols)
        if isinstance(first, Command):
            return self.rows.of_steps([s for s in items[::-1] if isinstance(s, Command)], symbols)
        earlier = self._store.checkpoints.previous(first)
        is_thinned = earlier and self.is_thinned(first, earlier.change)
        return self.rows.of_thinned(first) if is_thinned else self.rows.of_checkpoint(first)


def _moment(workspace: OpenWorkspace, text: str, *, is_end: bool = False) -> tuple[int, int]:
    """The change and the time of a REF, or of a time as typed."""
    time_ns = time_of(workspace, text, is_end=is_end)
    with suppress(NotFound):
        return refs.resolve(workspace.store, text, is_end=is_end).point.change, time_ns
    return refs.newest_by(workspace.store, time_ns), time_ns


def _repeats(log: CommandLog, later: _Item, earlier: _Item) -> bool:
    return (
        isinstance(later, Command)
        and isinstance(earlier, Command)
        and not (later.plan or earlier.plan)
        and (later.run.session, later.run.actor) == (earlier.run.session, earlier.run.actor)
        and later.run.command == earlier.run.command
        and later.started_ns - earlier.ended_ns < _REPEAT_PAUSE_NS
        and _are_neighbours(log, earlier, later)
    )


def _are_neighbours(log: CommandLog, earlier: Command, later: Command) -> bool:
    """A row's id stands for every repeat between its ends, so no filter may have hidden one."""
    between = map(log.of_run, log.ids.repeats(earlier.run, later.run))
    mattering = (each.id for each in between if each.position)
    return list(islice(mattering, 3)) == [earlier.id, later.id]


def _grouped(
    log: CommandLog, items: Iterator[tuple[_Place, _Item]]
) -> Iterator[tuple[_Place, list[_Item]]]:
    """Saves in an editor, one after another, are one row."""
    group: list[_Item] = []
    end = (0, 0)
    for place, item in items:
        if group and not (len(group) < _MOST_REPEATS and _repeats(log, group[-1], item)):
            yield end, group
            group = []
        group.append(item)
        end = place
    if group:
        yield end, group


def _selected(workspace: OpenWorkspace, asked: Selection, wait: bool) -> Selected:
    if wait:
        catch_up(workspace, PATIENCE)
    with workspace.store.snapshot():
        return select(workspace, asked, as_filter=True)


def _filter(workspace: OpenWorkspace, asked: Selection, wait: bool) -> Selected:
    selected = _selected(workspace, asked, wait)
    with workspace.store.snapshot():
        selected.paths = path_filter.meant_by(workspace, asked.paths)
    return selected


def timeline(
    workspace: OpenWorkspace,
    asked: Selection,
    *,
    since: str | None,
    until: str | None,
    grep: str | None,
    limit: int,
    before: str | None,
    wait: bool,
    symbols: SymbolSummary | None,
    destructive: bool,
) -> Timeline:
    place = re.fullmatch(r"([0-9]{1,18})\.([0-9]{1,18})", before or "")
    if before is not None and not place:
        raise BadInput(f"{before!r} is no place in the log.", "Give a page's `next`.")
    selected = _filter(workspace, asked, wait and before is None)
    with workspace.store.snapshot():
        walk = _Walk(workspace, selected, since, until, grep)
        start = (int(place[1]), int(place[2])) if place else (NEVER - 1, 0)
        groups = _grouped(walk.log, walk.items(start))
        if destructive:
            groups = (group for group in groups if walk.is_destructive(group[1]))
        page = list(islice(groups, max(limit, 0)))
        is_last = not page or next(groups, None) is None
        rows = [walk.row(items, symbols) for _, items in page]
        mark_sessions(rows)
        return Timeline(
            rows=rows,
            next=None if is_last else "{}.{}".format(*page[-1][0]),
            stale=workspace.stale,
        )


def turns(
    workspace: OpenWorkspace,
    asked: Selection,
    *,
    since: str | None,
    until: str | None,
    grep: str | None,
    limit: int | None,
) -> list[TurnRow]:
    selected = _filter(workspace, asked, True)
    with workspace.store.snapshot():
        walk = _Walk(workspace, selected, since, until, grep)
        found = filter(walk.wants_turn, walk.log.turns.newest_first(within=walk.log.near))
        rows = [TurnRow.of(turn, walk.rows.of_turn(turn)) for turn in islice(found, limit)]
        mark_sessions(rows)
        return rows


def last_step(workspace: OpenWorkspace, paths: tuple[str, ...], wait: bool) -> Row | None:
    selected = _selected(workspace, Selection(paths=paths), wait)
    store = workspace.store
    with store.snapshot(), suppress(Refused):
        steps = CommandLog(store, workspace.root, selected.paths, selected.checkout)
        for step in steps.to_undo(store.journal.head.change):
            return Rows(store, steps).of_step(step)
    return None


def last_undo(workspace: OpenWorkspace) -> Row | None:
    catch_up(workspace, PATIENCE)
    store = workspace.store
    with store.snapshot():
        steps = CommandLog(store, workspace.root, checkout=standing(workspace))
        step = steps.to_redo(store.journal.head.change)
        return step and Rows(store, steps).of_step(step)
