"""Applies the spool's records, in order, to the journal."""

import json
import stat
import time
from collections.abc import Callable, Iterator

import msgspec

from ckptfs.attribution.actors import new_run_id
from ckptfs.config import Config
from ckptfs.errors import CkptfsError
from ckptfs.ignore.classifier import REBUILDABLE_MARKS
from ckptfs.model import (
    FIRST_COPY,
    OUTSIDE,
    USER,
    Change,
    ChangeKind,
    Checkpoint,
    Entry,
    PathClass,
    Run,
    Trigger,
    is_under,
    join,
)
from ckptfs.protocol import records
from ckptfs.protocol.records import ROOT, Item, Place
from ckptfs.recorder import saving, skipping
from ckptfs.recorder.backlog import COARSEST_TICK_NS
from ckptfs.recorder.checkpointer import Checkpointer
from ckptfs.recorder.first_copy import FirstCopy
from ckptfs.recorder.head import Directory
from ckptfs.recorder.past import PastTree
from ckptfs.recorder.reconcile import LOST_FOLDER, Sweeper, Unsealed
from ckptfs.recorder.runs import Runs
from ckptfs.recorder.saving import Reached, SaveRequest
from ckptfs.store import mid_writes, moves_in
from ckptfs.store.store import Gap, Store

FIRST_COPY_DONE = "recorder_first_copy_done"
_UNSEALED = "recorder_unsealed"
_UNFINISHED = "recorder_unfinished"
_WRITE_BACK_NS = 900 * 10**9
"""For this long a file's bytes may be only in memory, although its size and times are on disk."""


class _Unfinished(msgspec.Struct):
    """What the next recorder needs to know, beside the unsealed versions."""

    rules: set[bytes] = set()
    mid_write_ranges: list[tuple[int, int]] = msgspec.field(default_factory=list, name="torn")
    runs: list[Run] = []
    recorded_ns: int = 0


class Replay:
    def __init__(self, store: Store, past: PastTree, config: Config, root_path: str) -> None:
        self.store = store
        self.past = past
        self.backlog = past.backlog
        self.sweeper = Sweeper(store, past, config, root_path, self._observe, self.blame_outside)
        self.head = self.sweeper.head
        self.checkpointer = Checkpointer(store, config)
        self.reached: list[Reached] = []
        self.unswept: list[int] = []
        """Directories to compare when there is time: other rules may apply where they now are."""
        self.spent_files: list[str] = []
        self.outside_changes = 0
        self.stand_in: Run | None = None
        """Who made the changes that a sweep finds, when that is known."""
        self.copies_singly = False
        """After a fault, files are copied one by one, so that the next fault names its file."""
        self._outside = Run(0, OUTSIDE)
        stored = store.get_meta(_UNSEALED, b"\x80")
        self.sweeper.unsealed.update(msgspec.msgpack.decode(stored, type=dict[int, Unsealed]))
        unfinished = msgspec.msgpack.decode(store.get_meta(_UNFINISHED, b"\x80"), type=_Unfinished)
        self.head.changed_rules, self.checkpointer.mid_write_ranges = (
            unfinished.rules,
            unfinished.mid_write_ranges,
        )
        self._runs = Runs(store.journal, self.checkpointer, unfinished.runs)
        self._recorded_ns = unfinished.recorded_ns or self.head.last_time_ns
        """This is the time of the last record that was applied."""

    def before_commit(self) -> None:
        unsealed = self.sweeper.unsealed
        runs = self._runs.to_remember({version.run for version in unsealed.values()})
        unfinished = _Unfinished(
            self.head.changed_rules, self.checkpointer.mid_write_ranges, runs, self._recorded_ns
        )
        self.sweeper.placeholders.save()
        self.store.set_meta(_UNSEALED, msgspec.msgpack.encode(unsealed))
        self.store.set_meta(_UNFINISHED, msgspec.msgpack.encode(unfinished))

    def resume(self) -> None:
        """Call after anything else has written to the store."""
        self.head.resume()
        self._outside = Run(0, OUTSIDE)
        self._runs.admitted.clear()

    def blame_outside(self) -> None:
        if not self._outside.id:
            self._outside = self.stand_in or Run(new_run_id(), OUTSIDE)
        self.head.run = self._outside.id

    def _observe(self, change: Change, old: Entry | None, new: Entry | None) -> None:
        run = self._runs.of_change(change, self._outside)
        if change.run != self._outside.id and self._outside.id in self._runs.admitted:
            self._outside = Run(0, OUTSIDE)
        self.outside_changes += run.actor == OUTSIDE and change.kind is not ChangeKind.TOUCHED
        self.checkpointer.note_mid_write(change.id)
        self.checkpointer.observe(change, run, old, new)

    def apply_next(self) -> Iterator[bool] | None:
        """Apply the first record of the queue. A long one gives steps to be run to their end."""
        record = self.backlog.queue[0][1]
        if isinstance(record, records.Started | records.Lost):
            return self._start_over(record)
        head, sweeper = self.head, self.sweeper
        self._recorded_ns = getattr(record, "time_ns", self._recorded_ns)
        if isinstance(record, records.AtName):
            self._apply_at_name(record)
        else:
            self.backlog.advance()
            self._apply_other(record)
        sweeper.finish_new_directories()
        if head.changed_rules:
            skipping.apply_rules(sweeper, settled=False)
        self._note_rest()
        return None

    def _note_rest(self) -> None:
        if not self.sweeper.unsealed:
            self.checkpointer.at_rest(self.head.change)

    def _apply_other(self, record: records.Record) -> None:
        head = self.head
        if isinstance(record, records.Sealed):
            head.run, head.time_ns = record.run, record.time_ns
            self.sweeper.end_version(record.item.inode, record)
        elif isinstance(record, records.Denied):
            head.run, head.time_ns = record.run, record.time_ns
            head.note_attempt(record.attempt)
        elif isinstance(record, records.Settled):
            skipping.apply_rules(self.sweeper, settled=True)
            for inode in record.rescan:
                self.blame_outside()
                skipping.rescan(self.sweeper, inode)
        elif isinstance(record, records.Preserved):
            if record.file:
                self.spent_files.append(record.file)
        elif isinstance(record, records.RunSeen):
            self._runs.see(record.run)
        elif isinstance(record, records.Located):
            self._locate(record)
        elif isinstance(record, records.DirectoryTimes):
            for inode, mtime_ns in record.mtimes.items():
                if directory := head.directory(inode):
                    head.set_directory_time(directory, mtime_ns)
        elif isinstance(record, records.Barrier):
            self._reach(record)

    def _locate(self, record: records.Located) -> None:
        parent = self.head.directory(record.parent)
        if parent is None:
            return
        directory = self.head.directory(record.inode)
        path = join(parent.path, record.name)
        if directory is None or directory.path != path:
            item = self.sweeper.item_at(record.parent, record.name)
            if item and item.inode == record.inode:
                self._expect(parent, record.name, item)
            elif directory is None and not self.head.classifier.skips(path, True):
                self.sweeper.intake.admit_gap(self._recorded_ns, LOST_FOLDER)

    def _expect(self, directory: Directory | None, name: bytes, item: Item | None) -> Entry | None:
        """What an operation found at a name. If the journal disagrees, that came from outside."""
        if directory is None:
            return None
        self.blame_outside()
        entry = self.sweeper.reconcile(directory, name, item)
        self.sweeper.finish_new_directories()
        return entry

    def _expect_at_kept_name(self, item: Item) -> None:
        """A file may be written through a name that is skipped."""
        place = self.head.place_of(item.inode)
        if place and (found := self.sweeper.item_at(*place)) and found.inode == item.inode:
            self._expect(self.head.directory(place.parent), place.name, item)

    def _reaches_skipped(self, record: records.AtName) -> bool:
        parents = {record.parent, getattr(record, "new_parent", record.parent)}
        directory = self.head.directory(record.parent)
        entry = directory and self.head.tree.child(directory.node, record.name)
        return not all(map(self.head.directory, parents)) or bool(entry and entry.not_kept)

    def _apply_at_name(self, record: records.AtName) -> None:
        head, sweeper = self.head, self.sweeper
        head.time_ns = record.time_ns
        adds = not isinstance(record, records.Removed | records.Changed)
        if adds and not self._runs.makes_placeholder(record):
            head.run = record.run
            sweeper.use_folder(getattr(record, "new_parent", record.parent))
        # A folder that moves may hold something that was skipped until now.
        moves_folder = isinstance(record, records.Moved) and stat.S_ISDIR(record.item.mode)
        if head.changed_rules and (moves_folder or self._reaches_skipped(record)):
            skipping.apply_rules(sweeper, settled=True)
        directory, name, item = head.directory(record.parent), record.name, record.item
        if isinstance(record, records.Moved):
            self._move(record, directory)
            return
        is_new_name = isinstance(record, records.Made | records.Linked)
        # An unmoved ctime shows that a file has not even been renamed.
        is_as_stored = isinstance(record, records.Opened) and head.inodes.holds(
            item.inode, item.stamp
        )
        if isinstance(record, records.Opened) and item.links > 1 and not is_as_stored:
            self._expect_at_kept_name(item)
        entry = (
            None if is_as_stored else self._expect(directory, name, None if is_new_name else item)
        )
        self.backlog.advance()
        head.run = record.run
        if isinstance(record, records.Opened):
            known = head.inodes.get(item.inode)
            since = head.change + 1
            if known and record.continues:
                since = mid_writes.last_stored(self.store, known.node)
            sweeper.unsealed[item.inode] = Unsealed(
                record.run, record.parent, name, not known, since, record.time_ns
            )
            if known:
                self.checkpointer.activity(record.time_ns)
        elif isinstance(record, records.Changed):
            self._change(record)
        elif isinstance(record, records.Linked):
            sweeper.restat(record.before, item)
            if directory:
                sweeper.reconcile(directory, name, item)
        elif isinstance(record, records.Made):
            self._make(record, directory)
        elif isinstance(record, records.Removed):
            sweeper.placeholders.places.pop(item.inode, None)
            if directory and entry:
                head.remove(directory, name, entry)

    def _make(self, record: records.Made, directory: Directory | None) -> None:
        head, item = self.head, record.item
        if stale := head.inodes.get(item.inode):
            head.rebound(item.inode)
            head.inodes.drop(stale.node)
        self.sweeper.unsealed.pop(item.inode, None)
        self.sweeper.placeholders.places.pop(item.inode, None)
        if self._runs.makes_placeholder(record):
            self.sweeper.placeholders.places[item.inode] = Place(record.parent, record.name)
            directory = None
        if stat.S_ISREG(item.mode):
            version = Unsealed(
                record.run, record.parent, record.name, True, head.change + 1, record.time_ns
            )
            self.sweeper.unsealed[item.inode] = version
        if directory is None:
            return
        if stat.S_ISREG(item.mode):
            if record.name in REBUILDABLE_MARKS:
                # At once, or all that is installed meanwhile would be kept.
                head.classifier.forget(path := join(directory.path, record.name))
                head.changed_rules.add(path)
            self.checkpointer.activity(record.time_ns)
        else:
            self.sweeper.add_made(directory, record.name, item)

    def _change(self, record: records.Changed) -> None:
        head, after = self.head, record.after
        self.sweeper.restat(record.item, after)
        place = head.place_of(after.inode)
        if place and (parent := head.directory(place.parent)) and not head.directory(after.inode):
            self.sweeper.reconcile(parent, place.name, after)
        elif (directory := head.directory(after.inode)) and (
            entry := head.tree.entry(directory.node)
        ):
            new = entry._replace(mode=after.mode, mtime_ns=after.mtime_ns)
            head.update(directory.path, entry, new)

    def _move(self, record: records.Moved, source: Directory | None) -> None:
        head, sweeper = self.head, self.sweeper
        entry = self._expect(source, record.name, record.item)
        target = head.directory(record.new_parent)
        other = self._expect(target, record.new_name, record.replaced)
        self.backlog.advance()
        head.run = record.run
        sweeper.restat(record.item, record.after)
        moved = []
        if source and target and self._would_lie_in_itself(record, source, target):
            sweeper.intake.admit_gap(record.time_ns, LOST_FOLDER)
            self.unswept.append(ROOT)
        elif source and entry and target:
            if not record.exchanged:
                head.move((source, record.name, entry), (target, record.new_name, other))
            elif other:
                head.exchange((source, record.name, entry), (target, record.new_name, other))
            folders: list[tuple[Entry | None, Item | None]] = [(entry, record.item)]
            if record.exchanged:
                folders.append((other, record.replaced))
            moved = [(it.node, item.inode) for it, item in folders if it and item and it.is_dir]
        if source := head.directory(record.parent):
            sweeper.reconcile(source, record.name, record.replaced if record.exchanged else None)
        if target := head.directory(record.new_parent):
            first = head.change + 1
            sweeper.reconcile(target, record.new_name, record.after)
            run = self._runs.seen.get(record.run)
            if not (source or (run and run.is_ours)):
                sweeper.finish_new_directories()
                moves_in.add(self.store, first, head.change)
        for node, inode in moved:
            # Other rules apply there. What they skip can wait; what they no longer skip cannot.
            self.unswept.append(inode)
            for skipped in head.inodes.skipped_below(node):
                skipping.reconsider(sweeper, skipped)

    def _would_lie_in_itself(
        self, record: records.Moved, source: Directory, target: Directory
    ) -> bool:
        is_outward = is_under(target.path, join(source.path, record.name))
        return is_outward or is_under(source.path, join(target.path, record.new_name))

    def _start_over(self, record: records.Started | records.Lost) -> Iterator[bool]:
        is_mount = isinstance(record, records.Started) and not record.replaces_server
        self.backlog.advance()
        if isinstance(record, records.Lost):
            # With no record before it, it may reach back to when the store was made.
            from_ns = record.from_ns or self._recorded_ns or self.store.created_ns
            if record.rebooted:
                from_ns = self._distrust_the_disk(from_ns)
            self.head.inodes.doubt_changed_since(from_ns - COARSEST_TICK_NS)
            self.store.add_gap(Gap(min(from_ns, record.time_ns), record.time_ns, record.reason))
            self.end_open_versions()
            self._recorded_ns = record.time_ns
            following = self.backlog.queue[0][1] if self.backlog.queue else None
            if isinstance(following, records.Started | records.Lost):
                return
        yield from self.compare_everything(record.time_ns, bookmark=is_mount)
        self.head.skipped = self.head.all_skipped()
        self._recorded_ns = record.time_ns

    def _distrust_the_disk(self, recorded_ns: int) -> int:
        """After a power cut, open versions are lost too. Returns when the first of them began."""
        unsealed = self.sweeper.unsealed
        from_ns = min([recorded_ns, *(v.opened_ns for v in unsealed.values() if v.opened_ns)])
        unsealed.clear()
        self.head.inodes.doubt_changed_since(from_ns - _WRITE_BACK_NS)
        return from_ns

    def end_open_versions(self) -> None:
        self.head.time_ns = self._recorded_ns
        for inode, version in list(self.sweeper.unsealed.items()):
            self.head.run = version.run
            self.sweeper.end_version(inode)

    def compare_everything(self, time_ns: int, *, bookmark: bool = False) -> Iterator[bool]:
        """End what was left open, then take the first copy or find what changed unseen."""
        self.head.time_ns = time_ns
        if not self.store.get_meta(FIRST_COPY_DONE):
            yield from self._take_first_copy()
            return
        self.end_open_versions()
        self.head.time_ns = time_ns
        # A comparison that was cut short has left changes of this time, and so only part of a tree.
        if bookmark and self.head.last_time_ns != time_ns:
            # Dated by the last record: after a hole, that puts it inside the gap, where it belongs.
            self.save(SaveRequest(trigger=Trigger.RECOVERED, if_changed=True), self._recorded_ns)
        self.head.classifier.forget(b"")
        self.sweeper.rule_files.trusts_marks = False
        # What is found keeps that time, so that a checkpoint just before it lies within the gap.
        yield from self._sweep([ROOT], self.blame_outside)
        self.sweeper.rule_files.trusts_marks = True
        if bookmark:
            self.save(SaveRequest(trigger=Trigger.OUTSIDE, if_changed=True), time_ns)

    def sweep(self, directories: list[int]) -> Iterator[bool]:
        return self._sweep(directories, self.prepare_for_outside)

    def _sweep(self, directories: list[int], prepare: Callable[[], None]) -> Iterator[bool]:
        self.sweeper.end_displaced_versions()
        yield from self.sweeper.scan(directories, prepare)
        skipping.apply_rules(self.sweeper, settled=True)
        self._note_rest()

    def prepare_for_outside(self) -> None:
        self.blame_outside()
        if not self.backlog.queue:
            self.head.time_ns = time.time_ns()

    def _take_first_copy(self) -> Iterator[bool]:
        head, journal = self.head, self.store.journal
        if head.change < FIRST_COPY:
            run = Run(new_run_id(), USER, "ckptfs mount")
            journal.add_run(run)
            kind, root = ChangeKind.FIRST_COPY, head.tree.root
            journal.add_change(
                Change(
                    FIRST_COPY, head.time_ns, run.id, kind, root, b"", None, PathClass.NORMAL, True
                )
            )
            item = self.past.root_item()
            journal.set_state(Entry(root, item.mode, 0, item.mtime_ns, None), FIRST_COPY)
            head.bind_root()
        head.change, head.copying = FIRST_COPY, True
        yield from FirstCopy(self.sweeper, self.past, singly=self.copies_singly).steps()
        head.copying = False
        self.store.set_meta(FIRST_COPY_DONE, 1)
        first = Checkpoint(change=FIRST_COPY, time_ns=head.time_ns, trigger=Trigger.FIRST_COPY)
        self.checkpointer.checkpointed(self.store.checkpoints.add(first))

    def _reach(self, barrier: records.Barrier) -> None:
        places, self.sweeper.to_try_again = self.sweeper.to_try_again, set()
        for parent, name in sorted(places) if not self.backlog.hole else ():
            if item := self.sweeper.item_at(parent, name):
                self._expect(self.head.directory(parent), name, item)
        reached = Reached(barrier.token, self.head.change, barrier.claimed_run)
        request = json.loads(barrier.request)
        if "save" in request:
            save = msgspec.convert(request["save"], SaveRequest)
            try:
                reached.checkpoint, reached.then = self.save(save, barrier.time_ns), save.then
            except CkptfsError as error:
                reached.error = error
        elif request.get("rules"):
            self.checkpointer.at_barrier(barrier.time_ns, False)
        self.reached.append(reached)

    def save(self, request: SaveRequest, time_ns: int) -> int | None:
        number = saving.save(self.store, self.checkpointer, request, time_ns)
        self._outside = Run(0, OUTSIDE)
        return number
