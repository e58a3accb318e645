"""Running sweeps a slice at a time, between batches of records."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future

from ckptfs.protocol.records import ROOT
from ckptfs.recorder.audit import audit
from ckptfs.recorder.recorder import Recorder
from ckptfs.recorder.server_link import ServerLink
from ckptfs.recorder.sweep_schedule import SweepSchedule

_SLICE = 0.003
_AUDIT_INTERVAL = 500.0


class Sweeps:
    def __init__(
        self, recorder: Recorder, server: ServerLink, shared: memoryview, wake: Callable[[], None]
    ) -> None:
        self.schedule = SweepSchedule(recorder.store.directory, server, shared)
        self._recorder = recorder
        self._server = server
        self._wake = wake
        self._next_audit = 0.0
        self._is_audit_due = False
        self._sweep: Iterator[bool] | None = None
        self._waiters: list[Future[None]] = []
        self._requests: deque[Future[None]] = deque()

    def request(self) -> Future[None]:
        """Ask, from any thread, for a whole sweep.

        The future is done when one has begun and ended.
        """
        future: Future[None] = Future()
        self._requests.append(future)
        self._wake()
        return future

    @property
    def is_busy(self) -> bool:
        return bool(
            self._sweep or self._requests or self._is_audit_due or self._recorder.replay.unswept
        )

    def abandon(self) -> None:
        """Give up the sweep under way. Callers that wait for it get the next one."""
        self._sweep = None
        self.schedule.sweep_ended(self._recorder.replay.outside_changes)
        self._requests.extend(self._waiters)
        self._waiters = []

    def take_step(self, timings: dict[str, float]) -> None:
        replay = self._recorder.replay
        if self._sweep is None and self._is_audit_due and not self._requests:
            self._sweep, self._is_audit_due = audit(replay), False
        if self._sweep is None:
            if self._requests or self.schedule.due_in() <= 0:
                while self._requests:
                    self._waiters.append(self._requests.popleft())
                if not self._waiters:
                    self._server.revalidate(wait=False)
                    if time.monotonic() >= self._next_audit:
                        self._is_audit_due = True
                        self._next_audit = time.monotonic() + _AUDIT_INTERVAL
                self.schedule.sweep_begins(replay.outside_changes)
                replay.head.classifier.refresh()
                replay.unswept[:] = [ROOT]
            if not replay.unswept:
                return
            self._sweep = replay.sweep(replay.unswept[:])
            replay.unswept.clear()
        if self._recorder.sweep_a_while(self._sweep, _SLICE):
            self._sweep = None
            if seconds := self.schedule.sweep_ended(replay.outside_changes):
                timings["last_sweep_seconds"] = round(seconds, 3)
            while self._waiters:
                self._waiters.pop().set_result(None)
