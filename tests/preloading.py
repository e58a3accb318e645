"""Starting a mount's processes by forking one that has imported their code already.

Nine tenths of a mount's cost is three Pythons importing the same modules. The mount is as real as
any other: only `process.spawn` is replaced, and each process still runs its own `main`.
"""

import contextlib
import ctypes
import gc
import json
import logging
import os
import signal
import socket
import subprocess
import sys
import traceback
from importlib import import_module
from pathlib import Path

from ckptfs.protocol import process

KEEPER = "ckptfs.daemon.keeper"
_MODULES = (KEEPER, "ckptfs.daemon.server", "ckptfs.daemon.recorder")
_MOST_BYTES = 16384
_spawn = process.spawn


class Preloaded:
    """This is the tests' end of the process that is forked for each keeper."""

    def __init__(self):
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        room_for_a_command_line = " " * _MOST_BYTES
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__, room_for_a_command_line],
                stdin=theirs,
                cwd="/",
                env=process.environment(),
                start_new_session=True,
            )

    def spawn(self, module, store, settings=None, descriptors=(), **options):
        if module != KEEPER:
            return _spawn(module, store, settings, descriptors, **options)
        request = json.dumps([store, list(settings), process.environment()])
        socket.send_fds(self._socket, [request.encode()], list(settings.values()))
        return self

    def wait(self):
        """Like `Popen.wait`, this returns once the keeper has gone into the background."""
        assert self._socket.recv(1), "the preloaded process has ended"

    def close(self):
        self._socket.close()
        self._process.wait()


class _Forked:
    """This has as much of `Popen` as the keeper uses."""

    def __init__(self, module, store, settings, descriptors):
        self.returncode = None
        self.pid = os.fork()
        if not self.pid:
            try:
                _become(module, store, settings, descriptors)
            except BaseException:
                traceback.print_exc()
            os._exit(1)  # Each `main` ends its process itself, unless it fails.

    def poll(self):
        return self.wait(os.WNOHANG)

    def wait(self, flags=0):
        if self.returncode is None and (ended := os.waitpid(self.pid, flags))[0]:
            self.returncode = os.waitstatus_to_exitcode(ended[1])
        return self.returncode

    def terminate(self):
        if self.poll() is None:
            os.kill(self.pid, signal.SIGTERM)


def _become(module, store, settings, descriptors):
    """Do what an exec would have done, and run the module."""
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with contextlib.suppress(OSError):
        log = os.open(f"{store}/{process.LOG_NAME}", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        os.dup2(log, 1)
        os.dup2(log, 2)
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {0, 1, 2, *descriptors}:
        with contextlib.suppress(OSError):
            os.close(descriptor)
    logging.root.handlers.clear()
    process.spawn = _Forked if module == KEEPER else _spawn
    if module == KEEPER:
        os.setsid()
    sys.argv[1:] = [store, json.dumps(settings)]
    _show_command_line(process.python(module, store))
    import_module(module).main()


def _show_command_line(words):
    """ckptfs knows its processes by what /proc shows, so that is overwritten in place."""
    start, end = map(int, Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[45:47])
    text = b"\0".join(map(os.fsencode, words))
    ctypes.memmove(start, text.ljust(end - start, b"\0"), end - start)


def _serve():
    for module in _MODULES:
        import_module(module)
    gc.freeze()
    requests = socket.socket(fileno=os.dup(0))
    while True:
        request, descriptors, *_ = socket.recv_fds(requests, _MOST_BYTES, 8)
        if not request:
            return
        store, names, environment = json.loads(request)
        os.environ.clear()
        os.environ.update(environment)
        _Forked(KEEPER, store, dict(zip(names, descriptors, strict=True)), descriptors).wait()
        for descriptor in descriptors:
            os.close(descriptor)
        requests.send(b".")


if __name__ == "__main__":
    _serve()
