"""For `status`: how far back the history reaches, and which paths take its room."""

import os
import re

from ckptfs.config import MIB
from ckptfs.health.results import Large
from ckptfs.model import FIRST_COPY, NotKept
from ckptfs.store import usage
from ckptfs.store.store import Store
from ckptfs.store.times import format_moment
from ckptfs.store.tree import Tree

_WORTH_NAMING = MIB


def undo_since(store: Store) -> str | None:
    journal = store.journal
    start = max(journal.thinned_until(), FIRST_COPY)
    # With no change since the thinning, the reach begins at the checkpoint that ends it.
    first = journal.change(start) or journal.change(start + 1)
    found = first or store.checkpoints.first_holding(start)
    return format_moment(found.time_ns) if found else None


def restore_since(store: Store) -> str | None:
    oldest = store.checkpoints.first_holding(0)
    return format_moment(oldest.time_ns) if oldest else None


def largest(store: Store) -> list[Large]:
    """As the last gc found them."""
    return [
        Large(os.fsdecode(place), size, _ignore_line(store.tree(), place))
        for place, size in usage.last_run(store).places
        if size >= _WORTH_NAMING
    ]


def _ignore_line(now: Tree, place: bytes) -> str | None:
    """None for what is skipped already, and for a repository, which is of use only as a whole."""
    entry = now.get(place.rstrip(b"/"))
    if os.path.basename(place[:-1]) == b".git" or (entry and entry.not_kept == NotKept.SKIPPED):
        return None
    return os.fsdecode(line_for(place))


def line_for(path: bytes) -> bytes:
    """The pattern that matches this path alone. It cannot hold a line break, but can match one."""
    return b"/" + re.sub(rb"[\r\n]", b"?", re.sub(rb"([\\*?\[ ])", rb"\\\1", path))
