"""Starting ckptfs's processes by forking one that has imported their code already.

Most of the cost of a mount or a command is Python importing the same modules again. Only that is
spared: each is still a process of its own, runs its own `main`, and looks in /proc as it should.
"""

import contextlib
import ctypes
import gc
import json
import logging
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import time
import traceback
from importlib import import_module
from pathlib import Path

import ckptfs
from ckptfs.protocol import process

KEEPER = "ckptfs.daemon.keeper"
_DAEMONS = (KEEPER, "ckptfs.daemon.server", "ckptfs.daemon.recorder")
_NOT_FOR_COMMANDS = (
    *_DAEMONS,
    *(f"ckptfs.{name}" for name in ("__main__", "cli.commands.ui", "mcp", "server", "web")),
)
_LATE_LIBRARIES = ["hashlib", "tomlkit", "tomllib"]
_MOST_BYTES = 16384
_SET_NAME = 15
_spawn = process.spawn


class Preloaded:
    """This is the tests' end of the process that is forked. `kind` is `mounts` or `commands`."""

    def __init__(self, kind):
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        room = " " * _MOST_BYTES  # Each fork writes its command line and environment over this.
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__, kind, room],
                stdin=theirs,
                stdout=subprocess.DEVNULL,
                cwd="/",
                env={"LANG": "C.UTF-8", "ROOM": room},
                start_new_session=True,
            )

    def _send(self, request, descriptors):
        socket.send_fds(self._socket, [json.dumps(request).encode()], descriptors)

    def spawn(self, module, store, settings=None, descriptors=(), **options):
        """This stands in for `process.spawn`."""
        if module != KEEPER:
            return _spawn(module, store, settings, descriptors, **options)
        self._send([store, list(settings), process.environment()], list(settings.values()))
        return self

    def wait(self):
        """Like `Popen.wait`, this returns once the keeper has gone into the background."""
        assert self._socket.recv(1), "the preloaded process has ended"

    def run(self, argv, cwd, environment, files, timeout):
        """Run `ckptfs` with the files `in`, `out` and `err` of a folder. Returns its exit code."""
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with ours:
            with theirs:
                self._send([argv, os.fspath(cwd), environment, str(files)], [theirs.fileno()])
            group = int(ours.recv(16))
            try:
                ours.settimeout(timeout)
                return int(ours.recv(16) or -1)
            except BaseException:
                os.killpg(group, signal.SIGKILL)
                raise

    def close(self):
        self._socket.close()
        self._process.wait()


class _Forked:
    """This has as much of `Popen` as the keeper uses."""

    def __init__(self, module, store, settings, descriptors):
        self.returncode = None
        self.pid = os.fork()
        if not self.pid:
            _end_after(_become, module, store, settings, descriptors)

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
    _show_in_proc(process.python(module, store))
    import_module(module).main()


def _end_after(function, *arguments):
    """A fork must never return to the code that made it."""
    code = 1
    try:
        code = function(*arguments)
    except SystemExit as exit:
        code = exit.code
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code or 0)


def _show_in_proc(argv):
    """ckptfs knows a process by its name, command line and environment, so those are replaced."""
    ctypes.CDLL(None).prctl(_SET_NAME, os.fsencode(os.path.basename(argv[0])))
    fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    variables = [f"{name}={value}" for name, value in os.environ.items()]
    for words, bounds in ((argv, fields[45:47]), (variables, fields[47:49])):
        start, end = map(int, bounds)
        text = b"\0".join(map(os.fsencode, words))
        ctypes.memmove(start, text.ljust(end - start, b"\0"), end - start)


def _set_environment(environment):
    os.environ.clear()
    os.environ.update(environment)
    if pygit2 := sys.modules.get("pygit2"):  # It looked for git's settings when it was imported.
        home, levels = environment["HOME"], pygit2.enums.ConfigLevel
        pygit2.settings.homedir = pygit2.settings.search_path[levels.GLOBAL] = home
        pygit2.settings.search_path[levels.XDG] = f"{home}/.config/git"


def _start_mount(requests, descriptors, store, names, environment):
    _set_environment(environment)
    _Forked(KEEPER, store, dict(zip(names, descriptors, strict=True)), descriptors).wait()
    requests.send(b".")


def _start_command(requests, descriptors, argv, cwd, environment, files):
    """As in `run_detached`, the command's parent is an orphan that waits for its exit code."""
    _set_environment(environment)
    if not (launcher := os.fork()):
        requests.close()
        _end_after(_detach, socket.socket(fileno=descriptors[0]), argv, cwd, files)
    os.waitpid(launcher, 0)


def _detach(caller, argv, cwd, files):
    os.setsid()
    launcher = os.getpid()
    if os.fork():
        return
    caller.send(b"%d" % launcher)
    _show_in_proc(["/bin/sh", f"{files}/detach", *argv])
    while os.getppid() == launcher:
        time.sleep(0.001)
    if not (command := os.fork()):
        caller.close()
        _end_after(_run_command, argv, cwd, files)
    code = os.waitstatus_to_exitcode(os.waitpid(command, 0)[1])
    caller.send(b"%d" % (code if code >= 0 else 128 - code))


def _run_command(argv, cwd, files):
    for number, name in enumerate(("in", "out", "err")):
        with open(f"{files}/{name}", "wb" if number else "rb") as file:
            os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ["PWD"] = os.getcwd()
    sys.argv[:] = argv
    _show_in_proc(argv)
    return import_module("ckptfs.cli").main()


def _modules_of_commands():
    found = [module.name for module in pkgutil.walk_packages(ckptfs.__path__, "ckptfs.")]
    return [name for name in found if not name.startswith(_NOT_FOR_COMMANDS)] + _LATE_LIBRARIES


def _serve(kind):
    for module in _DAEMONS if kind == "mounts" else _modules_of_commands():
        import_module(module)
    gc.freeze()
    start = _start_mount if kind == "mounts" else _start_command
    requests = socket.socket(fileno=os.dup(0))
    while True:
        request, descriptors, *_ = socket.recv_fds(requests, _MOST_BYTES, 8)
        if not request:
            return
        start(requests, descriptors, *json.loads(request))
        for descriptor in descriptors:
            os.close(descriptor)


if __name__ == "__main__":
    _serve(sys.argv[1])
