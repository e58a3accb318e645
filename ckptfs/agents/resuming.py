"""A checkpoint's conversation: reading it, and forking it into a new session."""

import os
from typing import NamedTuple

from msgspec import Struct

from ckptfs import config
from ckptfs.agents import AGENTS, adapters, marks
from ckptfs.agents.adapters import plain
from ckptfs.agents.marks import Mark
from ckptfs.agents.transcript import Said, SavedConversation
from ckptfs.errors import NotFound
from ckptfs.model import LOCAL, Checkpoint, Point, Trigger
from ckptfs.store import conversations, refs
from ckptfs.store.location import Location
from ckptfs.store.store import Store


class Message(Struct):
    index: int
    role: str
    """`user`, `assistant`, `tool` for a result, or `system`."""
    content: str
    tool: str | None
    """The tool is set for a tool call, whose content is its arguments."""
    time: str | None


class Conversation(Struct):
    ref: str
    """The checkpoint that holds it; for one made within a turn, an earlier one."""
    agent: str | None
    session: str | None
    messages: list[Message]


class _Held(NamedTuple):
    checkpoint: Checkpoint
    mark: Mark
    data: bytes
    text: str


def _holder(store: Store, checkpoint: Checkpoint) -> tuple[Checkpoint, Mark]:
    candidates = [checkpoint]
    if marks.KEY not in checkpoint.details:
        for session in filter(None, [checkpoint.session]):
            candidates += conversations.up_to(store, checkpoint.line, checkpoint.id, session, 1)
        candidates += conversations.up_to(store, checkpoint.line, checkpoint.id, None, 1)
    ref = refs.ref_of(store, checkpoint)
    for found in candidates:
        if mark := marks.mark_of(found):
            if mark.not_kept:
                raise NotFound(
                    f"The conversation of checkpoint {ref} was not kept: {mark.not_kept}.",
                    "`ckptfs config` shows the settings.",
                )
            return found, mark
    raise NotFound(
        f"Checkpoint {ref} has no conversation.",
        "`ckptfs setup AGENT` records an agent's; `ckptfs save --conversation FILE` attaches one.",
    )


def _load(store: Store, checkpoint: Checkpoint) -> _Held:
    with store.snapshot():
        # The recorder may have added the conversation since the checkpoint was looked up.
        checkpoint = store.checkpoints.get(checkpoint.id, checkpoint.line) or checkpoint
        holder, mark = _holder(store, checkpoint)
        data, text = conversations.read(store, holder), conversations.read_message(store, holder)
        earlier = conversations.up_to(store, holder.line, holder.id - 1, holder.session, 1)
    if not mark.complete and holder.line == LOCAL:
        limit = config.load(store.directory).max_conversation_size
        live = marks.read_transcript(mark.transcript, limit)
        if live and marks.continues(live, mark):
            before = marks.mark_of(earlier[0]) if earlier else None
            floor = before.size if before and marks.continues(live, before) else 0
            data = marks.place(mark, live, text, mark.size, floor)
    return _Held(holder, mark, data, text)


def _as_hooks_told_it(store: Store, holder: Checkpoint, session: str) -> list[Said]:
    """The earlier prompts and replies, for an agent that gave no transcript."""
    found = conversations.up_to(store, holder.line, holder.id - 1, holder.session, -1)
    return [
        Said(mark.role, text, time=mark.time)
        for earlier in reversed(found)
        if (mark := marks.mark_of(earlier)) and mark.session == session
        if (text := conversations.read_message(store, earlier))
    ]


def conversation(store: Store, checkpoint: Checkpoint) -> Conversation:
    """Everything said up to a checkpoint, ending with the prompt or reply that made it."""
    holder, mark, data, text = _load(store, checkpoint)
    said = adapters.transcripts(mark.agent).messages(data)
    if not data:
        said = _as_hooks_told_it(store, holder, mark.session)
    messages = [
        Message(index, one.role, one.text, one.tool or None, one.time or None)
        for index, one in enumerate(said)
    ]
    if text and not (mark.role == "assistant" and said and marks.is_reply(said[-1], text)):
        messages.append(Message(len(messages), mark.role, text, None, mark.time))
    ref = refs.ref_of(store, holder)
    return Conversation(ref, mark.agent or None, mark.session or None, messages)


def prompts(store: Store, checkpoint: Checkpoint) -> list[str]:
    """What `log --grep` searches: a checkpoint's own prompt, or all in an attached file."""
    mark = marks.mark_of(checkpoint)
    if mark and mark.role == "user":
        return [conversations.read_message(store, checkpoint)]
    if mark and not mark.agent:
        return [m.content for m in conversation(store, checkpoint).messages if m.role == "user"]
    return []


def beginning(store: Store, checkpoint: Checkpoint) -> Point:
    """The files as they were when a checkpoint's conversation began."""
    first, mark = _holder(store, checkpoint)
    for earlier in conversations.up_to(store, first.line, first.id, first.session, -1):
        if (its_mark := marks.mark_of(earlier)) and its_mark.session == mark.session:
            first = earlier
    if first.trigger == Trigger.PROMPT:
        return first.point
    return refs.before(store, refs.Resolved(first.point, first))


def check_resumable(store: Store, checkpoint: Checkpoint) -> None:
    _load(store, checkpoint)


def fork_conversation(place: Location, store: Store, checkpoint: Checkpoint) -> str:
    """Make a new session that ends where the checkpoint does. Returns the command to resume it."""
    holder, mark, data, _ = _load(store, checkpoint)
    folder = os.path.dirname(mark.transcript)
    origin = SavedConversation(
        data, place.root, refs.ref_of(store, checkpoint), folder if os.path.isdir(folder) else None
    )
    # Transcripts also hold permission and sandbox settings, which are not for others to choose.
    is_foreign = holder.line != LOCAL
    is_missing = not data and _as_hooks_told_it(store, holder, mark.session)
    if mark.agent in AGENTS and (is_foreign or is_missing):
        return plain.briefed(adapters.adapter(mark.agent).START, origin)
    return adapters.transcripts(mark.agent).fork(origin)
