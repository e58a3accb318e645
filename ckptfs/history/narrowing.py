"""Picking some files' changes out of many, without tearing a save apart."""

from collections.abc import Sequence

from ckptfs.edits.commands import Commands
from ckptfs.edits.files import whole_edits
from ckptfs.edits.lineage import Lineage
from ckptfs.model import LOCAL, Change, Point, is_under
from ckptfs.store.store import Store


def to_paths(store: Store, changes: list[Change], paths: Sequence[bytes], now: int) -> list[Change]:
    """Those of the files that were under `paths` then, or have come there since."""
    commands = Commands(store, Point(LOCAL, min(now, store.journal.head.change)))
    edits = commands.edits_since(changes[0].id - 1)
    wanted: set[int] = set()
    for file in Lineage(store, edits, {change.id for change in changes}).affected:
        names = {file.path(), file.path(wanted=True)}
        names.update(name for each in file.passages for name in (each.path_before, each.path_after))
        if any(is_under(name, path) for name in names for path in paths):
            wanted.update(each.edit.change for each in file.passages if each.is_reversed)
    wanted = whole_edits(edits, wanted)
    return [change for change in changes if change.id in wanted]


def with_whole_save(store: Store, change: Change) -> list[Change]:
    """Add the other changes by which a version was saved, such as moving the old file away."""
    commands = Commands(store)
    wanted = whole_edits(commands.edits(change.run), {change.id})
    return [row for row in commands.rows(change.run) if row.id in wanted]
