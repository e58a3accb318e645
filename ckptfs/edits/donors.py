"""The other copies of a file from which a version has its lines: in a fork, or in a worktree."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from ckptfs.edits.formatting import has_word
from ckptfs.edits.line import Line, Means, Writer
from ckptfs.edits.marking import present_in
from ckptfs.edits.tracked_file import TrackedFile, as_file, bytes_of
from ckptfs.edits.worktrees import TYPED_BY_CHANCE, WRITTEN_BY_CHANCE, Families, Likeness
from ckptfs.errors import CkptfsError
from ckptfs.git.checkouts import Checkouts
from ckptfs.lines import Lines
from ckptfs.model import Entry, Point, Version, is_under
from ckptfs.protocol import client
from ckptfs.store import forks, location, refs, versions
from ckptfs.store.location import Location
from ckptfs.store.reviews import NOT_AGENTS
from ckptfs.store.store import Store
from ckptfs.store.tree import NEVER

if TYPE_CHECKING:
    from ckptfs.edits.tracking import Tracker

_PATIENCE = 10.0


class Copy(NamedTuple):
    """A path, and the tracker of the workspace that has it."""

    tracker: Tracker
    path: bytes
    place: Location | None = None
    """This is None for the asking tracker's own workspace."""


class Source(NamedTuple):
    copy: Copy
    file: TrackedFile
    is_exact: bool
    """Whether it has had the very version that is asked about."""


class Donors:
    """Finds the sources for one tracker, and opens the other workspaces that hold some of them."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._store, self._commands = tracker.store, tracker.commands
        self.families = Families(Checkouts(tracker.store, tracker.root))
        self._likeness = Likeness()
        self._fork_of = cache(self._find_fork)
        self._workspace_around = cache(self._find_workspace)
        self._opened: dict[str, Tracker] = {}
        self.own_versions = cache(self._find_own_versions)

    def sources(self, version: Version, file: TrackedFile, writer: Writer) -> list[Source]:
        """The likeliest comes first."""
        if found := self.fork(version.change):
            place, other = found
            for name in (version.path, *sorted(file.names)):
                theirs = other.file(name, other.history.until.change)
                if theirs.is_text or (name == version.path and theirs.has_marks):
                    is_exact = bytes_of(theirs.entry) == bytes_of(version.entry)
                    return [Source(Copy(other, name, place), theirs, is_exact)]
            return []
        return self._in_worktrees(version, file, writer)

    def _in_worktrees(self, version: Version, file: TrackedFile, writer: Writer) -> list[Source]:
        new, run = as_file(version.entry), writer.author.run
        if writer.means not in (Means.HAND, Means.GIT) or not self.families.of(version.path):
            return []
        is_known = new and new.content in file.text.versions.bits
        if (is_known and bytes_of(new) != bytes_of(file.entry)) or self._ends_checkout(version):
            return []
        names = dict.fromkeys([version.path, *sorted(file.names)])
        copies = [copy for name in names for copy in self._tracker.cousins(name, version)]
        known = {
            copy: (copy.tracker.history.contents, self._entries(copy, version)) for copy in copies
        }
        by_chance = None
        if writer.means is Means.HAND:
            by_chance = TYPED_BY_CHANCE if run and run.actor in NOT_AGENTS else WRITTEN_BY_CHANCE
        found = known and self._likeness.sources(
            file.contents, file.entry, new, known, by_chance=by_chance
        )
        return [Source(copy, self._file(copy, version), m.is_exact) for copy, m in found or ()]

    def _file(self, copy: Copy, version: Version) -> TrackedFile:
        until = copy.tracker.history.until.change if copy.place else version.change - 1
        return copy.tracker.file(copy.path, until)

    def _entries(self, copy: Copy, version: Version) -> list[Entry | None]:
        """What a cousin had held before a version was made."""
        until = version.change - 1
        if copy.place and (row := self._commands.row(version.change)):
            until = refs.newest_by(copy.tracker.store, row.time_ns)
        own = copy.tracker.donors.own_versions(copy.path)
        return [as_file(each.entry) for each in own if each.change <= until]

    def _find_own_versions(self, path: bytes) -> list[Version]:
        found = versions.under_name(self._store, path, self._commands.until)
        return [version for version in found if not self._ends_checkout(version)]

    def _ends_checkout(self, version: Version) -> bool:
        """Whether a file only went with its checkout, which says nothing about the file."""
        if version.entry:
            return False
        checkouts = self.families.checkouts
        run = self._commands.run_of(version.change)
        first, last = self._commands.journal.ends_of_run(run.id) if run else (0, NEVER - 1)
        return not checkouts.is_top(checkouts.of(version.path, first - 1, last), last)

    def elsewhere(self, path: bytes) -> Iterator[Copy]:
        """The cousins in worktrees that are workspaces of their own, or lie in one."""
        family = self.families.of(path)
        for top in filter(os.path.isabs, family.tops) if family else ():
            if family and (place := self._workspace_around(top)):
                inside = os.path.relpath(
                    os.path.join(top, family.name(path)), os.fsencode(place.root)
                )
                yield Copy(self._opened[place.store], inside, place)

    @cached_property
    def _known(self) -> list[Location]:
        return [place for place in location.known() if place.store != self._store.directory]

    def _find_workspace(self, top: bytes) -> Location | None:
        around = (place for place in self._known if is_under(top, os.fsencode(place.root)))
        place = max(around, key=lambda place: (len(place.root), place.mounted), default=None)
        if place and place.store not in self._opened:
            with suppress(CkptfsError, OSError):  # Its recorder may not have the last edits yet.
                client.request(place, "sync", timeout=_PATIENCE)
            with suppress(CkptfsError):
                self._opened[place.store] = self._open(Store(place.store), None, place)
        return place if place and place.store in self._opened else None

    def _open(self, other: Store, ref: str | None, place: Location) -> Tracker:
        self._store.until_snapshot_ends.enter_context(other)
        self._store.until_snapshot_ends.enter_context(other.snapshot())
        until: Point = refs.resolve(other, ref).point if ref else other.journal.head
        return self._tracker.like(other, until, place.root)

    def is_merge(self, run: int) -> bool:
        plan = self._commands.plan(run)
        return plan is not None and plan.details.get("action") == "merge"

    def fork(self, change: int) -> tuple[Location, Tracker] | None:
        """The fork that a change merged, or the workspace from which this fork has it."""
        run = self._commands.run_of(change)
        if run and self.is_merge(run.id):
            return self._fork_of(self._commands.journal.ends_of_run(run.id)[1])
        return self._fork_of(0) if change <= self._forked_at else None

    @cached_property
    def _forked_at(self) -> int:
        origin = forks.origin(self._store)
        base = self._store.checkpoints.get(origin.base) if origin else None
        return base.change if base else 0

    def _find_fork(self, merged_at: int) -> tuple[Location, Tracker] | None:
        """With 0, this fork's origin."""
        origin = forks.origin(self._store)
        for place in self._known:
            with suppress(CkptfsError):
                other = Store(place.store)
                fork = forks.origin(other)
                points = [origin.ref] if origin and other.uuid == origin.store else []
                if merged_at:
                    is_ours = fork is not None and fork.store == self._store.uuid
                    merges = fork.merges if fork and is_ours else []
                    points = [str(m.checkpoint) for m in merges if m.before < merged_at <= m.after]
                for ref in points:
                    return place, self._open(other, ref, place)
                other.close()
        return None


def donated(
    sources: list[Source], text: Lines, adopt: Callable[[Source, Line], Line]
) -> dict[int, Line]:
    """By index, the line that each of a text's lines is in the first source that has had it."""
    found: dict[int, Line] = {}
    for source in sources:
        theirs = source.file.text
        for known in [theirs.lines, theirs.weave] if theirs.has_marks else [theirs.lines]:
            found = {n: adopt(source, t) for n, t in present_in(known, text).items()} | found
        absent = {each.line.text.strip(): each.line for each in theirs.absent.oldest_first()}
        for index, line in enumerate(text) if absent else ():
            if index not in found and has_word(line) and line.strip() in absent:
                found[index] = adopt(source, absent[line.strip()])
    return found
