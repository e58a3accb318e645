"""An event can reach several of our hooks, and only one may act. This must start fast."""

from __future__ import annotations

import os
import time
from zlib import adler32, crc32

from ckptfs.agents.events import HookEvent
from ckptfs.store import location

_TOKEN_LIFE = 150
"""An agent that runs its hooks in turn may wait for the first one's longest time-out."""


def is_duplicate(event: HookEvent, payload: bytes, *, is_global: bool) -> bool:
    if event.borrowed and any(map(_has_cursors_hook, [*event.folders, os.path.expanduser("~")])):
        return True
    try:
        return not _is_first(event, payload, "user" if is_global else "project")
    except OSError:
        return False  # An event had better count twice than not at all.


def _has_cursors_hook(folder: str) -> bool:
    try:
        with open(os.path.join(folder, ".cursor", "hooks.json"), "rb") as file:
            return b" hook cursor" in file.read()
    except OSError:
        return False


def _is_first(event: HookEvent, payload: bytes, level: str) -> bool:
    """The user's hook and the project's race for a token, which the loser takes away.

    Settings cannot tell whether both will run: a project's may be untrusted, or in another folder.
    A token that is left at the same level shows that the same event has really happened again.
    """
    folder = os.path.join(location.home(), "heard")
    token = os.path.join(folder, f"{len(payload)}-{crc32(payload):x}-{adler32(payload):x}")
    if event.kind in ("start", "prompt"):
        _drop_old_tokens(folder)
    while True:
        try:
            os.symlink(level, token)
            return True
        except FileNotFoundError:
            os.stat(location.home())  # Without a home there is no workspace, and nothing to count.
            os.makedirs(folder, 0o700, exist_ok=True)
        except FileExistsError:
            is_others = os.readlink(token) != level and not _is_old(token)
            os.unlink(token)
            if is_others:
                return False


def _is_old(token: str) -> bool:
    return os.lstat(token).st_mtime < time.time() - _TOKEN_LIFE


def _drop_old_tokens(folder: str) -> None:
    try:
        for name in os.listdir(folder):
            if _is_old(token := os.path.join(folder, name)):
                os.unlink(token)
    except FileNotFoundError:
        pass  # There are none yet, or another hook is dropping them.
