"""Agents' edits that are still to review: the stored rows, brought up to date file by file."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial

from msgspec.structs import replace

from ckptfs.edits import renames, storing
from ckptfs.edits.adopting import adopt_marks, keep_alike, marks_of
from ckptfs.edits.commits import Commits
from ckptfs.edits.committed import keep_committed
from ckptfs.edits.cousins import ActiveCousins
from ckptfs.edits.donors import Copy, Source
from ckptfs.edits.file_history import FileHistory
from ckptfs.edits.line import Means, Writer
from ckptfs.edits.marking import Donor
from ckptfs.edits.older_rows import converted
from ckptfs.edits.significance import HOOK, OUTPUT, Significance
from ckptfs.edits.text import NOBODY
from ckptfs.edits.tracked_file import TrackedFile, as_file, bytes_of
from ckptfs.edits.tracking import Tracker
from ckptfs.lines import Lines
from ckptfs.model import LOCAL, PathClass, Point, Run, Version
from ckptfs.recorder.triggers import is_temporary
from ckptfs.store import reviews
from ckptfs.store.older_reviews import OlderRow
from ckptfs.store.reviews import Credit, Credits, StoredFile
from ckptfs.store.store import Store
from ckptfs.store.turns import Turns

_LONG_HISTORY = 10
"""A file with this many versions keeps its row with nothing to review, to spare going over them."""


def is_agent(run: Run | None) -> bool:
    return run is not None and run.actor not in reviews.NOT_AGENTS


class Unreviewed(Tracker):
    """Use it within one snapshot."""

    def __init__(
        self,
        store: Store,
        root: str,
        until: Point | None = None,
        earlier: tuple[int, dict[bytes, StoredFile]] | None = None,
        *,
        near: Sequence[bytes] = (),
    ) -> None:
        """With `earlier`, it starts from that change and those rows, and not the stored ones.

        With `near`, it looks only at the checkout in those folders, and has nothing to store.
        """
        super().__init__(FileHistory(store, until), root)
        self.stamp = reviews.stamp(store)
        self.position = earlier[0] if earlier else reviews.position(store)
        self.head = self.history.until.change
        self.turns = Turns(store)
        self._significance = Significance(self.commands, root)
        self._near = near
        self._commits = Commits(self.commands, root, self.position, near)
        self._commits_seen: dict[bytes, int] = {}
        self._row = earlier[1].get if earlier else cache(partial(reviews.get, store))
        self._since = cache(lambda path: self.history.since(path, self.position))
        self._active = ActiveCousins(self.donors.families, self._active_paths, self._since)
        self._mattering = cache(self._paths_that_matter)
        self._worth_storing: set[bytes] = set()
        self._unchanged: set[bytes] = set()
        self._paths_changed = 0

    def open_files(
        self, within: Sequence[bytes] = (), wanted: Callable[[bytes], bool] = lambda path: True
    ) -> list[TrackedFile]:
        """The files with anything to review, by path; or those that are or were `within` these."""
        within = [] if b"" in within else within
        stored = filter(wanted, reviews.open_paths(self.store, within, self._near))
        changed = self._changed_paths(within or self._near, is_asked=bool(within))
        waiting, self._paths_changed = [*stored, *changed], len(changed)
        found: set[bytes] = set()
        while waiting:
            path = waiting.pop()
            if path not in found and self._may_have_marks(path):
                found.add(self.now(path).path)
            waiting += self.arrivals
            self.arrivals.clear()
        files = (self.files[path] for path in sorted(filter(wanted, found)))
        listed = [file for file in files if file.is_open and not self._is_back(file)]
        deleted = {
            file.path: (partial(getattr, file.replaced, "was"), file.replaced.by[-1].change)
            for file in listed
            if file.entry is None and file.replaced and file.replaced.was
        }
        elsewhere = self.git.brought_back(deleted)
        return [file for file in listed if file.path not in elsewhere]

    def _is_back(self, file: TrackedFile) -> bool:
        """Whether a file that agents renamed and then deleted is again under its first name."""
        if file.entry or not (file.moved and file.replaced):
            return False
        since = self.history.since(file.moved.was, file.replaced.by[-1].change)
        if not since or (not since[-1].entry and self.means_of(since[-1]) is not Means.HAND):
            return False
        is_similar = renames.is_similar(self.history.contents, file.replaced.was, since[0].entry)
        return is_similar or self.means_of(since[0]) is not Means.HAND

    @property
    def effort(self) -> int:
        """How many versions and paths it has had to look at, which storing its rows would spare."""
        return max(self.versions_taken, self._paths_changed)

    def now(self, path: bytes) -> TrackedFile:
        return self.file(path, self.head)

    def _changed_paths(self, within: Sequence[bytes], *, is_asked: bool) -> set[bytes]:
        """Unless it is asked about, a person's change matters only with a row or a cousin."""
        store, found = self.store, set(within if is_asked else ())
        has_rows = reviews.has_rows(store)
        may_write = cache(lambda run: is_agent(self.commands.run(run)) or self.donors.is_merge(run))
        for row in reviews.changes(store, self.position, self.head, within):
            names = [name for name in (row.path, row.old_path) if name]
            if row.is_dir:
                below = store.tree(Point(LOCAL, row.id)).walk(row.path) if row.old_path else ()
                names = [name + path[len(row.path) :] for path, _ in below for name in names]
            if not (is_asked or may_write(row.run)):
                names = [n for n in names if (has_rows and self._row(n)) or self.cousins(n)]
            found.update(names)
        return found

    def _active_paths(self, within: Sequence[bytes]) -> set[bytes]:
        return reviews.paths(self.store, within) | self._changed_paths(within, is_asked=True)

    def _may_have_marks(self, path: bytes) -> bool:
        """Spares going through the history of a file that agents have at most moved with git."""
        return path in self.files or self._may_have_own_marks(path) or bool(self.cousins(path))

    def _may_have_own_marks(self, path: bytes, seen: frozenset[bytes] = frozenset()) -> bool:
        if self._row(path) or (path in self.files and self.files[path].has_marks):
            return True
        for version in self._since(path):
            if self._credit(version, self.means_of(version)) or self.donors.fork(version.change):
                return True
            edit = self.history.edit_of(version)
            source = version.old_path or (edit.partner.path if edit and edit.partner else None)
            if source and source not in seen and self._may_have_own_marks(source, seen | {path}):
                return True
        return False

    def start(self, path: bytes) -> tuple[TrackedFile, list[Version]]:
        self._commits_seen[path] = 0
        if (row := self._row(path)) is None:
            file, versions = super().start(path)
            if len(versions) >= _LONG_HISTORY:
                self._worth_storing.add(path)
            return file, versions
        versions, contents = self._since(path), self.history.contents
        if isinstance(row, OlderRow):
            file = converted(path, row, contents)
        else:
            file = storing.loaded(path, row, contents)
        then = as_file(self.store.tree(Point(LOCAL, self.position)).get(path))
        if bytes_of(then) == bytes_of(file.entry) and not (versions or self._commits.all):
            self._unchanged.add(path)
        # The file may have changed unseen, through another of its hard links.
        file.take(then, Writer(NOBODY, Means.HAND))
        self._worth_storing.add(path)
        return file, versions

    def writer(self, version: Version) -> Writer:
        writer, run = super().writer(version), self.commands.run_of(version.change)
        if run is None or not is_agent(run):
            return writer
        turn = self.turns.of_run(run.id) if version.change > self.position else None
        key = f"{run.actor} {run.session} {turn.id if turn else ''}"
        return writer._replace(credit=self._credit(version, writer.means), turn=key)

    def _credit(self, version: Version, means: Means) -> Credits:
        """Set if the version is an agent's own edit of a file that is somebody's work."""
        row = self.commands.row(version.change)
        if row is None or row.id <= self.position or means is not Means.HAND:
            return ()
        run = self.commands.run(row.run)
        if not (is_agent(run) and self._is_work(version, row.path_class, run)):
            return ()
        turn = self.turns.of_run(run.id)
        return (Credit(row.id, replace(run, command=""), turn.id if turn else None),)

    def _is_work(self, version: Version, path_class: PathClass, run: Run) -> bool:
        """Git-ignored files count if they are text that matters, and git's hooks always do."""
        path = version.path
        is_hook = path_class is PathClass.REPOSITORY and HOOK.search(path)
        if path_class is PathClass.NORMAL or is_hook:
            return True
        if version.old_path:
            before = self.store.tree(Point(LOCAL, version.change - 1))
            if self._significance.class_in(before, version.old_path) is PathClass.NORMAL:
                return True
        if path_class is not PathClass.QUIET or OUTPUT.search(path) or is_temporary(path):
            return False
        entry = version.entry or self.store.tree(Point(LOCAL, version.change - 1)).get(path)
        return path in self._mattering(run.id) and self.history.contents.text(entry) is not None

    def _paths_that_matter(self, run: int) -> set[bytes]:
        found = self._significance.of_command(self.commands.run(run), self.commands.edits(run))
        return {path for change in found for path in (change.path, change.old_path) if path}

    def before(self, path: bytes, change: int) -> None:
        """What a person commits is kept."""
        for at, cousin in self._active.due(path, change) if self.files[path].has_marks else ():
            self.file(cousin, at)
        file, commits = self.files[path], self._commits.all
        start, end = self._commits_seen[path], bisect_left(commits, change, key=lambda c: c.change)
        self._commits_seen[path] = max(start, end)
        for commit in commits[start:end] if file.has_marks else ():
            if sides := self._commits.versions(commit, path):
                with self.keeping(file, commit.change):
                    keep_committed(file, *sides)

    def like(self, store: Store, until: Point, root: str) -> Tracker:
        return Unreviewed(store, root)

    def takes_donors(self, version: Version, writer: Writer) -> bool:
        """A new fork or worktree starts with nothing to review. That stays where it was written."""
        run = self.commands.run_of(version.change)
        if version.change <= self.position or writer.credit or run is None:
            return False
        if self.donors.is_merge(run.id):
            return True
        family = self.donors.families.of(version.path)
        began = family and self.donors.families.checkouts.began(family.top, version.change)
        return family is not None and self.commands.run_of(began or 0) != run

    def cousins(self, path: bytes, version: Version | None = None) -> list[Copy]:
        """Only those that may have marks."""
        every = [
            *(Copy(self, each) for each in self._active.of(path)),
            *self.donors.elsewhere(path),
        ]
        return [
            copy
            for copy in every
            if isinstance(copy.tracker, Unreviewed) and copy.tracker._may_have_own_marks(copy.path)
        ]

    def donor(
        self, version: Version, text: Lines, file: TrackedFile, sources: list[Source]
    ) -> Donor:
        return adopt_marks(version, text, file, sources)

    @contextmanager
    def keeping(self, file: TrackedFile, change: int) -> Iterator[None]:
        """Lines that are kept within this are kept in every checkout that has them."""
        cousins = [
            self.file(each.path, change) for each in self.cousins(file.path) if not each.place
        ]
        before = marks_of(file) if cousins else set()
        yield
        self.changed(file)
        for cousin in cousins:
            keep_alike(cousin, before - marks_of(file))
            self.changed(cousin)

    def to_store(self) -> tuple[tuple[int, int], int, list[tuple[bytes, StoredFile | None]]]:
        """The arguments of `reviews.write`. Call `open_files` for all paths first."""
        found: dict[bytes, StoredFile | None] = {}
        for path in reviews.open_paths(self.store, ()) if self._commits.all else ():
            self.now(path)
        while paths := self.files.keys() - found.keys() - self._unchanged:
            for path in paths:
                file = self.now(path)
                is_stored = file.has_marks or path in self._worth_storing
                found[path] = storing.stored(file, is_open=file.is_open) if is_stored else None
        return self.stamp, self.head, list(found.items())

    def changed(self, file: TrackedFile) -> None:
        """Say that a file's marks were changed, so that its row is written again."""
        self._unchanged.discard(file.path)
