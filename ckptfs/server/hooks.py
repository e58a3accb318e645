"""Taking agents' events from their hooks, and giving each its place among the changes.

The server does this itself, so that a turn's edges do not depend on how far behind the recorder is.
"""

import contextlib
import os
import socket
from collections.abc import Callable
from functools import partial

import msgspec

from ckptfs.protocol import messages
from ckptfs.server.flushing import Flushing
from ckptfs.server.open_versions import OpenVersions


class _Message(msgspec.Struct):
    """A hook sends this with a socket, which is closed once the event is in the spool."""

    request: str
    callers: list[str]
    """These are the processes that ran the hook, up to the agent."""
    is_save: bool


class Hooks:
    def __init__(
        self,
        inbox: socket.socket,
        versions: OpenVersions,
        flushing: Flushing,
        wake_recorder: Callable[[], None],
    ) -> None:
        self._inbox = inbox
        self._versions = versions
        self._flushing = flushing
        self._wake_recorder = wake_recorder
        inbox.setblocking(False)

    def read(self) -> None:
        with contextlib.suppress(BlockingIOError):
            data, waiters, _, _ = socket.recv_fds(self._inbox, 2 * messages.MAX_MESSAGE, 1)
            try:
                message = msgspec.json.decode(data, type=_Message)
            except msgspec.DecodeError:
                _close(waiters)
                return
            if message.is_save:
                self._flushing.call_after(partial(self._write, message, waiters))
            else:
                self._write(message, waiters)

    def _write(self, message: _Message, waiters: list[int]) -> None:
        self._versions.barrier(messages.Seal(0, message.request, is_save=message.is_save))
        self._versions.writers.attributor.ran_hook(message.callers, is_save=message.is_save)
        _close(waiters)
        self._wake_recorder()


def _close(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
