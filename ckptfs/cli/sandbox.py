"""Running a command from a sandbox that bars the socket or the store: it goes through the mount.

The request is a file in `.checkpoints/.ctl/`, and `ckptfs.cli.bridge` answers it outside.
"""

import _socket
import json
import os
import sys

from ckptfs.errors import CkptfsError, Damaged, Refused
from ckptfs.protocol import client
from ckptfs.store import location

BRIDGED = ("save", "log", "show", "diff", "history", "blame", "search", "status")
_NEED_NO_STORE = (
    "setup", "shell-init", "doctor", "hook", "mcp", "mount", "run", "workspaces", "recover",
)  # fmt: skip


def _is_barred(place: location.Location) -> bool:
    if not os.access(place.store, os.W_OK):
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
        f"{what} is not available in a sandbox, where only {', '.join(BRIDGED)} work.",
        "Run it outside, or use the ckptfs MCP server. `cp .checkpoints/REF/PATH .` works here.",
    )


def forward(name: str, words: list[str], directory: str) -> int | None:
    """The command's exit code, or None if it can run in this process."""
    around = [place for place in location.mounts() if location.is_within(directory, place.root)]
    if name in _NEED_NO_STORE or not around:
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
    path = os.path.join(root, ".checkpoints", ".ctl", os.urandom(8).hex())
    with open(path, "wb") as file:
        file.write(json.dumps(request).encode())
        file.flush()
        os.fsync(file.fileno())
    with open(path + ".reply", "rb") as reply:
        try:
            code, errors = json.loads(reply.readline())
        except ValueError:
            raise CkptfsError("The mount gave no answer.", "Run `ckptfs doctor` outside.") from None
        sys.stdout.buffer.write(reply.read())
    sys.stdout.flush()
    sys.stderr.write(errors)
    return int(code)
