"""Gemini CLI."""

import json
import os
import re
import shlex
import time
from collections.abc import Iterator
from contextlib import suppress
from uuid import uuid4

from ckptfs.agents import settings, transcript
from ckptfs.agents.settings import Edit, Project
from ckptfs.agents.transcript import JsonObject, Line, Said, SavedConversation

START = "gemini --prompt-interactive"
NEXT_STEP = "Start it with `ckptfs run -- gemini`, trust the folder, then try /ckpt list."
_EVENTS = ("SessionStart", "SessionEnd", "AfterAgent", "PreCompress", "AfterTool")
_TOOLS = "^(run_shell_command|write_file|replace|mcp_.*)$"
"""These tools may write."""
_INJECTED = re.compile(r"<(session_context|hook_context)>")


def edits(project: Project) -> list[Edit]:
    milliseconds = dict.fromkeys(_EVENTS, 10_000) | {"BeforeAgent": 120_000}
    hooks = settings.grouped_hooks(project.hook("gemini"), milliseconds)
    # The automatic kind fires before every model call, whether or not anything is compressed.
    hooks["PreCompress"]["matcher"] = "manual"
    hooks["AfterTool"]["matcher"] = _TOOLS
    prompt = json.dumps(f"/ckpt {{{{args}}}}\n\n{settings.FALLBACK}")
    command = f'# {settings.MARK}\ndescription = "{settings.DESCRIPTION}"\nprompt = {prompt}\n'
    return [
        settings.Hooks(".gemini/settings.json", "gemini", hooks),
        settings.Entry(".gemini/settings.json", ["mcpServers"], project.server),
        *(settings.File(f".gemini/commands/{name}.toml", command) for name in settings.COMMANDS),
    ]


def _patch(history: dict[str, Line], patch: JsonObject) -> None:
    for update in [patch, *patch.get("updates", [])]:
        if update.get("id") not in history:
            continue
        message = history[update["id"]].record
        if "content" in update:
            message["content"] = update["content"]
        results = {call["id"]: call for call in update.get("toolCalls", [])}
        for call in message.get("toolCalls", []):
            call.update(results.get(call["id"], {}))
    for key in patch.get("removeIds", []):
        history.pop(key, None)
    for key in patch.get("orderIds", []):
        if key in history:
            history[key] = history.pop(key)


def _replay(data: bytes) -> tuple[JsonObject, list[Line]]:
    """A transcript is a log of edits to the session's metadata and messages."""
    metadata: JsonObject = {}
    history: dict[str, Line] = {}
    for start, end, record in transcript.lines(data):
        with suppress(*transcript.ODD_SHAPE):
            if "$rewindTo" in record:
                while history and history.popitem()[0] != record["$rewindTo"]:
                    pass
            elif "$patch" in record:
                _patch(history, record["$patch"])
            elif "id" in record:
                first = history[record["id"]].start if record["id"] in history else start
                history[record["id"]] = Line(first, end, record)
            else:
                metadata |= record.get("$set", record)
                if "messages" in metadata:
                    history = {
                        message["id"]: Line(*history.get(message["id"], (start, end))[:2], message)
                        for message in metadata.pop("messages")
                    }
    return metadata, list(history.values())


def _read(record: JsonObject) -> Iterator[Said]:
    role = {"user": "user", "gemini": "assistant"}[record["type"]]
    content = record.get("content") or []
    parts = content if isinstance(content, list) else [content]
    # Tool traffic occurs twice: in `toolCalls`, and among the parts sent to the model.
    words = [
        transcript.text_of(part)
        for part in parts
        if isinstance(part, str) or ("text" in part and not part.get("thought"))
    ]
    yield Said(role, "\n".join(text for text in words if not _INJECTED.match(text)))
    for call in record.get("toolCalls", []):
        yield transcript.call(call["name"], call.get("args"))
        if result := call.get("result"):
            yield Said(
                "tool", "\n".join(map(_output, result if type(result) is list else [result]))
            )


def _output(part: JsonObject | str) -> str:
    if isinstance(part, dict) and "functionResponse" in part:
        response = part["functionResponse"].get("response", {})
        return transcript.text_of(response.get("output", response))
    return transcript.text_of(part)


def messages(data: bytes) -> list[Said]:
    return transcript.collect(_replay(data)[1], _read)


def fork(origin: SavedConversation) -> str:
    metadata, history = _replay(origin.data)
    if not transcript.collect(history, _read):
        return "gemini"
    session = str(uuid4())
    now = transcript.iso_time(time.time())
    metadata |= {"sessionId": session, "startTime": now, "lastUpdated": now}
    path = transcript.write_fork(
        origin.folder or os.path.expanduser("~/.gemini/tmp/ckptfs-forks"),
        f"session-{now[:16].replace(':', '-')}-{session[:8]}.jsonl",
        transcript.encode([metadata, *(line.record for line in history)]),
    )
    if origin.folder:
        return f"gemini --resume {session}"
    return f"gemini --session-file {shlex.quote(path)}"
