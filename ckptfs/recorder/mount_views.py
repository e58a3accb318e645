"""Where a workspace's files show, in this mount namespace and in others.

A path means nothing across namespaces. So a file is placed by its mount, whose id is unique on the
machine: that gives its device, and its place within that file system.
"""

import contextlib
import os
from collections.abc import Iterator
from typing import NamedTuple

from ckptfs.store.location import KIND, Mount, is_within, mount_table, mounts_within


def _rebased(path: str, old: str, new: str) -> str:
    return (new.rstrip("/") + path[len(old.rstrip("/")) :]).rstrip("/") or "/"


def _descendants(table: list[Mount], top: Mount) -> list[Mount]:
    found = [top]
    for parent in found:
        found += [row for row in table if row.parent == parent.id != row.id]
    return found[1:]


def _own_mount(table: list[Mount], root: str) -> Mount | None:
    return next((row for row in table if row.kind == KIND and row.point == root), None)


def mounted_later(root: str) -> list[str]:
    """What was mounted inside a workspace on top of ckptfs, which sees nothing of it."""
    table = mounts_within(root)
    own = _own_mount(table, root)
    inner = _descendants(table, own) if own else []
    return sorted({row.point for row in inner if row.kind != KIND})


class Window(NamedTuple):
    """A mount shows, at `seen`, the part of the workspace that is called `path` here."""

    mount: Mount
    seen: str
    path: str
    through_mount: bool

    def translate(self, seen: str) -> str:
        return _rebased(seen, self.seen, self.path)


class Views:
    """Made from mount tables alone: no request reaches the mount, so a dead one does no harm."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._table = table = mount_table()
        self._parts = list(self._find_parts(table))
        self._own = self._windows(table)
        self._by_namespace: dict[tuple[str, str], list[Window]] = {}

    def _find_parts(self, table: list[Mount]) -> Iterator[tuple[str, str, str]]:
        """Yield the device, the folder on it and the path here of each file system inside."""
        root = self._root
        own = _own_mount(table, root)
        later = [own, *_descendants(table, own)] if own else []
        if own:
            yield own.device, own.top, root
        around = [row for row in table if row not in later and is_within(root, row.point)]
        around.sort(key=lambda row: (bool(own and own.parent == row.id), len(row.point)))
        if not around:  # A chroot's table leaves out the mount that it lies in.
            around = [Mount(b"0 0 ? / / rw - ? ? rw")]
            table += around
        yield around[-1].device, _rebased(root, around[-1].point, around[-1].top), root
        for row in table:
            if row not in later and row.point != root and is_within(row.point, root):
                yield row.device, row.top, row.point

    def _windows(self, table: list[Mount], base: str = "/") -> list[Window]:
        found = []
        for row in table:
            point = _rebased(row.point, "/", base)
            for device, top, path in self._parts:
                if row.device == device and is_within(top, row.top):
                    seen = _rebased(top, row.top, point)
                    found.append(Window(row, seen, path, row.kind == KIND))
                elif row.device == device and is_within(row.top, top):
                    found.append(Window(row, point, _rebased(row.top, top, path), row.kind == KIND))
        return found

    def of(self, pid: str) -> list[Window]:
        """Return a process's windows, by its own paths. Raises OSError if it is not ours."""
        base = os.readlink(f"/proc/{pid}/root")
        key = os.readlink(f"/proc/{pid}/ns/mnt"), base
        if key not in self._by_namespace:
            self._by_namespace[key] = self._windows(mount_table(pid), base) + self._own
        return self._by_namespace[key]

    def _ways_underneath(self, table: list[Mount]) -> Iterator[Window]:
        for window in self._windows(table):
            over = (row for row in table if row.parent == window.mount.id != row.id)
            is_covered = any(is_within(window.seen, row.point) for row in over)
            if window.mount.is_writable and not (is_covered or window.through_mount):
                yield window

    def bound_elsewhere(self) -> Iterator[tuple[str, str]]:
        """The bind mounts that lead underneath, each with a process that has it, or with none.

        Mount tables are public, so this finds the containers of root and of other users too.
        """
        for window in self._ways_underneath(self._table):
            if window.seen == window.mount.point and not is_within(window.seen, self._root):
                yield window.seen, ""
        ours = {(row.device, row.top, row.point) for row in self._table}
        namespaces = set()
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                with open(f"/proc/{pid}/mountinfo", "rb", buffering=0) as file:
                    first_mount = file.read(16)
                if first_mount not in namespaces:
                    namespaces.add(first_mount)
                    for row, seen, *_ in self._ways_underneath(mount_table(pid)):
                        if (row.device, row.top, row.point) not in ours:
                            yield seen, pid
