"""Holds the FUSE device, and replaces a server or recorder that dies. It does little else."""

import contextlib
import ctypes
import json
import logging
import mmap
import os
import resource
import select
import signal
import socket
import subprocess
import time
from typing import Any

from ckptfs.attribution.process_tree import current_tick
from ckptfs.daemon import flusher, fusermount
from ckptfs.daemon.pins_and_notices import PinsAndNotices
from ckptfs.errors import CkptfsError
from ckptfs.protocol import client, process
from ckptfs.server import memory
from ckptfs.store import location
from ckptfs.version import VERSION

log = logging.getLogger(__name__)

_PIN_BATCH_TIME = 0.005
CRASH_LIMIT = 8
"""This many deaths in a row, each sooner than the times below, is a crash loop."""
_LIFE_IF_KILLED = 1.0
_LIFE_IF_CRASHED = 30.0


def _shared_memory(name: bytes, size: int) -> int:
    # conda's Python has no `os.memfd_create`, as it is built against an old C library.
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(name, 0)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "memfd_create failed")
    os.ftruncate(descriptor, size)
    return descriptor


class Child:
    def __init__(self, role: str) -> None:
        self.role = role
        self.process: subprocess.Popen[bytes] | None = None
        self.started = 0.0
        self.early_deaths = 0


class Keeper:
    def __init__(self, store: str, given: dict[str, int]) -> None:
        self._store = store
        self._given = given
        self._shared = _shared_memory(b"ckptfs-counters", mmap.PAGESIZE)
        self._requests = _shared_memory(b"ckptfs-requests", memory.SIZE)
        counters = memoryview(mmap.mmap(self._shared, mmap.PAGESIZE)).cast("Q")
        self._held = PinsAndNotices(given["device"], counters)
        self._flusher = flusher.start(given["root"], counters)
        self._server_end, self._recorder_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._listener = self._listen(client.SOCKET_NAME, socket.SOCK_STREAM)
        # A datagram would need no `connect`, which is the call that sandboxes bar.
        self._hooks = self._listen(client.HOOKS_SOCKET_NAME, socket.SOCK_SEQPACKET)
        self._mounted_tick = current_tick()
        self._server, self._recorder = Child("server"), Child("recorder")
        self._asked_to_stop = False

    def _listen(self, name: str, kind: socket.SocketKind) -> socket.socket:
        directory = os.open(self._store, os.O_PATH)
        address = client.socket_address(directory, name)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(address)
        bound = socket.socket(socket.AF_UNIX, kind)
        bound.bind(address)
        bound.listen(128)
        os.close(directory)
        return bound

    def _start(self, child: Child) -> None:
        descriptors = {"root": self._given["root"], "shared": self._shared}
        settings: dict[str, Any] = {"version": VERSION}
        if child is self._server:
            self._held.take_pins()
            settings["mounted_tick"] = self._mounted_tick
            settings["pinned"] = list(self._held.pins.items())
            descriptors |= {
                "device": self._given["device"],
                "lock": self._given["lock"],
                "requests": self._requests,
                "flusher": self._flusher.fileno(),
                "hooks": self._hooks.fileno(),
                "recorder": self._server_end.fileno(),
                "pins": self._held.servers_pins.fileno(),
                "notices": self._held.servers_notices.fileno(),
            }
        else:
            descriptors |= {
                "server": self._recorder_end.fileno(),
                "listener": self._listener.fileno(),
            }
        passed = [*descriptors.values(), *(pin for _, pin in settings.get("pinned", ()))]
        module = f"ckptfs.daemon.{child.role}"
        child.process = process.spawn(module, self._store, settings | descriptors, passed)
        child.started = time.monotonic()
        pids = {c.role: c.process.pid for c in (self._server, self._recorder) if c.process}
        self._write(process.PIDS_NAME, json.dumps(pids | {"keeper": os.getpid()}))

    def _write(self, name: str, text: str) -> None:
        # In place and padded, so that it needs no free space once it exists.
        with contextlib.suppress(OSError):
            descriptor = os.open(os.path.join(self._store, name), os.O_WRONLY | os.O_CREAT, 0o600)
            try:
                os.write(descriptor, text.encode().ljust(100))
            finally:
                os.close(descriptor)

    def _ask_to_stop(self, *_: object) -> None:
        self._asked_to_stop = True

    def run(self) -> None:
        wake_up, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(waker)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, self._ask_to_stop)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        held = self._held
        poll = select.poll()
        for watched in (wake_up, held.pin_socket, held.notice_socket):
            poll.register(watched, select.POLLIN)
        try:
            self._start(self._server)
            self._start(self._recorder)
            while not self._asked_to_stop and self._replace_the_dead():
                for descriptor, _ in poll.poll():
                    if descriptor == wake_up:
                        os.read(wake_up, 4096)
                    elif descriptor == held.notice_socket.fileno():
                        held.take_notices()
                    else:
                        # Descriptors in flight already pin their files, so there is no hurry.
                        time.sleep(_PIN_BATCH_TIME)
                        held.take_pins()
        finally:
            self._shut_down()

    def _replace_the_dead(self) -> bool:
        """Restart a child that has died, and return False once the mount is to end."""
        for child in (self._server, self._recorder):
            assert child.process is not None
            status = child.process.poll()
            if status is None:
                continue
            if child is self._server and status == 0:
                return False
            healthy_life = _LIFE_IF_KILLED if status == -signal.SIGKILL else _LIFE_IF_CRASHED
            lived_long = time.monotonic() > child.started + healthy_life
            child.early_deaths = 0 if lived_long else child.early_deaths + 1
            log.warning("The %s ended with status %d", child.role, status)
            if child.early_deaths >= CRASH_LIMIT:
                message = (
                    f"The {child.role} kept crashing, so the workspace was unmounted. Your files"
                    f" are intact. See {os.path.join(self._store, process.LOG_NAME)}."
                )
                log.error(message)
                self._write(process.FAILURE_NAME, message)
                return False
            self._start(child)
        return True

    def _shut_down(self) -> None:
        for mount in location.mounts():
            if mount.store == self._store:
                with contextlib.suppress(CkptfsError):
                    fusermount.detach(mount.root)
        self._held.close()
        if self._server.process:
            self._server.process.terminate()
            self._server.process.wait()
        # Callers that are still inside now get an error, and the recorder sees the end of input.
        os.close(self._given["device"])
        self._server_end.close()
        self._listener.close()
        self._hooks.close()
        if self._recorder.process:
            self._recorder.process.wait()
        with contextlib.suppress(OSError):
            for name in (client.SOCKET_NAME, client.HOOKS_SOCKET_NAME, process.PIDS_NAME):
                os.unlink(os.path.join(self._store, name))


def main() -> None:
    store, given = process.begin("keeper")
    if os.fork():
        os._exit(0)  # Whoever mounted can reap this parent at once.
    os.umask(0o077)
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    Keeper(store, given).run()
    os._exit(0)


if __name__ == "__main__":
    main()
