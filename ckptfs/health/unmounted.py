"""Why a workspace is not mounted, and what to do about it."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ckptfs.protocol import client, process
from ckptfs.store.location import Location


def _has_died(place: Location) -> bool:
    """A keeper that ends in good order detaches the mount and takes its list of processes along."""
    has_remains = place.mounted or Path(place.store, process.PIDS_NAME).exists()
    return has_remains and not client.is_running(place.store)


def reasons(place: Location, emptied: str | None) -> Iterator[str]:
    with suppress(FileNotFoundError):
        yield Path(place.store, process.FAILURE_NAME).read_text(errors="replace").strip()
    is_there = place.mounted or os.path.isdir(place.root)  # A dead mount answers nothing.
    if is_there and _has_died(place):
        yield (
            "The mount died, so new versions are not kept. Your files are intact. Run"
            f" `ckptfs mount {shlex.quote(place.root)}`, then `cd .` in any shell inside."
        )
    elif is_there:
        yield "It is not mounted, so new versions are not kept. Run `ckptfs mount`."
    elif not emptied:
        root = shlex.quote(place.root)
        yield f"The folder is gone. `ckptfs restore -C {root} latest` brings it back."
    if emptied:
        yield emptied
