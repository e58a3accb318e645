"""Which files stay on this machine unless they are asked for. Every way out asks here."""

from __future__ import annotations

import os
import re
from functools import cache

from ckptfs.git.index import Repository
from ckptfs.ignore import classifier
from ckptfs.ignore.classifier import Classifier
from ckptfs.ignore.filters import Filters
from ckptfs.model import PathClass, join
from ckptfs.store.tree import Tree

# A desktop keeps the trash on the file's own file system, and so inside the mount.
_TRASH = re.compile(rb"(?:^|/)\.Trash(?:-\d+)?(?:/|$)")
_ENCRYPTS = re.compile(
    rb"crypt|cipher|secret|vault|strongbox|redact|sops|gpg|pgp|openssl|(?<![a-z])r?age(?![a-z])",
    re.IGNORECASE,
)
_ATTRIBUTES = b".gitattributes"


def is_rule_file(path: bytes) -> bool:
    """Whether a change to this file can change what is private."""
    is_attributes = (b"/" + path).endswith((b"/" + _ATTRIBUTES, b"/info/attributes"))
    return is_attributes or classifier.is_rule_file(path)


def is_index(path: bytes) -> bool:
    return path.endswith(b"/index") and b"/.git/" in b"/" + path


class Privacy:
    """For one tree. Today's rules count too: a secret is often written before the rule for it."""

    def __init__(self, tree: Tree, root: str, today: Privacy | None = None) -> None:
        self._tree = tree
        self._root = root
        self._today = today or self
        self._classifier = Classifier.of_tree(tree, root)
        self._patterns = Classifier(
            lambda path: None if is_index(path) else self._read(path),
            lambda path: tree.get(path) is not None,
            root,
        )
        self._no_repository = Repository(self._read, b".git")
        self._attributes = cache(self._read_attributes)

    def at(self, tree: Tree) -> Privacy:
        """For an earlier tree."""
        return Privacy(tree, self._root, self._today)

    def _read(self, path: bytes) -> bytes | None:
        entry = self._tree.get(path)
        return self._tree.read(path) if entry and entry.is_file and entry.content else None

    def _matches(self, path: bytes, is_dir: bool) -> bool:
        return self._patterns.classify(path, is_dir) in (PathClass.QUIET, PathClass.SKIPPED)

    def may_be_ignored(self, path: bytes, is_dir: bool) -> bool:
        """Whether `is_ignored` would hold if git tracked nothing."""
        is_trash = bool(_TRASH.search(path))
        return is_trash or self._matches(path, is_dir) or self._today._matches(path, is_dir)

    def is_ignored(self, path: bytes, is_dir: bool) -> bool:
        """Git-ignored then; or untracked then, and in the trash or git-ignored today."""
        if self._classifier.classify(path, is_dir) in (PathClass.QUIET, PathClass.SKIPPED):
            return True
        if _TRASH.search(path) or self._today._classifier.classify(path, is_dir) is PathClass.QUIET:
            repository, inside = self._checkout(path)
            return not (repository.tracks(inside) or repository.tracks_below(inside))
        return False

    def looks_public(self, path: bytes, is_dir: bool) -> bool:
        """Whether git, and so a diff or an explanation, took it for an ordinary path then."""
        return self._classifier.classify(path, is_dir) is PathClass.NORMAL

    def is_encrypted(self, path: bytes) -> bool:
        """Whether git stores this file encrypted, then or today."""
        return bool(self.encrypting_filter(path) or self._today.encrypting_filter(path))

    def is_private(self, path: bytes) -> bool:
        return self.is_ignored(path, False) or self.is_encrypted(path)

    def encrypting_filter(self, path: bytes) -> bytes | None:
        """The file's filter by this tree's own rules, if its name or command tells of that."""
        directory, _, name = path.rpartition(b"/")
        for below, filters in self._attributes(directory):
            if (found := filters.of(below + name)) is not None:
                command = self._checkout(path)[0].clean_command(found)
                return found if _ENCRYPTS.search(found + b" " + command) else None
        return None

    def _checkout(self, path: bytes) -> tuple[Repository, bytes]:
        return self._classifier.checkout_of(path) or (self._no_repository, path)

    def _read_attributes(self, directory: bytes) -> list[tuple[bytes, Filters]]:
        """Strongest first, each with the way from its own folder to this one."""
        repository, inside = self._checkout(join(directory, _ATTRIBUTES))
        names = inside.split(b"/")[:-1]
        weakest, strongest = repository.attribute_files
        places = [(weakest, 0)]
        for depth in range(len(names) + 1):
            folder = os.path.join(directory, *[b".."] * (len(names) - depth))
            places.append((os.path.normpath(os.path.join(folder, _ATTRIBUTES)), depth))
        macros: dict[bytes, bytes] = {}
        found = []
        for path, depth in [*places, (strongest, 0)]:
            text = repository.read(path) or b""
            if filters := Filters(text, macros, ignore_case=repository.ignore_case):
                found.append((b"".join(name + b"/" for name in names[depth:]), filters))
        return found[::-1]
