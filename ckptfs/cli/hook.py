"""`ckptfs hook AGENT`. Whatever happens, it exits 0 and soon: other codes can block an agent."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` builds enums, which takes 2 ms.
import gc
import json
import os
import sys

from ckptfs.agents import AGENTS
from ckptfs.agents.duplicates import is_duplicate
from ckptfs.agents.events import HookEvent
from ckptfs.store import location

MAX_INPUT = 16 * 1024**2
_DEADLINE = 5


def run_hook(words: list[str], directory: str | None) -> int:
    gc.disable()  # This and `freeze` spare a tenth of the hook's time, in imports and at exit.
    try:
        _signal.signal(_signal.SIGALRM, lambda *_: os._exit(0))
        _signal.alarm(_DEADLINE)
        if "-C" in words[:-1]:
            at = words.index("-C")
            words, directory = words[:at] + words[at + 2 :], words[at + 1]
        data = _read_input()
        if words[0].lower() in AGENTS and data:
            event = HookEvent(words[0].lower(), json.loads(data))
            event.folders = [directory] if directory else event.folders
            if event.kind and (answer := _answer(event, data, "--global" in words)) is not None:
                os.write(sys.stdout.fileno(), json.dumps(answer).encode() + b"\n")
    except BaseException:
        if os.environ.get("CKPTFS_DEBUG"):
            sys.excepthook(*sys.exc_info())
    finally:
        _signal.alarm(0)
        gc.freeze()
        gc.enable()
    return 0


def _read_input() -> bytes:
    """Input past the limit is read to its end all the same, or the agent's write would fail."""
    data = sys.stdin.buffer.read(MAX_INPUT + 1)
    if len(data) <= MAX_INPUT:
        return data
    while sys.stdin.buffer.read(1 << 20):
        pass
    return b""


def _answer(event: HookEvent, data: bytes, is_global: bool) -> dict[str, object] | None:
    arguments = event.command()
    may_be_elsewhere = is_global and arguments is None
    if may_be_elsewhere and not any(map(location.is_in_workspace, event.folders or ["."])):
        return event.proceed()
    if is_duplicate(event, data, is_global=is_global):
        return event.proceed()
    if arguments is not None:
        from ckptfs.cli.slash import serve

        gc.enable()
        _signal.alarm(0)  # The user asked for this, and a restore takes as long as it takes.
        return event.served(serve(event, arguments))
    if event.kind == "tool done":
        from ckptfs.agents.asking import after_tool

        event.note = after_tool(event)
        return event.proceed()
    from ckptfs.agents import hook

    return event.proceed(hook.handle(event))
