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
from queue import Empty, SimpleQueue

_PATIENCE = 0.5


def has_open(thread: int, name: bytes) -> bool:
    return any(_those_that([thread], lambda each: bool(_descriptors(each, name))))


def may_have_mapped(inode: int, name: bytes, likely: int) -> Iterator[int]:
    """Find the processes that have a file mapped for writing, or open so that they could.

    A mapping that is being removed, as its pages are written back, is no longer listed.
    """
    pids = {int(each) for each in os.listdir("/proc") if each.isdecimal()} - {os.getpid()}
    in_order = sorted(pids, key=lambda pid: (pid == likely, pid), reverse=True)
    return _those_that(in_order, lambda pid: _can_map(pid, inode, name) or _maps(pid, inode))


def _those_that(pids: Sequence[int], test: Callable[[int], bool]) -> Iterator[int]:
    """The search ends at a process that does not answer in time."""
    answers: SimpleQueue[bool] = SimpleQueue()
    is_over = threading.Event()

    def look() -> None:
        for pid in pids:
            if not is_over.is_set():
                answers.put(test(pid))

    threading.Thread(target=look, daemon=True).start()
    try:
        with suppress(Empty):
            yield from (pid for pid in pids if answers.get(timeout=_PATIENCE))
    finally:
        is_over.set()


def _descriptors(thread: int, name: bytes) -> list[int]:
    descriptors, found = b"/proc/%d/fd" % thread, []
    with suppress(OSError):
        for descriptor in os.listdir(descriptors):
            with suppress(FileNotFoundError):
                if os.path.basename(os.readlink(descriptors + b"/" + descriptor)) == name:
                    found.append(int(descriptor))
    return found


def _maps(pid: int, inode: int) -> bool:
    return bool(re.search(rb" rw.s \S+ \S+ %d " % inode, _read(f"/proc/{pid}/maps")))


def _can_map(pid: int, inode: int, name: bytes) -> bool:
    for descriptor in _descriptors(pid, name):
        fields = dict(re.findall(rb"(\w+):\t(\d+)", _read(f"/proc/{pid}/fdinfo/{descriptor}")))
        is_writable = int(fields.get(b"flags", b"0"), 8) & os.O_RDWR
        if is_writable and int(fields.get(b"ino", inode)) == inode:  # Linux 5.14 added `ino`.
            return True
    return False


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""
