"""The pyfuse3 handlers. They only translate; none of them ever suspends."""

import errno
import functools
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar

import pyfuse3
from pyfuse3 import EntryAttributes, FUSEError, RequestContext, StatvfsData

from ckptfs.server.checkpoints_dir import VIEW, View, refuse_in_view
from ckptfs.server.directories import LiveTree
from ckptfs.server.parking import Parked
from ckptfs.server.request import Caller
from ckptfs.server.wire import Found

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_SECOND = 1_000_000_000


def _entry(found: Found) -> EntryAttributes:
    entry = EntryAttributes()
    attributes, entry.generation, entry.entry_timeout, entry.attr_timeout = found
    (
        entry.st_ino, entry.st_size, entry.st_blocks, atime, mtime, ctime, atime_ns, mtime_ns,
        ctime_ns, entry.st_mode, entry.st_nlink, entry.st_uid, entry.st_gid, entry.st_rdev,
        entry.st_blksize,
    ) = attributes  # fmt: skip
    entry.st_atime_ns = atime * _SECOND + atime_ns
    entry.st_mtime_ns = mtime * _SECOND + mtime_ns
    entry.st_ctime_ns = ctime * _SECOND + ctime_ns
    return entry


def _handler(
    method: Callable[Concatenate["Operations", Arguments], Awaitable[Result]],
) -> Callable[Concatenate["Operations", Arguments], Coroutine[Any, Any, Result]]:
    """pyfuse3 ends its loop at any exception but its own, and the mount must go on."""

    @functools.wraps(method)
    async def guarded(
        self: "Operations", /, *args: Arguments.args, **kw: Arguments.kwargs
    ) -> Result:
        try:
            return await method(self, *args, **kw)
        except (Exception, Parked) as error:
            raise FUSEError(self.errno_for(error)) from None

    return guarded


class Operations(pyfuse3.Operations):
    supports_dot_lookup = False

    def __init__(
        self, live: LiveTree, view: View, caller: Caller, errno_for: Callable[[BaseException], int]
    ) -> None:
        self.errno_for = errno_for
        self._live = live
        self._view = view
        self._caller = caller

    def _tree(self, inode: int) -> LiveTree | View:
        return self._view if inode & VIEW else self._live

    def _writable(self, inode: int, name: bytes = b"") -> LiveTree:
        refuse_in_view(inode, name)
        return self._live

    @_handler
    async def readlink(self, inode: int, ctx: RequestContext) -> bytes:
        return self._tree(inode).readlink(inode)

    @_handler
    async def symlink(
        self, parent_inode: int, name: bytes, target: bytes, ctx: RequestContext
    ) -> EntryAttributes:
        return _entry(self._writable(parent_inode, name).symlink(parent_inode, name, target))

    @_handler
    async def link(
        self, inode: int, new_parent_inode: int, new_name: bytes, ctx: RequestContext
    ) -> EntryAttributes:
        live = self._writable(new_parent_inode, new_name)
        if inode & VIEW:
            raise OSError(errno.EXDEV, "a past file cannot get a live name")
        return _entry(live.link(inode, new_parent_inode, new_name))

    @_handler
    async def fsync(self, fh: int, datasync: bool) -> None:
        self._tree(self._caller.node).fsync(self._caller.node, datasync)

    @_handler
    async def fsyncdir(self, fh: int, datasync: bool) -> None:
        if not self._caller.node & VIEW:
            self._live.fsyncdir(self._caller.node)

    @_handler
    async def statfs(self, ctx: RequestContext) -> StatvfsData:
        real, data = self._live.statfs(), StatvfsData()
        for field in ("bsize", "frsize", "blocks", "bfree", "bavail", "files", "ffree", "namemax"):
            setattr(data, f"f_{field}", getattr(real, f"f_{field}"))
        return data

    @_handler
    async def getxattr(self, inode: int, name: bytes, ctx: RequestContext) -> bytes:
        """Only pyfuse3 calls this, for the flags of `setxattr`. The kernel's go to `direct.py`."""
        if inode & VIEW or (value := self._live.getxattr(inode, name)) is None:
            raise OSError(errno.ENODATA, "no such attribute")
        return value

    @_handler
    async def setxattr(self, inode: int, name: bytes, value: bytes, ctx: RequestContext) -> None:
        self._writable(inode).setxattr(inode, name, value)

    @_handler
    async def removexattr(self, inode: int, name: bytes, ctx: RequestContext) -> None:
        self._writable(inode).setxattr(inode, name, None)
