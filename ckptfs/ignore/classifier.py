"""Which of the four classes a path is in. docs/what-is-kept.md gives the rules."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Self

from ckptfs.git.folders import (
    GIT_DIRECTORY_MARKS,
    REPOSITORY_NAMES,
    is_gits_own_name,
    repository_of,
)
from ckptfs.git.index import Read, Repository
from ckptfs.ignore.copy_names import is_working_file, originals_of
from ckptfs.ignore.git_files import GitFiles
from ckptfs.ignore.scopes import Checkout, Rules, Scoped, compiled, tracks, verdict_of
from ckptfs.model import PathClass, is_under, join

if TYPE_CHECKING:
    from ckptfs.store.tree import Tree

IGNORE_FILE = b".ckptignore"
REBUILDABLE_NAMES = frozenset(
    b"node_modules bower_components .pnpm-store .next .nuxt .svelte-kit .turbo .parcel-cache"
    b" __pycache__ .mypy_cache .pytest_cache .ruff_cache .tox .nox"
    b" .gradle .dart_tool .zig-cache".split()
)
REBUILDABLE_MARKS = (b"pyvenv.cfg", b"CACHEDIR.TAG")
STAGE_PREFIX = b".ckptfs-stage-"
"""Of the folders in which a restore prepares its files."""
MAX_PATTERN_BYTES = 256 * 1024
_MAX_CACHED_DIRECTORIES = 4096

_GIT = b".git"
_INDEX = re.compile(
    rb"(?P<top>(?:.*?/)??)\.git(?P<linked>/(?:modules|worktrees)/.+?)?/index", re.DOTALL
)
_NAMES_REPOSITORY = re.compile(
    rb"(?:^!?|/)(?:%s)(?:/|\s*$)" % b"|".join(map(re.escape, REPOSITORY_NAMES))
)
_RULE_NAMES = frozenset((IGNORE_FILE, b".gitignore", _GIT, *REBUILDABLE_MARKS))
SOUGHT_NAMES = (*_RULE_NAMES, *GIT_DIRECTORY_MARKS)
"""A classifier looks for these in every folder."""
_GIT_RULE_NAMES = frozenset((b"index", b"config", b"commondir", b"exclude"))


def is_rule_file(path: bytes) -> bool:
    """Whether a change to this file can change the class of other paths."""
    name = path[path.rfind(b"/") + 1 :]
    if name in GIT_DIRECTORY_MARKS:
        return repository_of(path) is None
    return name in _RULE_NAMES or name in _GIT_RULE_NAMES


def rule_scope(path: bytes) -> bytes | None:
    """The directory whose skipping can change when this file does."""
    directory, _, name = path.rpartition(b"/")
    if name == IGNORE_FILE or name in REBUILDABLE_MARKS:
        return directory
    if name == b"index" and (index := _INDEX.fullmatch(path)):
        # A linked worktree can be anywhere.
        return b"" if index["linked"] else index["top"].rstrip(b"/")
    return None


class _Directory:
    """What holds for the children of one directory. What git says is found out on demand."""

    def __init__(self, classifier: Classifier, parent: _Directory | None, path: bytes) -> None:
        self._classifier = classifier
        self._parent = parent
        self.path = path
        self.children: set[bytes] = set()
        name = path[path.rfind(b"/") + 1 :]
        self.in_repository: bool = name in REPOSITORY_NAMES or bool(parent and parent.in_repository)
        self.rules: Rules = parent.rules if parent else ()
        self.git_dir_rules: Rules = parent.git_dir_rules if parent else ()
        self.rebuildable = False
        """Skipped by default: only what is tracked or brought back is kept here."""
        self.skipped = False
        self.git_directory: _Directory | None = None
        """The git directory under another name than `.git` that this one is, or is part of."""
        if parent:
            self._decide(parent, name)
        if not (self.skipped or self.in_repository):
            self._add_own_rules()
            self._find_git_directory(name)

    def _find_git_directory(self, name: bytes) -> None:
        exists = self._classifier._exists
        if self._parent and (above := self._parent.git_directory_of(name)):
            # People put worktrees inside a bare repository, and those are their own files.
            self.git_directory = None if exists(join(self.path, _GIT)) else above
        elif all(exists(join(self.path, mark)) for mark in GIT_DIRECTORY_MARKS):
            self._classifier.known_git_directories.add(self.path)
            # The workspace itself is never wholly git's.
            self.git_directory = self if self.path else None

    def git_directory_of(self, name: bytes) -> _Directory | None:
        """The git directory under another name than `.git` that a child belongs to."""
        if self.git_directory:
            return self.git_directory
        is_known = self.path in self._classifier.known_git_directories
        return self if is_known and is_gits_own_name(name) else None

    def is_fixture(self) -> bool:
        """Whether this git directory is only data that another repository tracks."""
        checkout = self._parent.checkout if self._parent else None
        if checkout is None or is_under(checkout.repository.index_path, self.path):
            return False
        return tracks(checkout, join(self.path, b"HEAD"), False)

    def _decide(self, parent: _Directory, name: bytes) -> None:
        verdict = verdict_of(
            self.git_dir_rules if self.in_repository else self.rules, self.path, True
        )
        if name.startswith(STAGE_PREFIX):
            self.skipped = True
        elif verdict is not None or self.in_repository:
            self.skipped = bool(verdict)
        elif parent.rebuildable or name in REBUILDABLE_NAMES or self._is_marked():
            self.rebuildable = True
            self.skipped = not (self._is_reached_into() or self._holds_tracked(parent))

    def _is_marked(self) -> bool:
        return any(self._classifier._exists(join(self.path, mark)) for mark in REBUILDABLE_MARKS)

    def _is_reached_into(self) -> bool:
        return any(
            rules.brings_back_below(scope.relative(self.path)) for scope, rules in self.rules
        )

    def _holds_tracked(self, parent: _Directory) -> bool:
        for checkout in filter(None, (parent.checkout, self._own_checkout)):
            self._classifier._deciding_indexes.add(checkout.repository.index_path)
            if tracks(checkout, self.path, True):
                return True
        return False

    def _add_own_rules(self) -> None:
        if text := self._classifier._read_patterns(join(self.path, IGNORE_FILE)):
            scope = Scoped.at(self.path)
            self.rules = ((scope, compiled(b"\n".join(text.splitlines()))), *self.rules)
            # `logs/` or `*.pack` must not take pieces out of a repository.
            if lines := [line for line in text.splitlines() if _NAMES_REPOSITORY.search(line)]:
                self.git_dir_rules = ((scope, compiled(b"\n".join(lines))), *self.git_dir_rules)

    def skips_file(self, path: bytes) -> bool:
        if self.in_repository or path.endswith(b"/.git") or path == _GIT:
            return bool(verdict_of(self.git_dir_rules, path, False))
        verdict = verdict_of(self.rules, path, False)
        if verdict is None and self.rules and self._is_editors_copy_of_skipped(path):
            return True
        if verdict is None and self.rebuildable:
            return not (self.checkout and tracks(self.checkout, path, False))
        return bool(verdict)

    def _is_editors_copy_of_skipped(self, path: bytes) -> bool:
        """Keeping such a file would bring a skipped secret back into the history at each edit."""
        if not (path.endswith(b"~") or is_working_file(path)):
            return False
        return any(verdict_of(self.rules, original, False) for original in originals_of(path))

    @cached_property
    def _own_checkout(self) -> Checkout | None:
        repository = self._classifier._git.repository_at(self.path)
        return Checkout(Scoped.at(self.path), repository) if repository else None

    def _ask_from_the_top(self, name: str) -> None:
        """Fill in a property of the ancestors first, or a deep tree would overflow the stack."""
        unasked = []
        directory = self._parent
        while directory and name not in vars(directory):
            unasked.append(directory)
            directory = directory._parent
        for directory in reversed(unasked):
            getattr(directory, name)

    @cached_property
    def checkout(self) -> Checkout | None:
        self._ask_from_the_top("checkout")
        if self._own_checkout:
            return self._own_checkout
        return self._parent.checkout if self._parent else self._classifier._enclosing_checkout()

    @cached_property
    def _git_rules(self) -> Rules | None:
        """None if git ignores the directory itself, and so all that is in it."""
        self._ask_from_the_top("_git_rules")
        inherited: Rules | None
        if self._own_checkout:
            scope, repository = self._own_checkout
            inherited = tuple((scope, patterns) for patterns in repository.excludes)
        elif self._parent:
            inherited = None if self._parent.matches(self.path, True) else self._parent._git_rules
        else:
            inherited = self._classifier._enclosing_rules(self.checkout)
        if inherited is None:
            return None
        if text := self._classifier._read_patterns(join(self.path, b".gitignore")):
            ignore_case = bool(self.checkout and self.checkout.repository.ignore_case)
            return ((Scoped.at(self.path), compiled(text, ignore_case)), *inherited)
        return inherited

    def matches(self, path: bytes, is_dir: bool) -> bool:
        return self._git_rules is None or bool(verdict_of(self._git_rules, path, is_dir))

    def git_ignores(self, path: bytes, is_dir: bool) -> bool:
        if not self.matches(path, is_dir):
            return False
        return not (self.checkout and tracks(self.checkout, path, is_dir))


class Classifier:
    """Classifies root-relative paths, given two functions that look at the workspace.

    `read` gives a regular file's bytes, else None. With `root`, git's files outside the workspace
    count too: an enclosing repository, the main one of a worktree, and the user's own excludes.
    """

    def __init__(self, read: Read, exists: Callable[[bytes], bool], root: str = "") -> None:
        self._exists = exists
        self._root = os.fsencode(root)
        self._directories: dict[bytes, _Directory] = {}
        self._git = GitFiles(read, exists, self._root)
        self._deciding_indexes: set[bytes] = set()
        self._warnings: dict[bytes, str] = {}
        self.known_git_directories: set[bytes] = set()
        """Git's files in these folders stay git's while the rest is being deleted."""

    @classmethod
    def of_tree(cls, tree: Tree, root: str = "") -> Self:
        def read(path: bytes) -> bytes | None:
            entry = tree.get(path)
            return (
                tree.content.read(entry.content)
                if entry and entry.is_file and entry.content
                else None
            )

        return cls(read, lambda path: tree.get(path) is not None, root)

    @property
    def warnings(self) -> list[str]:
        """The ignore files met so far that could not be used."""
        return list(self._warnings.values())

    def classify(self, path: bytes, is_dir: bool) -> PathClass:
        if not path:
            return PathClass.NORMAL
        if self.skips(path, is_dir):
            return PathClass.SKIPPED
        if self.repository_of(path, is_dir) is not None:
            return PathClass.REPOSITORY
        return PathClass.QUIET if self.git_ignores(path, is_dir) else PathClass.NORMAL

    def git_ignores(self, path: bytes, is_dir: bool) -> bool:
        return self._directory(path.rpartition(b"/")[0]).git_ignores(path, is_dir)

    def repository_of(self, path: bytes, is_dir: bool) -> bytes | None:
        """The repository's folder, whatever it is called, that a path is or is in.

        It is empty where the workspace itself is a bare repository.
        """
        directory, _, name = path.rpartition(b"/")
        parent = self._directory(directory)
        if parent.in_repository or name == _GIT or (is_dir and name in REPOSITORY_NAMES):
            return repository_of(path)
        found = self._directory(path).git_directory if is_dir else parent.git_directory_of(name)
        return found.path if found and not found.is_fixture() else None

    def skips(self, path: bytes, is_dir: bool) -> bool:
        if is_dir:
            return self._directory(path).skipped
        parent = self._directory(path.rpartition(b"/")[0])
        return parent.skipped or parent.skips_file(path)

    def checkout_of(self, path: bytes) -> tuple[Repository, bytes] | None:
        """The git repository that a path is in, and the path from its top."""
        checkout = self._directory(path.rpartition(b"/")[0]).checkout
        return checkout and (checkout.repository, checkout.scope.relative(path))

    def needs_index(self, index_path: bytes) -> bool:
        """Whether any decision to skip, or not to, has depended on that git index."""
        return index_path in self._deciding_indexes

    def forget(self, path: bytes) -> None:
        """Drop what was learnt from, or below, a file or directory that has changed."""
        directory, _, name = path.rpartition(b"/")
        if name == b"index":
            self._git.forget_index(path)
            if self.needs_index(path):
                self._directories.clear()
        elif self._git.was_consulted(path) or (name in _GIT_RULE_NAMES and repository_of(path)):
            self._forget_all()
        elif not path:
            self._git.forget()
        self._warnings.pop(path, None)
        self.known_git_directories -= {d for d in self.known_git_directories if is_under(d, path)}
        is_mark = name in GIT_DIRECTORY_MARKS and repository_of(path) is None
        self._forget_below(directory if is_mark or name in _RULE_NAMES else path)

    def refresh(self) -> bool:
        """Notice changes to git's files outside the workspace. True if skipping may differ now."""
        if changed := self._git.changed_outside():
            self._forget_all()
        return any(map(self.needs_index, changed))

    def _forget_all(self) -> None:
        self._directories.clear()
        self._git.forget()

    def _forget_below(self, path: bytes) -> None:
        stack = [path]
        while stack:
            if directory := self._directories.pop(stack.pop(), None):
                stack += directory.children

    def _directory(self, path: bytes) -> _Directory:
        """The directory, or the skipped one that holds it."""
        if found := self._directories.get(path):
            return found
        if len(self._directories) > _MAX_CACHED_DIRECTORIES:
            self._directories.clear()
        missing = [path]
        while path and not (found := self._directories.get(path := path.rpartition(b"/")[0])):
            missing.append(path)
        for path in reversed(missing):
            if found and found.skipped:
                break
            if found:
                found.children.add(path)
            found = self._directories[path] = _Directory(self, found, path)
        assert found
        return found

    def _read_patterns(self, path: bytes) -> bytes | None:
        text = self._git.read(path)
        if text and len(text) > MAX_PATTERN_BYTES:
            problem = f"it is larger than {MAX_PATTERN_BYTES // 1024} KiB. Shorten it"
        elif text and b"\0" in text:
            problem = "it holds NUL bytes, as UTF-16 does. Save it as UTF-8"
        else:
            return text
        self._warnings[path] = f"{path.decode(errors='replace')} is not applied: {problem}."
        return None

    def _enclosing_checkout(self) -> Checkout | None:
        top = self._root
        while (top := os.path.dirname(top)).strip(b"/"):
            if repository := self._git.repository_at(top):
                return Checkout(Scoped(0, self._root[len(top) + 1 :] + b"/"), repository)
        return None

    def _enclosing_rules(self, checkout: Checkout | None) -> Rules:
        """A workspace that its enclosing repository ignores as a whole stands alone."""
        if checkout is None:
            return ()
        scope, repository = checkout
        rules: Rules = tuple((scope, patterns) for patterns in repository.excludes)
        names = scope.prefix.split(b"/")[:-1]
        directory = self._root[: -len(scope.prefix)]
        for depth, name in enumerate(names):
            if text := self._read_patterns(join(directory, b".gitignore")):
                below = Scoped(0, b"/".join(names[depth:]) + b"/")
                rules = ((below, compiled(text, repository.ignore_case)), *rules)
            directory = join(directory, name)
            rest = len(self._root) - len(directory) + 1
            above = tuple((Scoped(0, at.prefix[:-rest]), patterns) for at, patterns in rules)
            if verdict_of(above, b"", True):
                return ()
        return rules


def git_directories(tree: Tree) -> list[bytes]:
    """The folders of this tree that are git directories, whatever they are called.

    A submodule's counts as part of its parent's. This reads all of the store's names once.
    """
    classifier = Classifier.of_tree(tree)
    candidates = map(tree.directory_path, tree.folders_that_held(GIT_DIRECTORY_MARKS))
    heads = (join(path, b"HEAD") for path in candidates if path is not None)
    found = {classifier.repository_of(head, False) for head in heads if tree.get(head)}
    return sorted(path for path in found if path is not None)
