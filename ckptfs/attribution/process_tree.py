"""A process and its ancestors, as /proc shows them."""

import os
import time
from collections.abc import Iterator

_FORKED_WITHOUT_EXEC = 0x40
_TICK_NS = 10**9 // os.sysconf("SC_CLK_TCK")
_MAX_REMEMBERED = 256
_MAX_ARGUMENT_BYTES = 32 * 1024
_MAX_ENVIRONMENT_BYTES = 2 * 1024 * 1024


def current_tick() -> int:
    """Give the time as /proc gives a process's start."""
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME) // _TICK_NS


def read_proc(pid: int, name: str, limit: int = 4096) -> bytes:
    """Read a file of /proc. The result is empty if the process is gone or not ours to read."""
    try:
        descriptor = os.open(f"/proc/{pid}/{name}", os.O_RDONLY)
        try:
            return os.read(descriptor, limit)
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def read_environment(pid: int) -> bytes:
    """Return a process's environment, with a NUL before and after each variable."""
    block = read_proc(pid, "environ", 64 * 1024)
    if len(block) == 64 * 1024:
        block = read_proc(pid, "environ", _MAX_ENVIRONMENT_BYTES)
    return b"\0" + block


class Program:
    """A process counts as one program until it execs. Fields are those of proc_pid_stat(5)."""

    __slots__ = (
        "agent", "argv", "forked", "group", "image", "key", "name", "parent", "parent_pid", "pid",
        "session", "started", "started_ns", "terminal",
    )  # fmt: skip

    def __init__(self, pid: int, stat: bytes) -> None:
        head, _, tail = stat.rpartition(b") ")
        fields = tail.split()
        self.pid = pid
        self.name = head.partition(b"(")[2].decode(errors="replace")
        self.parent_pid, self.group, self.session, self.terminal = map(int, fields[1:5])
        self.forked = bool(int(fields[6]) & _FORKED_WITHOUT_EXEC)
        """The process is still a copy of its parent: a subshell, or a shell before its exec."""
        self.started = int(fields[19])
        """Clock ticks since boot."""
        boot_ns = time.time_ns() - time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        self.started_ns = boot_ns + (self.started + 1) * _TICK_NS
        """The process had started by this time."""
        self.key = f"{pid}.{self.started}"
        """Names the process even once its pid has been reused."""
        self.image = (self.key, self.name, self.forked, self.session, *fields[42:49])
        """Changes with each exec: those fields are addresses in the program's memory."""
        self.argv: list[str] = []
        self.parent: Program | None = None
        self.agent: str | None = None
        """Which agent it is, if any, once somebody has asked."""

    def chain(self) -> Iterator["Program"]:
        """Itself, then its ancestors, nearest first."""
        program: Program | None = self
        while program:
            yield program
            program = program.parent


class ProcessTree:
    """Reads processes, and remembers ancestors, so that a new child costs two or three reads.

    Reading can block on a process's memory lock: keep it off the thread that answers the kernel.
    """

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], Program] = {}

    def of_thread(self, tid: int) -> Program | None:
        if len(self._known) > _MAX_REMEMBERED:
            self._known.clear()
        group = read_proc(tid, "status").partition(b"\nTgid:")[2].partition(b"\n")[0]
        pid = int(group) if group else 0
        unknown: list[Program] = []
        program = None
        while pid and (stat := read_proc(pid, "stat")):
            found = Program(pid, stat)
            if unknown and found.started > unknown[-1].started:
                break  # The parent has gone, and this process has its pid.
            if program := self._known.get(found.image):
                break
            found.argv = _arguments(pid) or [found.name]
            unknown.append(found)
            pid = found.parent_pid
        for child in reversed(unknown):
            child.parent = program
            program = self._known[child.image] = child
        return program

    def job(self, member: Program) -> list[Program]:
        """The processes of a shell's pipeline that exist right now, in order."""
        shell = member.parent_pid
        found = []
        for pid in map(int, read_proc(shell, f"task/{shell}/children").split()):
            sibling = member if pid == member.pid else self.of_thread(pid)
            if sibling and sibling.group == member.group:
                found.append(sibling)
        return found or [member]


def _arguments(pid: int) -> list[str]:
    text = read_proc(pid, "cmdline", _MAX_ARGUMENT_BYTES).rstrip(b"\0").decode(errors="replace")
    return text.split("\0") if text else []
