"""The versions in which one symbol changed, followed through renames and moves."""

import os
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import pairwise

from ckptfs.api.explaining import Explainer
from ckptfs.errors import BadInput, NotFound
from ckptfs.model import LOCAL, ChangeKind, Point, Version
from ckptfs.semantic.explain.edits import Edit, Side, pair_renames
from ckptfs.semantic.explain.symbols import Definition, successors
from ckptfs.semantic.languages import language_of
from ckptfs.store import versions as stored
from ckptfs.store.store import Store

MAX_FILES = 200
"""A move is sought only in a checkpoint with at most this many source files."""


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
        # It may live on under another name.
        for newer, older in reversed(list(pairwise(versions[: at + 1]))):
            renamed = successors([self._edit(older, newer)]).get((os.fsdecode(older.path), name))
            if renamed is None:
                break
            at, name = at - 1, renamed[1]
        return list(self._walk(versions[max(at - 1, 0) :], name))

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
                if former := _origin([edit], edit.path, name):
                    yield newer._replace(kind=ChangeKind.RENAMED)
                    name = former[1]
                elif moved := self._moved_from(newer, name):
                    path, name, point = moved
                    yield here._replace(kind=ChangeKind.RENAMED, old_path=path)
                    yield from self._walk(stored.versions(self._store, path, point), name)
                    return
                else:
                    yield here._replace(kind=ChangeKind.ADDED)

    def _tells_of(self, version: Version, name: str) -> bool:
        """False for a version that cannot be read, or is so broken that it may hide the symbol."""
        if version.entry and version.entry.content is None:
            return False
        structure = self._side(version).structure
        return not structure.note or any(symbol.name == name for symbol in structure.symbols)

    def _moved_from(self, version: Version, name: str) -> tuple[bytes, str, Point] | None:
        """A move takes two changes, so it is sought in the whole checkpoint around this one."""
        checkpoints = self._store.checkpoints
        holder = checkpoints.first_holding(version.change)
        earlier = checkpoints.previous(holder) if holder else checkpoints.latest()
        if earlier is None or earlier.change >= version.change:
            return None
        end = holder.point if holder else self._store.journal.head
        edits = [e for e in self._explainer.edits(earlier.point, end) if language_of(e.path)]
        path = os.fsdecode(version.path)
        former = _origin(pair_renames(edits), path, name) if len(edits) <= MAX_FILES else None
        if former and former[0] != path:
            return os.fsencode(former[0]), former[1], earlier.point
        return None


def _named(edit: Edit, side: Side, name: str) -> list[object]:
    """What decides whether each definition of that name has changed."""
    symbols = enumerate(side.structure.symbols)
    return [Definition(edit, side, at).whole for at, symbol in symbols if symbol.name == name]


def _origin(edits: list[Edit], path: str, name: str) -> tuple[str, str] | None:
    return next((old for old, new in successors(edits).items() if new == (path, name)), None)
