"""The live tree's operations on directories: making, linking, renaming and removing names."""

import contextlib
import ctypes
import errno
import os
import stat
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

from ckptfs.protocol import hidden_names
from ckptfs.protocol.records import AtName, Item, Linked, Made, Moved, Place, Removed, item_of
from ckptfs.server import wire
from ckptfs.server.files import LiveFiles
from ckptfs.server.nodes import LARGE, PATH, READ, WRITE, Node, proc_path, stale
from ckptfs.server.wire import Found

RENAME_NOREPLACE, RENAME_EXCHANGE = 1, 2
_CREATE = os.O_RDWR | os.O_CREAT | os.O_EXCL
_CLOSING_PATIENCE = 2.0
_UNSEEN = Item(0, 0, 0, 0, 0, 0)
Result = TypeVar("Result")
_SERVER_IDS = (os.geteuid(), os.getegid())
_libc = ctypes.CDLL(None, use_errno=True)


class _Named(NamedTuple):
    node: Node
    descriptor: int
    st: os.stat_result


def _start_writing_back(descriptor: int) -> None:
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def _wait_for_hidden_files(folder: int) -> None:
    """They go once they are closed. One that outlasts the wait may be left from a crash."""
    path, deadline = os.fsencode(proc_path(folder)), time.monotonic() + _CLOSING_PATIENCE
    with contextlib.suppress(OSError):
        while (names := os.listdir(path)) and not hidden_names.without(names):
            if time.monotonic() > deadline:
                for name in names:
                    os.unlink(name, dir_fd=folder)
                return
            time.sleep(0.002)


class LiveTree(LiveFiles):
    def mknod(self, parent: int, name: bytes, mode: int, device: int) -> Found:
        """Make a node. The kernel falls back to this for `open(O_CREAT)`, and sends no release."""
        place = Place(parent, name)
        if stat.S_ISREG(mode):
            return self._make(place, mode, lambda at: os.open(name, _CREATE, mode, dir_fd=at))
        return self._make(place, mode, lambda at: os.mknod(name, mode, device, dir_fd=at))

    def mkdir(self, parent: int, name: bytes, mode: int) -> Found:
        place = Place(parent, name)
        return self._make(place, stat.S_IFDIR, lambda at: os.mkdir(name, mode & 0o7777, dir_fd=at))

    def symlink(self, parent: int, name: bytes, target: bytes) -> Found:
        place = Place(parent, name)
        return self._make(place, stat.S_IFLNK, lambda at: os.symlink(target, name, dir_fd=at))

    def _make(self, place: Place, mode: int, create: Callable[[int], int | None]) -> Found:
        is_unguarded = self._guarding.is_on() and self._guarding.before_making(place, mode)
        caller, (parent, name) = self._caller, place
        run = self.versions.paced_run_of(caller.thread) if self.versions.dirs.watches(parent) else 0
        self.versions.around_index_lock(name, run, caller.thread)
        directory = self.nodes.directory(parent)
        own_umask = os.umask(caller.umask)  # Not applied to the mode: a default ACL overrides it.
        try:
            intent = Made(time.time_ns(), run, parent, name, _UNSEEN)
            descriptor, access = self._do(intent, lambda: create(directory)), WRITE
        except FileExistsError:
            raise self._name_is_stale(parent, name) from None
        finally:
            os.umask(own_umask)
        if descriptor is None:
            descriptor, access = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=directory), PATH
        if (caller.uid, caller.gid) != _SERVER_IDS:
            self._give_to_caller(directory, descriptor)
        st = os.fstat(descriptor)
        inode = self.nodes.inode_of(st)
        if reused := self.nodes.all.get(inode):
            self.nodes.renew(reused, st)
            self.nodes.other_names.pop(inode, None)
            reused.parent, reused.name = parent, name
        if is_unguarded:
            self._guarding.made_unguarded(inode)

        def books() -> None:
            self.nodes.cache(inode, descriptor, access)
            self.versions.made(place, self._item(inode, descriptor, st), st, run, caller.thread)

        self._after_answer(run, books)
        return self._found(parent, name, st)

    def _do(self, record: AtName, operation: Callable[[], Result]) -> Result:
        """Change names. Should the server die before it has recorded that, the next one will."""
        if record.run:
            self.versions.undo_log.intend(record)
        try:
            return operation()
        except OSError:
            self.versions.undo_log.give_up()
            raise

    def _give_to_caller(self, directory: int, descriptor: int) -> None:
        inherits_group = os.fstat(directory).st_mode & stat.S_ISGID
        mode = os.fstat(descriptor).st_mode
        # Only a server run by root can give files away.
        with contextlib.suppress(PermissionError):
            path = proc_path(descriptor)
            os.chown(path, self._caller.uid, -1 if inherits_group else self._caller.gid)
            if mode & (stat.S_ISUID | stat.S_ISGID):
                os.chmod(path, stat.S_IMODE(mode))

    def _name_is_stale(self, parent: int, name: bytes) -> OSError:
        self._changed_behind_mount(
            wire.invalidate_entry(parent, name), wire.invalidate_inode(parent)
        )
        return stale()

    def _named(self, parent: int, name: bytes) -> _Named | None:
        nodes = self.nodes
        try:
            st = os.lstat(name, dir_fd=nodes.directory(parent))
        except FileNotFoundError:
            return None
        node = nodes.all.get(nodes.inode_of(st))
        if node is None or (parent, name) not in nodes.names(node):
            raise self._name_is_stale(parent, name)
        return _Named(node, nodes.descriptor(node), st)

    def item_at(self, parent: int, name: bytes) -> Item | None:
        with contextlib.suppress(OSError):
            if named := self._named(parent, name):
                return self._item(named.node.inode, named.descriptor, named.st)
        return None

    def _existing(self, parent: int, name: bytes) -> _Named:
        if (named := self._named(parent, name)) is None:
            raise self._name_is_stale(parent, name)
        return named

    def link(self, inode: int, parent: int, name: bytes) -> Found:
        if self._guarding.is_on():
            self._guarding.before_link(inode, Place(parent, name))
        node, versions = self.nodes.to_change(inode), self.versions
        inode = node.inode
        descriptor = self.nodes.descriptor(node)
        before = os.fstat(descriptor)
        if not node.parent and (before.st_nlink == 0 or inode in self._linked_in_spool):
            raise OSError(errno.ENOENT, "the file has no name left")
        watched = versions.dirs.watches(parent) or versions.dirs.watches_file(node, before)
        run = versions.paced_run_of(self._caller.thread) if watched else 0
        versions.end_version(inode)
        if watched and self.nodes.on_overlay and node.parent:
            # The recorder may know the old name by its inode number from before a copy-up.
            versions.changed(node, self._item(inode, descriptor, before), before, run)
        item = self._item(inode, descriptor, before)
        record = Linked(time.time_ns(), run, parent, name, item, item)
        directory = self.nodes.directory(parent)
        try:
            self._do(record, lambda: os.link(proc_path(descriptor), name, dst_dir_fd=directory))
        except FileExistsError:
            raise self._name_is_stale(parent, name) from None
        # libfuse has a node for each name, and the old one's count of links is out of date.
        is_outdated = self.nodes.hides_open_files
        after = os.lstat(name, dir_fd=directory) if is_outdated else os.fstat(descriptor)
        self._own_change(node, before, after)
        if watched:
            record.item = item_of(inode, after, item.target)
            self._after_answer(run, partial(versions.linked, record))
        return self._found(parent, name, after)

    def _before_removal(self, place: Place, named: _Named) -> Item:
        """Hand over whatever is about to be destroyed, and describe it."""
        node, descriptor, st = named
        item = self._item(node.inode, descriptor, st)
        if self.nodes.hides_open_files:
            self._before_hiding(named)
        if stat.S_ISREG(st.st_mode) and self.versions.dirs.watches_removal(*place, node.inode):
            readable = partial(self.nodes.descriptor, node, READ)
            likely_next = partial(self.nodes.listed_after, node)
            item = self.versions.before_removal(place, item, st, readable, likely_next)
            if item.links > st.st_nlink:
                self._linked_in_spool.add(node.inode)
        else:
            self.versions.end_version(node.inode)
        return item

    def _before_hiding(self, named: _Named) -> None:
        if stat.S_ISDIR(named.st.st_mode):
            self._parking.prepare(_wait_for_hidden_files, named.descriptor)
        elif stat.S_ISREG(named.st.st_mode):
            # A program may have it open, and once it is deleted there it cannot be opened again.
            with contextlib.suppress(OSError):
                self.nodes.descriptor(
                    named.node, WRITE if named.st.st_mode & stat.S_IWUSR else READ
                )

    def _take_name(self, node: Node, place: Place, take: Callable[[], None]) -> None:
        nodes = self.nodes
        nodes.before_losing_name(node, nodes.descriptor(node))
        try:
            take()
        except OSError:
            nodes.kept_name(node)
            self._linked_in_spool.discard(node.inode)
            raise
        nodes.lost_name(node, place)
        if node.parent:
            node.ctime_ns = os.fstat(nodes.descriptor(node)).st_ctime_ns

    def remove(self, parent: int, name: bytes, *, is_dir: bool = False) -> None:
        versions, place, thread = self.versions, Place(parent, name), self._caller.thread
        named = self._existing(parent, name)
        if self._guarding.is_on():
            self._guarding.before_removal(place, named.node.inode, named.st)
        run = versions.paced_run_of(thread) if versions.dirs.watches_removal(parent) else 0
        if run:
            versions.writers.before_removal(thread)
            versions.around_index_lock(name, run, thread)
        versions.dirs.before_losing_name(place)
        item = self._before_removal(place, named)
        remove = partial(os.rmdir if is_dir else os.unlink, dir_fd=self.nodes.directory(parent))
        record = Removed(time.time_ns(), run, parent, name, item)
        self._do(record, lambda: self._take_name(named.node, place, lambda: remove(name)))
        self._after_answer(run, partial(self._removed, record, named.node))

    def _removed(self, record: Removed, node: Node) -> None:
        if record.run:
            self.versions.named(record)
        if following := self.nodes.all.get(node.next_listed):
            try:  # noqa: SIM105
                self.nodes.descriptor(following)
            except OSError:
                pass

    def rename(self, old: Place, new: Place, flags: int) -> None:
        if flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE):
            raise OSError(errno.EINVAL, "unsupported rename flag")
        nodes, versions = self.nodes, self.versions
        exchange = bool(flags & RENAME_EXCHANGE)
        for place in ((old, new) if exchange else (old,)) if nodes.on_overlay else ():
            nodes.to_change(self._existing(*place).node.inode)
        source = self._existing(*old)
        target = self._existing(*new) if exchange else self._named(*new)
        moving = [source, target] if target and exchange else [source]
        folders = [named.node.inode for named in moving if stat.S_ISDIR(named.st.st_mode)]
        if self._guarding.is_on():
            ends = zip(moving, (old, new), (new, old), strict=False)
            moves = [(start, end, named.node.inode in folders) for named, start, end in ends]
            self._guarding.before_rename(moves, replaces=target is not None)
        watched = versions.dirs.before_move(old, new, holds_folder=bool(folders))
        run = versions.paced_run_of(self._caller.thread) if watched else 0
        if watched and target and not exchange:
            versions.writers.before_removal(self._caller.thread)
        if target and flags & RENAME_NOREPLACE:
            raise self._name_is_stale(*new)
        if target and target.node is source.node:
            return
        inode = source.node.inode
        if target and source.st.st_size > LARGE and nodes.is_open(inode):
            # ext4 does this inside a rename that replaces a file.
            self._parking.prepare(_start_writing_back, source.descriptor)
        versions.around_index_lock(old.name, run, self._caller.thread)
        for folder in folders:
            versions.end_versions_below(folder)
        versions.end_version(inode)
        item = self._item(inode, source.descriptor, source.st)
        old_directory, new_directory = nodes.directory(old.parent), nodes.directory(new.parent)

        replaced = None
        if target and exchange:
            versions.end_version(target.node.inode)
            replaced = self._item(target.node.inode, target.descriptor, target.st)
        elif target:
            replaced = self._before_removal(new, target)
        record = Moved(time.time_ns(), run, *old, item, *new, item, replaced, exchange)

        def move() -> None:
            if not flags:
                os.rename(old.name, new.name, src_dir_fd=old_directory, dst_dir_fd=new_directory)
            elif _libc.renameat2(old_directory, old.name, new_directory, new.name, flags):
                raise OSError(ctypes.get_errno(), "renameat2 failed")

        if target and not exchange:
            self._do(record, lambda: self._take_name(target.node, new, move))
        else:
            self._do(record, move)
        if target and exchange:
            nodes.rename(target.node.inode, new, old)
            self._own_change(target.node, target.st, os.fstat(target.descriptor))
        nodes.rename(inode, old, new)
        st = os.fstat(source.descriptor)
        self._own_change(source.node, source.st, st)
        if watched:
            record.after = item_of(inode, st, item.target)
            self._after_answer(run, partial(versions.moved, record))
        elif folders:
            versions.dirs.forget()
