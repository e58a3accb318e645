"""Taking agents' events from their hooks, and giving each its place among the changes.

The server does this itself, so that a turn's edges do not depend on how far behind the recorder is.
"""

import contextlib
import socket
from collections.abc import Callable
from functools import partial

import msgspec

from ckptfs.protocol import messages
from ckptfs.protocol.peers import is_own_user
from ckptfs.server.flushing import Flushing
from ckptfs.server.open_versions import OpenVersions
from ckptfs.server.relay import Relay


class _Message(msgspec.Struct):
    """A hook sends one of these. Its connection is closed once the event is in the spool."""

    request: str
    callers: list[str]
    """These are the processes that ran the hook, up to the agent."""
    is_save: bool


class Hooks:
    def __init__(
        self,
        listener: socket.socket,
        relay: Relay,
        versions: OpenVersions,
        flushing: Flushing,
        wake_recorder: Callable[[], None],
    ) -> None:
        self._listener = listener
        self._relay = relay
        self._versions = versions
        self._flushing = flushing
        self._wake_recorder = wake_recorder
        listener.setblocking(False)
        relay.watch(listener.fileno(), self._accept)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            connection = self._listener.accept()[0]
            if is_own_user(connection):
                self._relay.watch(connection.fileno(), partial(self._read, connection))
            else:
                connection.close()

    def _read(self, connection: socket.socket) -> None:
        self._relay.unwatch(connection.fileno())
        try:
            data = connection.recv(2 * messages.MAX_MESSAGE, socket.MSG_DONTWAIT)
            message = msgspec.json.decode(data, type=_Message)
        except (OSError, msgspec.DecodeError):
            connection.close()
            return
        if message.is_save:
            self._flushing.call_after(partial(self._write, message, connection))
        else:
            self._write(message, connection)

    def _write(self, message: _Message, connection: socket.socket) -> None:
        with connection:
            self._versions.barrier(messages.Seal(0, message.request, is_save=message.is_save))
            self._versions.writers.attributor.ran_hook(message.callers, is_save=message.is_save)
        self._wake_recorder()
