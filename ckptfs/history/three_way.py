"""The three-way merge of one file: its existence, type, mode and bytes."""

from ckptfs import lines
from ckptfs.edits.reversing import Merged, why_not_merged
from ckptfs.model import Entry, same
from ckptfs.store.contents import Contents


def merge_versions(
    base: Entry | None, ours: Entry | None, theirs: Entry | None, contents: Contents, label: str
) -> Merged:
    if same(base, theirs):
        return Merged(ours)
    if same(base, ours):
        return Merged(theirs)
    if same(ours, theirs) or all(entry.is_dir for entry in (base, ours, theirs) if entry):
        return Merged(ours)
    if ours is None or theirs is None:
        return Merged(ours, "changed on one side and absent on the other")
    sides = [entry for entry in (base, ours, theirs) if entry]
    if any(entry.not_kept or not entry.is_file for entry in sides):
        return Merged(ours, why_not_merged(sides))
    mode = theirs.mode if base and base.mode == ours.mode else ours.mode
    if ours.content == theirs.content or (base and base.content == theirs.content):
        return Merged(ours._replace(mode=mode))
    if base and base.content == ours.content:
        return Merged(theirs._replace(mode=mode))
    was, mine, other = (contents.text(entry) if entry else b"" for entry in (base, ours, theirs))
    if was is None or mine is None or other is None:
        return Merged(ours, why_not_merged(sides))
    text, conflicts = lines.merge(was, mine, other, label.encode(errors="replace"))
    entry = contents.with_text(ours._replace(mode=mode), text)
    return Merged(entry, lines.CONFLICT, has_markers=True) if conflicts else Merged(entry)
