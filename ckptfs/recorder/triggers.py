"""When to make a checkpoint unasked: pure functions of the changes since the latest one."""

import re
from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from ckptfs.attribution.destructive import is_destructive, uses_git
from ckptfs.config import Config
from ckptfs.model import OUTSIDE, USER, Entry, PathClass, Run, Trigger

SECOND = 10**9
MINUTE = 60 * SECOND

_TEMPORARY = re.compile(
    rb"(?:(?:\..*)?\.sw(?:[a-px]|px)|.*~|#.*#|\.#.*|4913|\.goutputstream-.*|\.~lock\..*#|sed\w{6}"
    rb"|.*(?:\.tmp|\.crswap|\.kate-swp|___jb_(?:tmp|old)___)|.*\.tmp\.[\d.a-f]+|\.subl\w+\.tmp)",
    re.DOTALL,
)


class PathChange(NamedTuple):
    """What one change did to one path. A rename is two events."""

    change: int
    time_ns: int
    run: int
    path: bytes
    path_class: PathClass
    before: Entry | None
    after: Entry | None


class Span(NamedTuple):
    """A run's first and last change, counting those that are no event."""

    run: Run
    first: int
    last: int
    first_ns: int
    last_ns: int


class Cut(NamedTuple):
    """A checkpoint to be made just after a change."""

    change: int
    time_ns: int
    trigger: Trigger
    run: Run
    summary: str = ""


class Pending(NamedTuple):
    """All since the latest checkpoint."""

    events: Sequence[PathChange]
    spans: Sequence[Span]
    """The commands are in the order of their first change."""
    allowance: int
    """How many more checkpoints this minute has room for."""
    marked: Container[int] = ()
    """The runs that have their `risky` checkpoint already."""


CountLines = Callable[[Entry | None, Entry | None], int]


def is_temporary(path: bytes) -> bool:
    """Whether this is an editor's swap, lock, backup or half-written file."""
    return bool(_TEMPORARY.fullmatch(path, path.rfind(b"/") + 1))


def is_eager(config: Config, actor: str) -> bool:
    """Whether every rule applies to this actor, and not just `idle` and `risky`."""
    return config.mode == "agent" or (config.mode == "auto" and actor not in (USER, OUTSIDE))


def net(events: Iterable[PathChange]) -> list[PathChange]:
    """Reduce the changes to one for each path that ends up different."""
    merged: dict[bytes, PathChange] = {}
    for event in events:
        first = merged.get(event.path)
        merged[event.path] = event._replace(before=first.before) if first else event
    return [
        event
        for event in merged.values()
        if not (
            event.before.same_as(event.after)
            if event.before and event.after
            else event.before is event.after
        )
    ]


def _is_file(entry: Entry | None) -> bool:
    return entry is not None and not entry.is_dir


def _deleted(events: Iterable[PathChange]) -> list[PathChange]:
    return [event for event in events if _is_file(event.before) and event.after is None]


def _destroys_in_bulk(effect: Sequence[PathChange], config: Config) -> bool:
    deleted = _deleted(effect)
    lost_repository = any(event.path_class is PathClass.REPOSITORY for event in deleted)
    return lost_repository or len(deleted) >= config.bulk_threshold


def _normal(events: Iterable[PathChange]) -> list[PathChange]:
    return [event for event in events if event.path_class is PathClass.NORMAL]


def matters(events: Sequence[PathChange], config: Config) -> bool:
    effect = net(events)
    return bool(_normal(effect)) or _destroys_in_bulk(effect, config)


def _most_within(times: Sequence[int], seconds: float) -> int:
    most = low = 0
    for high, time_ns in enumerate(times):
        while time_ns - times[low] > seconds * SECOND:
            low += 1
        most = max(most, high - low + 1)
    return most


def many_lines(effect: Sequence[PathChange], config: Config, count_lines: CountLines) -> bool:
    moved = {e.before.content for e in effect if e.before and not e.after}
    moved &= {e.after.content for e in effect if e.after and not e.before}
    total = 0
    for event in effect:
        only = None if event.before and event.after else event.before or event.after
        if not (only and only.content in moved):
            total += count_lines(event.before, event.after)
        if total >= config.lines_threshold:
            return True
    return False


def many_files(effect: Sequence[PathChange], config: Config) -> bool:
    times = sorted(e.time_ns for e in effect if _is_file(e.before) or _is_file(e.after))
    return _most_within(times, config.files_window) >= config.files_threshold


def burst(events: Sequence[PathChange], config: Config) -> bool:
    times = sorted(event.time_ns for event in events if _is_file(event.after))
    return _most_within(times, config.burst_window) >= config.burst_threshold


def eager_trigger(
    events: Sequence[PathChange], config: Config, count_lines: CountLines
) -> Trigger | None:
    """The first rule, of those that need only a moment's quiet, that these changes meet."""
    events = _normal(events)
    if not (effect := net(events)):
        return None
    if many_lines(effect, config, count_lines):
        return Trigger.LINES
    if many_files(effect, config):
        return Trigger.FILES
    if any(event.before is None and _is_file(event.after) for event in effect):
        return Trigger.CREATED
    if _deleted(effect):
        return Trigger.DELETED
    return Trigger.BURST if burst(events, config) else None


def _risky_cut(span: Span, events: Sequence[PathChange], config: Config) -> tuple[Cut, bool] | None:
    """The place before a run's damage, and whether to mark it even if a checkpoint is there."""
    run = span.run
    if run.is_ours:
        return None  # A restore saves its own.
    cut = Cut(
        span.first - 1, span.first_ns, Trigger.RISKY, run, f"before: {run.command or run.actor}"
    )
    if is_destructive(run.command) and (deleted := _deleted(events)):
        # In `edit && git reset --hard` the edit is what somebody will want back.
        earlier = [e for e in events if e.change < deleted[0].change and e.after]
        if earlier:
            cut = cut._replace(change=earlier[-1].change, time_ns=earlier[-1].time_ns)
        if any(_is_file(e.before) for e in net(e for e in events if e.change > cut.change)):
            return cut, True
        return None
    effect = net(events)
    if _destroys_in_bulk(effect, config):
        return cut, run.actor != OUTSIDE and not uses_git(run.command)
    overwritten = sum(_is_file(event.before) for event in _normal(effect))
    if overwritten and is_destructive(run.command):
        return cut, True
    return (cut, False) if overwritten >= config.bulk_threshold else None


def risky_cuts(pending: Pending, config: Config) -> list[tuple[Cut, bool]]:
    by_run: dict[int, list[PathChange]] = {}
    for event in pending.events:
        if event.run not in pending.marked:
            by_run.setdefault(event.run, []).append(event)
    spans = (span for span in pending.spans if span.run.id in by_run)
    return [found for span in spans if (found := _risky_cut(span, by_run[span.run.id], config))]


def _changes_hands(config: Config, old: Run, new: Run) -> bool:
    return old.actor != new.actor and (is_eager(config, old.actor) or is_eager(config, new.actor))


def actor_cuts(pending: Pending, config: Config) -> list[Cut]:
    """Wherever one actor's commands had all finished before another's began."""
    working = {event.run for event in _normal(pending.events)}
    cuts = []
    last: Span | None = None
    for span in pending.spans:
        if span.run.id not in working:
            continue
        if last and last.last < span.first and _changes_hands(config, last.run, span.run):
            cuts.append(Cut(span.first - 1, last.last_ns, Trigger.ACTOR, last.run))
        if last is None or span.last > last.last:
            last = span
    # More turns than that are actors working at once; a checkpoint for each would bury the log.
    return cuts if len(cuts) <= pending.allowance else []


def earlier_cuts(pending: Pending, config: Config, whole_by: Callable[[int], int]) -> list[Cut]:
    """The checkpoints that belong among the changes, oldest first. Each is at a real instant."""
    if config.mode == "chat":
        return []
    wanted = [(cut, False) for cut in actor_cuts(pending, config)] + risky_cuts(pending, config)
    wanted = [(cut._replace(change=whole_by(cut.change)), marked) for cut, marked in wanted]
    cuts: list[Cut] = []
    at = 0
    for cut, marked in sorted(wanted, key=lambda pair: pair[0].change):
        end = at
        while end < len(pending.events) and pending.events[end].change <= cut.change:
            end += 1
        has_room = len(cuts) < pending.allowance
        since = pending.events[at:end]
        is_new = bool(net(since)) if cut.trigger == Trigger.RISKY else matters(since, config)
        if (marked and (has_room or is_new)) or (has_room and is_new):
            cuts.append(cut)
            at = end
    return cuts


def head_trigger(
    pending: Pending, config: Config, quiet_ns: int, now_ns: int, count_lines: CountLines
) -> Trigger | None:
    """Why to make a checkpoint now, when nothing has been written for `quiet_ns`."""
    if config.mode == "chat" or not matters(pending.events, config):
        return None
    working = {event.run for event in pending.events}
    eager = any(is_eager(config, s.run.actor) for s in pending.spans if s.run.id in working)
    is_time = eager and pending.allowance > 0 and quiet_ns >= config.quiet_time * SECOND
    if is_time and (trigger := eager_trigger(pending.events, config, count_lines)):
        return trigger
    if quiet_ns >= config.idle_time * SECOND:
        return Trigger.IDLE
    if eager and now_ns - pending.events[0].time_ns >= config.interval_time * SECOND:
        return Trigger.INTERVAL
    return None
