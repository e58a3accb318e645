"""Finding text in every kept version."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from ckptfs.edits.authorship import Authorship
from ckptfs.edits.file_history import FileHistory
from ckptfs.history import path_filter
from ckptfs.history.file_versions import why_none
from ckptfs.history.matching import Match, Matcher
from ckptfs.history.open_workspace import OpenWorkspace, Path
from ckptfs.history.resolving import catch_up
from ckptfs.history.standing import coverage, standing
from ckptfs.ignore.classifier import Classifier
from ckptfs.model import UNKNOWN, PathClass, Version, is_under
from ckptfs.recorder.triggers import is_temporary
from ckptfs.store import scanning, versions
from ckptfs.store.row_ids import RowIds


class FoundLine(Struct, kw_only=True):
    path: str
    ref: str
    """The newest version that has the line. `path` and `line` are as they were there."""
    line: int
    text: str
    actor: str
    """Who wrote the line, as `blame` says."""
    row: str | None
    """The id of the row of the log that wrote it."""
    gone: bool
    """Whether the file no longer has the line, or is itself gone."""


class _Hit(NamedTuple):
    version: Version
    number: int
    text: str
    gone: bool


class _Scope:
    """The files to search."""

    def __init__(
        self,
        workspace: OpenWorkspace,
        history: FileHistory,
        typed: Sequence[Path],
        everything: bool,
    ) -> None:
        store = workspace.store
        self._everything = everything
        self._classify = Classifier.of_tree(store.tree(), workspace.root).classify
        checkout = None if typed else standing(workspace)
        self._top = checkout.top if checkout else b""
        self._covers = coverage(workspace, checkout) or bool
        self._places: list[bytes] = [] if typed else [self._top]
        self._names: list[Callable[[bytes], bool]] = []
        for each in typed:
            path = workspace.inside(each)
            if versions.spans(store, path):
                self._places.append(path)
                continue
            is_named = path_filter.by_name(workspace, each)
            if not any(map(is_named, scanning.all_paths(store))):
                raise why_none(store, path)
            self._names.append(is_named)
        former = {version.path for path in self._places for version in history.life(path)}
        self.contents: dict[bytes, list[int]] = defaultdict(list)
        for path in [b""] if self._names else {*self._places, *former}:
            for content, nodes in scanning.contents(store, path).items():
                self.contents[content] += nodes

    def has(self, path: bytes) -> bool:
        """A git-ignored file counts if it, or a git-ignored folder above it, was asked for."""
        places = [place for place in self._places if is_under(path, place)]
        is_named = any(picks(path) for picks in self._names)
        if not ((places or is_named) and self._covers(path)):
            return False
        return (
            self._everything
            or self._is_normal(path, False)
            or any(place == path or not self._is_normal(place, True) for place in places)
        )

    def _is_normal(self, path: bytes, is_dir: bool) -> bool:
        if path == self._top:
            return True
        return self._classify(path, is_dir) is PathClass.NORMAL and not is_temporary(path)


def search(
    workspace: OpenWorkspace,
    text: str,
    paths: Sequence[Path],
    *,
    regex: bool,
    ignore_case: bool,
    all: bool,
    limit: int | None,
    on_damage: Callable[[str], None] | None,
) -> list[FoundLine]:
    store = workspace.store
    matcher = Matcher(store, text, regex=regex, ignore_case=ignore_case)
    catch_up(workspace)
    with store.snapshot():
        history = FileHistory(store)
        scope = _Scope(workspace, history, paths, all)

        def report(content: bytes) -> None:
            assert on_damage
            for path in scanning.paths_of(store, scope.contents[content][0]):
                on_damage(os.fsdecode(path))

        matches = matcher.scan(scope.contents, report if on_damage else None)
        holders = {node for content in matches for node in scope.contents[content]}
        names = {path for node in holders for path in scanning.paths_of(store, node)}
        hits = sorted(
            _hits(history, scope, names, matches),
            key=lambda hit: (-hit.version.change, hit.version.path, hit.number),
        )
        return _describe(Authorship(history, workspace.root), RowIds(store), hits[:limit])


def _describe(authorship: Authorship, ids: RowIds, hits: list[_Hit]) -> list[FoundLine]:
    authors = authorship.of_lines([(hit.version, hit.number) for hit in hits])
    return [
        FoundLine(
            path=os.fsdecode(hit.version.path),
            ref=f"v{hit.version.change}",
            line=hit.number + 1,
            text=hit.text,
            actor=author.run.actor if author.run else UNKNOWN,
            row=ids.of_change(author.change) if author.run else None,
            gone=hit.gone,
        )
        for hit, author in zip(hits, authors, strict=True)
    ]


def _hits(
    history: FileHistory, scope: _Scope, paths: set[bytes], matches: dict[bytes, list[Match]]
) -> Iterator[_Hit]:
    """A line that lasted through many versions of a file is given once, in the newest."""

    def matches_in(version: Version) -> list[Match]:
        entry = version.entry
        return matches.get(entry.content, []) if entry and entry.content and entry.is_file else []

    has = cache(scope.has)
    now = history.store.tree()
    # Going backwards, each version learns from its successor how its file ends.
    ends: dict[Version, Version] = {}
    seen: dict[Version, set[str]] = defaultdict(set)
    holders = [each for path in paths for each in history.under_name(path) if matches_in(each)]
    for version in sorted(holders, key=lambda each: each.change, reverse=True):
        end = version
        for end in history.future(version):
            if end in ends:
                break
        ends[version] = end = ends.get(end, end)
        if not (has(version.path) or has(end.path)):
            continue
        current = end._replace(entry=now.get(end.path))
        remaining = {text for _, text in matches_in(current)}
        fresh = [match for match in matches_in(version) if match[1] not in seen[end]]
        seen[end].update(text for _, text in fresh)
        for number, text in fresh:
            yield _Hit(version, number, text, text not in remaining)
