"""Looking after the store while recording: retention, the reserve, and the folder's name."""

import ctypes
import logging
import os
import time
from concurrent.futures import Future
from typing import Any

from ckptfs.config import Config
from ckptfs.recorder.jobs import Jobs
from ckptfs.recorder.recorder import Recorder
from ckptfs.recorder.server_link import ServerLink
from ckptfs.store import location, reserve, retention

log = logging.getLogger(__name__)

_GC_CHECK_BUSY = 2.0
_GC_CHECK_IDLE = 3600.0
_trim_heap = getattr(ctypes.CDLL(None), "malloc_trim", lambda spare: 0)
"""glibc would keep for good what the largest burst of records needed."""


class Housekeeping:
    def __init__(
        self,
        recorder: Recorder,
        server: ServerLink,
        jobs: Jobs,
        before_dropping: retention.BeforeDropping,
    ) -> None:
        self._recorder = recorder
        self._store = recorder.store
        self._server = server
        self._jobs = jobs
        self._before_dropping = before_dropping
        self._collecting: Future[Any] | None = None
        self._gc_checked = (time.monotonic(), -1)

    def tend(self, config: Config, *, is_stuck: bool = False) -> float:
        """Returns the time until it next has something to do."""
        checked, position = self._gc_checked
        changed = position != self._recorder.acknowledged or is_stuck
        wait = checked + (_GC_CHECK_BUSY if changed else _GC_CHECK_IDLE) - time.monotonic()
        if wait > 0:
            return wait
        self._gc_checked = (time.monotonic(), self._recorder.acknowledged)
        self.follow_root()
        reserve.keep(self._store.directory)
        if not self._recorder.backlog.queue:
            self._recorder.remove_orphans()
            _trim_heap(ctypes.c_size_t(0))
        if self._collecting and not self._collecting.done():
            # It has not weighed what was recorded since it began, so look again afterwards.
            self._gc_checked = (time.monotonic(), -1)
            return _GC_CHECK_BUSY
        if retention.needs_gc(self._store, config):
            steps = retention.collect(self._store, config, self._before_dropping)
            self._collecting = self._jobs.start(steps)
            self._collecting.add_done_callback(_log_failure)
        return _GC_CHECK_IDLE

    def follow_root(self) -> None:
        root = self._server.root_path
        if location.attached_root(self._store.directory) != root and os.path.isdir(root):
            location.attach(self._store.directory, root)


def _log_failure(collection: Future[Any]) -> None:
    if error := collection.exception():
        log.error("Retention failed", exc_info=error)
