"""At which points a file was being written, so that the tree there lacks some of its bytes."""

from ckptfs.model import LOCAL, Point
from ckptfs.store.store import Store


def add(store: Store, node: int, since: int, until: int) -> None:
    """`until` is the change that has what was written."""
    if since < until:
        store.db.execute("INSERT OR REPLACE INTO mid_writes VALUES (?, ?, ?)", (until, node, since))


def at(store: Store, point: Point) -> list[bytes]:
    if point.line != LOCAL:
        return []
    tree, found = store.tree(point), set()
    query = "SELECT until, node FROM mid_writes WHERE until > ?1 AND since <= ?1"
    for until, node in store.db.execute(query, (point.change,)).fetchall():
        found.update(tree.paths(node) or store.tree(Point(LOCAL, until)).paths(node))
    return sorted(found)


def delete_unreadable(store: Store) -> None:
    """The rows that speak only of points which retention has thinned away."""
    store.db.execute(
        "DELETE FROM mid_writes WHERE (until, node) IN (SELECT until, node FROM thinned"
        " CROSS JOIN mid_writes ON until > after AND until <= before AND since > after"
        " WHERE line = ?)",
        (LOCAL,),
    )


def last_stored(store: Store, node: int) -> int:
    query = "SELECT max(born) FROM states WHERE node = ?"
    return int(store.db.execute(query, (node,)).fetchone()[0] or 0)
