"""From a kept tree to a git tree: `git add -A` on a scratch copy, with an index of its own."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from ckptfs.experiments.committing.withholding import Withholding
from ckptfs.experiments.scratch import Scratch, Wanted, kept_entries
from ckptfs.git.folders import repository_of
from ckptfs.git.program import Git
from ckptfs.git.state import git_dir_of, git_state
from ckptfs.ignore.classifier import Classifier
from ckptfs.model import LOCAL, Entry, NotKept, ancestors, is_under, join
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree

_RULE_FILES = (".gitignore", ".gitattributes")
_SUBMODULE = b"160000"

Staged = dict[bytes, bytes]
"""Mode and object id, by path from the repository's top."""


def _is_among(path: bytes, tops: set[bytes]) -> bool:
    return bool(tops) and not tops.isdisjoint((path, *ancestors(path)))


class TreeMaker:
    """Paths are from `checkout`, the top of the checkout in the workspace at `workspace`."""

    def __init__(
        self, store: Store, workspace: str, checkout: bytes, folder: str, withholding: Withholding
    ) -> None:
        self._withholding = withholding
        self._workspace, self._checkout = workspace, checkout
        self._root = root = os.path.normpath(os.path.join(workspace, os.fsdecode(checkout)))
        self._folder = folder
        self._live = Git(root)
        self._git_dir = self._live.text("rev-parse", "--absolute-git-dir")
        prefix = self._live.text("rev-parse", "--show-prefix")
        self._prefix = os.fsencode(prefix)
        self._top = os.path.join(folder, "top")
        self._scratch = Scratch(store, os.path.normpath(os.path.join(self._top, prefix)))
        os.makedirs(self._scratch.directory)
        self._git = self._with_index("index")
        self.not_kept: set[bytes] = set()
        """Paths that git would have added, and that stay as git had them."""
        for depth in range(prefix.count("/")):
            above = Path(root).parents[depth]
            for name in _RULE_FILES:
                with suppress(FileNotFoundError):
                    shutil.copy(above / name, Path(self._scratch.directory).parents[depth])

    def _with_index(self, name: str) -> Git:
        index = os.path.join(self._folder, name)
        variables = {"GIT_DIR": self._git_dir, "GIT_WORK_TREE": self._top, "GIT_INDEX_FILE": index}
        return Git(self._top, variables)

    def make(self, whole: Tree, parent: str | None) -> str:
        tree, committed = whole.below(self._checkout), self._committed(parent)
        staged, sparse = self._staged(whole, parent, dict(committed))
        classifier = Classifier.of_tree(tree, self._root)
        tracked = {path.removeprefix(self._prefix) for path in staged if self._is_inside(path)}
        holders = {above for path in tracked for above in ancestors(path)}
        nested: list[bytes] = []
        withheld: list[bytes] = []
        then = self._withholding.today.at(whole)

        def is_wanted(path: bytes, entry: Entry) -> bool:
            directory, _, name = path.rpartition(b"/")
            if name == b".git" or (nested and directory in nested):
                return False
            is_tracked = path in tracked or path in holders
            if self._withholding.holds_back(path, entry, then, then, is_tracked=is_tracked):
                withheld.append(path)
                return False
            if entry.is_dir and path not in holders and tree.child(entry.node, b".git"):
                nested.append(path)
            matters = is_tracked or os.fsdecode(name) in _RULE_FILES
            return matters or not classifier.git_ignores(path, entry.is_dir)

        wanted = {path: Wanted(tree, entry) for path, entry in kept_entries(tree, is_wanted)}
        self._scratch.become(wanted)
        for path in wanted.keys() & nested:
            if head := git_state(whole, join(self._checkout, path), self._workspace).head:
                staged[self._prefix + path] = b"%s %s" % (_SUBMODULE, head.encode())
            else:
                self.not_kept.add(path)
        absent = [
            path
            for path, entry in tree.not_kept()
            if entry.not_kept != NotKept.SPECIAL and not repository_of(path)
        ]
        if private := {self._prefix + path for path in withheld}:
            # What `git add` had staged of a private file is as private as the file.
            staged = {path: staged[path] for path in staged if not _is_among(path, private)}
            staged |= {path: committed[path] for path in committed if _is_among(path, private)}
        self._set_index(staged)
        self._git.output("add", "--all", "--", f":(literal){os.fsdecode(self._prefix) or '.'}")
        tops = {self._prefix + path for path in absent + withheld}
        self._update_index(
            {
                path: value
                for path, value in staged.items()
                if _is_among(path, tops)
                or (path in sparse and path.removeprefix(self._prefix) not in wanted)
            }
        )
        self.not_kept.update(self._not_ignored(tree, absent, wanted))
        return self._git.text("write-tree")

    def _is_inside(self, path: bytes) -> bool:
        return is_under(path, self._prefix.rstrip(b"/"))

    def _committed(self, parent: str | None) -> Staged:
        found = {}
        for row in self._git.output("ls-tree", "-rz", parent).split(b"\0")[:-1] if parent else ():
            fields, _, path = row.partition(b"\t")
            found[path] = b" ".join(fields.split()[::2])
        return found

    def _staged(self, tree: Tree, parent: str | None, staged: Staged) -> tuple[Staged, set[bytes]]:
        """What git tracked then, ignored or not; and which of it a sparse checkout left out.

        Where the index of that time is not known, it is `staged`.
        """
        git_dir = git_dir_of(tree, self._checkout, self._workspace)
        index = git_dir.get(b"index")
        if tree.point.line != LOCAL:
            return staged, set()
        if index and index.content:
            Path(self._folder, "then").write_bytes(git_dir.read(b"index"))
            source = self._with_index("then")
        elif parent == self._live.commit_named("HEAD") and not os.path.isdir(f"{self._root}/.git"):
            source = self._live
        else:
            return staged, set()
        staged = {path: value for path, value in staged.items() if not self._is_inside(path)}
        sparse = set()
        for row in source.output("ls-files", "-stz", "--full-name").split(b"\0")[:-1]:
            fields, _, path = row.partition(b"\t")
            tag, mode, name, _ = fields.split()
            staged[path] = mode + b" " + name
            if tag == b"S":
                sparse.add(path)
        return staged, sparse

    def _set_index(self, staged: Staged) -> None:
        """Files that are in it already stay, so that git need not read them again."""
        changes = dict(staged)
        for row in self._git.output("ls-files", "-sz").split(b"\0")[:-1]:
            fields, _, path = row.partition(b"\t")
            if path not in staged:
                changes[path] = b"0 " + fields.split()[1]
            elif not staged[path].startswith(_SUBMODULE):
                del changes[path]
        self._update_index(changes)

    def _update_index(self, changes: Staged) -> None:
        rows = b"".join(b"%s\t%s\0" % (value, path) for path, value in changes.items())
        self._git.output("update-index", "-z", "--index-info", stdin=rows)

    def _not_ignored(
        self, tree: Tree, paths: list[bytes], wanted: dict[bytes, Wanted]
    ) -> list[bytes]:
        asked = {
            b"./" + self._prefix + path + (b"/" if entry.is_dir else b""): path
            for path in paths
            if (entry := tree.get(path)) and all(above in wanted for above in ancestors(path))
        }
        answer = self._git.attempt(
            "check-ignore", "--no-index", "-z", "--stdin", stdin=b"".join(p + b"\0" for p in asked)
        )
        ignored = set(answer.stdout.split(b"\0"))
        return [path for spelling, path in asked.items() if spelling not in ignored]
