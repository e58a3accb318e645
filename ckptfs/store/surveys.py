"""Questions about the whole history that no index answers, so that each takes one pass over it."""

from collections import defaultdict
from collections.abc import Iterator

from ckptfs.model import LOCAL
from ckptfs.store.store import Store


def shared_contents(store: Store, smallest: int) -> dict[bytes, list[tuple[int, int]]]:
    """For each content that several local files have had, each (change, node), oldest first."""
    rows = store.db.execute(
        "SELECT content, born, node FROM states WHERE +line = :line AND content IN"
        " (SELECT content FROM states WHERE +line = :line AND size >= :smallest"
        " GROUP BY content HAVING min(node) < max(node)) ORDER BY born",
        {"line": LOCAL, "smallest": smallest},
    )
    found = defaultdict(list)
    for content, born, node in rows:
        found[content].append((born, node))
    return dict(found)


def every_name(store: Store) -> Iterator[tuple[bytes, int]]:
    """Each name that a node has had in its folder, with the node."""
    return store.db.execute("SELECT name, node FROM entries")


def every_content(store: Store) -> Iterator[tuple[int, bytes]]:
    """Each node with each content that it has had."""
    return store.db.execute("SELECT node, content FROM states WHERE content NOTNULL")


def last_paths(store: Store, node: int) -> list[bytes]:
    """Where a local node is now, or else where it was when it was last seen."""
    (died,) = store.db.execute("SELECT max(died) FROM entries WHERE node = ?", (node,)).fetchone()
    head = store.journal.head
    return store.tree(head._replace(change=min(died - 1, head.change))).paths(node) if died else []
