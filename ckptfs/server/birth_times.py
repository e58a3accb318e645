"""A file's birth time, which Python's `stat` does not give on Linux."""

import ctypes
from struct import Struct

from ckptfs.server import wire

_AT_EMPTY_PATH = 0x1000
_ANSWER = Struct("=I76xqI164x")  # Of `struct statx`: what it holds, and the birth time.
_libc = ctypes.CDLL(None)
_buffer = ctypes.create_string_buffer(_ANSWER.size)


def birth_time(descriptor: int) -> tuple[int, int] | None:
    """Give seconds and nanoseconds, or None if the file system underneath keeps none."""
    if _libc.statx(descriptor, b"", _AT_EMPTY_PATH, wire.STATX_BIRTH, _buffer):
        return None
    holds, seconds, nanoseconds = _ANSWER.unpack(_buffer)
    return (seconds, nanoseconds) if holds & wire.STATX_BIRTH else None
