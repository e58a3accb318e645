"""What is to review in another copy of a file is to review in this one, once its text is here."""

import os
from collections.abc import Iterable
from functools import cache

from msgspec.structs import replace

from ckptfs.edits.donors import Source, donated
from ckptfs.edits.formatting import key_of
from ckptfs.edits.line import Line
from ckptfs.edits.marking import Donor
from ckptfs.edits.text import NOBODY
from ckptfs.edits.tracked_file import TrackedFile, as_file, bytes_of
from ckptfs.lines import Lines
from ckptfs.model import Version
from ckptfs.store.reviews import Credit, Credits, Moved, Replaced
from ckptfs.store.turns import Turns

Marks = set[tuple[object, Credit]]


def adopt_marks(version: Version, text: Lines, file: TrackedFile, sources: list[Source]) -> Donor:
    """Give a file the marks that are about a whole version, and return those of its lines."""

    @cache
    def here(source: Source, credits: Credits) -> Credits:
        """Another workspace's turns have no number in this one, so their prompts come along."""
        if source.copy.place is None:
            return tuple(each for each in credits if each.change < version.change)
        known = Turns(source.copy.tracker.store)
        turns = (known.get(each.turn) if each.turn else None for each in credits)
        prompts = (turn.prompt if turn else "" for turn in turns)
        return tuple(
            Credit(version.change, each.run, None, each.prompt or prompt)
            for each, prompt in zip(credits, prompts, strict=True)
        )

    source, new = sources[0], as_file(version.entry)
    theirs, was = source.file, file.replaced.was if file.replaced else file.entry
    whole = theirs.replacements.get(bytes_of(new)) if source.is_exact else None
    has_lines = file.is_text and text
    if whole and here(source, whole.by) and not has_lines and bytes_of(was) != bytes_of(new):
        file.replacements[bytes_of(new)] = Replaced(was, here(source, whole.by))
    moved, old_path = theirs.moves, version.old_path
    if moved and old_path and _way(moved.was, moved.now) == _way(old_path, version.path):
        by = here(source, moved.by)
        file.moves = Moved(old_path, by, version.path) if by else file.moves
    mode, modes = theirs.modes, [entry.mode for entry in (file.entry, new) if entry]
    if mode and modes == [mode.was, mode.now] and here(source, mode.by):
        file.modes = replace(mode, by=here(source, mode.by))
    removed = {
        key_of(line.text): by
        for each in reversed(sources)
        for line in each.file.text.weave
        if (by := here(each, _taken_out_by(line))[-1:])
    }
    lines = donated(sources, text, lambda each, t: Line(t.text, NOBODY, by=here(each, t.by)))
    return Donor(lines, removed)


def _way(source: bytes, target: bytes) -> bytes:
    """A rename looks the same from the top of every checkout."""
    return os.path.relpath(b"/" + source, b"/" + target)


def _taken_out_by(line: Line) -> Credits:
    return () if line.is_present and line.was_taken_back else line.removed_by


def keep_alike(file: TrackedFile, settled: Marks) -> None:
    """Settle the marks that a Keep has just taken off a cousin."""
    file.text.keep(line for line in file.text.weave if not settled.isdisjoint(_of_line(line)))
    for line in file.text.lines:  # A removal that was kept there may not be in force here.
        if not settled.isdisjoint(_of_line(line)):
            line.removed_by = ()
    file.replacements = {k: v for k, v in file.replacements.items() if (k, v.by[-1]) not in settled}
    if file.moves and ("moved", file.moves.by[-1]) in settled:
        file.moves = None
    if file.modes and ("mode", file.modes.by[-1]) in settled:
        file.modes = None


def marks_of(file: TrackedFile) -> Marks:
    """Each mark with its newest credit, which is the same in every checkout that it has reached."""
    found: Marks = {mark for line in file.text.weave for mark in _of_line(line)}
    found.update((key, each.by[-1]) for key, each in file.replacements.items())
    named = ("moved", file.moves), ("mode", file.modes)
    return found | {(name, mark.by[-1]) for name, mark in named if mark}


def _of_line(line: Line) -> Iterable[tuple[object, Credit]]:
    return (((line.text, n), by[-1]) for n, by in enumerate((line.by, line.removed_by)) if by)
