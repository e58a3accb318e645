"""Resolving each writer to a run: an actor, a command and a claim to a session.

`resolve` runs on the thread that answers the kernel, while the writer waits for that answer, so
even a process that lives a millisecond is still there to be read.
"""

import os
import threading
import time
from queue import Empty, SimpleQueue
from typing import NamedTuple

from msgspec import structs

from ckptfs.attribution import command_lines
from ckptfs.attribution.identity import Agents, Identity, is_prompt
from ckptfs.attribution.process_tree import ProcessTree, Program, current_tick, read_environment
from ckptfs.config import Config
from ckptfs.model import USER, Origin, Run

_FASTER_THAN_EXEC = 150e-6
"""A thread that is back within this many seconds is still the same program."""
_FASTER_THAN_A_CHILD = 0.01
_COMMAND_PAUSE = 60.0
"""After this long without a change, a watcher or server is doing something new."""
_READ_PATIENCE = 0.5
_MAX_THREADS = 64
_MAX_COMMANDS = 1024
_STAT_BYTES = 1024

_last_run_id = 0


def new_run_id() -> int:
    global _last_run_id
    _last_run_id = max(time.time_ns(), _last_run_id + 1)
    return _last_run_id


def origin_of(identity: Identity, started_ns: int, *, is_sandbox: bool = False) -> Origin:
    """A lasting program has no start, and the session that it was once told may have ended."""
    thread, worker = identity.thread, identity.worker
    if not (started_ns or worker):
        return Origin(is_sandbox=is_sandbox)
    task = "" if worker == thread else worker
    return Origin(started_ns, thread, task, bool(worker) and not task, is_sandbox)


class _Command:
    """Shared by all the processes and threads of one command."""

    __slots__ = ("is_due", "is_host", "pause", "reaped", "run", "seen")

    def __init__(self, run: Run, pause: float, is_host: bool = False) -> None:
        self.run = run
        self.pause = pause
        self.is_host = is_host
        self.is_due = False
        """A hook or a child has run, so another step begins unless a write is under way."""
        self.reaped = b"", b""
        self.seen = time.monotonic()

    def note_children(self, tail: bytes, stat: bytes) -> None:
        """A host that has run a command or a hook goes on to another step, maybe another session.

        The page faults of the children that it waited for rise whenever one ends.
        """
        reaped = tail, stat.rpartition(b") ")[2].split(b" ", 9)[8]
        self.is_due |= reaped[0] == self.reaped[0] and reaped != self.reaped
        self.reaped = reaped

    def start_again(self) -> None:
        self.run = structs.replace(self.run, id=new_run_id())


class _Thread:
    """An open /proc/TID/stat follows one thread: it fails once that is gone, whoever has its id."""

    __slots__ = ("command", "descriptor", "head", "seen", "tail")

    def __init__(self, descriptor: int, stat: bytes, command: _Command) -> None:
        self.descriptor = descriptor
        self.command = command
        self.seen = time.monotonic()
        # The program's name, and the addresses of its data and arguments: an exec changes them.
        self.head = stat[: stat.rindex(b")") + 1]
        self.tail = stat[len(stat.rsplit(b" ", 8)[0]) :]


class _Key(NamedTuple):
    """A shell that becomes its last command is still one command; a fresh fork is not yet one."""

    process: str
    job: int
    forked: bool
    is_host: bool
    identity: Identity


class _Finding(NamedTuple):
    writer: Program
    key: _Key
    text: str
    """The command line is empty if the command is known already."""
    origin: Origin | None = None


class Attributor:
    def __init__(self, config: Config, mounted_tick: int = 0) -> None:
        self._since = mounted_tick or current_tick()
        self._threads: dict[int, _Thread] = {}
        self._commands: dict[_Key, _Command] = {}
        self._hook_callers: dict[str, None] = {}
        self._unseen = _Command(Run(new_run_id(), USER), config.quiet_time)
        self._reader: tuple[SimpleQueue[int], SimpleQueue[_Finding | None]] | None = None
        self.config = config

    @property
    def config(self) -> Config:
        return self._config

    @config.setter
    def config(self, config: Config) -> None:
        self._config = config
        self._agents = Agents(config.agent_programs, config.agent_markers)
        self._dismiss_reader()  # It remembers which processes are agents.

    def close(self) -> None:
        self._dismiss_reader()
        while self._threads:
            os.close(self._threads.popitem()[1].descriptor)

    def resolve(self, tid: int) -> Run:
        """The same object for as long as the same command is at work."""
        now = time.monotonic()
        thread = self._threads.get(tid)
        if thread and (now - thread.seen < _FASTER_THAN_EXEC or self._is_unchanged(thread)):
            thread.seen = now
            command = thread.command
        else:
            command = self._meet(tid)
        if now - command.seen > (_FASTER_THAN_A_CHILD if command.is_due else command.pause):
            command.start_again()
        command.seen, command.is_due = now, False
        return command.run

    def divide(self, tid: int) -> Run:
        """Resolve a ckptfs command. What the script around it does next is a new run."""
        run = self.resolve(tid)
        if finding := self._ask_reader(tid):
            around = {program.key for program in finding.writer.chain()}
            for key, command in self._commands.items():
                if key.process in around:
                    command.start_again()
        return run

    def saved(self) -> None:
        """Somebody made a checkpoint, so what long-lived programs do next is another step."""
        for command in self._commands.values():
            if command.is_host:
                command.start_again()

    def ran_hook(self, callers: list[str], *, is_save: bool) -> None:
        """Whatever runs an agent's hooks is that agent, and does not belong to any one turn."""
        for caller in callers:
            self._hook_callers.pop(caller, None)
            self._hook_callers[caller] = None
        while len(self._hook_callers) > _MAX_COMMANDS:
            del self._hook_callers[next(iter(self._hook_callers))]
        for key, command in self._commands.items():
            if key.process in callers:
                command.run = structs.replace(command.run, origin=origin_of(key.identity, 0))
                if is_save:
                    command.start_again()
            if key.process in callers or (key.is_host and key.identity.process in callers):
                command.is_due = True

    def _is_unchanged(self, thread: _Thread) -> bool:
        try:
            stat = os.pread(thread.descriptor, _STAT_BYTES, 0)
        except OSError:
            return False
        if not (stat.endswith(thread.tail) and stat.startswith(thread.head)):
            return False
        if thread.command.is_host:
            thread.command.note_children(thread.tail, stat)
        return True

    def _meet(self, tid: int) -> _Command:
        if tid in self._threads or len(self._threads) >= _MAX_THREADS:
            oldest = tid if tid in self._threads else next(iter(self._threads))
            os.close(self._threads.pop(oldest).descriptor)
        try:
            descriptor = os.open(f"/proc/{tid}/stat", os.O_RDONLY)
        except OSError:
            return self._unseen  # The kernel itself, or a process outside our pid namespace.
        try:
            stat = os.read(descriptor, _STAT_BYTES)
        except OSError:
            stat = b""
        if not (stat and (finding := self._ask_reader(tid))):
            os.close(descriptor)
            return self._unseen
        command = self._command_of(finding)
        thread = self._threads[tid] = _Thread(descriptor, stat, command)
        if command.is_host:
            command.note_children(thread.tail, stat)
        return command

    def _command_of(self, finding: _Finding) -> _Command:
        key = finding.key
        command = self._commands.pop(key, None)
        if command is None:
            actor, session, process, *_ = key.identity
            run = Run(new_run_id(), actor, finding.text, session, process, finding.origin)
            pause = self._config.quiet_time if key.is_host else _COMMAND_PAUSE
            command = _Command(run, min(pause, self._config.session_pause), key.is_host)
        self._commands[key] = command
        if len(self._commands) > _MAX_COMMANDS:
            del self._commands[next(iter(self._commands))]
        return command

    def _ask_reader(self, tid: int) -> _Finding | None:
        """The writer may hold its memory lock until it is answered, so never wait for good."""
        if self._reader is None:
            self._reader = SimpleQueue(), SimpleQueue()
            threading.Thread(target=self._read, args=self._reader, daemon=True).start()
        questions, answers = self._reader
        questions.put(tid)
        try:
            return answers.get(timeout=_READ_PATIENCE)
        except Empty:
            self._dismiss_reader()
            return None

    def _dismiss_reader(self) -> None:
        if self._reader:
            self._reader[0].put(0)
        self._reader = None

    def _read(self, questions: SimpleQueue[int], answers: SimpleQueue[_Finding | None]) -> None:
        processes = ProcessTree()
        while tid := questions.get():
            writer = processes.of_thread(tid)
            answers.put(self._examine(processes, writer, read_environment(tid)) if writer else None)

    def _examine(self, processes: ProcessTree, writer: Program, environment: bytes) -> _Finding:
        identity = self._agents.identify(writer, environment)
        top, root = command_lines.find_command(writer, self._agents, self._since)
        is_old = top.started < self._since
        is_host = is_old or command_lines.is_lasting(top, root, self._agents, identity)
        shell = top.parent
        is_job = shell and shell.session == top.session and shell.group != top.group
        if shell and is_job and is_prompt(shell) and not (top.forked or is_host):
            key = _Key(shell.key, top.group, False, False, identity)
        else:
            key = _Key(top.key, 0, top.forked, is_host, identity)
        if key in self._commands:
            return _Finding(writer, key, "")
        pipeline = processes.job(top) if key.job else [top]
        has_start = not (is_host or root.key in self._hook_callers)
        started_ns = min(root.started_ns, time.time_ns()) if has_start else 0
        origin = origin_of(identity, started_ns, is_sandbox=command_lines.is_sandbox(top))
        return _Finding(writer, key, command_lines.describe(pipeline, key.job), origin)
