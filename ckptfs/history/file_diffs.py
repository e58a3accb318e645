"""Entries and file changes, as the API gives them."""

import os
import stat

from ckptfs.edits.files import FileChange
from ckptfs.history.compare import Comparison
from ckptfs.history.patch import line_counts
from ckptfs.history.results import FileDiff, TreeEntry
from ckptfs.model import Entry
from ckptfs.store.times import format_moment


def type_of(entry: Entry) -> str:
    return "directory" if entry.is_dir else "link" if entry.is_symlink else "file"


def mode_of(entry: Entry) -> str:
    return f"{stat.S_IMODE(entry.mode):o}"


def tree_entry(path: bytes, entry: Entry) -> TreeEntry:
    return TreeEntry(
        path=os.fsdecode(path),
        type=type_of(entry),
        mode=mode_of(entry),
        size=entry.size,
        time=format_moment(entry.mtime_ns),
        not_kept=entry.not_kept or None,
    )


def file_diffs(comparison: Comparison, count_lines: bool) -> list[FileDiff]:
    found = [_file_diff(change) for change in comparison.changes]
    if count_lines:
        for diff, change in zip(found, comparison.changes, strict=True):
            counts = line_counts(comparison.contents.blocks, change)
            diff.added, diff.removed = counts or (None, None)
    return found


def _file_diff(change: FileChange) -> FileDiff:
    old, new = change.old, change.new
    sides = [entry for entry in (new, old) if entry]
    return FileDiff(
        path=os.fsdecode(change.path),
        change=change.kind.value,
        old_path=os.fsdecode(change.old_path) if change.old_path else None,
        type=type_of(sides[0]),
        old_mode=mode_of(old) if old else None,
        mode=mode_of(new) if new else None,
        old_size=old.size if old else None,
        size=new.size if new else None,
        not_kept=next((entry.not_kept for entry in sides if entry.not_kept), None),
    )
