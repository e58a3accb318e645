"""One line's changes: reading them in order, and adding to its head."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ckptfs.model import FIRST_COPY, LOCAL, Change, ChangeKind, Entry, PathClass, Point, Run
from ckptfs.store.tree import NEVER

_CHANGE = "id, time_ns, run, kind, node, path, old_path, path_class, is_dir"
_LINK = "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?)"
_ADD_NODE = "INSERT OR REPLACE INTO states VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
_KINDS = {kind.value: kind for kind in ChangeKind}
_CLASSES = {path_class.value: path_class for path_class in PathClass}


def _change(row: tuple[Any, ...]) -> Change:
    number, time_ns, run, kind, node, path, old_path, path_class, is_dir = row
    return Change(
        number, time_ns, run, _KINDS[kind], node, path, old_path, _CLASSES[path_class], is_dir == 1
    )


def under_any(folders: Iterable[bytes], columns: Iterable[str] = ("path", "old_path")) -> str:
    """The test in SQL that a path is one of these or lies below one. With none, any path passes."""
    tests = (
        f"{column} = x'{top}' OR {column} > x'{top}2f' AND {column} < x'{top}30'"
        for top in map(bytes.hex, folders)
        for column in columns
    )
    return f"({' OR '.join(tests) or 1})"


def is_near(folders: Sequence[bytes]) -> str:
    """The test that a change is under these folders, or stands for a refused change of them."""
    refused = f"SELECT change FROM attempts WHERE {under_any(folders, ['attempts.path'])}"
    return f"({under_any(folders)} OR changes.id IN ({refused}))" if folders else "1"


class Journal:
    def __init__(self, db: sqlite3.Connection, line: int) -> None:
        self._db = db
        self.line = line

    @property
    def head(self) -> Point:
        row = self._db.execute("SELECT head FROM lines WHERE id = ?", (self.line,)).fetchone()
        return Point(self.line, row[0])

    def change(self, number: int) -> Change | None:
        """None if there is no such change, or retention dropped its record."""
        return next(self.changes(number - 1, number), None)

    def changes(
        self, after: int, until: int = NEVER, *, newest_first: bool = False
    ) -> Iterator[Change]:
        order = "DESC" if newest_first else "ASC"
        query = f"SELECT {_CHANGE} FROM changes WHERE line = ? AND id > ? AND id <= ? ORDER BY id"
        return map(_change, self._db.execute(f"{query} {order}", (self.line, after, until)))

    def changes_where(self, after: int, until: int, test: str, *values: object) -> list[Change]:
        """Oldest first, those of a range that pass a test in SQL. For the store's own modules."""
        query = f"SELECT {_CHANGE} FROM changes WHERE line = ? AND id > ? AND id <= ? AND ({test})"
        rows = self._db.execute(f"{query} ORDER BY id", (self.line, after, until, *values))
        return list(map(_change, rows))

    def added_files(self, after: int, until: int, limit: int) -> list[Change]:
        """Newest first, the last changes that added a normal file."""
        query = (
            f"SELECT {_CHANGE} FROM changes WHERE line = ? AND id > ? AND id <= ? AND kind = ?"
            " AND path_class = ? AND NOT is_dir ORDER BY id DESC LIMIT ?"
        )
        values = self.line, after, until, ChangeKind.ADDED, PathClass.NORMAL, limit
        return list(map(_change, self._db.execute(query, values)))

    def changes_ending(
        self, after: int, until: int, endings: Sequence[bytes], within: Sequence[bytes]
    ) -> list[Change]:
        """Oldest first, those whose path has one of these endings."""
        test = " OR ".join(f"substr(path, {-len(ending)}) = ?" for ending in endings)
        return self.changes_where(after, until, f"{under_any(within)} AND ({test})", *endings)

    def last_changes(self, after: int, until: int, limit: int) -> list[Change]:
        """Newest first."""
        query = f"SELECT {_CHANGE} FROM changes WHERE line = ? AND id > ? AND id <= ?"
        rows = self._db.execute(
            f"{query} ORDER BY id DESC LIMIT ?", (self.line, after, until, limit)
        )
        return list(map(_change, rows))

    def changes_by(
        self, after: int, until: int, actor: str | None, session: str | None = None
    ) -> list[Change]:
        """Oldest first. None stands for any."""
        query = (
            f"SELECT {_CHANGE} FROM changes WHERE line = ?1 AND id > ?2 AND id <= ?3"
            " AND (?4 IS NULL OR EXISTS (SELECT 1 FROM runs WHERE runs.id = run AND actor = ?4"
            " AND session = coalesce(?5, session))) ORDER BY id"
        )
        rows = self._db.execute(query, (self.line, after, until, actor, session))
        return list(map(_change, rows))

    def writer_of(self, node: int, change: int) -> Run | None:
        """The command that had last changed a node by then."""
        row = self._db.execute(
            "SELECT run FROM changes WHERE line = ?1"
            " AND id = (SELECT max(born) FROM states WHERE node = ?2 AND born <= ?3)",
            (self.line, node, change),
        ).fetchone()
        return self.run(row[0]) if row else None

    def changes_of_run(self, run: int) -> list[Change]:
        query = (
            f"SELECT {_CHANGE} FROM changes INDEXED BY changes_by_run WHERE run = ? AND line = ?"
        )
        return sorted(map(_change, self._db.execute(query, (run, self.line))))

    def last_of_run(self, run: int, until: int, within: Sequence[bytes]) -> int:
        """A command's last change under these folders, up to a given one, or zero."""
        query = (
            "SELECT id FROM changes INDEXED BY changes_by_run WHERE run = ? AND line = ?"
            f" AND +id <= ? AND {is_near(within)} ORDER BY id DESC LIMIT 1"
        )
        row = self._db.execute(query, (run, self.line, until)).fetchone()
        return int(row[0]) if row else 0

    def ends_of_run(self, run: int, after: int = 0) -> tuple[int, int]:
        """A command's first and last change after one, or zeros."""
        own = "FROM changes INDEXED BY changes_by_run WHERE run = ?1 AND line = ?2"
        # SQLite 3.34 finds nothing when it reads a range of this index backward.
        query = f"SELECT (SELECT min(id) {own} AND id > ?3), (SELECT max(id) {own})"
        first, last = self._db.execute(query, (run, self.line, after)).fetchone()
        return (first, last) if first else (0, 0)

    def ranges_of_runs(
        self, after: int, until: int, within: Sequence[bytes] = ()
    ) -> Iterator[tuple[int, int, int]]:
        """Newest first, each run with the first and last change of a range that is its alone.

        With `within`, only the changes under those folders count.
        """
        query = (
            "SELECT run, id FROM changes WHERE line = ? AND id > ? AND id <= ? AND +run IS NOT ?"
            f" AND {is_near(within)} ORDER BY id DESC LIMIT 1"
        )
        last = self._db.execute(query, (self.line, after, until, None)).fetchone()
        while last:
            earlier = self._db.execute(query, (self.line, after, last[1], last[0])).fetchone()
            yield last[0], (earlier[1] if earlier else after) + 1, last[1]
            last = earlier

    def last_change_at(self, time_ns: int) -> int:
        """The newest change made by then, or 0."""
        row = self._db.execute(
            "SELECT id FROM changes WHERE line = ? AND time_ns <= ?"
            " ORDER BY time_ns DESC, id DESC LIMIT 1",
            (self.line, time_ns),
        ).fetchone()
        return int(row[0]) if row else 0

    def run(self, run: int) -> Run | None:
        query = "SELECT id, actor, command, session FROM runs WHERE id = ?"
        row = self._db.execute(query, (run,)).fetchone()
        return Run(*row) if row else None

    def runs(self, after: int, until: int = NEVER) -> list[Run]:
        """The commands that made these changes, in the order of their first one."""
        rows = self._db.execute(
            "SELECT r.id, actor, command, session FROM (SELECT run, min(id) AS first FROM changes"
            " WHERE line = ? AND id > ? AND id <= ? GROUP BY +run)"
            " JOIN runs r ON r.id = run ORDER BY first",
            (self.line, after, until),
        )
        return [Run(*row) for row in rows]

    def runs_on_normal_files(self, after: int, until: int) -> set[int]:
        query = "SELECT DISTINCT +run FROM changes WHERE line = ? AND id > ? AND id <= ?"
        values = self.line, after, until, PathClass.NORMAL
        return {run for (run,) in self._db.execute(f"{query} AND path_class = ?", values)}

    def thinned(self, after: int, until: int) -> list[tuple[int, int]]:
        """The thinned ranges, each with its readable ends, that overlap these changes."""
        return self._db.execute(
            "SELECT after, before FROM thinned WHERE line = ? AND after < ? AND before > ?",
            (self.line, until, after),
        ).fetchall()

    def thinned_until(self) -> int:
        """The change from which on nothing is thinned, or 0."""
        query = "SELECT before FROM thinned WHERE line = ? ORDER BY after DESC LIMIT 1"
        row = self._db.execute(query, (self.line,)).fetchone()
        return int(row[0]) if row else 0

    def thinned_at(self, time_ns: int) -> tuple[int, int] | None:
        row = self._db.execute(
            "SELECT after, before FROM thinned WHERE line = ?1 AND from_ns <= ?2 AND until_ns > ?2",
            (self.line, time_ns),
        ).fetchone()
        return (row[0], row[1]) if row else None

    def changed_files(self, after: int, until: int, limit: int) -> list[bytes]:
        """The normal files among the last `limit` of these changes, newest first."""
        rows = self._db.execute(
            "SELECT path, path_class, is_dir FROM changes WHERE line = ? AND id > ? AND id <= ?"
            " ORDER BY id DESC LIMIT ?",
            (self.line, after, until, limit),
        )
        paths = (path for path, kind, is_dir in rows if kind == PathClass.NORMAL and not is_dir)
        return list(dict.fromkeys(filter(None, paths)))

    def is_thinned_since(self, time_ns: int) -> bool:
        """Whether retention has dropped the record of any change made since then."""
        query = "SELECT 1 FROM thinned WHERE line = ? AND until_ns >= ?"
        return self._db.execute(query, (self.line, time_ns)).fetchone() is not None

    def actors(self) -> list[str]:
        query = "SELECT actor FROM runs UNION SELECT actor FROM sessions ORDER BY 1"
        return [row[0] for row in self._db.execute(query)]

    def add_run(self, run: Run) -> None:
        self._db.execute(
            "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?)",
            (run.id, run.actor, run.command, run.session),
        )

    def add_change(self, change: Change) -> None:
        """Record the next change. Its rows are written with the methods below."""
        self._db.execute(
            "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (self.line, *change)
        )
        self._db.execute("UPDATE lines SET head = ? WHERE id = ?", (change.id, self.line))
        if self.line == LOCAL and change.id > FIRST_COPY:
            # An insert that is merely ignored would use up a number.
            self._db.execute(
                "INSERT INTO command_numbers (run, first) SELECT ?1, ?2"
                " WHERE NOT EXISTS (SELECT 1 FROM command_numbers WHERE run = ?1)",
                (change.run, change.id),
            )

    def next_node(self) -> int:
        """An unused node id. It is taken once it has a state."""
        query = """SELECT 1 + max(coalesce((SELECT max(node) FROM states), 0),
            coalesce((SELECT value FROM meta WHERE key = 'last_node'), 0))"""
        return int(self._db.execute(query).fetchone()[0])

    def link(self, parent: int, name: bytes, node: int, change: int) -> None:
        """Give a free name to a node."""
        self._db.execute(_LINK, (parent, name, change, NEVER, node, self.line))

    def unlink(self, parent: int, name: bytes, change: int) -> None:
        self._db.execute(
            "UPDATE entries SET died = ?3 WHERE parent = ?1 AND name = ?2 AND died > ?3"
            " AND born = (SELECT max(born) FROM entries WHERE parent = ?1 AND name = ?2)",
            (parent, name, change),
        )

    def add_node(self, entry: Entry, change: int) -> None:
        self._db.execute(_ADD_NODE, (entry.node, change, NEVER, *entry[1:], self.line))

    def add_named(self, nodes: Sequence[tuple[int, bytes, Entry]], change: int) -> None:
        """Add many nodes, each with its parent and a free name there."""
        line = self.line
        states = [(entry.node, change, NEVER, *entry[1:], line) for _, _, entry in nodes]
        self._db.executemany(_ADD_NODE, states)
        names = [(parent, name, change, NEVER, entry.node, line) for parent, name, entry in nodes]
        self._db.executemany(_LINK, names)

    def set_state(self, entry: Entry, change: int) -> None:
        self.retire(entry.node, change)
        self.add_node(entry, change)

    def retire(self, node: int, change: int) -> None:
        """End a node's newest state, as when its last name goes."""
        self._db.execute(
            "UPDATE states SET died = ?2 WHERE node = ?1 AND died > ?2"
            " AND born = (SELECT max(born) FROM states WHERE node = ?1)",
            (node, change),
        )
