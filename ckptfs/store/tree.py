"""Reading the whole tree at any point, and what differs between two."""

import sqlite3
import stat
from collections.abc import Collection, Iterator

from ckptfs.errors import NotFound
from ckptfs.model import FIRST_COPY, Difference, Entry, Point, join
from ckptfs.store.content import Content

NEVER = 2**62
"""The `died` of rows that still hold."""

_STATE = "s.node, s.mode, s.size, s.mtime_ns, s.content, s.not_kept"
_WITH_STATE = """
    CROSS JOIN states s ON s.node = e.node
    AND s.born = (SELECT max(born) FROM states WHERE node = e.node AND born <= :v)"""
_CHILD = f"""
    SELECT {_STATE} FROM (
        SELECT node, died FROM entries WHERE parent = :parent AND name = :name AND born <= :v
        ORDER BY born DESC LIMIT 1
    ) e {_WITH_STATE} WHERE e.died > :v"""
_CHILDREN = f"""
    SELECT e.name, {_STATE} FROM entries e {_WITH_STATE}
    WHERE e.parent = :parent AND e.born <= :v AND e.died > :v ORDER BY e.name"""
_ENTRY = f"SELECT {_STATE} FROM states s WHERE node = ? AND born <= ? ORDER BY born DESC LIMIT 1"
_NAMES = """
    SELECT parent, name FROM entries INDEXED BY entries_by_node
    WHERE node = :node AND died > :v AND born <= :v"""


class Tree:
    """The tree at one point. Entries that are not kept are included, and say so."""

    def __init__(self, db: sqlite3.Connection, content: Content, root: int, point: Point) -> None:
        self._db = db
        self.content = content
        self.root = root
        self.point = point
        self._directory_paths: dict[int, bytes | None] = {root: b""}

    def remembering(self, rare: Collection[bytes] = ()) -> "Tree":
        """This tree, looking each path up only once. For one piece of work, which only reads.

        The `rare` names will be sought in many folders, and mostly in vain: one query covers them.
        """
        return _Remembering(self, rare)

    def below(self, path: bytes) -> "Tree":
        """The folder at a path, as a tree of its own."""
        entry = self.get(path)
        if entry is None or not entry.is_dir:
            name = path.decode(errors="replace")
            raise NotFound(f"There was no folder {name} at that point.", "See `ckptfs log`.")
        return Tree(self._db, self.content, entry.node, self.point)

    def entry(self, node: int) -> Entry | None:
        row = self._db.execute(_ENTRY, (node, self.point.change)).fetchone()
        return Entry._make(row) if row else None

    def totals(self) -> tuple[int, int]:
        """How many files and links are kept, and their bytes."""
        files, size = self._db.execute(
            "SELECT count(*), coalesce(sum(size * (mode & :type = :file)), 0)"
            " FROM states s JOIN entries e USING (node)"
            " WHERE s.line = :line AND s.born <= :v AND s.died > :v AND content IS NOT NULL"
            " AND e.born <= :v AND e.died > :v",
            {
                "line": self.point.line,
                "v": self.point.change,
                "type": 0o170000,
                "file": stat.S_IFREG,
            },
        ).fetchone()
        return files, size

    def child(self, parent: int, name: bytes) -> Entry | None:
        arguments = {"parent": parent, "name": name, "v": self.point.change}
        row = self._db.execute(_CHILD, arguments).fetchone()
        return Entry._make(row) if row else None

    def children(self, parent: int) -> list[tuple[bytes, Entry]]:
        rows = self._db.execute(_CHILDREN, {"parent": parent, "v": self.point.change})
        return [(row[0], Entry._make(row[1:])) for row in rows]

    def get(self, path: bytes) -> Entry | None:
        """The entry at `path`, never through a symlink. The root's path is empty."""
        if not path:
            return self.entry(self.root)
        node, entry = self.root, None
        for name in path.split(b"/"):
            if (entry := self.child(node, name)) is None:
                return None
            node = entry.node
        return entry

    def read(self, path: bytes) -> bytes:
        """A file's bytes, or a link's target."""
        entry = self.get(path)
        if entry is None or entry.content is None:
            raise NotFound(
                f"No file {path.decode(errors='replace')} is kept at that point.",
                "`ckptfs history PATH` lists the versions that are.",
            )
        return self.content.read(entry.content)

    def walk(self, path: bytes = b"") -> Iterator[tuple[bytes, Entry]]:
        """Everything below `path`, each directory before what it holds."""
        top = self.get(path)
        stack = [(path, top.node)] if top and top.is_dir else []
        while stack:
            directory, node = stack.pop()
            for name, entry in self.children(node):
                child = join(directory, name)
                yield child, entry
                if entry.is_dir:
                    stack.append((child, entry.node))

    def names(self, node: int) -> list[tuple[int, bytes]]:
        """Each (parent, name) of a node."""
        return self._db.execute(_NAMES, {"node": node, "v": self.point.change}).fetchall()

    def paths(self, node: int) -> list[bytes]:
        """Where a node is: nowhere, or in several places if it has hard links."""
        if node == self.root:
            return [b""]
        places = ((self.directory_path(parent), name) for parent, name in self.names(node))
        return [join(directory, name) for directory, name in places if directory is not None]

    def directory_path(self, node: int) -> bytes | None:
        unknown: list[tuple[int, bytes]] = []
        while node not in self._directory_paths:
            if names := self.names(node):
                unknown.append((node, names[0][1]))
                node = names[0][0]
            else:
                self._directory_paths[node] = None
        path = self._directory_paths[node]
        for node, name in reversed(unknown):
            path = self._directory_paths[node] = None if path is None else join(path, name)
        return path

    def folders_that_held(self, names: Collection[bytes]) -> list[int]:
        """The nodes that have held each of these names at some time, on any line."""
        query = (
            f"SELECT parent FROM entries WHERE name IN ({', '.join('?' * len(names))})"
            " GROUP BY parent HAVING count(DISTINCT name) = ?"
        )
        return [node for (node,) in self._db.execute(query, (*names, len(names)))]

    def forget_directory(self, node: int) -> None:
        """For the newest tree, which lives long, when a directory is removed."""
        self._directory_paths.pop(node, None)

    def not_kept(self) -> list[tuple[bytes, Entry]]:
        rows = self._db.execute(
            f"SELECT {_STATE} FROM states s WHERE not_kept != ''"
            " AND line = :line AND died > :v AND born <= :v",
            {"line": self.point.line, "v": self.point.change},
        ).fetchall()
        return sorted((path, Entry._make(row)) for row in rows for path in self.paths(row[0]))

    def differences(self, new: "Tree") -> list[Difference]:
        """Every path whose entry is not identical in `new`, sorted. Renames show as two paths.

        Within one line the cost follows the change. Other trees, of any store, are walked.
        """
        found: dict[bytes, Difference] = {}
        low, high = sorted((self.point.change, new.point.change))
        same_line = self._db is new._db and self.point.line == new.point.line
        if same_line and low >= FIRST_COPY:
            stack = [Difference(p, self.get(p), new.get(p)) for p in self._touched(new, low, high)]
        else:
            same_line = False
            stack = self._pair_children(new, Difference(b"", self.get(b""), new.get(b"")))
        while stack:
            path, before, after = difference = stack.pop()
            if not path or path in found:
                continue
            if before != after:
                found[path] = difference
            if not (same_line and before and after and before.node == after.node):
                stack += self._pair_children(new, difference)
        return [found[path] for path in sorted(found)]

    def _pair_children(self, new: "Tree", directory: Difference) -> list[Difference]:
        path, before, after = directory
        old_names = dict(self.children(before.node)) if before and before.is_dir else {}
        new_names = dict(new.children(after.node)) if after and after.is_dir else {}
        return [
            Difference(join(path, name), old_names.get(name), new_names.get(name))
            for name in old_names.keys() | new_names.keys()
        ]

    def _touched(self, other: "Tree", low: int, high: int) -> set[bytes]:
        """The paths, in either tree, of rows that hold at only one end of the range."""
        span = {"line": self.point.line, "low": low, "high": high}
        # An index's own condition goes last: of two bounds on one side, SQLite seeks by the first.
        born = "line = :line AND born > :low AND born <= :high AND died > :high AND born > 1"
        died = f"line = :line AND died > :low AND died <= :high AND born <= :low AND died < {NEVER}"
        names = self._db.execute(
            f"SELECT parent, name FROM entries INDEXED BY entries_by_birth WHERE {born}"
            f" UNION SELECT parent, name FROM entries INDEXED BY entries_by_death WHERE {died}",
            span,
        ).fetchall()
        nodes = self._db.execute(
            f"SELECT node FROM states INDEXED BY states_by_birth WHERE {born}", span
        ).fetchall()
        paths = set()
        for tree in (self, other):
            for parent, name in names:
                if (directory := tree.directory_path(parent)) is not None:
                    paths.add(join(directory, name))
            for (node,) in nodes:
                paths.update(tree.paths(node))
        return paths


class _Remembering(Tree):
    def __init__(self, tree: Tree, rare: Collection[bytes]) -> None:
        super().__init__(tree._db, tree.content, tree.root, tree.point)
        self._rare = rare
        self._found: dict[tuple[int, bytes], Entry | None] = {}
        self._folders: dict[bytes, Entry | None] = {}
        if isinstance(tree, _Remembering):
            self._found, self._folders = tree._found, tree._folders
        self._ever_held: dict[int, set[bytes]] = {}

    def remembering(self, rare: Collection[bytes] = ()) -> Tree:
        return _Remembering(self, rare) if rare else self

    def get(self, path: bytes) -> Entry | None:
        folder, _, name = path.rpartition(b"/")
        if not folder:
            return super().get(path)
        if folder not in self._folders:
            self._folders[folder] = super().get(folder)
        parent = self._folders[folder]
        return parent and self.child(parent.node, name)

    def child(self, parent: int, name: bytes) -> Entry | None:
        key = parent, name
        if key not in self._found:
            self._found[key] = super().child(*key) if self._may_hold(*key) else None
        return self._found[key]

    def _may_hold(self, parent: int, name: bytes) -> bool:
        if name not in self._rare:
            return True
        if parent not in self._ever_held:
            marks = ", ".join("?" * len(self._rare))
            query = f"SELECT DISTINCT name FROM entries WHERE parent = ? AND name IN ({marks})"
            rows = self._db.execute(query, (parent, *self._rare))
            self._ever_held[parent] = {row[0] for row in rows}
        return name in self._ever_held[parent]
