"""Carrying out a plan between two checkpoints, and recovering one that was interrupted."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ckptfs.daemon import writer
from ckptfs.daemon.mounting import clear_dead_mount
from ckptfs.errors import CkptfsError, Refused
from ckptfs.model import LOCAL, Point, Progress, Trigger
from ckptfs.restore import progress_log
from ckptfs.restore.apply import Applier, busy_paths
from ckptfs.restore.attributes import carry_attributes
from ckptfs.restore.folder import Folder
from ckptfs.restore.outcome import Outcome
from ckptfs.restore.plan import Plan
from ckptfs.restore.progress_log import ProgressLog, StartedPlan
from ckptfs.store.contents import Contents
from ckptfs.store.location import Location
from ckptfs.store.store import Store, StoreBusy, lock
from ckptfs.store.tree import Tree
from ckptfs.wording import name_some

_LOCK_PATIENCE = 5.0
_LONGEST_COMMAND = 500


def carry_out(
    place: Location,
    store: Store,
    make_plan: Callable[[Tree], Plan],
    *,
    action: str,
    command: str,
    scope: str = "",
    dry_run: bool = False,
    details: dict[str, Any] | None = None,
    progress: Progress | None = None,
) -> Outcome:
    """Plan from the live tree, then apply all of the plan or none of it."""
    command = command[:_LONGEST_COMMAND].encode(errors="replace").decode()

    def preview(now: Point) -> tuple[Plan, Outcome]:
        with store.snapshot():
            plan = make_plan(store.tree(now).remembering())
        return plan, Outcome(
            scope=plan.scope or scope,
            changes=plan.changes,
            conflicts=plan.conflicts,
            left_alone=plan.left_alone,
            warnings=plan.warnings,
            git=plan.git,
        )

    if dry_run:
        exists = _exists(place)
        plan, outcome = preview(
            Point(LOCAL, writer.sync(place, progress=progress) if exists else 0)
        )
        if exists and (busy := _busy(place, plan)):
            outcome.warnings.append(f"This would be refused: {busy}.")
        return outcome
    with _plan_lock(place, _LOCK_PATIENCE):
        recovered = _recover(place, store)
        _make_root(place)
        with _rolled_back_on_failure(place, store), writer.command(place, command) as run:
            now = store.journal.head
            plan, outcome = preview(now)
            outcome.warnings[:0] = recovered
            if plan.conflicts and not plan.accept_conflicts:
                outcome.changes = []
                return outcome
            if busy := _busy(place, plan):
                raise Refused(f"{busy}. Nothing was changed.", "Stop that program, then try again.")
            outcome.before = writer.save(
                place,
                trigger=Trigger.BEFORE_RESTORE,
                summary=f"before: {command}",
                if_changed=not plan.steps,
            )
            if plan.steps:
                intent = StartedPlan(
                    command=command,
                    before=outcome.before,
                    point=now,
                    details={"action": action, "run": run, **plan.details, **(details or {})},
                    steps=plan.steps,
                    moved=plan.moved,
                )
                _apply(place, intent, plan.contents, progress)
                outcome.after = _conclude(place, command, intent.details)
                outcome.reverse = f"ckptfs undo {outcome.after}"
    outcome.applied = True
    return outcome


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
    """A dead mount can look like a deleted folder."""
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
    with Folder(place.root) as folder:
        found = [f"{os.fsdecode(path)} is {why}" for path, why in busy_paths(folder, plan).items()]
    return name_some(found)


def _applier(place: Location, folder: Folder, progress: ProgressLog, contents: Contents) -> Applier:
    return Applier(
        folder, progress, contents, lambda pairs: writer.perform(place, carry_attributes, pairs)
    )


def _apply(
    place: Location, intent: StartedPlan, contents: Contents, report: Progress | None
) -> None:
    with Folder(place.root) as folder, ProgressLog.start(place.store, intent) as progress:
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
            aftermath = _recover(place, store)
        except CkptfsError as second:
            aftermath = [second.cause, second.hint]
        if aftermath and isinstance(error, CkptfsError):
            raise type(error)(error.cause, " ".join([*aftermath, error.hint]).strip()) from error
        raise


def _conclude(place: Location, summary: str, details: dict[str, Any]) -> int:
    after = writer.save(place, trigger=Trigger.RESTORE, summary=summary, details=details)
    progress_log.discard(place.store)
    return after


def _recover(place: Location, store: Store) -> list[str]:
    progress = ProgressLog.find(place.store)
    if progress is None:
        return []
    intent = progress.record
    try:
        with progress:
            if not _exists(place):
                progress_log.discard(place.store)
                return []
            return [_finish_or_roll_back(place, store, progress)]
    except OSError as error:
        raise CkptfsError(
            f"`{intent.command}` was interrupted, and cannot be rolled back: {error.strerror}.",
            f"`ckptfs status` tries again. Checkpoint {intent.before} has the state before it.",
        ) from error


def _finish_or_roll_back(place: Location, store: Store, progress: ProgressLog) -> str:
    intent = progress.record
    is_applied, was_begun = progress.is_applied, progress.begun > 0
    command = f"ckptfs: {'finish' if is_applied else 'roll back'} `{intent.command}`"
    with writer.command(place, command) as run, Folder(place.root) as folder:
        applier = _applier(place, folder, progress, Contents(store.content))
        if is_applied:
            applier.finish()
        else:
            left = applier.roll_back(store.tree(intent.point))
    if is_applied:
        _conclude(place, intent.command, intent.details)
        return f"`{intent.command}` was interrupted, and has been finished."
    if not was_begun:
        progress_log.discard(place.store)
        return f"`{intent.command}` stopped before it changed anything."
    details = {"action": "roll back", "run": run, "undid": [intent.details["run"]]}
    _conclude(place, command, details)
    message = f"`{intent.command}` stopped part way, and has been rolled back."
    if left:
        message += (
            f" These had changed again or could not be put back, and were left: {name_some(left)}."
            f" Checkpoint {intent.before} has them as they were."
        )
    return message
