"""What takes a store's room, as the last gc found it, and how that gc went."""

import os
import re
from collections import Counter
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from ckptfs.store.old_versions import OUTPUT_FOLDER
from ckptfs.store.store import Store

_NEARLY_A_DAY_NS = 20 * 3600 * 10**9
_MOST_PLACES = 5
_SHARE_TO_BE_NAMED = 20
"""A file or folder is named if it takes one part in so many of all old copies."""
_REPOSITORY = re.compile(rb"(?:^|/)\.git/(?:lfs/)?")

Place = tuple[bytes, int]
"""A file, or a folder with a slash at its end, and the bytes of its old copies."""


class Pin(Struct):
    """One reason for which some history is never dropped."""

    reason: str
    size: int
    places: list[Place]


class LastRun(Struct):
    started_ns: int = 0
    duration_ns: int = 0
    finished: bool = True
    failure: str = ""
    limit: int = 0
    """The `max_store_size` that it went by."""
    room: int = 0
    """What that limit and the disk left for history that is not pinned."""
    store_bytes: int = 0
    history_bytes: int = 0
    pins: list[Pin] = []
    places: list[Place] = []
    heads: list[tuple[int, int]] = []
    """A time and the newest change by then, for each day. Thinning takes the changes' own times."""
    pressed_ns: int = 0
    pressed_by: str = ""
    pressed_versions: int = 0
    pressed_checkpoints: int = 0
    pressed_conversations: int = 0

    @property
    def pinned_bytes(self) -> int:
        return sum(pin.size for pin in self.pins)

    def head_by(self, time_ns: int) -> int:
        return max((change for noted_ns, change in self.heads if noted_ns <= time_ns), default=0)

    def note_head(self, change: int, needed_since_ns: int) -> None:
        if not self.heads or self.started_ns - self.heads[-1][0] > _NEARLY_A_DAY_NS:
            oldest = self.head_by(needed_since_ns)
            self.heads = [head for head in self.heads if head[1] >= oldest]
            self.heads.append((self.started_ns, change))


def last_run(store: Store) -> LastRun:
    return msgspec.json.decode(store.get_meta("gc", "{}"), type=LastRun)


def remember(store: Store, run: LastRun) -> None:
    store.set_meta("gc", msgspec.json.encode(run).decode())


def largest_places(sizes: Counter[bytes]) -> list[Place]:
    """Files that are too small to be named count toward their nearest folder that is not."""
    least = sizes.total() // _SHARE_TO_BE_NAMED
    by_depth: dict[int, Counter[bytes]] = {}
    for path, size in sizes.items():
        whole = _REPOSITORY.search(path) or OUTPUT_FOLDER.search(path)
        place = path[: whole.end()] if whole else path
        by_depth.setdefault(place.rstrip(b"/").count(b"/"), Counter())[place] += size
    return Counter(dict(_named(by_depth, least))).most_common(_MOST_PLACES)


def _named(by_depth: dict[int, Counter[bytes]], least: int) -> Iterator[Place]:
    for depth in range(max(by_depth, default=0), -1, -1):
        for place, size in by_depth.get(depth, {}).items():
            if size >= least:
                yield place, size
            elif depth:
                folder = os.path.dirname(place.rstrip(b"/")) + b"/"
                by_depth.setdefault(depth - 1, Counter())[folder] += size
