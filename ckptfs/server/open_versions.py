"""Inside the server: decides where versions end and what must be preserved, and says so.

It runs on the serving thread, so every path through it is short. The live tree calls it before
and after each change.
"""

import os
import sqlite3
import stat
import time
from collections.abc import Callable, Iterable

from ckptfs.protocol import counters, messages
from ckptfs.protocol.records import (
    Barrier,
    Changed,
    Doomed,
    Item,
    Linked,
    Made,
    Moved,
    Opened,
    Place,
    Removed,
    Sealed,
    Written,
    item_of,
)
from ckptfs.server.pacing import Pacing
from ckptfs.server.recorded_dirs import Placed, RecordedDirs
from ckptfs.server.undo_log import INLINE_LIMIT, UndoLog
from ckptfs.server.writers import MAPPED, Writers, is_alive
from ckptfs.store.inode_index import InodeIndex, Stored

MAX_OPEN_VERSIONS = 2000
QUIET = 0.3
"""Seconds without a write that end a version."""
_PAUSE = 0.1
_BLANK_PATIENCE = 1.0
_SMALL = 1024**2
_SECONDS_PER_BYTE = 1e-8
"""Large busy files are ended for the sake of a new command no faster than they can be stored."""


class OpenVersion:
    __slots__ = (
        "guard_size", "guard_until", "inode", "preserved", "run", "st", "thread", "time_ns",
        "touched", "untouched", "written",
    )  # fmt: skip

    def __init__(self, inode: int, st: os.stat_result, run: int, thread: int) -> None:
        self.inode = inode
        self.st = st
        self.run = run
        self.thread = thread
        self.time_ns = time.time_ns()
        self.touched = time.monotonic()
        self.untouched = st.st_size
        self.written = False
        self.guard_size = 0
        self.guard_until = 0
        """Bytes below `guard_size` are preserved until this position is acknowledged."""
        self.preserved: set[tuple[int, int]] = set()

    @property
    def is_blank(self) -> bool:
        """A file that was only created or truncated is no version, unless it stays so."""
        return not (self.written and self.st.st_size)


class OpenVersions:
    def __init__(
        self,
        undo_log: UndoLog,
        inodes: InodeIndex,
        writers: Writers,
        dirs: RecordedDirs,
        pacing: Pacing,
        shared: memoryview,
    ) -> None:
        self.undo_log = undo_log
        self.writers = writers
        self.dirs = dirs
        self.open: dict[int, OpenVersion] = {}
        self._write = undo_log.write
        self._inodes = inodes
        self._pacing = pacing
        self._shared = shared
        self._sealed_at: dict[int, int] = {}
        """Positions, by inode, that the recorder has yet to acknowledge."""
        self._stored: dict[int, Stored] = {}
        """The store's last answer holds until the store may have changed."""
        self._cut_short: dict[int, OpenVersion] = {}
        self._open_rules: set[int] = set()
        self._last_run = 0
        self._next_pause_check = self._next_costly_seal = 0.0
        undo_log.on_gap = self._start_afresh
        dirs.end_rule_versions = self._end_rule_versions
        dirs.end_versions_below = self.end_versions_below

    def _start_afresh(self) -> None:
        self.open.clear()
        self.writers.start_afresh()
        self.dirs.start_afresh()

    # Messages from the recorder, and the passing of time.

    def acknowledge(self, message: messages.Acknowledge) -> None:
        if message.position > self.undo_log.acknowledged:
            self._pacing.stored(message.position)
        self._stored.clear()
        position = self.undo_log.acknowledged = message.position
        self._sealed_at = {inode: at for inode, at in self._sealed_at.items() if at > position}
        self.dirs.acknowledge(message)

    def barrier(self, message: messages.Seal) -> None:
        self.undo_log.check_health()
        self.seal_all()
        claimed = self.writers.claim(message)
        if message.new_segment:
            self.undo_log.end_segment()
        self._write(Barrier(time.time_ns(), message.token, message.request, claimed))

    @property
    def has_written_versions(self) -> bool:
        return not all(version.is_blank for version in self.open.values())

    def seal_all(self) -> None:
        for version in list(self.open.values()):
            self._cut(version)
        self.dirs.tick(is_idle=False, at_once=True)
        self.dirs.write_directory_times()

    def seal_quiet(self) -> None:
        self._stored.clear()
        since = time.monotonic() - QUIET
        for version in list(self.open.values()):
            if version.touched < since and not (version.is_blank and is_alive(version.thread)):
                self._seal(version)
        self._cut_short = {it: old for it, old in self._cut_short.items() if old.touched >= since}

    # Who is writing.

    def run_of(self, thread: int, inode: int = 0) -> int:
        """Return a thread's run. This may set the request aside, so call it before any change."""
        if thread == MAPPED:
            if version := self.open.get(inode):
                self.writers.wrote(inode, version.run, version.thread)
            return self.writers.of_mapped_pages(inode)
        run, is_new = self.writers.resolve(thread)
        if is_new:
            self._make_instant(run, thread, inode)
        elif run != self._last_run and time.monotonic() >= self._next_pause_check:
            self._seal_paused(run)
        self._last_run = run
        return run

    def paced_run_of(self, thread: int, inode: int = 0) -> int:
        """Return the run of a change that writes no bytes, having slowed it if need be."""
        if self._pacing.is_on() and not (run := self.writers.identify(thread)).is_ours:
            self._pacing.before_change(run.id)
        return self.run_of(thread, inode)

    def _make_instant(self, run: int, thread: int, inode: int) -> None:
        """End every version, so that the journal holds the whole tree as it is right now.

        Where one is left open, the recorder takes the instant before that was opened instead.
        """
        now = time.monotonic()
        can_afford = now >= self._next_costly_seal
        for version in list(self.open.values()):
            cost = version.st.st_size - version.untouched
            if version.is_blank and is_alive(version.thread):
                # A shell truncates the target of `>` before it becomes the command.
                is_for_this = version.thread == thread or version.inode == inode
                # A new file hides nothing by being empty, and this instant is likely to be needed.
                can_wait = version.written or not self.writers.is_destructive(run)
                if is_for_this or (can_wait and now < version.touched + _BLANK_PATIENCE):
                    continue
            elif cost >= _SMALL and now < version.touched + _PAUSE and is_alive(version.thread):
                if not can_afford:
                    continue
                self._next_costly_seal = max(now, self._next_costly_seal) + cost * _SECONDS_PER_BYTE
            self._cut(version)

    def around_index_lock(self, name: bytes, run: int, thread: int) -> None:
        """Git takes or gives up this lock around its work on the files, even within one command.

        In `edit && git reset --hard` that is the last instant with the edit, and in
        `git stash pop && edit` the last with only git's bytes.
        """
        if run and name == b"index.lock":
            self._make_instant(run, thread, 0)

    def _seal_paused(self, run: int) -> None:
        """End what other commands have finished writing, so that the journal keeps their order."""
        now = time.monotonic()
        self._next_pause_check = now + len(self.open) * 5e-6
        for version in [version for version in self.open.values() if version.run != run]:
            seems_done = now > version.touched + _PAUSE and not version.is_blank
            if seems_done or not is_alive(version.thread):
                self._cut(version)

    # Versions.

    def _seal(self, version: OpenVersion) -> None:
        inode = version.inode
        if self.open.pop(inode, None):
            item = item_of(inode, version.st)
            self._sealed_at[inode] = self._write(
                Sealed(version.time_ns, version.run, item, version.untouched)
            )
            self._pacing.add(version.run, item.size - version.untouched)
            self.writers.wrote(inode, version.run, version.thread)

    def _cut(self, version: OpenVersion) -> None:
        """Seal a version whose writer may not be done."""
        self._seal(version)
        self._cut_short[version.inode] = version

    def end_version(self, inode: int) -> None:
        if version := self.open.get(inode):
            self._seal(version)

    def end_versions_below(self, folder: int) -> None:
        """What is in a folder may leave the history when that moves.

        A file with several names may have one there that the server has not seen.
        """
        below = set(self.dirs.below(folder, self.open))
        for inode, version in list(self.open.items()):
            if inode in below or version.st.st_nlink > 1:
                self._cut(version)

    def _end_rule_versions(self) -> None:
        while self._open_rules:
            self.end_version(self._open_rules.pop())

    def _begin(self, version: OpenVersion, parent: int, name: bytes) -> OpenVersion:
        if len(self.open) >= MAX_OPEN_VERSIONS:
            self._seal(next(iter(self.open.values())))
        self.open[version.inode] = version
        if self.dirs.rule_changes(parent, name):
            self._open_rules.add(version.inode)
        return version

    def _held(
        self, inode: int, st: os.stat_result, likely_next: Callable[[], Iterable[int]] = tuple
    ) -> bytes | None:
        """The name under which the store has a file's bytes, if there is proof that it does.

        Asking the store about several files costs little more than asking about one.
        """
        undo_log = self.undo_log
        if (
            inode in self._sealed_at
            or undo_log.lost_since
            or undo_log.acknowledged < undo_log.trusted_from
        ):
            return None
        if inode not in self._stored:
            try:
                self._stored = self._inodes.contents([inode, *likely_next()])
            except sqlite3.Error:
                return None  # The files must go on working, whatever state the store is in.
        stored = self._stored.pop(inode, None)
        is_as_stored = stored and stored[:3] == (st.st_size, st.st_mtime_ns, st.st_ctime_ns)
        return stored[3] if stored and is_as_stored else None

    def _is_keepable(self, st: os.stat_result) -> bool:
        return 0 < st.st_size <= self.undo_log.config.max_file_size

    def before_write(
        self, node: Placed, descriptor: int, st: os.stat_result, start: int, end: int, thread: int
    ) -> OpenVersion | None:
        """Prepare for bytes `start` to `end` to be replaced. Call `wrote` afterwards."""
        inode = node.inode
        version = self.open.get(inode)
        if version is None and not self.dirs.watches_file(node, st):
            return None
        goes_on = version is not None and version.written and version.thread == thread
        if not goes_on and thread != MAPPED and self._pacing.is_on():
            self._keep_pace(inode, st.st_size, max(0, min(end, st.st_size) - start), thread)
        run = self.run_of(thread, inode)
        version = self.open.get(inode)
        if version is not None:
            if version.st.st_ctime_ns != st.st_ctime_ns or version.st.st_size != st.st_size:
                version = None
            elif not version.st.st_size:
                version.run, version.thread = run, thread
            elif version.run != run:
                version = None
        if version is None:
            self.end_version(inode)
            version = self._open(
                node, st, run, thread, replaces_all=start == 0 and end >= st.st_size
            )
        is_guarded = version.guard_size and self.undo_log.acknowledged < version.guard_until
        if is_guarded and start < version.guard_size:
            span = (start, min(end, version.guard_size))
            if span not in version.preserved:
                self.undo_log.preserve(inode, descriptor, *span)
                version.preserved.add(span)
        if start < st.st_size:
            self.undo_log.refuse_if_strict()
        if start < version.untouched:
            version.untouched = start
        if is_guarded:
            self._shared[counters.WRITING] = inode
        return version

    def _keep_pace(self, inode: int, size: int, replaced: int, thread: int) -> None:
        """Writers wait only where a version begins, so that no file is left half written."""
        run = self.writers.identify(thread)
        last = self.open.get(inode) or self._cut_short.get(inode)
        is_under_way = last and last.written and (last.run == run.id or not size)
        if not (is_under_way or run.is_ours):
            is_unstored = last or inode in self._sealed_at
            self._pacing.before_version(run.id, replaced if is_unstored else 0)

    def _open(
        self, node: Placed, st: os.stat_result, run: int, thread: int, *, replaces_all: bool
    ) -> OpenVersion:
        inode = node.inode
        version = self._begin(OpenVersion(inode, st, run, thread), node.parent, node.name)
        is_keepable = self._is_keepable(st)
        held = self._held(inode, st) if is_keepable else None
        guarded = is_keepable and not held
        last = self._cut_short.pop(inode, None)
        continues = bool(
            last and last.thread == thread and version.touched < last.touched + QUIET
        ) and not (replaces_all and st.st_size)
        item = item_of(inode, st, None, held)
        record = Opened(version.time_ns, run, node.parent, node.name, item, guarded, continues)
        position = self._write(record)
        if guarded:
            version.guard_size, version.guard_until = st.st_size, position
        return version

    def before_truncate(
        self, node: Placed, descriptor: int, st: os.stat_result, size: int, thread: int
    ) -> OpenVersion | None:
        version = self.open.get(node.inode)
        if version and version.written and size < st.st_size:
            self._seal(version)
        return self.before_write(node, descriptor, st, size, max(size, st.st_size), thread)

    def wrote(self, version: OpenVersion, st: os.stat_result) -> None:
        version.written = True
        version.time_ns, version.touched = time.time_ns(), time.monotonic()
        self.restamp(version, st)

    def restamp(self, version: OpenVersion, st: os.stat_result) -> None:
        """While the recorder needs untouched bytes, it must tell these writes from others."""
        version.st = st
        if version.guard_size:
            version.guard_size = min(version.guard_size, st.st_size)
            if version.guard_size and self.undo_log.acknowledged < version.guard_until:
                self._write(Written(item_of(version.inode, st)))
            self._shared[counters.WRITING] = 0

    def before_removal(
        self,
        place: Place,
        item: Item,
        st: os.stat_result,
        readable: Callable[[], int],
        likely_next: Callable[[], Iterable[int]],
    ) -> Item:
        """Prepare for a regular file to lose a name. It may gain one in the spool."""
        inode = item.inode
        self.end_version(inode)
        if not self._is_keepable(st):
            return item
        if held := self._held(inode, st, likely_next):
            return item_of(inode, st, None, held)
        self._write(Doomed(time.time_ns(), 0, *place, item))
        try:
            descriptor = readable()
        except PermissionError:
            return item
        is_large = st.st_size > INLINE_LIMIT and st.st_nlink == 1
        if is_large and self.undo_log.preserve_by_link(inode, descriptor, st.st_size):
            item = item._replace(links=item.links + 1)
        else:
            self.undo_log.preserve(inode, descriptor, 0, st.st_size)
        self.undo_log.refuse_if_strict()
        return item

    # What happened. Each follows an operation that succeeded.

    def made(self, place: Place, item: Item, st: os.stat_result, run: int, thread: int) -> None:
        """`run` is 0 if it is not recorded."""
        self.open.pop(item.inode, None)
        self.dirs.placed(
            item.inode, self._write(Made(time.time_ns(), run, *place, item)) if run else 0
        )
        if run:
            self.dirs.directory_changed(place.parent)
            if stat.S_ISREG(item.mode):
                self._begin(OpenVersion(item.inode, st, run, thread), *place)
            else:
                self._pacing.add(run)  # A regular file counts when its version ends.
            if stat.S_ISDIR(item.mode):
                self.dirs.made_directory(item.inode)

    def linked(self, record: Linked) -> None:
        self.named(record)
        self.dirs.rule_changes(record.parent, record.name)

    def named(self, record: Made | Linked | Removed) -> None:
        self.dirs.placed(record.item.inode, self._write(record))
        self._pacing.add(record.run)
        self.dirs.directory_changed(record.parent)

    def moved(self, record: Moved) -> None:
        self.dirs.moved(record)
        self._pacing.add(record.run)

    def before_attributes(self, node: Placed, st: os.stat_result, thread: int) -> int | None:
        """The run that is changing a mode or a time, or None if that is not recorded."""
        if node.inode not in self.open and not self.dirs.watches_file(node, st):
            return None
        run_of = self.run_of if node.inode in self.open else self.paced_run_of
        run = run_of(thread, node.inode)
        version = self.open.get(node.inode)
        if version and (version.run != run or version.st.st_ctime_ns != st.st_ctime_ns):
            self._seal(version)
        if version := self.open.get(node.inode):
            self._shared[counters.WRITING] = node.inode if version.guard_size else 0
        elif not stat.S_ISLNK(st.st_mode):
            item = item_of(node.inode, st)
            self.undo_log.intend(Changed(time.time_ns(), run, node.parent, node.name, item, item))
        return run

    def changed(self, node: Placed, before: Item, after: os.stat_result, run: int) -> None:
        item = item_of(node.inode, after, before.target)
        self._write(Changed(time.time_ns(), run, node.parent, node.name, before, item))
        self._pacing.add(run)
