"""Whether a program has a file locked or open for writing."""

import fcntl
import os
import signal
import struct
from functools import cached_property

from ckptfs.recorder import processes
from ckptfs.restore.folder import Folder

_WHOLE_FILE = struct.pack("hhqqi", fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)


class BusyFiles:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    @cached_property
    def _writers(self) -> dict[bytes, list[processes.Process]]:
        return processes.open_for_writing(self._folder.path)

    def reason(self, path: bytes) -> str | None:
        """Say who is using a file, or None if nobody is.

        The kernel is asked first. /proc is searched only to name the user, or if the kernel cannot
        say.
        """
        try:
            busy = self._probe(path)
        except OSError:  # Not the file's owner, or a file system without leases.
            busy = path in self._writers
        if not busy:
            return None
        users = ", ".join(f"{user.name} (pid {user.pid})" for user in self._writers.get(path, ()))
        return f"in use by {users or 'another program'}"

    def _probe(self, path: bytes) -> bool:
        descriptor = self._folder.open(path)
        try:
            holder = fcntl.fcntl(descriptor, fcntl.F_OFD_GETLK, _WHOLE_FILE)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # A read lease is refused while anyone can write. Its default signal would kill us.
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:
            return True
        finally:
            os.close(descriptor)
        return bool(struct.unpack_from("h", holder)[0] != fcntl.F_UNLCK)
