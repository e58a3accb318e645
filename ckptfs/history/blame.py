"""Each line of a file, with who wrote it and why."""

import os
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from ckptfs import lines
from ckptfs.daemon import writer
from ckptfs.edits.authorship import authors_with_commits
from ckptfs.edits.file_history import FileHistory
from ckptfs.edits.line import Author
from ckptfs.errors import BadInput, NotFound
from ckptfs.history.open_workspace import OpenWorkspace, Path
from ckptfs.history.resolving import is_now, resolve
from ckptfs.model import LOCAL, UNKNOWN, Point, Run
from ckptfs.store import refs
from ckptfs.store.row_ids import RowIds
from ckptfs.store.store import Store
from ckptfs.store.times import format_moment
from ckptfs.store.turns import Turns


class BlamedLine(Struct, kw_only=True):
    line: int
    text: str
    actor: str = UNKNOWN
    """`unknown` if the line was not written under the mount, or retention dropped the record."""
    row: str | None = None
    """The id of the row of the log that wrote it, or that merged it from a fork."""
    command: str = ""
    checkpoint: int | None = None
    """The first that holds the line; None until there is one."""
    ref: str = ""
    """Where the file can be read just after the line was written."""
    time: str | None = None
    path: str = ""
    """The file's name at `ref`."""
    session: str | None = None
    prompt: str | None = None
    workspace: str | None = None
    """The fork, or the fork's origin, in which the line was written."""
    commit: str | None = None
    """From git, as are `author` and `subject`, where the actor is unknown."""
    author: str | None = None
    subject: str | None = None


def _read_text(store: Store, path: bytes, point: Point) -> bytes:
    name = os.fsdecode(path) or "."
    entry = store.tree(point).get(path)
    hint = "`ckptfs history PATH` lists a file's versions."
    if entry is None:
        raise NotFound(f"There is no {name} at that point.", hint)
    if entry.not_kept:
        raise NotFound(f"{name} is not kept ({entry.not_kept}).", "See `ckptfs status`.")
    if not entry.is_file or entry.content is None:
        raise BadInput(f"{name} is not a regular file.", "Name a text file.")
    if entry.size > lines.MAX_TEXT_BYTES:
        raise BadInput(f"{name} is larger than {lines.MAX_TEXT_BYTES >> 20} MiB.", hint)
    text = lines.as_text(store.content.read(entry.content))
    if text is None:
        raise BadInput(f"{name} is a binary file, so it has no lines.", hint)
    return text


def _describe(store: Store, line: int, authors: Iterable[Author]) -> dict[Author, BlamedLine]:
    turns, ids = Turns(store, line), RowIds(store)
    found = {}
    for author in authors:
        blamed = found[author] = BlamedLine(line=0, text="", path=os.fsdecode(author.path))
        if checkpoint := store.checkpoints.first_holding(author.change, line):
            blamed.checkpoint, blamed.ref = checkpoint.id, refs.ref_of(store, checkpoint)
        if author.run or not checkpoint:
            blamed.ref = refs.ref_of_point(store, Point(line, author.change))
        if commit := author.commit:
            blamed.commit, blamed.author, seconds, blamed.subject = commit
            blamed.time = format_moment(seconds * 10**9)
        if run := author.run:
            blamed.actor, blamed.command = run.actor, run.command
            blamed.row = ids.of_change(author.change) if line == LOCAL else None
            blamed.session = run.session or None
            if author.elsewhere:
                place, change = author.elsewhere
                blamed.workspace = place.root
                with Store(place.store) as other:
                    _add_occasion(blamed, other, Turns(other), run, Point(LOCAL, change))
            else:
                _add_occasion(blamed, store, turns, run, Point(line, author.change))
    return found


def _add_occasion(blamed: BlamedLine, store: Store, turns: Turns, run: Run, point: Point) -> None:
    if record := store.journal_of(point.line).change(point.change):
        blamed.time = format_moment(record.time_ns)
    if turn := turns.of_run(run.id):
        blamed.prompt = turn.prompt or None


def blame(workspace: OpenWorkspace, path: Path, *, at: str | int | None) -> list[BlamedLine]:
    inside, store = workspace.inside(path), workspace.store
    if at is None or is_now(workspace, at):
        writer.sync(workspace.place)
        point = store.journal.head
    else:
        point = resolve(workspace, at, as_seen=True).point
    with store.snapshot():
        text = _read_text(store, inside, point)
        authors = authors_with_commits(FileHistory(store, point), workspace.root, inside)
        known = _describe(store, point.line, set(authors))
    return [
        replace(known[author], line=number, text=line.rstrip(b"\r\n").decode(errors="replace"))
        for number, (line, author) in enumerate(zip(lines.split(text), authors, strict=True), 1)
    ]
