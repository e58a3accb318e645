"""Drains the spool into the store: commits, acknowledgements, and starting over after a failure.

The spool position is committed with the rows that it led to, so each record counts exactly once.
"""

import contextlib
import logging
import math
import os
import time
from collections.abc import Callable, Iterator

from ckptfs.config import Config
from ckptfs.model import NotKept
from ckptfs.protocol import counters, marker, process, spool
from ckptfs.protocol.messages import Acknowledge
from ckptfs.protocol.records import ROOT
from ckptfs.recorder import failures, unsaved
from ckptfs.recorder.backlog import Backlog
from ckptfs.recorder.past import PastTree
from ckptfs.recorder.replay import FIRST_COPY_DONE, Replay
from ckptfs.recorder.saving import Reached
from ckptfs.recorder.spool_version1 import ConvertingBacklog
from ckptfs.store import reserve
from ckptfs.store.store import Store

log = logging.getLogger(__name__)

_COMMIT_INTERVAL = 1.0
_ORPHAN_AGE = 600
_MAX_PREPARED = 300
_SMALL_CACHE = 2 * 1024**2
_LARGE_CACHE = 32 * 1024**2
_DRAIN_ATTEMPTS = 20
_PATIENCE_WHEN_FULL = 3
"""Attempts, in which retention gets its chance."""


class Recorder:
    def __init__(self, store: Store, root: int, shared: memoryview, config: Config) -> None:
        self.store = store
        self.on_commit: Callable[[Acknowledge, list[Reached]], None] = lambda *_: None
        """Given what the server is to be told, and the barriers reached."""
        self.first_copy_done = bool(store.get_meta(FIRST_COPY_DONE))
        self.comparing = False
        self._config = config
        self._root = root
        self._shared = shared
        self._directory = spool.directory_of(store.directory)
        self._changes_committed = -1
        self._prepared: tuple[int, list[str]] | None = None
        self._complete_at: tuple[int, int] | None = None
        self._faults = failures.Faults()
        self._applying = 0
        self._times_full = 0
        self._is_prepared = self._declares_all = False
        self._pending: tuple[tuple[int, int], list[bytes]] = ((0, 0), [])
        self._load()

    def _load(self) -> None:
        self.acknowledged = int(self.store.get_meta(spool.POSITION, 0))
        self.backlog = Backlog(self._directory, self.acknowledged, self._shared)
        if ended_ns := self.backlog.reader.version_1_ended_ns():
            self.backlog = ConvertingBacklog(
                self._directory, self.acknowledged, self._shared, ended_ns
            )
        self.past = PastTree(self._root, self.backlog)
        if isinstance(self.backlog, ConvertingBacklog):
            self.backlog.item_today = self.past.item_today
        root_path = process.path_of(self._root)
        self.replay = Replay(self.store, self.past, self._config, root_path)
        self.replay.sweeper.faulty = self._faults.inodes
        self.replay.copies_singly = self._faults.has_any
        self._committed_at = time.monotonic()

    def recover(self, error: Exception) -> None:
        """Drop all that was not committed, which the spool still has, and do what may help."""
        if not failures.is_of_store(error):
            self._faults.note(self._applying, self.replay.sweeper.working_on)
        self.store.rollback()
        self.past.close_directories()
        self._is_prepared = False
        if failures.is_damage(error) and self.replay.head.inodes.start_over_if_damaged():
            log.warning("The index of inodes was damaged, and is being made again")
        elif failures.is_out_of_space(error):
            self._make_room()
        self._load()

    def _make_room(self) -> None:
        """A deleted file must give its space back in the end, even at the cost of its version."""
        reserve.spend_if_needed(self.store.directory)
        self._times_full += 1
        if self._times_full >= _PATIENCE_WHEN_FULL and not self._config.strict:
            self._remove_files(older_than=math.inf)

    def set_config(self, config: Config) -> None:
        self._config = self.replay.sweeper.intake.config = self.replay.checkpointer.config = config

    def _prepare(self) -> None:
        self.store.begin()
        head = self.replay.head
        if self.first_copy_done and head.inodes.get(ROOT) is None:
            head.bind_root()
            for _ in self.replay.sweep([ROOT]):
                pass
        # A recorder that was killed may have committed more than it told the server.
        head.skipped = head.all_skipped()
        self._is_prepared = self._declares_all = True

    def catch_up(self, before_commit: Callable[[], None] = lambda: None) -> None:
        """Store all that the spool had on entry. After an error, call `recover`."""
        backlog = self.backlog
        backlog.refresh()
        if not self._is_prepared:
            self._prepare()
        end = backlog.reader.position
        while backlog.queue and backlog.queue[0][0] <= end:
            self.store.begin()
            self._apply(backlog.queue[0][0])
            if self.replay.reached or time.monotonic() > self._committed_at + _COMMIT_INTERVAL:
                self.commit()
        self._applying = 0
        before_commit()
        self.commit()
        self._times_full = 0

    def drain(self) -> None:
        """Store the rest of the spool, end what is open, and empty it. No server may be left."""
        shared = self._shared
        shared[counters.BUSY] = shared[counters.WRITING] = shared[counters.LOST_SINCE] = 0
        end = max(spool.end_of(self._directory), shared[counters.SPOOL_END], self.acknowledged)
        shared[counters.SPOOL_END] = end
        for attempts_left in reversed(range(_DRAIN_ATTEMPTS)):
            try:
                self.backlog.refresh()
                if lost := marker.loss(self._directory):
                    self.backlog.reader.position = end + 1
                    self.backlog.add((end + 1, lost))
                self.catch_up()
                break
            except Exception as error:
                self.recover(error)
                may_help = failures.is_out_of_space(error) or failures.is_damage(error)
                if not attempts_left or (failures.is_of_store(error) and not may_help):
                    raise
        self.store.begin()
        self.replay.end_open_versions()
        self.commit(max(self.backlog.position, self.backlog.reader.position))
        self.backlog.position = self.acknowledged
        self.backlog.reader.discard(self.acknowledged, finished=True)

    def _apply(self, position: int) -> None:
        self._applying, self.replay.sweeper.working_on = position, 0
        before = self.backlog.position
        if self._faults.is_hopeless(position) and self.first_copy_done:
            log.error("Passing over %r", type(self.backlog.queue[0][1]).__name__)
            self.backlog.advance()
            reason = f"{NotKept.FAULT}; see the log"
            self.replay.sweeper.intake.admit_gap(self.replay.head.last_time_ns, reason)
            self.replay.unswept.append(ROOT)
        elif steps := self.replay.apply_next():
            self.run_to_end(steps, before)

    def run_to_end(self, steps: Iterator[bool], position: int) -> None:
        """Run a whole comparison. Its parts are committed, since doing them twice is harmless."""
        self.comparing = True
        try:
            self.store.begin()
            self.store.set_cache_size(_LARGE_CACHE)
            for _ in steps:
                if time.monotonic() > self._committed_at + _COMMIT_INTERVAL:
                    self.commit(position)
                    self.backlog.reader.sync()
                    self.store.begin()
        finally:
            self.comparing = False
            self.store.set_cache_size(_SMALL_CACHE)

    def sweep_a_while(self, steps: Iterator[bool], seconds: float) -> bool:
        """Continue a sweep, and say whether it has ended."""
        self.store.begin()
        deadline = time.monotonic() + seconds
        ended = not any(at_rest and time.monotonic() > deadline for at_rest in steps)
        self.commit()
        return ended

    def commit(self, position: int | None = None) -> None:
        store, replay = self.store, self.replay
        self._committed_at = time.monotonic()
        if not store.db.in_transaction:
            return
        self._prepared = None
        position = self.backlog.position if position is None else position
        if position != self.acknowledged or store.db.total_changes != self._changes_committed:
            store.set_meta(spool.POSITION, position)
            replay.before_commit()
        store.commit()
        self._changes_committed = store.db.total_changes
        self.acknowledged = position
        self._complete_at = None
        self.first_copy_done = self.first_copy_done or bool(store.get_meta(FIRST_COPY_DONE))
        self.past.close_directories()
        skipped, replay.head.skipped = replay.head.skipped, {}
        reached, replay.reached = replay.reached, []
        self.backlog.reader.discard(position)
        while replay.spent_files:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(os.path.join(self._directory, replay.spent_files.pop()))
        from_scratch, self._declares_all = self._declares_all, False
        self.on_commit(Acknowledge(position, skipped, from_scratch), reached)
        # Only now does a checkpoint have what goes with it, such as its conversation.
        waits = replay.sweeper.unsealed or replay.sweeper.to_try_again or replay.head.changed_rules
        if not (waits or self.comparing):
            self._complete_at = (position, replay.head.change)

    def change_if_current(self) -> int | None:
        """The newest change, if the store already has all that was written. For any thread."""
        complete = self._complete_at
        is_current = complete and counters.ends_at(self._shared, complete[0])
        return (
            complete[1]
            if complete and is_current and not self._shared[counters.LOST_SINCE]
            else None
        )

    def remove_orphans(self) -> None:
        """Copies made for requests that then failed. Call with the queue empty."""
        self._remove_files(older_than=time.time() - _ORPHAN_AGE)

    def _remove_files(self, older_than: float) -> None:
        for entry in os.scandir(self._directory):
            with contextlib.suppress(FileNotFoundError):
                if entry.name.endswith(spool.FILE_SUFFIX) and entry.stat().st_ctime < older_than:
                    os.unlink(entry.path)

    def forget_pending(self) -> None:
        self._prepared = None

    def prepare_pending(self) -> None:
        """Work out a short answer ahead of time. Call after whatever may have changed it."""
        latest = self.store.checkpoints.latest()
        is_short = latest and self.replay.head.change - latest.change <= _MAX_PREPARED
        self._prepared = (self.backlog.position, self.pending()) if is_short else None

    def pending_if_current(self) -> list[str] | None:
        """Return the unsaved paths if they are worked out already. Any thread may call this."""
        prepared = self._prepared
        return prepared[1] if prepared and counters.ends_at(self._shared, prepared[0]) else None

    def pending(self) -> list[str]:
        """Normal paths changed since the latest checkpoint."""
        latest = self.store.checkpoints.latest()
        if latest is None:
            return []
        span = (latest.change, self.replay.head.change)
        if self._pending[0] != span:
            with self.store.snapshot():
                self._pending = (span, unsaved.stored(self.replay.sweeper, latest.change))
        return sorted(map(os.fsdecode, {*self._pending[1], *unsaved.unsealed(self.replay.sweeper)}))
