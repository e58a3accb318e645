"""Which node each file underneath the mount is, and how it looked when last stored."""

import sqlite3
from contextlib import suppress
from typing import NamedTuple

from ckptfs.model import Entry, Stamp
from ckptfs.store.tree import NEVER

UNSURE = -1
"""A ctime that matches no file, so that the file is preserved and read again."""


class Known(NamedTuple):
    node: int
    stamp: Stamp


class Child(NamedTuple):
    inode: int | None
    mode: int
    stamp: Stamp


NO_STAMP = Stamp(0, 0, 0)
"""Of a directory that is kept: its listing is compared instead."""
UNSURE_DIRECTORY = Stamp(0, 0, UNSURE)
SKIPPED = Stamp(0, 0, -2)
MARKED = Stamp(1, 0, -2)
"""Skipped for a file in it, such as `pyvenv.cfg`."""


Stored = tuple[int, int, int, bytes | None]
"""A file's size, mtime and ctime, and the name of its content."""


class InodeIndex:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def get(self, inode: int) -> Known | None:
        query = "SELECT node, size, mtime_ns, ctime_ns FROM live WHERE inode = ?"
        row = self._db.execute(query, (inode,)).fetchone()
        return Known(row[0], Stamp._make(row[1:])) if row else None

    def holds(self, inode: int, stamp: Stamp) -> bool:
        query = "SELECT size, mtime_ns, ctime_ns FROM live WHERE inode = ?"
        return self._db.execute(query, (inode,)).fetchall() == [stamp]

    def contents(self, inodes: list[int]) -> dict[int, Stored]:
        """Say how these files looked when they were last stored, and what was stored."""
        rows = self._db.execute(
            "SELECT inode, l.size, l.mtime_ns, ctime_ns,"
            " (SELECT content FROM states WHERE node = l.node ORDER BY born DESC LIMIT 1)"
            f" FROM live l WHERE inode IN ({', '.join('?' * len(inodes))})",
            inodes,
        )
        return {row[0]: row[1:] for row in rows}

    def inode_of(self, node: int) -> int | None:
        row = self._db.execute("SELECT inode FROM live WHERE node = ?", (node,)).fetchone()
        return int(row[0]) if row else None

    def set(self, inode: int, node: int, stamp: Stamp) -> None:
        """Replaces whatever was known of either the inode or the node."""
        self.set_many([(inode, node, *stamp)])

    def set_many(self, rows: list[tuple[int, int, int, int, int]]) -> None:
        """Each row has an inode, its node, and the fields of its stamp."""
        self._db.executemany("INSERT OR REPLACE INTO live VALUES (?, ?, ?, ?, ?)", rows)

    def doubt(self, inode: int) -> None:
        query = "UPDATE live SET ctime_ns = ? WHERE inode = ? AND ctime_ns > 0"
        self._db.execute(query, (UNSURE, inode))

    def doubt_changed_since(self, time_ns: int) -> None:
        query = "UPDATE live SET ctime_ns = ? WHERE ctime_ns >= max(?, 1)"
        self._db.execute(query, (UNSURE, time_ns))

    def drop(self, node: int) -> int | None:
        """Forget a node, and return the inode that it was."""
        inode = self.inode_of(node)
        self._db.execute("DELETE FROM live WHERE node = ?", (node,))
        return inode

    def children(self, parent: int) -> dict[bytes, Child]:
        """Each name at the head, as last stored."""
        rows = self._db.execute(
            "SELECT name, inode, mode, l.size, l.mtime_ns, ctime_ns FROM entries e"
            " CROSS JOIN states s ON s.node = e.node"
            " AND s.born = (SELECT max(born) FROM states WHERE node = e.node)"
            f" LEFT JOIN live l ON l.node = e.node WHERE parent = ? AND e.died = {NEVER}",
            (parent,),
        )
        return {name: Child(inode, mode, Stamp._make(stamp)) for name, inode, mode, *stamp in rows}

    def not_kept(self, reason: str) -> list[tuple[int, Entry]]:
        """The inodes at the head that are not kept for this reason."""
        rows = self._db.execute(
            "SELECT inode, s.node, mode, s.size, s.mtime_ns, content, not_kept FROM states s"
            " CROSS JOIN live l ON l.node = s.node"
            f" WHERE not_kept != '' AND line = 0 AND died = {NEVER} AND not_kept = ?",
            (reason,),
        )
        return [(row[0], Entry._make(row[1:])) for row in rows]

    def skipped_below(self, node: int) -> list[int]:
        rows = self._db.execute(
            "WITH RECURSIVE below (node) AS (VALUES (?) UNION ALL SELECT e.node FROM below"
            f" CROSS JOIN entries e ON e.parent = below.node AND e.died = {NEVER})"
            " SELECT inode FROM below CROSS JOIN live USING (node) WHERE ctime_ns = ?",
            (node, SKIPPED.ctime_ns),
        )
        return [row[0] for row in rows]

    def after(self, inode: int, limit: int) -> list[int]:
        query = "SELECT inode FROM live WHERE inode > ? AND ctime_ns > 0 ORDER BY inode LIMIT ?"
        return [row[0] for row in self._db.execute(query, (inode, limit))]

    def start_over_if_damaged(self) -> bool:
        """All of it can be learnt again from the files. Call outside a transaction."""
        with suppress(sqlite3.DatabaseError):
            if self._db.execute("PRAGMA integrity_check(live)").fetchall() == [("ok",)]:
                return False
        query = "SELECT sql FROM sqlite_master WHERE name = 'live'"
        (create,) = self._db.execute(query).fetchone()
        # A damaged table cannot be dropped, only disowned. VACUUM then frees its pages.
        self._db.executescript(
            "BEGIN; PRAGMA writable_schema = ON; DELETE FROM sqlite_master WHERE tbl_name = 'live';"
            f" PRAGMA writable_schema = RESET; {create}; COMMIT;"
        )
        with suppress(sqlite3.DatabaseError):
            self._db.execute("VACUUM")
        return True
