"""The one resolver of selections: from rows, actors, sessions, ranges and paths to changes."""

import os
import shlex
from collections.abc import Iterable
from itertools import islice
from typing import TypedDict

from msgspec import Struct
from msgspec.structs import replace

from ckptfs.errors import BadInput, NotFound, Refused
from ckptfs.git.checkouts import Checkout
from ckptfs.history.command_log import CommandLog, plan_of, thinned
from ckptfs.history.narrowing import to_paths, with_whole_save
from ckptfs.history.open_workspace import OpenWorkspace, Path
from ckptfs.history.resolving import catch_up, is_now, resolve, split_range
from ckptfs.history.standing import EVERYWHERE, standing
from ckptfs.history.titles import describe_run, shortened
from ckptfs.model import FIRST_COPY, LOCAL, Change, Checkpoint, Run
from ckptfs.store import refs, sessions
from ckptfs.store.refs import Resolved, steps_back
from ckptfs.store.row_ids import FoundRow, RowIds, is_row_id
from ckptfs.store.sessions import Session
from ckptfs.store.store import Store
from ckptfs.store.tree import NEVER
from ckptfs.store.turns import Turn, Turns
from ckptfs.wording import name_some

_SEE_TURNS = "`ckptfs log --turns` lists them; they come from the hooks of `ckptfs setup`."


class Whose(TypedDict, total=False):
    """The keywords that choose changes by who made them. `Selection` describes each."""

    turn: str | int | None
    by: str | None
    session: str | None
    command: str | None


class Selecting(Whose, total=False):
    """All keywords of a selection. A REF is often given by position, so methods declare it."""

    since: str | int | None


class Selection(Struct, frozen=True, omit_defaults=True):
    """A set of changes, as it is asked for. Every form that is given must hold."""

    ref: str | int | None = None
    """A row's or a checkpoint's changes, one change, or with `A..B` those after A and up to B."""
    turn: str | int | None = None
    by: str | None = None
    session: str | None = None
    since: str | int | None = None
    command: str | None = None
    """The ids that the log gives to commands, with commas between them."""
    paths: tuple[str, ...] = ()

    @property
    def is_own(self) -> bool:
        """Whether the selection asks for somebody's edits apart from those of others."""
        return (self.turn, self.by, self.command) != (None, None, None)

    @property
    def has_options(self) -> bool:
        return self.is_own or (self.session, self.since) != (None, None)

    def arguments(self) -> str:
        """Spell the selection as on a command line."""
        words = [] if self.ref is None else [str(self.ref)]
        for name in ("turn", "by", "session", "since", "command"):
            if (value := getattr(self, name)) is not None:
                words += [f"--{name}", str(value)]
        return shlex.join([*words, "--", *self.paths] if self.paths else words)


def as_paths(given: Path | Iterable[Path]) -> tuple[str, ...]:
    every = [given] if isinstance(given, str | os.PathLike) else given
    return tuple(os.fspath(path) for path in every)


class Selected(Struct):
    """A selection with every name looked up."""

    store: Store
    after: int = 0
    until: int = NEVER
    checkpoint: Checkpoint | None = None
    is_one_change: bool = False
    turn: Turn | None = None
    actor: str | None = None
    session: Session | None = None
    commands: list[FoundRow] = []
    paths: list[bytes] = []
    words: list[str] = []
    root: str = ""
    checkout: Checkout | None = None
    """Only this checkout's work is selected. It is None if a row, session or path is named."""

    @property
    def scope(self) -> str:
        return " ".join(self.words)

    @property
    def runs(self) -> set[int]:
        return {run for row in self.commands for run in row.runs}

    @property
    def is_by_anyone(self) -> bool:
        return not (self.turn or self.actor or self.session or self.runs)

    @property
    def is_unbounded(self) -> bool:
        return (self.after, self.until) == (0, NEVER)

    @property
    def is_thinned(self) -> bool:
        """Whether retention may have dropped the record of selected changes, or of later ones."""
        journal = self.store.journal
        return bool(journal.thinned(self.after, NEVER)) and (
            self.session is None or journal.is_thinned_since(self.session.started_ns)
        )

    def admits(self, change: int, run: Run) -> bool:
        """Whether a change meets every form but the paths."""
        return self.after < change <= self.until and self.admits_run(run)

    def admits_run(self, run: Run) -> bool:
        """Whether any change of a command can be among the selected ones."""
        return (
            self.actor in (None, run.actor)
            and (self.session is None or self.session.id == run.session)
            and (self.turn is None or run.id in self.turn.runs)
            and (not self.runs or run.id in self.runs)
        )

    def changes(self, now: int = NEVER) -> list[Change]:
        """List the selected changes, oldest first, and none later than `now`."""
        store, journal = self.store, self.store.journal
        if self.checkpoint and (plan := plan_of(self.checkpoint)):
            # Exactly its own changes, even if others wrote or saved while it ran.
            found = journal.changes_of_run(plan)
            if self.is_by_anyone and self.after == start_of(store, self.checkpoint):
                return self._narrowed(found, now)
        elif self.runs or self.turn:
            numbers = self.turn.runs if self.turn else self.runs
            found = sorted(change for run in numbers for change in journal.changes_of_run(run))
        elif self.session:
            found = sessions.changes(store, self.session.id, self.actor)
        else:
            found = journal.changes_by(self.after, min(self.until, now), self.actor)
        runs = {n: journal.run(n) or Run(n, "unknown") for n in {change.run for change in found}}
        found = [change for change in found if self.admits(change.id, runs[change.run])]
        if self.is_one_change and found:
            found = with_whole_save(store, found[0])
        if self.checkout:
            log = CommandLog(store, self.root, checkout=self.checkout)
            own = set(filter(log.is_own_run, {change.run for change in found}))
            found = [change for change in found if change.run in own]
        return self._narrowed(found, now)

    def _narrowed(self, found: list[Change], now: int) -> list[Change]:
        found = [change for change in found if FIRST_COPY < change.id <= now]
        return to_paths(self.store, found, self.paths, now) if found and self.paths else found


def start_of(store: Store, checkpoint: Checkpoint) -> int:
    return refs.before(store, Resolved(checkpoint.point, checkpoint)).change


def with_row(workspace: OpenWorkspace, asked: Selection) -> Selection:
    """Read a REF that is a row's id as the turn or the commands that it stands for."""
    if not is_row_id(workspace.store, asked.ref):
        return asked
    text = str(asked.ref).strip()
    key = "turn" if text.lower().startswith("t") else "command"
    if getattr(asked, key) is not None:
        raise BadInput(f"{text} and --{key} both name a {key}.", "Give one of the two.")
    return replace(asked, ref=None, **{key: text})


def select(workspace: OpenWorkspace, asked: Selection, *, as_filter: bool = False) -> Selected:
    """An actor alone stands for its latest session, unless this is a filter for the log."""
    if "" in asked.paths:
        raise BadInput("An empty path names nothing.", "Give no path to mean every file.")
    store, asked = workspace.store, with_row(workspace, asked)
    found = Selected(store, paths=[workspace.inside(path) for path in asked.paths])
    found.root = workspace.root
    # REFs come first: `latest` is the one that the user saw, not one that catching up may add.
    span = _bound(workspace, asked, found)
    catch_up(workspace)
    found.checkout, who = standing(workspace), []
    if asked.by is not None:
        found.actor = _actor(store, asked.by, may_be_unknown=as_filter)
        who.append(f"by {found.actor}")
    if asked.session is not None:
        found.session = _session(found, asked.session)
    if asked.turn is not None:
        found.turn = turn = _turn(found, str(asked.turn).strip())
        found.after, found.until = max(found.after, turn.after), min(found.until, turn.until)
    if asked.command is not None:
        found.commands = [_command(store, text.strip()) for text in asked.command.split(",")]
        found.after = max(found.after, min(row.before for row in found.commands))
        found.until = min(found.until, max(row.after for row in found.commands))
    if found.actor and not (as_filter or span or found.session or found.turn or found.runs):
        try:
            found.session = _latest_session(found) or sessions.latest_of(store, found.actor)
        except NotFound as error:
            raise (thinned() if found.is_thinned else error) from None
    if found.session:
        who.append(f"in session {found.session.id}")
    is_plan = found.checkpoint and plan_of(found.checkpoint)
    is_named = asked.session is not None and steps_back(asked.session) is None
    if found.paths or found.turn or found.runs or found.is_one_change or is_plan or is_named:
        found.checkout = None
    found.words = _in_words(found, who, span)
    return found


def _bound(workspace: OpenWorkspace, asked: Selection, found: Selected) -> list[str]:
    """Narrow the range of changes, and say to what."""

    def end(ref: str | int, *, is_last: bool = False) -> tuple[Resolved, str]:
        resolved = resolve(workspace, ref, as_seen=True, is_end=is_last)
        if resolved.point.line != LOCAL:
            raise Refused(
                "Imported changes were not made here, so they cannot be selected or undone.",
                "`ckptfs restore REF` goes to it, and `ckptfs diff A B` compares two.",
            )
        if is_row_id(found.store, ref):
            return resolved, f"the {'end' if is_last else 'start'} of {str(ref).strip()}"
        held = resolved.checkpoint
        return resolved, f"checkpoint {held.id}" if held else f"v{resolved.point.change}"

    words = []
    start, last = split_range(asked.ref) or (None, None)
    if asked.ref is not None and not split_range(asked.ref):
        one, name = end(asked.ref)
        found.after, found.until = refs.before(found.store, one).change, one.point.change
        found.checkpoint, found.is_one_change = one.checkpoint, one.checkpoint is None
        words.append(f"in {name}")
    elif asked.ref is not None and not (start or last):
        raise BadInput("A range needs at least one end.", "Write it as 11..14, 11.. or ..14.")
    for ref in (start, asked.since):
        if ref is not None:
            resolved, name = end(ref)
            found.after = max(found.after, resolved.point.change)
            words.append(f"since {name}")
    if last is not None and not is_now(workspace, last):
        resolved, name = end(last, is_last=True)
        if start is not None and resolved.point.change < end(start)[0].point.change:
            raise BadInput(f"{asked.ref} goes backwards.", "A range goes from older to newer.")
        found.until = resolved.point.change
        words.append(f"up to {name}")
    return words


def _in_words(found: Selected, who: list[str], span: list[str]) -> list[str]:
    where = [f"in {name_some(os.fsdecode(p) or '.' for p in found.paths)}"] if found.paths else []
    if found.commands:
        runs = {row.id: found.store.journal.run(row.runs[0]) for row in found.commands}
        named = (f"{row}, {describe_run(run)}" for row, run in runs.items() if run)
        return [name_some(named, 3), *where]
    if turn := found.turn:
        prompt = f', "{shortened(turn.prompt)}"' if turn.prompt else ""
        return [f"{RowIds(found.store).of_turn(turn.id)} by {turn.actor}{prompt}", *span, *where]
    if len(span) == 1 and not who and (found.checkpoint or found.is_one_change):
        held = found.checkpoint
        command = f", `{held.summary}`" if held and plan_of(held) else ""
        return [span[0].removeprefix("in ") + command, *where]
    return ["the work", *who, *span, *where]


def _actor(store: Store, text: str, *, may_be_unknown: bool) -> str:
    known = store.journal.actors()
    alike = [name for name in known if name.casefold() == text.strip().casefold()]
    if text in known or len(alike) == 1:
        return text if text in known else alike[0]
    if may_be_unknown:
        return text
    raise NotFound(
        f"No change by {text!r} is on record.", f"The actors here are: {name_some(known, 20)}."
    )


def _session(found: Selected, text: str) -> Session:
    is_latest = text.strip().lower() == "latest"
    return (is_latest and _latest_session(found)) or sessions.find(found.store, text)


def _latest_session(found: Selected) -> Session | None:
    """The session of the checkout's newest command.

    If there is none, the selection passes to the inner checkout whose command the log shows first.
    """
    if found.checkout is None or found.paths:
        return None
    log = CommandLog(found.store, found.root, checkout=found.checkout)
    inner = None
    for command in log.newest_first(0, NEVER, lambda run: found.actor in (None, run.actor)):
        session = sessions.get(found.store, command.run.session)
        if session and log.is_own(command):
            return session
        inner = inner or (session and (session, command.summary.places.tops[0]))
    if not inner:
        return None
    found.checkout = log.summaries.checkouts.at(inner[1])
    return inner[0]


def _turn(found: Selected, text: str) -> Turn:
    turns = Turns(found.store)
    if (back := steps_back(text)) is not None:
        log = CommandLog(found.store, found.root, checkout=found.checkout)
        session = found.session.id if found.session else None
        every = turns.newest_first(session, found.actor, log.near)
        turn = next(islice(filter(log.is_turn_here, every), back, None), None)
        if turn is None and found.checkout:
            raise NotFound(f"This checkout has no turn {text!r}.", f"{EVERYWHERE} {_SEE_TURNS}")
    elif text.lower().startswith("t"):
        turn = RowIds(found.store).find(text).turn
    else:
        turn = turns.get(number) if (number := _number(text)) else None
    if turn is None:
        raise NotFound(f"There is no turn {text!r}.", _SEE_TURNS)
    return turn


def _command(store: Store, text: str) -> FoundRow:
    """A bare number is the one in a command's id, or the store's own, which older releases gave."""
    ids = RowIds(store)
    row = ids.find((ids.of_command(_number(text)) or f"c{text}") if text.isdigit() else text)
    if row.turn:
        raise BadInput(f"{text} is a turn, not a command.", "Leave out --command.")
    return row


def _number(text: str) -> int:
    """Parse an id. Anything but a number that the store could hold gives 0."""
    is_number = text.isascii() and text.isdigit() and len(text) < 20
    return int(text) if is_number and int(text) < 2**63 else 0
