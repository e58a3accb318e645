"""Where a fork came from, and what of it has been merged back."""

import json

import msgspec
from msgspec import Struct

from ckptfs.store.store import Store

_META = "fork"
_BASE_NAME = "forked"


class Merge(Struct):
    checkpoint: int
    """Of the fork."""
    before: int
    after: int
    """Changes of the origin."""


class ForkOrigin(Struct):
    root: str
    ref: str
    store: str
    """Its UUID."""
    base: int = 0
    merges: list[Merge] = []


def origin(store: Store) -> ForkOrigin | None:
    stored = store.get_meta(_META)
    return msgspec.convert(json.loads(stored), ForkOrigin) if stored else None


def _keep_as(store: Store, number: int, name: str) -> None:
    checkpoint = store.checkpoints.get(number)
    if checkpoint is None or checkpoint.name is not None:
        return
    if holder := store.checkpoints.named(name):
        holder.name = f"{name}-{holder.id}"
        store.checkpoints.update(holder)
    checkpoint.name = name
    store.checkpoints.update(checkpoint)


def note_origin(store: Store, checkpoint: int, came_from: ForkOrigin) -> None:
    came_from.base = checkpoint
    _keep_as(store, checkpoint, _BASE_NAME)
    store.set_meta(_META, json.dumps(msgspec.to_builtins(came_from)))


def note_merge(store: Store, merge: Merge) -> None:
    if came_from := origin(store):
        came_from.merges.append(merge)
        _keep_as(store, merge.checkpoint, f"merged-{merge.checkpoint}")
        store.set_meta(_META, json.dumps(msgspec.to_builtins(came_from)))
