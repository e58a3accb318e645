"""What a file would be had some changes not been made, and all later ones had.

The versions that others made are merged, in order, onto what it was before the first reversed
change.
"""

from collections.abc import Iterator
from itertools import pairwise

from ckptfs.history.following import Event, File
from ckptfs.history.three_way import Merged, merge_versions
from ckptfs.model import LOCAL, Entry, Point, join, same
from ckptfs.store.contents import Contents
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree

_MOST_SINGLE_MERGES = 500


class Replay:
    """With no `label`, lines in conflict stay as others left them, and get no markers."""

    def __init__(self, store: Store, now: Tree, contents: Contents, label: str) -> None:
        self._store = store
        self._now = now
        self._label = label
        self._contents = contents

    def state(self, change: int, path: bytes | None) -> Entry | None:
        return self._store.tree(Point(LOCAL, change)).get(path) if path else None

    def outcome(self, file: File, current: Entry | None) -> Merged:
        merged = self._replayed(file, current)
        if merged.has_markers and self._label:
            unmarked = Replay(self._store, self._now, self._contents, "")._replayed(file, current)
            return merged._replace(unmarked=unmarked.entry if unmarked.has_markers else None)
        return merged

    def _replayed(self, file: File, current: Entry | None) -> Merged:
        result: Merged | None = None
        seen: Entry | None = None
        others: list[Event] = []
        for event, following in pairwise([*file.events, None]):
            assert event is not None
            if not event.is_reversed:
                # Deleting a file to write it anew is no version of it.
                if event.path_after or not (following and following.run == event.run):
                    others.append(event)
                continue
            found = self.state(event.change - 1, event.path_before)
            result = self._catch_up(result, seen, others, found) if result else Merged(found)
            seen, others = self.state(event.change, event.path_after), []
        assert result is not None
        return self._catch_up(result, seen, others, current)

    def _catch_up(
        self, result: Merged, base: Entry | None, events: list[Event], end: Entry | None
    ) -> Merged:
        """Merge what others made of `base` in one go, or else edit by edit."""
        if same(base, end):
            return result
        merged = self._merge(result, base, end)
        if (merged.conflict or merged.is_guess) and 1 < len(events) <= _MOST_SINGLE_MERGES:
            states = [base, *(self.state(e.change, e.path_after) for e in events), end]
            for earlier, later in pairwise(states):
                result = self._merge(result, earlier, later)
                # After `git stash`, its `pop` would pass the reversed edits off as another's.
                if result.conflict or result.has_shared_edits:
                    return merged
            return result
        return merged

    def _merge(self, result: Merged, base: Entry | None, later: Entry | None) -> Merged:
        if later is None:
            return Merged(None) if base else result
        if result.conflict and not result.has_markers:
            return result
        merged = merge_versions(base, later, result.entry, self._contents, self._label)
        if merged.conflict and result.entry is None:
            return merged._replace(conflict="would be removed, but others have changed it since")
        if result.has_markers and not merged.conflict:
            return result._replace(entry=merged.entry)
        return merged

    def carried(
        self, folder: File | None, node: int, source: bytes, target: bytes
    ) -> Iterator[tuple[bytes, bytes, Merged]]:
        """What goes along with a folder: all in it that has no fate of its own."""
        for name, entry in self._now.children(node):
            child = folder.child(name) if folder else None
            if child is None or not child.is_affected:
                paths = join(source, name), join(target, name)
                yield *paths, Merged(entry)
                if entry.is_dir:
                    yield from self.carried(child, entry.node, *paths)
