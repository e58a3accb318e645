"""The first comparison, in which a second process prepares the content of small files."""

import contextlib
import stat
from collections.abc import Iterator

from ckptfs.config import MIB
from ckptfs.model import join
from ckptfs.protocol.records import ROOT, Item
from ckptfs.recorder.head import Directory
from ckptfs.recorder.packer import Look, Packer
from ckptfs.recorder.past import PastTree
from ckptfs.recorder.reconcile import Sweeper
from ckptfs.store.packs import Packed

BATCH_FILES = 200
_BATCH_BYTES = MIB

_File = tuple[Directory, bytes, Item]


class FirstCopy:
    """The packer works on one batch while the one before is stored and the next is listed."""

    def __init__(self, sweeper: Sweeper, past: PastTree, *, singly: bool) -> None:
        self._sweeper = sweeper
        self._past = past
        self._singly = singly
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
            if self._packer:
                self._packer.close()

    def _postpone(self, directory: Directory, name: bytes, item: Item) -> bool:
        """Take the plain cases: small files that have one name, and that are to be kept."""
        sweeper = self._sweeper
        if self._singly or not stat.S_ISREG(item.mode) or item.links != 1:
            return False
        if not 0 < item.size <= min(_BATCH_BYTES, sweeper.intake.config.max_file_size):
            return False
        if sweeper.head.classifier.skips(join(directory.path, name), False):
            return False
        self._listed.append((directory, name, item))
        self._listed_bytes += item.size
        return True

    def _pass_on(self) -> None:
        due, self._asked, self._listed, self._listed_bytes = self._asked, self._listed, [], 0
        packed = self._packer.answer() if self._packer and due else {}
        if self._packer and self._asked:
            self._packer.ask([(d.path, name, _look(item)) for d, name, item in self._asked])
        self._store(due, packed)

    def _store(self, files: list[_File], packed: dict[Look, list[Packed]]) -> None:
        """The rows of the files that the packer has read are written together."""
        sweeper, backlog = self._sweeper, self._past.backlog
        # The server announces a write before it makes it, which a file's times may not show.
        backlog.refresh()
        read, contents, others = [], [], []
        for file in files:
            item = file[2]
            if (chunks := packed.get(_look(item))) and not backlog.mentions(item.inode):
                read.append(file)
                contents.append(chunks)
            else:
                others.append(file)
        sweeper.working_on = 0
        names = sweeper.intake.packed(contents)
        sweeper.head.copy_files([(*file, name) for file, name in zip(read, names, strict=True)])
        for file in others:
            sweeper.reconcile(*file)


def _look(item: Item) -> Look:
    return item.inode, item.size, item.mtime_ns, item.ctime_ns
