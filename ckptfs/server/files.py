"""The workspace itself: every operation goes straight to the plain files underneath.

This half reads, and writes within files. `directories.py` adds what changes directories.
"""

import contextlib
import errno
import os
import stat
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import partial

from ckptfs.model import CHECKPOINTS_DIR
from ckptfs.protocol import counters, hidden_names
from ckptfs.protocol.records import ROOT, Item, item_of
from ckptfs.server import wire
from ckptfs.server.guarding import Guarding
from ckptfs.server.listings import with_offsets
from ckptfs.server.nodes import (
    LARGE,
    READ,
    UNKNOWN_SIZE,
    WRITE,
    Keeper,
    Node,
    Nodes,
    proc_path,
    stale,
)
from ckptfs.server.open_versions import OpenVersion, OpenVersions
from ckptfs.server.parking import Parking
from ckptfs.server.request import Caller, Settings
from ckptfs.server.wire import FOREVER, Attributes, Found, attributes_of
from ckptfs.server.writers import MAPPED

_MAX_LISTINGS = 32
_UNCACHING_PATIENCE = 0.1
_SETID = stat.S_ISUID | stat.S_ISGID
_NOTHING = Settings(None, None, -1, -1, None, None, False)
"""Is done as `chown(-1, -1)`, which clears just the bits that a write does."""
_ACCESS_ACL = b"system.posix_acl_access"
Listed = tuple[bytes, Found, int]
"""A name, what it is, and the offset after it."""


class LiveFiles:
    def __init__(
        self,
        nodes: Nodes,
        versions: OpenVersions,
        guarding: Guarding,
        parking: Parking,
        caller: Caller,
        keeper: Keeper,
        shared: memoryview,
    ) -> None:
        self.nodes = nodes
        self.versions = versions
        self._guarding = guarding
        self._parking = parking
        self._caller = caller
        self._keeper = keeper
        self._shared = shared
        self._listings: dict[int, list[tuple[int, bytes]]] = {}
        self._shifted: dict[int, dict[bytes, int]] = {}
        self._truncating: dict[int, OpenVersion | None] = {}
        self._linked_in_spool: set[int] = set()

    def _found(self, parent: int, name: bytes, st: os.stat_result) -> Found:
        if self.nodes.on_overlay:
            st = self.nodes.set_apart(parent, name, st)
        inode = self.nodes.enter(parent, name, st).inode
        return attributes_of(inode, st), self.nodes.generations.get(inode, 0), FOREVER, FOREVER

    def _item(self, inode: int, descriptor: int, st: os.stat_result) -> Item:
        is_link = stat.S_ISLNK(st.st_mode)
        return item_of(inode, st, os.readlink(b"", dir_fd=descriptor) if is_link else None)

    def _after_answer(self, run: int, books: Callable[[], None]) -> None:
        """Put the work off, unless it writes a record that the next server would not know of."""
        if not run or counters.pending_intent(self._shared):
            self._caller.books = books
        else:
            books()

    def _changed_behind_mount(self, *notices: bytes) -> None:
        self._shared[counters.STALE_SEEN] += 1
        self._keeper.notify(list(notices))

    def lookup(self, parent: int, name: bytes) -> Found:
        try:
            st = os.stat(name, dir_fd=self.nodes.directory(parent), follow_symlinks=False)
        except FileNotFoundError:
            return wire.MISSING
        return self._found(parent, name, st)

    def forget(self, inode: int, count: int) -> None:
        self.nodes.forget(inode, count)
        if inode not in self.nodes.all:
            self._linked_in_spool.discard(inode)
            self._shifted.pop(inode, None)
            self.versions.dirs.forget_one(inode)

    def getattr(self, inode: int) -> tuple[Attributes, int]:
        node = self.nodes.get(inode)
        node.compare(st := os.fstat(self.nodes.descriptor(node)))
        return self._attributes(inode, st), FOREVER

    def _attributes(self, inode: int, st: os.stat_result) -> Attributes:
        links = 0 if inode in self._linked_in_spool else None
        return attributes_of(st.st_ino if inode == ROOT else inode, st, links)

    def readlink(self, inode: int) -> bytes:
        return os.readlink(b"", dir_fd=self.nodes.descriptor(self.nodes.get(inode)))

    def read(self, inode: int, offset: int, buffer: memoryview) -> int:
        return os.preadv(self.nodes.descriptor(self.nodes.get(inode), READ), (buffer,), offset)

    def _open_for_writing(self, node: Node, *, appending: bool) -> tuple[Node, int, os.stat_result]:
        """Checks the real file first: it may have been changed or replaced behind the mount."""
        try:
            descriptor = self.nodes.descriptor(node, WRITE)
            st = os.fstat(descriptor)
            if st.st_ctime_ns != node.ctime_ns and node.parent and not self.nodes.is_in_place(node):
                self.nodes.close(node.inode)
                raise stale()
        except OSError as error:
            if error.errno != errno.ESTALE or not node.parent:
                raise
            notices = (
                wire.invalidate_entry(node.parent, node.name),
                wire.invalidate_inode(node.inode),
            )
            self._changed_behind_mount(*notices)
            successor = self.nodes.now_at(node.parent, node.name) if appending else None
            if successor is None:
                raise
            # The caller opened the name from the kernel's cache, so it means the file there now.
            self._keeper.notify([wire.invalidate_inode(successor.inode)])
            return self._open_for_writing(successor, appending=False)
        node.compare(st)
        if node.ctime_ns != st.st_ctime_ns and node.ctime_ns and node.parent:
            node.ctime_ns = st.st_ctime_ns
            self._changed_behind_mount(wire.invalidate_inode(node.inode))
        if st.st_mode & _SETID and self._caller.drops_setid:
            with contextlib.suppress(PermissionError):  # Then we are not root, and writing does it.
                st = self._set_metadata(node, _NOTHING)
            self._caller.keep_books()  # The record of this change precedes that of the write.
            self._keeper.notify([wire.invalidate_attributes(node.inode)])
        return node, descriptor, st

    def write(self, inode: int, offset: int, data: memoryview, flags: int, mapped: bool) -> int:
        if self._guarding.is_on():
            self._guarding.before_change(inode, "write", mapped=mapped)
        appending = bool(flags & os.O_APPEND) and not mapped
        node = self.nodes.to_change(inode)
        node, descriptor, st = self._open_for_writing(node, appending=appending)
        knows_size = node.size != UNKNOWN_SIZE and node.inode == inode
        # A kernel that knows the size asks for another offset only with `RWF_NOAPPEND`.
        if appending and offset != st.st_size and not knows_size:
            offset = st.st_size
            self._keeper.notify([wire.invalidate_inode(inode)])
        if mapped:
            self._shared[counters.MAPPED_WRITES] += 1
        thread = MAPPED if mapped else self._caller.thread
        versions = self.versions
        version = versions.before_write(node, descriptor, st, offset, offset + len(data), thread)
        try:
            return os.pwrite(descriptor, data, offset)
        finally:
            st = os.fstat(descriptor)
            node.ctime_ns, node.size = st.st_ctime_ns, st.st_size if knows_size else UNKNOWN_SIZE
            if version:
                self._caller.books = partial(versions.wrote, version, st)

    def uncache_failed_write(self, inode: int, offset: int, failure: OSError) -> None:
        """The kernel caches a write's bytes before it asks, and may go on showing them if refused.

        The answer waits until they are gone, but not for long: the write may hold their page.
        """
        token = time.monotonic_ns()
        self._keeper.notify([wire.invalidate_inode(inode)], counters.PAGES_DROPPED, token)

        def wait() -> None:
            deadline = time.monotonic() + _UNCACHING_PATIENCE
            while self._shared[counters.PAGES_DROPPED] < token and time.monotonic() < deadline:
                time.sleep(0.001)

        with contextlib.suppress(OSError):
            if offset < os.fstat(self.nodes.descriptor(self.nodes.get(inode))).st_size:
                self._parking.fail_after(wait, failure)

    def setattr(self, inode: int, wanted: Settings) -> tuple[Attributes, int]:
        if self._guarding.is_on() and inode not in self._truncating:
            self._guarding.before_change(inode, "change" if wanted.size is None else "write")
        node = self.nodes.to_change(inode)
        if wanted.size is not None:
            st = self._truncate(node, wanted.size)
            node.size = st.st_size if node.inode == inode else UNKNOWN_SIZE
            if wanted.mode is None and wanted.uid == wanted.gid == -1:
                return self._attributes(inode, st), FOREVER
            # Truncating has just set the times to now.
            wanted = wanted._replace(atime_ns=None, mtime_ns=None, now=False)
        return self._attributes(inode, self._set_metadata(node, wanted)), FOREVER

    def _truncate(self, node: Node, size: int) -> os.stat_result:
        versions, inode = self.versions, node.inode
        if inode not in self._truncating:
            _, descriptor, st = self._open_for_writing(node, appending=False)
            version = versions.before_truncate(node, descriptor, st, size, self._caller.thread)
            if st.st_size - size > LARGE:
                # Nothing may seal the version while a thread is changing it.
                self._truncating[inode] = versions.open.pop(inode, None)
                self._parking.drop_result()
        descriptor = self.nodes.descriptor(node, WRITE)
        if inode in self._truncating:
            if self._parking.has_result and (version := self._truncating.pop(inode)):
                versions.open[inode] = version
            self._parking.in_thread(lambda own: os.ftruncate(own, size), descriptor)
        elif size or st.st_blocks or st.st_size or st.st_atime_ns != st.st_mtime_ns:
            os.ftruncate(descriptor, size)
        else:
            # Only the times of a new, empty file change. Once truncated, ext4 would write it to
            # the disk as it is closed, which protects old bytes that this one never had.
            os.utime(descriptor)
        st = os.fstat(descriptor)
        node.ctime_ns = st.st_ctime_ns
        if version:
            versions.wrote(version, st)
        return st

    def _set_metadata(self, node: Node, wanted: Settings) -> os.stat_result:
        descriptor = self.nodes.descriptor(node)
        target = descriptor if self.nodes.is_open(node.inode) else proc_path(descriptor)
        _, mode, uid, gid, atime, mtime, now = wanted
        before = os.fstat(descriptor)
        run = self.versions.before_attributes(node, before, self._caller.thread)
        try:
            has_times = atime is not None or mtime is not None
            if uid != -1 or gid != -1 or (mode is None and not has_times):
                os.chown(target, uid, gid)
            if mode is not None:
                os.chmod(target, mode & 0o7777)
            if now:
                os.utime(target)
            elif has_times:
                atime = before.st_atime_ns if atime is None else atime
                os.utime(target, ns=(atime, before.st_mtime_ns if mtime is None else mtime))
        finally:
            after = self._metadata_changed(node, descriptor, before, run)
        return after

    def _metadata_changed(
        self, node: Node, descriptor: int, before: os.stat_result, run: int | None
    ) -> os.stat_result:
        after = os.fstat(descriptor)
        self._own_change(node, before, after)
        if version := self.versions.open.get(node.inode):
            self.versions.restamp(version, after)
        elif run is not None:
            item = self._item(node.inode, descriptor, before)
            self._after_answer(run, partial(self.versions.changed, node, item, after, run))
        return after

    def _own_change(self, node: Node, before: os.stat_result, after: os.stat_result) -> None:
        if node.ctime_ns == before.st_ctime_ns:
            node.ctime_ns = after.st_ctime_ns

    def fsync(self, inode: int, data_only: bool) -> None:
        descriptor = self.nodes.descriptor(self.nodes.get(inode), READ)
        self._parking.in_thread(os.fdatasync if data_only else os.fsync, descriptor)

    def fsyncdir(self, inode: int) -> None:
        self._parking.in_thread(_sync_directory, self.nodes.directory(inode))

    def statfs(self) -> os.statvfs_result:
        return os.statvfs(self.nodes.root)

    def readdir(self, inode: int, offset: int) -> Iterator[Listed]:
        """Each entry counts as a lookup; the caller must `forget` one that it cannot deliver."""
        directory = self.nodes.directory(inode)
        listing = self._listings.pop(inode, None)
        if listing is None or offset == 0:
            names = os.listdir(os.fsencode(proc_path(directory)))
            if inode == ROOT and CHECKPOINTS_DIR in names:
                names.remove(CHECKPOINTS_DIR)
            if self.nodes.hides_open_files:
                names = hidden_names.without(names)
            shifted = self._shifted.pop(inode, {})
            listing = with_offsets(names, shifted)
            if shifted:
                self._shifted[inode] = shifted
        start = bisect_right(listing, (offset + 1,))
        if start < len(listing):
            self._listings[inode] = listing
            if len(self._listings) > _MAX_LISTINGS:
                del self._listings[next(iter(self._listings))]
        previous = None
        for index in range(start, len(listing)):
            position, name = listing[index]
            try:
                st = os.stat(name, dir_fd=directory, follow_symlinks=False)
            except FileNotFoundError:
                continue
            found = self._found(inode, name, st)
            node = self.nodes.all[wire.inode_in(found)]
            if previous:
                previous.next_listed = node.inode
            previous = node
            yield name, found, position

    def parent_of(self, inode: int) -> int:
        return self.nodes.get(inode).parent or ROOT

    def _xattr_target(self, inode: int) -> int | str:
        node = self.nodes.get(inode)
        descriptor = self.nodes.descriptor(node)
        return descriptor if self.nodes.is_open(node.inode) else proc_path(descriptor)

    def getxattr(self, inode: int, name: bytes) -> bytes | None:
        target = self._xattr_target(inode)
        try:
            return os.getxattr(target, name)
        except OSError as error:
            # Where there are no ACLs, any other answer would make the kernel deny all access.
            lacks_acls = error.errno == errno.ENOTSUP and name.startswith(b"system.posix_acl_")
            if error.errno == errno.ENODATA or lacks_acls:
                return None
            raise

    def listxattr(self, inode: int) -> list[bytes]:
        return [os.fsencode(name) for name in os.listxattr(self._xattr_target(inode))]

    def setxattr(self, inode: int, name: bytes, value: bytes | None) -> None:
        """A value of None removes the attribute. An ACL is one too, and can change the mode."""
        if self._guarding.is_on():
            self._guarding.before_change(inode, "change")
        node = self.nodes.to_change(inode)
        descriptor = self.nodes.descriptor(node)
        before = os.fstat(descriptor)
        run = self.versions.before_attributes(node, before, self._caller.thread)
        if value is None:
            os.removexattr(proc_path(descriptor), name)
        else:
            os.setxattr(proc_path(descriptor), name, value)
            if name == _ACCESS_ACL and before.st_mode & stat.S_ISGID and self._is_outsider(before):
                mode = stat.S_IMODE(os.fstat(descriptor).st_mode)
                os.chmod(proc_path(descriptor), mode & ~stat.S_ISGID)
        self._metadata_changed(node, descriptor, before, run)

    def _is_outsider(self, st: os.stat_result) -> bool:
        """Whether we act for another user, who may not be in this file's group."""
        return self._caller.uid not in (0, os.geteuid()) and self._caller.gid != st.st_gid


def _sync_directory(path_descriptor: int) -> None:
    descriptor = os.open(proc_path(path_descriptor), os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
