"""The classifier's view of the rule files: as they were at the recorder's place in the spool."""

import stat
from collections.abc import Container

from ckptfs.errors import Damaged
from ckptfs.ignore.classifier import REBUILDABLE_MARKS
from ckptfs.protocol.records import Item, Place
from ckptfs.recorder.head import Head
from ckptfs.recorder.past import PastTree
from ckptfs.recorder.past_bytes import Missing, PastFile
from ckptfs.store.inode_index import MARKED

_LARGEST = 256 * 1024**2


class RuleFiles:
    head: Head

    def __init__(self, past: PastTree, unsealed: Container[int]) -> None:
        self.trusts_marks = True
        """A folder that `pyvenv.cfg` made skipped stays so when that goes: most are being deleted.

        The server says when one is not, and a new mount looks again.
        """
        self.distrusted: set[int] = set()
        self._past = past
        self._unsealed = unsealed

    def _locate(self, path: bytes) -> tuple[Place, Item] | None:
        directory, _, name = path.rpartition(b"/")
        names = [name]
        while (parent := self.head.recent_directory(directory)) is None:
            directory, _, name = directory.rpartition(b"/")
            names.append(name)
        while True:
            place = Place(parent, names.pop())
            if (item := self._past.item_or_none(place)) is None:
                return None
            if not names:
                return place, item
            if not stat.S_ISDIR(item.mode):
                return None
            parent = item.inode
            self._past.note_place(parent, place)

    def exists(self, path: bytes) -> bool:
        if self._locate(path):
            return True
        directory, _, name = path.rpartition(b"/")
        if (
            self.trusts_marks
            and name == REBUILDABLE_MARKS[0]
            and (found := self._locate(directory))
        ):
            known = self.head.inodes.get(found[1].inode)
            return (
                known is not None
                and known.stamp == MARKED
                and found[1].inode not in self.distrusted
            )
        return False

    def read(self, path: bytes) -> bytes | None:
        if (found := self._locate(path)) is None:
            return None
        place, item = found
        if not stat.S_ISREG(item.mode) or item.size > _LARGEST:
            return None
        known = self.head.inodes.get(item.inode)
        entry = self.head.tree.entry(known.node) if known else None
        is_unsealed = item.inode in self._unsealed
        stored = self.head.store.content
        file = PastFile(self._past, item, place)
        try:
            if known and entry and entry.content and (known.stamp == item.stamp or is_unsealed):
                return stored.read(entry.content)
            if held := file.held():
                return stored.read(held)
            return None if is_unsealed else b"".join(file.blocks())
        except (Missing, Damaged):
            return None
