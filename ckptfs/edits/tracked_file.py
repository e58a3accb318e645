"""What tracked edits have done to one file as a whole: its existence, bytes, mode and name."""

import stat

from msgspec.structs import replace

from ckptfs import lines
from ckptfs.edits import renames
from ckptfs.edits.formatting import has_word, key_of
from ckptfs.edits.hunks import TextHunk
from ckptfs.edits.line import Means, Writer, joined
from ckptfs.edits.marking import Donor
from ckptfs.edits.text import NOBODY, TrackedText
from ckptfs.model import Entry, NotKept
from ckptfs.store.contents import Contents
from ckptfs.store.reviews import Credits, Mode, Moved, Replaced

ABSENT = b""
_MOST_REMEMBERED = 32
_TELLING_LINES = 4
_HIDDEN = (NotKept.SKIPPED, NotKept.SPECIAL, NotKept.PURGED)


def as_file(entry: Entry | None) -> Entry | None:
    return None if entry is None or entry.is_dir or entry.not_kept in _HIDDEN else entry


def bytes_of(entry: Entry | None) -> bytes:
    """The same for two versions that differ at most in their mode."""
    if entry is None:
        return ABSENT
    kind = b"%o " % stat.S_IFMT(entry.mode)
    if entry.not_kept in ("", NotKept.SKIPPED, NotKept.SPECIAL):
        return kind + (entry.content or b"")
    return kind + f"{entry.not_kept} {entry.size} {entry.mtime_ns}".encode()


def _moved_on(last: Moved | None, source: bytes, target: bytes, credit: Credits) -> Moved | None:
    """A file that goes back to a name is marked as it was under that name."""
    was, earlier = last.was if last else source, last
    while earlier and earlier.now != target:
        earlier = earlier.earlier
    if earlier or was == target:
        return earlier
    return Moved(was, joined(last.by if last else (), credit), target, last)


class TrackedFile:
    """Each mark names the state that it is about, and so holds again when that state returns."""

    def __init__(self, path: bytes, contents: Contents, *, finds_clashes: bool = False) -> None:
        self.path = path
        self.contents = contents
        self.entry: Entry | None = None
        self.text = TrackedText(finds_clashes=finds_clashes)
        self.text_entry: Entry | None = None
        """The last version that was text. `text` stays at it while the file is absent."""
        self.replacements: dict[bytes, Replaced] = {}
        """By `bytes_of` what was made: files added or deleted, and edits that have no lines."""
        self.moves: Moved | None = None
        self.displacement: tuple[bytes, Replaced] | None = None
        """A name that this file took, and the file that had it."""
        self.renamed_away: Entry | None = None
        """What git took to another name. The two marks above wait until the like of it is back."""
        self.modes: Mode | None = None
        self.means = Means.HAND
        """How the current version came about."""
        self.taken_by_git: tuple[str, list[bytes]] = ("", [])
        """The last turn to change the file, and `bytes_of` the versions that its git replaced."""
        self.names = {path}
        self.copy: bytes | None = None
        """The path of a copy that tracked edits added, before or after they deleted this file."""
        self.went_to: bytes | None = None
        """While the path is free because the file was renamed, its new path."""

    @property
    def is_text(self) -> bool:
        return self.entry is not None and bytes_of(self.entry) == bytes_of(self.text_entry)

    @property
    def replaced(self) -> Replaced | None:
        return self.replacements.get(bytes_of(self.entry))

    @property
    def moved(self) -> Moved | None:
        is_here = self.moves and self.moves.now == self.path and not self.renamed_away
        return self.moves if is_here and (self.entry or self.replaced) else None

    @property
    def displaced(self) -> Replaced | None:
        path, lost = self.displacement or (None, None)
        is_back = self.renamed_away or (lost and bytes_of(lost.was) == bytes_of(self.entry))
        return lost if path == self.path and (self.entry or self.replaced) and not is_back else None

    @property
    def mode(self) -> Mode | None:
        entry = self.replaced.was if self.replaced else self.entry
        return self.modes if self.modes and entry and self.modes.now == entry.mode else None

    @property
    def has_marks(self) -> bool:
        return self.text.has_marks or any(
            (self.replacements, self.moves, self.displacement, self.modes)
        )

    @property
    def is_open(self) -> bool:
        """Whether any tracked edit is in force."""
        return bool(self.replaced or self.moved or self.displaced or self.mode or self.hunks())

    def hunks(self) -> list[TextHunk]:
        """Those of the current version; or, if it replaced a text as a whole, of that text."""
        entry = self.replaced.was if self.replaced else self.entry
        return self.text.hunks() if entry and bytes_of(entry) == bytes_of(self.text_entry) else []

    def take(self, new: Entry | None, writer: Writer, donor: Donor | None = None) -> None:
        """Go on to the next version."""
        if bytes_of(self.entry) != bytes_of(new):
            writer = self._as_move_if_put_back(new, writer)
        if writer.credit and new:
            self._take_mode(new, writer.credit)
        if bytes_of(self.entry) != bytes_of(new):
            lost, replaced = self.displaced, self.replaced
            is_named = writer.means is Means.GIT and (self.moved or lost) and new
            if is_named and self.entry and not renames.is_similar(self.contents, self.entry, new):
                self.renamed_away = self.entry
            self._take_bytes(new, writer, donor)
            self._follow_displaced(lost if self.entry else replaced, new, writer)
            self.means = writer.means
        if renames.is_similar(self.contents, self.renamed_away, new):
            self.renamed_away = None
        self.entry = new
        self.went_to = None if new else self.went_to

    def _as_move_if_put_back(self, new: Entry | None, writer: Writer) -> Writer:
        """An agent that puts back a version which git replaced in its turn has only moved it."""
        turn, taken = self.taken_by_git
        taken = taken if turn == writer.turn else []
        if bytes_of(new) in taken:
            taken = taken[: taken.index(bytes_of(new))]
            writer = writer._replace(credit=(), means=Means.GIT) if writer.credit else writer
        elif writer.means is Means.GIT and writer.turn and self.entry:
            taken = [*taken, bytes_of(self.entry)][-_MOST_REMEMBERED:]
        self.taken_by_git = writer.turn, taken
        return writer

    def _follow_displaced(self, lost: Replaced | None, new: Entry | None, writer: Writer) -> None:
        """The loss of the file that had this name shows as a deletion while the name is free."""
        if not lost or writer.credit or writer.means is Means.GIT:
            return
        if new is None:
            self.replacements[ABSENT] = lost
            self.moves = self.displacement = None
        elif self.entry is None and self.means is writer.means is Means.UNDO:
            is_back = renames.is_similar(self.contents, lost.was, new)
            self.displacement = None if is_back else (self.path, lost)

    def _take_mode(self, new: Entry, credit: Credits) -> None:
        """The mode of a file that is replaced as a whole goes back with it."""
        was = self.entry
        if replaced := self.replaced:
            was = None if self.entry else replaced.was
        if was and was.mode != new.mode and stat.S_IFMT(was.mode) == stat.S_IFMT(new.mode):
            first = self.mode or Mode(was.mode, (), new.mode)
            changed = Mode(first.was, joined(first.by, credit), new.mode)
            self.modes = changed if first.was != new.mode else None

    def _take_bytes(self, new: Entry | None, writer: Writer, donor: Donor | None) -> None:
        old, before = self.entry, self.replaced
        was = before.was if before else old
        if before and new and not old and writer.means is Means.UNDO and not writer.credit:
            self._return_to(was)
        last_text = self.text_entry
        data, is_text_edit = self.contents.text(new), self.is_text
        follows = is_text_edit or renames.is_similar(self.contents, last_text, new)
        was_lent = self.means is Means.GIT and not self.text.finds_clashes
        if old is None and before is None and was_lent and follows:
            was = last_text  # The file is back from where git had put it.
        has_lines = data is not None and was is not None and bytes_of(was) == bytes_of(last_text)
        if has_lines and writer.credit:  # A change of encoding shows in no line.
            has_lines = self._encoding(was) == self._encoding(new)
        if data is not None and new:
            self._take_text(new, data, writer, donor, follows=follows or has_lines)
        if before and writer.means is Means.UNDO:
            self.replacements[bytes_of(old)] = replace(before, is_undone=True)
        key = bytes_of(new)
        if writer.credit:
            self.replacements.pop(key, None)
            if has_lines and old is None and (created := self.replacements.get(bytes_of(was))):
                self._note(key, created)
            elif not has_lines and bytes_of(was) != key:
                earlier = before or Replaced(was, ())
                self._note(key, replace(earlier, by=joined(earlier.by, writer.credit)))
                if data is not None and not is_text_edit:
                    self.text.mark_all(writer.credit)
        elif known := self.replacements.get(key):
            if writer.means is Means.HAND and (known.is_undone or not new):
                del self.replacements[key]
            elif known.is_undone and known.was:  # It was undone together with earlier hunks.
                self._note(key, replace(known, was=old or known.was))
        elif before and new and bytes_of(was) != key:
            if is_text_edit and data and all(t.by and not t.is_clash for t in self.text.lines):
                self._note(key, before)  # It was only reformatted, or shortened.
            elif self.text.finds_clashes:
                self._note(key, replace(before, is_clash=True))
        elif self.text.finds_clashes and new and data is None and is_text_edit and self.hunks():
            self._note(key, Replaced(old, (), is_clash=True))

    def _take_text(
        self, new: Entry, data: bytes, writer: Writer, donor: Donor | None, *, follows: bool
    ) -> None:
        if new.content:
            if not follows or self._is_another_file(data, writer):
                self.text.set_aside()
            self.text.take(self.path, lines.split(data), new.content, writer, donor)
            self.text_entry = new

    def _return_to(self, was: Entry | None) -> None:
        """An undo starts from the text that was replaced, whatever git has had here since."""
        is_elsewhere = bytes_of(was) != bytes_of(self.text_entry)
        if was and is_elsewhere and (data := self.contents.text(was)) is not None:
            follows = renames.is_similar(self.contents, self.text_entry, was)
            self._take_text(was, data, Writer(NOBODY, Means.GIT), None, follows=follows)

    def _is_another_file(self, data: bytes, writer: Writer) -> bool:
        """Whether git has put a file with no line in common in place of one that has marks."""
        if writer.credit or writer.means is not Means.GIT or not self.text.has_marks:
            return False
        own = set(filter(has_word, map(key_of, self.text.text)))
        return len(own) >= _TELLING_LINES and own.isdisjoint(map(key_of, lines.split(data)))

    def _encoding(self, entry: Entry | None) -> bytes:
        start = self.contents.start(entry, 2)
        return start if lines.is_utf16(start) else b""

    def _note(self, key: bytes, replaced: Replaced) -> None:
        self.replacements[key] = replace(replaced, is_undone=False)
        if len(self.replacements) > _MOST_REMEMBERED:
            del self.replacements[next(iter(self.replacements))]

    def leave(self, means: Means, new_path: bytes | None = None) -> None:
        """The file has gone to another name, which is no deletion."""
        lost = self.displaced
        self.replacements.pop(ABSENT, None)
        if means is Means.GIT and (lost or self.moved):
            self.renamed_away = self.entry
        elif not self.renamed_away:
            self.moves = self.displacement = None
        if means is not Means.GIT and lost:
            self.replacements[ABSENT] = lost
        self.entry, self.means, self.went_to = None, means, new_path

    def trades_places_with(self, other: "TrackedFile") -> bool:
        """Taking back a deletion and a similar addition looks like a rename, but joins no files."""
        if self.entry is None and self.replaced and other.replaced and other.replaced.was is None:
            self.copy = other.path
        return self.copy == other.path or other.copy == self.path

    def rename(self, other: "TrackedFile", writer: Writer) -> None:
        """This file takes the name of `other`, and remembers the lines that that one had."""
        credit, earlier, lost = writer.credit, self.moved, other.replaced
        if self.renamed_away:
            self.moves = self.displacement = self.renamed_away = None
        if other.renamed_away and not (credit or (self.moves and self.moves.now == other.path)):
            self.moves, self.displacement = other.moves, other.displacement
            self.renamed_away = other.renamed_away
        if credit:
            self.moves = _moved_on(earlier, self.path, other.path, credit)
            lost = lost or Replaced(other.entry, credit)
        if lost and lost.was and (credit or other.entry is None):
            self.displacement = other.path, lost
        elif writer.means is Means.HAND:
            self.displacement = None
        self.text.remember(other.text)
        self.replacements = {k: v for k, v in other.replacements.items() if k} | self.replacements
        self.path, self.names = other.path, self.names | other.names

    def keep_whole(self) -> None:
        """Settle all that is in force, and each earlier state that only led here."""
        credits = set(self.credits())
        found = self.text.hunks() if self.is_text else self.hunks()
        self.text.keep(line for hunk in found for line in hunk.lines)
        self.replacements = {
            key: each
            for key, each in self.replacements.items()
            if key != bytes_of(self.entry) and (each.was or credits.isdisjoint(each.by))
        }
        self.moves = self.modes = None

    def without(self, chosen: list[TextHunk], entry: Entry) -> Entry:
        """A version of the text, which must be `text_entry` but for its mode, without hunks."""
        if not chosen:
            return entry
        return self.contents.with_text(entry, self.text.without(chosen))

    def credits(self) -> Credits:
        """Of every tracked edit that is in force."""
        marks = (self.replaced, self.moved, self.mode, *self.hunks())
        return joined(*(mark.by for mark in marks if mark))
