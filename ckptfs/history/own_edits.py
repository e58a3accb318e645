"""What some changes did, apart from what others did to the same files meanwhile."""

import os
from bisect import bisect_right
from collections.abc import Sequence
from copy import copy

from ckptfs.history.compare import Comparison, file_changes
from ckptfs.history.following import File, Lineage, with_hard_links
from ckptfs.history.replaying import Replay
from ckptfs.history.three_way import Merged
from ckptfs.model import LOCAL, Change, ChangeKind, Difference, Entry, Point
from ckptfs.store.contents import Contents
from ckptfs.store.store import Store


class OwnEdits(Comparison):
    """From the files as undoing the changes would have left them, to just after the last one."""

    def __init__(
        self,
        store: Store,
        changes: list[Change],
        paths: Sequence[bytes] = (),
        *,
        everything: bool = False,
        root: str = "",
    ) -> None:
        head = store.journal.head.change
        after, until = (changes[0].id - 1, changes[-1].id) if changes else (head, head)
        old, new = store.tree(Point(LOCAL, after)), store.tree(Point(LOCAL, until))
        self._store = store
        self._contents = Contents(store.content)
        self._replay = Replay(store, new, self._contents, "")
        self._mixed: set[bytes] = set()
        before: dict[bytes, Entry] = {}
        now: dict[bytes, Entry] = {}
        for file in _affected(store, changes, after, until):
            source = file.path()
            assert source is not None
            target = file.path(wanted=True) or source
            was, current = self._sides(file, source, new.get(source) if file.exists else None)
            sides = [(source, target, Merged(was), current)]
            if current and current.is_dir and source != target:
                carried = self._replay.carried(file, current.node, source, target)
                sides += [(*wish, wish[2].entry) for wish in carried]
            for source, target, merged, current in sides:
                if merged.entry:
                    before[target] = merged.entry
                if current:
                    now[source] = current
        differences = [Difference(p, before.get(p), now.get(p)) for p in sorted({*before, *now})]
        found = file_changes(old, new, differences, self._contents)
        super().__init__(
            old, new, paths, everything=everything, root=root, found=found, contents=self._contents
        )
        self.mixed = [os.fsdecode(c.path) for c in self.changes if c.path in self._mixed]

    def _sides(
        self, file: File, path: bytes, current: Entry | None
    ) -> tuple[Entry | None, Entry | None]:
        merged = self._replay.outcome(file, current)
        if not merged.conflict:
            return merged.entry, current
        # Others wrote over it. What they did after its last edit need not be taken out.
        own = [event for event in file.events if event.is_reversed]
        file = copy(file)
        file.events = file.events[: bisect_right(file.events, own[-1].change, key=lambda e: e[0])]
        current = self._replay.state(own[-1].change, own[-1].path_after)
        merged = self._replay.outcome(file, current)
        if not merged.conflict:
            return merged.entry, current
        self._mixed.add(path)
        return self._replay.state(own[0].change - 1, own[0].path_before), current


def _affected(store: Store, changes: list[Change], after: int, until: int) -> list[File]:
    numbers = {change.id for change in changes}
    every = list(store.journal.changes(after, until))
    lineage = Lineage(store, every)
    for change in every:
        if change.kind is not ChangeKind.TOUCHED:
            for each in with_hard_links(store, change) if change.id in numbers else [change]:
                lineage.follow(each, change.id in numbers)
    return list(lineage.affected)
