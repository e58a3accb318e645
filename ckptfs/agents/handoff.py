"""A Markdown briefing from which any agent can carry on: goal, recent turns, files changed."""

from collections.abc import Iterable, Sequence

from ckptfs.agents.resuming import Conversation, Message
from ckptfs.errors import BadInput
from ckptfs.wording import and_more

DEFAULT_BUDGET = 4000
MIN_BUDGET = 100
_BYTES_PER_TOKEN = 4
_TOOL_BYTES = 200


def check_budget(budget: int) -> None:
    if budget < MIN_BUDGET:
        raise BadInput(f"A briefing needs a budget of at least {MIN_BUDGET} tokens.")


def briefing(ref: str, talk: Conversation, changes: Sequence[tuple[str, str]], budget: int) -> str:
    """Write a briefing of at most `budget` tokens of four bytes.

    `changes` has (change, path) pairs.
    """
    room = budget * _BYTES_PER_TOKEN
    prompts = [message for message in talk.messages if message.role == "user"]
    title = f"# Hand-off from checkpoint {_clip(ref, 40)}\n"
    goal = "\n## Goal\n\n" + _quote(prompts[0].content if prompts else "Not stated.", room // 5)
    listed = _fitting((f"- {change}: {_one_line(path)}\n" for change, path in changes), room // 5)
    if len(listed) < len(changes):
        listed.append(f"- {and_more(len(changes) - len(listed))}\n")
    files = "\n## Files changed\n\n" + ("".join(listed) or "None.\n")
    heading = "\n## Recent turns\n"
    left = room - len((title + goal + heading + files).encode())

    turns = _fitting((_entry(message, left // 3) for message in reversed(talk.messages)), left)
    earlier = ""
    if len(turns) < len(talk.messages):
        # Requests that no longer fit in full still say what the work has been about.
        turns = _fitting(turns, left * 3 // 4) or turns
        lines = (
            f"- {_clip(_one_line(message.content), 120)}\n"
            for message in reversed(prompts[1:])
            if message.index < len(talk.messages) - len(turns)
        )
        label = "\n## Earlier requests\n\n"
        if kept := _fitting(lines, left - len((label + "".join(turns)).encode())):
            earlier = label + "".join(reversed(kept))
    return title + goal + earlier + heading + "".join(reversed(turns)) + files


def _entry(message: Message, limit: int) -> str:
    if message.tool or message.role == "tool":
        label = f"Called {_one_line(message.tool)}" if message.tool else "Result"
        return f"\n- {_clip(f'{label}: {_one_line(message.content)}', min(_TOOL_BYTES, limit))}\n"
    speaker = _clip(_one_line(message.role), 20).capitalize()
    return f"\n**{speaker}**\n\n{_quote(message.content, limit)}"


def _quote(text: str, limit: int) -> str:
    """Quoted, so that a heading in a message is not taken for one of the briefing's."""
    return _clip("\n".join(f"> {line}" for line in text[:limit].strip().splitlines()), limit) + "\n"


def _one_line(text: str) -> str:
    return " ".join(text[:2000].split())


def _clip(text: str, limit: int) -> str:
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return data.decode()
    return data[: max(limit - 3, 0)].decode(errors="ignore") + "…"


def _fitting(pieces: Iterable[str], room: int) -> list[str]:
    kept = []
    for piece in pieces:
        room -= len(piece.encode(errors="replace"))
        if room < 0:
            break
        kept.append(piece.encode(errors="replace").decode())
    return kept
