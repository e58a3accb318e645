"""Running restic: with secrets only in its environment, and never waiting for it without end."""

import ctypes
import re
import signal
import subprocess
import time
from contextlib import suppress

from ckptfs.backup.settings import Repository, without_login
from ckptfs.errors import CkptfsError
from ckptfs.protocol import process

OLDEST_VERSION = (0, 14)
STALL_PATIENCE = 60.0
"""restic is stopped after it has moved next to no data for this long."""
RETRY_PATIENCE = 8.0
"""The same, once it has reported an error. It would go on retrying for up to 15 minutes."""
_SIGN_OF_LIFE = 32 * 1024
_LOCK_PATIENCE = 20.0
_LOCK_PAUSE = 2.0
_TIME_TO_UNLOCK = 3.0
_LONGEST_REASON = 400
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


class Failed(CkptfsError):
    def __init__(self, cause: str, said: str = "") -> None:
        super().__init__(cause)
        self.said = said
        """All that restic wrote to its standard error."""

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.said))


def check_version(repository: Repository) -> None:
    said = run(repository, "version")
    found = re.search(r"(\d+)\.(\d+)", said)
    if not found or (int(found[1]), int(found[2])) < OLDEST_VERSION:
        raise CkptfsError(
            f"Backups need restic 0.14 or newer, and {repository.program} is {said.strip()}.",
            "Install a newer one from your distribution, or from https://restic.net.",
        )


def run(repository: Repository, *arguments: str, cwd: str = "/", may_ask: bool = False) -> str:
    """Returns restic's output. With `may_ask`, ssh may put its questions on the terminal.

    A lock in the way was left by a restic that was killed, or is another workspace's for a moment.
    """
    deadline = time.monotonic() + _LOCK_PATIENCE
    while True:
        try:
            return _run_once(repository, arguments, cwd, may_ask)
        except Failed as failure:
            if not failure.says("is already locked") or time.monotonic() > deadline:
                raise
        _run_once(repository, ("unlock",), cwd, may_ask)  # This removes only stale locks.
        time.sleep(_LOCK_PAUSE)


def _run_once(repository: Repository, arguments: tuple[str, ...], cwd: str, may_ask: bool) -> str:
    address = {"RESTIC_REPOSITORY": repository.address_with_login}
    child = subprocess.Popen(
        [repository.program, "--quiet", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=cwd,
        env=process.environment() | repository.environment | address,
        start_new_session=not may_ask,
        # A restic that outlived its caller would read files that the next backup is rewriting.
        preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
    )
    with child:
        try:
            output, errors = _wait(child, repository)
        finally:
            _stop(child)
    said = _text(errors)
    if child.returncode < 0:
        raise Failed(f"restic was ended by signal {-child.returncode}.", said)
    if child.returncode:
        raise Failed(f"restic says: {_reason(said) or f'exit code {child.returncode}.'}", said)
    return output.decode(errors="replace")


def _wait(child: subprocess.Popen[bytes], repository: Repository) -> tuple[bytes, bytes]:
    """A first backup may rightly take hours, so the limit is on silence and not on time."""
    moved, alive, said_before = 0, time.monotonic(), 0
    while True:
        try:
            return child.communicate(timeout=1)
        except subprocess.TimeoutExpired as waiting:
            said = _text(waiting.stderr or b"")
        now_moved = _bytes_moved(child.pid)
        if now_moved is None or now_moved > moved + _SIGN_OF_LIFE:
            moved, alive, said_before = now_moved or 0, time.monotonic(), len(said)
        silence = time.monotonic() - alive
        if "retrying" in said[said_before:] and silence > RETRY_PATIENCE:
            raise Failed(f"restic says: {_reason(said)}", said)
        if silence > STALL_PATIENCE:
            raise Failed(f"{repository.shown} gave no answer for {STALL_PATIENCE:.0f} s.", said)


def _bytes_moved(pid: int) -> int | None:
    """What a process has read and written, on sockets too. None where the kernel does not say."""
    with suppress(OSError), open(f"/proc/{pid}/io") as counts:
        return sum(int(line.split()[1]) for line in counts if line.startswith(("rchar", "wchar")))
    return None


def _stop(child: subprocess.Popen[bytes]) -> None:
    """An interrupted restic removes its lock from the repository, if it can reach it."""
    child.send_signal(signal.SIGINT)
    with suppress(subprocess.TimeoutExpired):
        child.wait(_TIME_TO_UNLOCK)
    child.kill()


def _text(errors: bytes) -> str:
    return without_login(errors.decode(errors="replace"))


def _reason(said: str) -> str:
    """The line that names the cause. A Go traceback or advice may follow it."""
    lines = [line.strip() for line in said.splitlines() if line.strip()]
    telling = [line for line in lines if re.search("Fatal:|returned error|already locked", line)]
    line = (telling[-1:] or lines[:1] or [""])[0]
    # With --json, newer versions wrap the message.
    if wrapped := re.search(r'"message":"((?:[^"\\]|\\[^n])*)', line):
        line = wrapped[1].replace("\\", "").replace("u003c", "<").replace("u003e", ">")
    line = re.sub(r"^Fatal: |^.*returned error, retrying after [^:]*: ", "", line)
    return line and line[:_LONGEST_REASON].rstrip(".") + "."
