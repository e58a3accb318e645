"""The three-way merge of one file: its existence, type, mode and bytes."""

import stat
from typing import NamedTuple

from ckptfs import lines
from ckptfs.model import Entry, same
from ckptfs.store.contents import Contents


class Merged(NamedTuple):
    entry: Entry | None
    """After a conflict: the text with markers, or else our side."""
    conflict: str = ""
    has_markers: bool = False
    is_guess: bool = False
    has_shared_edits: bool = False
    unmarked: Entry | None = None
    """With markers: the text that has our side in their place."""


def merge_versions(
    base: Entry | None, ours: Entry | None, theirs: Entry | None, contents: Contents, label: str
) -> Merged:
    if same(base, theirs):
        return Merged(ours)
    if same(base, ours):
        return Merged(theirs)
    if same(ours, theirs) or all(entry.is_dir for entry in (base, ours, theirs) if entry):
        return Merged(ours, has_shared_edits=ours is not None)
    if ours is None or theirs is None:
        return Merged(ours, "changed on one side and absent on the other")
    sides = [entry for entry in (base, ours, theirs) if entry]
    if any(entry.not_kept for entry in sides):
        return Merged(ours, "changed on both sides, and not every version is kept")
    if any(stat.S_IFMT(entry.mode) != stat.S_IFREG for entry in sides):
        return Merged(ours, "changed on both sides, and not a regular file")
    mode = theirs.mode if base and base.mode == ours.mode else ours.mode
    if ours.content == theirs.content or (base and base.content == theirs.content):
        is_shared = not base or base.content != theirs.content
        return Merged(ours._replace(mode=mode), has_shared_edits=is_shared)
    if base and base.content == ours.content:
        return Merged(theirs._replace(mode=mode))
    if any(entry.size > lines.MAX_TEXT_BYTES for entry in sides):
        return Merged(ours, "changed on both sides, and too large to merge")
    texts = [contents.read(entry) if entry else b"" for entry in (base, ours, theirs)]
    if not all(map(lines.is_text, texts)):
        return Merged(ours, "a binary file changed on both sides")
    marker = label.encode(errors="replace")
    text, conflicts, is_guess, is_shared = lines.merge(texts[0], texts[1], texts[2], marker)
    entry = ours._replace(mode=mode, size=len(text), content=contents.add(text))
    if conflicts:
        return Merged(entry, "both sides changed these lines", has_markers=True)
    return Merged(entry, is_guess=is_guess, has_shared_edits=is_shared)
