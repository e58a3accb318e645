"""Noticing cheaply that the store has been written."""

from ckptfs.store.store import Store


def revision(store: Store) -> int:
    """Differs between two calls on one `Store` if another has committed in between."""
    return int(store.db.execute("PRAGMA data_version").fetchone()[0])
