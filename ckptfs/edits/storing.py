"""A tracked file as a row of the store's `reviews` table, and back."""

from msgspec.structs import astuple

from ckptfs import lines
from ckptfs.edits.absent_lines import Absent
from ckptfs.edits.line import Line, Means, Spelling
from ckptfs.edits.text import NOBODY, TrackedText
from ckptfs.edits.tracked_file import TrackedFile, bytes_of
from ckptfs.edits.weave import with_gaps
from ckptfs.store.contents import Contents
from ckptfs.store.reviews import Credits, StoredFile, StoredLines, StoredSpelling

_MOST_SETTLED_LINES = 5000
"""Of those that are absent, and that no hunk needs."""
_MOST_MARKED_LINES = 100_000


def stored(file: TrackedFile, *, is_open: bool = False, whole: bool = False) -> StoredFile:
    """Unless `whole`, only the lines that left most recently are remembered."""
    text = file.text
    absent = {each.line: each for each in text.absent.oldest_first()}
    wanted = set(absent) if whole else _worth_keeping(list(absent))
    statements = _statements([*text.lines, *wanted], wanted)
    wanted.update(t for s in statements for each in s for t in (*each.lines, *each.was))
    wanted.update(line for line in text.weave if line.removed_by)
    order = dict.fromkeys([*text.lines, *filter(wanted.__contains__, absent), *wanted])
    numbers = {line: number for number, line in enumerate(order)}
    credits: dict[Credits, int] = {(): 0}

    def index_of(by: Credits) -> int:
        return credits.setdefault(by, len(credits))

    runs: list[StoredLines] = []
    for line, number in numbers.items():
        is_reformatted = line.spelling and line.spelling.by
        has_marks = line.by or line.removed_by or line.returned_by or is_reformatted
        if line.is_present and not (has_marks or line.means or line.was_discarded):
            continue
        place = absent.get(line)
        run = StoredLines(
            at=number,
            number=line.number if has_marks else 0,
            by=index_of(line.by),
            means=int(line.means),
            text=b"" if line.is_present else line.text,
            neighbours=(place.above, place.below) if place else None,
            removed_by=index_of(line.removed_by),
            is_missed=line.is_missed,
            missed_in=line.missed_in,
            depth=-1 if line.is_present else line.depth,
            was_discarded=line.was_discarded,
            returned_by=index_of(line.returned_by),
            set_aside_in=line.set_aside_in,
            was_taken_back=line.was_taken_back,
        )
        if runs and line.is_present and _continues(runs[-1], run):
            runs[-1].count += 1
        else:
            runs.append(run)
    spellings = [
        [
            StoredSpelling(
                [numbers[line] for line in each.lines],
                index_of(each.by),
                [numbers[line] for line in each.was],
                index_of(each.touched_by),
            )
            for each in statement
        ]
        for statement in statements
    ]
    lost = (file.replaced, file.displaced)
    return StoredFile(
        is_open=is_open,
        entry=file.entry,
        text_entry=file.text_entry,
        lines=runs,
        gaps=_gaps(text, numbers),
        before_conflict=[numbers[line] for line in text.before_conflict if line in numbers],
        statements=spellings,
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
        versions=list(text.versions.bits.items()),
        revisited_by=text.versions.revisited_by,
        names=sorted(file.names),
        needed=[
            *(mark.was for mark in lost if mark),
            file.text_entry if len(credits) > 1 else None,
        ],
    )


def _worth_keeping(absent: list[Line]) -> set[Line]:
    marked = [line for line in absent if line.by]
    return {*marked[-_MOST_MARKED_LINES:], *absent[-_MOST_SETTLED_LINES:]}


def _statements(lines: list[Line], wanted: set[Line]) -> list[list[Spelling]]:
    """Those of these lines that have a marked spelling, or an absent line that is wanted."""
    found = {
        id(line.spelling.statement): line.spelling.statement for line in lines if line.spelling
    }
    return [
        statement
        for statement in found.values()
        if any(each.by or not wanted.isdisjoint(each.lines) for each in statement)
    ]


def _gaps(text: TrackedText, numbers: dict[Line, int]) -> list[tuple[int, list[int]]]:
    found: dict[int, list[int]] = {}
    index = 0
    for line in text.weave:
        if line.is_present:
            index += 1
        elif line in numbers:
            found.setdefault(index, []).append(numbers[line])
    return list(found.items())


def _continues(last: StoredLines, run: StoredLines) -> bool:
    is_next = last.at + last.count == run.at and run.number in (0, last.number + last.count)
    return is_next and astuple(last)[3:] == astuple(run)[3:]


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
    text.was_reindented, text.versions.bits = record.was_reindented, dict(record.versions)
    text.versions.revisited_by = record.revisited_by
    known, credits = list(text.lines), record.credits
    for run in record.lines:
        if run.at == len(known):
            known.append(Line(run.text, NOBODY, depth=run.depth, is_present=False))
        for number, line in enumerate(known[run.at : run.at + run.count], run.number):
            line.number, line.means = number, Means(run.means)
            line.by, line.returned_by = credits[run.by], credits[run.returned_by]
            line.removed_by, line.is_missed = credits[run.removed_by], run.is_missed
            line.missed_in, line.set_aside_in = run.missed_in, run.set_aside_in
            line.was_discarded, line.was_taken_back = run.was_discarded, run.was_taken_back
            if run.neighbours:
                text.absent.add([Absent(line, *run.neighbours)])
    text.weave = with_gaps(text.lines, {at: [known[n] for n in gap] for at, gap in record.gaps})
    text.before_conflict = [known[number] for number in record.before_conflict]
    for spellings in record.statements:
        statement: list[Spelling] = []
        for each in spellings:
            own, was = ([known[number] for number in some] for some in (each.lines, each.was))
            statement.append(
                Spelling(own, statement, credits[each.by], was, credits[each.touched_by])
            )
            for line in own:
                line.spelling = statement[-1]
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
