"""What a file would be had some edits not been made, and all later ones had."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import dropwhile, pairwise
from typing import NamedTuple

from ckptfs import lines
from ckptfs.edits import hunks, storing
from ckptfs.edits.commands import Commands
from ckptfs.edits.git_moves import GitMoves
from ckptfs.edits.line import Author, Means, Writer
from ckptfs.edits.lineage import File, Passage
from ckptfs.edits.text import NOBODY
from ckptfs.edits.tracked_file import TrackedFile, bytes_of
from ckptfs.model import LOCAL, Entry, Point, Run, join, same
from ckptfs.store import versions
from ckptfs.store.contents import Contents
from ckptfs.store.reviews import Credit
from ckptfs.store.tree import Tree

_LABEL = b"undone"
_EARLIER_VERSIONS = 20
_ANY_RUN = Run(0, "")


class Merged(NamedTuple):
    """What a file is to become."""

    entry: Entry | None
    """After a conflict: the text with markers, or else the file as it is."""
    conflict: str = ""
    has_markers: bool = False
    unmarked: Entry | None = None
    """With markers: the text that leaves the lines in conflict as they are."""


class Reversal:
    def __init__(self, commands: Commands, root: str, now: Tree, contents: Contents) -> None:
        self._commands = commands
        self._git = GitMoves(commands, root)
        self._now = now
        self._contents = contents

    def state(self, change: int, path: bytes | None) -> Entry | None:
        return self._commands.store.tree(Point(LOCAL, change)).get(path) if path else None

    def outcome(self, passages: list[Passage], current: Entry | None) -> Merged:
        passages = list(dropwhile(lambda passage: not passage.is_reversed, passages))
        first, last = passages[0], passages[-1]
        start = self.state(first.since, first.path_before)
        is_alone = all(passage.is_reversed for passage in passages)
        if is_alone and same(self.state(last.edit.change, last.path_after), current):
            return Merged(start)
        file = TrackedFile(last.edit.path, self._contents, finds_clashes=True)
        unseen = Writer(NOBODY, Means.HAND)
        for entry in [*self._just_before(first), start]:
            file.take(entry, unseen)
        for passage in self._with_moves_joined(passages):
            if passage.is_reversed:  # The file may have changed under another of its hard links.
                file.take(self.state(passage.since, passage.path_before), unseen)
            file.take(self.state(passage.edit.change, passage.path_after), self._writer(passage))
        file.take(current, unseen)
        return _without_tracked_edits(file)

    def _with_moves_joined(self, passages: list[Passage]) -> list[Passage]:
        """Reversed moves by git in a row are one, as a rebase only passes through its versions."""
        found = passages[:1]
        for last, passage in pairwise(passages):
            if self._is_reversed_move(last) and self._is_reversed_move(passage):
                reached = self.state(last.edit.change, last.path_after)
                if same(reached, self.state(passage.since, passage.path_before)):
                    first = found.pop()
                    passage = passage._replace(since=first.since, path_before=first.path_before)
            found.append(passage)
        return found

    def _is_reversed_move(self, passage: Passage) -> bool:
        return passage.is_reversed and self._writer(passage).means is Means.GIT

    def brought_back_by_git(self, files: Iterable[File]) -> dict[bytes, bytes]:
        """For files that a reversed edit deleted, the other names under which they are back."""
        deleted = {}
        for file in files:
            last = next(each for each in reversed(file.passages) if each.is_reversed)
            is_gone = not (file.exists or file.is_dir or last.path_after)
            if is_gone and (path := file.path()):
                deleted[path] = partial(self.state, last.since, last.path_before), last.edit.change
        return self._git.brought_back(deleted)

    def _writer(self, passage: Passage) -> Writer:
        edit = passage.edit
        credit = (Credit(edit.change, _ANY_RUN, None),) if passage.is_reversed else ()
        author = Author(edit.change, edit.path) if credit else NOBODY
        return Writer(author, self._git.means_of(edit.row.run, edit), credit)

    def _just_before(self, first: Passage) -> list[Entry | None]:
        """Earlier versions, whose lines a reversed edit may have only brought back."""
        if first.path_before is None:
            return []
        until = Point(LOCAL, first.since)
        found = versions.under_name(self._commands.store, first.path_before, until)
        return [version.entry for version in found[-_EARLIER_VERSIONS:]]

    def carried(
        self, folder: File | None, node: int, source: bytes, target: bytes
    ) -> Iterator[tuple[bytes, bytes, Merged]]:
        """What goes along with a folder: all in it that has no fate of its own."""
        for name, entry in self._now.children(node):
            child = folder.child(name) if folder else None
            if child is None or not child.is_affected:
                paths = join(source, name), join(target, name)
                yield *paths, Merged(entry)
                if entry.is_dir:
                    yield from self.carried(child, entry.node, *paths)


def _without_tracked_edits(file: TrackedFile) -> Merged:
    replaced = file.replaced
    if replaced and replaced.is_clash:
        if replaced.was is None:
            return Merged(file.entry, "would be removed, but others have changed it since")
        if file.is_text and file.contents.text(replaced.was) is not None:
            return Merged(file.entry, "would come back, but others have written it anew")
        return Merged(file.entry, why_not_merged([*filter(None, (replaced.was, file.entry))]))
    entry = replaced.was if replaced else file.entry
    if entry is None:
        return Merged(None)
    for line in file.text.weave:
        if line.is_clash and line.by and line.is_missed and line.author == NOBODY:
            # Another wrote it in a tracked line's place, and a tracked edit then took it out.
            line.by, line.is_clash = (), False
    found = file.hunks()
    if replaced and bytes_of(entry) != bytes_of(file.text_entry):
        entry = without_marks(file, entry) or entry
    if file.mode:
        entry = entry._replace(mode=file.mode.was)
    unmarked = file.without([hunk for hunk in found if not hunk.is_clash], entry)
    if not any(hunk.is_clash for hunk in found):
        return Merged(unmarked)
    text, edits = file.text.text, []
    for hunk, edit in zip(found, file.text.undoing(found), strict=True):
        new = lines.marked(hunk.new_text, edit.lines, _LABEL, text) if hunk.is_clash else edit.lines
        edits.append(edit._replace(lines=new))
    marked = file.contents.with_text(entry, hunks.with_edits(text, edits))
    return Merged(marked, lines.CONFLICT, has_markers=True, unmarked=unmarked)


def why_not_merged(sides: list[Entry]) -> str:
    """For versions of a file of which one is no text."""
    if any(entry.not_kept for entry in sides):
        return "changed on both sides, and not every version is kept"
    if not all(entry.is_file for entry in sides):
        return "changed on both sides, and not a regular file"
    if any(entry.size > lines.MAX_TEXT_BYTES for entry in sides):
        return "changed on both sides, and too large to merge"
    return "a binary file changed on both sides"


def without_marks(file: TrackedFile, entry: Entry | None) -> Entry | None:
    """An earlier version at the file's path, without the tracked edits that it had."""
    if entry is None or file.contents.text(entry) is None:
        return entry
    earlier = storing.copied(file)
    for version in (None, entry):
        earlier.take(version, Writer(NOBODY, Means.GIT))
    return earlier.without(earlier.text.hunks(), entry)
