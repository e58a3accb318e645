"""Which files the changes up to a checkpoint left added, changed, renamed or gone."""

from ckptfs.edits.files import FileChange, edits_in, net_changes
from ckptfs.edits.tally import without_folders
from ckptfs.history.compare import Comparison
from ckptfs.model import LOCAL, Checkpoint, Point, is_under
from ckptfs.store.store import Store


def effects(store: Store, start: int, end: Point) -> list[FileChange]:
    """From the journal's rows where they are all there, which is faster than comparing trees."""
    journal = store.journal_of(end.line)
    if end.line == LOCAL and start > 0:
        changes = list(journal.changes(start, end.change))
        if len(changes) == end.change - start:
            return without_folders(net_changes(edits_in(store, LOCAL, changes)))
    trees = Comparison(store.tree(Point(end.line, start)), store.tree(end), everything=True)
    return trees.changes


def touches(store: Store, checkpoint: Checkpoint, start: int, wanted: frozenset[bytes]) -> bool:
    """Whether the changes after `start`, up to a checkpoint, changed any such file or folder."""
    if b"" in wanted:
        return True
    old, new = store.tree(Point(checkpoint.line, start)), store.tree(checkpoint.point)
    if start == 0:
        return any(map(new.get, wanted))
    for effect in effects(store, start, checkpoint.point):
        for path in filter(None, (effect.path, effect.old_path)):
            if is_under_any(path, wanted):
                return True
            below = (each for each in wanted if is_under(each, path))
            if effect.is_dir and any(old.get(each) != new.get(each) for each in below):
                return True
    return False


def is_under_any(path: bytes, folders: frozenset[bytes]) -> bool:
    """`is_under`, at a cost that does not grow with their number: a glob may name thousands."""
    while path and path not in folders:
        path = path.rpartition(b"/")[0]
    return path in folders
