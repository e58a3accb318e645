"""What a person commits is kept. What an agent committed before that stays to review."""

import stat
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from ckptfs import lines
from ckptfs.edits import renames
from ckptfs.edits.formatting import has_word, key_of
from ckptfs.edits.hunks import TextHunk
from ckptfs.edits.line import Line
from ckptfs.edits.tracked_file import TrackedFile, bytes_of
from ckptfs.edits.weave import replaced_by
from ckptfs.git.objects import CommittedFile
from ckptfs.lines import Lines, comparable, kept_lines
from ckptfs.model import Entry
from ckptfs.store.reviews import Credits


def keep_committed(
    file: TrackedFile, before: CommittedFile | None, after: CommittedFile | None
) -> None:
    """A commit has taken the file from one mode and text to another."""
    entry = file.entry
    if entry is None or after is None:
        if entry is None and after is None:
            file.keep_whole()
        return
    if (file.displaced or file.moved) and before and not _is_like(file, before):
        before = file.displacement = None  # Another file had the name.
    if before is None:
        file.moves = None
    if file.mode and (after.mode ^ entry.mode) & stat.S_IXUSR == 0:
        file.modes = None
    was, now = (lines.as_text(side.data) if side else b"" for side in (before, after))
    if not file.is_text or now is None:
        file.keep_whole()
        return
    if file.replaced and comparable(now) != comparable(b"".join(file.text.text)):
        if file.replaced.was is not None:
            return
        del file.replacements[bytes_of(entry)]
        committed = set(kept_lines(comparable(b"".join(file.text.text)), comparable(now)))
        file.text.keep(line for n, line in enumerate(file.text.lines) if n in committed)
    elif file.replaced:
        file.keep_whole()
    else:
        had, has = (_Holder(file.text.text, text or b"") for text in (was, now))
        for hunk in filter(has.holds, file.hunks()):
            file.text.keep(_newly_committed(hunk, had) if before else hunk.lines)


def _newly_committed(hunk: TextHunk, had: "_Holder") -> list[Line]:
    """Those lines of a committed hunk whose edit the version before did not have already."""
    is_old = had.holds(hunk)
    held = {line for line, is_held in had.lines_of(hunk) if is_held}
    earlier = {line.by for line in held if has_word(line.text)}
    staying: set[Line] = set()
    for line in held:
        statement = line.spelling.lines if line.spelling else [line]
        if is_old or (line.by and line.by in earlier):
            staying.update(statement)
    replaced = set(replaced_by(hunk.lines, set(hunk.new) - staying))
    removals: dict[Credits, list[Line]] = defaultdict(list)
    for line in hunk.lines:
        if line.is_missed and line not in replaced:
            removals[line.removed_by].append(line)
    for removed in removals.values():
        telling = [line for line in removed if has_word(line.text) and not line.by]
        if not any(map(had.has_text, telling)) and (telling or is_old or staying):
            staying.update(removed)
    return [line for line in hunk.lines if line not in staying]


def _is_like(file: TrackedFile, committed: CommittedFile) -> bool:
    data = committed.data
    entry = Entry(0, stat.S_IFREG, len(data), 0, file.contents.add(data))
    return renames.is_similar(file.contents, entry, file.entry)


class _Holder:
    """Another version of a text, which may have some of its hunks too."""

    def __init__(self, text: Lines, other: bytes) -> None:
        self._other = lines.split(comparable(other))
        places = kept_lines(comparable(other), comparable(b"".join(text)))
        self._places = [-1, *(place if place >= 0 else None for place in places), len(self._other)]

    def lines_of(self, hunk: TextHunk) -> Iterator[tuple[Line, bool]]:
        """A hunk's lines, each with whether this version has it."""
        places = self._places[hunk.start + 1 : hunk.end + 1]
        return ((line, place is not None) for line, place in zip(hunk.new, places, strict=True))

    def holds(self, hunk: TextHunk) -> bool:
        places = self._places
        if hunk.new:
            return None not in places[hunk.start + 1 : hunk.end + 1]
        above = next(p for n in range(hunk.start, -1, -1) if (p := places[n]) is not None)
        below = next(p for n in range(hunk.end + 1, len(places)) if (p := places[n]) is not None)
        there = key_of(b"".join(self._other[above + 1 : below]))
        if words := [key_of(line) for line in hunk.old_text if has_word(line)]:
            return not any(key in there for key in words)
        return set(map(comparable, hunk.old_text)).isdisjoint(self._other[above + 1 : below])

    def has_text(self, line: Line) -> bool:
        """Whether this version says what a line does, however it is formatted."""
        return has_word(line.text) and key_of(line.text) in self._keys

    @cached_property
    def _keys(self) -> bytes:
        return key_of(b"".join(self._other))
