"""Working out what is to review before retention drops the history that it is worked out from.

The recorder imports this module, so only `main`, which runs as a child, loads the rest of `edits/`.
"""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Generator
from contextlib import suppress

import msgspec

from ckptfs.store import location, retention, reviews
from ckptfs.store.reserved import for_the_person
from ckptfs.store.steps import STEP_SECONDS, Steps
from ckptfs.store.store import Store

_PATIENCE = 600.0


@for_the_person("drop old history", lambda: ["gc"])
def gc(store: Store) -> Generator[None, None, retention.GcReport]:
    """The operation behind `ckptfs gc`."""
    return (yield from retention.gc(store, bring_up_to_date))


def bring_up_to_date(store: Store, needed: int) -> Steps[None]:
    """Store what is to review, before retention drops anything up to the change `needed`.

    Another process does the comparing, which would hold the writer up and stay in its memory.
    """
    if (start := reviews.position(store)) >= needed:
        return
    has_agents = any(run.actor not in reviews.NOT_AGENTS for run in store.journal.runs(start))
    if not (has_agents or reviews.has_rows(store)):
        store.set_meta("reviewed_until", store.journal.head.change)
        return
    store.commit()
    store.begin()
    deadline = time.monotonic() + _PATIENCE
    with open(os.memfd_create("reviews"), "rb") as rows:  # The disk may be full.
        words = [sys.executable, "-P", "-m", __name__, store.directory]
        child = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=rows, cwd="/")
        try:
            while child.poll() is None and time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(STEP_SECONDS / 4)
                yield
        finally:
            child.kill()
        if child.wait():  # Space must be freed all the same. `review` will say what it lacks.
            logging.getLogger(__name__).warning("What is to review could not be worked out")
            return
        rows.seek(0)
        kind = tuple[tuple[int, int], int, list[tuple[bytes, reviews.StoredFile | None]]]
        found = msgspec.msgpack.decode(rows.read(), type=kind)
    if not reviews.write(store, *found):
        yield from bring_up_to_date(store, needed)


def main(directory: str) -> None:
    """Print the rows that `bring_up_to_date` stores."""
    from ckptfs.edits.unreviewed import Unreviewed

    with Store(directory) as store, store.snapshot():
        unreviewed = Unreviewed(store, location.attached_root(directory) or "")
        unreviewed.open_files()
        sys.stdout.buffer.write(msgspec.msgpack.encode(unreviewed.to_store()))


if __name__ == "__main__":
    main(sys.argv[1])
