"""Files that a power cut left older than their history.

The store is synced and the files are not, so the disk may come back without their last writes.
The sweep after the reboot records that like any change from outside. What sets it apart is time:
the disk's state dates from before the last thing that was recorded, and yet differs.
"""

import os
import shlex
from collections.abc import Iterator
from itertools import accumulate, takewhile

from ckptfs.model import LOCAL, OUTSIDE, Difference, Entry, Point, join
from ckptfs.protocol.marker import MACHINE_STOPPED
from ckptfs.store.store import Gap, Store
from ckptfs.store.tree import Tree
from ckptfs.store.versions import versions
from ckptfs.wording import name_some

_MOST_CUTS = 5
_UNSTORED_NS = 60 * 10**9
"""How long after the last record the machine can have gone on writing."""


def warnings(store: Store, root: str) -> Iterator[str]:
    """Each warning ends with the command that mends it, and lasts until those files change."""
    for gap in [gap for gap in store.gaps() if gap.reason == MACHINE_STOPPED][-_MOST_CUTS:]:
        first, last = _sweep_after(store, gap)
        if store.journal.thinned(first, last):
            continue
        before, after = (store.tree(Point(LOCAL, change)) for change in (first, last))
        now, change = store.tree(), store.journal.change(first)
        recorded_ns = max(gap.from_ns, change.time_ns if change else 0)
        lost = [
            found.path
            for found in before.differences(after)
            if _is_same(found.new, now.get(found.path))
            and _is_older(store, found, before.point, after, recorded_ns)
            and all(newest.change <= last for newest in versions(store, found.path)[:1])
        ]
        if lost:
            names = shlex.join(map(os.fsdecode, _fewest_names(lost, before.differences(now))))
            yield (
                "The history is newer than the files: when the machine stopped, the disk lost the"
                f" last changes to {name_some(map(os.fsdecode, lost))}. To get them back, run:\n"
                f"  ckptfs -C {shlex.quote(root)} restore v{first} --all -- {names}"
            )


def _sweep_after(store: Store, gap: Gap) -> tuple[int, int]:
    """The last change before the machine stopped, and the last that was found afterwards."""
    journal = store.journal
    first = last = journal.last_change_at(gap.until_ns - 1)
    for change in takewhile(
        lambda change: bool((run := journal.run(change.run)) and run.actor == OUTSIDE),
        journal.changes(first),
    ):
        last = change.id
    return first, last


def _is_same(one: Entry | None, other: Entry | None) -> bool:
    return one.same_as(other) if one and other else one is other


def _is_older(
    store: Store, found: Difference, before: Point, after: Tree, recorded_ns: int
) -> bool:
    path, old, new = found
    if not found.is_material or any(entry and entry.not_kept for entry in (old, new)):
        return False
    if not (old and new):
        while (folder := after.get(path := os.path.dirname(path))) is None:
            pass
        return folder.mtime_ns <= recorded_ns
    if not recorded_ns < new.mtime_ns <= recorded_ns + _UNSTORED_NS:
        return new.mtime_ns <= recorded_ns
    # The time of a later write can reach the disk without its bytes.
    earlier = (version.entry for version in versions(store, path, before))
    return not new.size or any(entry and entry.content == new.content for entry in earlier)


def _fewest_names(lost: list[bytes], since: list[Difference]) -> list[bytes]:
    """A folder stands for its files if nothing else in it has changed. A repository is named."""
    others = {found.path for found in since if found.is_material}.difference(lost)
    shared = {folder for path in others for folder in _from_the_top(path)}
    names = set()
    for path in lost:
        repository = path.rfind(b"/.git/") + 1
        free = (each for each in _from_the_top(path) if each not in shared)
        names.add(next((each for each in free if len(each) > repository), path))
    return sorted(names)


def _from_the_top(path: bytes) -> Iterator[bytes]:
    return accumulate(path.split(b"/"), join)
