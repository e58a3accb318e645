"""Holding an agent's plan against the guards, so that it is refused before its first step.

The server would refuse a guarded step too, but only part way, and only while there is a mount.
"""

import os
from collections.abc import Iterator
from contextvars import ContextVar

from ckptfs.errors import Refused
from ckptfs.ignore.guards import Guards
from ckptfs.model import USER, Attempt
from ckptfs.protocol import peers
from ckptfs.restore.plan import PlanStep
from ckptfs.store import guards
from ckptfs.store.location import Location
from ckptfs.store.store import Store
from ckptfs.wording import name_some

FOR_A_MODEL = ContextVar("for_a_model", default=False)
"""The MCP server sets this, since a client that is no known agent starts it as `user`."""


def forbidden(place: Location, store: Store, steps: list[PlanStep]) -> list[Attempt]:
    """List the steps that this process may not take."""
    patterns = guards.patterns(store)
    if not patterns:
        return []
    if not FOR_A_MODEL.get() and peers.this_process(place.store).identity.actor == USER:
        return []
    rules = Guards(patterns, place.root)
    found = (attempt for step in steps for attempt in _attempts(rules, step) if attempt)
    return list({attempt.path: attempt for attempt in found}.values())


def _attempts(rules: Guards, step: PlanStep) -> Iterator[Attempt | None]:
    path, old, new, moved_from, link_to = step
    is_dir = any(entry and entry.is_dir for entry in (old, new))
    if moved_from:
        yield rules.attempt("move", moved_from, is_dir) or rules.attempt("create", path, is_dir)
        yield rules.attempt_below(moved_from, path) if is_dir else None
    elif old and new:
        yield rules.attempt("change" if old.content == new.content else "write", path, is_dir)
    else:
        yield rules.attempt("create" if new else "delete", path, is_dir)
    if link_to:
        yield rules.attempt("link", link_to, False)


def describe(attempts: list[Attempt]) -> str:
    paths = name_some(os.fsdecode(attempt.path) for attempt in attempts)
    return f"{paths} {'is' if len(attempts) == 1 else 'are'} guarded against agents"


def refusal(attempts: list[Attempt]) -> Refused:
    return Refused(
        f"{describe(attempts)}. Nothing was changed.",
        "Name only the other paths, or ask the user to do it. `ckptfs guard` lists the guards.",
    )
