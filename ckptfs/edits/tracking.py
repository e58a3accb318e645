"""Leading files through their versions: who made each one, by what means, and from which copy."""

from contextlib import suppress
from functools import cache, cached_property

from ckptfs.edits import storing
from ckptfs.edits.file_history import FileHistory
from ckptfs.edits.files import DELETED, FileEdit
from ckptfs.edits.git_moves import GitMoves
from ckptfs.edits.line import Author, Line, Means, Writer
from ckptfs.edits.marking import Donor
from ckptfs.edits.renames import is_similar
from ckptfs.edits.text import NOBODY
from ckptfs.edits.tracked_file import ABSENT, TrackedFile
from ckptfs.errors import CkptfsError
from ckptfs.model import LOCAL, Entry, NotKept, Point, Version
from ckptfs.store import forks, location, refs
from ckptfs.store.location import Location
from ckptfs.store.store import Store

_HIDDEN = (NotKept.SKIPPED, NotKept.SPECIAL, NotKept.PURGED)


def as_file(entry: Entry | None) -> Entry | None:
    return None if entry is None or entry.is_dir or entry.not_kept in _HIDDEN else entry


class Tracker:
    """Tracks no edit, and so only learns each line's author. Use it within one snapshot.

    Each path has its own record, of all that was ever there. A rename copies it to the new path.
    Ask about one path only at later and later changes.
    """

    def __init__(self, history: FileHistory, root: str) -> None:
        self.history = history
        self.root = root
        self.store = history.store
        self.commands = history.commands
        self.git = GitMoves(self.commands, root)
        self.files: dict[bytes, TrackedFile] = {}
        self.arrivals: list[bytes] = []
        """The paths to which the files that were followed have been renamed."""
        self.versions_taken = 0
        self._versions: dict[bytes, list[Version]] = {}
        self._departed: dict[tuple[bytes, int], TrackedFile] = {}
        self._other_workspaces = cache(self._find_other_workspace)

    def file(self, path: bytes, until: int) -> TrackedFile:
        """The record of a path as of a change."""
        if path not in self.files:
            self.files[path], versions = self.start(path)
            self._versions[path] = versions[::-1]
        waiting = self._versions[path]
        while waiting and waiting[-1].change <= until:
            version = waiting.pop()
            self.before(path, version.change)
            self._take(version)
        self.before(path, until + 1)
        return self.files[path]

    def start(self, path: bytes) -> tuple[TrackedFile, list[Version]]:
        """The record to start from, and the versions that it has yet to take."""
        return TrackedFile(path, self.history.contents), self.history.since(path)

    def before(self, path: bytes, change: int) -> None:
        """Is called when a path's record has taken every version before a change."""

    def writer(self, version: Version) -> Writer:
        run, means = self.commands.run_of(version.change), self.means_of(version)
        return Writer(Author(version.change, version.path, None if means else run), means)

    def means_of(self, version: Version) -> Means:
        run = self.commands.run_of(version.change)
        return self.git.means_of(run.id, self.history.edit_of(version)) if run else Means.RESTORE

    def _take(self, version: Version) -> None:
        path, change = version.path, version.change
        file, writer = self.files[path], self.writer(version)
        edit = self.history.edit_of(version)
        self.versions_taken += 1
        if place := self.history.new_place(version):
            self._departed[path, place[1]] = storing.copied(file)
            self.arrivals.append(place[0])
            if writer.means is not Means.HAND and file.copy == place[0]:
                file.take(None, writer)
            else:
                file.leave(writer.means, place[0])
            if not version.entry:
                return
        elif edit and self._is_an_earlier_draft(edit):
            self._departed[path, change] = storing.copied(file)
        donor = None
        if version.old_path:
            arriving = self._source(version.old_path, change)
            if writer.means is Means.HAND or not file.trades_places_with(arriving):
                arriving.rename(file, writer)
                self.files[path] = file = arriving
        elif later := self._later_life(file, version):
            self.files[path] = file = later
        elif edit and edit.partner and self._is_an_earlier_draft(edit.partner):
            donor = Donor(self._source(edit.partner.path, change).text.lines)
        if self.history.until.line == LOCAL:
            donor = donor or self.from_other_workspace(version, file)
        file.take(as_file(version.entry), writer, donor)

    def _later_life(self, file: TrackedFile, version: Version) -> TrackedFile | None:
        """A file may turn up under an old name, with what was written under its later ones."""
        latest, seen = file, {file.path}
        while version.entry and latest.went_to and latest.went_to not in seen:
            seen.add(latest.went_to)
            latest = self.file(latest.went_to, version.change - 1)
        if latest is file or not is_similar(file.contents, latest.text_entry, version.entry):
            return None
        found = storing.copied(latest)
        found.leave(Means.RESTORE)
        found.replacements.pop(ABSENT, None)
        found.rename(file, Writer(NOBODY, file.means))
        found.means = file.means
        return found

    def _is_an_earlier_draft(self, draft: FileEdit) -> bool:
        """Whether an edit ends a draft that has lines from before its command."""
        if draft.kind is not DELETED or draft.partner is None:
            return False
        first = self.commands.journal.ends_of_run(draft.row.run)[0]
        return (
            self.store.tree(Point(self.history.until.line, first - 1)).get(draft.path) is not None
        )

    def _source(self, path: bytes, change: int) -> TrackedFile:
        """The file that left a path, as it was when it arrived at another."""
        current = self.file(path, change - 1)
        return self._departed.pop((path, change), None) or storing.copied(current)

    def from_other_workspace(self, version: Version, file: TrackedFile) -> Donor | None:
        """The file in the fork that was merged, or in the workspace that this one is a fork of."""
        if not (found := self.other_workspace(version.change)):
            return None
        place, other = found
        for name in (version.path, *sorted(file.names)):
            theirs = other.file(name, other.history.until.change)
            if theirs.is_text:
                return self.donor(theirs, place, other, version)
        return None

    def donor(
        self, theirs: TrackedFile, place: Location, other: "Tracker", version: Version
    ) -> Donor:
        here = cache(
            lambda author: author._replace(
                change=version.change,
                path=version.path,
                elsewhere=(author.elsewhere or (place, author.change)) if author.run else None,
            )
        )
        return Donor([Line(t.text, here(t.author)) for t in theirs.text.lines])

    def is_merge(self, run: int) -> bool:
        plan = self.commands.plan(run)
        return plan is not None and plan.details.get("action") == "merge"

    def other_workspace(self, change: int) -> "tuple[Location, Tracker] | None":
        run = self.commands.run_of(change)
        if run and self.is_merge(run.id):
            return self._other_workspaces(self.commands.journal.ends_of_run(run.id)[1])
        return self._other_workspaces(0) if change <= self._forked_at else None

    @cached_property
    def _forked_at(self) -> int:
        origin = forks.origin(self.store)
        base = self.store.checkpoints.get(origin.base) if origin else None
        return base.change if base else 0

    def _find_other_workspace(self, merged_at: int) -> "tuple[Location, Tracker] | None":
        """With 0, this fork's origin."""
        origin = forks.origin(self.store)
        for place in location.known():
            with suppress(CkptfsError):
                other = Store(place.store)
                fork = forks.origin(other)
                points = [origin.ref] if origin and other.uuid == origin.store else []
                if merged_at:
                    is_ours = fork is not None and fork.store == self.store.uuid
                    merges = fork.merges if fork and is_ours else []
                    points = [str(m.checkpoint) for m in merges if m.before < merged_at <= m.after]
                for ref in points:
                    self.store.until_snapshot_ends.enter_context(other)
                    self.store.until_snapshot_ends.enter_context(other.snapshot())
                    return place, self.like(other, refs.resolve(other, ref).point, place.root)
                other.close()
        return None

    def like(self, store: Store, until: Point, root: str) -> "Tracker":
        """A tracker of the same kind for another workspace."""
        return Tracker(FileHistory(store, until), root)
