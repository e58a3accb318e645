"""The versions in which one symbol changed, followed through renames and moves."""

import os
from collections.abc import Iterator
from difflib import get_close_matches

from ckptfs.analysis.explaining import Explainer
from ckptfs.edits.file_history import FileHistory
from ckptfs.errors import BadInput, NotFound
from ckptfs.model import LOCAL, ChangeKind, Point, Version
from ckptfs.semantic.explain.edits import Edit, Side, pair_renames
from ckptfs.semantic.explain.symbols import Definition, successors
from ckptfs.semantic.languages import language_of
from ckptfs.store.store import Store

MAX_FILES = 200
"""A move is sought only in a checkpoint with at most this many source files."""

SymbolAt = tuple[str, str]
"""A path, and a symbol's name in it."""


class SymbolHistory:
    def __init__(self, store: Store, explainer: Explainer) -> None:
        self._store = store
        self._explainer = explainer

    def follow(self, versions: list[Version], typed: str) -> list[Version]:
        """`versions` are a file's, newest first; so is the result."""
        path = os.fsdecode(versions[0].path)
        if language_of(path) is None:
            raise BadInput(
                f"{path} is in no language whose symbols are known.",
                "Leave out --symbol to see the file's versions.",
            )
        at, name = self._newest_with(versions, typed.strip().replace("::", "."))
        # It may live on under another name, or in another file.
        older = versions[at]
        for newer in reversed(versions[:at]):
            edit = self._edit(older, newer)
            name = successors([edit]).get((edit.old.path, name), ("", name))[1]
            if _named(edit, edit.new, name):
                older = newer
            elif self._tells_of(newer, name):
                if moved := self._moves_around(newer)[0].get((edit.old.path, name)):
                    return self.follow(
                        FileHistory(self._store).life(os.fsencode(moved[0])), moved[1]
                    )
                break
        return list(self._walk(versions, name))

    def _side(self, version: Version) -> Side:
        return self._explainer.side(Point(LOCAL, version.change), version.path, version.entry)

    def _edit(self, older: Version, newer: Version) -> Edit:
        return Edit(self._side(older), self._side(newer))

    def _newest_with(self, versions: list[Version], typed: str) -> tuple[int, str]:
        seen: dict[str, None] = {}
        for at, version in enumerate(versions):
            names = dict.fromkeys(symbol.name for symbol in self._side(version).structure.symbols)
            ending = [name for name in names if name.endswith(f".{typed}")]
            if typed in names or len(ending) == 1:
                return at, typed if typed in names else ending[0]
            if ending:
                raise BadInput(f"{typed!r} could be {' or '.join(ending[:5])}.", "Give it in full.")
            seen |= names
        near = get_close_matches(typed[:200], seen)
        raise NotFound(
            f"No version of {os.fsdecode(versions[0].path)} defines {typed!r}.",
            f"Did you mean {' or '.join(near)}?" if near else "Methods are named Class.method.",
        )

    def _walk(self, versions: list[Version], name: str) -> Iterator[Version]:
        readable = [version for version in versions if self._tells_of(version, name)]
        for at, newer in enumerate(readable):
            first = Version(newer.change, ChangeKind.DELETED, newer.path, None, None)
            older = readable[at + 1] if at + 1 < len(readable) else first
            edit = self._edit(older, newer)
            old, new = _named(edit, edit.old, name), _named(edit, edit.new, name)
            here = newer._replace(old_path=None)
            if old and not new:
                yield here._replace(kind=ChangeKind.DELETED)
            elif old and older.path != newer.path:
                yield newer._replace(kind=ChangeKind.RENAMED)
            elif old and old != new:
                yield here._replace(kind=ChangeKind.MODIFIED)
            elif new and not old:
                if former := _origin(successors([edit]), (edit.path, name)):
                    yield newer._replace(kind=ChangeKind.RENAMED)
                    name = former[1]
                    continue
                moves, start = self._moves_around(newer)
                if former := _origin(moves, (edit.path, name)):
                    path = os.fsencode(former[0])
                    yield here._replace(kind=ChangeKind.RENAMED, old_path=path)
                    yield from self._walk(FileHistory(self._store, start).life(path), former[1])
                    return
                yield here._replace(kind=ChangeKind.ADDED)

    def _tells_of(self, version: Version, name: str) -> bool:
        """False for a version that cannot be read, or is so broken that it may hide the symbol."""
        if version.entry and version.entry.content is None:
            return False
        structure = self._side(version).structure
        return not structure.note or any(symbol.name == name for symbol in structure.symbols)

    def _moves_around(self, version: Version) -> tuple[dict[SymbolAt, SymbolAt], Point | None]:
        """Moves between files in the checkpoint that holds a version, and where that starts.

        A move takes two changes, so no single one shows it.
        """
        checkpoints = self._store.checkpoints
        holder = checkpoints.first_holding(version.change)
        earlier = checkpoints.previous(holder) if holder else checkpoints.latest()
        if earlier is None:
            return {}, None
        end = holder.point if holder else self._store.journal.head
        edits = [e for e in self._explainer.edits(earlier.point, end) if language_of(e.path)]
        found = successors(pair_renames(edits)) if len(edits) <= MAX_FILES else {}
        return {old: new for old, new in found.items() if old[0] != new[0]}, earlier.point


def _named(edit: Edit, side: Side, name: str) -> list[object]:
    """What decides whether each definition of that name has changed."""
    symbols = enumerate(side.structure.symbols)
    return [Definition(edit, side, at).whole for at, symbol in symbols if symbol.name == name]


def _origin(moves: dict[SymbolAt, SymbolAt], place: SymbolAt) -> SymbolAt | None:
    return next((old for old, new in moves.items() if new == place), None)
