"""`.checkpoints/`: past trees as read-only directories.

A node id is a flag, a slot and a number. A slot below 2^29 is a checkpoint's id and the number is
a node of its tree, so those ids take no memory and survive a restart of the server.
"""

import errno
import os
import random
import stat
import time
from collections.abc import Iterator
from typing import IO, NamedTuple, Protocol

from ckptfs.attribution.actors import Attributor
from ckptfs.errors import BadInput, CkptfsError, Damaged, NotFound
from ckptfs.model import CHECKPOINTS_DIR, FIRST_COPY, LOCAL, Entry, Point, Run
from ckptfs.protocol import counters
from ckptfs.protocol.records import INODE_LIMIT, ROOT
from ckptfs.server import wire
from ckptfs.server.files import Listed
from ckptfs.server.listings import FIRST_OFFSET, with_offsets
from ckptfs.server.mailbox import Mailbox
from ckptfs.server.nodes import Keeper, stale
from ckptfs.server.parking import Parking
from ckptfs.server.request import Caller, Settings
from ckptfs.server.wire import FOREVER, Attributes, Found
from ckptfs.store import refs
from ckptfs.store.checkpoints import check_name
from ckptfs.store.content import ContentReader
from ckptfs.store.row_ids import is_row_id
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree

VIEW = INODE_LIMIT
"""This bit is set in every node id of the view, and in none of the live tree."""
TOP = VIEW | 1
_CONTROL = VIEW | 2
_FIRST_ALIAS = 1 << 29
_MAILBOX_SLOT = (1 << 30) - 1
_NUMBER_MASK = (1 << 32) - 1
_FIRST_COPY_PATIENCE = 600.0
_BRIEFLY = 1
_MAX_CACHED = 16
_MAX_ALIASES = 20_000


class Services(Protocol):
    """Slow things that the server asks of other processes. Each is called in a thread."""

    def save(self, name: str) -> int: ...

    def render(self, ref: str, form: str) -> IO[bytes]: ...

    def answer(self, request: bytes, asker: Run) -> bytes: ...

    def detach(self) -> bool: ...


class _Directory(NamedTuple):
    name: bytes
    point: Point


class _Link(NamedTuple):
    name: bytes
    target: bytes


class _Rendered(NamedTuple):
    ref: str
    form: str
    version: str


_Alias = _Directory | _Link | _Rendered


def read_only() -> OSError:
    return OSError(errno.EROFS, "checkpoints are read-only")


def refuse_in_view(parent: int, name: bytes) -> None:
    if parent & VIEW or (parent == ROOT and name == CHECKPOINTS_DIR):
        raise read_only()


def _id(slot: int, number: int = 0) -> int:
    return VIEW | slot << 32 | number


def _split(inode: int) -> tuple[int, int]:
    return (inode ^ VIEW) >> 32, inode & _NUMBER_MASK


class View:
    def __init__(
        self,
        store: Store,
        services: Services,
        parking: Parking,
        caller: Caller,
        keeper: Keeper,
        shared: memoryview,
        attributor: Attributor,
    ) -> None:
        self._attributor = attributor
        self._shared = shared
        self._cached_names: set[bytes] = set()
        self._store = store
        self._services = services
        self._parking = parking
        self._caller = caller
        self._keeper = keeper
        self._mailbox = Mailbox(parking, services.answer)
        self._owner = (os.geteuid(), os.getegid())
        self._slots: dict[_Alias, int] = {}
        self._aliases: dict[int, _Alias] = {}
        # A random start, so that ids from before a restart are not mistaken for new ones.
        self._last_slot = _FIRST_ALIAS + random.randrange(1 << 28)
        self._rendered: dict[_Rendered, IO[bytes]] = {}
        self._readers: dict[bytes, ContentReader] = {}
        self._listing: tuple[int, list[tuple[int, bytes, Entry | None]]] = (0, [])

    def _attributes(
        self, inode: int, mode: int, size: int = 0, mtime_ns: int | None = None, links: int = 1
    ) -> Attributes:
        seconds, ns = divmod(time.time_ns() if mtime_ns is None else mtime_ns, 1_000_000_000)
        times = (seconds,) * 3 + (ns,) * 3
        return (inode, size, -(-size // 512), *times, mode, links, *self._owner, 0, 65536)

    def _of_entry(self, slot: int, tree: Tree, entry: Entry) -> Attributes:
        links = 1 if entry.is_dir else len(tree.names(entry.node))
        return self._attributes(
            _id(slot, entry.node), entry.mode, entry.size, entry.mtime_ns, links
        )

    def _slot(self, alias: _Alias) -> int:
        if alias not in self._slots:
            if len(self._slots) > _MAX_ALIASES:
                del self._aliases[self._slots.pop(next(iter(self._slots)))]
            self._last_slot += 1
            self._slots[alias] = self._last_slot
            self._aliases[self._last_slot] = alias
        return self._slots[alias]

    def _tree(self, slot: int) -> Tree:
        if slot < _FIRST_ALIAS and (checkpoint := self._store.checkpoints.get(slot)):
            return self._store.tree(checkpoint.point)
        alias = self._aliases.get(slot)
        if isinstance(alias, _Directory):
            line, change = alias.point
            if not self._store.journal_of(line).thinned(change, change):
                return self._store.tree(alias.point)
        raise stale()

    def _entry(self, inode: int) -> tuple[Tree, Entry]:
        slot, node = _split(inode)
        tree = self._tree(slot)
        if (entry := tree.entry(node)) is None:
            raise stale()
        return tree, entry

    def _cache_briefly(self, name: bytes = b"") -> int:
        """Let the kernel cache a name, or each path below a checkpoint would cost two requests."""
        now = time.monotonic_ns()
        if now > self._shared[counters.VIEW_CACHED_UNTIL]:
            self._cached_names.clear()
        self._shared[counters.VIEW_CACHED_UNTIL] = now + 2 * _BRIEFLY * 1_000_000_000
        if name:
            self._cached_names.add(name)
        return _BRIEFLY

    def expire_names(self) -> list[bytes]:
        notices = [wire.invalidate_entry(TOP, name) for name in self._cached_names]
        self._cached_names.clear()
        return notices

    def top(self) -> Found:
        return self.getattr(TOP)[0], 0, FOREVER, 0

    def getattr(self, inode: int) -> tuple[Attributes, int]:
        slot, number = _split(inode)
        alias = self._aliases.get(slot)
        if inode in (TOP, _CONTROL):
            # An mtime that always moves keeps the kernel from caching the listing for longer.
            return self._attributes(inode, stat.S_IFDIR | 0o700), self._cache_briefly()
        if slot == _MAILBOX_SLOT:
            return self._attributes(inode, stat.S_IFREG | 0o600, len(self._mailbox.data(number))), 0
        if isinstance(alias, _Link):
            return self._attributes(inode, stat.S_IFLNK | 0o777, len(alias.target)), FOREVER
        if isinstance(alias, _Rendered):
            st = os.fstat(self._render(alias).fileno())
            return self._attributes(inode, stat.S_IFREG | 0o644, st.st_size), FOREVER
        return self._of_entry(slot, *self._entry(inode)), FOREVER

    def lookup(self, parent: int, name: bytes) -> Found:
        if parent == TOP:
            self._check_owner()
            moves = name.lower().startswith((b"latest", b"@", b".")) or b":" in name
            valid = 0 if moves or name.endswith((b".diff", b".json")) else self._cache_briefly(name)
            attributes, generation, _, attributes_valid = self._top_entry(name)
            return attributes, generation, valid, attributes_valid
        if parent == _CONTROL:
            return self.getattr(_id(_MAILBOX_SLOT, self._mailbox.find(name)))[0], 0, 0, 0
        slot, node = _split(parent)
        with self._store.snapshot():
            tree = self._tree(slot)
            entry = tree.child(node, name)
            if entry is None or entry.not_kept:
                return wire.NO_ATTRIBUTES, 0, FOREVER, 0
            return self._of_entry(slot, tree, entry), self._store.epoch, FOREVER, FOREVER

    def _check_owner(self) -> None:
        if self._caller.uid != self._owner[0]:
            raise PermissionError(errno.EACCES, "the history is its owner's alone")

    def _wait_for_first_copy(self) -> None:
        if self._store.checkpoints.latest() is None:
            self._parking.wait_for_release(_FIRST_COPY_PATIENCE, interruptible=True)

    def _top_entry(self, name: bytes) -> Found:
        if name == b".ctl":
            return self.getattr(_CONTROL)[0], 0, 0, 0
        if not name.startswith(b"."):
            self._wait_for_first_copy()
        text = os.fsdecode(name)
        ref, _, form = text.rpartition(".") if text.endswith((".diff", ".json")) else (text, "", "")
        try:
            point, checkpoint = refs.resolve(self._store, ref)
        except (NotFound, BadInput):
            raise FileNotFoundError(errno.ENOENT, "no such checkpoint") from None
        exact = refs.ref_of(self._store, checkpoint) if checkpoint else ref
        alias: _Alias
        if form and is_row_id(self._store, ref):
            # A row's own changes can grow for as long as it is under way.
            alias = _Rendered(ref, form, f"{self._store.epoch} {self._store.journal.head}")
        elif form:
            if not checkpoint and point.line == LOCAL:
                exact = f"v{max(point.change, FIRST_COPY)}"
            earlier = self._store.checkpoints.previous(checkpoint) if checkpoint else None
            version = f"{self._store.epoch} {checkpoint} {earlier and earlier.id}"
            alias = _Rendered(exact, form, version)
        elif checkpoint and exact != ref and (ref == checkpoint.name or ref == "latest"):
            alias = _Link(name, exact.encode())
        elif checkpoint and exact == ref and point.line == LOCAL:
            return self._root_of(checkpoint.id, point)
        else:
            return self._root_of(self._slot(_Directory(name, point)), point)
        attributes, valid = self.getattr(_id(self._slot(alias)))
        return attributes, 0, 0, valid

    def _root_of(self, slot: int, point: Point) -> Found:
        tree = self._store.tree(point)
        entry = tree.entry(tree.root)
        assert entry is not None
        return self._of_entry(slot, tree, entry), self._store.epoch, 0, FOREVER

    def _render(self, alias: _Rendered) -> IO[bytes]:
        if alias not in self._rendered:
            file = self._parking.call_in_thread(lambda: self._services.render(*alias[:2]))
            if len(self._rendered) >= _MAX_CACHED:
                self._rendered.pop(next(iter(self._rendered))).close()
            self._rendered[alias] = file
        return self._rendered[alias]

    def readdir(self, inode: int, offset: int) -> Iterator[Listed]:
        slot, node = _split(inode)
        if inode == TOP:
            self._check_owner()
            self._wait_for_first_copy()
        with self._store.snapshot():
            if offset < FIRST_OFFSET or self._listing[0] != inode:
                self._listing = (inode, sorted(self._list(inode, slot, node)))
            tree = self._tree(slot) if slot else None
            epoch = self._store.epoch
            for position, name, entry in self._listing[1]:
                if position <= offset:
                    continue
                if tree and entry:
                    yield (
                        name,
                        (self._of_entry(slot, tree, entry), epoch, FOREVER, FOREVER),
                        position,
                    )
                    continue
                try:
                    found = self.lookup(inode, name)
                except FileNotFoundError:
                    continue
                yield name, found, position

    def _list(self, inode: int, slot: int, node: int) -> list[tuple[int, bytes, Entry | None]]:
        if inode == _CONTROL:
            return []
        if inode != TOP:
            children = self._tree(slot).children(node)
            kept = {name: entry for name, entry in children if not entry.not_kept}
            return [(offset, name, kept[name]) for offset, name in with_offsets(kept, {})]
        known = self._store.checkpoints.ids_and_names()
        names = [name.encode() for _, name in known if name] + [b"latest"]
        by_id = [(FIRST_OFFSET + number, b"%d" % number, None) for number, _ in known]
        return [*by_id, *((offset, name, None) for offset, name in with_offsets(names, {}))]

    def parent_of(self, inode: int) -> int:
        slot, node = _split(inode)
        names = self._tree(slot).names(node) if slot else []
        return ROOT if inode == TOP else _id(slot, names[0][0]) if names else TOP

    def readlink(self, inode: int) -> bytes:
        alias = self._aliases.get(_split(inode)[0])
        if isinstance(alias, _Link):
            return alias.target
        return self._bytes(inode, 0, 4096)

    def read(self, inode: int, offset: int, buffer: memoryview) -> int:
        slot, number = _split(inode)
        alias = self._aliases.get(slot)
        if slot == _MAILBOX_SLOT:
            data = bytes(self._mailbox.data(number)[offset : offset + len(buffer)])
        elif isinstance(alias, _Rendered):
            data = os.pread(self._render(alias).fileno(), len(buffer), offset)
        else:
            data = self._bytes(inode, offset, len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _bytes(self, inode: int, offset: int, length: int) -> bytes:
        content = self._entry(inode)[1].content
        if content is None:
            raise stale()
        try:
            if content not in self._readers:
                if len(self._readers) >= _MAX_CACHED:
                    del self._readers[next(iter(self._readers))]
                self._readers[content] = self._store.content.open(content)
            return self._readers[content].read(offset, length)
        except Damaged as damage:
            raise OSError(errno.EIO, damage.cause) from None

    def mkdir(self, parent: int, name: bytes, mode: int) -> Found:
        if parent != TOP:
            raise read_only()
        self._check_owner()
        try:
            check_name(text := os.fsdecode(name))
            number = self._parking.call_in_thread(lambda: self._services.save(text))
        except CkptfsError as error:
            raise OSError(
                errno.EINVAL if isinstance(error, BadInput) else errno.EIO, text
            ) from None
        # MKDIR must answer with a directory; the name becomes a link at its next lookup.
        point = self._tree(number).point
        return self._root_of(self._slot(_Directory(name, point)), point)

    # The mailbox is the one place that can be written.

    def _request_number(self, inode: int) -> int:
        slot, number = _split(inode)
        if slot != _MAILBOX_SLOT:
            raise read_only()
        return number

    def mknod(self, parent: int, name: bytes, mode: int, device: int) -> Found:
        if parent != _CONTROL or not stat.S_ISREG(mode):
            raise read_only()
        self._mailbox.create(name)
        return self.lookup(parent, name)

    def remove(self, parent: int, name: bytes, *, is_dir: bool = False) -> None:
        if parent != _CONTROL:
            raise read_only()
        self._mailbox.remove(name)

    def write(self, inode: int, offset: int, data: memoryview, flags: int, mapped: bool) -> int:
        if _split(inode)[0] != _MAILBOX_SLOT:
            # The kernel has already changed its cached page.
            self._keeper.notify([wire.invalidate_inode(inode)])
        self._mailbox.write(self._request_number(inode), offset, data)
        return len(data)

    def setattr(self, inode: int, wanted: Settings) -> tuple[Attributes, int]:
        number = self._request_number(inode)
        if wanted.size is not None:
            self._mailbox.resize(number, wanted.size)
        return self.getattr(inode)

    def fsync(self, inode: int, data_only: bool) -> None:
        slot, number = _split(inode)
        if slot == _MAILBOX_SLOT:
            self._mailbox.submit(number, self._attributor.resolve(self._caller.thread))
