"""The process that keeps the indexes current.

The recorder starts it after a checkpoint, and `context` when it finds no index.
"""

import contextlib
import json
import os
import sys
import threading
import time

from ckptfs.analysis.store_source import StoreSource, cache_dir
from ckptfs.protocol import process
from ckptfs.semantic.analysis import Analysis
from ckptfs.store import location
from ckptfs.store.store import Store, StoreBusy, lock

_MOST_CHANGES = 1000
IDLE_SECONDS = 20.0
_POLL_SECONDS = 0.5
_PRUNE_EVERY = 50
"""Checkpoints."""


class _CacheDeleted(Exception):
    """A purge deletes the cache, and the lock with it."""


def start(store_directory: str, top: bytes) -> None:
    """It outlives the caller, and ends when it is done or finds another at work."""
    child = process.spawn(__name__, store_directory, [0, top.hex()], start_new_session=True)
    threading.Thread(target=child.wait, daemon=True).start()


def keep_current(
    store_directory: str, idle_seconds: float = IDLE_SECONDS, top: bytes = b""
) -> None:
    """Index the newest state after each checkpoint, until none has come for a while."""
    cache = cache_dir(store_directory)
    with Store(store_directory) as store, Analysis(cache, top) as analysis:
        if not os.path.isdir(cache):
            os.mkdir(cache, 0o700)
        held = lock(cache, f"worker{analysis.name}.lock")

        def check_cache(*_: object) -> None:
            if not os.fstat(held).st_nlink:
                raise _CacheDeleted

        analysis.progress = check_cache
        done, had_text, deadline = None, False, time.monotonic() + idle_seconds
        try:
            while True:
                check_cache()
                latest = store.checkpoints.latest()
                wants_text = analysis.is_text_index_wanted
                if latest is not None and (latest.id != done or wants_text > had_text):
                    source = StoreSource(store, None, location.attached_root(store_directory), top)
                    had_text = wants_text or not source.is_large
                    if had_text or analysis.is_ready_for(source):
                        analysis.follow(source)
                    else:
                        _parse_changes(store, analysis, source, done)
                    check_cache()
                    if had_text:
                        analysis.text_index(source)
                    if latest.id // _PRUNE_EVERY != (done or latest.id - 1) // _PRUNE_EVERY:
                        analysis.prune(source)
                    done, deadline = latest.id, time.monotonic() + idle_seconds
                elif time.monotonic() >= deadline:
                    return
                else:
                    time.sleep(_POLL_SECONDS)
        except _CacheDeleted:
            return
        finally:
            os.close(held)


def _parse_changes(store: Store, analysis: Analysis, source: StoreSource, done: int | None) -> None:
    """Only what the newest checkpoints changed, which is what `log` and `explain` will read."""
    earlier = store.checkpoints.latest(1) if done is None else store.checkpoints.get(done)
    if earlier is not None:
        differences = store.tree(earlier.point).differences(source.tree)
        for path, _, entry in differences[:_MOST_CHANGES]:
            if content := source.content_of(path, entry):
                analysis.structure(source, os.fsdecode(path), content)


if __name__ == "__main__":
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    with contextlib.suppress(StoreBusy):
        idle_seconds, top = json.loads(sys.argv[2]) if sys.argv[2:] else (IDLE_SECONDS, "")
        keep_current(sys.argv[1], idle_seconds, bytes.fromhex(top))
