"""The cache's databases. All can be rebuilt, so one that is damaged or deleted starts again."""

import contextlib
import fcntl
import os
import sqlite3
from collections.abc import Callable, Iterator

FORMAT = 2
"""Raise it when a query, a resolver or a table changes: what is cached is then left behind."""

Progress = Callable[[dict[str, int]], None]


def folder_in(cache_dir: str) -> str:
    return os.path.join(cache_dir, f"analysis-{FORMAT}")


def put_file(db: sqlite3.Connection, path: str, content: bytes | None) -> int:
    """Set a path's content in `files`, and return its id. SQLite 3.34 has no RETURNING."""
    name = os.fsencode(path)
    db.execute(
        "INSERT INTO files VALUES (NULL, ?1, ?2) ON CONFLICT (path) DO UPDATE SET content = ?2",
        (name, content or b""),
    )
    return int(db.execute("SELECT id FROM files WHERE path = ?", (name,)).fetchone()[0])


class Database:
    def __init__(self, folder: str, name: str, schema: str) -> None:
        self.path = os.path.join(folder, f"{name}.db")
        self._schema = schema
        try:
            self.db = self.connect()
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            for suffix in ("-wal", "-shm", ""):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(self.path + suffix)
            self.db = self.connect()
        self._inode = os.stat(self.path).st_ino

    def connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False, timeout=60)
        db.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4194304;"
            "PRAGMA cache_size = -32000"
        )
        if not db.execute("PRAGMA user_version").fetchone()[0]:
            with self.exclusive():
                if not db.execute("PRAGMA user_version").fetchone()[0]:
                    db.executescript(
                        f"PRAGMA journal_mode = WAL; BEGIN; {self._schema}"
                        " CREATE TABLE state (name TEXT); INSERT INTO state VALUES ('');"
                        " PRAGMA user_version = 1; COMMIT"
                    )
        return db

    @property
    def is_gone(self) -> bool:
        try:
            return os.stat(self.path).st_ino != self._inode
        except FileNotFoundError:
            return True

    @property
    def state(self) -> str:
        """The `Source.state` that it describes; empty if none."""
        return state_of(self.db)

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        """One process updates at a time; the next then finds the work done."""
        with open(f"{self.path}.lock", "wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @contextlib.contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield self.db

    def describe(self, state: str) -> None:
        self.db.execute("UPDATE state SET name = ?", (state,))


def state_of(db: sqlite3.Connection) -> str:
    return str(db.execute("SELECT name FROM state").fetchone()[0])


def shared_database(store_directory: str, name: str, schema: str) -> sqlite3.Connection | None:
    """A cache that any reader may add to. None in a sandbox that may not write beside the store."""
    cache_dir = os.path.join(store_directory, "cache")
    folder = folder_in(cache_dir)
    try:
        for directory in (cache_dir, folder):
            with contextlib.suppress(FileExistsError):
                os.mkdir(directory, 0o700)
        return Database(folder, name, schema).db
    except (OSError, sqlite3.OperationalError):
        return None
