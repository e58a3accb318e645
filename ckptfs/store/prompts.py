"""The checkpoints that carry people's words: a message, a prompt or a conversation."""

from ckptfs.model import LOCAL, Checkpoint, Point, Trigger
from ckptfs.store.store import Store

MOST = 200
_IS_HOOK = f"trigger IN ('{Trigger.PROMPT}', '{Trigger.TURN}')"
_SPEAKS = f"(message != '' OR {_IS_HOOK} OR json_type(details, '$.conversation') = 'object')"


def _select(store: Store, line: int, where: str, *arguments: object) -> list[Checkpoint]:
    query = f"SELECT id FROM checkpoints WHERE line = ? AND {where}"
    rows = store.db.execute(query, (line, *arguments)).fetchall()
    return [found for (number,) in rows if (found := store.checkpoints.get(number, line))]


def between(store: Store, old: Point, new: Point) -> list[Checkpoint]:
    where = f"change > ? AND change <= ? AND {_SPEAKS} ORDER BY change, id LIMIT {MOST}"
    return _select(store, new.line, where, old.change, new.change)


def of_session(store: Store, session: str) -> list[Checkpoint]:
    return _select(store, LOCAL, f"session = ? AND {_SPEAKS} ORDER BY id LIMIT {MOST}", session)
