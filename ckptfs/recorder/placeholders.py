"""The empty files and folders that a sandbox makes to mount over. The history leaves them out.

One counts from the moment that it is used: when it gets bytes, or holds anything that counts.
"""

import stat

from msgspec import msgpack

from ckptfs.protocol.placeholders import KEY, stored
from ckptfs.protocol.records import Item
from ckptfs.recorder.past import PastTree
from ckptfs.store.store import Store


class Placeholders:
    def __init__(self, store: Store, past: PastTree) -> None:
        self.places = stored(store)
        self._store = store
        self._past = past

    def save(self) -> None:
        self._store.set_meta(KEY, msgpack.encode(self.places))

    def hide(self, parent: int, name: bytes, item: Item) -> bool:
        """Whether this is a placeholder that is still as the sandbox made it."""
        if self.places.get(item.inode) != (parent, name):
            return False
        if not stat.S_ISDIR(item.mode):
            return stat.S_ISREG(item.mode) and not item.size
        try:
            inside = self._past.listing(item.inode)
        except OSError:
            return True
        return all(self.hide(item.inode, *each) for each in inside.items())
