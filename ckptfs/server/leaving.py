"""Ending the mount when git removes the worktree that it lies over.

The kernel refuses to remove a mount point, and does not ask. So once git has taken the last name,
that request waits while the mount is detached, and git's `rmdir` then meets the plain folder.
"""

import os
from collections.abc import Callable

from ckptfs.attribution.process_tree import read_proc
from ckptfs.protocol.records import ROOT
from ckptfs.server.directories import LiveTree
from ckptfs.server.parking import Parking
from ckptfs.server.request import Caller


class Leaving:
    def __init__(
        self,
        live: LiveTree,
        caller: Caller,
        parking: Parking,
        detach: Callable[[], bool],
        stop: Callable[[], None],
    ) -> None:
        """`detach` runs in a thread, and says whether it could store everything and detach."""
        self._live = live
        self._caller = caller
        self._parking = parking
        self._detach = detach
        self._stop = stop
        self._remover = 0
        """This thread of git has deleted the `.git` file, as it does only to remove a worktree."""

    def remove(self, name: bytes, *, is_dir: bool) -> None:
        """Remove a name from the workspace's top folder."""
        thread = self._caller.thread
        if not (thread == self._remover and self._parking.has_result):
            self._live.remove(ROOT, name, is_dir=is_dir)
            if name == b".git" and not is_dir and read_proc(thread, "comm") == b"git\n":
                self._remover = thread
            if not (thread and thread == self._remover and self._is_empty()):
                return
        if self._parking.call_in_thread(self._detach):
            self._stop()
        self._remover = 0

    def _is_empty(self) -> bool:
        with os.scandir(f"/proc/self/fd/{self._live.nodes.directory(ROOT)}") as entries:
            return next(entries, None) is None
