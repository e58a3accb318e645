"""Where a plan's new files wait. A rename cannot leave a file system, so each has a folder."""

import os
import stat
from contextlib import suppress
from itertools import takewhile

from ckptfs.model import Entry, ancestors, join, parent_of
from ckptfs.restore.folder import Folder
from ckptfs.restore.plan import PlanStep
from ckptfs.store import location
from ckptfs.store.contents import Contents

_STAGE = Entry(0, stat.S_IFDIR | 0o700, 0, 0, None)
_SUBVOLUME_INODE = 256
_INODE_BITS = (1 << 42) - 1
"""The higher bits of the mount's inode numbers tell devices apart."""


class Staging:
    def __init__(self, folder: Folder, name: bytes, steps: list[PlanStep]) -> None:
        self._folder = folder
        self._name = name
        self._steps = steps
        self._hosts: set[bytes] = set()
        """The folders that have a staging folder in them."""
        self._tops = {b"": b""}
        self._moves = {step.path: step.moved_from for step in steps if step.moved_from}
        # Through the mount all has one device, but the mounts that it hides are still listed.
        self._mount_points = {
            os.fsencode(row.point[len(folder.path) + 1 :])
            for row in location.mounts_within(folder.path)
        } - {b""}
        self._device = os.stat(folder.path).st_dev

    def _top_of(self, path: bytes) -> bytes:
        """The innermost mount point or btrfs subvolume above a path, or else the root."""
        unknown = list(takewhile(lambda above: above not in self._tops, ancestors(path)))
        top = self._tops[parent_of(unknown[-1] if unknown else path)]
        may_cross = unknown and (self._mount_points or not self._is_on_root_device(path))
        for directory in reversed(unknown):
            found = self._folder.stat(directory) if may_cross else None
            is_dir = found and stat.S_ISDIR(found.st_mode)
            is_subvolume = found and found.st_ino & _INODE_BITS == _SUBVOLUME_INODE
            if is_dir and (is_subvolume or directory in self._mount_points):
                top = directory
            self._tops[directory] = top
        return top

    def _is_on_root_device(self, path: bytes) -> bool:
        """Asking one file spares the mount a request for each folder above it."""
        found = self._folder.stat(path)
        return found is not None and found.st_dev == self._device and found.st_ino <= _INODE_BITS

    def _origin(self, path: bytes) -> bytes:
        """Where a path is before the folders above it are moved."""
        for above in ancestors(path) if self._moves else ():
            if above in self._moves:
                return self._moves[above] + path[len(above) :]
        return path

    def folder_for(self, path: bytes) -> bytes | None:
        """The folder, if any, in which a path's content can be staged from the start."""
        origin = self._origin(path)
        top = self._top_of(origin)
        if top and (origin != path or not self._folder.may_change(top)):
            return None
        return top

    def is_on_root(self, path: bytes) -> bool:
        """Whether a path is on the root's file system, both before the plan's moves and after."""
        return self.folder_for(path) == self._top_of(path) == b""

    def is_in(self, directory: bytes) -> bool:
        return directory in self._hosts

    def name_in(self, directory: bytes, number: int) -> bytes:
        stage = join(directory, self._name)
        if not self.is_in(directory):
            self._folder.create(stage, _STAGE, Contents())
            self._hosts.add(directory)
        return b"%s/%d" % (stage, number)

    def name_for_folder(self, path: bytes, number: int) -> bytes | None:
        """The name to stage a new folder under, unless it would get the wrong group or ACL."""
        if (top := self.folder_for(path)) is None or self._origin(path) != path:
            return None
        staged = self.name_in(top, number)
        try:
            return (
                staged if self._folder.inherited(staged) == self._folder.inherited(path) else None
            )
        except OSError:  # The parent is yet to be made, or the mount hides ACLs.
            return None

    def clear(self, directory: bytes) -> None:
        stage = join(directory, self._name)
        try:
            self._folder.remove(stage, is_dir=True)  # It is nearly always empty.
        except OSError:
            self._folder.clear(stage)
        self._hosts.discard(directory)

    def clear_own(self) -> None:
        self._clear_each(set(self._hosts))

    def clear_all(self) -> None:
        """Remove every staging folder, including those that a killed process left."""
        directories = {b""}
        for step in self._steps:
            path = step.path
            while (path := parent_of(path)) not in directories:
                directories.add(path)
        self._clear_each(directories)

    def _clear_each(self, directories: set[bytes]) -> None:
        for directory in directories:
            with suppress(PermissionError):
                self.clear(directory)
