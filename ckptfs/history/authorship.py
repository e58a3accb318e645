"""Who wrote each line of a file. Moving text is not writing it.

Lines are handed from each version to the one before, until a version has nowhere to hand them.
A command that moves text may also hand them to older versions, to a fork, or to git's history.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice, product, takewhile
from typing import NamedTuple

from ckptfs import lines
from ckptfs.git.blame import Commit, CommittedLines
from ckptfs.history import fork_sources
from ckptfs.history.file_history import FileHistory
from ckptfs.lines import kept_lines
from ckptfs.model import LOCAL, ChangeKind, Point, Run, Version
from ckptfs.store import versions
from ckptfs.store.location import Location

_VERSION_CONTROL = re.compile(r"\b(?:git|jj|hg)\b")
_COPIES_BACK = re.compile(r"\.checkpoints/")
MOVES_TEXT = (
    r"\b(?:jj|git(?: +-[cC] +\S+| +--\S+)* +(?:checkout|switch|restore|reset|stash|merge|pull"
    r"|rebase|cherry-pick|revert|clone|worktree|submodule|bisect|sparse-checkout))\b"
)
ONLY_MOVES = re.compile(MOVES_TEXT + r"(?: [^;&|<>\n`$]*)?")
_WORD = re.compile(rb"[\w\x80-\xff]")
_MOST_HOLDERS = 3
_Matching = Callable[[bytes, bytes], list[int]]


class Author(NamedTuple):
    change: int
    """The change that wrote the line, or that brought it into this workspace."""
    path: bytes
    """The file's name at that change."""
    run: Run | None = None
    """The command that wrote it. None if that was not seen, or retention dropped the record."""
    elsewhere: tuple[Location, int] | None = None
    """The workspace and change that `run` belongs to, for a line from a fork or a fork's origin."""
    commit: Commit | None = None


class Authorship:
    """With `ask_git`, lines that have no `run` get their `commit`, at the cost of running git."""

    def __init__(self, history: FileHistory, root: str, *, ask_git: bool = False) -> None:
        self._history = history
        self._store = history.store
        self._line = history.until.line
        self._ask_git = ask_git
        self._git = CommittedLines(self._store, root)

    def of(self, path: bytes) -> list[Author]:
        """One for each line of the file, as it is where the history ends."""
        version = self._history.at(path, self._history.until.change)
        text = self._history.text(version.entry) if version and version.entry else None
        if not (version and text):
            return []
        return self.of_lines([(version, number) for number in range(text.count(b"\n"))])

    def of_lines(self, wanted: Sequence[tuple[Version, int]]) -> list[Author]:
        """In one pass, the authors of lines in several versions of one file, given by index."""
        history = self._history
        # For each version: which of its lines are which of those wanted.
        waiting: dict[Version, list[tuple[int, int]]] = defaultdict(list)
        for asked, (version, number) in enumerate(wanted):
            waiting[version].append((number, asked))
        past = _Past(history, max(waiting, key=lambda each: each.change))
        found: dict[int, Author] = {}
        while waiting:
            version = max(waiting, key=lambda each: each.change)
            left, text = waiting.pop(version), past.text(version)
            if not text:  # Too large to compare.
                found.update((asked, Author(version.change, version.path)) for _, asked in left)
                continue
            is_certain = True
            for source, match in self._sources(past, version, left):
                if source.entry and source.entry.is_file and history.text(source.entry) is None:
                    is_certain = False  # Any line may come from a version that cannot be read.
                    continue
                kept = match(past.text(source), text)
                if handed := [(kept[own], asked) for own, asked in left if kept[own] >= 0]:
                    waiting[source] += handed
                    left[:] = [pair for pair in left if kept[pair[0]] < 0]
                if not left:
                    break
            if left:
                authors = self._first_seen(version, text, is_certain)
                found.update((asked, authors[own]) for own, asked in left)
        return [found[number] for number in range(len(found))]

    def _sources(
        self, past: "_Past", version: Version, left: list[tuple[int, int]]
    ) -> Iterator[tuple[Version, _Matching]]:
        """Where a version's lines may have come from, likeliest first. `left` shrinks meanwhile."""
        history = self._history
        run = history.run_of(version.change)
        parent = past.parent(version)
        is_mover = self._is_mover(version, run)
        if is_mover and (twin := past.twin(version)):
            yield twin, kept_lines
        if parent:
            yield parent, kept_lines
        # A command that takes lines out and puts them back, as in a slow save, wrote none.
        if run and parent and history.run_of(parent.change) == run:
            yield from product(past.before_run(parent, run), [kept_lines])
        if is_mover:
            own = lines.split(past.text(version))
            holders = past.holders({own[number] for number, _ in left}, version.change)
            yield from product(holders, [kept_lines, _reordered_lines])
        elif parent is None:
            yield from product(past.copied_from(version), [kept_lines])

    def _is_mover(self, version: Version, run: Run | None) -> bool:
        if run is None or version.entry is None:
            return False
        if run.is_ours or _COPIES_BACK.search(run.command):
            return True
        # git writes a new file under its own name. That tells it from `sed` in the same script.
        made = versions.first_named(self._store, version.entry.node, version.change + 1)
        return made == version.change and (
            bool(_VERSION_CONTROL.search(run.command))
            or self._history.effects(run.id).changed_repository
        )

    def _first_seen(self, version: Version, text: bytes, is_certain: bool) -> list[Author]:
        """The author of each line of a version, supposing that no earlier one here has it."""
        change, path = version.change, version.path
        run = self._history.run_of(change) if is_certain else None
        is_mover = self._is_mover(version, run)
        writer = None if run and is_mover and self._only_moves(run, change) else run
        authors = [Author(change, path, writer)] * text.count(b"\n")
        if (writer and is_mover) or (not writer and self._ask_git):
            seen = self._history.effects(run.id).last_change if run else change
            points = (Point(self._line, seen), self._history.until)
            for number, commit in self._git.commits(path, text, points).items():
                # A script may write a line and commit it, as well as check it out.
                if writer is None or commit.time < writer.id // 10**9:
                    authors[number] = Author(change, path, commit=commit)
        if self._line == LOCAL:
            for place, store, point in fork_sources.sources(self._store, change, run):
                self._adopt(authors, version, text, place, FileHistory(store, point))
        return authors

    def _only_moves(self, run: Run, change: int) -> bool:
        if run.is_ours:
            return self._store.checkpoints.of_plan(run.id, change) is not None
        return bool(ONLY_MOVES.fullmatch(run.command))

    def _adopt(
        self,
        authors: list[Author],
        version: Version,
        text: bytes,
        place: Location,
        other: FileHistory,
    ) -> None:
        """Take the authors of the lines that another workspace's copy of the file has too."""
        names = (each.path for each in self._history.past(version))
        held = (other.at(name, other.until.change) for name in names)
        theirs = next((each for each in held if each and each.entry), None)
        if not (theirs and theirs.entry):
            return
        known = Authorship(other, place.root, ask_git=self._ask_git).of(theirs.path)
        for number, source in enumerate(kept_lines(other.text(theirs.entry) or b"", text)):
            if source >= 0 and ((author := known[source]).run or author.commit):
                elsewhere = author.elsewhere or (place, author.change)
                authors[number] = author._replace(
                    change=version.change, path=version.path, elsewhere=elsewhere
                )


def _reordered_lines(old: bytes, new: bytes) -> list[int]:
    """As `kept_lines`, but in any order, and so only for lines with a word that each has once."""
    before, after = lines.split(old), lines.split(new)
    counts = Counter(before + after)
    places = {line: n for n, line in enumerate(before) if counts[line] == 2 and _WORD.search(line)}
    return [places.get(line, -1) for line in after]


class _Past:
    """The versions from which one file can have its lines."""

    def __init__(self, history: FileHistory, newest: Version) -> None:
        self._history = history
        self._newest = newest
        self._before_run: dict[int, list[Version]] = {}

    def text(self, version: Version) -> bytes:
        return (version.entry and self._history.text(version.entry)) or b""

    def parent(self, version: Version) -> Version | None:
        older = self._history.past(self._history.previous(version))
        return next((each for each in older if each.entry), None)

    def before_run(self, version: Version, run: Run) -> list[Version]:
        """The last version that another command made. Ask for newer versions first."""
        known = self._before_run.get(run.id)
        if known is None or (known and known[0].change >= version.change):
            older = (each for each in self._history.past(version) if each.entry)
            others = (each for each in older if self._history.run_of(each.change) != run)
            known = self._before_run[run.id] = list(islice(others, 1))
        return known

    def twin(self, version: Version) -> Version | None:
        """The newest earlier version with the same bytes."""
        assert version.entry
        same = self._by_content.get(version.entry.content, [])
        return next((each for each in same if each.change < version.change), None)

    def holders(self, wanted: set[bytes], before: int) -> list[Version]:
        """The versions that last had these lines; first the one with most of them."""
        votes: Counter[Version] = Counter()
        for line in wanted:
            lost = self._lost.get(line, [])
            end = bisect_left(lost, before, key=lambda each: each.change)
            votes.update(lost[max(end - _MOST_HOLDERS, 0) : end])
        return sorted(votes, key=lambda each: (votes[each], each.change), reverse=True)

    def copied_from(self, first: Version) -> Iterator[Version]:
        """The file that this one later replaced, if it began as a copy of that: `f.bak`, `tmp`."""
        history = self._history
        later = takewhile(lambda v: v.change <= self._newest.change, history.future(first))
        for rename in (each for each in later if each.kind is ChangeKind.RENAMED):
            original = history.at(rename.path, first.change - 1)
            if original and history.is_similar(original.entry, first.entry):
                yield original

    @cached_property
    def _all(self) -> list[Version]:
        return [each for each in self._history.all_named(self._newest.path) if each.entry]

    @cached_property
    def _by_content(self) -> dict[bytes | None, list[Version]]:
        found = defaultdict(list)
        for version in self._all:
            found[version.entry and version.entry.content].append(version)
        return found

    @cached_property
    def _lost(self) -> dict[bytes, list[Version]]:
        """For each line, oldest first, the versions that were the last to have it somewhere."""
        found = defaultdict(list)
        for version in reversed(self._all):
            text, after = self.text(version), self._history.next(version)
            own = lines.split(text)
            edits = lines.edits(text, self.text(after) if after else b"")
            for line in {line for edit in edits for line in own[edit.start : edit.end]}:
                found[line].append(version)
        return found
