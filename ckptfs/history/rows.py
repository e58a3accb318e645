"""One row of the log for people: all that a view needs to show it, and to undo it."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from ckptfs.edits import tally
from ckptfs.edits.losses import DestructiveEffect
from ckptfs.edits.summary import MOST_FILES, Summary, summary_of
from ckptfs.errors import Damaged
from ckptfs.history import checkpoint_changes
from ckptfs.history.command_log import Command, CommandLog
from ckptfs.history.results import FIRST_BAD, ChangedPath, LogEntry, Logged
from ckptfs.history.selection import Selection, start_of
from ckptfs.history.standing import name_of
from ckptfs.history.titles import title_of
from ckptfs.model import FIRST_COPY, LOCAL, USER, Attempt, Checkpoint, Point, Trigger
from ckptfs.store import refs
from ckptfs.store.store import Store
from ckptfs.store.times import format_moment
from ckptfs.store.turns import Turn
from ckptfs.wording import name_some, plural

SymbolSummary = Callable[[Point, Point], str]
_SHORTEST_MARK = 4
_MOST_CHECKOUTS_NAMED = 2


class RowCheckout(Struct):
    path: str
    """This is the checkout's top folder, and `.` for the workspace's own."""
    branch: str | None


class RefusedChange(Struct, frozen=True):
    action: str
    """This is `write`, `create`, `delete`, `move`, `replace`, `link`, or `change` of attributes."""
    path: str
    guard: str
    """The pattern that guarded the path."""


class Row(Logged, Struct, kw_only=True):
    kind: Literal["turn", "command", "checkpoint", "thinned"]
    """`thinned` is a checkpoint's changes, where retention has dropped who made which."""
    id: str
    """Such as `t4` for a turn, `c17` for a command, and `12` for a checkpoint."""
    started: str
    ended: str | None
    """The end is None for a turn that is under way."""
    back_to: str
    """The REF of the files before the row; for a checkpoint, its own REF."""
    up_to: str
    """The REF of the files after the row."""
    change: int
    """The row's place among the changes, as `locate` counts."""
    actor: str | None = None
    session_mark: str = ""
    """The start of its session's id, if a page has several sessions of its agent."""
    checkouts: list[RowCheckout] = []
    """These are the checkouts that it changed, if the workspace has had more than one."""
    where: str = ""
    """The same in a few words, such as `fix (fix-login)`."""
    prompt: str | None = None
    command: str | None = None
    destructive: bool = False
    effects: list[DestructiveEffect] = []
    """The gravest of what the row destroyed, by the rule in `ckptfs.edits.destruction`."""
    more_effects: int = 0
    refused: list[RefusedChange] = []
    """The first hundred changes that a guard stopped."""
    interrupted: bool = False
    news: list[str] = []
    """The phrases that `changed` is made of."""
    symbols: str = ""
    files: list[ChangedPath] = []
    """Only the first hundred files are listed."""
    checkpoints: list[int] = []
    unsaved: bool = False
    """Whether the row's changes are kept, but in no checkpoint yet."""
    undone: bool = False
    selection: Selection | None = None
    """The row's changes, as arguments for `undo`, `changes`, `show` and `explain`."""
    steps: list["Row"] = []
    """Oldest first: a turn's commands, or the repeats of one command."""

    @staticmethod
    def of_entry(entry: LogEntry) -> "Row":
        """Present a checkpoint with all that it holds. Its number stands in for its place."""
        shared = {key: getattr(entry, key) for key in Logged.__struct_fields__}
        return Row(
            kind="checkpoint",
            id=entry.ref,
            started=entry.time,
            ended=entry.time,
            back_to=entry.ref,
            up_to=entry.ref,
            change=entry.id or 0,
            actor=", ".join(entry.actors),
            news=entry.changed.split(", "),
            **shared,
        )

    @property
    def row_id(self) -> str:
        return self.id

    def in_brief(self, *, effects: bool = False) -> dict[str, object]:
        """The row as `log --steps --json` and MCP give it."""
        keys = ["id", "actor", "session", "prompt", "command", "changed", "destructive"]
        if effects and self.effects:
            keys += ["effects", "more_effects"]
        if self.refused:
            keys.append("refused")
        if self.checkouts:
            keys.append("checkouts")
        steps = [step.in_brief(effects=effects) for step in self.steps]
        return {key: getattr(self, key) for key in keys} | {"steps": steps}


class TurnRow(Row, kw_only=True):
    """A row as `log --turns --json` gives it, where `id` has always been the turn's number."""

    id: int  # type: ignore[assignment]
    row: str

    @classmethod
    def of(cls, turn: Turn, row: Row) -> "TurnRow":
        fields = asdict(row)
        fields.update(id=turn.id, row=row.id)
        return cls(**fields)

    @property
    def row_id(self) -> str:
        return self.row


class Rows:
    def __init__(self, store: Store, log: CommandLog) -> None:
        self._store = store
        self._log = log
        latest = store.checkpoints.latest()
        self._saved = latest.change if latest else 0

    def of_turn(self, turn: Turn, symbols: SymbolSummary | None = None) -> Row:
        steps = self._log.mattering_in(turn.id)
        is_whole = not self._store.journal.thinned(turn.after, turn.until)
        has_prompt = turn.opening.trigger == Trigger.PROMPT
        row = Row(
            kind="turn",
            id=self._log.ids.of_turn(turn.id),
            title=f'"{turn.prompt}"' if turn.prompt else "a prompt that is not on record",
            started=format_moment(turn.opening.time_ns),
            ended=format_moment(turn.ended_ns) if turn.ended_ns else None,
            back_to=str(turn.id),
            up_to=str(turn.id),
            change=turn.opening.change,
            actor=turn.actor,
            session=turn.session,
            prompt=turn.prompt,
            interrupted=turn.stop is None and turn.ended_ns is not None,
            selection=Selection(turn=turn.id) if steps and is_whole else None,
            steps=list(map(self.of_step, steps)),
        )
        if steps:
            row.up_to, row.change = row.steps[-1].up_to, row.steps[-1].change
            self._add_changes(row, steps, symbols)
            if not has_prompt:
                row.started, row.back_to = row.steps[0].started, self._before(steps)
        hooks = [hook.id for hook in (turn.opening, turn.stop) if hook]
        row.checkpoints = sorted({*row.checkpoints, *hooks})
        return row

    def of_step(self, step: Command) -> Row:
        return self.of_steps([step])

    def of_steps(self, steps: list[Command], symbols: SymbolSummary | None = None) -> Row:
        """Make the row of one command, or of its repeats, which are given oldest first."""
        last = steps[-1]
        row = Row(
            kind="command",
            id=last.id,
            title=title_of(last.run.command, last.run.actor),
            started=format_moment(steps[0].started_ns),
            ended=format_moment(last.ended_ns),
            back_to=self._before(steps),
            up_to=self._ref_at(last.part.last),
            change=last.position,
            actor=last.run.actor,
            session=last.run.session,
            command=last.run.command,
            selection=Selection(command=last.id),
        )
        if len(steps) > 1:
            row.id = self._log.ids.of_repeats(steps[0].run.id, last.run.id)
            row.selection = Selection(command=row.id)
            row.steps = list(map(self.of_step, steps))
        self._add_changes(row, steps, symbols)
        return row

    def of_checkpoint(self, checkpoint: Checkpoint) -> Row:
        time = format_moment(checkpoint.time_ns)
        title = f'"{checkpoint.message}"' if checkpoint.message else "saved"
        if checkpoint.trigger == Trigger.RISKY and not checkpoint.message:
            title = checkpoint.summary.replace("before: ", "part way through: ", 1)
        row = Row(
            kind="checkpoint",
            id=str(checkpoint.id),
            title=" ".join(title.split()),
            started=time,
            ended=time,
            back_to=str(checkpoint.id),
            up_to=str(checkpoint.id),
            change=checkpoint.change,
            checkpoints=[checkpoint.id],
            name=checkpoint.name,
            tags=checkpoint.tags,
        )
        if self._store.checkpoints.previous(checkpoint) is None:
            files = self._store.tree(checkpoint.point).totals()[0]
            row.changed = plural(files, "file")
            if not checkpoint.message:
                is_first = checkpoint.change <= FIRST_COPY
                row.title = "first copy" if is_first else "the oldest that is kept"
        return row

    def of_thinned(self, checkpoint: Checkpoint) -> Row:
        row, start = self.of_checkpoint(checkpoint), start_of(self._store, checkpoint)
        earlier = self._store.checkpoints.previous(checkpoint)
        if earlier:
            row.kind, row.back_to = "thinned", str(earlier.id)
            message = f": {row.title}" if checkpoint.message else ""
            row.title = f"up to checkpoint {row.id}{message}"
            row.actor = ", ".join(checkpoint.actors)
            row.selection = Selection(ref=str(checkpoint.id))
            changes = checkpoint_changes.effects(self._store, start, checkpoint.point)
            _describe(row, summary_of(changes, []))
        return row

    def _before(self, steps: list[Command]) -> str:
        return self._ref_at(min(step.part.first for step in steps) - 1)

    def _ref_at(self, change: int) -> str:
        there = self._store.checkpoints.ids_between(change - 1, change)
        return str(there[-1]) if there else refs.ref_of_point(self._store, Point(LOCAL, change))

    def _add_checkouts(self, row: Row, steps: list[Command]) -> None:
        checkouts = self._log.summaries.checkouts
        if not checkouts.are_several:
            return
        parts = {top: step.part for step in steps for top in step.summary.places.tops}
        row.checkouts = [
            RowCheckout(name_of(top), checkouts.branch(top, part.first, part.last))
            for top, part in parts.items()
        ]
        row.where = name_some(map(self._in_words, row.checkouts), _MOST_CHECKOUTS_NAMED)

    def _in_words(self, checkout: RowCheckout) -> str:
        name = os.path.basename(os.path.normpath(os.path.join(self._log.root, checkout.path)))
        return f"{name} ({checkout.branch})" if checkout.branch else name

    def _add_changes(self, row: Row, steps: list[Command], symbols: SymbolSummary | None) -> None:
        _describe(row, self._log.summaries.of(*(step.part for step in steps)))
        first, last = min(step.part.first for step in steps), max(step.position for step in steps)
        self._add_checkouts(row, steps)
        holder = self._store.checkpoints.first_holding(last)
        held = self._store.checkpoints.ids_between(first - 1, holder.change if holder else last)
        row.checkpoints = [each for each in held if not holder or each <= holder.id]
        losses = self._log.losses(steps)
        row.effects, row.more_effects = [loss.shown() for loss in losses.listed], losses.unlisted
        row.destructive = bool(row.effects)
        verdicts = [holder and holder.details.get("verdict"), *(s.verdict for s in row.steps)]
        row.verdict = FIRST_BAD if FIRST_BAD in verdicts else None
        undoable = [step for step in steps if not step.was_only_refused]
        row.unsaved = any(step.position > self._saved for step in undoable)
        row.undone = bool(undoable) and all(map(self._log.is_undone, undoable))
        row.selection = row.selection if undoable else None
        _add_refusals(row, [attempt for step in steps for attempt in step.attempts])
        if symbols and 0 < sum(row.counts[kind] for kind in tally.SIGNS) <= MOST_FILES:
            others = self._store.journal.runs_on_normal_files(first - 1, last)
            if others <= {step.run.id for step in steps}:
                with suppress(Damaged):
                    row.symbols = symbols(Point(LOCAL, first - 1), Point(LOCAL, last))


def _describe(row: Row, summary: Summary) -> None:
    row.changed, row.news, row.counts = ", ".join(summary.news), summary.news, summary.counts
    row.files = [
        ChangedPath(os.fsdecode(path), kind.value, os.fsdecode(old_path) if old_path else None)
        for path, kind, old_path in summary.files
    ]


def _add_refusals(row: Row, attempts: list[Attempt]) -> None:
    if not attempts:
        return
    row.refused = [
        RefusedChange(action, os.fsdecode(path), os.fsdecode(pattern))
        for action, path, pattern in list(dict.fromkeys(attempts))[:MOST_FILES]
    ]
    row.news = [*row.news, refusal_phrase(attempts)]
    row.changed = ", ".join(row.news)


def refusal_phrase(attempts: list[Attempt]) -> str:
    actions = {attempt.action for attempt in attempts}
    paths = name_some(dict.fromkeys(os.fsdecode(attempt.path) for attempt in attempts), 2)
    return paths and f"refused to {actions.pop() if len(actions) == 1 else 'change'} {paths}"


def mark_sessions(rows: Sequence[Row]) -> None:
    """Where one agent has several sessions, mark its rows with the start of each one's id."""
    sessions: dict[str | None, set[str]] = {}
    worked = [row for row in rows if row.kind in ("turn", "command") and row.actor != USER]
    for row in worked:
        sessions.setdefault(row.actor, set()).update(filter(None, [row.session]))
    for row in worked:
        if row.session and (others := sessions[row.actor] - {row.session}):
            starts = (row.session[:end] for end in range(_SHORTEST_MARK, len(row.session)))
            own = (start for start in starts if not any(it.startswith(start) for it in others))
            row.session_mark = next(own, row.session)
