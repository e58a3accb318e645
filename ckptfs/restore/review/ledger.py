"""What is to review now: the stored rows, brought up to date with the changes since.

Changes are taken a command at a time, by their net effect, so that every reader comes to the same
hunks whenever it looks.
"""

import stat
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from ckptfs import lines
from ckptfs.history.compare import FileChange, file_changes
from ckptfs.lines import comparable
from ckptfs.model import (
    LOCAL,
    Change,
    Difference,
    Entry,
    NotKept,
    PathClass,
    Point,
    Run,
    same,
)
from ckptfs.restore.review import files
from ckptfs.restore.review.blocks import Rewrite
from ckptfs.restore.review.git import Git
from ckptfs.store import reviews
from ckptfs.store.reviews import Origin, Pending, Record
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree
from ckptfs.store.turns import Turns

_NOBODY = Run(0, "unknown")
_LONGEST_PAUSE = 1000
"""A command's changes count as one until this many others have passed."""


def is_agent(run: Run | None) -> bool:
    return run is not None and run.actor not in reviews.NOT_AGENTS


class _Stretch(NamedTuple):
    """Changes of one command in one turn. A range that retention has thinned has none."""

    after: int
    until: int
    run: Run
    turn: int | None
    changes: list[Change]


class Ledger:
    """Use it within one snapshot."""

    def __init__(self, store: Store, root: str) -> None:
        self.store = store
        self.root = root
        self.stamp = reviews.stamp(store)
        self.position = reviews.position(store)
        self.unsaved: dict[bytes, Record] = {}
        self.read = files.reader(store)
        self.turns = Turns(store)
        self._stored = cache(lambda path: reviews.get(store, path))
        self._git = Git(store, root)

    def get(self, path: bytes) -> Record | None:
        record = self.unsaved.get(path) or self._stored(path)
        return record if record and (record.pending or record.shelf) else None

    def open_paths(self) -> list[bytes]:
        stored = set(reviews.open_paths(self.store)) - self.unsaved.keys()
        return sorted(stored | {path for path, record in self.unsaved.items() if record.pending})

    def advance(self, until: int) -> Iterator[None]:
        """Take in the commands that are over by that change, yielding after each."""
        stretches = list(self._stretches(until))
        if stretches and stretches[-1].changes and until - stretches[-1].until < _LONGEST_PAUSE:
            until = stretches.pop().after
        for stretch in stretches:
            self._take(stretch)
            self.position = stretch.until
            yield
        self.position = max(self.position, until)

    def finish(self, now: Tree) -> None:
        """Take in the rest, also of a command that may go on."""
        for stretch in list(self._stretches(now.point.change)):
            self._take(stretch)
        self.position = now.point.change
        for path in self.open_paths():
            self._seen_as(path, now.get(path))

    def _stretches(self, until: int) -> Iterator[_Stretch]:
        journal, start = self.store.journal, self.position
        run_of = cache(lambda run: journal.run(run) or _NOBODY)
        thinned = sorted(journal.thinned(start, until))
        for after, before in [*thinned, (until, until)]:
            last = None
            for change in reviews.changes(self.store, start, after):
                run = run_of(change.run)
                turn = self.turns.of_change(change.id, run) if is_agent(run) else None
                key = run, turn.id if turn else None
                if last and last[2:4] == key and change.id - last.until <= _LONGEST_PAUSE:
                    last.changes.append(change)
                    last = last._replace(until=change.id)
                    continue
                if last:
                    yield last
                last = _Stretch(change.id - 1, change.id, *key, [change])
            if last:
                yield last
            if after < before:
                yield _Stretch(after, before, _NOBODY, None, [])
            start = before

    def _take(self, stretch: _Stretch) -> None:
        run = stretch.run
        old, new = (self.store.tree(Point(LOCAL, n)) for n in (stretch.after, stretch.until))
        may_commit = not is_agent(run) and (
            not stretch.changes
            or any(change.path_class is PathClass.REPOSITORY for change in stretch.changes)
        )
        if may_commit:  # A script may commit before it edits, as well as after.
            self._keep_committed(old, new)
        origin = None
        if is_agent(run):
            origin = Origin(stretch.after + 1, replace(run, command=""), stretch.turn)
        differences = self._differences(stretch, old, new, everything=origin is not None)
        steps = defaultdict(list)
        for step in stretch.changes:
            steps[step.path].append(step)
        for change in self._split(file_changes(old, new, differences)):
            source = change.old_path or change.path
            record = self._seen_as(source, change.old)
            is_move = run.is_ours or self._git.only_moved(run, change, steps[change.path])
            if origin and not is_move:
                record = files.written(record, source, change.path, change.new, origin, self.read)
            elif record.pending or record.shelf:
                record = files.changed(
                    record, source, change.path, change.new, self.read, is_by_hand=not is_move
                )
            else:
                continue
            self.unsaved[source] = Record()
            self.unsaved[change.path] = record
        if may_commit and differences:
            self._keep_committed(old, new)

    def _differences(
        self, stretch: _Stretch, old: Tree, new: Tree, *, everything: bool
    ) -> list[Difference]:
        """Without `everything`, only what may concern files that have a record."""
        paths = set() if stretch.changes else set(self.open_paths())
        for change in stretch.changes:
            if change.path_class is PathClass.NORMAL:
                named = [path for path in (change.path, change.old_path) if path]
                paths.update(named)
                if change.is_dir and change.old_path:
                    paths.update(p for t in (old, new) for top in named for p, _ in t.walk(top))
        known = paths if everything else set(filter(self.get, paths))
        if any(new.get(path) is None for path in known):
            known |= {path for path in paths - known if old.get(path) is None}
        found = (Difference(p, _file(old.get(p)), _file(new.get(p))) for p in sorted(known))
        return [each for each in found if not same(each.old, each.new)]

    def _split(self, changes: list[FileChange]) -> Iterator[FileChange]:
        """A file that takes the name of one with a record is that one, written again."""
        for change in changes:
            if change.old_path and (record := self.get(change.path)) and record.pending:
                yield change._replace(path=change.old_path, old_path=None, new=None)
                yield change._replace(old_path=None, old=None)
            else:
                yield change

    def _seen_as(self, path: bytes, entry: Entry | None) -> Record:
        """A file's record, also if it has changed unseen: while git-ignored, or by a hard link."""
        record, entry = self.get(path), _file(entry)
        if record is None:
            return Record(Pending(entry))
        if not same(record.pending.entry, entry):
            record = files.changed(record, path, path, entry, self.read, is_by_hand=True)
            self.unsaved[path] = record
        return record

    def _keep_committed(self, old: Tree, new: Tree) -> None:
        git = self._git
        commits = cache(lambda checkout: list(git.commits(old, new, checkout)))
        for path in self.open_paths():
            checkout = git.checkout_of(new, path)
            for pair in commits(checkout):
                git_dir, name = git.git_dir(new, checkout), path[len(checkout) :].lstrip(b"/")
                before, after = (git.committed(git_dir, commit, name) for commit in pair)
                if before != after and (record := self.get(path)):
                    left = self._uncommitted(record.pending, before, after)
                    self.unsaved[path] = files.kept(record, left)

    def _uncommitted(
        self, pending: Pending, before: tuple[int, bytes] | None, after: tuple[int, bytes] | None
    ) -> Pending:
        """What is left once a commit has taken a file from one mode and text to another."""
        entry, text = pending.entry, self.read(pending.entry)
        if entry is None or after is None:
            return Pending() if entry is None and after is None else pending
        if before is None:
            pending = replace(pending, moved=None)
        if (after[0] ^ entry.mode) & stat.S_IXUSR == 0:
            pending = replace(pending, mode=None)
        if pending.replaced:
            is_whole = text is None or comparable(b"".join(text)) == comparable(after[1])
            return Pending(entry) if is_whole else pending
        if text is None:
            return pending
        was, now = (
            Rewrite(text, lines.split(side[1] if side else b"")) for side in (before, after)
        )
        left = (b for b in pending.blocks if not now.spares(b) or (before and was.spares(b)))
        return replace(pending, blocks=tuple(left))


def _file(entry: Entry | None) -> Entry | None:
    hidden = (NotKept.SKIPPED, NotKept.SPECIAL, NotKept.PURGED)
    return None if entry is None or entry.is_dir or entry.not_kept in hidden else entry
