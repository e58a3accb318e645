"""Leading files through their versions: who made each one, by what means, and from which copy."""

from functools import cache
from os.path import isabs

from ckptfs.edits import storing
from ckptfs.edits.donors import Copy, Donors, Source, donated
from ckptfs.edits.file_history import FileHistory
from ckptfs.edits.files import DELETED, FileEdit
from ckptfs.edits.git_moves import GitMoves
from ckptfs.edits.line import Author, Line, Means, Writer
from ckptfs.edits.marking import Donor, present_in
from ckptfs.edits.renames import is_similar
from ckptfs.edits.text import NOBODY
from ckptfs.edits.tracked_file import ABSENT, TrackedFile, as_file
from ckptfs.lines import Lines, split
from ckptfs.model import LOCAL, Point, Version
from ckptfs.store.location import Location
from ckptfs.store.store import Store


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
        self.donors = Donors(self)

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
            draft = self._source(edit.partner.path, change)
            donor = Donor(present_in(draft.text.lines, self._text(version)))
        if self.history.until.line == LOCAL and not donor and self.takes_donors(version, writer):
            sources = self.donors.sources(version, file, writer)
            donor = self.donor(version, self._text(version), file, sources) if sources else None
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

    def _text(self, version: Version) -> Lines:
        return split(self.history.contents.text(version.entry) or b"")

    def takes_donors(self, version: Version, writer: Writer) -> bool:
        return version.entry is not None

    def cousins(self, path: bytes, version: Version) -> list[Copy]:
        """The files in other checkouts from which a version may have its lines."""
        family = self.donors.families.of(path)
        inside = (each for each in family.cousins(path) if not isabs(each)) if family else ()
        return [*(Copy(self, each) for each in inside), *self.donors.elsewhere(path)]

    def donor(
        self, version: Version, text: Lines, file: TrackedFile, sources: list[Source]
    ) -> Donor:
        @cache
        def here(place: Location | None, author: Author) -> Author:
            if author.run and not place and not author.elsewhere:
                return author
            elsewhere = author.elsewhere or ((place, author.change) if place else None)
            return Author(
                version.change, version.path, author.run, elsewhere if author.run else None
            )

        return Donor(
            donated(sources, text, lambda s, t: Line(t.text, here(s.copy.place, t.author)))
        )

    def like(self, store: Store, until: Point, root: str) -> "Tracker":
        """A tracker of the same kind for another workspace."""
        return Tracker(FileHistory(store, until), root)
