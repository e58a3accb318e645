"""A checkpoint's place in its conversation, found although a transcript lags or leads its hook."""

from itertools import takewhile

import msgspec
from xxhash import xxh3_64_hexdigest

from ckptfs.agents import adapters, transcript
from ckptfs.agents.transcript import Said
from ckptfs.errors import Damaged
from ckptfs.model import Checkpoint

KEY = "conversation"
_COMPARED = 200


class Mark(msgspec.Struct, kw_only=True):
    """Kept as `details["conversation"]`."""

    agent: str = ""
    """The agent is empty for a file given to `save --conversation`."""
    session: str = ""
    """The agent's own id."""
    transcript: str = ""
    role: str = ""
    time: str = ""
    index: int | None = None
    """This is the index of the message that made the checkpoint, counted from 0."""
    size: int = 0
    digest: str = ""
    """The digest covers the `size` bytes that are stored."""
    complete: bool = True
    """A mark is incomplete until the transcript shows that it has caught up."""
    not_kept: str = ""


def mark_of(checkpoint: Checkpoint) -> Mark | None:
    if KEY not in checkpoint.details:
        return None
    try:
        return msgspec.convert(checkpoint.details[KEY], Mark)
    except msgspec.ValidationError as error:
        raise Damaged(f"Checkpoint {checkpoint.id} has an invalid conversation: {error}.") from None


def continues(data: bytes, mark: Mark) -> bool:
    return xxh3_64_hexdigest(memoryview(data)[: mark.size]) == mark.digest


def same_words(one: str, other: str) -> bool:
    """Agents trim a prompt, and add attached files after it."""
    one, other = (" ".join(text[: 8 * _COMPARED].split())[:_COMPARED] for text in (one, other))
    return bool(other) and (one + " ").startswith(other + " ")


def is_reply(said: Said, text: str) -> bool:
    """Some agents report all that they said in a turn, and others only the last of it."""
    if said.role != "assistant" or said.tool:
        return False
    return same_words(said.text, text) or text.strip().endswith(said.text.strip())


def place(mark: Mark, data: bytes, text: str, seen: int, floor: int = 0) -> bytes:
    """Cut `data` for a checkpoint and fill in its mark.

    The transcript had `seen` bytes when the hook ran, and `floor` at the checkpoint before.
    A prompt's checkpoint ends just before that prompt, and a turn's just after its reply.
    """
    seen = max(seen, floor)
    seen = data.find(b"\n", seen - 1) + 1 or len(data) if seen else 0
    messages = adapters.transcripts(mark.agent).messages(data)
    written = [said for said in messages if said.start < seen]
    later = messages[len(written) :]
    fresh = [said for said in written[-1:] if said.start >= floor]
    end: int | None = seen
    if mark.role == "user":
        candidates = (said for said in fresh + later if said.role == "user")
        end = next((said.start for said in candidates if same_words(said.text, text)), None)
    elif mark.role == "assistant":
        own = [*fresh, *takewhile(lambda said: said.role != "user", later)] if fresh else later
        end = next((said.end for said in own if text and is_reply(said, text)), None)
        if end is None and fresh:
            end = next((said.start for said in later if said.role == "user"), None)
        if end is None and not text and not any(said.role == "user" for said in later):
            seen = len(data)
        end = end and max(end, seen)
    mark.complete = end is not None
    data = data[: seen if end is None else end]
    held = [said for said in messages if said.start < len(data)]
    ends_with_it = held and (not text or mark.role == "" or is_reply(held[-1], text))
    mark.index = len(held) - bool(ends_with_it and mark.role != "user")
    mark.size, mark.digest = len(data), xxh3_64_hexdigest(data)
    return data


def read_transcript(path: str, limit: int) -> bytes | None:
    """Whole lines, or None past the limit. A transcript that is not there yet is empty."""
    data = transcript.read_file(path, limit + 1)
    if len(data) > limit:
        return None
    if path.endswith(".json"):  # Older Gemini versions rewrite one document.
        return transcript.document_as_lines(data)
    return transcript.whole_lines(data)
