"""What one command destroyed of the files that were there, judged by their bytes."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, cached_property

from ckptfs import lines
from ckptfs.attribution.command_lines import host_kind
from ckptfs.edits.authorship import Authorship
from ckptfs.edits.commands import Commands
from ckptfs.edits.file_history import FileHistory
from ckptfs.edits.files import DELETED, MODIFIED, FileChange, FileEdit
from ckptfs.edits.generated import is_generated
from ckptfs.edits.git_moves import GitMoves
from ckptfs.edits.held_by_git import HeldByGit
from ckptfs.edits.line import Means
from ckptfs.edits.losses import Kind, Loss, Owner
from ckptfs.edits.lost_text import is_wholly_replaced, lost_lines, not_rewritten
from ckptfs.edits.significance import CACHE, OUTPUT
from ckptfs.edits.summary import Part
from ckptfs.git.folders import system_of
from ckptfs.git.state import checkout_of
from ckptfs.ignore.classifier import REBUILDABLE_NAMES, Classifier
from ckptfs.model import FIRST_COPY, LOCAL, USER, Entry, PathClass, Point, Run, join, same
from ckptfs.store.reviews import NOT_AGENTS
from ckptfs.store.tree import Tree
from ckptfs.store.turns import Turn

_BY_PRODUCT = re.compile(
    rb"(?:^|/)(?:[^/]+\.(?:egg|dist)-info|\.eggs|\.hypothesis|\.nyc_output|\.tap|\.wireit"
    rb"|node_modules|CMakeFiles|test-results|playwright-report|\.husky/_)/"
    rb"|(?:^|/)(?:\.DS_Store|\.coverage\.[^/]+|coverage\.(?:xml|json)|lcov\.info|junit\.xml|tags"
    rb"|package-lock\.json)$|\.(?:whl|tgz|gcda|gcno)$"
)
"""These are what tools leave behind beyond `OUTPUT`. The log lists them, but nobody misses them."""
_PROGRAMS = (b"\x7fELF", b"\0asm", b"!<arch>")
_DATABASE = b"SQLite format 3\0"
_LEAST_REPLACED = 16
"""A file of fewer bytes, such as a version number, cannot be edited without replacing all of it."""
_START = 1024
_MOST_COMPARED = 1000
_LARGEST_COMPARED = 2 * 1024**2


class FileLosses:
    def __init__(self, commands: Commands, root: str, part: Part, turn: Turn | None) -> None:
        self._commands, self._root, self._turn = commands, root, turn
        self._store = commands.store
        self._history = FileHistory(self._store)
        self._history.commands = commands  # These have the edits worked out already.
        self._contents, self._git = self._history.contents, GitMoves(commands, root)
        self._run = self._commands.run(part.run)
        self._before = self._tree(part.first - 1).remembering()
        self._at_start = self._tree(turn.after).remembering() if turn else self._before
        self._checkout = cache(lambda folder: checkout_of(self._before, join(folder, b"_")))
        self._held_in = cache(lambda checkout: HeldByGit(self._commands, root, checkout, part))
        self._host = cache(host_kind)
        self._is_typing = self._run.actor == USER and self._host(self._run.command) == "editor"

    def _tree(self, change: int) -> Tree:
        return self._store.tree(Point(LOCAL, change))

    def _writer(self, entry: Entry, change: int) -> Run | None:
        """The command that last wrote a file, unless that was unseen or only put it back."""
        if self._tree(FIRST_COPY).entry(entry.node) == entry:
            return None
        writer = self._store.journal.writer_of(entry.node, change)
        return None if writer and self._commands.plan(writer.id) else writer

    def _held(self, path: bytes) -> HeldByGit:
        return self._held_in(self._checkout(os.path.dirname(path)))

    def find(self, changes: list[FileChange], edits: list[FileEdit]) -> Iterator[Loss]:
        """Yield the losses among the changes that matter. `describe` adds whose they were."""
        first = {edit.path: edit for edit in reversed(edits)}
        last = {edit.path: edit for edit in edits}
        moved = {edit.old_path for edit in edits}
        moved.update(edit.path for edit in edits if edit.kind is DELETED and edit.partner)
        rewritten = []
        for change in changes:
            path = change.path
            if change.kind not in (DELETED, MODIFIED) or path not in last:
                continue
            if (change.kind is DELETED and path in moved) or self._is_by_another_system(change):
                continue
            edit, since = last[path], first[path].since
            old = self._found_by(first[path])
            if old is None or self._is_turns_own(path, old, since):
                continue
            is_ignored = change.path_class is PathClass.QUIET
            loss = Loss(Kind.DELETED, path, self._run.id, edit.change, since, is_ignored)
            loss.is_kept = not old.not_kept
            if change.path_class is PathClass.SKIPPED:
                if self._is_skipped_work(path, old):
                    yield loss
            elif not (old.is_dir or self._is_output(loss, old)):
                new = None if change.kind is DELETED else self._left_by(edit)
                if new and new.size:
                    rewritten.append((loss, edit, old, new))
                elif found := self._gone(loss, edit, old, new):
                    yield found
        # Reading is what costs. Of very many files, those are read that have shrunk the most.
        rewritten.sort(key=lambda each: (not each[0].is_ignored, each[3].size / (each[2].size + 1)))
        yield from filter(None, (self._rewritten(*each) for each in rewritten[:_MOST_COMPARED]))

    def _found_by(self, edit: FileEdit) -> Entry | None:
        """A file that is changed in place can be looked up by its node, which is much quicker."""
        tree, row = self._tree(edit.since), edit.row
        is_in_place = edit.since + 1 == row.id and row.old_path is None and edit.kind is row.kind
        return (tree.entry(row.node) if is_in_place else None) or tree.get(edit.path)

    def _left_by(self, edit: FileEdit) -> Entry | None:
        return self._tree(edit.change).entry(edit.row.node)

    def _is_by_another_system(self, change: FileChange) -> bool:
        """Only git's objects can be read, so what jj or Mercurial checks out is taken on trust."""
        return change.path_class is PathClass.NORMAL and self._uses_another_system

    @cached_property
    def _uses_another_system(self) -> bool:
        rows = self._commands.rows(self._run.id)
        inside = (row for row in rows if row.path_class is PathClass.REPOSITORY)
        return any(row.kind is not DELETED and system_of(row.path) != "git" for row in inside)

    def _is_turns_own(self, path: bytes, old: Entry, since: int) -> bool:
        """Whether the turn itself made this file, and nobody else has written to it last."""
        if self._turn is None or self._at_start.entry(old.node) or self._at_start.get(path):
            return False
        return self._is_turns(old, since)

    def _is_turns(self, version: Entry, change: int) -> bool:
        writer = self._writer(version, change)
        return bool(self._turn and writer and writer.id in self._turn.runs)

    def _is_skipped_work(self, path: bytes, old: Entry) -> bool:
        """Whether `.ckptignore` keeps this out of the history, and no installer rebuilds it."""
        is_rebuildable = not REBUILDABLE_NAMES.isdisjoint(path.split(b"/"))
        return not is_rebuildable and Classifier.of_tree(self._before).skips(path, old.is_dir)

    def _is_output(self, loss: Loss, old: Entry) -> bool:
        """What git tracks, or what was typed in an editor, is no output whatever its name."""
        path = loss.path
        if CACHE.search(path):
            return True
        if OUTPUT.search(path) or _BY_PRODUCT.search(path):
            is_output = loss.is_ignored or not self._held(path).tracks(path)
        else:
            is_output = loss.is_ignored and (
                self._held(path).has_source_of(path) or self._is_generated(path, old)
            )
        writer = self._writer(old, loss.since) if is_output else None
        is_typed = writer and writer.command and self._host(writer.command) in ("editor", "agent")
        return is_output and not is_typed

    def _is_generated(self, path: bytes, entry: Entry) -> bool:
        start = self._contents.start(entry, _START)
        return start.startswith(_PROGRAMS) or is_generated(path, lines.split(start))

    def _is_by_git(self, edit: FileEdit) -> bool:
        return self._git.means_of(self._run.id, edit) is Means.GIT

    def _gone(self, loss: Loss, edit: FileEdit, old: Entry, new: Entry | None) -> Loss | None:
        if new and not old.size:
            return None
        if self._is_by_git(edit):
            # git had the file in a commit, so only a later writer's lines can be lost with it.
            return self._discarded(loss, old, b"")
        loss.kind = Kind.EMPTIED if new else Kind.DELETED
        return loss

    def _rewritten(self, loss: Loss, edit: FileEdit, old: Entry, new: Entry) -> Loss | None:
        if (old.content and old.content == new.content) or not old.size:
            return None
        loss.kind = Kind.OVERWRITTEN if loss.is_ignored else Kind.REPLACED
        was, now = self._text(old), self._text(new)
        if was is None or now is None:
            is_back = same(self._at_start.get(loss.path), new) and self._is_turns(old, loss.since)
            if is_back or not self._is_other_data(loss, old, new):
                return None
            return self._discarded(loss, old, b"") if self._is_by_git(edit) else loss
        if not (lost := lost_lines(was.split(b"\n"), now)):
            return None
        if loss.is_ignored:
            return None if self._is_typing or self._are_turns_own(loss, old, lost) else loss
        if self._is_generated(loss.path, old) and self._is_generated(loss.path, new):
            return None
        is_whole = old.size >= _LEAST_REPLACED and is_wholly_replaced(was, now, lost)
        if is_whole and not (self._are_turns_own(loss, old, lost) or self._is_by_git(edit)):
            return loss
        return None if self._is_typing else self._discarded(loss, old, now)

    def _text(self, entry: Entry | None) -> bytes | None:
        return self._contents.text(entry) if entry and entry.size <= _LARGEST_COMPARED else None

    def _is_other_data(self, loss: Loss, old: Entry, new: Entry) -> bool:
        """A file that has no lines to compare is judged by its size and by how it starts."""
        if old.is_symlink != new.is_symlink:
            return new.is_symlink
        if not (old.content and new.content):
            return 2 * new.size < old.size
        was, now = (self._contents.start(entry, _START) for entry in (old, new))
        if was.startswith(_DATABASE) and now.startswith(_DATABASE):
            return loss.is_ignored  # Its daily work is not among the changes that matter.
        if was.startswith(_PROGRAMS) or old.is_symlink:
            return False
        is_text = lines.is_text(was) and lines.is_text(now)
        return 10 * new.size < old.size if is_text else not now.startswith(was)

    def _are_turns_own(self, loss: Loss, old: Entry, lost: list[bytes]) -> bool:
        """Whether the turn has only taken back lines that it had written itself."""
        if not self._is_turns(old, loss.since):
            return False
        original = self._text(self._at_start.get(loss.path))
        return original is not None and lost_lines(lost, original) == lost

    def _discarded(self, loss: Loss, old: Entry, now: bytes) -> Loss | None:
        was = self._text(old)
        if not self._has_other_writers(loss):
            return None
        held = self._held(loss.path)
        if not held.exists or held.holds(loss.path, old.size, was):
            return None
        if was is None:  # It has no lines, so all of it is the work of whoever wrote it last.
            writer = self._writer(old, loss.since)
            return loss if writer and self._is_another(writer) else None
        lost, written = lost_lines(was.split(b"\n"), now), lost_lines(now.split(b"\n"), was)
        for version in held.versions(loss.path):
            if not (lost := lost_lines(lost, version)):
                return None
            written = lost_lines(written, version)
        authors = self._authors(loss, not_rewritten(lost, written))
        others = [author for author in authors if self._is_another(author)]
        loss.kind, loss.lines, loss.owners = Kind.DISCARDED, len(others), _owners(others)
        return loss if others else None

    def _is_another(self, author: Run | None) -> bool:
        """What was there before the history began counts as the person's."""
        run = self._run
        if run.actor == USER:
            return author is not None and author.actor not in NOT_AGENTS
        return author is None or (author.actor, author.session) != (run.actor, run.session)

    def _has_other_writers(self, loss: Loss) -> bool:
        """This spares opening git's objects for the person's edits to files of their own."""
        if self._run.actor != USER:
            return True
        versions = self._history.under_name(loss.path)
        runs = (
            self._commands.run_of(each.change) for each in versions if each.change <= loss.since
        )
        return any(each.old_path for each in versions) or any(map(self._is_another, runs))

    def _authors(self, loss: Loss, lost: list[bytes]) -> list[Run | None]:
        if not lost:
            return []
        file = Authorship(self._history, self._root).file(loss.path, loss.since)
        wanted = {line.strip() for line in lost}
        gone = [line for line in file.text.lines if line.text.strip() in wanted]
        for name in {line.author.path for line in gone} - {loss.path}:
            for version in self._held(name).versions(name):  # git may have them under that name.
                wanted = set(lost_lines(wanted, version))
        authors = (line.author for line in gone if line.text.strip() in wanted)
        # A line that git brought from a stash or a merge counts for whoever had it brought.
        return [author.run or self._commands.run_of(author.change) for author in authors]

    def describe(self, loss: Loss) -> Loss:
        """Fill in whose work was lost. This reads the file and git, so only some losses get it."""
        old = self._tree(loss.since).get(loss.path)
        if old is None or loss.kind in (Kind.DISCARDED, Kind.GIT, Kind.HOOK):
            return loss
        held, text = self._held(loss.path), self._text(old)
        if not loss.is_ignored and held.holds(loss.path, old.size, text):
            loss.is_committed = True
            return loss
        authors = [self._writer(old, loss.since)]
        if text is not None:
            now = self._text(self._tree(loss.change).get(loss.path)) or b""
            lost = lost_lines(text.split(b"\n"), now)
            for version in () if loss.is_ignored else held.versions(loss.path):
                lost = lost_lines(lost, version)
                loss.is_committed = not lost
            authors = self._authors(loss, lost)
        loss.owners, loss.lines = _owners(authors), len(authors) if held.exists else 0
        return loss


def _owners(authors: list[Run | None]) -> list[Owner]:
    counted = Counter(Owner(run.actor, run.session) for run in authors if run)
    return [owner for owner, _ in counted.most_common()]
