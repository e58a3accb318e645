"""The bytes of versions, whether a store has them or a merge has just made them."""

from collections.abc import Iterable

from ckptfs import lines
from ckptfs.errors import Damaged
from ckptfs.model import Entry
from ckptfs.store.content import Content, hash_of
from ckptfs.store.packs import REPAIR_HINT


class Contents:
    def __init__(self, *stores: Content) -> None:
        self._stores = stores
        self._made: dict[bytes, bytes] = {}

    def add(self, data: bytes) -> bytes:
        digest = hash_of([data])
        self._made[digest] = data
        return digest

    def blocks(self, entry: Entry) -> Iterable[bytes]:
        assert entry.content is not None
        if entry.content in self._made:
            return [self._made[entry.content]]
        for store in self._stores:
            if store.has(entry.content):
                return store.blocks(entry.content)
        raise Damaged(f"Stored content {entry.content.hex()} is missing.", REPAIR_HINT)

    def read(self, entry: Entry) -> bytes:
        return b"".join(self.blocks(entry))

    def text(self, entry: Entry | None) -> bytes | None:
        """As `lines.as_text` gives it. None unless the version is kept, and not too large."""
        if not (entry and entry.is_file and entry.content) or entry.size > lines.MAX_TEXT_BYTES:
            return None
        return lines.as_text(self.read(entry)) if self.has(entry) else None

    def with_text(self, entry: Entry, text: bytes) -> Entry:
        """A new version of a text file, in the encoding that it has."""
        data = lines.encoded_like(self.start(entry, 2), text)
        return entry._replace(size=len(data), content=self.add(data))

    def has(self, entry: Entry) -> bool:
        digest = entry.content
        return bool(digest and (digest in self._made or any(s.has(digest) for s in self._stores)))

    def start(self, entry: Entry | None, length: int) -> bytes:
        """Empty where there is no content."""
        data = bytearray()
        for block in self.blocks(entry) if entry and entry.content else ():
            data += block
            if len(data) >= length:
                break
        return bytes(data[:length])
