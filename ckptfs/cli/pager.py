"""Showing lines in the user's pager. `subprocess` and `shutil` would delay the first screen."""

import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress


class _Quit(BaseException):
    """The pager has ended. No handler of errors may take this for one of its own."""


def program() -> str:
    """A shell command, or nothing."""
    if os.environ.get("TERM") == "dumb":
        return ""
    has_less = any(os.access(f"{folder}/less", os.X_OK) for folder in os.get_exec_path())
    return os.environ.get("CKPTFS_PAGER", os.environ.get("PAGER", "less" if has_less else ""))


def show(command: str, lines: Iterable[str]) -> None:
    """Each line is sent as it comes, and no more are worked out once the user has quit."""
    sys.stdout.flush()
    reading, writing = os.pipe()
    pager = os.posix_spawn(
        "/bin/sh",
        ["sh", "-c", command],
        {"LESS": "FRX", **os.environ},
        file_actions=[(os.POSIX_SPAWN_DUP2, reading, 0)],
        setsigdef=[signal.SIGPIPE],
    )
    os.close(reading)
    try:
        with suppress(BrokenPipeError, _Quit), open(writing, "w", 1) as pipe, _until_end_of(pager):
            for line in lines:
                pipe.write(line + "\n")
    finally:
        # Ctrl-C belongs to the pager, which must be the one to hand the terminal back.
        before = signal.signal(signal.SIGINT, signal.SIG_IGN)
        os.waitpid(pager, 0)
        signal.signal(signal.SIGINT, before)


@contextmanager
def _until_end_of(child: int) -> Iterator[None]:
    """A write would tell too, but the next line can be a long search away."""

    def check(*_: object) -> None:
        if os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            raise _Quit

    before = signal.signal(signal.SIGCHLD, check)
    try:
        yield
    finally:
        signal.signal(signal.SIGCHLD, before)
