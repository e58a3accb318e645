"""The queries by which `git/checkouts.py` finds checkouts without walking a tree."""

from ckptfs.model import LOCAL, Point
from ckptfs.store import versions
from ckptfs.store.store import Store

MARKS = (b".git", b".jj", b".hg", b".sl")
"""A folder that holds one of these is the top of a checkout."""
# The index that serves this is used only if a query spells it as schema.sql does.
_IS_MARK = f"name IN ({', '.join(f'x{name.hex()!r}' for name in MARKS)})"


def has_inner_marks(store: Store) -> bool:
    """Whether any folder but the workspace's top has ever held a mark."""
    query = f"SELECT 1 FROM entries WHERE {_IS_MARK} AND +parent != ? AND line = ? LIMIT 1"
    return store.db.execute(query, (store.tree().root, LOCAL)).fetchone() is not None


def marked_times(store: Store, folder: bytes) -> list[tuple[int, int]]:
    """Each range of changes in which the folder at this path held a mark, oldest first."""
    query = f"SELECT born, died FROM entries WHERE {_IS_MARK} AND parent = ?"
    return sorted(
        (max(start, born), min(end, died))
        for start, end, node in versions.spans(store, folder)
        for born, died in store.db.execute(query, (node,))
        if max(start, born) < min(end, died)
    )


def children_ever(store: Store, folder: bytes) -> list[tuple[bytes, Point]]:
    """Each name that a folder has held, with the last point at which it did; the newest first."""
    head = store.journal.head.change
    query = "SELECT min(died - 1, ?), born, name FROM entries WHERE parent = ? AND born < died"
    rows = [
        row
        for _, end, node in versions.spans(store, folder)
        for row in store.db.execute(query, (min(end - 1, head), node))
    ]
    return [(name, Point(LOCAL, last)) for last, _, name in sorted(rows, reverse=True)]
