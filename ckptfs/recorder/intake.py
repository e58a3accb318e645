"""Taking one file's content into the store, or saying truly why it is not kept."""

import shutil
import stat
import time
from collections.abc import Sequence

from xxhash import xxh3_128_digest

from ckptfs.config import MIB, Config
from ckptfs.errors import Damaged
from ckptfs.model import Entry, NotKept
from ckptfs.protocol.records import Item, Place
from ckptfs.recorder.past import PastTree
from ckptfs.recorder.past_bytes import Disturbed, Missing, PastFile
from ckptfs.store.content import MAX_CHUNK, Piece, cut
from ckptfs.store.packs import Packed
from ckptfs.store.store import Gap, Store

_READ_ATTEMPTS = 3
_ROOM_TO_GO_ON = 8 * MIB
"""One large file must not take the space that all the small ones need."""
_LOST_VERSION = "a file changed or went before its version could be read"


class Intake:
    def __init__(self, store: Store, past: PastTree, config: Config) -> None:
        self.config = config
        self.files_read = 0
        self.bytes_read = 0
        self._store = store
        self._past = past

    def prefix(self, entry: Entry, untouched: int) -> list[Piece]:
        if untouched <= 2 * MAX_CHUNK or entry.content is None:
            return []
        try:
            return self._store.content.unchanged_prefix(entry.content, min(untouched, entry.size))
        except Damaged:
            return []

    def version(self, item: Item, place: Place, prefix: Sequence[Piece]) -> bytes | NotKept:
        """Store exactly the bytes that the server sealed, or say why they are not kept."""
        was_cut_off = any(lost.rebooted for _, lost, _ in self._past.backlog.losses)
        try:
            return self._take(item, place, prefix, real=not was_cut_off)
        except Missing as missing:
            return missing.reason

    def as_found(self, item: Item, place: Place) -> tuple[Item, bytes | NotKept]:
        """Store a file as `item` shows it, or as it is now if it was changed on no record."""
        for _ in range(_READ_ATTEMPTS):
            try:
                return item, self._take(item, place, (), real=True)
            except Disturbed as disturbance:
                item = disturbance.item
            except Missing as missing:
                return item, missing.reason
        return item, NotKept.GAP

    def packed(self, files: Sequence[Sequence[Packed]]) -> list[bytes]:
        """Store files that the packer has read."""
        self.files_read += len(files)
        self.bytes_read += sum(size for chunks in files for _, _, size in chunks)
        return self._store.content.put_packed(files)

    def admit_gap(self, from_ns: int, reason: str = _LOST_VERSION) -> None:
        """A hole that is still to come in the spool is the better explanation."""
        reason = self._past.backlog.hole or reason
        now = time.time_ns()
        self._store.add_gap(Gap(min(from_ns, now), now, reason))

    def _take(self, item: Item, place: Place, prefix: Sequence[Piece], *, real: bool) -> bytes:
        content = self._store.content
        self.files_read += 1
        if item.target is not None:
            return content.put(item.target)
        if not stat.S_ISREG(item.mode):
            raise Missing(NotKept.SPECIAL)
        if item.size > self.config.max_file_size:
            raise Missing(NotKept.TOO_LARGE)
        file = PastFile(self._past, item, place)
        start = sum(piece.size for piece in prefix)
        try:
            if item.size - start > MIB and not self.config.strict:
                self._check_room(file, start, item.size - start)
            digest = content.put_blocks(file.blocks(start, real=real), prefix)
        except Missing:
            if (held := file.held()) and content.has(held):
                return held
            raise
        self.bytes_read += item.size - start
        return digest

    def _check_room(self, file: PastFile, start: int, size: int) -> None:
        room = shutil.disk_usage(self._store.directory).free - _ROOM_TO_GO_ON
        seen = set()
        for chunk in cut(file.blocks(start)) if size > room else ():
            if (digest := xxh3_128_digest(chunk)) not in seen and not self._store.content.has(
                digest
            ):
                seen.add(digest)
                if (room := room - len(chunk)) < 0:
                    raise Missing(NotKept.NO_ROOM)
