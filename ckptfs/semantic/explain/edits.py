"""Both sides of each changed file, read only as far as they are asked for."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from ckptfs.semantic.explain.roles import role_of
from ckptfs.semantic.source import Source
from ckptfs.semantic.structure import Structure
from ckptfs.semantic.text import MAX_FILE_SIZE, TOO_LARGE
from ckptfs.semantic.tokens import FileCode

MAX_FILE_COMPARISONS = 2500
_NOTHING = Structure()
_HUNK = re.compile(r"\n@@ .*")

Parser = Callable[[Source, str, bytes], Structure]
"""Gives the structure of a source's file from its path and content hash."""


class Side:
    """A side is one version of a file. Without `content` the file is absent, and reads as empty."""

    def __init__(self, source: Source, path: str, content: bytes | None, parser: Parser) -> None:
        self.source = source
        self.path = path
        self.content = content
        self._parser = parser

    @cached_property
    def structure(self) -> Structure:
        return self._parser(self.source, self.path, self.content) if self.content else _NOTHING

    @cached_property
    def code(self) -> FileCode:
        return FileCode(self.data, self.structure)

    @cached_property
    def _data(self) -> bytes | None:
        return self.source.read(self.content, MAX_FILE_SIZE) if self.content else b""

    @cached_property
    def note(self) -> str:
        """Why it cannot be read as text, if so."""
        if self._data is None:
            return TOO_LARGE
        return "binary" if b"\0" in self._data[:8000] else ""

    @property
    def data(self) -> bytes:
        return self._data or b""

    @cached_property
    def text(self) -> str:
        return "" if self.note else self.data.decode("utf-8-sig", "replace")

    @cached_property
    def distinct_lines(self) -> set[str]:
        return set(_lines(self.text))


class Hunk(NamedTuple):
    removed: list[str]
    added: list[str]


class Edit:
    def __init__(self, old: Side, new: Side) -> None:
        self.old = old
        self.new = new
        self.path = new.path
        self.role = role_of(new.path)

    @property
    def change(self) -> str:
        if self.old.content is None:
            return "added"
        if self.new.content is None:
            return "deleted"
        return "modified" if self.old.path == self.new.path else "renamed"

    @property
    def has_symbols(self) -> bool:
        """Whether the symbols of both sides are known."""
        old, new = self.old.structure, self.new.structure
        return bool(old.language or new.language) and not (old.skipped or new.skipped)

    @cached_property
    def cosmetic(self) -> str | None:
        if self.old.content == self.new.content or not (self.old.content and self.new.content):
            return None
        if not self.has_symbols:
            blind = self.old.note or self.new.note
            same = not blind and _lines(self.old.text) == _lines(self.new.text)
            return "formatting" if same else None
        old, new = self.old.code, self.new.code
        if not old.has_same_code(new):
            return None
        return "formatting" if old.comment_words() == new.comment_words() else "comments"

    @cached_property
    def hunks(self) -> list[Hunk]:
        if self.old.content == self.new.content or self.old.note or self.new.note:
            return []
        if not (self.old.data and self.new.data):
            return [Hunk(self.old.text.splitlines(), self.new.text.splitlines())]
        from ckptfs.libgit import Patch

        patch = Patch.create_from(self.old.data, self.new.data, context_lines=0)
        hunks = []
        for part in _HUNK.split(patch.data.decode(errors="replace"))[1:]:
            lines = part.split("\n")
            removed = [line[1:] for line in lines if line[:1] == "-"]
            added = [line[1:] for line in lines if line[:1] == "+"]
            hunks.append(Hunk(removed, added))
        return hunks

    @cached_property
    def added(self) -> list[str]:
        return [line for hunk in self.hunks for line in hunk.added]

    @cached_property
    def removed(self) -> list[str]:
        return [line for hunk in self.hunks for line in hunk.removed]


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def changed_hashes(before: Source, after: Source) -> list[tuple[str, bytes | None, bytes | None]]:
    """Return each path that differs, with its hash on both sides."""
    new, old = after.changes_since(before.state), before.changes_since(after.state)
    if new is None or old is None:
        new, old = after.files(), before.files()
    paths = sorted(new.keys() | old.keys())
    return [(p, old.get(p), new.get(p)) for p in paths if old.get(p) != new.get(p)]


def edits_between(before: Source, after: Source, parser: Parser) -> list[Edit]:
    return pair_renames(
        Edit(Side(before, path, old, parser), Side(after, path, new, parser))
        for path, old, new in changed_hashes(before, after)
    )


def pair_renames(edits: Iterable[Edit]) -> list[Edit]:
    """Join a deleted and an added file with the same bytes, or with most lines in common."""
    by_change = defaultdict(list)
    for edit in edits:
        by_change[edit.change].append(edit)
    gone, fresh, found = by_change["deleted"], by_change["added"], by_change["modified"]
    for key in (_content_and_name, _content, _stem):
        if not (gone and fresh):
            break
        waiting = defaultdict(list)
        for edit in reversed(gone):
            waiting[key(edit.old)].append(edit)
        unpaired = []
        for edit in fresh:
            others = waiting[key(edit.new)]
            if others and _shared(others[-1].old, edit.new) > 0.5:
                found.append(Edit(others.pop().old, edit.new))
            else:
                unpaired.append(edit)
        gone, fresh = [edit for others in waiting.values() for edit in reversed(others)], unpaired
    if len(gone) * len(fresh) <= MAX_FILE_COMPARISONS:
        scored = [(_shared(a.old, b.new), a, b) for a in gone for b in fresh]
        for share, old, new in sorted(scored, key=lambda item: -item[0]):
            if share > 0.5 and old in gone and new in fresh:
                gone.remove(old)
                fresh.remove(new)
                found.append(Edit(old.old, new.new))
    return sorted(found + gone + fresh, key=lambda edit: edit.path)


def _content_and_name(side: Side) -> object:
    return side.content, posixpath.basename(side.path)


def _content(side: Side) -> object:
    return side.content


def _stem(side: Side) -> object:
    return posixpath.basename(side.path).rpartition(".")[0]


def _shared(old: Side, new: Side) -> float:
    if old.content == new.content:
        return 1
    before, after = old.distinct_lines, new.distinct_lines
    return len(before & after) / max(len(before), len(after), 1)
