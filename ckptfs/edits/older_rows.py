"""Reading a row of `reviews` that release 0.1.0 wrote."""

from collections import defaultdict

from ckptfs import lines
from ckptfs.edits.absent_lines import Absent
from ckptfs.edits.formatting import key_of
from ckptfs.edits.line import Line, Means
from ckptfs.edits.text import NOBODY, TrackedText
from ckptfs.edits.tracked_file import TrackedFile, bytes_of
from ckptfs.edits.weave import with_gaps
from ckptfs.store.contents import Contents
from ckptfs.store.older_reviews import Block, OldCredit, OlderRow, Pending
from ckptfs.store.reviews import Credit, Credits, Mode, Moved, Replaced


def converted(path: bytes, row: OlderRow, contents: Contents) -> TrackedFile:
    file, now = TrackedFile(path, contents), row.pending
    file.entry, file.names = now.entry, {path, *row.names}
    with_blocks = now.replaced.was if now.replaced and now.replaced.was else now.entry
    text = file.text
    gaps: dict[int, list[Line]] = defaultdict(list)
    if (data := contents.text(with_blocks)) is not None:
        file.text_entry, text.text = with_blocks, lines.split(data)
        text.lines = [Line(each, NOBODY, number) for number, each in enumerate(text.text)]
        for block in now.blocks:
            old = [Line(each, NOBODY, is_present=False, is_missed=True) for each in block.old]
            _mark(text, block, old, text.lines[block.start : block.start + len(block.new)])
            gaps[block.start] += old
        text.weave = with_gaps(text.lines, gaps)
        if now.replaced and now.replaced.was is None:
            text.mark_all(_credits(now.replaced.by))
    for aside in reversed(row.set_aside):
        means = Means.HAND if aside.is_by_hand else Means.GIT
        for block, around in zip(aside.pending.blocks, aside.neighbours, strict=True):
            _set_aside(text, block, around, means)
        _note_whole(file, aside.path, aside.pending)
    _note_whole(file, path, now)
    return file


def _credits(by: tuple[OldCredit, ...]) -> Credits:
    return tuple(Credit(each.change, each.run, each.turn) for each in by)


def _mark(text: TrackedText, block: Block, old: list[Line], new: list[Line]) -> None:
    text.has_marks = True
    for number, line in enumerate(new, block.number):
        line.by, line.number = _credits(block.by), number
    for line in old:
        line.removed_by, line.number = _credits(block.by), block.number


def _set_aside(text: TrackedText, block: Block, around: tuple[bytes, bytes], means: Means) -> None:
    """The lines that the block replaced are mostly back in the file."""
    size = len(block.old)
    starts = [n for n in range(len(text.text)) if text.text[n : n + size] == block.old]
    old = []
    if starts:
        start = min(starts, key=lambda each: abs(each - block.start))
        old = text.lines[start : start + size]
    new = [Line(each, NOBODY, is_present=False, means=means) for each in block.new]
    _mark(text, block, old, new)
    keys = list(map(key_of, [around[0], *block.new, around[1]]))
    text.absent.add(Absent(line, keys[n], keys[n + 2]) for n, line in enumerate(new))


def _note_whole(file: TrackedFile, path: bytes, state: Pending) -> None:
    if whole := state.replaced:
        file.replacements[bytes_of(state.entry)] = Replaced(whole.was, _credits(whole.by))
    if moved := state.moved:
        file.moves = Moved(moved.was, _credits(moved.by), path)
    entry = whole.was if whole else state.entry
    if (mode := state.mode) and entry:
        file.modes = Mode(mode.was, _credits(mode.by), entry.mode)
