"""Carrying out a plan between two checkpoints, and recovering one that was interrupted."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self

from ckptfs.daemon import writer
from ckptfs.daemon.mounting import clear_dead_mount
from ckptfs.errors import CkptfsError, Refused
from ckptfs.model import LOCAL, Point, Progress, Trigger
from ckptfs.restore import guarded, last_check, progress_log
from ckptfs.restore.apply import Applier, busy_paths
from ckptfs.restore.attributes import carry_attributes
from ckptfs.restore.folder import Folder
from ckptfs.restore.outcome import Outcome
from ckptfs.restore.plan import Plan
from ckptfs.restore.preview import INSPECTOR, patch_of
from ckptfs.restore.progress_log import ProgressLog, StartedPlan
from ckptfs.restore.rolling_back import BuiltUpon
from ckptfs.store.contents import Contents
from ckptfs.store.location import Location
from ckptfs.store.row_ids import RowIds
from ckptfs.store.store import Store, StoreBusy, lock
from ckptfs.wording import name_some

_LOCK_PATIENCE = 5.0
_LONGEST_COMMAND = 500
_MOST_ATTEMPTS_NOTED = 10


class Planning:
    """The way of every restore, undo and merge: within `with`, plan from `now`, then `carry_out`.

    Unless it is a dry run, no other plan starts meanwhile, and a failure is rolled back.
    """

    def __init__(
        self,
        place: Location,
        store: Store,
        command: str,
        *,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> None:
        self._place, self._store = place, store
        self._command = command[:_LONGEST_COMMAND].encode(errors="replace").decode()
        self._dry_run, self._progress = dry_run, progress
        self._recovered: list[str] = []
        self._writing = writer.Command(place, self._command, progress)

    def __enter__(self) -> Self:
        place, store = self._place, self._store
        with ExitStack() as held:
            if not self._dry_run:
                held.enter_context(_plan_lock(place, _LOCK_PATIENCE))
                self._recovered = _recover(place, store)
                _make_root(place)
                held.enter_context(_rolled_back_on_failure(place, store))
                held.enter_context(self._writing)
            if (exists := _exists(place)) and self._dry_run:
                writer.sync(place, progress=self._progress)
            self._reading = held.enter_context(ExitStack())
            self._reading.enter_context(store.snapshot())
            self.now = store.tree(store.journal.head if exists else Point(LOCAL, 0)).remembering()
            self._held = held.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._held.__exit__(*failure)

    def carry_out(self, plan: Plan, action: str, *, patch: bool = False) -> Outcome:
        """Check the plan, then apply all of it or none of it."""
        remains = last_check.check(plan, self.now)
        if inspect := INSPECTOR.get():
            inspect(plan, self.now)
        outcome = Outcome(
            blocked=remains and not plan.steps,
            scope=plan.scope,
            changes=plan.changes,
            repositories=_repositories(plan),
            conflicts=plan.conflicts,
            left_alone=plan.left_alone,
            warnings=self._recovered + plan.warnings,
            git=plan.git,
            patch=patch_of(plan, self.now) if patch else None,
        )
        self._reading.close()
        forbidden = guarded.forbidden(self._place, self._store, plan.steps)
        if self._dry_run:
            if forbidden:
                outcome.warnings.append(f"This would be refused: {guarded.describe(forbidden)}.")
            if _exists(self._place) and (busy := _busy(self._place, plan)):
                outcome.warnings.append(f"This would be refused: {busy}.")
        elif forbidden:
            self._writing.begin(denied=forbidden[:_MOST_ATTEMPTS_NOTED])
            raise guarded.refusal(forbidden)
        elif plan.conflicts and not plan.accept_conflicts:
            outcome.changes = []
        elif busy := _busy(self._place, plan):
            raise Refused(f"{busy}. Nothing was changed.", "Stop that program, then try again.")
        elif not outcome.blocked:
            self._apply(plan, action, outcome)
        return outcome

    def _apply(self, plan: Plan, action: str, outcome: Outcome) -> None:
        place, text, command = self._place, self._command, self._writing
        trigger, summary = Trigger.BEFORE_RESTORE, f"before: {text}"
        if plan.steps:
            outcome.before = command.begin({"trigger": trigger, "summary": summary})
            started = StartedPlan(
                command=text,
                before=outcome.before,
                point=self.now.point,
                details={"action": action, "run": command.run, **plan.details},
                steps=plan.steps,
                moved=plan.moved,
            )
            _take_steps(place, started, plan.contents, self._progress)
            outcome.after = _conclude(place, command, text, started.details)
            outcome.row = RowIds(self._store).of_command(command.run) or None
            outcome.reverse = f"ckptfs undo {outcome.row or outcome.after}"
        else:
            outcome.before = writer.save(place, trigger=trigger, summary=summary, if_changed=True)
        outcome.applied = True


def _repositories(plan: Plan) -> list[str]:
    found = {plan.find_repository(os.fsencode(change.path), False) for change in plan.changes}
    return sorted(map(os.fsdecode, filter(None, found)))


def recover(place: Location) -> list[str]:
    """Finish or roll back an interrupted plan, if there is one. Returns what to tell the user."""
    if not os.path.exists(os.path.join(place.store, "plan")):
        return []
    try:
        with _plan_lock(place, 0), Store(place.store) as store:
            return _recover(place, store)
    except StoreBusy:
        return []
    except CkptfsError as error:
        return [f"{error.cause} {error.hint}"]


@contextmanager
def _plan_lock(place: Location, patience: float) -> Iterator[None]:
    try:
        descriptor = lock(place.store, progress_log.LOCK, patience)
    except StoreBusy as busy:
        raise StoreBusy("Another restore, undo or merge is under way.", busy.hint) from None
    try:
        yield
    finally:
        os.close(descriptor)


def _exists(place: Location) -> bool:
    """Whether the workspace's folder exists. A dead mount can look like a deleted folder."""
    if os.path.isdir(place.root):
        return True
    return clear_dead_mount(place) or place.mounted


def _make_root(place: Location) -> None:
    try:
        if not _exists(place):
            os.makedirs(place.root)
    except OSError as error:
        raise CkptfsError(
            f"Cannot open or make the folder {place.root}: {error.strerror}.",
            "Run `ckptfs doctor`.",
        ) from error


def _busy(place: Location, plan: Plan) -> str:
    """Say which running programs stand in the way of the whole plan, if any do."""
    with Folder(place.root) as folder:
        found = [f"{os.fsdecode(path)} is {why}" for path, why in busy_paths(folder, plan).items()]
    return name_some(found)


def _applier(place: Location, folder: Folder, progress: ProgressLog, contents: Contents) -> Applier:
    return Applier(
        folder, progress, contents, lambda pairs: writer.perform(place, carry_attributes, pairs)
    )


def _take_steps(
    place: Location, started: StartedPlan, contents: Contents, report: Progress | None
) -> None:
    with Folder(place.root) as folder, ProgressLog.start(place.store, started) as progress:
        applier = _applier(place, folder, progress, contents)
        try:
            applier.apply(report or (lambda counts: None))
        except OSError as error:
            cause = f"Cannot change {os.fsdecode(applier.path)}: {error.strerror}."
            raise CkptfsError(cause) from error


@contextmanager
def _rolled_back_on_failure(place: Location, store: Store) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        try:
            aftermath = _recover(place, store, is_own=True)
        except CkptfsError as second:
            aftermath = [second.cause, second.hint]
        if aftermath and isinstance(error, CkptfsError):
            raise type(error)(error.cause, " ".join([*aftermath, error.hint]).strip()) from error
        raise


def _conclude(
    place: Location, command: writer.Command, summary: str, details: dict[str, Any]
) -> int:
    after = command.end({"trigger": Trigger.RESTORE, "summary": summary, "details": details})
    progress_log.discard(place.store)
    return after


def _recover(place: Location, store: Store, *, is_own: bool = False) -> list[str]:
    progress = ProgressLog.find(place.store)
    if progress is None:
        return []
    started = progress.record
    try:
        with progress:
            if not _exists(place):
                progress_log.discard(place.store)
                return []
            taken = [] if is_own or progress.is_applied else started.steps[: progress.begun]
            if forbidden := guarded.forbidden(place, store, taken):
                raise Refused(
                    f"`{started.command}` was interrupted, and {guarded.describe(forbidden)}.",
                    "Ask the user to run `ckptfs status`, which rolls it back.",
                )
            return [_finish_or_roll_back(place, store, progress)]
    except OSError as error:
        raise CkptfsError(
            f"`{started.command}` was interrupted, and cannot be rolled back: {error.strerror}.",
            f"`ckptfs status` tries again. Checkpoint {started.before} has the state before it.",
        ) from error


def _finish_or_roll_back(place: Location, store: Store, progress: ProgressLog) -> str:
    started = progress.record
    is_applied, was_begun = progress.is_applied, progress.begun > 0
    text = f"ckptfs: {'finish' if is_applied else 'roll back'} `{started.command}`"
    with writer.command(place, text) as command, Folder(place.root) as folder:
        applier = _applier(place, folder, progress, Contents(store.content))
        if is_applied:
            applier.finish()
            _conclude(place, command, started.command, started.details)
            return f"`{started.command}` was interrupted, and has been finished."
        before, now = store.tree(started.point), store.tree(store.journal.head)
        left = applier.roll_back(before, BuiltUpon(place.root, started.steps, before, now))
        if not was_begun:
            progress_log.discard(place.store)
            return f"`{started.command}` stopped before it changed anything."
        details = {"action": "roll back", "run": command.run, "undid": [started.details["run"]]}
        _conclude(place, command, text, details)
    message = f"`{started.command}` stopped part way, and has been rolled back."
    if left:
        message += (
            f" These had changed again or could not be put back, and were left: {name_some(left)}."
            f" Checkpoint {started.before} has them as they were."
        )
    return message
