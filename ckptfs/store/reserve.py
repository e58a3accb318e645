"""A little disk space held back, so that gc can still run when the disk is full."""

import contextlib
import os
import shutil

SIZE = 3 * 1024**2


def _path(store: str) -> str:
    return os.path.join(store, "reserve")


def keep(store: str) -> None:
    if not os.path.exists(_path(store)) and shutil.disk_usage(store).free > 4 * SIZE:
        with contextlib.suppress(OSError), open(_path(store), "wb") as file:
            os.posix_fallocate(file.fileno(), 0, SIZE)


def spend_if_needed(store: str) -> None:
    if shutil.disk_usage(store).free < SIZE:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(_path(store))
