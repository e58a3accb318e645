"""Queries behind `context`."""

from ckptfs.model import LOCAL, PathClass
from ckptfs.store.store import Store


def revision(store: Store) -> int:
    """Differs, for one open store, whenever another has committed anything."""
    return int(store.db.execute("PRAGMA data_version").fetchone()[0])


def changed_files(store: Store, after: int, until: int, limit: int) -> list[bytes]:
    """The normal files among the last `limit` of these changes, newest first."""
    rows = store.db.execute(
        "SELECT path, path_class, is_dir FROM changes WHERE line = ? AND id > ? AND id <= ?"
        " ORDER BY id DESC LIMIT ?",
        (LOCAL, after, until, limit),
    )
    paths = (path for path, kind, is_dir in rows if kind == PathClass.NORMAL and not is_dir)
    return list(dict.fromkeys(filter(None, paths)))
