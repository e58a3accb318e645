"""Bookmarks in the journal, and what is attached to them."""

import json
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NoReturn

import msgspec

from ckptfs.errors import BadInput, Refused
from ckptfs.model import LOCAL, Checkpoint
from ckptfs.store.journal import Journal, under_any
from ckptfs.store.tree import NEVER

MAX_NAME_BYTES = 200
_PAGE = 64
# The indexes that serve this are used only if a query spells it as schema.sql does.
_IS_PLAN = "trigger = 'restore'"
_EXAMPLE = "Choose a name such as before-refactor."
_COLUMNS = "line id uuid change time_ns trigger name message summary session actors tags details"
_FIELDS = _COLUMNS.split()
_JSON_FIELDS = _FIELDS[-3:]
_READS_AS_ANOTHER_REF = re.compile(r"\d+|v\d+|latest|@.*|.*~\d*|.*\.(diff|json)", re.IGNORECASE)
_FORBIDDEN_IN_NAMES = re.compile(r"[:/\x00-\x1f\x7f-\x9f\ud800-\udfff]|\.\.|^[-.\s]|\s$")


def _from_row(row: tuple[Any, ...]) -> Checkpoint:
    values = dict(zip(_FIELDS, row, strict=True))
    try:
        decoded = msgspec.json.decode("[{},{},{}]".format(*row[-3:]))
    except msgspec.DecodeError:  # It is much the faster, but refuses names that are not UTF-8.
        decoded = map(json.loads, row[-3:])
    values["actors"], values["tags"], values["details"] = decoded
    return Checkpoint(**values)


def _to_row(checkpoint: Checkpoint) -> list[Any]:
    row = []
    for field in _FIELDS:
        value = getattr(checkpoint, field)
        if field in _JSON_FIELDS:
            value = json.dumps(value, separators=(",", ":"))
        elif isinstance(value, str):  # From a command line, it may not be UTF-8.
            value = value.encode(errors="backslashreplace").decode()
        row.append(value)
    return row


def check_name(name: str) -> None:
    if not name or _FORBIDDEN_IN_NAMES.search(name):
        raise BadInput(
            f"{name!r} cannot be a name: names are not empty, hold no ':', '/', '..' or control"
            " characters, do not start with '.' or '-', and have no space at either end.",
            _EXAMPLE,
        )
    if _READS_AS_ANOTHER_REF.fullmatch(name):
        raise BadInput(f"{name!r} cannot be a name: it would be read as another REF.", _EXAMPLE)
    if len(name.encode()) > MAX_NAME_BYTES:
        raise BadInput(f"A name may have at most {MAX_NAME_BYTES} bytes.", _EXAMPLE)


def _refuse_now() -> NoReturn:
    """Only as a new name: older stores and bundles may hold it, and there it keeps working."""
    raise BadInput("'now' cannot be a name: it means the files as they are now.", _EXAMPLE)


def is_made_in(folders: Sequence[bytes]) -> str:
    """The test in SQL that an agent was under one of these folders when it made a checkpoint."""
    return under_any(folders, ["CAST(json_extract(details, '$.folder') AS BLOB)"])


class Checkpoints:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def _select(self, where: str, *arguments: object) -> Iterator[Checkpoint]:
        return map(_from_row, self._db.execute(f"SELECT * FROM checkpoints {where}", arguments))

    def get(self, number: int, line: int = LOCAL) -> Checkpoint | None:
        return next(self._select("WHERE line = ? AND id = ?", line, number), None)

    def named(self, name: str, line: int = LOCAL) -> Checkpoint | None:
        return next(self._select("WHERE line = ? AND name = ?", line, name), None)

    def latest(self, back: int = 0, line: int = LOCAL) -> Checkpoint | None:
        where = "WHERE line = ? ORDER BY id DESC LIMIT 1 OFFSET ?"
        return next(self._select(where, line, back), None)

    def previous(self, checkpoint: Checkpoint) -> Checkpoint | None:
        where = "WHERE line = ? AND id < ? ORDER BY id DESC LIMIT 1"
        return next(self._select(where, checkpoint.line, checkpoint.id), None)

    def first_holding(self, change: int, line: int = LOCAL) -> Checkpoint | None:
        """The oldest checkpoint at or after a change."""
        where = "WHERE line = ? AND change >= ? ORDER BY change, id LIMIT 1"
        return next(self._select(where, line, change), None)

    def newest_first(self, line: int = LOCAL) -> Iterator[Checkpoint]:
        return self._select("WHERE line = ? ORDER BY id DESC", line)

    def older_than(self, number: int, limit: int, line: int = LOCAL) -> list[Checkpoint]:
        where = "WHERE line = ? AND id < ? ORDER BY id DESC LIMIT ?"
        return list(self._select(where, line, number, limit))

    def spans(self, line: int, before: int | None = None) -> Iterator[tuple[Checkpoint, int]]:
        """Checkpoints with an id below `before`, newest first, each with the change it follows."""
        page = self.older_than(NEVER if before is None else before, _PAGE, line)
        while page:
            for checkpoint, earlier in pairwise(page):
                yield checkpoint, earlier.change
            page = [page[-1], *self.older_than(page[-1].id, _PAGE, line)]
            if len(page) == 1:
                yield page.pop(), 0

    def spans_near(
        self, folders: Sequence[bytes], before: int | None, thinned_until: int
    ) -> Iterator[tuple[Checkpoint, int]]:
        """Those of the local `spans` that the log of these folders may have a row for."""
        is_marked = "name NOTNULL OR message != '' OR tags != '[]' OR trigger = 'manual'"
        change = "SELECT 1 FROM changes WHERE line = ?1 AND changes.id = change"
        is_risky = f"trigger = 'risky' AND EXISTS ({change} AND {under_any(folders)})"
        test = f"change <= ?3 OR {is_marked} OR {is_risky} OR {is_made_in(folders)}"
        where = f"WHERE line = ?1 AND id < ?2 AND ({test}) ORDER BY id DESC"
        for checkpoint in self._select(where, LOCAL, before or NEVER, thinned_until):
            earlier = self.previous(checkpoint)
            yield checkpoint, earlier.change if earlier else 0

    def hooks(self, line: int) -> Iterator[Checkpoint]:
        """Those of agents' prompts and stops, oldest first."""
        where = "WHERE line = ? AND trigger IN ('prompt', 'turn') AND session != ''"
        return self._select(f"{where} ORDER BY change, id", line)

    def between(self, after: int, until: int) -> list[Checkpoint]:
        """Those that stand just after one of these local changes, oldest first."""
        where = "WHERE line = ? AND change > ? AND change <= ? ORDER BY change, id"
        return list(self._select(where, LOCAL, after, until))

    def ids_between(self, after: int, until: int) -> list[int]:
        """Of those that `between` gives, at a fraction of the cost."""
        where = "WHERE line = ? AND change > ? AND change <= ? ORDER BY change, id"
        rows = self._db.execute(f"SELECT id FROM checkpoints {where}", (LOCAL, after, until))
        return [row[0] for row in rows]

    def plans(self, first: int, before: int) -> list[Checkpoint]:
        """Those of restores, undos and merges in a range of changes, newest first."""
        where = f"WHERE line = ? AND change >= ? AND change < ? AND {_IS_PLAN}"
        return list(self._select(f"{where} ORDER BY change DESC, id DESC", LOCAL, first, before))

    def of_plan(self, run: int) -> Checkpoint | None:
        """The checkpoint of a command that was a restore, an undo or a merge."""
        where = f"WHERE +line = ? AND json_extract(details, '$.run') = ? AND {_IS_PLAN} LIMIT 1"
        return next(self._select(where, LOCAL, run), None)

    def ids_and_names(self, line: int = LOCAL) -> list[tuple[int, str | None]]:
        query = "SELECT id, name FROM checkpoints WHERE line = ? ORDER BY id"
        return self._db.execute(query, (line,)).fetchall()

    def check_name_is_free(self, name: str) -> None:
        check_name(name)
        if name == "now":
            _refuse_now()
        if holder := self.named(name):
            raise Refused(
                f"Checkpoint {holder.id} already has the name {name!r}.",
                f"Choose another name, or free this one with `ckptfs delete {holder.id}`.",
            )

    def add(self, checkpoint: Checkpoint) -> Checkpoint:
        """Add a bookmark, filling in its id, UUID and actors where they are not given."""
        line = checkpoint.line
        query = "SELECT last_checkpoint FROM lines WHERE id = ?"
        last = self._db.execute(query, (line,)).fetchone()[0]
        checkpoint.id = checkpoint.id or last + 1
        checkpoint.uuid = checkpoint.uuid or os.urandom(16).hex()
        if not checkpoint.actors:
            before = self.previous(checkpoint)
            runs = Journal(self._db, line).runs(before.change if before else 0, checkpoint.change)
            checkpoint.actors = list(dict.fromkeys(run.actor for run in runs))
        self._insert(checkpoint)
        self._db.execute(
            "UPDATE lines SET last_checkpoint = ? WHERE id = ?", (max(last, checkpoint.id), line)
        )
        return checkpoint

    def update(self, checkpoint: Checkpoint) -> None:
        if checkpoint.name == "now" and not self.named("now", checkpoint.line):
            _refuse_now()
        self._db.execute(
            "DELETE FROM checkpoints WHERE line = ? AND id = ?", (checkpoint.line, checkpoint.id)
        )
        self._insert(checkpoint)

    def _insert(self, checkpoint: Checkpoint) -> None:
        marks = ", ".join("?" * len(_FIELDS))
        self._db.execute(f"INSERT INTO checkpoints VALUES ({marks})", _to_row(checkpoint))

    def delete(self, checkpoint: Checkpoint) -> None:
        key = (checkpoint.line, checkpoint.id)
        self._db.execute("DELETE FROM checkpoints WHERE line = ? AND id = ?", key)
        self._db.execute("DELETE FROM attachments WHERE line = ? AND checkpoint = ?", key)

    def attach(self, checkpoint: Checkpoint, name: str, content: bytes) -> None:
        """Keep stored content, given by its hash, for as long as the checkpoint."""
        self._db.execute(
            "INSERT OR REPLACE INTO attachments VALUES (?, ?, ?, ?)",
            (checkpoint.line, checkpoint.id, name, content),
        )

    def attachments(self, checkpoint: Checkpoint) -> dict[str, bytes]:
        query = "SELECT name, content FROM attachments WHERE line = ? AND checkpoint = ?"
        return dict(self._db.execute(query, (checkpoint.line, checkpoint.id)))
