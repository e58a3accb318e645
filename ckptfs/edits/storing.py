"""A tracked file as a row of the store's `reviews` table, and back."""

from msgspec.structs import astuple

from ckptfs import lines
from ckptfs.edits.absent_lines import Absent
from ckptfs.edits.line import Line, Means
from ckptfs.edits.text import NOBODY
from ckptfs.edits.tracked_file import TrackedFile, bytes_of
from ckptfs.store.contents import Contents
from ckptfs.store.reviews import Credits, StoredFile, StoredLines

_MOST_SETTLED_LINES = 5000
"""Of those that are absent, and that no hunk needs."""
_MOST_MARKED_LINES = 100_000


def stored(file: TrackedFile, *, is_open: bool = False, whole: bool = False) -> StoredFile:
    """Unless `whole`, only the lines that left most recently are remembered."""
    text = file.text
    everything = text.absent.oldest_first()
    absent = {each.line: each for each in everything}
    if not whole:
        marked = [each.line for each in everything if each.line.by or each.line.removed_by]
        recent = [each.line for each in everything[-_MOST_SETTLED_LINES:]]
        wanted = {*marked[-_MOST_MARKED_LINES:], *recent}
        absent = {line: each for line, each in absent.items() if line in wanted}
    order = [*text.lines, text.end, *absent]
    numbers = {line: number for number, line in enumerate(order)}
    credits: dict[Credits, int] = {(): 0}

    def numbered(some: tuple[Line, ...]) -> tuple[int, ...]:
        for line in some:
            if line not in numbers:
                numbers[line] = len(order)
                order.append(line)
        return tuple(numbers[line] for line in some)

    runs: list[StoredLines] = []
    for index, line in enumerate(order):
        is_absent = index > len(text.lines)
        has_marks = line.by or line.removed_by or line.missing
        if not (is_absent or has_marks or line.means or line.was_discarded):
            continue
        place = absent.get(line)
        run = StoredLines(
            at=index,
            text=line.text if is_absent else b"",
            neighbours=(place.above, place.below) if place else None,
            number=line.number if line.by or line.removed_by else 0,
            means=int(line.means),
            by=credits.setdefault(line.by, len(credits)),
            replaced=numbered(line.replaced),
            removed_by=credits.setdefault(line.removed_by, len(credits)),
            missing=numbered(line.missing if is_absent else tuple(line.hung())),
            depth=line.depth if is_absent else -1,
            is_missed=line.is_missed,
            is_layout=line.is_layout,
            is_moved=line.is_moved,
            was_discarded=line.was_discarded,
        )
        if runs and not is_absent and _continues(runs[-1], run):
            runs[-1].count += 1
        else:
            runs.append(run)
    lost = (file.replaced, file.displaced)
    return StoredFile(
        is_open=is_open,
        entry=file.entry,
        text_entry=file.text_entry,
        lines=runs,
        credits=list(credits),
        replacements=list(file.replacements.items()),
        moved=file.moves,
        displaced=file.displacement,
        mode=file.modes,
        means=int(file.means),
        taken_by_git=file.taken_by_git,
        was_reindented=text.was_reindented,
        renamed_away=file.renamed_away,
        copy=file.copy,
        went_to=file.went_to,
        removals_in=list(text.removals_in.items()),
        names=sorted(file.names),
        needed=[
            *(mark.was for mark in lost if mark),
            file.text_entry if len(credits) > 1 else None,
        ],
    )


def _continues(last: StoredLines, run: StoredLines) -> bool:
    is_next = last.at + last.count == run.at and run.number in (0, last.number + last.count)
    is_plain = not (run.replaced or run.missing or last.replaced or last.missing)
    return is_next and is_plain and astuple(last)[3:] == astuple(run)[3:]


def loaded(path: bytes, record: StoredFile, contents: Contents) -> TrackedFile:
    file = TrackedFile(path, contents)
    file.entry, file.replacements = record.entry, dict(record.replacements)
    file.moves, file.modes, file.means = record.moved, record.mode, Means(record.means)
    file.taken_by_git, file.names = record.taken_by_git, {path, *record.names}
    file.displacement, file.went_to = record.displaced, record.went_to
    file.renamed_away, file.copy = record.renamed_away, record.copy
    data = contents.text(record.text_entry)
    if data is None:
        return file
    file.text_entry, text = record.text_entry, file.text
    text.text = lines.split(data)
    text.lines = [Line(each, NOBODY, number) for number, each in enumerate(text.text)]
    text.was_reindented, text.removals_in = record.was_reindented, dict(record.removals_in)
    known = dict(enumerate([*text.lines, text.end]))
    for run in record.lines:
        if run.at not in known:
            known[run.at] = Line(run.text, NOBODY, depth=run.depth, is_present=False)
    for run in record.lines:
        for offset in range(run.count):
            line = known[run.at + offset]
            line.number, line.means = run.number + offset, Means(run.means)
            line.by, line.removed_by = record.credits[run.by], record.credits[run.removed_by]
            line.replaced = tuple(known[number] for number in run.replaced)
            line.missing = tuple(known[number] for number in run.missing)
            if line.is_present:
                line.hang(line.missing)
            line.is_missed, line.is_layout = run.is_missed, run.is_layout
            line.is_moved, line.was_discarded = run.is_moved, run.was_discarded
            if line.removed_by:
                text.removals[line] = None
            if run.neighbours:
                text.absent.add([Absent(line, *run.neighbours)])
    text.has_marks = len(record.credits) > 1
    return file


def copied(file: TrackedFile) -> TrackedFile:
    """A copy that shares no line with the original."""
    record = stored(file, whole=True)
    copy = loaded(file.path, record, file.contents)
    if bytes_of(copy.text_entry) == bytes_of(file.text_entry):
        for ours, theirs in zip(_all_lines(copy), _all_lines(file), strict=True):
            ours.author, ours.number = theirs.author, theirs.number
    return copy


def _all_lines(file: TrackedFile) -> list[Line]:
    return [*file.text.lines, *(each.line for each in file.text.absent.oldest_first())]
