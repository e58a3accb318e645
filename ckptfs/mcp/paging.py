"""Keeping replies small enough for a model's context, with a way to ask for the rest."""

import codecs
import json
from collections.abc import Iterable
from typing import Any

import msgspec

MAX_REPLY = 24_000
"""Characters of JSON."""
MAX_TEXT = 16_000
"""Bytes of a file or patch."""
_MAX_ITEMS = 200
_MAX_STRING = 2000
_MAX_NESTED_ITEMS = 20

Reply = dict[str, Any]


def as_json(reply: Reply) -> str:
    return json.dumps(reply, ensure_ascii=False, separators=(",", ":"))


def page(result: object, offset: int = 0, limit: int = _MAX_ITEMS) -> Reply:
    """The same stretch of each list in a result. `next_offset` is set if any of them goes on."""
    whole = msgspec.to_builtins(result)
    count, longest = min(limit, _MAX_ITEMS), _MAX_STRING
    while True:
        totals: dict[str, int] = {}
        reply: Reply = _window(whole, slice(offset, offset + count), longest, totals, "")
        reply["next_offset"] = offset + count if totals else None
        if totals:
            reply["totals"] = totals
        if len(as_json(reply)) <= MAX_REPLY or longest == 1:
            return reply
        count, longest = (count // 2, longest) if count > 1 else (1, longest // 2)


def _window(value: Any, part: slice, longest: int, totals: dict[str, int], name: str) -> Any:
    if isinstance(value, dict):
        return {key: _window(item, part, longest, totals, key) for key, item in value.items()}
    if isinstance(value, list | tuple):
        if len(value) > part.stop:
            totals[name] = len(value)
        return [_clipped(item, longest) for item in value[part]]
    return _clipped(value, longest)


def _clipped(value: Any, longest: int) -> Any:
    if isinstance(value, dict):
        return {key: _clipped(item, longest) for key, item in value.items()}
    if isinstance(value, list | tuple):
        more = len(value) - _MAX_NESTED_ITEMS
        kept = [_clipped(item, longest) for item in value[:_MAX_NESTED_ITEMS]]
        return [*kept, f"… {more} more"] if more > 0 else kept
    if isinstance(value, str):
        return readable(value if len(value) <= longest else value[:longest] + "…")
    return value


def readable(text: str) -> str:
    """A file name that is not UTF-8 cannot be sent as it is."""
    return text.encode(errors="backslashreplace").decode()


def text_page(data: bytes, offset: int) -> Reply:
    """`data` starts at `offset`, and has more than `MAX_TEXT` bytes if the text goes on."""
    length = MAX_TEXT
    while True:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        text = decoder.decode(data[:length], final=len(data) <= length)
        used = length - len(decoder.getstate()[0])
        reply = {"text": text, "next_offset": offset + used if len(data) > length else None}
        if len(as_json(reply)) <= MAX_REPLY:
            return reply
        length //= 2


def stretch(pieces: Iterable[bytes], offset: int) -> bytes:
    """What `text_page` needs of a stream, which is read no further."""
    data = bytearray()
    for piece in pieces:
        data += piece[offset : offset + MAX_TEXT + 1]
        offset = max(offset - len(piece), 0)
        if len(data) > MAX_TEXT:
            break
    return bytes(data)
