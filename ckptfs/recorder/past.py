"""The folders underneath the mount as they were at the recorder's place in the spool.

The recorder runs behind the server. To see a directory as it was, it looks at the real one first
and then undoes whatever the rest of the spool says has happened since.
"""

import contextlib
import errno
import os
import stat
from collections.abc import Callable

from ckptfs.model import CHECKPOINTS_DIR
from ckptfs.protocol import hidden_names, process, records
from ckptfs.protocol.records import ROOT, Item, Place, item_of
from ckptfs.recorder.backlog import Backlog

_MAX_OPEN_DIRECTORIES = 128
GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENXIO)
"""What opening a name gives when it no longer leads to that file."""


class PastTree:
    def __init__(self, root: int, backlog: Backlog) -> None:
        self.backlog = backlog
        self.directory_place: Callable[[int], Place | None] = lambda inode: None
        self.root = root
        st = os.fstat(root)
        self._device = st.st_dev
        self.real_root_inode = records.inode_of(st, st.st_dev)
        self._hides_open_files = hidden_names.are_made_beneath(root)
        self._room = min(_MAX_OPEN_DIRECTORIES, process.spare_descriptors())
        self._open_directories: dict[int, int] = {}
        self._noted_places: tuple[int, dict[int, Place]] = (-1, {})

    def close_directories(self) -> None:
        while self._open_directories:
            os.close(self._open_directories.popitem()[1])

    def note_place(self, inode: int, place: Place) -> None:
        """Say where a directory is at this position, since the journal may not have it yet."""
        self._noted()[inode] = place

    def _noted(self) -> dict[int, Place]:
        if self._noted_places[0] != self.backlog.position:
            self._noted_places = (self.backlog.position, {})
        return self._noted_places[1]

    def _open_at(self, place: Place, inode: int, flags: int) -> int:
        descriptor = os.open(
            place.name, flags | os.O_NOFOLLOW, dir_fd=self._directory(place.parent)
        )
        if records.inode_of(os.fstat(descriptor), self._device) != inode:
            os.close(descriptor)
            raise OSError(errno.ENOENT, "another file has that name")
        return descriptor

    def _directory(self, inode: int) -> int:
        opened = self._open_directories
        missing: dict[int, Place] = {}
        wanted = inode
        while inode != ROOT and inode not in opened:
            place = self.backlog.directory_place(inode) or self._noted().get(inode)
            if (place := place or self.directory_place(inode)) is None or inode in missing:
                raise OSError(errno.ENOENT, "a folder cannot be found")
            missing[inode] = place
            inode = place.parent
        for inode, place in reversed(missing.items()):
            opened[inode] = self._open_at(place, inode, os.O_PATH | os.O_DIRECTORY)
            if len(opened) > self._room:
                os.close(opened.pop(next(iter(opened))))
        return self.root if wanted == ROOT else opened[wanted]

    def _living_directory(self, inode: int) -> int | None:
        """A descriptor, or None if the directory has since been removed through the mount."""
        while self.backlog.removed_at(inode) is None:
            try:
                return self._directory(inode)
            except OSError as error:
                if error.errno not in GONE or not self._has_moved_on():
                    raise
        return None

    def _has_moved_on(self) -> bool:
        """Whether a rename or removal that may explain a miss has come in."""
        known = self.backlog.moves
        self.backlog.settle()
        return self.backlog.moves != known

    def open_file(self, inode: int, place: Place) -> int | None:
        """The real file, wherever it has gone from that place; None if it is no more."""
        while (now := self.backlog.file_place(inode, place)) is not None:
            try:
                return self._open_at(now, inode, os.O_RDONLY | os.O_NONBLOCK)
            except OSError as error:
                if error.errno not in GONE:
                    raise
                if not self._has_moved_on():
                    break
        return None

    def _stat(self, directory: int, name: bytes) -> Item | None:
        try:
            st = os.stat(name, dir_fd=directory, follow_symlinks=False)
        except FileNotFoundError:
            return None
        target = None
        if stat.S_ISLNK(st.st_mode):
            try:
                target = os.readlink(name, dir_fd=directory)
            except OSError:
                return None
        return item_of(records.inode_of(st, self._device), st, target)

    def item_today(self, place: Place) -> Item | None:
        """What is really at a name, with nothing undone."""
        return self._stat(self._directory(place.parent), place.name)

    def root_item(self) -> Item:
        return self.backlog.item(ROOT) or item_of(ROOT, os.fstat(self.root))

    def listing(self, inode: int, only: bytes | None = None) -> dict[bytes, Item]:
        """A directory's entries, or just one. Raises OSError if it cannot be read or found."""
        backlog = self.backlog
        found: dict[bytes, Item | None] = {}
        directory = self._living_directory(inode)
        if directory is not None:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                names = [only] if only else os.listdir(b"/proc/self/fd/%d" % directory)
                if self._hides_open_files:
                    names = hidden_names.without(names)
                found = {name: self._stat(directory, name) for name in names}
        backlog.settle()
        removed_at = backlog.removed_at(inode)
        earlier = backlog.names(inode, only, removed_at)
        found = earlier if removed_at else found | earlier
        if inode == ROOT:
            found.pop(CHECKPOINTS_DIR, None)
        return {name: backlog.item(item.inode) or item for name, item in found.items() if item}

    def item_or_none(self, place: Place) -> Item | None:
        with contextlib.suppress(OSError):
            return self.listing(*place).get(place.name)
        return None
