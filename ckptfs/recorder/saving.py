"""Making the checkpoint that somebody has asked for."""

import time
from functools import partial
from typing import Any

import msgspec

from ckptfs.errors import CkptfsError
from ckptfs.model import PROMPT_TRIGGERS, USER, Checkpoint, Trigger
from ckptfs.recorder.checkpointer import Checkpointer
from ckptfs.store.hook_events import Event, hear
from ckptfs.store.store import Store


class SaveRequest(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    name: str | None = None
    message: str = ""
    tags: list[str] = []
    trigger: Trigger = Trigger.MANUAL
    summary: str = ""
    session: str = ""
    details: dict[str, Any] | None = None
    if_changed: bool = False
    then: tuple[str, dict[str, Any]] | None = None
    event: Event | None = None
    """An agent's event decides by itself whether a checkpoint is made."""


class Reached(msgspec.Struct):
    """What came of a barrier, to be passed on once it is committed."""

    token: int
    change: int
    claimed_run: int = 0
    checkpoint: int | None = None
    error: CkptfsError | None = None
    then: tuple[str, dict[str, Any]] | None = None


def save(
    store: Store, checkpointer: Checkpointer, request: SaveRequest, time_ns: int
) -> int | None:
    add = partial(_add, store, checkpointer, request, time_ns)
    event = request.event or _implied_event(request)
    return hear(store, event, time_ns, add) if event else add()


def _implied_event(request: SaveRequest) -> Event | None:
    """In the spool of a release, a prompt or a stop is only the request for its checkpoint."""
    if not (request.trigger in PROMPT_TRIGGERS and request.session):
        return None
    report = request.then[1]["report"] if request.then else request.details or {}
    actor, thread = report.get("actor", USER), report.get("own_session") or request.session
    return Event(kind=request.trigger, actor=actor, session=request.session, thread=thread)


def _add(store: Store, checkpointer: Checkpointer, request: SaveRequest, time_ns: int) -> int:
    checkpoints = store.checkpoints
    head = store.journal.head.change
    if request.name is not None:
        checkpoints.check_name_is_free(request.name)
    checkpointer.at_barrier(time_ns, True)
    latest = checkpoints.latest()
    if request.if_changed and latest and latest.change == head and not request.name:
        return latest.id
    checkpoint = Checkpoint(
        change=head,
        time_ns=max(time_ns, min(latest.time_ns, time.time_ns()) if latest else 0),
        trigger=request.trigger,
        name=request.name,
        message=request.message,
        summary=request.summary,
        session=request.session,
        tags=request.tags,
        details=request.details or {},
    )
    checkpointer.checkpointed(checkpoints.add(checkpoint))
    return checkpoint.id
