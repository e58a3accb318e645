"""The empty files and folders that a sandbox makes to mount over. The history leaves them out.

One counts from the moment that it is used: when it gets bytes, or holds anything that counts.
"""

import stat

from msgspec import msgpack

from ckptfs.protocol.records import Item, Place
from ckptfs.recorder.past import PastTree
from ckptfs.store.store import Store

_KEY = "recorder_placeholders"


def stored(store: Store) -> dict[int, Place]:
    """Give each placeholder's place, by its inode."""
    return msgpack.decode(store.get_meta(_KEY, b"\x80"), type=dict[int, Place])


class Placeholders:
    def __init__(self, store: Store, past: PastTree) -> None:
        self.places = stored(store)
        self._store = store
        self._past = past

    def save(self) -> None:
        self._store.set_meta(_KEY, msgpack.encode(self.places))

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
