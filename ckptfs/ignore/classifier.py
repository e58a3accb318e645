"""Which of the four classes a path is in. docs/what-is-kept.md gives the rules."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple, Self

from ckptfs.git.folders import REPOSITORY_NAMES
from ckptfs.git.index import Read, Repository
from ckptfs.git.patterns import Patterns
from ckptfs.model import PathClass, join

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
_GIT_DIR = rb"(?P<top>(?:.*?/)??)\.git(?P<linked>/(?:modules|worktrees)/.+?)?"
_INDEX = re.compile(_GIT_DIR + rb"/index", re.DOTALL)
_GIT_SETUP = re.compile(_GIT_DIR + rb"(?:/(?:config|commondir|info|info/exclude))?", re.DOTALL)
_NAMES_REPOSITORY = re.compile(
    rb"(?:^!?|/)(?:%s)(?:/|\s*$)" % b"|".join(map(re.escape, REPOSITORY_NAMES))
)
_RULE_NAMES = frozenset((IGNORE_FILE, b".gitignore", _GIT, *REBUILDABLE_MARKS))
_GIT_RULE_NAMES = frozenset((b"index", b"config", b"commondir", b"exclude"))


def is_rule_file(path: bytes) -> bool:
    """Whether a change to this file can change the class of other paths."""
    name = path[path.rfind(b"/") + 1 :]
    return name in _RULE_NAMES or (name in _GIT_RULE_NAMES and b"/.git/" in b"/" + path)


def rule_scope(path: bytes) -> bytes | None:
    """The directory whose skipping can change when this file does."""
    directory, _, name = path.rpartition(b"/")
    if name == IGNORE_FILE or name in REBUILDABLE_MARKS:
        return directory
    if name == b"index" and (index := _INDEX.fullmatch(path)):
        # A linked worktree can be anywhere.
        return b"" if index["linked"] else index["top"].rstrip(b"/")
    return None


class _Scoped(NamedTuple):
    """Turns a workspace path into one relative to some directory, which may be above the root."""

    strip: int
    prefix: bytes = b""

    @classmethod
    def at(cls, directory: bytes) -> Self:
        return cls(len(directory) + 1 if directory else 0)

    def relative(self, path: bytes) -> bytes:
        return self.prefix + path[self.strip :]


_Rules = tuple[tuple[_Scoped, Patterns], ...]
"""Strongest first."""


class _Checkout(NamedTuple):
    scope: _Scoped
    repository: Repository


def _verdict(rules: _Rules, path: bytes, is_dir: bool) -> bool | None:
    for scope, patterns in rules:
        if (verdict := patterns.verdict(scope.relative(path), is_dir)) is not None:
            return verdict
    return None


@lru_cache(maxsize=256)
def _compile(text: bytes, ignore_case: bool = False) -> Patterns:
    return Patterns(text, ignore_case=ignore_case)


class _Directory:
    """What holds for the children of one directory. What git says is found out on demand."""

    def __init__(self, classifier: Classifier, parent: _Directory | None, path: bytes) -> None:
        self._classifier = classifier
        self._parent = parent
        self.path = path
        self.children: set[bytes] = set()
        name = path[path.rfind(b"/") + 1 :]
        self.in_repository: bool = name in REPOSITORY_NAMES or bool(parent and parent.in_repository)
        self.rules: _Rules = parent.rules if parent else ()
        self.git_dir_rules: _Rules = parent.git_dir_rules if parent else ()
        self.rebuildable = False
        """Skipped by default: only what is tracked or brought back is kept here."""
        self.skipped = False
        if parent:
            self._decide(parent, name)
        if not (self.skipped or self.in_repository):
            self._add_own_rules()

    def _decide(self, parent: _Directory, name: bytes) -> None:
        verdict = _verdict(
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
            if _tracks(checkout, self.path, True):
                return True
        return False

    def _add_own_rules(self) -> None:
        if text := self._classifier._read_patterns(join(self.path, IGNORE_FILE)):
            scope = _Scoped.at(self.path)
            self.rules = ((scope, _compile(b"\n".join(text.splitlines()))), *self.rules)
            # `logs/` or `*.pack` must not take pieces out of a repository.
            if lines := [line for line in text.splitlines() if _NAMES_REPOSITORY.search(line)]:
                self.git_dir_rules = ((scope, _compile(b"\n".join(lines))), *self.git_dir_rules)

    def skips_file(self, path: bytes) -> bool:
        if self.in_repository or path.endswith(b"/.git") or path == _GIT:
            return bool(_verdict(self.git_dir_rules, path, False))
        verdict = _verdict(self.rules, path, False)
        if verdict is None and self.rebuildable:
            return not (self.checkout and _tracks(self.checkout, path, False))
        return bool(verdict)

    @cached_property
    def _own_checkout(self) -> _Checkout | None:
        repository = self._classifier._repository_at(self.path)
        return _Checkout(_Scoped.at(self.path), repository) if repository else None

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
    def checkout(self) -> _Checkout | None:
        self._ask_from_the_top("checkout")
        if self._own_checkout:
            return self._own_checkout
        return self._parent.checkout if self._parent else self._classifier._enclosing_checkout()

    @cached_property
    def _git_rules(self) -> _Rules | None:
        """None if git ignores the directory itself, and so all that is in it."""
        self._ask_from_the_top("_git_rules")
        inherited: _Rules | None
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
            return ((_Scoped.at(self.path), _compile(text, ignore_case)), *inherited)
        return inherited

    def matches(self, path: bytes, is_dir: bool) -> bool:
        return self._git_rules is None or bool(_verdict(self._git_rules, path, is_dir))

    def git_ignores(self, path: bytes, is_dir: bool) -> bool:
        if not self.matches(path, is_dir):
            return False
        return not (self.checkout and _tracks(self.checkout, path, is_dir))


def _tracks(checkout: _Checkout, path: bytes, is_dir: bool) -> bool:
    scope, repository = checkout
    inside = scope.relative(path)
    return (is_dir and repository.tracks_below(inside)) or bool(
        inside and repository.tracks(inside)
    )


class Classifier:
    """Classifies root-relative paths, given two functions that look at the workspace.

    `read` gives a regular file's bytes, else None. With `root`, git's files outside the workspace
    count too: an enclosing repository, the main one of a worktree, and the user's own excludes.
    """

    def __init__(self, read: Read, exists: Callable[[bytes], bool], root: str = "") -> None:
        self._read = read
        self._exists = exists
        self._root = os.fsencode(root)
        self._directories: dict[bytes, _Directory] = {}
        self._repositories: dict[bytes, Repository] = {}
        self._deciding_indexes: set[bytes] = set()
        self._outside: dict[bytes, tuple[int, ...]] = {}
        self._warnings: dict[bytes, str] = {}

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
        directory, _, name = path.rpartition(b"/")
        parent = self._directory(directory)
        if parent.in_repository or name == _GIT or (is_dir and name in REPOSITORY_NAMES):
            return PathClass.REPOSITORY
        return PathClass.QUIET if parent.git_ignores(path, is_dir) else PathClass.NORMAL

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
        if name == b"index" and _INDEX.fullmatch(path):
            for repository in self._repositories.values():
                if repository.index_path == path:
                    repository.forget_index()
            if self.needs_index(path):
                self._directories.clear()
        elif _GIT in path and _GIT_SETUP.fullmatch(path):
            self._forget_all()
        else:
            self._warnings.pop(path, None)
            self._forget_below(directory if name in _RULE_NAMES else path)

    def refresh(self) -> bool:
        """Notice changes to git's files outside the workspace. True if skipping may differ now."""
        changed = [path for path, seen in self._outside.items() if _signature(path) != seen]
        if changed:
            self._outside.clear()
            self._forget_all()
        return any(map(self.needs_index, changed))

    def _forget_all(self) -> None:
        self._directories.clear()
        self._repositories.clear()

    def _forget_below(self, path: bytes) -> None:
        inside = join(path, b"")
        for git_dir in [known for known in self._repositories if known.startswith(inside)]:
            del self._repositories[git_dir]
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
        text = self._read_anywhere(path)
        if text and len(text) > MAX_PATTERN_BYTES:
            problem = f"it is larger than {MAX_PATTERN_BYTES // 1024} KiB. Shorten it"
        elif text and b"\0" in text:
            problem = "it holds NUL bytes, as UTF-16 does. Save it as UTF-8"
        else:
            return text
        self._warnings[path] = f"{path.decode(errors='replace')} is not applied: {problem}."
        return None

    def _localize(self, path: bytes) -> bytes:
        """Root-relative if inside the workspace, so that it is never read through the mount."""
        path = os.path.normpath(os.path.join(self._root, path))
        return path.removeprefix(self._root + b"/") if self._root else path

    def _read_anywhere(self, path: bytes) -> bytes | None:
        path = self._localize(path)
        if not path.startswith((b"/", b"../")):
            return self._read(path)
        if not self._root or path == self._root:
            return None
        self._outside.setdefault(path, _signature(path))
        try:
            if os.path.isfile(path):
                with open(path, "rb") as file:
                    return file.read()
        except OSError:
            pass
        return None

    def _repository_at(self, directory: bytes) -> Repository | None:
        git_dir = join(directory, _GIT)
        if not (os.path.exists if directory.startswith(b"/") else self._exists)(git_dir):
            return None
        if (pointer := self._read_anywhere(git_dir)) is not None:
            if not pointer.startswith(b"gitdir: ") or b"\0" in pointer:
                return None
            git_dir = self._localize(os.path.join(directory, pointer[8:].rstrip(b"\r\n")))
        if git_dir not in self._repositories:
            self._repositories[git_dir] = Repository(self._read_anywhere, git_dir)
        return self._repositories[git_dir]

    def _enclosing_checkout(self) -> _Checkout | None:
        top = self._root
        while (top := os.path.dirname(top)).strip(b"/"):
            if repository := self._repository_at(top):
                return _Checkout(_Scoped(0, self._root[len(top) + 1 :] + b"/"), repository)
        return None

    def _enclosing_rules(self, checkout: _Checkout | None) -> _Rules:
        """A workspace that its enclosing repository ignores as a whole stands alone."""
        if checkout is None:
            return ()
        scope, repository = checkout
        rules: _Rules = tuple((scope, patterns) for patterns in repository.excludes)
        names = scope.prefix.split(b"/")[:-1]
        directory = self._root[: -len(scope.prefix)]
        for depth, name in enumerate(names):
            if text := self._read_patterns(join(directory, b".gitignore")):
                below = _Scoped(0, b"/".join(names[depth:]) + b"/")
                rules = ((below, _compile(text, repository.ignore_case)), *rules)
            directory = join(directory, name)
            rest = len(self._root) - len(directory) + 1
            above = tuple((_Scoped(0, at.prefix[:-rest]), patterns) for at, patterns in rules)
            if _verdict(above, b"", True):
                return ()
        return rules


def _signature(path: bytes) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns
