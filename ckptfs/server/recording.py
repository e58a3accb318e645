"""All of the server that needs no kernel: the live tree, and what records its changes."""

import contextlib
import os
from collections.abc import Callable

from msgspec import structs

from ckptfs.attribution.actors import Attributor
from ckptfs.config import Config
from ckptfs.protocol import counters, spool
from ckptfs.protocol.records import Changed, Moved, Removed, Written, item_of
from ckptfs.server.directories import LiveTree
from ckptfs.server.guarding import Guarding
from ckptfs.server.nodes import Keeper, Nodes
from ckptfs.server.open_versions import OpenVersions
from ckptfs.server.pacing import Pacing
from ckptfs.server.parking import Parking
from ckptfs.server.recorded_dirs import RecordedDirs
from ckptfs.server.request import Caller
from ckptfs.server.undo_log import PendingRecord, UndoLog
from ckptfs.server.writers import Writers
from ckptfs.store.inode_index import InodeIndex
from ckptfs.store.store import Store


class Recording:
    def __init__(
        self,
        store: Store,
        root: int,
        shared: memoryview,
        config: Config,
        keeper: Keeper,
        parking: Parking,
        attributor: Attributor,
        flush_mapped_pages: Callable[[int], None],
    ) -> None:
        self._shared = shared
        self.caller = Caller()
        self.nodes = Nodes(root, keeper)
        acknowledged = int(store.get_meta(spool.POSITION, 0))
        directory = spool.directory_of(store.directory)
        writer = spool.SpoolWriter(directory, acknowledged, shared[counters.SPOOL_END])
        self.undo_log = UndoLog(writer, shared, parking, config)
        self.undo_log.acknowledged = acknowledged
        self.dirs = RecordedDirs(self.undo_log, self.nodes.all, self._directory_mtime)
        self.nodes.on_folder_found_elsewhere = self.dirs.forget
        writers = Writers(attributor, self.nodes.all, self.undo_log.write, flush_mapped_pages)
        self.pacing = Pacing(self.undo_log, parking)
        self.versions = OpenVersions(
            self.undo_log, InodeIndex(store.db), writers, self.dirs, self.pacing, shared
        )
        self.guarding = Guarding(store, self.nodes, self.versions, self.caller, keeper, shared)
        self.live = LiveTree(
            self.nodes, self.versions, self.guarding, parking, self.caller, keeper, shared
        )

    def _directory_mtime(self, inode: int) -> int | None:
        with contextlib.suppress(OSError):
            return item_of(inode, os.fstat(self.nodes.directory(inode))).mtime_ns
        return None

    def start(self, pins: dict[int, int], *, replaces_server: bool) -> None:
        """`pins` are the descriptors that the keeper holds of files without a name, by inode."""
        shared = self._shared
        shared[counters.SERVER_PID] = os.getpid()
        if replaces_server:
            self.nodes.rediscover()
            self.nodes.adopt_pins(pins)
            self._record_for_the_dead()
        shared[counters.BUSY] += shared[counters.BUSY] % 2
        self.undo_log.start(replaces_server=replaces_server)

    def _record_for_the_dead(self) -> None:
        """The last server may have done something, and not lived to say so."""
        nodes = self.nodes
        if inode := self._shared[counters.WRITING]:
            with contextlib.suppress(OSError):
                st = os.fstat(nodes.descriptor(nodes.get(inode)))
                self.undo_log.write(Written(item_of(inode, st)))
            self._shared[counters.WRITING] = 0
        if record := self.undo_log.intended():
            self._record_if_done(record)

    def _record_if_done(self, record: PendingRecord) -> None:
        parent, name = record.parent, record.name
        if isinstance(record, Moved):
            parent, name = record.new_parent, record.new_name
        item = self.live.item_at(parent, name)
        is_there = item is not None and record.item.inode in (0, item.inode)
        if isinstance(record, Removed):
            if not is_there:
                self.versions.named(record)
        elif item is None or not is_there:
            return
        elif isinstance(record, Changed):
            self.undo_log.write(structs.replace(record, after=item))
        elif isinstance(record, Moved):
            self.dirs.moved(structs.replace(record, after=item))
        else:
            self.versions.named(structs.replace(record, item=item))

    def reconfigure(self, config: Config) -> None:
        self.undo_log.config = self.versions.writers.attributor.config = config

    @property
    def has_unfinished_business(self) -> bool:
        return bool(
            self.undo_log.lost_since or self.dirs.is_unsettled or self.versions.has_written_versions
        )

    def tick(self, *, is_quiet: bool, is_idle: bool) -> None:
        """Quiet is when nothing was recorded since the last one; idle, when nothing was asked."""
        self.undo_log.check_health()
        self.versions.seal_quiet()
        self.dirs.tick(is_idle=is_idle)
        if is_quiet:
            self.dirs.write_directory_times()
