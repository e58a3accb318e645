"""The page of memory that keeper, server and recorder share."""

import errno
import mmap
import os
from enum import IntEnum

SHARED_SIZE = mmap.PAGESIZE

# Slots of the shared counters.
BUSY = 0
"""Odd while a request is being served, until its records are written."""
SPOOL_END = 1
LOST_SINCE = 2
"""When the spool stopped taking records, or 0."""
LOST_ERRNO = 3
MAPPED_WRITES = 4
REVALIDATED = 5
"""The token of the last finished `Revalidate`."""
HANDLER_ERRORS = 6
STALE_SEEN = 7
"""How often the server ran into a change made behind the mount."""
SERVER_PID = 8
SEALED = 9
"""The highest token of a `Seal` that was served."""
REFRESHED = 10
"""The same for `RefreshView`."""
VIEW_CACHED_UNTIL = 11
"""Until this monotonic time the kernel may have `.checkpoints` itself, or names in it, cached."""
WRITING = 12
"""The inode whose `Written` is about to follow, or 0."""
INTENT = 13
"""The length of the record at `INTENT_AT`, or 0."""
INTENDED_AFTER = 14
"""While the spool still ends here, that record's operation is under way or just answered."""
OPERATED = 15
"""When the recorder last ran an operation, which may have changed the guards."""
PAGES_DROPPED = 16
"""The token of the last failed write whose bytes the kernel no longer has cached."""
REQUESTS = 64
"""One count per FUSE opcode starts here."""
INTENT_AT = 2048
"""The pending record starts at this byte of the shared page."""


def attach(descriptor: int = -1) -> memoryview:
    return memoryview(mmap.mmap(descriptor, SHARED_SIZE)).cast("Q")


def gap_reason(code: int) -> str:
    return "the spool is full" if code == errno.EDQUOT else os.strerror(code).lower()


class Op(IntEnum):
    """The requests that are served, and counted, by their numbers in `linux/fuse.h`."""

    LOOKUP = 1
    FORGET = 2
    GETATTR = 3
    SETATTR = 4
    READLINK = 5
    SYMLINK = 6
    MKNOD = 8
    MKDIR = 9
    UNLINK = 10
    RMDIR = 11
    RENAME = 12
    LINK = 13
    READ = 15
    WRITE = 16
    STATFS = 17
    FSYNC = 20
    SETXATTR = 21
    GETXATTR = 22
    LISTXATTR = 23
    REMOVEXATTR = 24
    INIT = 26
    FSYNCDIR = 30
    INTERRUPT = 36
    DESTROY = 38
    BATCH_FORGET = 42
    READDIRPLUS = 44
    RENAME2 = 45
    STATX = 52


def ends_at(shared: memoryview, position: int) -> bool:
    """Whether the spool ends there, and the record of no answered request is still to come."""
    return not pending_intent(shared) and shared[SPOOL_END] == position


def pending_intent(shared: memoryview) -> memoryview | None:
    if shared[INTENT] and shared[INTENDED_AFTER] == shared[SPOOL_END]:
        return shared.cast("B")[INTENT_AT : INTENT_AT + shared[INTENT]]
    return None
