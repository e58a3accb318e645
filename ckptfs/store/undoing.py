"""What undo needs to know about the past, beyond the journal."""

from typing import Any

import msgspec

from ckptfs.model import LOCAL
from ckptfs.store.store import Store


def plan_details(store: Store, run: int, change: int) -> dict[str, Any] | None:
    """The details of the restore, undo or merge that made a change, if one did."""
    row = store.db.execute(
        "SELECT details FROM checkpoints WHERE line = ? AND change >= ? AND trigger = 'restore'"
        " AND json_extract(details, '$.run') = ? LIMIT 1",
        (LOCAL, change, run),
    ).fetchone()
    return msgspec.json.decode(row[0], type=dict[str, Any]) if row else None


def is_thinned_since(store: Store, time_ns: int) -> bool:
    """Whether retention has dropped the record of any change made since then."""
    query = "SELECT 1 FROM thinned WHERE line = ? AND until_ns >= ?"
    return store.db.execute(query, (LOCAL, time_ns)).fetchone() is not None


def first_change_of(store: Store, run: int) -> int:
    query = "SELECT min(id) FROM changes INDEXED BY changes_by_run WHERE run = ? AND line = ?"
    return int(store.db.execute(query, (run, LOCAL)).fetchone()[0])


def actors(store: Store) -> list[str]:
    query = "SELECT actor FROM runs UNION SELECT actor FROM sessions ORDER BY 1"
    return [row[0] for row in store.db.execute(query)]
