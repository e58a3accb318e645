"""What stands in for the kernel's side of things: the clock, inode numbers, and failures."""

import contextlib
import errno
import os
import time
from unittest import mock

from ckptfs.attribution import actors
from ckptfs.protocol import marker, records, spool
from ckptfs.recorder import backlog, past, past_bytes
from ckptfs.server import directories, files, nodes, open_versions, undo_log, writers
from ckptfs.store.store import Store

SECOND = 10**9


class Killed(BaseException):
    def __init__(self, role):
        self.role = role


class _Calls:
    """`os`, with a hook around some of its functions."""

    def __init__(self, **hooks):
        vars(self).update(vars(os), **hooks)


class Machine:
    def __init__(self, rng, tick):
        self.rng = rng
        self.tick = tick
        """How coarse the times of files are, in nanoseconds; 0 gives each change its own."""
        self._ctimes = {}
        self.uptime = 1000 * SECOND
        self.clock_offset = 1_800_000_000 * SECOND
        self.boots = 0
        self.living_threads = set()
        self.spool_is_full = False
        self.server_dies_in = None
        """After this many more steps. Once at 0, nothing that it does has any effect."""
        self.in_recorder = lambda step: None
        self.reuses_inodes = False
        self.inodes_in_use = set
        self._numbers = {}
        self._last_number = 100

    def now(self):
        self.uptime += 1000
        return self.uptime + self.clock_offset

    def sleep(self, seconds):
        self.uptime += int(seconds * SECOND)

    def file_time(self):
        now = self.now()
        return now - now % self.tick if self.tick else now

    def wait_for_next_tick(self):
        self.uptime += self.tick

    def _with_coarse_ctime(self, call):
        """No call sets a ctime, so each real one stands for the tick in which it was first seen."""

        def hooked(*args, **keywords):
            st = call(*args, **keywords)
            if (key := (st.st_ino, st.st_ctime_ns)) not in self._ctimes:
                self._ctimes[key] = self.file_time()
            kind, (fields, extras) = st.__reduce__()
            return kind(fields, extras | {"st_ctime_ns": self._ctimes[key]})

        return hooked

    def set_root(self, descriptor):
        self._numbers[os.fstat(descriptor).st_ino] = records.ROOT

    def number(self, inode):
        """tmpfs never reuses an inode number, so the seed decides when that happens."""
        if inode not in self._numbers:
            number = None
            if self.reuses_inodes and self.rng.random() < 0.7:
                in_use = self.inodes_in_use() | _open_inodes()
                if free := [real for real in self._numbers if real not in in_use]:
                    number = self._numbers.pop(free[-1])
            self._last_number += 1
            self._numbers[inode] = number or self._last_number
        return self._numbers[inode]

    def server_step(self):
        if self.server_dies_in is not None:
            self.server_dies_in = max(0, self.server_dies_in - 1)
            if not self.server_dies_in:
                raise Killed("server")

    def _mortal(self, call, stamps=False):
        def hooked(*args, **keywords):
            self.server_step()
            result = call(*args, **keywords)
            if stamps:  # The real clock's ticks would make runs differ.
                os.utime(args[0], ns=(0, self.file_time()))
            self.server_step()
            return result

        return hooked

    def _utime(self, file, ns=None):
        os.utime(file, ns=ns or (0, self.file_time()))

    def _spool_write(self, descriptor, data):
        if self.server_dies_in == 1 or self.spool_is_full:
            os.write(descriptor, data[: self.rng.randrange(len(data))])
        self.server_step()
        if self.spool_is_full:
            raise OSError(errno.ENOSPC, "No space left on device")
        return os.write(descriptor, data)

    def _interruptible(self, call, step):
        def hooked(*args, **keywords):
            self.in_recorder(step)
            return call(*args, **keywords)

        return hooked

    @contextlib.contextmanager
    def running(self):
        looking = ("stat", "lstat", "fstat") if self.tick else ()
        with contextlib.ExitStack() as stack:
            for name in looking:
                hooked = self._with_coarse_ctime(getattr(os, name))
                stack.enter_context(mock.patch.object(os, name, hooked))
            for (owner, name), value in self._patches().items():
                stack.enter_context(mock.patch.object(owner, name, value))
            yield

    def _patches(self):
        changing = ("rename", "unlink", "rmdir", "mkdir", "symlink", "link", "chmod")
        calls = _Calls(
            **{name: self._mortal(getattr(os, name)) for name in changing},
            **{name: self._mortal(getattr(os, name), True) for name in ("pwrite", "ftruncate")},
            utime=self._mortal(self._utime),
        )
        hook = self._interruptible
        return {
            (time, "time_ns"): self.now,
            (time, "time"): lambda: self.now() / SECOND,
            (time, "monotonic"): lambda: self.uptime / SECOND,
            (time, "sleep"): self.sleep,
            (actors, "_last_run_id"): 0,
            (marker, "boot_id"): lambda: f"boot-{self.boots}",
            (writers, "is_alive"): self.living_threads.__contains__,
            (open_versions, "is_alive"): self.living_threads.__contains__,
            (records, "inode_of"): lambda st, device: self.number(st.st_ino),
            (nodes.Nodes, "inode_of"): lambda _, st: self.number(st.st_ino),
            (nodes.overlay, "is_beneath"): lambda root: False,
            (files, "os"): calls,
            (directories, "os"): calls,
            (spool, "os"): _Calls(write=self._spool_write),
            (past, "os"): _Calls(stat=hook(os.stat, "read"), open=hook(os.open, "read")),
            (past_bytes, "os"): _Calls(pread=hook(os.pread, "read"), fstat=hook(os.fstat, "read")),
            (backlog.Backlog, "advance"): hook(backlog.Backlog.advance, "advance"),
            (Store, "commit"): hook(Store.commit, "commit"),
            # Small files then go every way that large ones do.
            (undo_log, "INLINE_LIMIT"): 300,
            (open_versions, "INLINE_LIMIT"): 300,
            (open_versions, "_SMALL"): 300,
            (open_versions, "_SECONDS_PER_BYTE"): 1e-3,
            (past_bytes, "BLOCK"): 256,
            (spool, "SEGMENT_SIZE"): 3000,
        }


def _open_inodes():
    found = set()
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            found.add(os.fstat(int(name)).st_ino)
    return found
