"""Making one backup, and noting how it went and when the next may start."""

import os
import resource
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from ckptfs.backup import restic
from ckptfs.backup.mirror import Mirror
from ckptfs.backup.settings import Repository
from ckptfs.backup.snapshots import Label
from ckptfs.errors import CkptfsError, Refused
from ckptfs.store import backup_state
from ckptfs.store.backup_state import State
from ckptfs.store.location import Location
from ckptfs.store.store import Store, StoreBusy, lock

_INTERVAL = 60.0
_PAUSE_PER_CPU_SECOND = 25
"""This holds backups to 4% of a core, and leaves 1% for the daily upkeep."""
_SHORT_ID = 8
"""restic 0.14 prints no more of an id than this."""
_FIRST_RETRY = 30.0
_LONGEST_RETRY = 300.0


class _Summary(msgspec.Struct):
    """The last line that `restic backup --json` prints."""

    snapshot_id: str
    total_files_processed: int
    data_added: int


@contextmanager
def locked(store: str, patience: float) -> Iterator[None]:
    """Only the holder of this lock writes to the store's backup folder, or to its backups."""
    try:
        descriptor = lock(backup_state.path(store), patience=patience)
    except StoreBusy:
        raise Refused("Another backup is still running.", "Try again later.") from None
    try:
        yield
    finally:
        os.close(descriptor)


def cpu_seconds() -> float:
    """What this process and the programs that it has waited for have used."""
    uses = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(use.ru_utime + use.ru_stime for use in uses)


def describe(error: Exception) -> str:
    text = f"{error.cause} {error.hint}" if isinstance(error, CkptfsError) else f"{error}."
    return text.strip().encode(errors="replace").decode()


def back_up(
    place: Location,
    repository: Repository,
    state: State,
    *,
    synced: float | None,
    is_automatic: bool = False,
) -> int:
    """Returns how many bytes were new to the repository, before compression.

    The store has all that was written before the time `synced`. With None, it may lag behind.
    """
    started = time.time()
    # The pause is noted first, so that it also holds if this process is killed.
    retry = min(_FIRST_RETRY * 2 ** min(state.failures, 10), _LONGEST_RETRY)
    state.is_running, state.started = True, started
    state.next_urgent = state.next_usual = started + retry
    backup_state.write(place.store, state)
    try:
        backup_state.note_change(place.store)
        backup_state.take_changes(place.store)
        complete_until = synced or max(state.made, _newest_change(place))
        try:
            added = _attempt(place, repository, state)
        except restic.Failed as failure:
            if not (state.snapshot and failure.says("no matching ID|invalid id")):
                raise
            state.snapshot = ""  # Somebody has removed the last backup from the repository.
            state.made = 0
            added = _attempt(place, repository, state)
        state.made = complete_until
        backup_state.settle_changes(place.store)
        state.failure, state.failures, state.next_urgent = "", 0, 0
        state.next_usual = started + _INTERVAL
        return added
    except (CkptfsError, OSError) as error:
        state.failure, state.failures = describe(error), state.failures + 1
        raise
    finally:
        if is_automatic:
            rested = started + cpu_seconds() * _PAUSE_PER_CPU_SECOND
            state.next_urgent = max(state.next_urgent, rested)
            state.next_usual = max(state.next_usual, rested)
        state.is_running = False
        with suppress(FileNotFoundError):  # The store was deleted meanwhile.
            backup_state.write(place.store, state)


def _newest_change(place: Location) -> float:
    with suppress(sqlite3.DatabaseError), Store(place.store) as store:  # The check will report it.
        if change := store.journal.change(store.journal.head.change):
            return change.time_ns / 1e9
    return 0


def _attempt(place: Location, repository: Repository, state: State) -> int:
    with Mirror(place) as mirror:
        # Without a parent, restic reads every pack again, so every pack is checked again.
        frozen = mirror.update(reached=state.reached, check_all=not state.snapshot)
        commit, state.order = frozen.commit, max(time.time_ns(), state.order + 1)
        name = os.path.basename(place.store)
        label = Label(
            name, commit.history, place.root, state.order, commit.checkpoint, commit.purges
        )
        parent = ("--parent", state.snapshot) if state.snapshot else ("--force",)
        # Linking a pack moves its ctime. Like the mirror, restic is to go by size and mtime alone.
        arguments = ("backup", "--json", "--ignore-inode", "--tag", label.tags(), *parent)
        output = restic.run(repository, *arguments, ".", cwd=str(mirror.folder))
        try:
            summary = msgspec.json.decode(output.strip().rpartition("\n")[2], type=_Summary)
        except msgspec.DecodeError:
            raise CkptfsError("restic did not say that the backup was made.") from None
        if summary.total_files_processed != frozen.file_count or not mirror.is_still(frozen):
            with suppress(CkptfsError):  # `recover` passes over a backup that lacks a part.
                restic.run(repository, "forget", summary.snapshot_id)
            raise CkptfsError("Something changed the store's files while restic was reading them.")
    state.snapshot = summary.snapshot_id[:_SHORT_ID]
    state.reached = commit.change, commit.checkpoint
    return summary.data_added
