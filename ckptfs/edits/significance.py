"""Which of a command's changes a person would want to hear of. The log and `undo` both ask here."""

import re
from collections.abc import Sequence
from functools import cached_property

from ckptfs import lines
from ckptfs.attribution.command_lines import host_kind
from ckptfs.edits.commands import Commands
from ckptfs.edits.files import FileChange, FileEdit, net_changes
from ckptfs.ignore.classifier import STAGE_PREFIX, Classifier
from ckptfs.model import LOCAL, ChangeKind, Entry, PathClass, Point, Run, is_under, same
from ckptfs.recorder.triggers import is_temporary
from ckptfs.store.tree import Tree

CACHE = re.compile(
    rb"(?:^|/)(?:__pycache__|\.(?:[^/]*cache|next|nuxt|svelte-kit|turbo|gradle|tox|nox|dart_tool))/"
)
"""In a path: a folder that rebuilds itself."""
OUTPUT = re.compile(
    CACHE.pattern
    + rb"|(?:^|/)(?:dist|build|out|target|obj|coverage|htmlcov|logs?|tmp|_build|_site)/"
    rb"|\.(?:o|a|d|so|obj|class|py[co]|map|tsbuildinfo|log(?:\.\w+)*|pid|lock|out|coverage"
    rb"|\w*cache)$"
)
HOOK = re.compile(rb"^(?!.*/refs/).*/hooks/[^/]+(?<!\.sample)$")
"""Among the paths of a repository: a program that git runs."""
SQLITE_SUFFIXES = (b"-wal", b"-shm", b"-journal")
_BUSY_VERSIONS = 5
_MOST_ADDED = 2


class Significance:
    """What is under a git-ignored path among `asked` always counts."""

    def __init__(self, commands: Commands, root: str, asked: Sequence[bytes] = ()) -> None:
        self._commands = commands
        self._store = commands.store
        self._root = root
        self._asked = [path for path in asked if path and self._is_ignored(path)]

    @property
    def is_widened(self) -> bool:
        """Whether more counts than usual, because of what was asked."""
        return bool(self._asked)

    @cached_property
    def _classifier(self) -> Classifier:
        return Classifier.of_tree(self._store.tree(), self._root)

    def _is_ignored(self, path: bytes) -> bool:
        return self._classifier.classify(path, True) is not PathClass.NORMAL

    def class_in(self, tree: Tree, path: bytes, is_dir: bool = False) -> PathClass:
        return Classifier.of_tree(tree, self._root).classify(path, is_dir)

    def _at(self, change: int, path: bytes) -> Entry | None:
        return self._tree(change).get(path)

    def _tree(self, change: int) -> Tree:
        return self._store.tree(Point(LOCAL, change))

    def net(self, edits: list[FileEdit]) -> list[FileChange]:
        """What ends up different. A file that was written back as it was does not."""
        spans = _spans(edits)
        # A virtual environment has a few files before the one that gives it away.
        rows = (row for run in {edit.row.run for edit in edits} for row in self._commands.rows(run))
        skipped = {row.path for row in rows if row.is_dir and row.path_class is PathClass.SKIPPED}
        found = []
        for effect in net_changes(edits):
            path = effect.path
            if path.startswith(STAGE_PREFIX) or is_temporary(effect.old_path or path):
                continue
            if effect.kind is ChangeKind.ADDED and any(is_under(path, top) for top in skipped):
                continue
            if effect.kind is ChangeKind.MODIFIED and effect.path_class is PathClass.NORMAL:
                first, last = spans[path][0], spans[path][-1]
                if same(self._at(first.since, path), self._at(last.change, path)):
                    continue
            if effect.old_path and effect.path_class in (PathClass.QUIET, PathClass.REPOSITORY):
                # To move a file to a git-ignored name, or into `.git`, is to take it away.
                then = self._tree(spans[effect.old_path][0].since)
                if self.class_in(then, effect.old_path, effect.is_dir) is PathClass.NORMAL:
                    effect = effect._replace(path_class=PathClass.NORMAL)
            found.append(effect)
        return found

    def of_command(self, run: Run, edits: list[FileEdit]) -> list[FileChange]:
        """Normal files, git-ignored ones that hold somebody's work, and lost installations."""
        effects, spans = self.net(edits), _spans(edits)
        quiet = [e for e in effects if e.path_class is PathClass.QUIET and not e.is_dir]
        added = sum(effect.kind is ChangeKind.ADDED for effect in quiet)
        writes = any(effect.kind is not ChangeKind.DELETED for effect in quiet)

        def counts(effect: FileChange) -> bool:
            if effect.path_class is PathClass.NORMAL:
                return True
            if any(is_under(effect.path, path) for path in self._asked):
                return True
            is_gone = effect.kind is ChangeKind.DELETED
            if effect.path_class is PathClass.SKIPPED:
                return is_gone and not OUTPUT.search(effect.path + b"/")
            if effect.path_class is PathClass.REPOSITORY or effect.path.endswith(SQLITE_SUFFIXES):
                return False
            if effect.is_dir:
                return effect.kind is ChangeKind.RENAMED and not OUTPUT.search(effect.path + b"/")
            if effect.kind is ChangeKind.ADDED and added > _MOST_ADDED:
                return False
            return not self._is_routine(run, effect, spans[effect.path], writes)

        return list(filter(counts, effects))

    def _is_routine(self, run: Run, effect: FileChange, span: list[FileEdit], writes: bool) -> bool:
        """Whether this is a build, a log or a database at work. In doubt it is not."""
        source = effect.old_path or effect.path
        is_output = bool(OUTPUT.search(source))
        if effect.kind is ChangeKind.DELETED and is_output:
            return writes or source.endswith((b".pid", b".lock"))
        if is_output and effect.kind is not ChangeKind.MODIFIED:
            return True
        old, new = self._at(span[0].since, source), self._at(span[-1].change, effect.path)
        if new and old and not effect.old_path:
            if old.size and not new.size:
                return False
            if same(old, new) or (is_output and not host_kind(run.command)):
                return True
        start = self._start_of(new)
        is_binary = b"\0" in start and not lines.is_utf16(start)
        if old is None:
            return is_binary
        if host_kind(run.command) and not is_binary:
            return is_output and len(span) >= _BUSY_VERSIONS
        is_in_place = new is not None and new.node == old.node
        if len(span) >= _BUSY_VERSIONS or (is_in_place and _is_database(start, run.command)):
            return True
        writer = self._store.journal.writer_of(old.node, span[0].since)
        is_again = writer is not None and bool(run.command) and writer.command == run.command
        folder = source.rpartition(b"/")[0]
        return is_again and (is_binary or (bool(folder) and self._is_ignored(folder)))

    def _start_of(self, entry: Entry | None) -> bytes:
        if entry is None or entry.content is None:
            return b""
        return self._store.content.open(entry.content).read(0, 1024)


def _is_database(start: bytes, command: str) -> bool:
    """Copying another database over one is not its daily work."""
    return start.startswith(b"SQLite format 3\0") and not re.search(r"\b(?:cp|mv|dd)\b", command)


def _spans(edits: list[FileEdit]) -> dict[bytes, list[FileEdit]]:
    """The edits that name each path."""
    found: dict[bytes, list[FileEdit]] = {}
    for edit in edits:
        for path in filter(None, (edit.path, edit.old_path)):
            found.setdefault(path, []).append(edit)
    return found
