"""The three-way merge of whole trees."""

from collections.abc import Callable

from ckptfs.edits.files import FileChange
from ckptfs.edits.reversing import Merged
from ckptfs.history.compare import file_changes
from ckptfs.history.three_way import merge_versions
from ckptfs.ignore.repository_finder import RepositoryFinder
from ckptfs.model import Entry, ancestors
from ckptfs.restore.draft import not_kept_reason
from ckptfs.restore.plan import Goal, Plan
from ckptfs.restore.rearrange import Rearrangement
from ckptfs.store.contents import Contents
from ckptfs.store.tree import Tree


def merge_trees(
    base: Tree,
    ours: Tree,
    theirs: Tree,
    *,
    root: str = "",
    markers: bool = False,
    label: str = "theirs",
    covers: Callable[[bytes], bool] = lambda path: True,
) -> Plan:
    """Bring what changed from `base` to `theirs` into `ours`, the live tree of `root`.

    The other two may be of any store. Renames are followed, and no repository is touched.
    """
    contents = Contents(ours.content, theirs.content, base.content)
    result = Rearrangement(ours, theirs, contents, root)
    find = RepositoryFinder(root, ours, theirs, base)
    changes = [c for c in file_changes(base, theirs) if find(c.path, c.is_dir) is None]
    changes = [change for change in changes if covers(change.path)]
    sources = {change.old_path or change.path for change in changes if change.old}
    goals: list[Goal] = []
    renamed = {}
    if not all(map(ours.get, sources)):
        renamed = {c.old_path: c.path for c in file_changes(base, ours) if c.old_path}

    def merge(change: FileChange) -> None:
        source = change.old_path or change.path
        here = renamed.get(source, source) if change.old else source
        mine = ours.get(here)
        if change.old is None and (here in sources or _is_dir(mine)):
            mine = None  # Not a version of the new file, though it may be in its way.
        target = change.path if change.old_path else here
        goals.append(Goal(here, target, [(change.old, change.new)]))
        if unkept := next((e for e in (change.old, change.new) if e and e.not_kept), None):
            result.leave(here, not_kept_reason(unkept.not_kept))
        elif change.old_path and here not in (source, change.path):
            result.conflict(here, "renamed differently on each side")
        else:
            merged = merge_versions(change.old, mine, _foreign(change.new), contents, label)
            result.put(here if mine else None, target, merged)

    for change in changes:
        merge(change)
    for folder in {parent for source in sources for parent in ancestors(source)} - sources:
        if _is_dir(ours.get(folder)) and not _is_dir(theirs.get(folder)):
            result.put(folder, folder, Merged(None))
    plan = result.plan(markers=markers)
    plan.goals = goals
    return plan


def _foreign(entry: Entry | None) -> Entry | None:
    """Another store's node ids must not be taken for ours."""
    return entry and entry._replace(node=-entry.node)


def _is_dir(entry: Entry | None) -> bool:
    return entry is not None and entry.is_dir
