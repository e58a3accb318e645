"""From the journal's rows to what a person would say was done to each file.

The journal has what programs did: drafts renamed into place, files moved aside or deleted and then
made again, copies whose original was removed. Here each save and each rename is one edit. This is
the only place that decides so.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from ckptfs.edits import renames
from ckptfs.git import sparse
from ckptfs.model import Change, ChangeKind, Entry, PathClass, Point, ancestors
from ckptfs.recorder.triggers import is_temporary
from ckptfs.store import versions
from ckptfs.store.contents import Contents
from ckptfs.store.store import Store

ADDED, MODIFIED = ChangeKind.ADDED, ChangeKind.MODIFIED
DELETED, RENAMED = ChangeKind.DELETED, ChangeKind.RENAMED
_MOST_REWRITES_COMPARED = 200
_LEAST_TELLING_SIZE = 16


class FileEdit(Struct, eq=False):
    """One save, creation, deletion or rename of a file or a folder."""

    row: Change
    """The row that completes it."""
    kind: ChangeKind
    path: bytes
    since: int
    """The last change at which the file was as this edit found it."""
    old_path: bytes | None = None
    """Where a renamed file was."""
    replaces: bool = False
    """Whether a renamed file took the name of another, which is gone."""
    partner: "FileEdit | None" = None
    """The other half, where one edit ended a name and another began one.

    The halves are a draft's deletion and the save that it became, a file's save and its backup's
    creation, or the deletion and the arrival of a file that was renamed by copying.
    """
    is_made_anew: bool = False
    """Whether the file was created under its own name, which is how git writes every file."""

    is_revealed: bool = False
    """Whether the file was there all along, in a folder that has ceased to be skipped."""
    is_sparse: bool = False
    """Whether a sparse checkout only hid the file, or showed it again."""
    is_scratch: bool = False
    """Whether this is the end of a draft that the same command wrote, which nobody wants back."""
    vacated: "FileEdit | None" = None
    """For a new file, the deletion by which the same change took another away to a new name."""

    @property
    def change(self) -> int:
        return self.row.id

    @property
    def is_half_a_rename(self) -> bool:
        """True for a deletion whose file lives on under its partner's name."""
        return self.kind is DELETED and self.partner is not None and self.partner.kind is RENAMED

    @property
    def rows(self) -> set[int]:
        """The changes without which this edit would not be whole."""
        halves = [] if self.is_scratch else [self]
        if self.partner and RENAMED in (self.kind, self.partner.kind):
            halves.append(self.partner)
        return {number for half in halves for number in (half.since + 1, half.change)}


class FileChange(NamedTuple):
    """How one file ends up different."""

    path: bytes
    kind: ChangeKind
    old_path: bytes | None
    """Set for a rename."""
    is_dir: bool
    old: Entry | None = None
    new: Entry | None = None
    """Neither is set where the journal's rows were read, and no tree."""
    path_class: PathClass = PathClass.NORMAL

    def seen_from(self, top: bytes) -> "FileChange":
        """The same change, with the paths that lie under a checkout's top given from there."""
        old_path = self.old_path and self.old_path.removeprefix(top + b"/")
        return self._replace(path=self.path.removeprefix(top + b"/"), old_path=old_path)


def file_edits(store: Store, line: int, rows: list[Change]) -> list[FileEdit]:
    """The edits that some rows of one command come to. Both are oldest first."""
    edits = _Reading(store, line, [row for row in rows if row.kind is not ChangeKind.TOUCHED]).edits
    revealed = {row.id for row in in_revealed_folders(store, line, rows) if row.kind is ADDED}
    for edit in edits if revealed else ():
        edit.is_revealed = edit.change in revealed
    return edits


def edits_in(store: Store, line: int, rows: Iterable[Change]) -> list[FileEdit]:
    """As `file_edits`, for rows of any commands."""
    by_run = defaultdict(list)
    for row in rows:
        by_run[row.run].append(row)
    return in_order(file_edits(store, line, own) for own in by_run.values())


def in_order(edits: Iterable[Iterable[FileEdit]]) -> list[FileEdit]:
    return sorted((edit for some in edits for edit in some), key=_place)


def _place(edit: FileEdit) -> tuple[int, bool]:
    return edit.row.id, edit.kind is not DELETED


class _Reading:
    def __init__(self, store: Store, line: int, rows: list[Change]) -> None:
        self._store, self._line = store, line
        self._contents = Contents(store.content)
        self._found: dict[FileEdit, None] = {}
        self._last: dict[bytes, FileEdit] = {}
        self._created: set[bytes] = set()
        """The paths of the files that the command made."""
        self._moved_away: dict[bytes, FileEdit] = {}
        self._deleted = {row.path: row.id for row in rows if row.kind is DELETED}
        for row in rows:
            self._take(row)
        if rows:
            self._mark_sparse(rows)
        self._pair_renames()
        self.edits = in_order([self._found])

    def _at(self, change: int, path: bytes) -> Entry | None:
        return self._store.tree(Point(self._line, change)).get(path)

    def _add(self, edit: FileEdit) -> FileEdit:
        self._found[edit] = None
        self._last[edit.path] = edit
        return edit

    def _take(self, row: Change) -> None:
        source = row.old_path
        if source is None:
            if row.kind is ADDED:
                self._arrive(row).is_made_anew = True
            else:
                self._add(FileEdit(row, row.kind, row.path, row.id - 1))
        elif self._is_draft(row, source):
            draft = self._add(FileEdit(row, DELETED, source, row.id - 1))
            draft.is_scratch = source in self._created
            self._created.discard(source)
            draft.partner = self._arrive(row)
            draft.partner.partner = draft
        else:
            edit = FileEdit(row, RENAMED, row.path, row.id - 1, source, row.kind is MODIFIED)
            self._moved_away.pop(row.path, None)
            self._last.pop(source, None)
            self._created -= {source, row.path}
            self._moved_away[source] = self._add(edit)
            if row.is_dir:  # The names below it no longer mean what they did.
                self._forget_below(source, row.path)

    def _forget_below(self, *folders: bytes) -> None:
        prefixes = tuple(folder + b"/" for folder in folders)
        for known in (self._last, self._moved_away):
            for path in [path for path in known if path.startswith(prefixes)]:
                del known[path]

    def _is_draft(self, row: Change, source: bytes) -> bool:
        """Whether a file was made only to be put in another's place: just now, or as its copy."""
        if row.is_dir or (row.kind is MODIFIED and self._at(row.id, source)):
            return False
        if is_temporary(row.path) and not is_temporary(source):
            return False
        if source in self._created:
            return True
        if not (earlier := [s for s in self._spans(row.path) if s[0] < row.id]):
            return False
        made = row.id
        for born, died, _ in reversed(self._spans(source)):
            made = born if died == made else made
        original = self._at(made - 1, row.path) if earlier[-1][1] > made else None
        return any(
            renames.is_similar(self._contents, original, self._at(change, source))
            for change in (row.id - 1, made)
        )

    def _spans(self, path: bytes) -> list[tuple[int, int, int]]:
        return versions.spans(self._store, path, self._line)

    def _arrive(self, row: Change) -> FileEdit:
        """A name that the command freed and now fills again is the same file, saved."""
        edit = FileEdit(row, MODIFIED if row.kind is MODIFIED else ADDED, row.path, row.id - 1)
        last, moved = self._last.get(row.path), self._moved_away.pop(row.path, None)
        if last and last.kind is DELETED and last.row.is_dir == row.is_dir and not last.partner:
            del self._found[last]
            edit.kind, edit.since = MODIFIED, last.since
        elif moved and self._is_backup(moved, row):
            moved.kind, moved.old_path = MODIFIED if moved.replaces else ADDED, None
            edit.kind, edit.since = MODIFIED, moved.since
            moved.replaces, moved.partner = False, edit
        if edit.kind is ADDED:
            self._created.add(row.path)
        return self._add(edit)

    def _is_backup(self, moved: FileEdit, row: Change) -> bool:
        """Whether a file was only moved aside, for a new version to take its name."""
        if row.is_dir or moved.row.is_dir or self._at(moved.change, row.path):
            return False
        return (
            self._deleted.get(moved.path, 0) > row.id
            or is_temporary(moved.path)
            or _is_named_after(moved.path, row.path)
            or renames.is_similar(
                self._contents, self._at(moved.since, row.path), self._at(row.id, row.path)
            )
        )

    def _mark_sparse(self, rows: list[Change]) -> None:
        ends = (rows[0].id - 1, rows[-1].id)
        trees = [self._store.tree(Point(self._line, end)) for end in ends]
        if not (git_dirs := sparse.sparse_git_dirs(trees[1], rows)):
            return
        before, after = (sparse.Hidden(tree, git_dirs) for tree in trees)
        for edit in self._found:
            if edit.row.path_class is PathClass.NORMAL and edit.kind in (ADDED, DELETED):
                was, now = (side.has(edit.path, edit.row.is_dir) for side in (before, after))
                edit.is_sparse = (
                    now if edit.kind is DELETED else was and (edit.row.is_dir or not now)
                )

    def _pair_renames(self) -> None:
        """git, `restore` and `cp a b && rm a` rename by writing one file and deleting another."""
        by_path: dict[bytes, list[FileEdit]] = defaultdict(list)
        for edit in self._found:
            is_file = not (edit.row.is_dir or edit.is_sparse)
            if is_file and edit.row.path_class in (PathClass.NORMAL, PathClass.QUIET):
                by_path[edit.path].append(edit)
                if edit.old_path:
                    by_path[edit.old_path].append(edit)
        gone: dict[bytes, FileEdit] = {}
        come: dict[bytes, FileEdit] = {}
        # The files that come and go with a linked worktree are git's copies, and not renamed.
        links = (e for e in self._found if e.path.endswith(b"/.git") and not e.row.is_dir)
        worktrees = tuple(e.path.removesuffix(b".git") for e in links if e.kind is not MODIFIED)
        for path, own in by_path.items():
            first, last = own[0], own[-1]
            if path.startswith(worktrees):
                continue
            if last.kind is DELETED and first.kind is not ADDED and not last.partner:
                gone[path] = last
            elif (
                first.kind is ADDED
                and last.kind is not DELETED
                and not any(e.old_path for e in own)
            ):
                come[path] = first
        if not (gone or come):
            return
        once = (own[0] for own in by_path.values() if len(own) == 1 and own[0].kind is MODIFIED)
        rewritten = [edit for edit in once if not edit.partner or edit.partner.is_scratch]
        for edit in rewritten if len(rewritten) <= _MOST_REWRITES_COMPARED else ():
            if self._is_another_file(edit):
                gone[edit.path] = come[edit.path] = edit
        if gone and come:
            old = {path: self._at(edit.since, path) for path, edit in gone.items()}
            new = {path: self._at(by_path[path][-1].change, path) for path in come}
            for target, source in renames.pair(self._contents, _files(old), _files(new)).items():
                earlier = [edit.change for edit in by_path[source] if edit is not gone[source]]
                is_backup = gone[source].kind is not DELETED and _is_named_after(target, source)
                if max(earlier, default=0) < come[target].change and not is_backup:
                    self._rename(gone[source], come[target])

    def _is_another_file(self, edit: FileEdit) -> bool:
        """Whether a file gave way to a new one unlike it, as when git reuses a name."""
        old, new = (self._at(change, edit.path) for change in (edit.since, edit.change))
        if not (old and new) or edit.row.path_class is not PathClass.NORMAL:
            return False
        return min(old.size, new.size) >= _LEAST_TELLING_SIZE and not renames.is_similar(
            self._contents, old, new
        )

    def _rename(self, loss: FileEdit, arrival: FileEdit) -> None:
        if loss.kind is not DELETED:
            refill, row = loss, loss.row._replace(id=loss.since + 1)
            loss = FileEdit(row, DELETED, refill.path, refill.since)
            self._found[loss] = None
            refill.vacated = loss if loss.change == refill.change else None
            refill.kind = ADDED if refill.kind is MODIFIED else refill.kind
            refill.since, refill.replaces = refill.change - 1, False
        if arrival.partner:
            arrival.partner.partner = None
        arrival.replaces = arrival.kind is MODIFIED
        arrival.kind, arrival.old_path = RENAMED, loss.path
        arrival.partner, loss.partner = loss, arrival


def _is_named_after(backup: bytes, original: bytes) -> bool:
    return os.path.basename(backup).startswith(os.path.basename(original))


def _files(entries: dict[bytes, Entry | None]) -> dict[bytes, Entry]:
    return {path: entry for path, entry in entries.items() if entry and not is_temporary(path)}


def net_changes(edits: Iterable[FileEdit]) -> list[FileChange]:
    """What edits leave different. A file that came and went is nothing."""
    existed: dict[bytes, bool] = {}
    exists: dict[bytes, bool] = {}
    origins: dict[bytes, bytes] = {}
    last: dict[bytes, Change] = {}
    found = []
    for edit in (edit for edit in edits if not edit.is_sparse):
        path, source = edit.path, edit.old_path
        if edit.kind is MODIFIED and not exists.get(path, True) and existed[path]:
            # Somebody else has given the name of a deleted file to another.
            found.append(
                FileChange(path, DELETED, None, last[path].is_dir, path_class=last[path].path_class)
            )
        existed.setdefault(path, edit.replaces or edit.kind in (MODIFIED, DELETED))
        exists[path] = edit.kind is not DELETED
        last[path] = edit.row
        if source is not None:
            if not edit.partner:
                existed.setdefault(source, True)
                exists[source] = False
                last.setdefault(source, edit.row)
            origins[path] = origins.pop(source, source)
        elif edit.kind is DELETED and not edit.is_half_a_rename:
            origins.pop(path, None)
    gone = {path for path in existed if existed[path] and not exists[path]}
    for path, row in last.items():
        if not exists[path]:
            continue
        kind, origin = MODIFIED if existed[path] else ADDED, None
        if kind is ADDED and origins.get(path) in gone:
            kind, origin = RENAMED, origins[path]
            gone.remove(origins[path])
        found.append(FileChange(path, kind, origin, row.is_dir, path_class=row.path_class))
    for path in sorted(gone):
        row = last[path]
        found.append(FileChange(path, DELETED, None, row.is_dir, path_class=row.path_class))
    return found


def whole_edits(edits: Iterable[FileEdit], chosen: set[int]) -> set[int]:
    """These changes, with the others of each edit that one of them is part of."""
    return chosen.union(*(edit.rows for edit in edits if not chosen.isdisjoint(edit.rows)))


def in_revealed_folders(store: Store, line: int, changes: list[Change]) -> Iterator[Change]:
    """A command's changes inside a folder that it took out of being skipped, as by renaming it.

    The files that were there all along are recorded as added, though nobody wrote them just then.
    """
    revealed: set[tuple[int, bytes]] = set()
    for change in changes:
        paths = filter(None, (change.path, change.old_path)) if revealed else ()
        if any((change.run, folder) in revealed for path in paths for folder in ancestors(path)):
            yield change
        elif change.kind is ChangeKind.TOUCHED and change.is_dir:
            earlier = store.tree(Point(line, change.id - 1)).get(change.path)
            if earlier and earlier.not_kept:
                revealed.add((change.run, change.path))
