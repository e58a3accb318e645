"""What the background processes have in common: how they are started, and their log."""

import contextlib
import json
import logging
import os
import re
import resource
import subprocess
import sys
from collections.abc import Iterable
from typing import Any

from ckptfs.store import location

LOG_NAME = "ckptfs.log"
PIDS_NAME = "pids.json"
FAILURE_NAME = "last-failure"
MIN_DESCRIPTORS = 256
"""The lowest limit on open files that the background processes fit."""
_WORKING_DESCRIPTORS = 160
_DAEMON = "ckptfs.daemon."
_MAX_LOG = 1024**2
_EXCEPTION = re.compile(rb"^Traceback .*\n(?: .*\n)+(.+)", re.MULTILINE)
_INHERITED = ("HOME", "CKPTFS_HOME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "GIT_CONFIG_GLOBAL")
PACKAGE = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))


def environment() -> dict[str, str]:
    """Nothing that could lead into the workspace, or make these processes look like an agent's."""
    kept = {k: v for k, v in os.environ.items() if k in _INHERITED or k.startswith("XDG_")}
    return kept | library_path() | {"PATH": "/usr/local/bin:/usr/bin:/bin"}


def library_path() -> dict[str, str]:
    """Some Pythons start only with this variable. Its folders within workspaces are left out.

    It follows links, so it must not be called while a mount waits for its first server.
    """
    given = filter(os.path.isabs, re.split("[:;]", os.environ.get("LD_LIBRARY_PATH", "")))
    folders = [each for each in map(os.path.realpath, given) if not location.is_in_workspace(each)]
    return {"LD_LIBRARY_PATH": ":".join(folders)} if folders else {}


def spare_descriptors() -> int:
    """How many files a process may hold on to, beside its sockets and those of work in hand."""
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _WORKING_DESCRIPTORS


def python(module: str, *arguments: str) -> list[str]:
    return [sys.executable, "-P", "-m", module, *arguments]


def spawn(
    module: str, store: str, settings: Any = None, descriptors: Iterable[int] = (), **options: Any
) -> subprocess.Popen[bytes]:
    arguments = [store] if settings is None else [store, json.dumps(settings)]
    with contextlib.ExitStack() as stack:
        output: Any = subprocess.DEVNULL
        with contextlib.suppress(OSError):  # A full disk must not keep a process from starting.
            output = stack.enter_context(open(os.path.join(store, LOG_NAME), "ab"))
        return subprocess.Popen(
            python(module, *arguments),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd="/",
            env=options.pop("env", None) or environment(),
            pass_fds=tuple(descriptors),
            **options,
        )


class _SharedLog(logging.Handler):
    """Opens the file for each entry, since several processes write and rotate it."""

    def __init__(self, path: str) -> None:
        super().__init__()
        self._path = path

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError), open(self._path, "a", errors="replace") as file:
            file.write(self.format(record) + "\n")
            if file.tell() > _MAX_LOG:
                os.replace(self._path, self._path + ".1")


def begin(role: str) -> tuple[str, dict[str, Any]]:
    """Set up a background process, and return its store and settings."""
    store = sys.argv[1]
    logging.basicConfig(
        level=logging.INFO,
        format=f"%(asctime)s {role} %(levelname)s %(message)s",
        handlers=[_SharedLog(os.path.join(store, LOG_NAME))],
    )
    return store, json.loads(sys.argv[2])


def log_size(store: str) -> int:
    with contextlib.suppress(OSError):
        return os.path.getsize(os.path.join(store, LOG_NAME))
    return 0


def first_exception(store: str, start: int) -> str:
    """How the first traceback in the log after `start` ends, or nothing."""
    with contextlib.suppress(OSError), open(os.path.join(store, LOG_NAME), "rb") as file:
        file.seek(start)
        if found := _EXCEPTION.search(file.read()):
            return found[1].decode(errors="replace")
    return ""


def read_pids(store: str) -> dict[str, int]:
    try:
        with open(os.path.join(store, PIDS_NAME), "rb") as file:
            return dict(json.load(file))
    except FileNotFoundError:
        return find_pids(store)
    except (OSError, ValueError):
        return {}


def find_pids(store: str) -> dict[str, int]:
    """The user's background processes of a store, for when its files no longer tell."""
    found: dict[str, int] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as file:
            is_ours = os.fstat(file.fileno()).st_uid == os.geteuid()
            match os.fsdecode(file.read() if is_ours else b"").split("\0")[2:5]:
                case ["-m", module, given] if given == store and module.startswith(_DAEMON):
                    found.setdefault(module.removeprefix(_DAEMON), int(pid))
    return found


def path_of(descriptor: int) -> str:
    """Where the workspace is now: renaming a parent carries the mount along."""
    return os.readlink(f"/proc/self/fd/{descriptor}")
