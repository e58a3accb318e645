"""Finding ckptfs's backups among a repository's snapshots, by the tags that describe them."""

import os
from datetime import datetime
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

import msgspec

from ckptfs.backup import restic
from ckptfs.backup.settings import Repository

TAG = "ckptfs"


class Label(NamedTuple):
    store: str
    """The name of the store's folder. Each store writes and thins its own series of backups."""
    history: str
    """The id of the history, which a recovered store shares with the one that it came from."""
    root: str
    order: int
    """The time in nanoseconds, but above that of the backup before, since clocks can go back."""
    checkpoint: int
    purges: int
    """How many purges had finished. A backup with fewer than the store's holds what was purged."""

    def tags(self) -> str:
        pairs = self._asdict().items()
        return ",".join([TAG, *(f"{k}={quote(os.fsencode(str(v)))}" for k, v in pairs)])


class Snapshot(NamedTuple):
    id: str
    time: datetime
    host: str
    label: Label


class Listed(msgspec.Struct):
    """A snapshot as restic prints it."""

    id: str
    time: datetime
    hostname: str = ""
    tags: list[str] = []


def tags_of_series(store: str) -> str:
    return f"{TAG},store={quote(os.path.basename(store))}"


def series(repository: Repository, *, may_ask: bool = False) -> dict[str, list[Snapshot]]:
    """Each store's backups, oldest first."""
    arguments = ("snapshots", "--json", "--no-lock", "--tag", TAG)
    output = restic.run(repository, *arguments, may_ask=may_ask)
    listed = msgspec.json.decode(output, type=list[Listed] | None) or []
    found: dict[str, list[Snapshot]] = {}
    for snapshot in sorted(filter(None, map(_described, listed)), key=lambda it: it.label.order):
        found.setdefault(snapshot.label.store, []).append(snapshot)
    return found


def _described(listed: Listed) -> Snapshot | None:
    pairs = (tag.partition("=") for tag in listed.tags)
    tags = {key: os.fsdecode(unquote_to_bytes(value)) for key, _, value in pairs}
    try:
        numbers = (int(tags[key]) for key in ("order", "checkpoint", "purges"))
        label = Label(tags["store"], tags["history"], tags["root"], *numbers)
    except (KeyError, ValueError):  # The user's own snapshot may happen to have our first tag.
        return None
    return Snapshot(listed.id, listed.time, listed.hostname, label)
