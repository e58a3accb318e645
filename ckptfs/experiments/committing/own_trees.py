"""Git trees that are a commit's own but for some edits, or some paths."""

import os
import stat
from collections.abc import Iterator, Sequence
from functools import cached_property

from ckptfs.edits.files import FileChange
from ckptfs.errors import Refused
from ckptfs.experiments.committing.withholding import Withholding
from ckptfs.git.program import Git
from ckptfs.history.compare import Comparison
from ckptfs.history.patch import has_content
from ckptfs.history.three_way import merge_versions
from ckptfs.model import Entry, PathClass, is_under
from ckptfs.store.contents import Contents
from ckptfs.wording import name_some

_MODES = {b"100644": stat.S_IFREG | 0o644, b"100755": stat.S_IFREG | 0o755, b"120000": stat.S_IFLNK}


class OwnTree:
    """Starts as the parent's tree, in an index of its own."""

    def __init__(self, root: str, folder: str, parent: str | None) -> None:
        prefix = Git(root).text("rev-parse", "--show-prefix")
        self._root, self._prefix = root, os.fsencode(prefix)
        top = os.path.normpath(os.path.join(root, "../" * prefix.count("/")))
        self._git = Git(top, {"GIT_INDEX_FILE": os.path.join(folder, "own")})
        self._git.output("read-tree", parent or "--empty")
        self._listed = self._listing(parent) if parent else {}
        self.not_kept: set[bytes] = set()

    def _listing(self, tree: str) -> dict[bytes, tuple[bytes, bytes]]:
        """Mode and object id, by path in the workspace."""
        found = {}
        for row in self._git.output("ls-tree", "-rz", tree).split(b"\0")[:-1]:
            fields, _, path = row.partition(b"\t")
            if path.startswith(self._prefix):
                mode, _, name = fields.split()
                found[path.removeprefix(self._prefix)] = mode, name
        return found

    @cached_property
    def _hidden(self) -> set[bytes]:
        """What a sparse checkout hides. If its index is outside the workspace, only git knows."""
        rows = Git(self._root).output("ls-files", "-tz").split(b"\0")
        return {row[2:] for row in rows if row.startswith(b"S ")}

    def with_paths_of(self, tree: str, paths: Sequence[bytes]) -> str:
        theirs = self._listing(tree)
        named = (p for p in {*self._listed, *theirs} if any(is_under(p, top) for top in paths))
        return self._with({path: theirs.get(path) for path in named})

    def with_edits(self, edits: Comparison, top: bytes, withholding: Withholding) -> str:
        """Only those of the edits are taken that are under the checkout's `top`."""
        today = withholding.today
        then = today.at(edits.new)
        wanted: dict[bytes, tuple[bytes, bytes] | None] = {}
        clashes = list(edits.mixed)
        for change in _seen_from(top, edits.changes):
            if change.new is None and change.path in self._hidden:
                continue
            if change.is_dir or change.path_class is not PathClass.NORMAL:
                continue
            is_tracked = change.path in self._listed
            if change.new and withholding.holds_back(
                change.path, change.new, then, today, is_tracked=is_tracked
            ):
                if change.old_path:
                    wanted.setdefault(change.old_path, None)
            elif not has_content(change):
                self.not_kept.add(change.path)
            elif not self._merge(change, edits.contents, wanted):
                clashes.append(os.fsdecode(change.path))
        if clashes:
            raise Refused(
                f"These edits build on others that are not committed: {name_some(set(clashes))}.",
                "Commit those first, and add to the same branch with -b; or select them too.",
            )
        return self._with(wanted)

    def _merge(
        self,
        change: FileChange,
        contents: Contents,
        wanted: dict[bytes, tuple[bytes, bytes] | None],
    ) -> bool:
        source = change.old_path or change.path
        committed = self._entry(source, contents)
        merged = merge_versions(_as_git(change.old), committed, _as_git(change.new), contents, "")
        if merged.conflict or (change.old and change.new and not merged.entry):
            return False
        wanted.setdefault(source, None)
        if entry := merged.entry:
            how = "--no-filters" if entry.is_symlink else self._path_option(change.path)
            name = self._git.output("hash-object", "-w", "--stdin", how, stdin=contents.read(entry))
            wanted[change.path] = next(m for m in _MODES if _MODES[m] == entry.mode), name.strip()
        return True

    def _entry(self, path: bytes, contents: Contents) -> Entry | None:
        """As a checkout would write it."""
        mode, name = self._listed.get(path, (b"", b""))
        if mode not in _MODES:
            return None
        how = ["blob"] if mode == b"120000" else ["--filters", self._path_option(path)]
        data = self._git.output("cat-file", *how, name.decode())
        return Entry(0, _MODES[mode], len(data), 0, contents.add(data))

    def _path_option(self, path: bytes) -> str:
        return f"--path={os.fsdecode(self._prefix + path)}"

    def _with(self, wanted: dict[bytes, tuple[bytes, bytes] | None]) -> str:
        gone = [path for path, value in wanted.items() if value is None and path in self._listed]
        rows = [(b"0", self._listed[path][1], self._prefix + path) for path in gone]
        rows += [(*value, self._prefix + path) for path, value in wanted.items() if value]
        text = b"".join(b"%s %s\t%s\0" % row for row in rows)
        self._git.output("update-index", "-z", "--index-info", stdin=text)
        return self.write()

    def write(self) -> str:
        return self._git.text("write-tree")


def _seen_from(top: bytes, changes: list[FileChange]) -> Iterator[FileChange]:
    """A file that was moved between two checkouts is deleted in one, and added in the other."""
    for change in changes:
        source = change.old_path or change.path
        if not is_under(source, top):
            change = change._replace(old_path=None, old=None)
        elif not is_under(change.path, top):
            change = change._replace(path=source, old_path=None, new=None)
        if is_under(change.path, top):
            yield change.seen_from(top)


def _as_git(entry: Entry | None) -> Entry | None:
    """With only as much of its mode as git keeps."""
    if entry is None:
        return None
    mode = b"120000" if entry.is_symlink else b"100755" if entry.mode & stat.S_IXUSR else b"100644"
    return entry._replace(mode=_MODES[mode])
