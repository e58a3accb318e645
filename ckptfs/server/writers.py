"""Inside the server: which command is writing, and when a new one begins."""

import os
import time
from collections.abc import Callable, Mapping

from msgspec import structs

from ckptfs.attribution.actors import Attributor, new_run_id
from ckptfs.attribution.destructive import is_destructive
from ckptfs.attribution.masking import mask
from ckptfs.attribution.open_files import has_open
from ckptfs.model import UNKNOWN, Run
from ckptfs.protocol import messages
from ckptfs.protocol.records import RUNS_REMEMBERED, Denied, Record, RunSeen
from ckptfs.server.nodes import Node

MAPPED = -1
"""This stands in for a thread id when the kernel writes mapped pages back."""
_MAX_STEPS = 20
_FLUSH_INTERVAL = 0.25


class Writers:
    def __init__(
        self,
        attributor: Attributor,
        nodes: Mapping[int, Node],
        write: Callable[[Record], int],
        flush: Callable[[int], None],
    ) -> None:
        """`flush` has mapped pages written for a thread, and may set its request aside."""
        self.attributor = attributor
        self._nodes = nodes
        self._write = write
        self._flush = flush
        self._flush_due = 0.0
        self._claims: dict[int, Run] = {}
        self._announced: dict[int, Run] = {}
        self._threads_of_destructive: dict[int, set[int]] = {}
        self._mapped_run = Run(new_run_id(), UNKNOWN, "(write through a memory map)")

    def start_afresh(self) -> None:
        self._announced.clear()
        self._threads_of_destructive.clear()

    def claim(self, message: messages.Seal) -> int:
        """The run that a ckptfs command's changes will belong to, or 0."""
        run = None
        if message.command is not None:
            run = self.attributor.divide(message.claim)
            run = structs.replace(run, id=new_run_id(), command=mask(message.command))
            self._claims[message.claim] = run
            for attempt in message.denied:
                self._announce(run)
                self._write(Denied(time.time_ns(), run.id, attempt))
        else:
            self._claims.pop(message.claim, None)
        self._claims = {thread: it for thread, it in self._claims.items() if is_alive(thread)}
        if message.is_save:
            self.attributor.saved()
        return run.id if run else 0

    def identify(self, thread: int) -> Run:
        return self._claims.get(thread) or self.attributor.resolve(thread)

    def announced(self, thread: int) -> int:
        """A thread's run, without waiting for mapped pages as `resolve` may."""
        self._announce(run := self.identify(thread))
        return run.id

    def resolve(self, thread: int) -> tuple[int, bool]:
        """A thread's run, and whether a checkpoint may later be wanted just before this change.

        That is so for a command's first change, and in `edit && git reset --hard` for git's.
        """
        run = self.identify(thread)
        if run.id in self._announced:
            threads = self._threads_of_destructive.get(run.id)
            if threads is None or thread in threads or len(threads) >= _MAX_STEPS:
                return run.id, False
        self._flush_for(thread)
        self._announce(run)
        if is_destructive(run.command):
            self._threads_of_destructive.setdefault(run.id, set()).add(thread)
        return run.id, True

    def is_destructive(self, run: int) -> bool:
        return run in self._threads_of_destructive

    def of_mapped_pages(self, inode: int) -> int:
        """The kernel does not say whose pages it writes back, so it takes evidence to name anyone.

        They are the last writer's only while that writer still has the file open.
        """
        run = self._mapped_run
        node = self._nodes.get(inode)
        if node and node.writer:
            last_run, thread = node.writer
            if is_alive(thread) and has_open(thread, node.name):
                run = last_run
        self._announce(run)
        return run.id

    def before_removal(self, thread: int) -> None:
        """Pages that are written back after their file has gone would be in no version."""
        if time.monotonic() >= self._flush_due:
            self._flush_for(thread)

    def _flush_for(self, thread: int) -> None:
        self._flush(thread)
        self._flush_due = time.monotonic() + _FLUSH_INTERVAL

    def wrote(self, inode: int, run: int, thread: int) -> None:
        if thread != MAPPED and (node := self._nodes.get(inode)):
            announced = self._announced.get(run)
            node.writer = (announced, thread) if announced else None

    def _announce(self, run: Run) -> None:
        if run.id not in self._announced:
            if len(self._announced) >= RUNS_REMEMBERED:
                del self._announced[oldest := next(iter(self._announced))]
                self._threads_of_destructive.pop(oldest, None)
            self._announced[run.id] = run
            self._write(RunSeen(run))


def is_alive(thread: int) -> bool:
    return os.access(f"/proc/{thread}", os.F_OK)
