"""Reading and changing a folder by relative paths, without ever following a symbolic link."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO, Self

from ckptfs.model import Entry
from ckptfs.store.content import hash_of
from ckptfs.store.contents import Contents

_DIRECTORY = os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_DEFAULT_ACL = "system.posix_acl_default"
_BLOCK = 1 << 20
_PAGE = 4096
_HOLE = bytes(_PAGE)


def _write_sparsely(file: BinaryIO, blocks: Iterable[bytes]) -> None:
    """The store does not know where a file had holes, so each page of zeros becomes one."""
    end = written = 0

    def write(data: bytes, offset: int) -> int:
        if offset != written:
            file.seek(offset)
        return offset + file.write(data)

    for block in blocks:
        start, end = end, end + len(block)
        if _HOLE not in block:
            written = write(block, start)
        elif block != bytes(len(block)):
            for at in range(-(start % _PAGE), len(block), _PAGE):
                if not _HOLE.startswith(page := block[max(at, 0) : at + _PAGE]):
                    written = write(page, start + max(at, 0))
    if written != end:
        file.truncate(end)


def _descend(start: int, names: list[bytes]) -> int:
    """A new descriptor of the folder that the names lead to."""
    directory = os.dup(start)
    for name in names:
        outer = directory
        try:
            directory = os.open(name, _DIRECTORY, dir_fd=outer)
        finally:
            os.close(outer)
    return directory


class Folder:
    def __init__(self, path: str) -> None:
        self.path = path
        self._root = os.open(path, os.O_PATH | os.O_DIRECTORY)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self._root)

    @contextmanager
    def at(self, path: bytes) -> Iterator[tuple[int, bytes]]:
        """A descriptor of the path's parent, and its last name."""
        *parents, name = path.split(b"/")
        directory = _descend(self._root, parents)
        try:
            yield directory, name
        finally:
            os.close(directory)

    def stat(self, path: bytes) -> os.stat_result | None:
        try:
            with self.at(path) as (directory, name):
                return os.lstat(name, dir_fd=directory)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def open(self, path: bytes) -> int:
        with self.at(path) as (directory, name):
            return os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=directory)

    def names(self, path: bytes) -> list[bytes]:
        descriptor = self.open(path)
        try:
            return [os.fsencode(name) for name in os.listdir(descriptor)]
        finally:
            os.close(descriptor)

    def may_change(self, path: bytes) -> bool:
        with self.at(path) as (directory, name):
            return os.access(name, os.W_OK | os.X_OK, dir_fd=directory)

    def inherited(self, path: bytes) -> tuple[int | None, bytes | None]:
        """The group and the default ACL that a path's parent would pass on to it."""
        with self.at(path) as (directory, _):
            found, parent = os.fstat(directory), f"/proc/self/fd/{directory}"
            group = found.st_gid if found.st_mode & stat.S_ISGID else None
            # A mount that hides ACLs refuses the list. Asked for one, it would say there is none.
            has_acl = _DEFAULT_ACL in os.listxattr(parent)
            return group, os.getxattr(parent, _DEFAULT_ACL) if has_acl else None

    def may_have_attributes(self, path: bytes) -> bool:
        """Whether a file may have extended attributes. A mount may refuse to show them."""
        try:
            with self.at(path) as (directory, name):
                beside = b"/proc/self/fd/%d/%s" % (directory, name)
                return bool(os.listxattr(beside, follow_symlinks=False))
        except OSError:
            return True

    def holds(self, path: bytes, entry: Entry | None) -> bool:
        """Whether a path has that type, mode and content, or is absent if there is no entry."""
        found = self.stat(path)
        if found is None or entry is None:
            return found is None and entry is None
        if entry.is_dir:
            # A new folder inherits the setgid bit.
            return not (found.st_mode ^ entry.mode) & ~stat.S_ISGID
        if (found.st_mode, found.st_size) != (entry.mode, entry.size):
            return False
        if entry.is_symlink:
            with self.at(path) as (directory, name):
                return hash_of([os.readlink(name, dir_fd=directory)]) == entry.content
        if found.st_mtime_ns == entry.mtime_ns:
            return True
        with open(self.open(path), "rb") as file:
            return hash_of(iter(partial(file.read, _BLOCK), b"")) == entry.content

    def create(self, path: bytes, entry: Entry, contents: Contents) -> None:
        """Make a file, link or folder under a free name."""
        mode = stat.S_IMODE(entry.mode)
        with self.at(path) as (directory, name):
            if entry.is_symlink:
                os.symlink(contents.read(entry), name, dir_fd=directory)
            elif entry.is_dir:
                os.mkdir(name, mode, dir_fd=directory)
                if os.lstat(name, dir_fd=directory).st_mode != entry.mode:
                    os.chmod(name, mode, dir_fd=directory)
            else:
                descriptor = os.open(name, _NEW_FILE, mode & 0o777, dir_fd=directory)
                with open(descriptor, "wb", max(2, min(entry.size, _BLOCK))) as file:
                    created = os.fstat(descriptor).st_mode
                    _write_sparsely(file, contents.blocks(entry))
                    file.flush()
                    if created != entry.mode:
                        os.fchmod(descriptor, mode)

    def link(self, existing: bytes, path: bytes) -> None:
        with self.at(existing) as (source, old), self.at(path) as (target, new):
            os.link(old, new, src_dir_fd=source, dst_dir_fd=target, follow_symlinks=False)

    def rename(self, existing: bytes, path: bytes) -> None:
        with self.at(existing) as (source, old), self.at(path) as (target, new):
            os.rename(old, new, src_dir_fd=source, dst_dir_fd=target)

    def remove(self, path: bytes, is_dir: bool) -> None:
        with self.at(path) as (directory, name):
            (os.rmdir if is_dir else os.unlink)(name, dir_fd=directory)

    def chmod(self, path: bytes, mode: int) -> None:
        """Set the mode of a path. The caller must just have seen that the path is not a link."""
        with self.at(path) as (directory, name):
            os.chmod(name, stat.S_IMODE(mode), dir_fd=directory)

    def chown(self, path: bytes, owner: os.stat_result) -> None:
        with self.at(path) as (directory, name):
            os.chown(name, owner.st_uid, owner.st_gid, dir_fd=directory, follow_symlinks=False)

    def touch(self, path: bytes, mtime_ns: int | None = None) -> None:
        with self.at(path) as (directory, name):
            if mtime_ns is None:
                os.utime(name, dir_fd=directory, follow_symlinks=False)
            else:
                os.utime(name, ns=(mtime_ns, mtime_ns), dir_fd=directory, follow_symlinks=False)

    def clear(self, path: bytes) -> None:
        """Remove whatever is at a path, with all that it holds."""
        paths, folders = [path], []
        for path in paths:
            if (found := self.stat(path)) is None:
                continue
            if stat.S_ISDIR(found.st_mode):
                if ~found.st_mode & stat.S_IRWXU:
                    self.chmod(path, stat.S_IRWXU)
                folders.append(path)
                paths += [path + b"/" + name for name in self.names(path)]
            else:
                self.remove(path, is_dir=False)
        for path in reversed(folders):
            self.remove(path, is_dir=True)


class PrivateFolder(Folder):
    """A folder that nobody else changes, so each path can be sought from the one before."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._last_path, self._last = b"", os.dup(self._root)

    def __exit__(self, *exception: object) -> None:
        os.close(self._last)
        super().__exit__()

    @contextmanager
    def at(self, path: bytes) -> Iterator[tuple[int, bytes]]:
        start, rest = self._root, path
        if path.startswith(self._last_path):
            start, rest = self._last, path[len(self._last_path) :]
        *parents, name = rest.split(b"/")
        if parents or start != self._last:
            outer, self._last = self._last, _descend(start, parents)
            self._last_path = path[: -len(name)]
            os.close(outer)
        yield self._last, name
