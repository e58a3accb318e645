"""The recorder's main thread, which alone writes to the store."""

import contextlib
import logging
import os
import select
import socket
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any, TypeVar

from ckptfs.config import WatchedConfig
from ckptfs.errors import CkptfsError
from ckptfs.model import Trigger
from ckptfs.protocol import counters
from ckptfs.protocol.messages import Acknowledge
from ckptfs.protocol.records import ROOT
from ckptfs.recorder import failures, jobs
from ckptfs.recorder.backup_timer import BackupTimer
from ckptfs.recorder.children import Children
from ckptfs.recorder.housekeeping import Housekeeping
from ckptfs.recorder.recorder import Recorder
from ckptfs.recorder.saving import Reached, SaveRequest
from ckptfs.recorder.server_link import ServerLink
from ckptfs.recorder.sweeps import Sweeps
from ckptfs.recorder.trigger_timer import TriggerTimer
from ckptfs.store.retention import BeforeDropping
from ckptfs.store.store import Store

log = logging.getLogger(__name__)
Result = TypeVar("Result")

_RETRY_TIME = 1.0
_BURST_PATIENCE = 5.0


class Loop:
    def __init__(
        self,
        store: Store,
        root: int,
        channel: socket.socket,
        shared: memoryview,
        operations: Iterable[jobs.Operation],
        before_dropping: BeforeDropping,
    ) -> None:
        self.store = store
        self.shared = shared
        self.server = ServerLink(channel, root, shared)
        self.settings = WatchedConfig(store.directory)
        self.recorder = Recorder(store, root, shared, self.settings.current)
        self.jobs = jobs.Jobs(store, operations, self._wake)
        self.sweeps = Sweeps(self.recorder, self.server, shared, self._wake)
        self.problem: failures.Problem | None = None
        """Why history cannot be written right now."""
        self.timings: dict[str, float] = {}
        self._trigger_timer = TriggerTimer(self.recorder, self.server, self._wake)
        self._housekeeping = Housekeeping(self.recorder, self.server, self.jobs, before_dropping)
        self._children = Children(store, self.server)
        self._backup_timer = BackupTimer(self.recorder)
        self._channel = channel
        self._wake_up = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._calls: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._told = -1
        self._is_behind = True
        self._ended = False
        self.recorder.on_commit = self._committed

    def call(self, function: Callable[[], Result]) -> Future[Result]:
        """Run a short function once the spool has been read. Any thread may call this."""
        future: Future[Result] = Future()
        self._calls.append((function, future))
        self._wake()
        return future

    def _wake(self) -> None:
        os.eventfd_write(self._wake_up, 1)

    def run(self) -> None:
        """Returns when the server is gone for good and all that it wrote is stored."""
        poll = select.poll()
        poll.register(self._channel, select.POLLIN)
        poll.register(self._wake_up, select.POLLIN)
        timeout = 0.0
        while not self._ended:
            for descriptor, _ in poll.poll(timeout * 1000):
                self._read(descriptor)
            timeout = self._guarded_turn()
        self._finish()

    def _read(self, descriptor: int) -> None:
        with contextlib.suppress(BlockingIOError):
            if descriptor == self._wake_up:
                os.eventfd_read(descriptor)
                return
            self._is_behind = True
            with contextlib.suppress(ConnectionResetError):
                while self._channel.recv(16, socket.MSG_DONTWAIT):
                    pass
            self._ended = True

    @property
    def _is_busy(self) -> bool:
        return bool(self.sweeps.is_busy or self.jobs.waiting or self._ended)

    def _has_news(self) -> bool:
        return bool(select.select([self._channel], [], [], 0)[0])

    def _guarded_turn(self) -> float:
        try:
            if self.settings.reload():
                self.recorder.set_config(self.settings.current)
                self.recorder.replay.unswept.append(ROOT)
            timeout = self._turn()
        except Exception as error:
            self._recover(error)
            timeout = _RETRY_TIME if failures.is_of_store(error) else 0.05
        self._answer_calls()
        return timeout

    def _turn(self) -> float:
        recorder = self.recorder
        was_done, started = recorder.first_copy_done, time.monotonic()
        is_wanted = self._is_behind or self._calls or self._is_busy
        if not is_wanted and self.shared[counters.SPOOL_END] > recorder.backlog.position:
            return _BURST_PATIENCE  # Keep off the processor; the server says when to read.
        # With no barrier waiting, a job need not wait for the spool to be committed.
        job_goes_first = bool(self.jobs.waiting) and not self._is_behind and not self._has_news()
        if job_goes_first:
            self._continue_job()
        recorder.catch_up(before_commit=self._answer_calls)
        self._is_behind = not recorder.first_copy_done
        if self.problem:
            log.info("History is being written again")
            self.problem = None
        if not recorder.first_copy_done:
            return _RETRY_TIME
        if not was_done:
            self.timings["first_copy_seconds"] = round(time.monotonic() - started, 3)
        if self._ended:
            return 0
        self.sweeps.take_step(self.timings)
        if not job_goes_first:
            self._continue_job()
        config = self.settings.current
        waits = [
            self._trigger_timer.tend(),
            self._housekeeping.tend(config),
            self._children.tend(config),
            self._backup_timer.tend(config),
        ]
        if self._is_busy:
            return 0
        recorder.prepare_pending()
        return max(0, min(*waits, self.sweeps.schedule.due_in()))

    def _recover(self, error: Exception) -> None:
        problem = failures.describe(error)
        if problem != self.problem:
            log.error(problem.cause, exc_info=error)
        self.problem = problem
        self._is_behind = True
        self.sweeps.abandon()
        try:
            self.recorder.recover(error)
            if failures.is_of_store(error):
                # Jobs go on, because gc and purge are how space comes back.
                self._housekeeping.tend(self.settings.current, is_stuck=True)
                deadline = time.monotonic() + _RETRY_TIME
                while self.jobs.waiting and time.monotonic() < deadline:
                    self._continue_job()
        except (OSError, sqlite3.DatabaseError):
            log.exception("The store cannot be read")

    def _answer_calls(self) -> None:
        while self._calls:
            function, future = self._calls.popleft()
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)

    def _committed(self, message: Acknowledge, reached: list[Reached]) -> None:
        for barrier in reached:
            if barrier.then:
                self._follow_up(barrier, *barrier.then)
            if waiter := self.server.waiting.pop(barrier.token, None):
                waiter.set_result(barrier)
        if message.skipped or message.from_scratch or message.position != self._told:
            self._told = message.position
            self.server.acknowledge(message)

    def _follow_up(self, barrier: Reached, name: str, arguments: dict[str, Any]) -> None:
        try:
            arguments = arguments | {"checkpoint": barrier.checkpoint}
            self._backup_timer.note_operation()
            jobs.run(self.store, self.jobs.steps_of(name, arguments))
        except CkptfsError as error:
            barrier.error = error
        except Exception:
            log.exception("%s failed", name)
            barrier.error = CkptfsError(
                f"Checkpoint {barrier.checkpoint} was saved, but not what goes with it.",
                "`ckptfs doctor` shows where the log is.",
            )
        self.recorder.replay.resume()

    def _continue_job(self) -> None:
        if self.jobs.waiting:
            self.recorder.forget_pending()
            self.jobs.take_step()
            self._backup_timer.note_operation()
            self.recorder.replay.resume()

    def _finish(self) -> None:
        self._housekeeping.follow_root()
        self._children.end()
        self.shared[counters.SERVER_PID] = 0
        self.recorder.drain()
        if self.recorder.first_copy_done:
            with self.store.transaction():
                request = SaveRequest(trigger=Trigger.UNMOUNT, if_changed=True)
                self.recorder.replay.save(request, time.time_ns())
            self._backup_timer.finish()
