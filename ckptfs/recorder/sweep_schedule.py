"""Decides how often to look for changes made behind the mount."""

import time

from ckptfs.protocol import counters, process
from ckptfs.recorder import processes
from ckptfs.recorder.server_link import ServerLink

_FREQUENT_INTERVAL = 3.0
_FREQUENT_FOR = 60.0
"""How long a sweep that found something keeps the next ones frequent."""
_CALM_INTERVAL = 600.0
# Large workspaces are swept less often, so that it takes at most this share of the time.
_FREQUENT_SHARE = 0.03
_CALM_SHARE = 0.001


class SweepSchedule:
    def __init__(self, store: str, server: ServerLink, shared: memoryview) -> None:
        self.underneath: list[processes.Process] = []
        self._is_bound_elsewhere = False
        self._store = store
        self._server = server
        self._shared = shared
        self._stale_seen = shared[counters.STALE_SEEN]
        self._frequent_until = 0.0
        self._last_ended = time.monotonic()
        self._cost = 0.0
        self._expected_outside_edits = False
        self._began: tuple[float, int] | None = None
        self._look_for_processes()

    def _look_for_processes(self) -> None:
        own = frozenset(process.read_pids(self._store).values())
        writers, standing = processes.underneath(self._server.root_path, ignore=own)
        self.underneath = sorted({*writers, *standing})
        self._is_bound_elsewhere = bool(processes.bound_elsewhere(self._server.root_path))

    @property
    def expects_outside_edits(self) -> bool:
        return (
            bool(self.underneath)
            or self._is_bound_elsewhere
            or time.monotonic() < self._frequent_until
            or self._stale_seen != self._shared[counters.STALE_SEEN]
            or (self._began is not None and self._expected_outside_edits)
        )

    def due_in(self) -> float:
        if self.expects_outside_edits:
            interval = max(_FREQUENT_INTERVAL, self._cost / _FREQUENT_SHARE)
        else:
            interval = max(_CALM_INTERVAL, self._cost / _CALM_SHARE)
        return self._last_ended + interval - time.monotonic()

    def sweep_begins(self, outside_changes: int) -> None:
        # Processes first: what one did before it left is then covered by this sweep.
        self._expected_outside_edits = self.expects_outside_edits
        self._began = (time.process_time(), outside_changes)
        self._stale_seen = self._shared[counters.STALE_SEEN]
        self._look_for_processes()

    def sweep_ended(self, outside_changes: int) -> float:
        """The processor time that a whole sweep took, or 0 if this was only of a part."""
        if self._began is None:
            return 0
        (began, changes_before), self._began = self._began, None
        self._last_ended = time.monotonic()
        self._cost = time.process_time() - began
        if outside_changes > changes_before:
            self._frequent_until = self._last_ended + _FREQUENT_FOR
        return self._cost
