"""Which processes use a workspace, through the mount or underneath it, according to /proc."""

import contextlib
import os
from collections.abc import Iterator
from typing import NamedTuple

from ckptfs.recorder.mount_views import Views, Window
from ckptfs.store.location import is_within, mount_id, mounts

_DELETED = " (deleted)"
_Found = tuple[Window, str, str]


class Process(NamedTuple):
    pid: int
    name: str

    def __str__(self) -> str:
        return f"{self.name} (pid {self.pid})"


class Use(NamedTuple):
    process: Process
    path: str
    """The path is the one used here, whatever the process calls it."""
    kind: str
    """`cwd`, `directory`, `read`, or `write`, which includes locks and shared writable maps."""
    through_mount: bool


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _fields(path: str) -> dict[bytes, bytes]:
    return {key: rest for key, _, rest in (row.partition(b":") for row in _read(path).splitlines())}


def _process(pid: str) -> Process:
    return Process(int(pid), _read(f"/proc/{pid}/comm").decode(errors="replace").strip())


def uses(root: str, *, cwd_only: bool = False) -> Iterator[Use]:
    """Every use of a file in `root`, from any mount namespace, by a process that we may inspect."""
    views = Views(root)
    for pid in filter(str.isdigit, os.listdir("/proc")):
        found: list[_Found] = []
        with contextlib.suppress(OSError):
            windows = views.of(pid)
            found += _cwd(pid, windows)
            if not cwd_only:
                found += _descriptors(pid, windows)
                found += _mappings(pid, windows)
        with contextlib.suppress(OSError):
            if found:
                process = _process(pid)
                for window, path, kind in found:
                    yield Use(process, window.translate(path), kind, window.through_mount)


def _around(path: str, windows: list[Window]) -> list[Window]:
    return [window for window in windows if is_within(path, window.seen)]


def _on(mount: int, windows: list[Window]) -> list[Window]:
    """The one, if any, that is this mount. Id 0 stands for a mount that no table lists."""
    exact = [window for window in windows if window.mount.id == mount]
    return (exact or [window for window in windows if not window.mount.id])[:1]


def _cwd(pid: str, windows: list[Window]) -> Iterator[_Found]:
    path = os.readlink(f"/proc/{pid}/cwd")
    if around := _around(path, windows):
        descriptor = os.open(f"/proc/{pid}/cwd", os.O_PATH)
        try:
            yield from ((window, path, "cwd") for window in _on(mount_id(descriptor), around))
        finally:
            os.close(descriptor)


def _descriptors(pid: str, windows: list[Window]) -> Iterator[_Found]:
    for number in os.listdir(f"/proc/{pid}/fd"):
        with contextlib.suppress(OSError):
            path = os.readlink(f"/proc/{pid}/fd/{number}")
            if around := _around(path, windows):
                info = _fields(f"/proc/{pid}/fdinfo/{number}")
                flags = int(info[b"flags"], 8)
                for window in _on(int(info[b"mnt_id"]), around):
                    if flags & os.O_ACCMODE != os.O_RDONLY or b"lock" in info:
                        yield window, path, "write"
                    else:
                        is_directory = flags & (os.O_DIRECTORY | os.O_PATH) or path == window.seen
                        yield window, path, "directory" if is_directory else "read"


def _mappings(pid: str, windows: list[Window]) -> Iterator[_Found]:
    maps = _read(f"/proc/{pid}/maps")
    if any(os.fsencode(window.seen) in maps for window in windows):
        for row in (line.split(None, 5) for line in maps.splitlines()):
            if len(row) == 6 and (around := _around(path := os.fsdecode(row[5]), windows)):
                device = ":".join(str(int(part, 16)) for part in row[3].split(b":"))
                # On overlayfs, the device given here can be that of a layer.
                fitting = [w for w in around if w.mount.device == device]
                fitting += [w for w in around if w.mount.kind in ("overlay", "?")]
                is_shared_writable = row[1][1:2] == b"w" and row[1][3:] == b"s"
                for window in fitting[:1]:
                    yield window, path, "write" if is_shared_writable else "read"


def bound_elsewhere(root: str) -> list[str]:
    """Describe the bind mounts through which the files underneath can be changed."""
    found = set()
    for path, pid in Views(root).bound_elsewhere():
        with contextlib.suppress(OSError):
            found.add(f"{path} for {_process(pid)}" if pid else path)
    return sorted(found)


def _distinct(found: Iterator[Use]) -> list[Process]:
    return sorted({use.process for use in found})


def underneath(
    root: str, *, cwd_only: bool = False, ignore: frozenset[int] = frozenset()
) -> tuple[list[Process], list[Process]]:
    """Return the processes that write or lock files underneath, and those that stand there."""
    found = [
        use
        for use in uses(root, cwd_only=cwd_only)
        if not use.through_mount and use.process.pid not in ignore
    ]
    writing = (u for u in found if u.kind == "write" and not u.path.endswith(_DELETED))
    return _distinct(writing), _distinct(use for use in found if use.kind == "cwd")


def open_for_writing(root: str) -> dict[bytes, list[Process]]:
    """The files that are open for writing, locked or mapped, through the mount if there is one."""
    is_mounted = any(place.root == root for place in mounts())
    found: dict[bytes, list[Process]] = {}
    for use in uses(root):
        if use.kind == "write" and use.through_mount == is_mounted:
            holders = found.setdefault(os.fsencode(use.path[len(root) + 1 :]), [])
            if use.process not in holders:
                holders.append(use.process)
    return found
