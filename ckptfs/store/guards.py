"""The patterns of guarded paths, and the attempts that were refused for their sake.

They are kept in the store, so that no file of the workspace has a say in them.
"""

import os
from collections.abc import Iterable

from ckptfs.model import Attempt, is_under
from ckptfs.store.reserved import for_the_person
from ckptfs.store.store import Store

_KEY = "guards"


def patterns(store: Store) -> list[bytes]:
    return list(filter(None, store.get_meta(_KEY, b"").split(b"\n")))


def _if_it_lifts(wanted: list[bytes], remove: bool) -> list[str] | None:
    words = ["guard", *map(os.fsdecode, wanted)]
    if remove:
        return [*words, "--remove"]
    return words if any(line.startswith(b"!") for line in b"\n".join(wanted).split(b"\n")) else None


@for_the_person("lift a guard", _if_it_lifts)
def change(store: Store, wanted: list[bytes], remove: bool) -> None:
    """A pattern that is added again moves to the end, where it wins over the others."""
    others = [pattern for pattern in patterns(store) if pattern not in wanted]
    store.set_meta(_KEY, b"\n".join(others if remove else [*others, *wanted]))


def add_attempt(store: Store, change: int, run: int, attempt: Attempt) -> None:
    store.db.execute("INSERT INTO attempts VALUES (?, ?, ?, ?, ?)", (change, run, *attempt))


def attempts_since(store: Store, change: int) -> list[tuple[int, int, Attempt]]:
    """List what was refused after a change, oldest first, each with its own change and its run."""
    rows = store.db.execute("SELECT * FROM attempts WHERE change > ? ORDER BY change", (change,))
    return [(number, run, Attempt(*rest)) for number, run, *rest in rows]


def attempts(store: Store, run: int) -> list[Attempt]:
    """List what a command was refused, oldest first."""
    query = "SELECT action, path, pattern FROM attempts WHERE run = ? ORDER BY change"
    return list(map(Attempt._make, store.db.execute(query, (run,))))


def forget_attempts(store: Store, folders: Iterable[bytes]) -> None:
    """Drop the attempts on these paths and on all below them, as a purge must."""
    tried = [path for (path,) in store.db.execute("SELECT DISTINCT path FROM attempts")]
    doomed = [(path,) for folder in folders for path in tried if is_under(path, folder)]
    store.db.executemany("DELETE FROM attempts WHERE path = ?", doomed)
