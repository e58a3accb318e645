"""Claude Code."""

import os
import re
import shlex
import time
from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from ckptfs.agents import settings, transcript
from ckptfs.agents.settings import Edit, Project
from ckptfs.agents.transcript import JsonObject, Line, Said, SavedConversation

START = "claude"
NEXT_STEP = "Start it with `ckptfs run -- claude`, approve the MCP server, then try /ckpt list."
_TOOLS = "^(Bash|Monitor|Write|Edit|MultiEdit|NotebookEdit|Agent|Task|SendMessage|mcp__.*)$"
"""These tools may write, or start a subagent."""
_FORKED_TYPES = ("user", "assistant", "attachment", "system")
_SESSION_FIELDS = ("slug", "teamName", "agentName", "sourceToolAssistantUUID")
_NOT_TYPED = ("<local-command-", "<task-notification>", "[Request interrupted")


def edits(project: Project) -> list[Edit]:
    hooks = settings.grouped_hooks(project.hook("claude"), settings.TURN_TIMEOUTS, _TOOLS)
    hooks |= dict.fromkeys(("PostToolUse", "PostToolUseFailure"), hooks["PreToolUse"])
    state = os.path.join(os.environ.get("CLAUDE_CONFIG_DIR") or "~", ".claude.json")
    private = project.tracks(".mcp.json")
    return [
        settings.Hooks(".claude/settings.local.json", "claude", hooks),
        settings.Entry(".mcp.json", ["mcpServers"], None if private else project.server),
        settings.Entry(
            os.path.expanduser(state),
            ["projects", project.root, "mcpServers"],
            project.server if private else None,
        ),
        *settings.skills(".claude/skills"),
    ]


def _read(record: JsonObject) -> Iterator[Said]:
    role, content = record["type"], None
    if role == "attachment" and record["attachment"]["type"] == "queued_command":
        role, content = "user", record["attachment"]["prompt"]  # It arrived in mid-turn.
    if role not in ("user", "assistant") or record.get("isMeta"):
        return
    for said in transcript.blocks(role, content or record["message"]["content"]):
        if said.role != "user":
            yield said
        elif record.get("isCompactSummary") or said.text.startswith(_NOT_TYPED):
            yield said._replace(role="system")
        elif said.text.startswith("<command-"):
            typed = re.findall(r"<command-(?:name|args)>(.*?)</command-", said.text, re.DOTALL)
            yield said._replace(text=" ".join(typed).strip())
        else:
            yield said


def _main_lines(data: bytes) -> list[Line]:
    return [line for line in transcript.lines(data) if not line.record.get("isSidechain")]


def messages(data: bytes) -> list[Said]:
    """A rewind branches at a prompt, while parallel tool calls branch within a turn."""
    turn: list[Said] = []
    turns: dict[str, list[Said]] = {}
    earlier: dict[int, list[Said]] = {}
    for line in _main_lines(data):
        record = line.record
        said = transcript.collect([line], _read)
        if not said and "uuid" not in record:
            continue
        turn = turns.get(str(record.get("parentUuid")), turn)
        if said and said[0].role == "user" and record["type"] == "user":
            earlier[said[0].start], turn = turn, []
        turn += said
        turns[str(record.get("uuid", ""))] = turn
    live = [turn]
    while turn and (turn := earlier.get(turn[0].start, [])):
        live.append(turn)
    return [said for turn in reversed(live) for said in turn]


def _renamed(value: Any, new_ids: dict[str, str], key: str = "") -> Any:
    """Message ids also occur in nested fields, such as a compaction's preserved messages."""
    if isinstance(value, dict):
        return {name: _renamed(item, new_ids, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_renamed(item, new_ids, key) for item in value]
    return new_ids.get(value, value) if isinstance(value, str) and "uuid" in key.lower() else value


def fork(origin: SavedConversation) -> str:
    session = str(uuid4())
    kept: list[JsonObject] = []
    replacements = []
    new_ids: dict[str, Any] = {}
    for _, _, record in _main_lines(origin.data):
        old = str(record.get("uuid", ""))
        if record.get("type") in _FORKED_TYPES:
            new_ids[old] = str(uuid4())
            kept.append({key: record[key] for key in record if key not in _SESSION_FIELDS})
        elif record.get("type") == "content-replacement":
            replacements.append(record)
        elif old:  # What followed a dropped record now follows its parent.
            new_ids[old] = new_ids.get(str(record.get("parentUuid")))
    if not any(record["type"] == "user" for record in kept):
        return "claude"
    kept[-1]["timestamp"] = transcript.iso_time(time.time())
    records = (_renamed(record, new_ids) | {"sessionId": session} for record in kept + replacements)
    home = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
    folder = os.path.join(home, "projects", re.sub("[^a-zA-Z0-9]", "-", origin.root))
    transcript.write_fork(origin.folder or folder, f"{session}.jsonl", transcript.encode(records))
    started_in = str(kept[0].get("cwd") or origin.root) if origin.folder else origin.root
    enter = "" if started_in == origin.root else f"cd {shlex.quote(started_in)} && "
    return f"{enter}claude --resume {session}"
