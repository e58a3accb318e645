"""Running a command from a sandbox that bars the socket or the store: it goes through the mount.

The request is a file in `.checkpoints/.ctl/`, and `ckptfs.cli.bridge` answers it outside.
"""

import _socket
import errno
import json
import os
import sys

from ckptfs.errors import CkptfsError, Damaged, Refused
from ckptfs.protocol import client
from ckptfs.store import location

BRIDGED = (
    "save", "log", "show", "diff", "history", "blame", "search", "status", "review", "sessions",
    "explain", "deps", "context", "undo",
)  # fmt: skip
_BYTES_IN_A_NAME = 110
_WAY_OUT = "Run it outside, or use the ckptfs MCP server."
_MAX_INPUT = 128 * 1024
_NEED_NO_STORE = (
    "setup", "shell-init", "doctor", "hook", "mcp", "mount", "run", "workspaces", "recover",
)  # fmt: skip


def _is_barred(place: location.Location) -> bool:
    try:  # Under Landlock, access(2) would call everything writable.
        os.close(os.open(os.path.join(place.store, "lock"), os.O_WRONLY | os.O_CREAT, 0o600))
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOENT):
            return True
    try:
        probe = _socket.socket(_socket.AF_UNIX)
        try:
            probe.connect(os.devnull)  # Refused as no socket, unless the call itself is barred.
        finally:
            probe.close()
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def refusal(what: str) -> Refused:
    return Refused(
        f"{what} is not available in a sandbox, where an agent can only read the history, save,"
        " and undo its own rows by their ids.",
        f"{_WAY_OUT} `cp .checkpoints/REF/PATH .` works here.",
    )


def _refuse_in_a_part(directory: str) -> None:
    """A sandbox that shows only a folder of the workspace is not told about the rest."""
    for row in location.mount_table(containing=f" - {location.KIND} ".encode()):
        place = location.Location(row.point, row.source)
        if location.is_within(directory, place.root) and _is_barred(place):
            raise Refused(
                "This sandbox shows only a part of the workspace, and none of its history.",
                _WAY_OUT,
            )


def _submit(path: str, request: bytes) -> None:
    """The request travels in names, so that nothing has to be writable."""
    for offset in range(0, len(request), _BYTES_IN_A_NAME):
        os.stat(f"{path}@{offset}={request[offset : offset + _BYTES_IN_A_NAME].hex()}")
    with open(path, "rb") as file:
        os.fsync(file.fileno())


def forward(name: str, words: list[str], directory: str) -> int | None:
    """The command's exit code, or None if it can run in this process."""
    around = [place for place in location.mounts() if location.is_within(directory, place.root)]
    if name in _NEED_NO_STORE:
        return None
    if not around:
        _refuse_in_a_part(directory)
        return None
    try:
        client.check_store(around[-1])
    except Damaged:
        if name in ("status", "unmount"):
            return None
        raise
    if not _is_barred(around[-1]):
        return None
    if name not in BRIDGED:
        raise refusal(f"`ckptfs {name}`")
    # A sandbox binds folders such as .git again, and each is listed like a mount of its own.
    root = min((place.root for place in around if place.store == around[-1].store), key=len)
    request = {"words": [name, *words], "directory": os.path.relpath(directory, root)}
    if name == "context" and "-" in words:
        request["input"] = sys.stdin.buffer.read(_MAX_INPUT).decode(errors="replace")
    path = os.path.join(root, ".checkpoints", ".ctl", os.urandom(8).hex())
    try:
        _submit(path, json.dumps(request).encode())
    except OSError as error:
        raise Refused(
            f"This sandbox cannot reach the history through {root}/.checkpoints: {error.strerror}.",
            _WAY_OUT,
        ) from None
    with open(path + ".reply", "rb") as reply:
        try:
            code, errors = json.loads(reply.readline())
        except ValueError:
            raise CkptfsError("The mount gave no answer.", "Run `ckptfs doctor` outside.") from None
        sys.stdout.buffer.write(reply.read())
    sys.stdout.flush()
    sys.stderr.write(errors)
    return int(code)
