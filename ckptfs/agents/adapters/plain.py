"""Conversations from any other tool: JSON or JSON Lines of role and content."""

import json
import shlex
from collections.abc import Iterator

from ckptfs.agents import transcript
from ckptfs.agents.transcript import JsonObject, Said, SavedConversation
from ckptfs.errors import BadInput

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_SHAPE = (
    'Give a JSON list of {"role": ..., "content": ...} objects, an object that holds such a list'
    ' as "messages", or one such object on each line.'
)


def normalize(data: bytes, name: str) -> bytes:
    """A user's file as JSON Lines, or an error that names the place."""
    try:
        document = json.loads(data)
    except UnicodeDecodeError as error:
        raise BadInput(f"{name} is not Unicode text.", "Save it as UTF-8.") from error
    except RecursionError as error:
        raise BadInput(f"{name} is nested too deeply.", _SHAPE) from error
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise BadInput(f"{name}, line {error.lineno}: {error.msg}.", _SHAPE) from error
        document = list(_json_lines(error.doc, name))
    if isinstance(document, dict):
        document = _lowered(document).get("messages", [document])
    if not isinstance(document, list) or not document:
        raise BadInput(f"{name} holds no messages.", _SHAPE)
    records = [_lowered(item) if isinstance(item, dict) else {} for item in document]
    for number, record in enumerate(records, 1):
        if not (isinstance(record.get("role"), str) and record.keys() & {"content", "tool_calls"}):
            raise BadInput(f"{name}: message {number} lacks a role or content.", _SHAPE)
    return transcript.encode(records)


def _lowered(record: JsonObject) -> JsonObject:
    return {key.strip().lower(): value for key, value in record.items()}


def _json_lines(text: str, name: str) -> Iterator[object]:
    *whole, last = text.split("\n")
    for number, line in enumerate(whole, 1):
        try:
            if line.strip():
                yield json.loads(line)
        except (ValueError, RecursionError) as error:
            raise BadInput(f"{name}, line {number}: not JSON.", _SHAPE) from error
    # The tool may still be writing the last line.
    yield from (line.record for line in transcript.lines(last.encode(errors="replace")))


def _read(record: JsonObject) -> Iterator[Said]:
    role = record["role"].strip().lower()
    yield from transcript.blocks(_ROLES.get(role, role), record.get("content"))
    for call in record.get("tool_calls") or []:
        function = call.get("function", call)
        yield transcript.call(function["name"], function.get("arguments"))


def messages(data: bytes) -> list[Said]:
    return transcript.collect(transcript.lines(data), _read)


def fork(origin: SavedConversation) -> str:
    return f"ckptfs show {shlex.quote(origin.ref)} --handoff"


def briefed(start: str, origin: SavedConversation) -> str:
    return f'{start} "$({fork(origin)})"'
