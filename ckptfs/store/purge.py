"""Removing paths from all history, down to the bytes in the store's files."""

import os
import shutil
import stat
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from ckptfs.errors import CkptfsError, Damaged
from ckptfs.model import LOCAL, NotKept
from ckptfs.store import comments, guards, keeps, lineage, reclaim, reviews, scrubbing, thinning
from ckptfs.store.content import EMPTY
from ckptfs.store.reserved import for_the_person
from ckptfs.store.steps import Steps, batches, finish, paced
from ckptfs.store.store import Store

_READER_PATIENCE = 10.0
_DERIVED = ("cache", "incoming")
"""Folders of the store that hold text from files, and are made again when needed."""


class Findings(Struct):
    paths: list[bytes] = []
    unknown: list[bytes] = []
    versions: int = 0
    same_bytes: list[bytes] = []
    conversations: list[str] = []


class Target:
    """The nodes that a purge removes, with their contents and the lines that could be quoted."""

    def __init__(self, store: Store, also: Sequence[int]) -> None:
        self.store = store
        self.findings = Findings()
        self.nodes = set(also)
        self.contents: dict[bytes, None] = {}
        self.quotes: list[str] = []

    def find(self, paths: list[bytes]) -> Steps[Findings]:
        yield from self.gather(paths)
        yield from self._find_copies()
        return self.findings

    def gather(self, paths: list[bytes]) -> Steps[None]:
        store = self.store
        for path in paths:
            found = [lineage.nodes_of(store, path, line.id) for line in store.lines()]
            self.nodes.update(*found)
            if not any(found):
                self.findings.unknown.append(path)
            yield
        names: set[bytes] = set()
        query = "SELECT mode, content FROM states WHERE node = ? ORDER BY born DESC"
        for node in sorted(self.nodes, reverse=True):
            states = store.db.execute(query, (node,)).fetchall()
            if states and not stat.S_ISDIR(states[0][0]):
                names |= lineage.names_of(store, node)
            contents = [content for _, content in states if content is not None]
            self.contents.update(dict.fromkeys(contents))
            self.findings.versions += len(contents)
            yield
        self.findings.paths = sorted(names)
        self.contents.pop(EMPTY, None)
        self.quotes = scrubbing.quotes_from(self._beginnings())

    def _beginnings(self) -> Iterator[bytes]:
        for digest in self.contents:
            with suppress(Damaged):
                yield next(self.store.content.blocks(digest))

    def _parts(self, digest: bytes) -> list[bytes]:
        try:
            return self.store.content.parts(digest)
        except Damaged:
            return [digest]

    def _find_copies(self) -> Steps[None]:
        store = self.store
        parts: set[bytes] = set()
        for digest in self.contents:
            parts.update(self._parts(digest))
            yield
        sharing = set(parts)
        for rows in batches(store, "manifests", "hash"):
            for (digest,) in rows:
                if not parts.isdisjoint(self._parts(digest)):
                    sharing.add(digest)
                yield
        copies: set[bytes] = set()
        for rows in batches(store, "states", "node, born", "content"):
            for node in {row[0] for row in rows if row[2] in sharing} - self.nodes:
                copies |= lineage.names_of(store, node)
            yield
        self.findings.same_bytes = sorted(copies)
        yield from self._find_conversations(sharing)

    def _find_conversations(self, sharing: set[bytes]) -> Steps[None]:
        store = self.store
        prefixes = {line.id: "" if line.id == LOCAL else f"{line.name}:" for line in store.lines()}
        verdicts: dict[tuple[bytes, bytes], bool] = {}
        finder = scrubbing.QuoteFinder(self.quotes)
        holders = set()
        rows = store.db.execute("SELECT line, checkpoint, content FROM attachments").fetchall()
        for digest in {row[2] for row in rows} - sharing:
            with suppress(Damaged):
                hashes = [piece.hash for piece in store.content.pieces(digest)]
                # Chunks are read in pairs, since a quote may lie across a cut.
                for pair in zip(hashes, hashes[1:] or [EMPTY], strict=False):
                    if pair not in verdicts:
                        data = b"".join(map(store.content.read, pair))
                        verdicts[pair] = finder.is_in(data)
                        yield
                    if verdicts[pair]:
                        holders.add(digest)
        found = sorted({row[:2] for row in rows if row[2] in holders or row[2] in sharing})
        self.findings.conversations = [f"{prefixes[line]}{number}" for line, number in found]

    def remove(self, paths: list[bytes]) -> Steps[None]:
        store = self.store
        commands: set[str] = set()
        query = "(SELECT command FROM runs WHERE id = run)"
        for rows in batches(store, "changes", "line, id", f"node, {query}"):
            commands.update(row[3] for row in rows if row[2] in self.nodes and row[3])
            yield
        scrubber = scrubbing.Scrubber(self.quotes, commands, [*paths, *self.findings.paths])
        yield from scrubber.apply(store)
        # No yield from here on: the paths leave every tree in one commit.
        thinning.remember_last_node(store)
        for path in paths:
            self.nodes.update(*(lineage.nodes_of(store, path, line.id) for line in store.lines()))
        store.db.executemany(
            "UPDATE states SET content = NULL, size = 0, not_kept = ?"
            " WHERE node = ? AND (content IS NOT NULL OR not_kept = ?)",
            [(NotKept.PURGED, node, NotKept.DROPPED) for node in self.nodes],
        )
        for table in (reviews, keeps, comments):
            table.forget(store, [*paths, *self.findings.paths])
        guards.forget_attempts(store, [*paths, *self.findings.paths])
        self._erase_what_is_gone()
        store.advance_epoch()

    def _erase_what_is_gone(self) -> None:
        """Files that still exist keep their rows, so that a restore leaves them alone."""
        db, now = self.store.db, self.store.tree()
        spared = {path for node in self.nodes for path in now.paths(node)}
        gone = {node for node in self.nodes if not lineage.names_of(self.store, node) & spared}
        erased: set[int] = set()
        has_children = "SELECT 1 FROM entries WHERE parent = ? LIMIT 1"
        while leaves := [
            (node,) for node in gone - erased if not db.execute(has_children, (node,)).fetchone()
        ]:
            db.executemany("DELETE FROM entries WHERE node = ?", leaves)
            db.executemany("DELETE FROM states WHERE node = ?", leaves)
            db.executemany("DELETE FROM live WHERE node = ?", leaves)
            erased.update(node for (node,) in leaves)
        for rows in batches(self.store, "changes", "line, id", "node") if erased else ():
            doomed = [row[:2] for row in rows if row[2] in erased]
            db.executemany("DELETE FROM changes WHERE line = ? AND id = ?", doomed)


def preview(store: Store, paths: list[bytes], also: Sequence[int] = ()) -> Findings:
    with store.snapshot():
        return finish(Target(store, also).find(paths))


@for_the_person("purge history", lambda paths, **_: ["purge", "--", *map(os.fsdecode, paths)])
def purge(
    store: Store, paths: list[bytes], also: Sequence[int] = ()
) -> Generator[None, None, Findings]:
    """`also` has further nodes: copies, and versions of these paths that the journal misses."""
    store.packs.leave_hold()
    return (yield from reclaim.exclusively(store, paced(store, _purge(store, paths, also))))


def _purge(store: Store, paths: list[bytes], also: Sequence[int]) -> Steps[Findings]:
    target = Target(store, also)
    findings = yield from target.find(paths)
    yield from target.remove(paths)
    store.set_meta("purging", 1)
    yield from erase_traces(store)
    return findings


def is_unfinished(store: Store) -> bool:
    return bool(store.get_meta("purging"))


def finished(store: Store) -> int:
    """How many purges have ended. A copy of the store with fewer still holds what they removed."""
    return int(store.get_meta("purges", 0))


def erase_traces(store: Store) -> Steps[None]:
    """Rewrite every pack that has a dead byte, and the whole database."""
    again = "The paths are out of the history; `ckptfs gc` finishes erasing their bytes."
    if (yield from reclaim.reclaim(store, slack=0)):
        raise CkptfsError(
            "A pack could not be rewritten: the disk is full, or `ckptfs verify` will find damage.",
            again,
        )
    store.commit()
    store.db.execute("VACUUM")
    deadline = time.monotonic() + _READER_PATIENCE
    while not reclaim.empty_log(store):
        if time.monotonic() > deadline:
            raise CkptfsError("Another program is still reading the old history.", again)
        yield
    for folder in _DERIVED:
        with suppress(FileNotFoundError):
            shutil.rmtree(os.path.join(store.directory, folder))
    store.set_meta("purging", 0)
    store.set_meta("purges", finished(store) + 1)
