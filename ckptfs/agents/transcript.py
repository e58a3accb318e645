"""What all transcripts share: JSON Lines, read leniently, since their formats are not stable."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ckptfs.errors import CkptfsError

JsonObject = dict[str, Any]
ODD_SHAPE = (AttributeError, LookupError, TypeError, ValueError, OverflowError)
"""What reading a record of an unknown shape can raise."""


class Line(NamedTuple):
    start: int
    end: int
    record: JsonObject


class Said(NamedTuple):
    """This is one message.

    A tool call is the assistant's and names the tool; its result has role tool.
    """

    role: str
    text: str
    tool: str = ""
    time: str = ""
    start: int = 0
    end: int = 0


class SavedConversation(NamedTuple):
    """What a fork starts from."""

    data: bytes
    root: str
    ref: str
    folder: str | None
    """Where the original transcript lies, if that folder still exists."""


def lines(data: bytes) -> Iterator[Line]:
    """Yield each line that holds a JSON object. Half-written and foreign lines are passed over."""
    start = 0
    while start < len(data):
        end = data.find(b"\n", start) + 1 or len(data)
        try:
            record = json.loads(data[start:end])
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            yield Line(start, end, record)
        start = end


def whole_lines(data: bytes) -> bytes:
    """Drop a half-written last line. A last line that lacks only its line end gets it."""
    length = data.rfind(b"\n") + 1
    return data + b"\n" if any(lines(data[length:])) else data[:length]


def read_file(path: str, limit: int) -> bytes:
    """Read `path` only if it is a readable, regular file: a pipe would stall the recorder."""
    try:
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file.read(min(limit, os.path.getsize(path)))
    except OSError:
        pass
    return b""


def document_as_lines(data: bytes) -> bytes:
    """Turn one object with `messages` into a line for the rest of it and a line per message."""
    try:
        document = json.loads(data)
        history = document.pop("messages")
        document.pop("lastUpdated", None)
        return encode([document, *history])
    except (*ODD_SHAPE, RecursionError):
        return whole_lines(data)


def encode(records: Iterable[JsonObject]) -> bytes:
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records).encode()


def collect(source: Iterable[Line], read: Callable[[JsonObject], Iterable[Said]]) -> list[Said]:
    """The messages that `read` finds in each line, with their place and the record's time."""
    found = []
    for start, end, record in source:
        try:
            for role, text, tool, time, _, _ in read(record):
                if text.strip() or tool or role == "tool":
                    time = time or str(record.get("timestamp") or "")
                    found.append(Said(role, _valid(text), _valid(tool), _valid(time), start, end))
        except ODD_SHAPE:
            continue
    return found


def _valid(text: str) -> str:
    """JavaScript cuts strings between the halves of a surrogate pair."""
    return text.encode(errors="replace").decode()


def text_of(content: object) -> str:
    """The words in a string or a list of blocks; anything else as JSON."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict) and "text" in content:
        return text_of(content["text"])
    if isinstance(content, dict) and (
        "image" in str(content.get("type")) or "inlineData" in content
    ):
        return "[image]"
    return json.dumps(content, ensure_ascii=False)


def call(tool: str, arguments: object) -> Said:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return Said("assistant", text, tool)


def blocks(role: str, content: Any) -> Iterator[Said]:
    """The messages in content of the Anthropic API's shape."""
    words = []
    tools = []
    parts: list[Any] = content if isinstance(content, list) else [content]
    for block in parts:
        kind = block.get("type") if isinstance(block, dict) else None
        if kind == "tool_use":
            tools.append(call(block["name"], block.get("input")))
        elif kind == "tool_result":
            tools.append(Said("tool", text_of(block.get("content"))))
        elif kind not in ("thinking", "redacted_thinking"):
            words.append(block)
    yield Said(role, text_of(words))
    yield from tools


def iso_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def write_fork(folder: str, name: str, data: bytes) -> str:
    """Write a new, private file. An existing one is never touched."""
    path = os.path.join(folder, name)
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
    except OSError as error:
        raise CkptfsError(
            f"Cannot write the forked conversation {path}: {error.strerror}.",
            "`ckptfs show REF --handoff` writes a briefing instead.",
        ) from error
    return path
