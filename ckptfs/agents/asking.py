"""A hook asks the recorder what there is to tell. It follows every tool, so it starts fast."""

from __future__ import annotations

import os
import sys
import time

from ckptfs.agents.events import HookEvent
from ckptfs.errors import CkptfsError, NotFound
from ckptfs.protocol import client
from ckptfs.store import location

_PATIENCE = {"tool done": 3.5, "turn": 2.0, "prompt": 0.7}
_TIME_TO_REPLY = 0.2


def after_tool(event: HookEvent) -> str:
    """A prompt's hook says so if the folder is unprotected, and this one stays silent."""
    try:
        return news(event, find_place(event))
    except CkptfsError:
        return ""


def find_place(event: HookEvent) -> location.Location:
    *first, last = event.folders or ["."]
    for folder in first:
        try:
            return location.find(folder)
        except NotFound:
            continue
    return location.find(last)


def news(event: HookEvent, place: location.Location) -> str:
    """The recorder keeps what it cannot say in time, for the next hook that asks."""
    patience = _PATIENCE[event.kind]
    folder = location.absolute([*event.folders, "."][0])
    question = {
        "kind": event.kind,
        "root": place.root,
        "folder": folder,
        "actor": os.environ.get("CKPTFS_ACTOR") or event.agent,
        "session": os.environ.get("CKPTFS_SESSION") or event.session or event.agent,
        "task": event.task,
        "command": event.shell_command,
        "arguments": event.arguments,
        "program": _program(folder, place),
        "deadline": time.monotonic() + patience - _TIME_TO_REPLY,
    }
    question["thread"] = event.session or question["session"]
    try:
        asked = {"question": question}
        return str(client.request(place, "tell", asked, timeout=patience, progress=client.give_up))
    except (CkptfsError, OSError):
        return ""


def _program(folder: str, place: location.Location) -> list[str]:
    """The agent's shell may have another PATH than its hooks, and may have left the workspace."""
    program = os.path.abspath(sys.argv[0]) if sys.argv[0].endswith("/ckptfs") else "ckptfs"
    return [program] if location.is_within(folder, place.root) else [program, "-C", place.root]
