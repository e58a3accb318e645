"""What a command or a turn came to, in the few figures and words that the log shows.

The summary of a large one is worked out once and stored, so that nobody else pays for its size.
"""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

import msgspec
from msgspec import Struct

from ckptfs.edits import tally
from ckptfs.edits.commands import Commands
from ckptfs.edits.files import FileChange, FileEdit, in_order
from ckptfs.edits.significance import Significance
from ckptfs.git.changes import git_changes
from ckptfs.git.checkouts import Checkouts, Places
from ckptfs.model import Change, ChangeKind, PathClass, parent_of
from ckptfs.semantic.cache import shared_database
from ckptfs.store import guards
from ckptfs.wording import name_some

MOST_FILES = 100
_STORED_FROM = 50
"""Changes."""
_SCHEMA = "CREATE TABLE summaries (name TEXT PRIMARY KEY, last INTEGER, summary BLOB);"


class Part(NamedTuple):
    """A command, with its first and its last change."""

    run: int
    first: int
    last: int


class Summary(Struct, kw_only=True):
    position: int = 0
    """The last change that matters; 0 if none does."""
    news: list[str] = []
    """Files and git, in phrases."""
    counts: dict[str, int] = {}
    files: list[tuple[bytes, ChangeKind, bytes | None]] = []
    """The first of them: each one's path, its kind of change, and its old path."""
    git: list[str] = []
    places: Places = Places()


def summary_of(
    changes: list[FileChange], git: list[str], position: int = 0, places: Places | None = None
) -> Summary:
    gone = [f"- {os.fsdecode(c.path)}/" for c in changes if c.path_class is PathClass.SKIPPED]
    kept = [c for c in changes if c.path_class in (PathClass.NORMAL, PathClass.QUIET)]
    files = named = tally.without_folders(kept)
    if places and len(places.tops) == 1 and (top := places.tops[0]):
        named = [change.seen_from(top) for change in files]
    return Summary(
        position=position,
        news=list(filter(None, [*tally.phrases(named), name_some(gone, 2), *git])),
        counts=tally.counts(files),
        files=sorted((c.path, c.kind, c.old_path) for c in files)[:MOST_FILES],
        git=git,
        places=places or Places(),
    )


class Summaries:
    """What is under a git-ignored path among `asked` always counts."""

    def __init__(self, commands: Commands, root: str, asked: Sequence[bytes] = ()) -> None:
        self._commands = commands
        self._store = commands.store
        self._significance = Significance(commands, root, asked)
        self.checkouts = Checkouts(commands.store, root)
        self.changes = cache(self._changes)
        self.of = cache(self._of)

    def rows(self, part: Part) -> list[Change]:
        return [row for row in self._commands.rows(part.run) if part.first <= row.id <= part.last]

    def edits(self, part: Part) -> list[FileEdit]:
        return [e for e in self._commands.edits(part.run) if part.first <= e.change <= part.last]

    def _changes(self, part: Part) -> list[FileChange]:
        """The files that a person would want to hear of."""
        return self._significance.of_command(self._commands.run(part.run), self.edits(part))

    def _of(self, *parts: Part) -> Summary:
        """Of one command, or of several together."""
        is_large = sum(part.last - part.first for part in parts) >= _STORED_FROM
        db = self._db if is_large and not self._significance.is_widened else None
        name = f"{self._store.epoch} " + " ".join(f"{part.first}-{part.last}" for part in parts)
        query = "SELECT summary FROM summaries WHERE name = ?"
        if db and (row := db.execute(query, (name,)).fetchone()):
            return _decoded(row[0])
        summary = self._of_one(parts[0]) if len(parts) == 1 else self._of_several(parts)
        with suppress(sqlite3.OperationalError):
            if db:
                values = name, max(part.last for part in parts), _encoded(summary)
                db.execute("INSERT OR REPLACE INTO summaries VALUES (?, ?, ?)", values)
        return summary

    def _of_one(self, part: Part) -> Summary:
        rows, changes = self.rows(part), self.changes(part)
        git = git_changes(self._store, (row for row in rows if _may_be_gits(row)))
        names = {name for change in changes for name in (change.path, change.old_path)}
        mattering = (
            row.id
            for row in reversed(rows)
            if (row.path in names and row.kind is not ChangeKind.TOUCHED)
            or (git.matters and row.path_class is PathClass.REPOSITORY)
        )
        position = next(mattering, part.last if git.matters else 0)
        places, words = self._places(part, git.matters), git.words
        repositories = (
            set(map(self.checkouts.repository_of, places.tops)) if any(places.tops) else ()
        )
        if len(repositories) == 1 and (repository := next(iter(repositories))):
            # The row names its checkouts, so the words need not name their repository.
            words = [w.removesuffix(f" in {os.fsdecode(parent_of(repository))}") for w in words]
        return summary_of(changes, words, position, places)

    def _places(self, part: Part, git_matters: bool) -> Places:
        """The files that matter decide. Only a command that has none is placed by all its rows."""
        if not self.checkouts.are_several:
            return Places()
        rows, changes = self.rows(part), self.changes(part)
        files = [
            name + b"/" if change.is_dir else name  # A checkout's top folder is its own.
            for change in changes
            for name in filter(None, (change.old_path, change.path))
        ]
        in_git = [row.path for row in rows if row.path_class is PathClass.REPOSITORY]
        files += [attempt.path for attempt in guards.attempts(self._store, part.run)]
        if not (files or git_matters):
            files = [row.path for row in rows if row.path_class is not PathClass.REPOSITORY]
        in_git = in_git if git_matters or not files else []
        return self.checkouts.places(files, in_git, part.first, part.last)

    def _of_several(self, parts: Sequence[Part]) -> Summary:
        shown = {
            path for part in parts for c in self.changes(part) for path in (c.path, c.old_path)
        }
        net = self._significance.net(in_order(map(self.edits, parts)))
        git = dict.fromkeys(words for part in parts for words in self.of(part).git)
        tops = dict.fromkeys(top for part in parts for top in self.of(part).places.tops)
        changes = [change for change in net if change.path in shown]
        return summary_of(changes, list(git), places=Places(tuple(tops)))

    def forget_old(self) -> None:
        """Delete those that can no longer be asked for."""
        if self._db:
            stale = self._store.journal.thinned_until(), f"{self._store.epoch} *"
            self._db.execute("DELETE FROM summaries WHERE last < ? OR name NOT GLOB ?", stale)

    @cached_property
    def _db(self) -> sqlite3.Connection | None:
        return shared_database(self._store.directory, "commands", _SCHEMA)


def _may_be_gits(row: Change) -> bool:
    return row.path_class is PathClass.REPOSITORY or row.old_path is not None


def _encoded(summary: Summary) -> bytes:
    """The words may quote names that are not UTF-8."""
    words = [list(map(os.fsencode, texts)) for texts in (summary.news, summary.git)]
    return msgspec.msgpack.encode((msgspec.structs.replace(summary, news=[], git=[]), words))


def _decoded(data: bytes) -> Summary:
    summary, words = msgspec.msgpack.decode(data, type=tuple[Summary, list[list[bytes]]])
    summary.news, summary.git = (list(map(os.fsdecode, texts)) for texts in words)
    return summary
