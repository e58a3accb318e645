"""The files that the kernel knows, and how to reach each one underneath the mount.

The kernel never tells the server of an open or a close, so descriptors are only a cache. A file
that loses its last known name is pinned instead, until the kernel forgets it.
"""

import contextlib
import errno
import os
import stat
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol, TypeVar

from ckptfs.model import Run
from ckptfs.protocol import hidden_names
from ckptfs.protocol.process import spare_descriptors
from ckptfs.protocol.records import INODE_LIMIT, ROOT, inode_of
from ckptfs.server import overlay, wire

PATH, READ, WRITE = range(3)
_OPEN_FLAGS = (os.O_PATH, os.O_RDONLY | os.O_NONBLOCK, os.O_RDWR | os.O_NONBLOCK)
LARGE = 16 * 1024**2
"""Flushing or dropping this many cached bytes would hold up other requests."""
UNKNOWN_SIZE = -1
_MAX_CACHED = 256
_MIN_CACHED = 16
_LOOK_AHEAD = 15
Result = TypeVar("Result")


class Keeper(Protocol):
    """What outlives a server, and does what would deadlock on the serving thread."""

    def pin(self, inode: int, descriptor: int) -> None: ...

    def unpin(self, inode: int) -> None: ...

    def flush(self) -> None:
        """Send what `unpin` has put off."""

    def notify(self, notices: list[bytes], slot: int = 0, token: int = 0) -> None:
        """Have these written to the kernel, and then `token` to that shared counter."""


class Node:
    __slots__ = (
        "ctime_ns",
        "inode",
        "is_inherited",
        "lookups",
        "name",
        "next_listed",
        "parent",
        "size",
        "successor",
        "writer",
    )

    def __init__(self, inode: int, parent: int, name: bytes, ctime_ns: int) -> None:
        self.inode = inode
        self.parent = parent
        self.name = name
        self.lookups = 0
        self.next_listed = 0
        """This inode followed it when its folder was last listed."""
        self.is_inherited = False
        """A dead server may have given the kernel lookups of it, which this one has not counted."""
        self.ctime_ns = ctime_ns
        """The real file's ctime as of which the kernel's caches are right, or 0."""
        self.size = UNKNOWN_SIZE
        """The size that the kernel is sure to have, if nothing behind the mount has changed it."""
        self.successor: Node | None = None
        """The copy that overlayfs has made of it, under another inode number."""
        self.writer: tuple[Run, int] | None = None
        """The command and the thread that last wrote the file, other than through a memory map."""

    def compare(self, st: os.stat_result) -> None:
        if st.st_size != self.size or st.st_ctime_ns != self.ctime_ns:
            self.size = UNKNOWN_SIZE


def stale() -> OSError:
    """Makes the kernel look the path up afresh, if the caller gave one."""
    return OSError(errno.ESTALE, "changed behind the mount")


def proc_path(descriptor: int) -> str:
    return f"/proc/self/fd/{descriptor}"


class Nodes:
    def __init__(self, root: int, keeper: Keeper) -> None:
        self.root = root
        self.device = os.fstat(root).st_dev
        self.all = {ROOT: Node(ROOT, 0, b"", os.fstat(root).st_ctime_ns)}
        self.other_names: dict[int, list[tuple[int, bytes]]] = {}
        self.generations: dict[int, int] = {}
        self.on_folder_found_elsewhere: Callable[[], None] = lambda: None
        self._keeper = keeper
        self._open: dict[int, tuple[int, int]] = {}
        """Descriptor and access by inode, least recently used first."""
        self._pins: dict[int, tuple[int, int]] = {}
        self._spare = spare_descriptors()
        self.on_overlay = overlay.is_beneath(root)
        self.hides_open_files = hidden_names.are_made_beneath(root)

    def get(self, inode: int) -> Node:
        try:
            node = self.all[inode]
        except KeyError:
            raise stale() from None
        return node.successor or node

    def to_change(self, inode: int) -> Node:
        """Return the node to change: its copy, if overlayfs would split this hard link off."""
        node = self.get(inode)
        if self.on_overlay:
            if node.parent and overlay.may_split(os.fstat(self.descriptor(node))):
                self._follow_copy(node)
                node = self.get(inode)
            if node.inode != inode:
                self._keeper.notify([wire.invalidate_inode(node.inode)])
        return node

    def _follow_copy(self, node: Node) -> None:
        if self.stat_at(node, node.parent, node.name):
            st = overlay.copy_up(self.directory(node.parent), node.name)
            if self.inode_of(st) != node.inode:
                self.close(node.inode)
                self._keeper.notify([wire.invalidate_entry(*place) for place in self.names(node)])
                if self.other_names.pop(node.inode, None):
                    raise stale()  # A dead server knew which of the names was meant.
                node.successor = self.enter(node.parent, node.name, st)

    def set_apart(self, parent: int, name: bytes, st: os.stat_result) -> os.stat_result:
        """A write names only its node, so hard links that it would split must not share one."""
        node = self.all.get(self.inode_of(st)) if overlay.may_split(st) else None
        if node and (parent, name) not in self.names(node):
            return overlay.copy_up(self.directory(parent), name)
        return st

    def inode_of(self, st: os.stat_result) -> int:
        if st.st_dev == self.device and st.st_ino < INODE_LIMIT:
            return st.st_ino
        return inode_of(st, self.device)

    def enter(self, parent: int, name: bytes, st: os.stat_result) -> Node:
        """Count one more lookup of what is at this name."""
        inode = self.inode_of(st)
        node = self.all.get(inode)
        if node is None:
            node = self.all[inode] = Node(inode, parent, name, st.st_ctime_ns)
            node.size = st.st_size
        elif node.name != name or node.parent != parent:
            self._found_elsewhere(node, (parent, name), st)
        node.compare(st)
        node.lookups += 1
        return node

    def now_at(self, parent: int, name: bytes) -> Node | None:
        """The regular file at a name, though the kernel has not looked it up."""
        with contextlib.suppress(FileNotFoundError):
            st = os.stat(name, dir_fd=self.directory(parent), follow_symlinks=False)
            if stat.S_ISREG(st.st_mode):
                node = self.enter(parent, name, st)
                node.lookups, node.size = node.lookups - 1, UNKNOWN_SIZE
                return node
        return None

    def _found_elsewhere(self, node: Node, place: tuple[int, bytes], st: os.stat_result) -> None:
        inode = node.inode
        if inode in self._pins:
            self._unpin(inode)
        elif node.parent and st.st_nlink > 1 and not stat.S_ISDIR(st.st_mode):
            if place not in self.other_names.setdefault(inode, []):
                self.other_names[inode].append(place)
            return
        elif inode not in self._open and not stat.S_ISDIR(st.st_mode):
            # Renamed behind the mount, or a new file with a reused number: there is no telling.
            # A new generation makes descriptors of the old one fail instead of reaching it.
            self.renew(node, st)
        node.parent, node.name = place
        if stat.S_ISDIR(st.st_mode):
            self.on_folder_found_elsewhere()

    def renew(self, node: Node, st: os.stat_result) -> None:
        self.generations[node.inode] = self.generations.get(node.inode, 0) + 1
        node.ctime_ns, node.size = st.st_ctime_ns, UNKNOWN_SIZE

    def forget(self, inode: int, count: int) -> None:
        node = self.all.get(inode)
        if node is not None and inode != ROOT:
            node.lookups = max(node.lookups - count, 0)
            if node.is_inherited and node.parent:
                # A FORGET of the uncounted lookups may come after a new one that the kernel holds.
                self.close(inode)
            elif not node.lookups:
                del self.all[inode]
                self.other_names.pop(inode, None)
                self.generations.pop(inode, None)
                self._unpin(inode)
                self.close(inode)
                if node.successor:
                    self.forget(node.successor.inode, 1)

    def listed_after(self, node: Node) -> Iterator[int]:
        """Whoever deletes a tree goes through each folder as it was listed."""
        for _ in range(_LOOK_AHEAD):
            if (following := self.all.get(node.next_listed)) is None:
                return
            yield (node := following).inode

    def names(self, node: Node) -> list[tuple[int, bytes]]:
        return [(node.parent, node.name), *self.other_names.get(node.inode, ())]

    def stat_at(self, node: Node, parent: int, name: bytes) -> os.stat_result | None:
        """Return what is at a name, or None if that name no longer leads to the node."""
        with contextlib.suppress(OSError):
            directory = self.directory(parent)
            st = _searching(directory, partial(os.lstat, name, dir_fd=directory))
            return st if self.inode_of(st) == node.inode else None
        return None

    def is_in_place(self, node: Node) -> bool:
        return any(self.stat_at(node, *place) for place in self.names(node))

    def rename(self, inode: int, old: tuple[int, bytes], new: tuple[int, bytes]) -> None:
        if node := self.all.get(inode):
            others = self.other_names.get(inode, [])
            if old in others:
                others[others.index(old)] = new
            else:
                node.parent, node.name = new

    def before_losing_name(self, node: Node, descriptor: int) -> None:
        """The keeper gets its copy first, so no crash can let the inode number be reused."""
        if not self.other_names.get(node.inode) and self._can_pin:
            self._keeper.pin(node.inode, descriptor)

    @property
    def _can_pin(self) -> bool:
        """Past the limit, a deleted file fails those who have it open, rather than everyone."""
        return len(self._pins) < self._spare - _MIN_CACHED

    def kept_name(self, node: Node) -> None:
        if not self.other_names.get(node.inode):
            self._keeper.unpin(node.inode)

    def lost_name(self, node: Node, place: tuple[int, bytes]) -> None:
        others = self.other_names.get(node.inode)
        if not others:
            node.parent, node.name = 0, b""
            if self._can_pin:
                self._pins[node.inode] = self._open.pop(node.inode)
            self.close(node.inode)
        elif place in others:
            others.remove(place)
        else:
            node.parent, node.name = others.pop()
        if self.hides_open_files:
            self.close(node.inode)  # A hard link may have been opened by the name that it lost.
        if not others:
            self.other_names.pop(node.inode, None)

    def adopt_pins(self, pins: dict[int, int]) -> None:
        """Take over the keeper's pins.

        Call `rediscover` first, to show which files have no name.
        """
        for inode, descriptor in pins.items():
            if inode in self.all:
                os.close(descriptor)
                self._keeper.unpin(inode)
            else:
                self.all[inode] = Node(inode, 0, b"", 0)
                self._pins[inode] = (descriptor, PATH)

    def _unpin(self, inode: int) -> None:
        if pin := self._pins.pop(inode, None):
            _close(*pin)
            self._keeper.unpin(inode)
            if self.hides_open_files:
                self._keeper.flush()  # Its folder cannot be removed until the keeper lets go too.

    def directory(self, inode: int) -> int:
        if inode == ROOT:
            return self.root
        if cached := self._open.pop(inode, None):
            self._open[inode] = cached
            return cached[0]
        closed = [self.get(inode)]
        while (parent := closed[-1].parent) > ROOT and parent not in self._open:
            closed.append(self.get(parent))
            if len(closed) > len(self.all):
                raise stale()
        for node in reversed(closed):
            descriptor = self.descriptor(node)
        return descriptor

    def descriptor(self, node: Node, access: int = PATH) -> int:
        """Valid until the request ends."""
        inode = node.inode
        if cached := self._open.pop(inode, None):
            self._open[inode] = cached
            table = self._open
        elif cached := self._pins.get(inode):
            table = self._pins
        elif inode == ROOT:
            return self.root
        else:
            cached, table = self._open_by_name(node, access), self._open
        if cached[1] < access:
            better = _reopen(cached[0], access)
            os.close(cached[0])
            cached = table[inode] = (better, access)
        return cached[0]

    def is_open(self, inode: int) -> bool:
        """Whether `descriptor` would give more than a path."""
        cached = self._open.get(inode) or self._pins.get(inode)
        return cached is not None and cached[1] > PATH

    def _open_by_name(self, node: Node, access: int) -> tuple[int, int]:
        for parent, name in self.names(node):
            try:
                directory = self.directory(parent)
                opened = _searching(directory, partial(_open_in, directory, name, access))
            except OSError as error:
                if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ESTALE):
                    continue
                raise
            if self.inode_of(os.fstat(opened[0])) == node.inode:
                self.cache(node.inode, *opened)
                return opened
            os.close(opened[0])
        raise stale()

    def cache(self, inode: int, descriptor: int, access: int) -> None:
        self.close(inode)
        self._open[inode] = (descriptor, access)
        while len(self._open) > max(_MIN_CACHED, min(_MAX_CACHED, self._spare - len(self._pins))):
            self.close(next(iter(self._open)))

    def close(self, inode: int) -> None:
        if cached := self._open.pop(inode, None):
            _close(*cached)

    def close_files(self) -> None:
        """An idle server keeps no file busy, and no deleted one on the disk."""
        for inode in [inode for inode, (_, access) in self._open.items() if access > PATH]:
            self.close(inode)

    def rediscover(self) -> None:
        """After a crash: the kernel may ask about any inode, so learn where all of them are."""
        directories = [ROOT]
        for parent in directories:
            with contextlib.suppress(OSError):
                directory = self.directory(parent)
                for name in os.listdir(os.fsencode(proc_path(directory))):
                    # A listing's own numbers are wrong for mount points, and on overlayfs.
                    try:
                        st = os.stat(name, dir_fd=directory, follow_symlinks=False)
                    except OSError:
                        continue
                    inode, is_dir = self.inode_of(st), stat.S_ISDIR(st.st_mode)
                    if inode not in self.all:
                        node = self.all[inode] = Node(inode, parent, name, 0)
                        node.is_inherited = True
                        if is_dir:
                            directories.append(inode)
                    elif not is_dir:
                        self.other_names.setdefault(inode, []).append((parent, name))


def _open_in(directory: int, name: bytes, access: int) -> tuple[int, int]:
    try:
        return os.open(name, _OPEN_FLAGS[access] | os.O_NOFOLLOW, dir_fd=directory), access
    except OSError:
        return os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=directory), PATH


def _searching(directory: int, look: Callable[[], Result]) -> Result:
    return _despite_mode(directory, stat.S_IXUSR, look)


def _despite_mode(descriptor: int, bits: int, attempt: Callable[[], Result]) -> Result:
    """The kernel checked the caller when it opened the file; a mode may have changed since."""
    try:
        return attempt()
    except PermissionError:
        path, mode = proc_path(descriptor), stat.S_IMODE(os.fstat(descriptor).st_mode)
        os.chmod(path, mode | bits)
        try:
            return attempt()
        finally:
            os.chmod(path, mode)


def _close(descriptor: int, access: int) -> None:
    # ext4 starts writing a rewritten file to the disk as it is closed.
    if access == WRITE and os.fstat(descriptor).st_size > LARGE:
        threading.Thread(target=os.close, args=[descriptor]).start()
    else:
        os.close(descriptor)


def _reopen(descriptor: int, access: int) -> int:
    reopen = partial(os.open, proc_path(descriptor), _OPEN_FLAGS[access])
    return _despite_mode(descriptor, stat.S_IRUSR | stat.S_IWUSR, reopen)
