"""Choosing checkpoints for the log, and saying of each who did what."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from msgspec import Struct

from ckptfs.edits import tally
from ckptfs.errors import Damaged
from ckptfs.history import checkpoint_changes, path_filter
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.resolving import catch_up, resolve, time_of
from ckptfs.history.results import LogEntry
from ckptfs.history.rows import SymbolSummary
from ckptfs.history.selection import Selected, Selection, select
from ckptfs.history.timeline import PATIENCE
from ckptfs.history.titles import title_of
from ckptfs.model import (
    FIRST_COPY,
    LOCAL,
    OUTSIDE,
    Checkpoint,
    PathClass,
    Point,
    Run,
    Trigger,
)
from ckptfs.store import refs
from ckptfs.store.store import Store
from ckptfs.store.times import format_moment
from ckptfs.wording import plural

_MOST_COMMANDS = 10
_PROMPT_TITLES: dict[str, str] = {Trigger.PROMPT: 'before: "{}"', Trigger.TURN: '"{}"'}


class Filter(Struct, frozen=True):
    """Every part that is given must match. `by` and `grep` ignore letter case."""

    paths: frozenset[bytes] = frozenset()
    selected: Selected | None = None
    """Some change of the checkpoint must be among the selected ones."""
    by: str | None = None
    session: str | None = None
    tag: str | None = None
    grep: str | None = None
    since_ns: int | None = None
    until_ns: int | None = None

    def select(
        self, store: Store, line: int, before: int | None
    ) -> Iterator[tuple[Checkpoint, int]]:
        for checkpoint, start in store.checkpoints.spans(line, before):
            if self.since_ns is not None and checkpoint.time_ns < self.since_ns:
                return
            if self._matches(store, checkpoint, start):
                yield checkpoint, start

    def _matches(self, store: Store, checkpoint: Checkpoint, start: int) -> bool:
        def runs() -> list[Run]:
            return store.journal_of(checkpoint.line).runs(start, checkpoint.change)

        def has_text(wanted: str) -> bool:
            texts = [checkpoint.name or "", checkpoint.message, checkpoint.summary]
            texts += [*checkpoint.tags, *(run.command for run in runs())]
            if "conversation" in checkpoint.details:
                from ckptfs.agents.resuming import prompts

                texts += prompts(store, checkpoint)
            return any(wanted in text.casefold() for text in texts)

        return (
            (self.until_ns is None or checkpoint.time_ns <= self.until_ns)
            and (self.tag is None or self.tag in checkpoint.tags)
            and (self.by is None or self.by.casefold() in map(str.casefold, checkpoint.actors))
            and (
                self.session in (None, checkpoint.session)
                or any(run.session == self.session for run in runs())
            )
            and (self.grep is None or has_text(self.grep.casefold()))
            and (not self.paths or checkpoint_changes.touches(store, checkpoint, start, self.paths))
            and (self.selected is None or _holds(store, checkpoint, start, self.selected))
        )


def _holds(store: Store, checkpoint: Checkpoint, start: int, selected: Selected) -> bool:
    after, until = max(start, selected.after), min(checkpoint.change, selected.until)
    if selected.is_by_anyone:
        return selected.after < checkpoint.change <= selected.until
    runs = {run.id: run for run in store.journal.runs(after, until)}
    return any(selected.admits(c.id, runs[c.run]) for c in store.journal.changes(after, until))


def describe(
    store: Store, checkpoint: Checkpoint, start: int, symbols: SymbolSummary | None
) -> LogEntry:
    """Make the entry for a checkpoint, whose own changes are those after `start`."""
    journal = store.journal_of(checkpoint.line)
    runs = journal.runs(start, checkpoint.change)
    # Who only tidied `.git`, or wrote a log, is not among its actors, and so gets no say.
    runs = [run for run in runs if run.actor in checkpoint.actors]
    commands = list(dict.fromkeys(run.command for run in runs if run.command))
    if start == 0:
        files = store.tree(checkpoint.point).totals()[0]
        counts = tally.counts([]) | {"added": files}
        changed = plural(files, "file")
    else:
        effects = checkpoint_changes.effects(store, start, checkpoint.point)
        counts = tally.counts(effects)
        is_normal = any(effect.path_class is PathClass.NORMAL for effect in effects)
        named = ""
        if symbols and is_normal:
            with suppress(Damaged):
                named = symbols(Point(checkpoint.line, start), checkpoint.point)
        changed = tally.describe(effects, named)
    title = _title(checkpoint, commands)
    words = checkpoint.message or checkpoint.summary
    sessions = (checkpoint.session, *(run.session for run in reversed(runs)))
    return LogEntry(
        id=checkpoint.id,
        ref=refs.ref_of(store, checkpoint),
        name=checkpoint.name,
        time=format_moment(checkpoint.time_ns),
        trigger=checkpoint.trigger,
        actors=checkpoint.actors,
        session=next(filter(None, sessions), None),
        summary=words or ": ".join(filter(None, (title, changed))),
        title=title,
        changed=changed,
        counts=counts,
        commands=commands[-_MOST_COMMANDS:],
        message=checkpoint.message,
        tags=checkpoint.tags,
        verdict=checkpoint.details.get("verdict"),
        details=checkpoint.details,
    )


def _title(checkpoint: Checkpoint, commands: list[str]) -> str:
    if checkpoint.message:
        title = f'"{checkpoint.message}"'
    elif checkpoint.summary:
        title = _PROMPT_TITLES.get(checkpoint.trigger, "{}").format(checkpoint.summary)
    elif commands and checkpoint.point != (LOCAL, FIRST_COPY):
        title = "; ".join(dict.fromkeys(map(title_of, commands[-3:])))
    elif checkpoint.actors == [OUTSIDE] and checkpoint.change != FIRST_COPY:
        title = "changed behind the mount"
    else:
        title = "saved" if checkpoint.trigger == Trigger.MANUAL else checkpoint.trigger
    return " ".join(title.split())


def log(
    workspace: OpenWorkspace,
    asked: Selection,
    *,
    since: str | None,
    until: str | None,
    tag: str | None,
    grep: str | None,
    line: str | None,
    limit: int | None,
    before: int | None,
    symbols: int,
    summary: SymbolSummary,
) -> list[LogEntry]:
    if before is None:
        catch_up(workspace, PATIENCE)
    store = workspace.store
    with store.snapshot():
        selected = select(workspace, asked, as_filter=True)
        is_exact = (asked.ref, asked.turn, asked.command) != (None, None, None)
        wanted = Filter(
            paths=frozenset(path_filter.meant_by(workspace, asked.paths)),
            selected=selected if is_exact else None,
            by=asked.by,
            session=selected.session.id if selected.session else None,
            tag=tag,
            grep=grep,
            since_ns=None if since is None else time_of(workspace, since),
            until_ns=None if until is None else time_of(workspace, until, is_end=True),
        )
        number = resolve(workspace, f"{line}:v0").point.line if line else 0
        return [
            describe(store, checkpoint, start, summary if index < symbols else None)
            for index, (checkpoint, start) in enumerate(
                islice(wanted.select(store, number, before), limit)
            )
        ]
