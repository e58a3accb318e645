"""Reading a spool of version 1, which the first release wrote, as if it were of today's version.

Version 1 has no `Written`, so nothing says how a file looked after the writes to a version that
was never sealed. Such a record is made up from the next sight of the file, provided that the
file's ctime shows that it was last changed while that release's server ran.
"""

from collections.abc import Callable
from contextlib import suppress

from msgspec import structs

from ckptfs.protocol.records import Item, Lost, Opened, Place, RunSeen, Sealed, Written
from ckptfs.recorder.backlog import Backlog, Placed, inodes_in, item_before

_SLACK_NS = 2_000_000_000


class ConvertingBacklog(Backlog):
    def __init__(self, directory: str, position: int, shared: memoryview, ended_ns: int) -> None:
        """`ended_ns` is when the last record of version 1 was written."""
        super().__init__(directory, position, shared)
        self._trusted_until_ns = ended_ns + _SLACK_NS
        self._unsealed: dict[int, Place] = {}
        self._looked_at: set[int] = set()
        self.item_today: Callable[[Place], Item | None] = lambda place: None

    def add(self, placed: Placed) -> None:
        record = placed[1]
        for inode in inodes_in(record):
            if inode in self._unsealed and (seen := item_before(record, inode)):
                self._add_written(seen)
                del self._unsealed[inode]
        if isinstance(record, Opened) and record.time_ns < self._trusted_until_ns:
            self._unsealed[record.item.inode] = Place(record.parent, record.name)
        elif isinstance(record, Sealed):
            self._unsealed.pop(record.item.inode, None)
        elif isinstance(record, Lost):
            self._unsealed.clear()
        elif isinstance(record, RunSeen) and "\n" in record.run.session:
            session, _, process = record.run.session.partition("\n")
            record.run = structs.replace(record.run, session=session, process=process)
        super().add(placed)

    def refresh(self) -> None:
        """Where no later record shows a file that was left open, the file itself must."""
        super().refresh()
        for inode in self._unsealed.keys() - self._looked_at:
            self._looked_at.add(inode)
            with suppress(OSError):
                if (item := self.item_today(self._unsealed[inode])) and item.inode == inode:
                    self._add_written(item)

    def _add_written(self, item: Item) -> None:
        if item.ctime_ns < self._trusted_until_ns:
            position = self.queue[-1][0] if self.queue else self.position
            super().add((position, Written(item)))
