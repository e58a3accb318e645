"""Opening a store, and its one commit point.

A `Store` belongs to one thread at a time. Any number may read; only the holder of the lock writes.
"""

import fcntl
import os
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, Self

from ckptfs.errors import Refused
from ckptfs.model import LOCAL, Entry, Point
from ckptfs.store import location, schema
from ckptfs.store.checkpoints import Checkpoints
from ckptfs.store.content import Content
from ckptfs.store.journal import Journal
from ckptfs.store.packs import Packs
from ckptfs.store.tree import Tree

_GAP_SLACK_NS = 5_000_000_000


class Line(NamedTuple):
    id: int
    name: str
    uuid: str
    root: int


class Gap(NamedTuple):
    """A time in which versions may have been missed."""

    from_ns: int
    until_ns: int
    reason: str


class StoreBusy(Refused):
    """Another process is the store's writer."""


def lock(directory: str, name: str = "lock", patience: float = 0) -> int:
    """Take one of the store's locks. It is held until the returned descriptor is closed."""
    descriptor = os.open(os.path.join(directory, name), os.O_RDWR | os.O_CREAT, 0o600)
    deadline = time.monotonic() + patience
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return descriptor
        except BlockingIOError:
            if time.monotonic() >= deadline:
                os.close(descriptor)
                raise StoreBusy(
                    f"Another ckptfs process is using the store {directory}.",
                    "Try again when it has finished.",
                ) from None
            time.sleep(0.02)


class Store:
    def __init__(self, directory: str, *, write: bool = False, patience: float = 0) -> None:
        self.directory = directory
        self.plain_root: int | None = None
        """For the writer, a descriptor of the workspace underneath the mount, if it exists."""
        self._lock = lock(directory, patience=patience) if write else None
        self.until_snapshot_ends = ExitStack()
        """Takes what a reader has opened beside the store."""
        self._roots: dict[int, int] = {}
        try:
            self.db = schema.connect(directory, write)
        except BaseException:
            self._unlock()
            raise
        self.packs = Packs(self.db, os.path.join(directory, "packs"))
        self.content = Content(self.db, self.packs)
        self.checkpoints = Checkpoints(self.db)
        self.journal = Journal(self.db, LOCAL)

    @classmethod
    def create(cls, root: str) -> location.Location:
        """Make the store for a folder. Until its last step, nothing finds it."""
        directory = location.allocate(root)
        os.mkdir(os.path.join(directory, "packs"), 0o700)
        schema.create(directory)
        with cls(directory, write=True) as store, store.transaction():
            store.add_line("local", os.urandom(16).hex(), LOCAL)
        return location.attach(directory, root)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.packs.close()
        self.db.close()
        self._unlock()

    def _unlock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def begin(self) -> None:
        if not self.db.in_transaction:
            self.db.execute("BEGIN IMMEDIATE")

    def commit(self) -> None:
        """Content first, then the rows that name it. Durable on return."""
        if self.db.in_transaction:
            self.packs.sync()
            self.db.execute("COMMIT")

    def rollback(self) -> None:
        self.packs.close()
        self._roots.clear()
        if self.db.in_transaction:
            self.db.execute("ROLLBACK")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.begin()
        try:
            yield
            self.commit()
        except BaseException:
            self.rollback()
            raise

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Read from one commit throughout, which is also faster than query by query."""
        if self.db.in_transaction:
            yield
            return
        self.db.execute("BEGIN")
        try:
            with self.until_snapshot_ends:
                yield
        finally:
            self.db.execute("ROLLBACK")

    def revision(self) -> int:
        """Differs between two calls if another process or `Store` has committed in between."""
        return int(self.db.execute("PRAGMA data_version").fetchone()[0])

    def set_cache_size(self, size: int) -> None:
        self.db.execute(f"PRAGMA cache_size = -{size // 1024}")

    def get_meta(self, key: str, default: Any = None) -> Any:
        row = self.db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
        return row[0] if row else default

    def set_meta(self, key: str, value: int | str | bytes) -> None:
        self.db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))

    @property
    def uuid(self) -> str:
        return self.lines()[LOCAL].uuid

    @property
    def created_ns(self) -> int:
        return os.stat(os.path.join(self.directory, "lock")).st_mtime_ns

    @property
    def epoch(self) -> int:
        """Rises whenever a past tree is rewritten, so that caches of it can be dropped."""
        return int(self.get_meta("epoch", 0))

    def advance_epoch(self) -> None:
        self.set_meta("epoch", self.epoch + 1)

    def lines(self) -> list[Line]:
        rows = self.db.execute("SELECT id, name, uuid, root FROM lines ORDER BY id")
        return [Line(*row) for row in rows]

    def add_line(self, name: str, uuid: str, number: int | None = None) -> Line:
        """Start a line of history, with an empty root at change 0."""
        root = self.journal.next_node()
        query = "INSERT INTO lines (id, name, uuid, root) VALUES (?, ?, ?, ?)"
        number = self.db.execute(query, (number, name, uuid, root)).lastrowid
        assert number is not None
        self.journal_of(number).add_node(Entry(root, stat.S_IFDIR | 0o755, 0, 0, None), 0)
        return Line(number, name, uuid, root)

    def journal_of(self, line: int) -> Journal:
        return Journal(self.db, line)

    def tree(self, point: Point | None = None) -> Tree:
        """The tree at a point; by default at the newest local change."""
        point = point or self.journal.head
        if point.line not in self._roots:
            self._roots = {line.id: line.root for line in self.lines()}
        return Tree(self.db, self.content, self._roots[point.line], point)

    def gaps(self) -> list[Gap]:
        return [Gap(*row) for row in self.db.execute("SELECT * FROM gaps ORDER BY from_ns")]

    def add_gap(self, gap: Gap) -> None:
        """Those that it overlaps or nearly touches become part of it, if they have its reason."""
        near = "FROM gaps WHERE reason = ?3 AND from_ns <= ?2 + ?4 AND until_ns >= ?1 - ?4"
        arguments = (*gap, _GAP_SLACK_NS)
        joined = [gap, *map(Gap._make, self.db.execute(f"SELECT * {near}", arguments))]
        self.db.execute(f"DELETE {near}", arguments)
        span = min(it.from_ns for it in joined), max(it.until_ns for it in joined)
        self.db.execute(
            "INSERT INTO gaps VALUES (?, ?, ?)"
            " ON CONFLICT (from_ns) DO UPDATE SET until_ns = max(until_ns, excluded.until_ns)",
            (*span, gap.reason),
        )

    def size(self) -> int:
        """Bytes on disk of packs and database."""
        packs = self.db.execute("SELECT coalesce(sum(size), 0) FROM packs").fetchone()[0]
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(packs + self.db.execute(query).fetchone()[0])
