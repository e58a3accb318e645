"""Inside the server: holds back the commands that write faster than the recorder can store.

A burst is left alone. Once writers have gone beyond one, they may run only half a second ahead of
the recorder, at the speed that its acknowledgements show, until they slow down by themselves.

Work is counted in bytes: those that the recorder has to read for a version, and a fixed number
for each version or other change.
"""

import math
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import NamedTuple

from ckptfs.config import MIB
from ckptfs.server.parking import Parking
from ckptfs.server.undo_log import UndoLog

_LAG_SECONDS = 0.5
_PATIENCE = 3.0
"""No request is held for longer, and a recorder that is silent for this long is not waited for."""
_PAUSE = 0.01
"""A change of names only pauses, as the kernel locks its folder against readers meanwhile."""
_REST_SECONDS = 2.0
"""Writers are allowed a new burst when none of them has been held for this long."""
_SPEED_MEMORY_SECONDS = 2.0
_SMALL_BURST_WORK = 128 * MIB
"""This much new work may wait for any time, so that a busy machine does not slow an untar."""
_BURST_WORK = 512 * MIB
_BURST_SECONDS = 5.0
_BURST_SPOOL = 32 * MIB
"""The spool grows when versions are destroyed before they are stored, which a burst seldom does."""
_CHANGE_WORK = 32 * 1024
_MAX_VERSION_WORK = 64 * MIB
"""One large file must not use up the whole burst."""
_MIN_ALLOWANCE = 4 * MIB
"""Where commits are slow, each must still store a useful number of small files."""
_LIGHT_WORK = MIB
"""A command with less than this waiting to be stored is no cause of the lag."""


class _Unstored(NamedTuple):
    position: int
    run: int
    work: int
    since: float


class Pacing:
    def __init__(self, undo_log: UndoLog, parking: Parking) -> None:
        self.wake_recorder: Callable[[], None] = lambda: None
        self._undo_log = undo_log
        self._parking = parking
        self._changes: deque[_Unstored] = deque()
        self._work = 0
        self._work_by_run: Counter[int] = Counter()
        self._speed = 0.0
        self._acknowledged_at = self._paced_until = 0.0
        self._held_since: float | None = None
        """This is when a request was first held since the recorder last made progress."""

    def add(self, run: int, new_bytes: int = 0) -> None:
        """Count the change that has just been recorded."""
        if not (self._undo_log.lost_since or self._is_recorder_silent()):
            work = min(_CHANGE_WORK + max(new_bytes, 0), _MAX_VERSION_WORK)
            self._changes.append(_Unstored(self._undo_log.position, run, work, time.monotonic()))
            self._work += work
            self._work_by_run[run] += work

    def stored(self, position: int) -> None:
        """The recorder has committed more of the spool than before, up to this position."""
        now = time.monotonic()
        self._speed *= math.exp((self._acknowledged_at - now) / _SPEED_MEMORY_SECONDS)
        self._acknowledged_at = now
        while self._changes and self._changes[0].position <= position:
            _, run, work, _ = self._changes.popleft()
            self._speed += work / _SPEED_MEMORY_SECONDS
            self._work -= work
            self._work_by_run[run] -= work
            if not self._work_by_run[run]:
                del self._work_by_run[run]
        if self._held_since is not None:
            self._held_since, self._paced_until = None, now + _REST_SECONDS

    def is_on(self) -> bool:
        """Whether writers have gone beyond a burst, and holding them back can help.

        It cannot in a gap, nor while the recorder compares the whole tree, as in the first copy.
        """
        log, now = self._undo_log, time.monotonic()
        is_beyond_burst = (
            self._held_since is not None
            or self._work > _BURST_WORK
            or (self._work > _SMALL_BURST_WORK and now > self._changes[0].since + _BURST_SECONDS)
            or log.position - log.acknowledged > _BURST_SPOOL
            or now < self._paced_until
        )
        return (
            is_beyond_burst
            and not log.lost_since
            and log.acknowledged >= log.trusted_from
            and not self._is_recorder_silent()
        )

    def before_version(self, run: int, unstored_bytes: int) -> None:
        """Set the request aside if its run is too far ahead. Call this only while pacing is on.

        The `unstored_bytes` that it is about to replace count against the run too, because a loop
        in a shell may rewrite one file with a new command each time.
        """
        if self._must_wait(run, unstored_bytes):
            self._parking.hold_back(_PATIENCE)

    def before_change(self, run: int) -> None:
        """Do the same for a change of names or attributes."""
        if self._must_wait(run, 0):
            self._parking.pause(_PAUSE)

    def _must_wait(self, run: int, unstored_bytes: int) -> bool:
        allowance = max(self._speed * _LAG_SECONDS, _MIN_ALLOWANCE)
        if self._work > allowance / 2:
            self.wake_recorder()
        if self._work <= allowance or self._work_by_run[run] + unstored_bytes < _LIGHT_WORK:
            return False
        self._held_since = self._held_since or time.monotonic()
        return True

    def _is_recorder_silent(self) -> bool:
        return self._held_since is not None and time.monotonic() >= self._held_since + _PATIENCE
