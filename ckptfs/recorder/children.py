"""The processes that the recorder starts, and does not wait for."""

import math
import subprocess
import time

from ckptfs.config import Config
from ckptfs.model import Checkpoint, Trigger
from ckptfs.protocol import process
from ckptfs.recorder.server_link import ServerLink
from ckptfs.store.store import Store

_WARMING_DELAY = 1.0
_ANALYSIS_DELAY = 5.0
_MANY_CHANGES = 2000
_REAP_INTERVAL = 5.0


class Children:
    def __init__(self, store: Store, server: ServerLink) -> None:
        self._store = store
        self._server = server
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._analysis_due: float | None = None
        self._warming_due = 0.0
        self._latest_checkpoint = 0
        self._summarised = store.journal.head.change

    def tend(self, config: Config) -> float:
        """Warm the kernel's caches once, and have code analysed a little after each checkpoint."""
        if "warm" not in self._children and config.warm_caches:
            self._warming_due = self._warming_due or time.monotonic() + _WARMING_DELAY
            if (wait := self._warming_due - time.monotonic()) > 0:
                return wait
            root = self._server.root_path
            self._children["warm"] = process.spawn(
                "ckptfs.daemon.warm", self._store.directory, {"root": root}
            )
        running = {name for name, child in self._children.items() if child.poll() is None}
        latest = self._store.checkpoints.latest()
        if latest and latest.id != self._latest_checkpoint:
            self._latest_checkpoint = latest.id
            self._analysis_due = time.monotonic() + _ANALYSIS_DELAY
        if latest and "summaries" not in running and self._is_worth_summarising(latest):
            self._children["summaries"] = process.spawn(
                "ckptfs.history.summarising", self._store.directory, self._summarised
            )
            self._summarised = latest.change
        if self._analysis_due is not None:
            if (wait := self._analysis_due - time.monotonic()) > 0:
                return wait
            self._analysis_due = None
            if "analysis" not in running:
                analysis = process.spawn("ckptfs.analysis.process", self._store.directory)
                self._children["analysis"] = analysis
                return _REAP_INTERVAL
        return _REAP_INTERVAL if running else math.inf

    def _is_worth_summarising(self, latest: Checkpoint) -> bool:
        """Many changes have been made, and whoever made them has ended a turn or fallen silent."""
        if latest.change - self._summarised < _MANY_CHANGES:
            return False
        is_silent = self._analysis_due is None or self._analysis_due <= time.monotonic()
        return is_silent or latest.trigger == Trigger.TURN

    def end(self) -> None:
        for child in self._children.values():
            child.kill()
            child.wait()
