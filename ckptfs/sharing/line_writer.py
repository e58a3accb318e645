"""The store's side of an import: checked steps become changes and checkpoints of a line.

Content goes first, and each checkpoint after its tree. If this is cut short, the checkpoints
that exist are whole, and the next import goes on from whatever tree the line was left with.
"""

import json
import os
import stat
import time
from collections.abc import Generator, Iterator
from contextlib import closing

from ckptfs.errors import NotFound
from ckptfs.ignore.privacy import is_in_git
from ckptfs.model import FIRST_COPY, Change, ChangeKind, Checkpoint, Entry, PathClass, Point, Run
from ckptfs.sharing.frames import Kind, read_frames
from ckptfs.sharing.listing import parent_of
from ckptfs.sharing.records import Item, Mark, decode
from ckptfs.store import assignments, older_turns
from ckptfs.store.incoming import Incoming
from ckptfs.store.steps import Steps, paced
from ckptfs.store.store import Line, Store
from ckptfs.store.tree import NEVER, Tree

STEPS_FILE = "steps"
"""In the waiting room: checkpoints, each followed by its removals and then its other items."""


def add_to_line(store: Store, room: str, name: str, uuid: str) -> Generator[None, None, None]:
    with closing(Incoming(store, os.path.basename(room))) as incoming:
        yield from paced(store, _copy_content(store, incoming))
        yield from paced(store, _write_steps(store, incoming, name, uuid))


def _records(incoming: Incoming) -> Iterator[Mark | Item]:
    with open(os.path.join(incoming.directory, STEPS_FILE), "rb") as stream:
        for frame in read_frames(stream):
            if frame.kind == Kind.CHECKPOINT:
                yield decode(frame, Mark)
            elif frame.kind == Kind.ITEMS:
                yield from decode(frame, list[Item])


def _copy_content(store: Store, incoming: Incoming) -> Steps[None]:
    for record in _records(incoming):
        holders = record.attachments.values() if isinstance(record, Mark) else [record]
        for digest in (holder.content for holder in holders):
            if digest is not None and not store.content.has(digest):
                if not incoming.content.has(digest):
                    raise NotFound(
                        "Retention has just dropped content that this was to share.", "Try again."
                    )
                pieces = incoming.content.pieces(digest)
                for piece in pieces:
                    store.packs.put(incoming.packs.get(piece.hash))
                    yield
                store.content.put_pieces(pieces)
        yield


def _write_steps(store: Store, incoming: Incoming, name: str, uuid: str) -> Steps[None]:
    line = next((each for each in store.lines() if (each.name, each.uuid) == (name, uuid)), None)
    line = line or store.add_line(name, uuid)
    writer = _LineWriter(store, line)
    for record in _records(incoming):
        if isinstance(record, Mark):
            yield from writer.finish()
            writer.begin(record)
        else:
            yield from writer.take(record)
        yield
    yield from writer.finish()
    older_turns.derive(store.db, line.id)


class _LineWriter:
    def __init__(self, store: Store, line: Line) -> None:
        self._store = store
        self._line = line
        self._journal = store.journal_of(line.id)
        self._change = self._journal.head.change
        self._mark: Mark | None = None
        self._removals: dict[bytes, Item] = {}
        self._nodes: dict[tuple[int, int], int] = {}
        self._identities: dict[int, tuple[int, int]] = {}
        # Local runs are numbered by their time, so these can never meet them.
        self._first_run = -time.time_ns()
        self._is_first_copy = False

    @property
    def _tree(self) -> Tree:
        return self._store.tree(Point(self._line.id, NEVER - 1))

    def begin(self, mark: Mark) -> None:
        self._mark = mark
        self._first_run -= len(mark.authors)
        self._is_first_copy = False
        if self._change < FIRST_COPY:
            root = Item(b"", stat.S_IFDIR)
            self._record(ChangeKind.FIRST_COPY, root, self._line.root)
            self._is_first_copy = True

    def take(self, item: Item) -> Steps[None]:
        """Removals wait for the end, so that a file which has moved is seen to be the same."""
        if not item.mode:
            self._removals[item.path] = item
            return
        parent, name = self._place(item.path)
        old = self._tree.child(parent, name)
        if old and old.is_dir and not item.is_open_directory:
            yield from self._empty(item)
        node = self._node_for(item, old)
        new = Entry(node, item.mode, item.size, item.mtime_ns, item.content, item.not_kept)
        if new == old:
            return
        same_node = old is not None and old.node == node
        source = None if same_node else self._leaving(node)
        if old:
            kind = ChangeKind.TOUCHED if old.same_as(new) else ChangeKind.MODIFIED
        else:
            kind = ChangeKind.RENAMED if source else ChangeKind.ADDED
        self._record(kind, item, node, source)
        if self._tree.entry(node) != new:
            self._journal.set_state(new, self._change)
        if not same_node:
            if old:
                self._unlink(item.path, old.node)
            self._journal.link(parent, name, node, self._change)
            if source:
                self._unlink(source, node)

    def finish(self) -> Steps[None]:
        if (mark := self._mark) is None:
            return
        for item in self._removals.values():
            yield from self._empty(item)
            if entry := self._tree.get(item.path):
                self._delete(item.path, entry, item)
            yield
        self._removals.clear()
        self._add_checkpoint(mark)

    def _place(self, path: bytes) -> tuple[int, bytes]:
        directory, _, name = path.rpartition(b"/")
        parent = self._tree.get(directory)
        assert parent is not None
        return parent.node, name

    def _node_for(self, item: Item, old: Entry | None) -> int:
        identity = (item.identity, stat.S_IFMT(item.mode))
        shared = item.identity != 0 and item.content is not None
        if shared and identity in self._nodes:
            return self._nodes[identity]
        reusable = (
            old is not None
            and stat.S_IFMT(old.mode) == identity[1]
            and old.node not in self._identities
            and (shared or len(self._tree.names(old.node)) == 1)
        )
        node = old.node if old and reusable else self._journal.next_node()
        if shared:
            self._nodes[identity], self._identities[node] = node, identity
        return node

    def _leaving(self, node: int) -> bytes | None:
        """A name of the node that this checkpoint removes."""
        for path in self._tree.paths(node) if self._removals else ():
            above = path
            while above and above not in self._removals:
                above = parent_of(above)
            if above:
                return path
        return None

    def _empty(self, cause: Item) -> Steps[None]:
        for path, entry in reversed(list(self._tree.walk(cause.path))):
            self._delete(path, entry, cause)
            yield

    def _delete(self, path: bytes, entry: Entry, cause: Item) -> None:
        gone = Item(path, entry.mode, ignored=cause.ignored, author=cause.author)
        self._record(ChangeKind.DELETED, gone, entry.node)
        self._unlink(path, entry.node)

    def _unlink(self, path: bytes, node: int) -> None:
        self._journal.unlink(*self._place(path), self._change)
        if not self._tree.names(node):
            self._journal.retire(node, self._change)
            if node in self._identities:
                del self._nodes[self._identities.pop(node)]

    def _record(self, kind: ChangeKind, item: Item, node: int, source: bytes | None = None) -> None:
        if self._is_first_copy:
            return
        assert self._mark is not None
        author = self._mark.authors[item.author]
        run = self._first_run + item.author
        self._journal.add_run(Run(run, author.actor, author.command, self._own(author.session)))
        if author.turn is not None:
            assignments.add_run(self._store.db, self._line.id, author.turn, run)
        self._change += 1
        is_dir = stat.S_ISDIR(item.mode)
        time_ns = self._mark.time_ns
        self._journal.add_change(
            Change(self._change, time_ns, run, kind, node, item.path, source, _class(item), is_dir)
        )

    def _own(self, session: str) -> str:
        """A foreign session must never be taken for a local one."""
        return session and f"{self._line.name}:{session}"

    def _add_checkpoint(self, mark: Mark) -> None:
        checkpoints = self._store.checkpoints
        taken = mark.name is not None and checkpoints.named(mark.name, self._line.id)
        checkpoint = Checkpoint(
            id=mark.id,
            line=self._line.id,
            uuid=mark.uuid,
            change=self._change,
            time_ns=mark.time_ns,
            trigger=mark.trigger,
            name=None if taken else mark.name,
            message=mark.message,
            summary=mark.summary,
            session=self._own(mark.session),
            actors=mark.actors,
            tags=mark.tags,
            details={"includes": list(filter(None, self._line.uuid.partition("+")[2].split(",")))},
        )
        if mark.conversation:
            checkpoint.details["conversation"] = json.loads(mark.conversation)
        checkpoints.add(checkpoint)
        for name, attachment in mark.attachments.items():
            checkpoints.attach(checkpoint, name, attachment.content)


def _class(item: Item) -> PathClass:
    if is_in_git(item.path):
        return PathClass.REPOSITORY
    return PathClass.QUIET if item.ignored or item.not_kept else PathClass.NORMAL
