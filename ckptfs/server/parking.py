"""Setting one request aside, so that the server never waits while others are queued.

A handler that cannot finish raises `Parked` through one of these methods. When what it waited for
has happened, the relay serves the request again from its start, and the same call then returns.
"""

import os
import time
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

import trio
from outcome import Outcome

Result = TypeVar("Result")


class Parked(BaseException):
    """The request was set aside and will be served later. This is no error."""


class Waiting:
    __slots__ = (
        "deadline",
        "failure",
        "held_since",
        "interruptible",
        "outcome",
        "prepared",
        "request",
        "since",
        "unique",
    )

    def __init__(self, unique: int, request: bytes) -> None:
        self.unique = unique
        self.request = request
        self.since = time.monotonic()
        self.held_since: float | None = None
        """This is set while it has only been held back, and so has begun none of its work."""
        self.outcome: Outcome[Any] | None = None
        self.deadline: float | None = None
        """The deadline is set while the request waits for the recorder and not for a thread."""
        self.interruptible = False
        self.prepared = False
        self.failure: OSError | None = None
        """If this is set, the request is not served again, and gets this answer."""


class Parking:
    def __init__(self) -> None:
        self.waiting: dict[int, Waiting] = {}
        self.ready: deque[Waiting] = deque()
        self.wake_up = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self.resumed: Waiting | None = None
        """This is set while a request is being served for a second time."""
        self.copy_request: Callable[[], tuple[int, bytes]] = lambda: (0, b"")

    def _park(self, *, interruptible: bool) -> Waiting:
        waiting = self.resumed or Waiting(*self.copy_request())
        waiting.interruptible = interruptible
        if waiting.held_since is not None:
            waiting.held_since, waiting.since = None, time.monotonic()
        self.waiting[waiting.unique] = waiting
        return waiting

    def call_in_thread(self, work: Callable[[], Result], *, keep_result: bool = True) -> Result:
        if self.resumed and self.resumed.outcome:
            outcome, self.resumed.outcome = self.resumed.outcome, None
            result: Result = outcome.unwrap()
            return result
        waiting = self._park(interruptible=False)
        waiting.deadline = None

        def deliver(outcome: Outcome[Result]) -> None:
            waiting.outcome = outcome if keep_result else None
            self.ready.append(waiting)
            os.eventfd_write(self.wake_up, 1)

        trio.lowlevel.start_thread_soon(work, deliver)
        raise Parked

    def in_thread(
        self, work: Callable[[int], Result], descriptor: int, *, keep_result: bool = True
    ) -> Result:
        """The descriptor is duplicated, since the cache may close it meanwhile."""
        if self.has_result:
            return self.call_in_thread(lambda: work(descriptor))
        own = os.dup(descriptor)

        def work_and_close() -> Result:
            try:
                return work(own)
            finally:
                os.close(own)

        return self.call_in_thread(work_and_close, keep_result=keep_result)

    def prepare(self, work: Callable[[int], object], descriptor: int) -> None:
        """Once for each request, do in a thread what will make its own work quick."""
        if not (self.resumed and self.resumed.prepared):
            self.resumed = self._park(interruptible=False)
            self.drop_result()
            self.resumed.prepared = True
            self.in_thread(work, descriptor, keep_result=False)

    def fail_after(self, work: Callable[[], object], failure: OSError) -> None:
        self.resumed = self._park(interruptible=False)
        self.drop_result()
        self.resumed.failure = failure
        self.call_in_thread(work, keep_result=False)

    def drop_result(self) -> None:
        """The request no longer needs what an earlier thread did for it."""
        if self.resumed:
            self.resumed.outcome = None

    @property
    def has_result(self) -> bool:
        return self.resumed is not None and self.resumed.outcome is not None

    def wait_for_release(self, patience: float, *, interruptible: bool = False) -> None:
        """Serve the request again when recorder or keeper answers. Returns if out of patience."""
        resumed = self.resumed
        if not resumed or resumed.held_since or time.monotonic() < resumed.since + patience:
            waiting = self._park(interruptible=interruptible)
            waiting.deadline = waiting.since + patience
            raise Parked

    def hold_back(self, patience: float) -> None:
        """Wait for a release only to slow the caller, unless the request has begun its work.

        This takes nothing from the patience of its later waits. A signal does not end it, because
        few programs expect EINTR from a file.
        """
        now = time.monotonic()
        since = self.resumed.held_since if self.resumed else now
        if since is not None and now < since + patience:
            waiting = self._park(interruptible=False)
            waiting.held_since, waiting.deadline = since, since + patience
            raise Parked

    def pause(self, seconds: float) -> None:
        """Slow the caller for a moment, unless the request has waited already."""
        if not self.resumed:
            self.call_in_thread(lambda: time.sleep(seconds), keep_result=False)

    def release(self, *, overdue_only: bool = False) -> None:
        now = time.monotonic()
        for waiting in self.waiting.values():
            if waiting.deadline is not None and (not overdue_only or now >= waiting.deadline):
                waiting.deadline = None
                self.ready.append(waiting)
                os.eventfd_write(self.wake_up, 1)
