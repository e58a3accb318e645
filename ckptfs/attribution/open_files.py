"""Who has a file open, asked in a way that cannot make the server wait for itself.

A `stat` of the file would be a request to the server, so only what /proc prints is compared.
Another thread does the looking: /proc can block while a process waits for the server.
"""

import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_PATIENCE = 0.5


def has_open(thread: int, name: bytes) -> bool:
    return bool(_in_time(lambda: _descriptors(thread, name)))


def mapping(inode: int, name: bytes, among: Sequence[int] = ()) -> list[int]:
    """List the processes that have a file mapped for writing, or else open so that they could.

    A mapping that is being removed, as its pages are written back, is no longer listed.
    """
    pids = among or [int(each) for each in os.listdir("/proc") if each.isdecimal()]
    others = [pid for pid in pids if pid != os.getpid()]
    mappers = _in_time(lambda: (pid for pid in others if _maps(pid, inode)))
    return mappers or _in_time(lambda: (pid for pid in others if _may_map(pid, inode, name)))


def _in_time(look: Callable[[], Iterator[int]]) -> list[int]:
    found: list[int] = []
    looking = threading.Thread(target=lambda: found.extend(look()), daemon=True)
    looking.start()
    looking.join(_PATIENCE)
    return found.copy()


def _descriptors(thread: int, name: bytes) -> Iterator[int]:
    descriptors = b"/proc/%d/fd" % thread
    with suppress(OSError):
        for descriptor in os.listdir(descriptors):
            with suppress(FileNotFoundError):
                if os.path.basename(os.readlink(descriptors + b"/" + descriptor)) == name:
                    yield int(descriptor)


def _maps(pid: int, inode: int) -> bool:
    return bool(re.search(rb" rw.s \S+ \S+ %d " % inode, _read(f"/proc/{pid}/maps")))


def _may_map(pid: int, inode: int, name: bytes) -> bool:
    for descriptor in _descriptors(pid, name):
        fields = dict(re.findall(rb"(\w+):\t(\d+)", _read(f"/proc/{pid}/fdinfo/{descriptor}")))
        # Before Linux 5.14 the inode is not given.
        if (
            int(fields.get(b"flags", b"0"), 8) & os.O_RDWR
            and int(fields.get(b"ino", inode)) == inode
        ):
            return True
    return False


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""
