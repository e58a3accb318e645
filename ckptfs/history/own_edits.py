"""What some changes did, apart from what others did to the same files meanwhile."""

import os
from collections.abc import Sequence

from ckptfs.edits.commands import Commands
from ckptfs.edits.files import DELETED
from ckptfs.edits.lineage import File, Lineage
from ckptfs.edits.reversing import Merged, Reversal
from ckptfs.history.compare import Comparison, file_changes
from ckptfs.model import LOCAL, Change, Difference, Entry, Point, ancestors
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
        commands = Commands(store, new.point)
        self._contents = Contents(store.content)
        self._reversal = Reversal(commands, root, new, self._contents)
        renamed: dict[bytes, bytes] = {}
        self._mixed: set[bytes] = set()
        before: dict[bytes, Entry] = {}
        now: dict[bytes, Entry] = {}
        lost: list[Difference] = []
        edits = commands.edits_since(after)
        # What a sparse checkout hides is still in the project, as it last was.
        hidden = {edit.path: edit for edit in edits if edit.is_sparse and edit.kind is DELETED}
        edits = [edit for edit in edits if not edit.is_sparse]
        lineage = Lineage(store, edits, {change.id for change in changes})
        for file in _bearing_on(list(lineage.affected), paths):
            source = file.path()
            assert source is not None
            target = file.path(wanted=True) or source
            current = new.get(source)
            if current is None and source in hidden:
                current = self._reversal.state(hidden[source].since, source)
            was, current = self._sides(file, source, current if file.exists else None)
            sides = [(source, target, Merged(was), current)]
            if current and current.is_dir and source != target:
                carried = self._reversal.carried(file, current.node, source, target)
                sides += [(*each, each[2].entry) for each in carried]
            for source, target, merged, current in sides:
                if merged.entry and target in before:  # Others gave a deleted file's name away.
                    lost.append(
                        Difference(target, before[target] if current else merged.entry, None)
                    )
                if merged.entry and (current or target not in before):
                    before[target] = merged.entry
                if current:
                    now[source] = current
                if merged.entry and current and source != target:
                    renamed[source] = target
        differences = [Difference(p, before.get(p), now.get(p)) for p in sorted({*before, *now})]
        found = file_changes(old, new, lost, {}) + file_changes(old, new, differences, renamed)
        found.sort(key=lambda change: change.path)
        super().__init__(
            old, new, paths, everything=everything, root=root, found=found, contents=self._contents
        )
        self.mixed = [os.fsdecode(c.path) for c in self.changes if c.path in self._mixed]

    def _sides(
        self, file: File, path: bytes, current: Entry | None
    ) -> tuple[Entry | None, Entry | None]:
        merged = self._reversal.outcome(file.passages, current)
        if not merged.conflict:
            return merged.entry, current
        # Others wrote over it. What they did after its last edit need not be taken out.
        own = [passage for passage in file.passages if passage.is_reversed]
        current = self._reversal.state(own[-1].edit.change, own[-1].path_after)
        merged = self._reversal.outcome(file.passages[: file.passages.index(own[-1]) + 1], current)
        if not merged.conflict:
            return merged.entry, current
        self._mixed.add(path)
        return self._reversal.state(own[0].since, own[0].path_before), current


def _bearing_on(files: list[File], paths: Sequence[bytes]) -> list[File]:
    """Pick the files at, above or below the paths, and those that share a name with one of them."""
    if not paths or b"" in paths:
        return files
    names = {file: set(filter(None, (file.path(), file.path(wanted=True)))) for file in files}

    def near(places: set[bytes]) -> list[File]:
        around = places.union(*map(ancestors, places))
        return [
            file
            for file, own in names.items()
            if any(name in around or not places.isdisjoint(ancestors(name)) for name in own)
        ]

    moved = (names[file] for file in near(set(paths)) if len(names[file]) > 1)
    return near(set(paths).union(*moved))
