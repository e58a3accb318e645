"""What is known of each command in the journal, worked out when first asked for."""

from functools import cache, lru_cache

from ckptfs.edits.files import FileEdit, file_edits, in_order
from ckptfs.git.intervals import classed_with_hindsight
from ckptfs.git.objects import Objects
from ckptfs.ignore.classifier import Classifier
from ckptfs.model import FIRST_COPY, LOCAL, UNKNOWN, Change, ChangeKind, PathClass, Point, Run
from ckptfs.store.store import Store


class Commands:
    """Knows the history up to `until`. Use it within one snapshot of the store."""

    def __init__(self, store: Store, until: Point | None = None) -> None:
        self.store = store
        self.until = until or store.journal.head
        self.journal = store.journal_of(self.until.line)
        self.run = cache(lambda number: self.journal.run(number) or Run(number, UNKNOWN))
        self.row = lru_cache(4096)(self._row)
        self.rows = lru_cache(1024)(self._rows)
        self.edits = lru_cache(1024)(self._edits)
        self.plan = cache(store.checkpoints.of_plan)
        self.objects = cache(self._open_objects)
        self._by_row = lru_cache(1024)(self._edits_by_row)
        self._thinned_until = self.journal.thinned_until()

    def _row(self, change: int) -> Change | None:
        """None for the first copy, and where retention has merged several changes."""
        is_merged = change <= self._thinned_until and self.journal.thinned(change - 1, change)
        return None if change <= FIRST_COPY or is_merged else self.journal.change(change)

    def run_of(self, change: int) -> Run | None:
        row = self.row(change)
        return self.run(row.run) if row else None

    def _rows(self, run: int) -> list[Change]:
        rows = self.journal.changes_of_run(run)
        rows = [row for row in rows if FIRST_COPY < row.id <= self.until.change]
        if self.until.line != LOCAL:
            return rows
        return self._classed_by_own_checkout(classed_with_hindsight(self.store, rows))

    def _classed_by_own_checkout(self, rows: list[Change]) -> list[Change]:
        """Once a checkout's `.git` has gone, the rest of it may look ignored by the one around."""
        deleted = [row for row in rows if row.kind is ChangeKind.DELETED]
        tops = tuple(r.path.removesuffix(b".git") for r in deleted if r.path.endswith(b"/.git"))
        if not tops:
            return rows
        classify = Classifier.of_tree(self.store.tree(Point(LOCAL, rows[0].id - 1))).classify
        own = {
            row.id
            for row in deleted
            if row.path_class is PathClass.QUIET and row.path.startswith(tops)
            if classify(row.path, row.is_dir) is PathClass.NORMAL
        }
        return [row._replace(path_class=PathClass.NORMAL) if row.id in own else row for row in rows]

    def _edits(self, run: int) -> list[FileEdit]:
        return file_edits(self.store, self.until.line, self.rows(run))

    def edits_since(self, after: int) -> list[FileEdit]:
        """Everybody's, oldest first. An edit that began earlier is whole."""
        runs = self.journal.runs(after, self.until.change)
        return in_order((e for e in self.edits(run.id) if e.change > after) for run in runs)

    def _edits_by_row(self, run: int) -> dict[tuple[int, bytes], FileEdit]:
        found: dict[tuple[int, bytes], FileEdit] = {}
        for edit in self.edits(run):
            found[edit.since + 1, edit.path] = found[edit.change, edit.path] = edit
            if edit.old_path and not edit.partner:
                found[edit.change, edit.old_path] = edit
        return found

    def edit_at(self, change: int, path: bytes) -> FileEdit | None:
        """The edit that this change to a path is part of. None if the path's folder was moved."""
        row = self.row(change)
        return self._by_row(row.run).get((change, path)) if row else None

    def _open_objects(self, root: str, git_dir: bytes) -> Objects:
        if self.store.plain_root is not None:  # The recorder never goes through its own mount.
            root = f"/proc/self/fd/{self.store.plain_root}"
        objects = Objects(root, git_dir)
        self.store.until_snapshot_ends.callback(objects.close)
        return objects
