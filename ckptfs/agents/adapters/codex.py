"""Codex CLI."""

import os
import re
import time
from collections.abc import Iterator
from uuid import UUID

from ckptfs.agents import settings, transcript
from ckptfs.agents.settings import Edit, Project
from ckptfs.agents.transcript import JsonObject, Said, SavedConversation

START = "codex"
NEXT_STEP = (
    "Start it with `ckptfs run -- codex`, trust the project and approve the hooks in /hooks,"
    " then try $ckpt list."
)
_TOOLS = "^(Bash|apply_patch|spawn_agent|send_input|mcp__.*)$"
"""These tools may write, or start a subagent."""
_INJECTED = re.compile(
    r"<(environment_context|user_instructions|skill|turn_aborted|subagent_notification)>"
    r"|# AGENTS\.md instructions"
)


def edits(project: Project) -> list[Edit]:
    hooks = settings.grouped_hooks(project.hook("codex"), settings.TURN_TIMEOUTS, _TOOLS)
    hooks["PostToolUse"] = hooks["PreToolUse"]
    # Codex would end a call after a minute, and `bisect` runs a test many times.
    patience = {"tool_timeout_sec": 3600}
    return [
        settings.Hooks(".codex/hooks.json", "codex", hooks),
        settings.Entry(".codex/config.toml", ["mcp_servers"], project.server, patience),
        *settings.skills(".agents/skills"),
    ]


def _read(record: JsonObject) -> Iterator[Said]:
    if record["type"] != "response_item":
        return
    item = record["payload"]
    kind = item["type"]
    if kind == "message" and item["role"] in ("user", "assistant"):
        text = transcript.text_of(item["content"])
        if not _INJECTED.match(text):
            yield Said(item["role"], text)
    elif kind.endswith("_call"):
        arguments = item.get("arguments") or item.get("input") or item.get("action")
        yield transcript.call(item.get("name", kind), arguments)
    elif kind.endswith("_call_output"):
        yield Said("tool", transcript.text_of(item.get("output")))


def messages(data: bytes) -> list[Said]:
    return transcript.collect(transcript.lines(data), _read)


def _new_id() -> str:
    """Threads are sorted by their ids, which are version 7 UUIDs."""
    bits = (time.time_ns() // 10**6) << 80 | int.from_bytes(os.urandom(10))
    return str(UUID(int=bits & ~(0xF << 76 | 3 << 62) | 7 << 76 | 2 << 62))


def fork(origin: SavedConversation) -> str:
    if not messages(origin.data):
        return "codex"
    session = _new_id()
    records = [line.record for line in transcript.lines(origin.data)]
    for record in records:
        payload = record.get("payload")
        keys = ("id", "session_id") if record.get("type") == "session_meta" else ("thread_id",)
        if isinstance(payload, dict):
            payload.update({key: session for key in keys if key in payload})
    home = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    folder = origin.folder or os.path.join(home, "sessions", time.strftime("%Y/%m/%d"))
    name = f"rollout-{time.strftime('%Y-%m-%dT%H-%M-%S')}-{session}.jsonl"
    transcript.write_fork(folder, name, transcript.encode(records))
    return f"codex resume {session}"
