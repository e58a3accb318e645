"""One tree's files and import graph: the stored index, with what differs laid over it.

All that the index knows is which files hold which keys (see `lookup`): the names a file offers,
the questions its resolver asked, and the files it depends on.
"""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

import lz4.block
import msgspec
from xxhash import xxh3_64_intdigest

from ckptfs.semantic.cache import Progress, put_file, state_of
from ckptfs.semantic.languages import LANGUAGES
from ckptfs.semantic.lookup import Lookup, content_key, definition_key, existence_key, path_keys
from ckptfs.semantic.parsed import ParsedFiles
from ckptfs.semantic.source import Source, differences
from ckptfs.semantic.structure import Dependency, Structure
from ckptfs.semantic.text import MAX_FILE_SIZE

SCHEMA = """
    CREATE TABLE files (id INTEGER PRIMARY KEY, path BLOB NOT NULL UNIQUE, content BLOB NOT NULL);
    CREATE TABLE records (file INTEGER PRIMARY KEY, resolved BLOB NOT NULL, keys BLOB NOT NULL);
    CREATE TABLE keys (key INTEGER, file INTEGER, value TEXT, PRIMARY KEY (key, file))
        WITHOUT ROWID;"""

Keys = dict[int, str]
_Resolved = list[tuple[Dependency, list[bytes]]]
_decode_resolved = msgspec.msgpack.Decoder(_Resolved).decode
_decode_keys = msgspec.msgpack.Decoder(tuple[Keys, list[int]]).decode


def _number(key: str) -> int:
    return xxh3_64_intdigest(os.fsencode(key)) >> 1


class Project:
    """Reads one snapshot of the index. `Analysis.project` makes one."""

    def __init__(self, db: sqlite3.Connection, parsed: ParsedFiles, source: Source) -> None:
        self._db = db
        self._parsed = parsed
        self.source = source
        db.execute("BEGIN")
        self._indexed = state_of(db)
        self._contents: dict[str, bytes | None] = {}
        self._holders: dict[str, dict[str, str]] = {}
        self._dependencies: dict[str, list[Dependency]] = {}
        self._needs: dict[str, list[int]] = {}
        self._lookup = Lookup(self)

    def content(self, path: str) -> bytes | None:
        if path in self.changed:
            return self.changed[path]
        return self._indexed_content(path)

    def read(self, path: str) -> bytes | None:
        """Return a file's bytes, or None if there is no such file or it is too large."""
        content = self.content(path)
        return None if content is None else self.source.read(content, MAX_FILE_SIZE)

    def structure(self, path: str) -> Structure:
        content = self.content(path)
        return Structure() if content is None else self._parsed.get(self.source, path, content)

    def paths(self) -> list[str]:
        files = {**self._indexed_files(), **self.changed}
        return sorted(path for path, content in files.items() if content is not None)

    def named(self, name: str) -> list[str]:
        """The files of that name, in any folder."""
        return list(self.holders(f"name {name}"))

    def dependencies(self, path: str) -> list[Dependency]:
        if path not in self._dependencies:
            if path in self._stale:
                self._resolve(path)
            else:
                self._dependencies[path] = self._stored_dependencies(path)
        return self._dependencies[path]

    def imports(self, path: str) -> list[str]:
        dependencies = (d for d in self.dependencies(path) if d.statement.form != "linked")
        return sorted({file for d in dependencies for file in d.paths} - {path})

    def dependents(self, path: str) -> list[str]:
        return self._needing(f"imports {path}")

    def linked_dependents(self, path: str) -> list[str]:
        """Files that may call into this one although they do not import it."""
        return self._needing(f"links {path}")

    def holders(self, key: str) -> dict[str, str]:
        """The files that offer a key, in order, each with its value."""
        if key not in self._holders:
            number = _number(key)
            found = {p: value for p, value in self._stored(number) if p not in self.changed}
            self._holders[key] = dict(sorted({**found, **self._offering.get(number, {})}.items()))
        return self._holders[key]

    @cached_property
    def changed(self) -> Mapping[str, bytes | None]:
        """How this tree differs from the indexed one."""
        return differences(self.source, self._indexed, self._indexed_files, self._indexed_content)

    def _indexed_files(self) -> dict[str, bytes]:
        rows = self._db.execute("SELECT path, content FROM files")
        return {os.fsdecode(path): content for path, content in rows}

    def _indexed_content(self, path: str) -> bytes | None:
        if self._indexed and path not in self._contents:
            query = "SELECT content FROM files WHERE path = ?"
            row = self._db.execute(query, (os.fsencode(path),)).fetchone()
            self._contents[path] = row[0] if row else None
        return self._contents.get(path)

    def _stored(self, key: int) -> list[tuple[str, str]]:
        query = "SELECT path, value FROM keys JOIN files ON id = file WHERE key = ?"
        return [(os.fsdecode(path), value) for path, value in self._db.execute(query, (key,))]

    def _record(self, column: str, path: str) -> bytes | None:
        query = f"SELECT {column} FROM files JOIN records ON file = id WHERE path = ?"
        row = self._db.execute(query, (os.fsencode(path),)).fetchone()
        return lz4.block.decompress(row[0]) if row else None

    def _stored_keys(self, path: str) -> tuple[Keys, list[int]]:
        record = self._record("keys", path)
        return _decode_keys(record) if record else ({}, [])

    def _stored_dependencies(self, path: str) -> list[Dependency]:
        record = self._record("resolved", path)
        return [
            Dependency(dependency.statement, list(map(os.fsdecode, paths)), dependency.package)
            for dependency, paths in (_decode_resolved(record) if record else ())
        ]

    @cached_property
    def _offers(self) -> dict[str, Keys]:
        """What each changed file offers now."""
        offers: dict[str, Keys] = {}
        for path, content in self.changed.items():
            keys = offers[path] = {}
            if content is not None:
                keys.update((_number(key), "") for key in path_keys(path))
                structure = self.structure(path)
                if language := LANGUAGES.get(structure.language):
                    for scope, name, package in language.offers(path, structure):
                        keys[_number(definition_key(scope, name))] = package
        return offers

    @cached_property
    def _offering(self) -> dict[int, dict[str, str]]:
        offering: dict[int, dict[str, str]] = defaultdict(dict)
        for path, keys in self._offers.items():
            for key, value in keys.items():
                offering[key][path] = value
        return offering

    @cached_property
    def _stale(self) -> set[str]:
        """The changed files, and those whose resolver would now get another answer."""
        touched: set[int] = set()
        for path, content in self.changed.items() if self._indexed else ():
            touched.add(_number(content_key(path)))
            if content is None or self._indexed_content(path) is None:
                touched.add(_number(existence_key(path)))
            offered = self._stored_keys(path)[0]
            touched.update(key for key, _ in offered.items() ^ self._offers[path].items())
        return {path for key in touched for path, _ in self._stored(~key)}.union(self.changed)

    def _resolve(self, path: str) -> None:
        structure = self.structure(path)
        self._lookup.asked = set()
        language = LANGUAGES.get(structure.language)
        found = list(language.resolve(self._lookup, path, structure)) if language else []
        edges = {
            f"{'links' if dependency.statement.form == 'linked' else 'imports'} {file}"
            for dependency in found
            for file in dependency.paths
            if file != path
        }
        self._dependencies[path] = found
        # A question is stored as the complement of the key that answers it.
        self._needs[path] = [*map(_number, edges), *(~_number(key) for key in self._lookup.asked)]

    @cached_property
    def _new_edges(self) -> dict[int, list[str]]:
        edges = defaultdict(list)
        for path in sorted(self._stale):
            self.dependencies(path)
            for key in self._needs[path]:
                if key >= 0:
                    edges[key].append(path)
        return edges

    def _needing(self, edge: str) -> list[str]:
        key = _number(edge)
        stored = [path for path, _ in self._stored(key) if path not in self._stale]
        return sorted(stored + self._new_edges.get(key, []))

    def save(self, db: sqlite3.Connection, progress: Progress) -> None:
        """Make this tree the indexed one, in a transaction of another connection."""
        dropped: list[tuple[int, int]] = []
        added: list[tuple[int, int, str]] = []
        # Parsing is most of the work, and the rest needs every file's offers first.
        self._parsed.parse_all(self.source, self.changed, progress)
        for done, path in enumerate(sorted(self._stale)):
            progress({"linked": done})
            old_offers, old_needs = self._stored_keys(path)
            offers = self._offers.get(path, old_offers)
            dependencies = self.dependencies(path)
            needs = self._needs[path]
            content = self.content(path)
            file = put_file(db, path, content)
            old = (old_offers | dict.fromkeys(old_needs, "")).items()
            new = (offers | dict.fromkeys(needs, "")).items()
            dropped += ((key, file) for key, _ in old - new)
            added += ((key, file, value) for key, value in new - old)
            if content is None:
                db.execute("DELETE FROM files WHERE id = ?", (file,))
                db.execute("DELETE FROM records WHERE file = ?", (file,))
            else:
                record = file, _pack(_storable(dependencies)), _pack((offers, needs))
                db.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", record)
        db.executemany("DELETE FROM keys WHERE key = ? AND file = ?", dropped)
        db.executemany("INSERT INTO keys VALUES (?, ?, ?)", sorted(added))


def _storable(dependencies: Iterable[Dependency]) -> _Resolved:
    """Paths are stored as bytes, since a file's name need not be valid Unicode."""
    return [
        (Dependency(d.statement, [], d.package), list(map(os.fsencode, d.paths)))
        for d in dependencies
    ]


def _pack(value: object) -> bytes:
    packed: bytes = lz4.block.compress(msgspec.msgpack.encode(value))
    return packed
