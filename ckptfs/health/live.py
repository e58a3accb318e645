"""`verify --live`: comparing the newest state with the real files, and taking again what differs.

The store's writer does the looking, since it alone can reach underneath the mount. A path counts
as different only if it looks just the same before and after the recorder has caught up and swept.
So neither a file that is being written nor an outside edit does.
"""

import os
import stat
import time
from collections.abc import Generator
from contextlib import suppress
from functools import partial

from xxhash import xxh3_128_digest

from ckptfs.daemon import writer
from ckptfs.errors import NotFound
from ckptfs.model import CHECKPOINTS_DIR, OUTSIDE, Entry, join, parent_of
from ckptfs.protocol import hidden_names, placeholders
from ckptfs.protocol.records import inode_of
from ckptfs.restore.folder import Folder
from ckptfs.store.content import Piece, cut, hash_of, name_of
from ckptfs.store.inode_index import UNSURE, InodeIndex
from ckptfs.store.location import Location
from ckptfs.store.steps import Steps, paced
from ckptfs.store.store import Gap, Store
from ckptfs.store.verify import LiveComparison

_BLOCK = 1024**2
Looks = dict[bytes, tuple[int, bytes]]
"""This holds the real ctime and the content's name of each path that differs from the store."""


def compare(place: Location, store: Store) -> LiveComparison:
    if not os.path.isdir(place.root):
        raise NotFound(f"{place.root} is gone, so there is nothing to compare.", "Omit --live.")
    start = store.journal.head.change
    writer.sync(place, rescan=True)
    files, suspects = writer.perform(place, look, None)
    differing = _still_differing(place, suspects)
    with store.snapshot():
        changes = list(store.journal.changes(start))
        runs = {number: store.journal.run(number) for number in {each.run for each in changes}}
    outside = {each.path for each in changes if (run := runs[each.run]) and run.actor == OUTSIDE}
    if differing:
        since_ns = min(ctime_ns for ctime_ns, _ in differing.values())
        writer.perform(place, distrust, list(differing), since_ns)
        _drop_cached_pages(place, differing)
    left = _still_differing(place, differing)
    return LiveComparison(
        files=files,
        outside=sorted(map(os.fsdecode, outside)),
        repaired=sorted(map(os.fsdecode, differing.keys() - left.keys())),
        unrepaired=sorted(map(os.fsdecode, left)),
        changing=sorted(map(os.fsdecode, suspects.keys() - differing.keys() - outside)),
    )


def _still_differing(place: Location, earlier: Looks) -> Looks:
    if not earlier:
        return {}
    writer.sync(place, rescan=True)
    _, now = writer.perform(place, look, list(earlier))
    return {path: seen for path, seen in now.items() if earlier[path] == seen}


def _drop_cached_pages(place: Location, paths: Looks) -> None:
    """No time has changed, so nothing else would make the mount read these again."""
    with Folder(place.root) as folder:
        for path in paths:
            with suppress(OSError), open(folder.open(path), "rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def look(store: Store, paths: list[bytes] | None) -> Generator[None, None, tuple[int, Looks]]:
    """Compare these paths, or else all. Gives how many files were read, and what differs."""
    with Folder(f"/proc/self/fd/{store.plain_root}") as folder:
        looker = _Looker(store, folder)
        yield from paced(store, looker.everything() if paths is None else looker.some(paths))
    return looker.files, looker.differing


def distrust(store: Store, paths: list[bytes], since_ns: int) -> None:
    """Have the next sweep read these again, and admit that versions of them may be missing."""
    inodes, tree = InodeIndex(store.db), store.tree()
    for entry in filter(None, map(tree.get, paths)):
        inode = inodes.inode_of(entry.node)
        if inode is not None and (known := inodes.get(inode)):
            inodes.set(inode, entry.node, known.stamp._replace(ctime_ns=UNSURE))
    now = time.time_ns()
    store.add_gap(Gap(min(since_ns, now), now, "`verify --live` found files that differed"))


class _Looker:
    def __init__(self, store: Store, folder: Folder) -> None:
        self.files = 0
        self.differing: Looks = {}
        self._store = store
        self._folder = folder
        self._inodes = InodeIndex(store.db)
        self._device = os.stat(folder.path).st_dev

    def some(self, paths: list[bytes]) -> Steps[None]:
        for path in paths:
            yield from self._compare(path, self._store.tree().get(path))

    def everything(self) -> Steps[None]:
        stack = [(b"", self._store.tree().root)]
        while stack:
            directory, node = stack.pop()
            stored = dict(self._store.tree().children(node))
            names = set(stored)
            with suppress(OSError):
                names.update(self._folder.names(directory or b"."))
            for name in sorted(names if directory else names - {CHECKPOINTS_DIR}):
                path, entry = join(directory, name), stored.get(name)
                yield from self._compare(path, entry)
                if entry and entry.is_dir and not entry.not_kept and path not in self.differing:
                    stack.append((path, entry.node))

    def _compare(self, path: bytes, entry: Entry | None) -> Steps[None]:
        yield
        with suppress(PermissionError):
            try:
                yield from self._compare_present(path, entry)
            except (FileNotFoundError, NotADirectoryError):
                if entry:
                    parent = self._folder.stat(parent_of(path) or b".")
                    self.differing[path] = (parent.st_ctime_ns if parent else time.time_ns(), b"")

    def _compare_present(self, path: bytes, entry: Entry | None) -> Steps[None]:
        with self._folder.at(path) as (directory, name):
            st = os.lstat(name, dir_fd=directory)
            target = os.readlink(name, dir_fd=directory) if stat.S_ISLNK(st.st_mode) else None
        if entry and entry.not_kept:
            return
        if not entry and inode_of(st, self._device) in placeholders.stored(self._store):
            return
        if not (entry or hidden_names.without([name])):
            return
        content = hash_of([target]) if target else None
        is_alike = entry is not None and entry.mode == st.st_mode
        if entry and is_alike and entry.is_dir:
            is_alike = self._inodes.inode_of(entry.node) == inode_of(st, self._device)
        elif entry and is_alike and entry.is_file and entry.size == st.st_size:
            content = yield from self._hash(path)
        self.files += content is not None
        if not (entry and is_alike and entry.content == content):
            self.differing[path] = (st.st_ctime_ns, content or b"")

    def _hash(self, path: bytes) -> Steps[bytes]:
        pieces = []
        with open(self._folder.open(path), "rb") as file:
            for chunk in cut(iter(partial(file.read, _BLOCK), b"")):
                pieces.append(Piece(xxh3_128_digest(chunk), len(chunk)))
                yield
        return name_of(pieces)
