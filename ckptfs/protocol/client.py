"""The control socket's client, which speaks in lines of JSON.

Hooks and `save` start through this module, so it imports only what is built into Python.
"""

from __future__ import annotations

import _socket
import json
import os
import sys
import time

from ckptfs import errors
from ckptfs.store.location import Location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ckptfs.model import Progress

SOCKET_NAME = "control.sock"
HOOKS_SOCKET_NAME = "hooks.sock"
_RESTART_PATIENCE = 5.0
_REPEATABLE = ("sync", "status", "pending", "command")
_ATTEMPTS = 3
_VITAL = ("history.db", "packs", "root")


def socket_address(store_descriptor: int, name: str = SOCKET_NAME) -> str:
    """A store's own path may be longer than a socket's address can be."""
    return f"/proc/self/fd/{store_descriptor}/{name}"


def name_of(operation: Callable[..., Any]) -> str:
    """How a request names one of `ckptfs.operations`."""
    return f"{operation.__module__}:{operation.__name__}"


def is_running(store: str) -> bool:
    """Whether a keeper or a server of this store is alive."""
    import fcntl

    try:
        with open(os.path.join(store, "mount.lock"), "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        from ckptfs.protocol import process

        return bool(process.find_pids(store))
    return False


def check_store(place: Location) -> None:
    """Raises Damaged if the store was deleted under its mount, and not merely hidden from us."""
    if all(os.path.exists(f"{place.store}/{name}") for name in _VITAL):
        return
    from ckptfs.protocol import process

    for pid in process.find_pids(place.store).values():
        try:
            for name in _VITAL:
                os.stat(f"/proc/{pid}/root{place.store}/{name}")
        except FileNotFoundError:
            raise errors.Damaged(
                f"The store {place.store} was deleted or moved while mounted. Your files are"
                " intact, but no version is being kept.",
                "Run `ckptfs unmount`. Then put the store back if you have it, and `ckptfs mount`.",
            ) from None
        except OSError:
            continue


def proof_of_writing(store: str) -> list[int]:
    """Open the store's lock file for writing, if this process may. The list is empty otherwise.

    Only trying tells: under Landlock, access(2) calls everything writable.
    """
    try:
        return [os.open(os.path.join(store, "lock"), os.O_WRONLY | os.O_CREAT, 0o600)]
    except OSError:
        return []


def _connect(place: Location, timeout: float | None) -> _socket.socket:
    deadline = time.monotonic() + min(timeout or _RESTART_PATIENCE, _RESTART_PATIENCE)
    directory = os.open(place.store, os.O_PATH)
    try:
        while True:
            connection = _socket.socket(_socket.AF_UNIX)
            connection.settimeout(timeout)
            try:
                connection.connect(socket_address(directory))
                return connection
            except (FileNotFoundError, ConnectionRefusedError):
                connection.close()
            if not is_running(place.store):
                raise errors.NotMounted(f"{place.root} is not mounted.", "Run `ckptfs mount`.")
            if time.monotonic() > deadline:
                raise errors.CkptfsError("The recorder does not answer.", "Run `ckptfs doctor`.")
            time.sleep(0.02)
    finally:
        os.close(directory)


class Unanswered(errors.CkptfsError):
    """The recorder died, or had died, with the request open."""


class Request:
    """An open request. Raises NotMounted without a recorder, and OSError if sockets are barred."""

    def __init__(
        self,
        place: Location,
        verb: str,
        arguments: dict[str, Any] | None = None,
        *,
        timeout: float | None = None,
        progress: Progress | None = None,
    ) -> None:
        check_store(place)
        self._progress = progress
        for attempts_left in reversed(range(_ATTEMPTS if verb in _REPEATABLE else 1)):
            self._connection, self._received = _connect(place, timeout), b""
            proofs = proof_of_writing(place.store) if verb == "perform" else []
            try:
                self.result = self.ask([verb, arguments or {}], proofs)
                return
            except BaseException as error:
                self.close()
                if not (attempts_left and isinstance(error, Unanswered)):
                    raise
            finally:
                for descriptor in proofs:
                    os.close(descriptor)

    def close(self) -> None:
        self._connection.close()

    def ask(self, value: Any, proofs: Sequence[int] = ()) -> Any:
        message = json.dumps(value).encode() + b"\n"
        passed = [
            (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, n.to_bytes(4, sys.byteorder)) for n in proofs
        ]
        try:
            sent = self._connection.sendmsg([message], passed)
            if sent < len(message):
                self._connection.sendall(message[sent:])
        except ConnectionError:
            pass
        while line := self._read_line():
            kind, value = json.loads(line)
            if kind == "result":
                return value
            if kind == "error":
                raise getattr(errors, value[0])(*value[1:])
            if self._progress:
                self._progress(value)
        raise Unanswered(
            "The recorder stopped before it answered.", "Check `ckptfs log`, then try again."
        )

    def _read_line(self) -> bytes:
        """The line is empty once the recorder has gone."""
        try:
            while b"\n" not in self._received and (block := self._connection.recv(1 << 20)):
                self._received += block
        except ConnectionError:
            pass
        line, end, self._received = self._received.partition(b"\n")
        return end and line


def request(
    place: Location,
    verb: str,
    arguments: dict[str, Any] | None = None,
    *,
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Any:
    """Make a request that has one result."""
    answered = Request(place, verb, arguments, timeout=timeout, progress=progress)
    answered.close()
    return answered.result


def give_up(progress: object) -> None:
    """Take a request's progress, for a caller that will not wait for the first copy."""
    raise TimeoutError("The first copy is still being made.")


def tell_server(place: Location, message: dict[str, Any], timeout: float) -> None:
    """Hand the server an agent's event, and wait until it has its place in the spool."""
    directory = os.open(place.store, os.O_PATH)
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    try:
        connection.settimeout(timeout)
        connection.connect(socket_address(directory, HOOKS_SOCKET_NAME))
        connection.send(json.dumps(message).encode())
        connection.recv(1)
    except (FileNotFoundError, ConnectionRefusedError):
        raise errors.CkptfsError(
            "The mount takes no events: it is ending, or runs an older ckptfs and needs a remount."
        ) from None
    finally:
        connection.close()
        os.close(directory)
