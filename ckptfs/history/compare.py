"""What differs between two trees, of one store or of two, file by file."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from ckptfs.edits import renames
from ckptfs.edits.files import FileChange
from ckptfs.ignore.classifier import SOUGHT_NAMES, Classifier
from ckptfs.model import ChangeKind, Difference, Entry, NotKept, PathClass, is_under
from ckptfs.store.contents import Contents
from ckptfs.store.tree import Tree


def _between(
    path: bytes, kind: ChangeKind, old_path: bytes | None, old: Entry | None, new: Entry | None
) -> FileChange:
    is_dir = any(entry and entry.is_dir for entry in (old, new))
    return FileChange(path, kind, old_path, is_dir, old, new)


def file_changes(
    old: Tree,
    new: Tree,
    differences: Iterable[Difference] | None = None,
    renamed: Mapping[bytes, bytes] | None = None,
) -> list[FileChange]:
    """Sorted by path, with renames paired. A folder counts only when it is empty or changed mode.

    Skipped folders and special files are left out; other files that are not kept say so.
    `differences` stand in for those of the trees, and `renamed` gives old paths by new ones.
    """
    found = []
    gone: dict[bytes, Entry] = {}
    come: dict[bytes, Entry] = {}
    for path, before, after in old.differences(new) if differences is None else differences:
        if before and after and (before.same_as(after) or _hidden(before) or _hidden(after)):
            continue
        if before and after and before.is_dir == after.is_dir:
            found.append(_between(path, ChangeKind.MODIFIED, None, before, after))
            continue
        for tree, entry, side in ((old, before, gone), (new, after, come)):
            if entry and not _hidden(entry) and not (entry.is_dir and tree.children(entry.node)):
                side[path] = entry

    if renamed is None:
        contents = Contents(old.content, new.content)
        renamed = renames.pair(contents, gone, come, same_nodes=old.content is new.content)
    for target, source in renamed.items():
        if source in gone and target in come:
            sides = gone.pop(source), come.pop(target)
            found.append(_between(target, ChangeKind.RENAMED, source, *sides))
    found += [_between(path, ChangeKind.DELETED, None, e, None) for path, e in gone.items()]
    found += [_between(path, ChangeKind.ADDED, None, None, e) for path, e in come.items()]
    return sorted(found, key=lambda change: (change.path, change.new is not None))


def _hidden(entry: Entry) -> bool:
    return entry.not_kept in (NotKept.SKIPPED, NotKept.SPECIAL, NotKept.LEFT_OUT)


class Comparison:
    """The changes to list between two trees, and a count of the git-ignored and `.git` ones.

    Those are listed too with `everything`, or when `paths` names them or their folder.
    `covers` leaves the other checkouts out altogether.
    """

    def __init__(
        self,
        old: Tree,
        new: Tree,
        paths: Sequence[bytes] = (),
        *,
        everything: bool = False,
        root: str = "",
        found: list[FileChange] | None = None,
        contents: Contents | None = None,
        covers: Callable[[bytes], bool] | None = None,
    ) -> None:
        self.old, self.new = old, new
        old, new = old.remembering(SOUGHT_NAMES), new.remembering(SOUGHT_NAMES)
        self.contents = contents or Contents(old.content, new.content)
        self.mixed: list[str] = []
        """Files whose change holds edits that were not selected."""
        self._old_class = Classifier.of_tree(old, root).classify
        self._new_class = Classifier.of_tree(new, root).classify
        self.changes: list[FileChange] = []
        self.unlisted: Counter[PathClass] = Counter()
        if covers and found is None:
            found = file_changes(old, new, [d for d in old.differences(new) if covers(d.path)])
        for change in file_changes(old, new) if found is None else found:
            named = [p for p in paths if is_under(change.path, p) or is_under(change.old_path, p)]
            if paths and not named:
                continue
            path_class = self._path_class(change)
            if everything or path_class is PathClass.NORMAL or self._is_asked_for(change, named):
                self.changes.append(change._replace(path_class=path_class))
            else:
                self.unlisted[path_class] += 1

    def _path_class(self, change: FileChange) -> PathClass:
        """Normal if the file is so on either side."""
        new = change.new and self._new_class(change.path, change.new.is_dir)
        if new is PathClass.NORMAL or not change.old:
            return new or PathClass.NORMAL
        old = self._old_class(change.old_path or change.path, change.old.is_dir)
        return old if old is PathClass.NORMAL else new or old

    def _is_asked_for(self, change: FileChange, named: list[bytes]) -> bool:
        classify = self._new_class if change.new else self._old_class
        return any(
            path == change.path or (path and classify(path, True) is not PathClass.NORMAL)
            for path in named
        )
