"""Cursor. Its sessions live in private databases, so a new one starts from a briefing."""

import re
from collections.abc import Iterator

from ckptfs.agents import settings, transcript
from ckptfs.agents.adapters import plain
from ckptfs.agents.settings import Edit, Project
from ckptfs.agents.transcript import JsonObject, Said, SavedConversation

START = "agent"
NEXT_STEP = "Mount the workspace, reopen it in Cursor, then try /ckpt list."
_EVENTS = ("sessionStart", "sessionEnd", "stop", "preCompact", "postToolUse", "postToolUseFailure")


def edits(project: Project) -> list[Edit]:
    timeouts = dict.fromkeys(_EVENTS, 10) | {"beforeSubmitPrompt": 120}
    command = project.hook("cursor")
    hooks = {event: {"command": command, "timeout": limit} for event, limit in timeouts.items()}
    # Cursor may start a server in `~`, and ignores `cwd`. Unlike a path, its own name for the
    # project stays right in a copy or a fork.
    server = project.server | {"args": ["mcp", *project.flags, "-C", "${workspaceFolder}"]}
    return [
        settings.Hooks(".cursor/hooks.json", "cursor", hooks, required={"version": 1}),
        settings.Entry(".cursor/mcp.json", ["mcpServers"], server),
        *settings.skills(".cursor/skills"),
    ]


def _read(record: JsonObject) -> Iterator[Said]:
    for said in transcript.blocks(record["role"], record["message"]["content"]):
        query = re.search(r"<user_query>(.*)</user_query>", said.text, re.DOTALL)
        yield said._replace(text=query[1].strip()) if query and said.role == "user" else said


def messages(data: bytes) -> list[Said]:
    return transcript.collect(transcript.lines(data), _read)


def fork(origin: SavedConversation) -> str:
    return plain.briefed(START, origin)
