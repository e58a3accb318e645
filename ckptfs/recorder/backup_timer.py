"""Notes that the store has changed, and starts the backup process when a backup is due."""

import math
import subprocess
import time
from contextlib import suppress
from itertools import takewhile

from ckptfs.attribution.destructive import is_destructive
from ckptfs.config import Config
from ckptfs.model import Trigger
from ckptfs.protocol import process
from ckptfs.recorder.recorder import Recorder
from ckptfs.store import backup_state

_USUAL_DELAY = 10.0
"""A backup waits this long after a change, since more changes usually follow."""
_URGENT_DELAY = 1.0
_LOOK_INTERVAL = 2.0
_RESTART_PAUSE = 15.0
"""A process that fails before it can note a pause of its own is not started sooner than this."""
_UNMOUNT_PATIENCE = 20.0


class BackupTimer:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._store = recorder.store
        self._directory = recorder.store.directory
        self._seen = self._newest()
        self._config: Config | None = None
        self._has_changed = True
        """It starts as true, because commands may have written to the store while unmounted."""
        self._urgent_at = math.inf
        self._child: subprocess.Popen[bytes] | None = None
        self._not_before = 0.0

    def note_operation(self) -> None:
        """Operations change names, reviews and conversations, which the journal does not show."""
        self._has_changed = True

    def tend(self, config: Config) -> float:
        """Returns the time until it next has something to do."""
        if config != self._config:
            self._config, self._has_changed = config, True
        since = self._note_changes()
        if self._child:
            if self._child.poll() is None:
                return _LOOK_INTERVAL
            if self._child.returncode:
                self._not_before = time.monotonic() + _RESTART_PAUSE
            self._child = None
        if since is None:
            self._urgent_at = math.inf
            return math.inf
        wait = max(self._time_until_due(since), self._not_before - time.monotonic())
        if wait <= 0:
            self._urgent_at = math.inf
            self._not_before = time.monotonic() + _LOOK_INTERVAL
            with suppress(OSError):  # `status` warns of a backup that is overdue.
                self._child = self._start(is_last=False)
        return _LOOK_INTERVAL if wait <= 0 else min(wait, _USUAL_DELAY)

    def finish(self) -> None:
        """Make the backup at unmount. One that is slow goes on after the mount has ended."""
        if self._note_changes() is not None:
            with suppress(OSError, subprocess.TimeoutExpired):
                self._start(is_last=True).wait(_UNMOUNT_PATIENCE)

    def _start(self, *, is_last: bool) -> subprocess.Popen[bytes]:
        settings = {"is_last": is_last}
        module = "ckptfs.backup.process"
        return process.spawn(module, self._directory, settings, start_new_session=True)

    def _newest(self) -> tuple[int, int]:
        latest = self._store.checkpoints.latest()
        return self._recorder.replay.head.change, latest.id if latest else 0

    def _note_changes(self) -> float | None:
        """Returns the time of the oldest change that still needs a backup."""
        seen, self._seen = self._seen, self._newest()
        if not backup_state.is_on(self._directory):
            self._has_changed = False
            return None
        if seen != self._seen:
            self._has_changed = True
            if self._was_destructive(*seen):
                self._urgent_at = min(self._urgent_at, time.time() + _URGENT_DELAY)
        if self._has_changed or self._recorder.replay.sweeper.unsealed:
            with suppress(OSError):  # On a full disk, it is tried again at the next turn.
                backup_state.note_change(self._directory)
                self._has_changed = False
        return backup_state.waiting_since(self._directory)

    def _was_destructive(self, change: int, checkpoint: int) -> bool:
        added = takewhile(lambda it: it.id > checkpoint, self._store.checkpoints.newest_first())
        return any(it.trigger == Trigger.RISKY for it in added) or any(
            is_destructive(run.command) for run in self._store.journal.runs(change)
        )

    def _time_until_due(self, since: float) -> float:
        state, now = backup_state.read(self._directory), time.time()
        if state.started > now:
            return 0  # The clock was put back, so the noted times mean nothing.
        usual = max(since + _USUAL_DELAY if since <= now else now, state.next_usual)
        return min(usual, max(self._urgent_at, state.next_urgent)) - now
