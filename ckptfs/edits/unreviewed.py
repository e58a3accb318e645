"""Agents' edits that are still to review: the stored rows, brought up to date file by file."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache, partial

from msgspec.structs import replace

from ckptfs.edits import renames, storing
from ckptfs.edits.commits import Commits
from ckptfs.edits.committed import keep_committed
from ckptfs.edits.file_history import FileHistory
from ckptfs.edits.formatting import key_of
from ckptfs.edits.line import Line, Means, Writer
from ckptfs.edits.marking import Donor
from ckptfs.edits.older_rows import converted
from ckptfs.edits.significance import HOOK, OUTPUT, Significance
from ckptfs.edits.text import NOBODY
from ckptfs.edits.tracked_file import TrackedFile, bytes_of
from ckptfs.edits.tracking import Tracker, as_file
from ckptfs.model import LOCAL, PathClass, Point, Run, Version
from ckptfs.recorder.triggers import is_temporary
from ckptfs.store import reviews
from ckptfs.store.older_reviews import OlderRow
from ckptfs.store.reviews import Credit, Credits, Replaced, StoredFile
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
    ) -> None:
        """With `earlier`, it starts from that change and those rows, and not the stored ones."""
        super().__init__(FileHistory(store, until), root)
        self.stamp = reviews.stamp(store)
        self.position = earlier[0] if earlier else reviews.position(store)
        self.head = self.history.until.change
        self.turns = Turns(store)
        self._significance = Significance(self.commands, root)
        self._commits = Commits(self.commands, root, self.position)
        self._commits_seen: dict[bytes, int] = {}
        self._row = earlier[1].get if earlier else cache(partial(reviews.get, store))
        self._since = cache(lambda path: self.history.since(path, self.position))
        self._mattering = cache(self._paths_that_matter)
        self._worth_storing: set[bytes] = set()
        self._unchanged: set[bytes] = set()

    def open_files(
        self, within: Sequence[bytes] = (), wanted: Callable[[bytes], bool] = lambda path: True
    ) -> list[TrackedFile]:
        """The files with anything to review, by path; or those that are or were `within` these."""
        within = [] if b"" in within else within
        stored = filter(wanted, reviews.open_paths(self.store, within))
        waiting = [*stored, *self._changed_paths(within)]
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

    def now(self, path: bytes) -> TrackedFile:
        return self.file(path, self.head)

    def _changed_paths(self, within: Sequence[bytes]) -> set[bytes]:
        """A person's change matters only to a file that has a row, or when it is asked about."""
        store, found = self.store, set(within)
        has_rows = reviews.has_rows(store)
        may_write = cache(lambda run: is_agent(self.commands.run(run)) or self.is_merge(run))
        for row in reviews.changes(store, self.position, self.head, within):
            names = [name for name in (row.path, row.old_path) if name]
            is_asked = bool(within) or may_write(row.run)
            if not row.is_dir:
                found.update(name for name in names if is_asked or (has_rows and self._row(name)))
            elif row.old_path:
                tree = store.tree(Point(LOCAL, row.id))
                below = [path[len(row.path) :] for path, _ in tree.walk(row.path)]
                paths = [name + rest for name in names for rest in below]
                found.update(path for path in paths if is_asked or self._row(path))
        return found

    def _may_have_marks(self, path: bytes, seen: frozenset[bytes] = frozenset()) -> bool:
        """Spares going through the history of a file that agents have at most moved with git."""
        if path in self.files or self._row(path):
            return True
        for version in self._since(path):
            if self._credit(version, self.means_of(version)) or self.other_workspace(
                version.change
            ):
                return True
            edit = self.history.edit_of(version)
            source = version.old_path or (edit.partner.path if edit and edit.partner else None)
            if source and source not in seen and self._may_have_marks(source, seen | {path}):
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
        file, commits = self.files[path], self._commits.all
        start, end = self._commits_seen[path], bisect_left(commits, change, key=lambda c: c.change)
        self._commits_seen[path] = max(start, end)
        for commit in commits[start:end] if file.has_marks else ():
            if sides := self._commits.versions(commit, path):
                keep_committed(file, *sides)

    def like(self, store: Store, until: Point, root: str) -> Tracker:
        return Unreviewed(store, root)

    def from_other_workspace(self, version: Version, file: TrackedFile) -> Donor | None:
        is_merge = version.change > self.position and self.commands.run_of(version.change)
        found = self.other_workspace(version.change) if is_merge else None
        if not (found and isinstance(fork := found[1], Unreviewed)):
            return None

        @cache
        def here(credits: Credits) -> Credits:
            """A fork's turns have no number in this workspace, so their prompts come along."""
            turns = (fork.turns.get(each.turn) if each.turn else None for each in credits)
            prompts = (turn.prompt if turn else "" for turn in turns)
            return tuple(
                Credit(version.change, each.run, None, each.prompt or prompt)
                for each, prompt in zip(credits, prompts, strict=True)
            )

        theirs = fork.now(version.path)
        if (whole := theirs.replaced) and bytes_of(theirs.entry) == bytes_of(version.entry):
            file.replacements[bytes_of(version.entry)] = Replaced(file.entry, here(whole.by))
        if (moved := theirs.moved) and moved.was == version.old_path:
            file.moves = replace(moved, by=here(moved.by))
        if (mode := theirs.mode) and file.entry and file.entry.mode == mode.was:
            file.modes = replace(mode, by=here(mode.by))
        if not theirs.is_text:
            return None
        removed = {key_of(line.text): here(h.by) for h in theirs.hunks() for line in h.old}
        return Donor([Line(t.text, NOBODY, by=here(t.by)) for t in theirs.text.lines], removed)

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
