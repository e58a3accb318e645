"""Serves the control socket, one thread per request."""

import contextlib
import json
import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import msgspec

from ckptfs import errors
from ckptfs.errors import BadInput, CkptfsError
from ckptfs.model import Attempt
from ckptfs.protocol import counters, peers, process
from ckptfs.protocol.counters import Op, gap_reason
from ckptfs.recorder import failures
from ckptfs.recorder.loop import Loop
from ckptfs.recorder.saving import Reached, SaveRequest
from ckptfs.store import retention
from ckptfs.store.checkpoints import check_name

log = logging.getLogger(__name__)
Result = TypeVar("Result")
Send = Callable[[str, Any], None]

_MAX_REQUEST = 256 * 1024**2
_MAX_CLIENTS = 256
_PROGRESS_INTERVAL = 0.2
_STATUS_PATIENCE = 1.0
_MOST_NAMED = 5


def save_request(arguments: dict[str, Any]) -> dict[str, Any]:
    """Checked, and with text that SQLite can hold."""
    if arguments.get("name") is not None:
        check_name(str(arguments["name"]))
    text = json.dumps(arguments | {"then": None}, ensure_ascii=False).encode(errors="replace")
    request: dict[str, Any] = json.loads(text) | {"then": arguments.get("then")}
    try:
        msgspec.convert(request, SaveRequest)
    except msgspec.ValidationError as error:
        raise BadInput(f"That checkpoint cannot be saved: {error}.") from None
    return request


class Control:
    def __init__(
        self,
        loop: Loop,
        listener: socket.socket,
        version: str | None,
        teller: Callable[[dict[str, Any]], str],
    ) -> None:
        """`version` is the keeper's, since the keeper is the oldest of the mount's processes."""
        self._version = version
        self._teller = teller
        self._loop = loop
        self._server = loop.server
        self._listener = listener
        self._started = time.monotonic()
        loop.shared[counters.OPERATED] = time.monotonic_ns()  # The last may have died in one.
        self._verbs: dict[str, Callable[..., Any]] = {
            "save": self._save,
            "end": self._end,
            "sync": self._sync,
            "pending": self._pending,
            "status": self._status,
            "tell": self._tell,
        }

    def start(self) -> None:
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with ThreadPoolExecutor(_MAX_CLIENTS) as threads:
            while True:
                try:
                    threads.submit(self._serve, self._listener.accept()[0])
                except OSError:  # Out of descriptors, until some clients are done.
                    time.sleep(_PROGRESS_INTERVAL)

    def _serve(self, connection: socket.socket) -> None:
        def send(kind: str, value: Any) -> None:
            connection.sendall(json.dumps([kind, value]).encode() + b"\n")

        def listen() -> Any:
            if not (line := reader.readline(_MAX_REQUEST)):
                raise ConnectionResetError
            return json.loads(line)

        with connection, connection.makefile("rb") as reader, contextlib.suppress(ConnectionError):
            if not peers.is_own_user(connection):
                return
            try:
                start, proofs, _, _ = socket.recv_fds(connection, 1, 1)
                peer = peers.at_other_end(connection, self._loop.store.directory, proofs)
                verb, arguments = json.loads(start + reader.readline(_MAX_REQUEST) or b'["", {}]')
                verbs = self._verbs | {
                    "perform": partial(self._perform, peer),
                    "command": partial(self._command, listen),
                }
                if verb not in verbs:
                    raise BadInput(f"Unknown request {verb!r}.", "Remount after upgrading ckptfs.")
                send("result", verbs[verb](send, **arguments))
            except ConnectionError:
                raise
            except CkptfsError as error:
                public = next(
                    kind for kind in type(error).__mro__ if hasattr(errors, kind.__name__)
                )
                send("error", [public.__name__, error.cause, error.hint])
            except Exception as error:
                log.exception("A request failed")
                hint = "`ckptfs doctor` shows where the log is."
                send("error", ["CkptfsError", f"The recorder failed: {error}.", hint])

    def _progress(self) -> dict[str, int]:
        intake = self._loop.recorder.replay.sweeper.intake
        return {"files": intake.files_read, "bytes": intake.bytes_read}

    def _problems(self) -> list[failures.Problem]:
        shared = self._loop.shared
        problems = [problem] if (problem := self._loop.problem) else []
        if shared[counters.LOST_SINCE]:
            code = shared[counters.LOST_ERRNO]
            hint = failures.describe(OSError(code, "")).hint
            problems.append(
                failures.Problem(f"Changes are not being kept: {gap_reason(code)}.", hint)
            )
        return problems

    def _await(self, future: Future[Result], send: Send, check: Callable[[], None]) -> Result:
        while True:
            try:
                return future.result(_PROGRESS_INTERVAL)
            except TimeoutError:
                if future.done():
                    return future.result()
                check()
                if not self._loop.recorder.first_copy_done:
                    send("progress", self._progress())

    def _check_writable(self) -> None:
        if problems := self._problems():
            raise CkptfsError(*problems[0])

    def _barrier(
        self, send: Send, save: dict[str, Any] | None, rescan: bool = False, **options: Any
    ) -> Reached:
        """Have the server end every version, and wait until all before that is stored."""
        loop, server, started = self._loop, self._server, time.monotonic()
        request = {} if save is None else {"save": save_request(save)}
        if rescan or loop.sweeps.schedule.expects_outside_edits:
            swept = loop.sweeps.request()
            server.revalidate(wait=True)
            self._await(swept, send, self._check_writable)
        server.flush_mapped_pages()
        server_pid = loop.shared[counters.SERVER_PID]
        token, future = server.seal(request, is_save=save is not None, **options)

        def check() -> None:
            self._check_writable()
            # A new server may have found the request gone. Any later barrier then settles it.
            if loop.shared[counters.SERVER_PID] != server_pid and server_pid:
                self._await(server.seal({})[1], send, self._check_writable)
                if not future.done():
                    raise _RequestLost

        try:
            reached = self._await(future, send, check)
        except _RequestLost:
            return self._barrier(send, save, **options)
        finally:
            server.waiting.pop(token, None)
        if reached.error:
            raise reached.error
        if save is not None:
            server.refresh_view(names_too=False)
            loop.timings["last_save_ms"] = round((time.monotonic() - started) * 1000, 2)
        return reached

    def _save(self, send: Send, rescan: bool = False, **given: Any) -> int | None:
        return self._barrier(send, given, rescan).checkpoint

    def _sync(self, send: Send, rescan: bool = False, wipe_spool: bool = False) -> dict[str, int]:
        loop = self._loop
        needs_barrier = rescan or wipe_spool or loop.sweeps.schedule.expects_outside_edits
        if not needs_barrier and loop.recorder.change_if_current() is not None:
            self._server.flush_mapped_pages()
            if (change := loop.recorder.change_if_current()) is not None:
                return {"change": change}
        return {"change": self._barrier(send, None, rescan, new_segment=wipe_spool).change}

    def _command(self, listen: Callable[[], Any], send: Send, thread: int, text: str) -> int | None:
        """Store all, save, let the caller write, and save again. `writer.Command` is the caller."""
        send("result", self._sync(send))
        before, denied = listen()
        text = text.encode(errors="replace").decode()
        attempts = msgspec.convert(denied, list[Attempt])
        begun = self._barrier(send, before, claim=thread, command=text, denied=attempts)
        send("result", (begun.checkpoint, begun.claimed_run))
        return self._end(send, thread, listen())

    def _end(self, send: Send, thread: int, after: dict[str, Any] | None = None) -> int | None:
        """End a thread's command. Without a checkpoint, that concerns only the server."""
        if after is not None:
            return self._barrier(send, after, claim=thread).checkpoint
        self._server.flush_mapped_pages()
        token, _ = self._server.seal({}, claim=thread)
        self._server.waiting.pop(token, None)
        self._server.wait_until_sealed(token)
        return None

    def _perform(self, peer: peers.Peer, send: Send, name: str, arguments: dict[str, Any]) -> Any:
        steps = self._loop.jobs.steps_of(name, arguments, peer)
        try:
            return self._await(self._loop.jobs.start(steps), send, lambda: None)
        finally:
            self._loop.shared[counters.OPERATED] = time.monotonic_ns()
            self._server.refresh_view(names_too=True)

    def _tell(self, send: Send, question: dict[str, Any]) -> str:
        self._sync(send)
        return self._teller(question)

    def _pending(self, send: Send) -> list[str]:
        recorder = self._loop.recorder
        if (paths := recorder.pending_if_current()) is not None:
            return paths
        return self._loop.call(recorder.pending).result() if recorder.first_copy_done else []

    def _inspect(self) -> tuple[list[str], list[str]]:
        loop = self._loop
        warnings = retention.warnings(loop.store, loop.settings.current)
        warnings += [
            f"The folder {os.fsdecode(path or b'.')} cannot be listed ({why}), so the history has"
            " it as it last could be."
            for path, why in list(loop.recorder.replay.sweeper.unlisted.items())[:_MOST_NAMED]
        ]
        return loop.recorder.pending(), warnings + loop.recorder.replay.head.classifier.warnings

    def _status(self, send: Send) -> dict[str, Any]:
        loop, shared = self._loop, self._loop.shared
        pending: list[str] = []
        warnings: list[str] = []
        if loop.recorder.first_copy_done and not loop.recorder.comparing:
            with contextlib.suppress(TimeoutError):
                pending, warnings = loop.call(self._inspect).result(_STATUS_PATIENCE)
        pids = process.read_pids(loop.store.directory) | {"recorder": os.getpid()}
        if os.getppid() != pids.get("keeper"):
            warnings.append("The keeper has died, so a crash would end the mount. Remount.")
        if loop.settings.problem:
            warnings.append(f"The settings file is being ignored: {loop.settings.problem}")
        if failed := shared[counters.HANDLER_ERRORS]:
            warnings.append(
                f"{failed} file operations failed through a fault in ckptfs; see the log."
            )
        counts = {op.name.lower(): shared[counters.REQUESTS + op] for op in Op}
        backlog = max(0, shared[counters.SPOOL_END] - loop.recorder.acknowledged)
        return {
            "version": self._version,
            "baseline_done": loop.recorder.first_copy_done,
            "progress": self._progress(),
            "pending": pending,
            "pids": pids,
            "problems": [" ".join(problem) for problem in self._problems()],
            "warnings": warnings,
            "counters": {name: count for name, count in counts.items() if count}
            | {"changes": loop.recorder.replay.head.change, "spool_bytes": backlog},
            "timings": loop.timings | {"uptime_seconds": round(time.monotonic() - self._started)},
        }


class _RequestLost(Exception):
    pass
