"""One function over many files, in a process for each core.

`multiprocessing` would either fork a process that has threads or run the caller's main script
again, and its pools do not survive a crash.
"""

import contextlib
import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from ckptfs.errors import CkptfsError

T = TypeVar("T")
Job = tuple[str, bytes, *tuple[Any, ...]]
"""A function's arguments: a path, the file's bytes, and anything else."""

FILES_PER_WORKER = 50
"""Fewer are done sooner than a process starts."""
MAX_SECONDS = 30.0
"""One file may take this much processor time."""
_MAX_MEMORY = 2 * 1024**3
_NICENESS = 10
_BATCH_FILES, _BATCH_BYTES = 50, 256 * 1024
_BATCHES_AHEAD = 4
_ENDED_FROM_OUTSIDE = (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP)


def results(
    function: Callable[..., T], jobs: Iterable[Job], number: int
) -> Generator[T | None, None, None]:
    """The result of each of `number` jobs, in order; None where it crashed or hung a worker.

    Only a few jobs are taken ahead, and in the caller's thread. Closing it ends the workers.
    """
    if number < 2 * FILES_PER_WORKER:
        yield from (function(*job) for job in jobs)
        return
    size = min(len(os.sched_getaffinity(0)), number // FILES_PER_WORKER)
    with contextlib.closing(_Pool(function, size)) as pool:
        pending: deque[Future[list[Any]]] = deque()
        for batch in _batches(jobs):
            pending.append(pool.submit(batch))
            if len(pending) > size * _BATCHES_AHEAD:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()


def _batches(jobs: Iterable[Job]) -> Iterator[list[Job]]:
    batch: list[Job] = []
    size = 0
    for job in jobs:
        batch.append(job)
        size += len(job[1])
        if size >= _BATCH_BYTES or len(batch) == _BATCH_FILES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Pool:
    """Each thread waits on a process of its own."""

    def __init__(self, function: Callable[..., Any], size: int) -> None:
        self._function = function
        self._threads = ThreadPoolExecutor(size)
        self._workers: dict[int, subprocess.Popen[bytes]] = {}

    def submit(self, batch: list[Job]) -> Future[list[Any]]:
        return self._threads.submit(self._run, batch)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in list(self._workers.values()):
            worker.kill()
        self._threads.shutdown()
        for worker in self._workers.values():
            _end(worker)

    def _run(self, batch: list[Job]) -> list[Any]:
        thread = threading.get_ident()
        worker = self._workers.get(thread) or self._start(thread)
        if (found := _ask(worker, batch)) is not None:
            return found
        if _end(self._workers.pop(thread)) in _ENDED_FROM_OUTSIDE:
            raise CkptfsError("A process that was reading the code was killed.", "Try again.")
        return [None] if len(batch) == 1 else [self._run([job])[0] for job in batch]

    def _start(self, thread: int) -> subprocess.Popen[bytes]:
        worker = self._workers[thread] = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd="/",
            process_group=0,  # Ctrl-C is for the parent to handle.
        )
        # A worker that cannot start must not be taken for a file that cannot be read.
        if _ask(worker, (self._function, MAX_SECONDS)) is None:
            raise CkptfsError("Cannot start a process to read the code.", "Run `ckptfs doctor`.")
        return worker


def _ask(worker: subprocess.Popen[bytes], question: object) -> list[Any] | None:
    """Return a worker's answer, or None if the worker has ended."""
    assert worker.stdin and worker.stdout
    try:
        worker.stdin.write(pickle.dumps(question))
        worker.stdin.flush()
        answer: list[Any] = pickle.load(worker.stdout)
    except (BrokenPipeError, EOFError, pickle.UnpicklingError):
        return None
    return answer


def _end(worker: subprocess.Popen[bytes]) -> int:
    with contextlib.suppress(BrokenPipeError), worker:
        pass
    return worker.wait()


def _serve() -> None:
    """Answer until the parent's pipes close. A signal ends a job that hangs, even in C."""
    os.nice(_NICENESS)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):  # There is a lower limit already.
        resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY, _MAX_MEMORY))
    questions, answers = sys.stdin.buffer, sys.stdout.buffer
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        function, seconds = pickle.load(questions)
        found: list[Any] = []
        while True:
            answers.write(pickle.dumps(found))
            answers.flush()
            found = []
            for job in pickle.load(questions):
                signal.setitimer(signal.ITIMER_PROF, seconds)
                found.append(function(*job))


if __name__ == "__main__":
    _serve()
