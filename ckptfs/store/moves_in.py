"""Which changes are files that were renamed out of a skipped folder, of which no copy is left."""

from ckptfs.store.store import Store


def add(store: Store, first: int, last: int) -> None:
    """One rename makes a change for each file that it brings."""
    if first <= last:
        store.db.execute("INSERT OR REPLACE INTO moves_in VALUES (?, ?)", (last, first))


def since(store: Store, change: int) -> set[int]:
    rows = store.db.execute("SELECT first, last FROM moves_in WHERE last >= ?", (change,))
    return {number for first, last in rows for number in range(first, last + 1)}


def delete_thinned(store: Store) -> None:
    store.db.execute("DELETE FROM moves_in WHERE last <= ?", (store.journal.thinned_until(),))
