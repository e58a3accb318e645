"""What the server and the recorder both know of the placeholders that a sandbox mounts over."""

import stat

from msgspec import msgpack

from ckptfs.model import Run
from ckptfs.protocol.records import Place
from ckptfs.store.store import Store

KEY = "recorder_placeholders"
_CLAUDES_FOLDERS = (b".claude", b".cc-writes")


def stored(store: Store) -> dict[int, Place]:
    """Give each placeholder's place, by its inode."""
    return msgpack.decode(store.get_meta(KEY, b"\x80"), type=dict[int, Place])


def is_made(run: Run, name: bytes, mode: int) -> bool:
    """A sandbox makes mount points, and Claude Code itself an empty folder for its sandbox."""
    if run.origin is None:
        return False
    if run.origin.is_sandbox:
        return not stat.S_ISLNK(mode)
    is_agent_itself = bool(run.process) and not run.origin.started_ns
    return is_agent_itself and stat.S_ISDIR(mode) and name in _CLAUDES_FOLDERS
