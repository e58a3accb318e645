"""The kernel's side of FUSE, from `linux/fuse.h`: the few structures that the relay reads."""

import os
import stat
from struct import Struct

OPCODE_LIMIT = 128
MAX_WRITE = 1024**2
BUFFER_SIZE = MAX_WRITE + 8192
RESENT = 1 << 63
"""This bit is set in the id of a request that the kernel sends for a second time."""

REQUEST = Struct("<IIQQIII")  # Length, opcode, id, node, uid, gid, thread.
BODY = 40
REPLY = Struct("<IiQ")  # Length, negated errno or notification code, id.

Attributes = tuple[int, ...]
"""`fuse_attr`: inode, size, blocks, three times in seconds, the same in nanoseconds, mode,
links, uid, gid, device, block size."""
_ATTRIBUTES = "QQQqqqIIIIIIIII4x"
ATTR_REPLY = Struct(f"<IiQQ8x{_ATTRIBUTES}")
ENTRY_REPLY = Struct(f"<IiQQQQQ8x{_ATTRIBUTES}")
LISTED = Struct(f"<QQQQ8x{_ATTRIBUTES}QQII")  # An entry; inode, offset, name's length, type.
SIZE_REPLY = Struct("<IiQI4x")
NO_ATTRIBUTES: Attributes = (0,) * 15
_MODE_AT = 9
FOREVER = 10**8
"""A time-out in seconds. Changes behind the mount are announced, so caches need not expire."""

Found = tuple[Attributes, int, int, int]
"""Attributes, generation, and how long the name and the attributes may be cached."""
MISSING: Found = (NO_ATTRIBUTES, 0, FOREVER, 0)


def listed(name: bytes, found: Found, offset: int) -> bytes:
    """`fuse_direntplus`."""
    attributes, generation, name_valid, attributes_valid = found
    inode, kind = attributes[0], attributes[_MODE_AT] >> 12
    head = LISTED.pack(
        inode, generation, name_valid, attributes_valid, *attributes, inode, offset, len(name), kind
    )
    return head + name + bytes(-len(name) % 8)


STATX_BIRTH = 0x800
_STATX_BASICS = 0x7FF
_STATX_REPLY = Struct("<IiQQ24xII8xIIIH2xQQQ8x" + "qI4x" * 4 + "II120x")


def statx_reply(
    unique: int, attributes: Attributes, valid: int, birth: tuple[int, int] | None
) -> bytes:
    """`fuse_statx_out`."""
    inode, size, blocks, atime, mtime, ctime, atime_ns, mtime_ns, ctime_ns = attributes[:_MODE_AT]
    mode, links, uid, gid, device, block_size = attributes[_MODE_AT:]
    holds = _STATX_BASICS | STATX_BIRTH if birth else _STATX_BASICS
    return _STATX_REPLY.pack(
        _STATX_REPLY.size, 0, unique, valid, holds, block_size, links, uid, gid, mode, inode, size,
        blocks, atime, atime_ns, *(birth or (0, 0)), ctime, ctime_ns, mtime, mtime_ns,
        os.major(device), os.minor(device),
    )  # fmt: skip


def dot(inode: int) -> Found:
    """Describe `.` or `..`, of which the kernel takes only the number and the type."""
    attributes = inode, *NO_ATTRIBUTES[1:_MODE_AT], stat.S_IFDIR, *NO_ATTRIBUTES[_MODE_AT + 1 :]
    return attributes, 0, 0, 0


def inode_in(found: Found) -> int:
    return found[0][0]


U64 = Struct("<Q")
TWO_U32 = Struct("<II")
FORGET_ONE = Struct("<QQ")
IO = Struct("<8xQII8xI")  # Offset, size, write flags, open flags.
WRITE_DATA = BODY + 40
WRITE_FROM_CACHE, WRITE_DROPS_SETID = 1, 4
MKNOD = Struct("<III4x")  # Mode, device, umask.
MKNOD_NAME = BODY + MKNOD.size
MKDIR_NAME = BODY + 8  # After the mode and the umask.
RENAME2 = Struct("<QI4x")  # New parent, flags.
XATTR_NAME = BODY + 8
SETATTR = Struct("<I12xQ8xqq8xII4xI4xII")  # Which, size, atime, mtime, their ns, mode, uid, gid.
SET_MODE, SET_UID, SET_GID, SET_SIZE, SET_ATIME, SET_MTIME = (1 << bit for bit in range(6))
SET_ATIME_NOW, SET_MTIME_NOW, SET_DROPS_SETID = 1 << 7, 1 << 8, 1 << 11

INIT_FLAGS_AT = 12
INIT_LIMITS = Struct("<HHIIH")  # Background requests, congestion, max write, time grain, pages.
BIG_WRITES, DONT_MASK, DO_READDIRPLUS, PARALLEL_DIROPS = 1 << 5, 1 << 6, 1 << 13, 1 << 18
POSIX_ACL, MAX_PAGES, CACHE_SYMLINKS, HANDLE_KILLPRIV_V2 = 1 << 20, 1 << 22, 1 << 23, 1 << 28

_INVALIDATE_INODE = Struct("<IiQQqq")
_INVALIDATE_ENTRY = Struct("<IiQQII")
RESEND_NOTICE = REPLY.pack(REPLY.size, 7, 0)


def invalidate_inode(inode: int) -> bytes:
    return _INVALIDATE_INODE.pack(_INVALIDATE_INODE.size, 2, 0, inode, 0, 0)


def invalidate_attributes(inode: int) -> bytes:
    """The one notice that never blocks."""
    return _INVALIDATE_INODE.pack(_INVALIDATE_INODE.size, 2, 0, inode, -1, 0)


def invalidate_entry(parent: int, name: bytes) -> bytes:
    length = _INVALIDATE_ENTRY.size + len(name) + 1
    return _INVALIDATE_ENTRY.pack(length, 3, 0, parent, len(name), 0) + name + b"\0"


def attributes_of(inode: int, st: os.stat_result, links: int | None = None) -> Attributes:
    atime, atime_ns = divmod(st.st_atime_ns, 1_000_000_000)
    mtime, mtime_ns = divmod(st.st_mtime_ns, 1_000_000_000)
    ctime, ctime_ns = divmod(st.st_ctime_ns, 1_000_000_000)
    return (
        inode, st.st_size, st.st_blocks, atime, mtime, ctime, atime_ns, mtime_ns, ctime_ns,
        st.st_mode, st.st_nlink if links is None else links, st.st_uid, st.st_gid,
        st.st_rdev & 0xFFFFFFFF, st.st_blksize,
    )  # fmt: skip
