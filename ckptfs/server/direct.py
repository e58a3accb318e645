"""The requests that the relay answers itself, which saves each a trip through libfuse.

These are the ones that come once or more per file. All others go to `operations.py`.
"""

import errno
import time
from collections.abc import Callable, Iterator

from ckptfs.model import CHECKPOINTS_DIR
from ckptfs.protocol.counters import Op
from ckptfs.protocol.records import ROOT, Place
from ckptfs.server import wire
from ckptfs.server.birth_times import birth_time
from ckptfs.server.checkpoints_dir import VIEW, View, refuse_in_view
from ckptfs.server.directories import LiveTree
from ckptfs.server.files import Listed
from ckptfs.server.leaving import Leaving
from ckptfs.server.listings import FIRST_OFFSET
from ckptfs.server.request import Caller, Settings
from ckptfs.server.wire import ATTR_REPLY, BODY, ENTRY_REPLY, REPLY, Found

Handler = Callable[[int, int, int], bytes | memoryview | None]
"""A handler takes a request's id, node and length, and returns its reply."""
_MAX_LISTING = 64 * 1024
"""A longer one would hold up other requests."""


def _entry_reply(unique: int, found: Found) -> bytes:
    attributes, generation, name_valid, attributes_valid = found
    return ENTRY_REPLY.pack(
        ENTRY_REPLY.size, 0, unique, attributes[0], generation, name_valid, attributes_valid,
        *attributes,
    )  # fmt: skip


class Direct:
    def __init__(
        self,
        live: LiveTree,
        view: View,
        leaving: Leaving,
        caller: Caller,
        request: memoryview,
        *,
        xattrs: bool,
    ) -> None:
        self.lists_checkpoints = False
        self._caller = caller
        self._live = live
        self._view = view
        self._leaving = leaving
        self._request = request
        self.handlers: dict[int, Handler] = {
            Op.LOOKUP: self._lookup,
            Op.FORGET: self._forget,
            Op.BATCH_FORGET: self._forget_many,
            Op.GETATTR: self._getattr,
            Op.STATX: self._statx,
            Op.SETATTR: self._setattr,
            Op.MKNOD: self._mknod,
            Op.MKDIR: self._mkdir,
            Op.UNLINK: self._unlink,
            Op.RMDIR: self._rmdir,
            Op.RENAME: self._rename,
            Op.RENAME2: self._rename_with_flags,
            Op.READDIRPLUS: self._readdir,
            Op.READ: self._read,
            Op.WRITE: self._write,
        }
        if xattrs:
            self.handlers |= {Op.GETXATTR: self._getxattr, Op.LISTXATTR: self._listxattr}
        self._reply = memoryview(bytearray(REPLY.size))

    def _lookup(self, unique: int, parent: int, length: int) -> bytes:
        name = bytes(self._request[BODY : length - 1])
        if parent == ROOT and name == CHECKPOINTS_DIR:
            return _entry_reply(unique, self._view.top())
        tree = self._view if parent & VIEW else self._live
        return _entry_reply(unique, tree.lookup(parent, name))

    def _forget(self, unique: int, inode: int, length: int) -> None:
        self._live.forget(inode, wire.U64.unpack_from(self._request, BODY)[0])

    def _forget_many(self, unique: int, inode: int, length: int) -> None:
        for forgotten in wire.FORGET_ONE.iter_unpack(self._request[BODY + 8 : length]):
            self._live.forget(*forgotten)

    def _getattr(self, unique: int, inode: int, length: int) -> bytes:
        attributes, valid = (self._view if inode & VIEW else self._live).getattr(inode)
        return ATTR_REPLY.pack(ATTR_REPLY.size, 0, unique, valid, *attributes)

    def _statx(self, unique: int, inode: int, length: int) -> bytes:
        """The kernel sends this in place of GETATTR when it lacks a wanted birth time."""
        if inode & VIEW:
            return wire.statx_reply(unique, *self._view.getattr(inode), None)
        nodes = self._live.nodes
        birth = birth_time(nodes.descriptor(nodes.get(inode)))
        return wire.statx_reply(unique, *self._live.getattr(inode), birth)

    def _setattr(self, unique: int, inode: int, length: int) -> bytes:
        which, size, atime, mtime, atime_ns, mtime_ns, mode, uid, gid = wire.SETATTR.unpack_from(
            self._request, BODY
        )
        self._caller.drops_setid = bool(which & wire.SET_DROPS_SETID)
        now = time.time_ns()
        atime_ns = now if which & wire.SET_ATIME_NOW else atime * 1_000_000_000 + atime_ns
        mtime_ns = now if which & wire.SET_MTIME_NOW else mtime * 1_000_000_000 + mtime_ns
        wanted = Settings(
            size if which & wire.SET_SIZE else None,
            mode if which & wire.SET_MODE else None,
            uid if which & wire.SET_UID else -1,
            gid if which & wire.SET_GID else -1,
            atime_ns if which & wire.SET_ATIME else None,
            mtime_ns if which & wire.SET_MTIME else None,
            bool(which & wire.SET_ATIME_NOW and which & wire.SET_MTIME_NOW),
        )
        attributes, valid = (self._view if inode & VIEW else self._live).setattr(inode, wanted)
        return ATTR_REPLY.pack(ATTR_REPLY.size, 0, unique, valid, *attributes)

    def _mknod(self, unique: int, parent: int, length: int) -> bytes:
        mode, device, self._caller.umask = wire.MKNOD.unpack_from(self._request, BODY)
        name = bytes(self._request[wire.MKNOD_NAME : length - 1])
        tree = self._view if parent & VIEW else self._live
        return _entry_reply(unique, tree.mknod(parent, name, mode, device))

    def _mkdir(self, unique: int, parent: int, length: int) -> bytes:
        mode, self._caller.umask = wire.TWO_U32.unpack_from(self._request, BODY)
        name = bytes(self._request[wire.MKDIR_NAME : length - 1])
        tree = self._view if parent & VIEW else self._live
        return _entry_reply(unique, tree.mkdir(parent, name, mode))

    def _unlink(self, unique: int, parent: int, length: int) -> bytes:
        name = bytes(self._request[BODY : length - 1])
        if parent == ROOT:
            self._leaving.remove(name, is_dir=False)
        else:
            (self._view if parent & VIEW else self._live).remove(parent, name)
        return REPLY.pack(REPLY.size, 0, unique)

    def _rmdir(self, unique: int, parent: int, length: int) -> bytes:
        name = bytes(self._request[BODY : length - 1])
        refuse_in_view(parent, name)
        if parent == ROOT:
            self._leaving.remove(name, is_dir=True)
        else:
            self._live.remove(parent, name, is_dir=True)
        return REPLY.pack(REPLY.size, 0, unique)

    def _rename(
        self, unique: int, parent: int, length: int, names_at: int = BODY + 8, flags: int = 0
    ) -> bytes:
        name, new_name = bytes(self._request[names_at : length - 1]).split(b"\0")
        new_parent = wire.U64.unpack_from(self._request, BODY)[0]
        refuse_in_view(parent, name)
        refuse_in_view(new_parent, new_name)
        self._live.rename(Place(parent, name), Place(new_parent, new_name), flags)
        return REPLY.pack(REPLY.size, 0, unique)

    def _rename_with_flags(self, unique: int, parent: int, length: int) -> bytes:
        _, flags = wire.RENAME2.unpack_from(self._request, BODY)
        return self._rename(unique, parent, length, BODY + wire.RENAME2.size, flags)

    def _readdir(self, unique: int, inode: int, length: int) -> bytes:
        offset, size, _, _ = wire.IO.unpack_from(self._request, BODY)
        room, entries = min(size, _MAX_LISTING), bytearray()
        for name, found, next_offset in self._listing(inode, offset):
            entry = wire.listed(name, found, next_offset)
            if len(entries) + len(entry) > room:
                self._live.forget(wire.inode_in(found), 1)
                break
            entries += entry
        return REPLY.pack(REPLY.size + len(entries), 0, unique) + entries

    def _listing(self, inode: int, offset: int) -> Iterator[Listed]:
        tree = self._view if inode & VIEW else self._live
        if offset < 1:
            yield b".", wire.dot(inode), 1
        if offset < 2:
            yield b"..", wire.dot(tree.parent_of(inode)), 2
        if inode == ROOT and self.lists_checkpoints and offset < FIRST_OFFSET:
            yield CHECKPOINTS_DIR, self._view.top(), FIRST_OFFSET
        yield from tree.readdir(inode, offset)

    def _read(self, unique: int, inode: int, length: int) -> memoryview:
        offset, size, _, _ = wire.IO.unpack_from(self._request, BODY)
        if len(self._reply) < REPLY.size + size:
            self._reply = memoryview(bytearray(REPLY.size + size))
        tree = self._view if inode & VIEW else self._live
        count = tree.read(inode, offset, self._reply[REPLY.size : REPLY.size + size])
        REPLY.pack_into(self._reply, 0, REPLY.size + count, 0, unique)
        return self._reply[: REPLY.size + count]

    def _write(self, unique: int, inode: int, length: int) -> bytes:
        offset, _, write_flags, flags = wire.IO.unpack_from(self._request, BODY)
        data = self._request[wire.WRITE_DATA : length]
        mapped = bool(write_flags & wire.WRITE_FROM_CACHE)
        self._caller.drops_setid = bool(write_flags & wire.WRITE_DROPS_SETID)
        tree = self._view if inode & VIEW else self._live
        try:
            count = tree.write(inode, offset, data, flags, mapped)
        except OSError as error:
            if not (mapped or inode & VIEW):
                self._live.uncache_failed_write(inode, offset, error)
            raise
        return wire.SIZE_REPLY.pack(wire.SIZE_REPLY.size, 0, unique, count)

    def _getxattr(self, unique: int, inode: int, length: int) -> bytes:
        name = bytes(self._request[wire.XATTR_NAME : length - 1])
        value = None if inode & VIEW else self._live.getxattr(inode, name)
        if value is None:
            return REPLY.pack(REPLY.size, -errno.ENODATA, unique)
        return self._sized_reply(unique, value)

    def _listxattr(self, unique: int, inode: int, length: int) -> bytes:
        names = [] if inode & VIEW else self._live.listxattr(inode)
        return self._sized_reply(unique, b"".join(name + b"\0" for name in names))

    def _sized_reply(self, unique: int, value: bytes) -> bytes:
        """A caller that gives no room is asking for the size."""
        room, _ = wire.TWO_U32.unpack_from(self._request, BODY)
        if not room:
            return wire.SIZE_REPLY.pack(wire.SIZE_REPLY.size, 0, unique, len(value))
        if len(value) > room:
            return REPLY.pack(REPLY.size, -errno.ERANGE, unique)
        return REPLY.pack(REPLY.size + len(value), 0, unique) + value
