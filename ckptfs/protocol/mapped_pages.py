"""Making the kernel hand over what was written through shared memory maps.

This goes through the mount, so the server must never call it.
"""

import contextlib
import ctypes
import os

from ckptfs.protocol import counters, process

_MAX_ROUNDS = 20
_libc = ctypes.CDLL(None)


def flush(root: int, shared: memoryview) -> None:
    """`syncfs` alone is no barrier on FUSE, so repeat until the kernel writes nothing back."""
    with contextlib.suppress(OSError):
        mount = os.open(process.path_of(root), os.O_RDONLY | os.O_DIRECTORY)
        try:
            # Once it is detached, this would be the whole disk underneath.
            if os.fstat(mount).st_dev == os.fstat(root).st_dev:
                return
            for _ in range(_MAX_ROUNDS):
                written = shared[counters.MAPPED_WRITES]
                _libc.syncfs(mount)
                os.fstatvfs(mount)
                if written == shared[counters.MAPPED_WRITES]:
                    break
        finally:
            os.close(mount)
