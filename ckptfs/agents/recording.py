"""Storing conversations. The operations here run in the recorder, after the hook has returned."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from ckptfs import config
from ckptfs.agents import marks
from ckptfs.agents.adapters import plain
from ckptfs.agents.marks import Mark
from ckptfs.attribution.masking import mask
from ckptfs.errors import BadInput, Refused
from ckptfs.model import LOCAL, Checkpoint, Trigger
from ckptfs.store import conversations, location
from ckptfs.store.store import Store
from ckptfs.store.times import format_moment
from ckptfs.store.turns import Turns

MAX_SUMMARY = 200
_REVISITED = 4
"""How many of a session's checkpoints may still be waiting for their transcript."""
_ROLES: dict[str, str] = {Trigger.PROMPT: "user", Trigger.TURN: "assistant"}


class HookReport(msgspec.Struct, kw_only=True):
    """What a hook passes on."""

    agent: str
    actor: str
    session: str
    own_session: str = ""
    text: str = ""
    transcript: str = ""
    seen: int = 0
    handed_over: bool = False
    """The transcript is a copy, to be deleted once it is stored."""


def record(store: Store, checkpoint: int | None, report: HookReport) -> None:
    """What is typed in the middle of a turn has no checkpoint."""
    found = store.checkpoints.get(checkpoint) if checkpoint else None
    try:
        if found:
            _record(store, found, report)
    finally:
        if report.handed_over:
            with suppress(FileNotFoundError):
                os.unlink(report.transcript)


def _record(store: Store, checkpoint: Checkpoint, report: HookReport) -> None:
    mark = Mark(
        agent=report.agent,
        session=report.own_session,
        transcript="" if report.handed_over else report.transcript,
        role=_ROLES.get(checkpoint.trigger, ""),
        time=format_moment(checkpoint.time_ns),
    )
    earlier = _recent(store, report, checkpoint.id - 1)
    if checkpoint.trigger == Trigger.PROMPT:
        words = " ".join(mask(report.text).split())
        checkpoint.summary = words[: MAX_SUMMARY - 1] + "…" if len(words) > MAX_SUMMARY else words
    elif checkpoint.trigger == Trigger.TURN:
        turn = Turns(store).get(checkpoint.id)
        checkpoint.summary = turn.prompt if turn else ""
    elif checkpoint.trigger == Trigger.COMPACT:
        checkpoint.summary = "before compaction"
    checkpoint.actors = checkpoint.actors or [report.actor]

    data, mark.not_kept = _read(store, report)
    if not mark.not_kept:
        _catch_up(store, earlier, data)
        before, its_mark = earlier[0] if earlier else (None, Mark())
        floor = its_mark.size if marks.continues(data, its_mark) else 0
        # The size of a document that is rewritten says nothing about its lines.
        seen = len(data) if report.transcript.endswith(".json") else report.seen
        data = marks.place(mark, data, report.text, seen, floor)
        conversations.write(store, checkpoint, data, before)
        if report.text:
            conversations.write_message(store, checkpoint, report.text)
    _put_mark(store, checkpoint, mark)


def close(store: Store, checkpoint: None, report: HookReport) -> None:
    """A session has ended, so its transcript is whole."""
    data, not_kept = _read(store, report)
    if not not_kept and (latest := store.checkpoints.latest()):
        _catch_up(store, _recent(store, report, latest.id), data)


def _recent(store: Store, report: HookReport, last_id: int) -> list[tuple[Checkpoint, Mark]]:
    found = conversations.up_to(store, LOCAL, last_id, report.session, _REVISITED)
    pairs = ((checkpoint, marks.mark_of(checkpoint)) for checkpoint in found)
    return [(found, mark) for found, mark in pairs if mark and mark.session == report.own_session]


def _read(store: Store, report: HookReport) -> tuple[bytes, str]:
    """The transcript, and why it is not kept."""
    settings = config.load(store.directory)
    if not settings.keep_conversations:
        return b"", "keep_conversations was off"
    path = report.transcript
    for mounted in location.mounts():
        if mounted.store == store.directory and location.is_within(path, mounted.root):
            # The recorder never goes through its own mount.
            path = f"/proc/self/fd/{store.plain_root}{path.removeprefix(mounted.root)}"
    data = marks.read_transcript(path, settings.max_conversation_size)
    return data or b"", "it was larger than max_conversation_size" if data is None else ""


def _catch_up(store: Store, recent: list[tuple[Checkpoint, Mark]], data: bytes) -> None:
    """Give earlier checkpoints what their transcript had not written yet."""
    before, floor = None, 0
    for checkpoint, mark in reversed(recent):
        if mark.not_kept or not marks.continues(data, mark):
            continue
        if not mark.complete:
            text = conversations.read_message(store, checkpoint)
            held = mark.size
            cut = marks.place(mark, data, text, held, floor)
            if mark.size != held:
                conversations.write(store, checkpoint, cut, before if floor > held else checkpoint)
            _put_mark(store, checkpoint, mark)
        before, floor = checkpoint, mark.size


def _put_mark(store: Store, checkpoint: Checkpoint, mark: Mark) -> None:
    checkpoint.details = checkpoint.details | {marks.KEY: msgspec.to_builtins(mark)}
    store.checkpoints.update(checkpoint)


@contextmanager
def attaching(
    place: location.Location, path: str
) -> Iterator[tuple[Callable[..., None], dict[str, Any]]]:
    """Check a user's file. Yields the `then` of a save that attaches it."""
    settings = config.load(place.store)
    if not settings.keep_conversations:
        raise Refused(
            "This workspace keeps no conversations.",
            "Change that with `ckptfs config keep_conversations true`.",
        )
    limit = settings.max_conversation_size
    try:
        with open(path, "rb") as file:
            data = (
                b"" if (size := os.fstat(file.fileno()).st_size) > limit else file.read(limit + 1)
            )
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from error
    if max(size, len(data)) > limit:
        raise BadInput(
            f"{path} is larger than max_conversation_size ({limit:,} bytes).",
            "Shorten it, or raise the limit with `ckptfs config max_conversation_size`.",
        )
    data = plain.normalize(data, path)
    copy = os.path.join(place.store, f"conversation-{os.urandom(8).hex()}")
    try:
        with open(copy, "xb") as copied:
            copied.write(data)
        yield attach, {"path": copy}
    finally:
        with suppress(FileNotFoundError):
            os.unlink(copy)


def attach(store: Store, checkpoint: int, path: str) -> None:
    found = store.checkpoints.get(checkpoint)
    assert found
    with open(path, "rb") as file:
        data = file.read()
    mark = Mark(time=format_moment(found.time_ns))
    earlier = conversations.up_to(store, LOCAL, checkpoint - 1, found.session, 1)
    marks.place(mark, data, "", len(data))
    conversations.write(store, found, data, earlier[0] if earlier else None)
    _put_mark(store, found, mark)
