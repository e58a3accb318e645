"""Waiting, with the request set aside, while the keeper has mapped pages written back."""

import contextlib
import socket
from collections import deque
from collections.abc import Callable

from ckptfs.server.parking import Parking

_PATIENCE = 0.5
"""The request may itself hold a page that the kernel is waiting for."""


class Flushing:
    def __init__(self, keeper: socket.socket, parking: Parking) -> None:
        self._keeper = keeper
        self._parking = parking
        self._asked = self._answered = 0
        self._waiting: dict[int, int] = {}
        self._calls: deque[tuple[int, Callable[[], None]]] = deque()
        keeper.setblocking(False)
        self.read_answers()  # Those that a dead server was owed.
        self._answered = 0

    def wait(self, thread: int) -> None:
        if self._parking.resumed is None or thread not in self._waiting:
            try:
                self._keeper.send(b"?")
            except OSError:  # Without a keeper the server still serves.
                return
            self._waiting[thread] = self._asked = self._asked + 1
        if self._answered < self._waiting[thread]:
            self._parking.wait_for_release(_PATIENCE)
        del self._waiting[thread]

    def call_after(self, function: Callable[[], None]) -> None:
        """Have the pages written back, and then call a function between requests."""
        try:
            self._keeper.send(b"?")
        except OSError:
            function()
            return
        self._asked += 1
        self._calls.append((self._asked, function))

    def read_answers(self) -> bool:
        """Read the keeper's answers, and return False once the keeper is gone."""
        is_alive = True
        with contextlib.suppress(BlockingIOError):
            with contextlib.suppress(ConnectionError):
                while answers := self._keeper.recv(4096):
                    self._answered = min(self._answered + len(answers), self._asked)
                    self._parking.release()
            is_alive = False
        while self._calls and (self._calls[0][0] <= self._answered or not is_alive):
            self._calls.popleft()[1]()
        return is_alive
