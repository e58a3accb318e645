"""A little disk space held back, so that gc can still run when the disk is full."""

import contextlib
import os

SIZE = 3 * 1024**2


def _path(store: str) -> str:
    return os.path.join(store, "reserve")


def _free_bytes(store: str) -> int:
    disk = os.statvfs(store)  # Importing `shutil` would slow every command down.
    return disk.f_bavail * disk.f_frsize


def keep(store: str) -> None:
    if not os.path.exists(_path(store)) and _free_bytes(store) > 4 * SIZE:
        with contextlib.suppress(OSError), open(_path(store), "wb") as file:
            os.posix_fallocate(file.fileno(), 0, SIZE)


def spend_if_needed(store: str) -> None:
    if _free_bytes(store) < SIZE:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(_path(store))
