"""The first comparison, in which a second process prepares the content of small files."""

import contextlib
import stat
from collections.abc import Iterator

from ckptfs.config import MIB
from ckptfs.model import join
from ckptfs.protocol.records import ROOT, Item
from ckptfs.recorder.head import Directory
from ckptfs.recorder.packer import Packer
from ckptfs.recorder.past import PastTree
from ckptfs.recorder.reconcile import Sweeper

BATCH_FILES = 200
_BATCH_BYTES = MIB

_File = tuple[Directory, bytes, Item]


class FirstCopy:
    """The packer works on one batch while the one before is stored and the next is listed."""

    def __init__(self, sweeper: Sweeper, past: PastTree) -> None:
        self._sweeper = sweeper
        self._past = past
        self._packer: Packer | None = None
        self._listed: list[_File] = []
        self._listed_bytes = 0
        self._asked: list[_File] = []

    def steps(self) -> Iterator[bool]:
        try:
            for _ in self._sweeper.scan([ROOT], postpone=self._postpone):
                if len(self._listed) >= BATCH_FILES or self._listed_bytes >= _BATCH_BYTES:
                    with contextlib.suppress(OSError):
                        self._packer = self._packer or Packer(self._past.root)
                    self._pass_on()
                yield False
            while self._listed or self._asked:
                self._pass_on()
        finally:
            self._sweeper.intake.packed = {}
            if self._packer:
                self._packer.close()

    def _postpone(self, directory: Directory, name: bytes, item: Item) -> bool:
        if not stat.S_ISREG(item.mode) or not 0 < item.size <= _BATCH_BYTES:
            return False
        if self._sweeper.head.classifier.skips(join(directory.path, name), False):
            return False
        self._listed.append((directory, name, item))
        self._listed_bytes += item.size
        return True

    def _pass_on(self) -> None:
        due, self._asked, self._listed, self._listed_bytes = self._asked, self._listed, [], 0
        if self._packer:
            packed = self._packer.answer() if due else {}
            if self._asked:
                self._packer.ask(
                    [(d.path, name, (item.inode, *item.stamp)) for d, name, item in self._asked]
                )
            # The server announces a write before it makes it, which a file's times may not show.
            backlog = self._past.backlog
            backlog.refresh()
            self._sweeper.intake.packed = {
                inode: chunks for inode, chunks in packed.items() if not backlog.mentions(inode)
            }
        for file in due:
            self._sweeper.reconcile(*file)
