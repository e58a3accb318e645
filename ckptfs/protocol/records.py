"""What the server writes to the spool.

Files are known by inode number, and the root by ROOT. Content is preserved before it is destroyed,
and `Opened` precedes a version's first write. All else is written once the operation succeeded.
"""

import os
from typing import NamedTuple

from msgspec import Struct

from ckptfs.model import Attempt, Run, Stamp

ROOT = 1
INODE_LIMIT = 1 << 62
RUNS_REMEMBERED = 1000
"""Server and recorder remember this many runs. An older one gets a new `RunSeen`."""


def inode_of(st: os.stat_result, root_device: int) -> int:
    """An inode number that other file systems inside the workspace do not collide with."""
    if st.st_dev == root_device:
        return st.st_ino % INODE_LIMIT
    device = st.st_dev ^ st.st_dev >> 20 << 8  # Minor numbers from 256 up go on at bit 20.
    return (st.st_ino ^ ((device * 0x9E3779B1 & 0xFFFFF | 1) << 42)) % INODE_LIMIT


class Place(NamedTuple):
    """A name in a directory, which is given by its inode."""

    parent: int
    name: bytes


class Item(NamedTuple):
    """A file, link or directory as `lstat` showed it."""

    inode: int
    mode: int
    size: int
    mtime_ns: int
    ctime_ns: int
    links: int
    target: bytes | None = None
    content: bytes | None = None
    """The store has the file's bytes under this name, so they were not preserved."""

    @property
    def stamp(self) -> Stamp:
        return Stamp(self.size, self.mtime_ns, self.ctime_ns)


def item_of(
    inode: int, st: os.stat_result, target: bytes | None = None, content: bytes | None = None
) -> Item:
    mtime_ns = st.st_mtime_ns
    if not -INODE_LIMIT < mtime_ns < INODE_LIMIT:  # SQLite's integers end in the year 2262.
        mtime_ns = max(-(2**63), min(mtime_ns, 2**63 - 1))
    return Item(
        inode, st.st_mode, st.st_size, mtime_ns, st.st_ctime_ns, st.st_nlink, target, content
    )


class _Record(Struct, array_like=True, gc=False):
    pass


class Segment(_Record, tag=17):
    """The first of each segment, from version 2 on."""

    version: int
    previous_end: int
    """Where the record before this one ends, or 0 if that is not known."""


class Started(_Record, tag=0):
    """A server began. What an earlier one had open has ended, and anything may have changed."""

    time_ns: int
    replaces_server: bool


class Lost(_Record, tag=1):
    """Nothing could be recorded for a while."""

    from_ns: int
    """The gap began at this time; 0 means just after the last change before it."""
    time_ns: int
    reason: str
    rebooted: bool = False
    """The disk may then have kept a file's times, and not its bytes."""


class RunSeen(_Record, tag=2):
    run: Run


class Located(_Record, tag=3):
    """Where a directory is, in case it was made behind the mount."""

    parent: int
    name: bytes
    inode: int


class AtName(_Record):
    time_ns: int
    run: int
    parent: int
    name: bytes
    item: Item


class Made(AtName, tag=4):
    """A new name for a new inode. A regular file's first version is open from here."""


class Linked(AtName, tag=5):
    before: Item


class Removed(AtName, tag=6):
    pass


class Moved(AtName, tag=7):
    new_parent: int
    new_name: bytes
    after: Item
    replaced: Item | None
    exchanged: bool


class Changed(AtName, tag=8):
    """The mode or times of something with no open version."""

    after: Item


class Opened(AtName, tag=9):
    """A new version is about to be written over `item`."""

    guarded: bool
    """Whether the bytes that it overwrites will be preserved."""
    continues: bool = False
    """The version before was ended in the middle of this writer's work."""


class Written(_Record, tag=15):
    """How a file looks after a write to a guarded version."""

    item: Item


class Settled(_Record, tag=16):
    """The rule files are at rest. What is at these inodes may have changed on no record."""

    rescan: list[int]


class Sealed(_Record, tag=10):
    """An open version ended as `item`. Its first `untouched` bytes are the previous version's."""

    time_ns: int
    run: int
    item: Item
    untouched: int


class Preserved(_Record, tag=11):
    """Bytes about to be destroyed. They follow this record, or are in the named spool file."""

    inode: int
    offset: int
    length: int
    file: str | None = None
    still_written: bool = False
    """The file is a hard link to the inode, so later writes show in it."""
    checksum: int | None = None
    """The checksum is given if the spool file is a copy and not a link."""


class Doomed(AtName, tag=14):
    """A file that the store may not hold is about to lose this name. Its bytes come next."""


class DirectoryTimes(_Record, tag=12):
    mtimes: dict[int, int]


class Barrier(_Record, tag=13):
    """No version is open at this instant. `request`, in JSON, says what it was wanted for."""

    time_ns: int
    token: int
    request: str
    claimed_run: int


class Denied(_Record, tag=18):
    """A command was refused a change of a guarded path."""

    time_ns: int
    run: int
    attempt: Attempt


Record = (
    Segment
    | Started
    | Written
    | Settled
    | Lost
    | RunSeen
    | Located
    | Made
    | Linked
    | Removed
    | Moved
    | Changed
    | Opened
    | Doomed
    | Sealed
    | Preserved
    | DirectoryTimes
    | Barrier
    | Denied
)
