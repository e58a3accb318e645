"""Which files stay on this machine unless they are asked for. Every way out asks `reason`.

A path is private by the rules for its own name, or because it is a private file under another name.
docs/sharing.md gives the rules.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import cache, cached_property

from ckptfs.git.index import Repository
from ckptfs.ignore import classifier
from ckptfs.ignore.classifier import Classifier
from ckptfs.ignore.copy_names import is_working_file, originals_of
from ckptfs.ignore.encryption import ATTRIBUTES, Encryption
from ckptfs.ignore.hindsight import Hindsight
from ckptfs.model import LOCAL, Entry, PathClass, Point, parent_of
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree

# A desktop keeps the trash on the file's own file system, and so inside the mount.
_TRASH = re.compile(rb"(?:^|/)\.Trash(?:-\d+)?(?:/|$)")
_SECRET_WORD = re.compile(
    rb"(?i)(?<![a-z])(?:(?:flask)?env(?:rc)?|secrets?|cred(?:ential)?s?|passwords?|tokens?|private"
    rb"|local|(?:api)?keys?|pem|p12|pfx|id_(?:rsa|ecdsa|ed25519)|tfvars|(?:net|npm|pypi)rc)(?![a-z])"
)
_TEMPLATE_WORD = re.compile(rb"(?i)example|sample|template")
_IGNORED = (PathClass.QUIET, PathClass.SKIPPED)


class Reason(Enum):
    """Why a path is private, and so which flag lets it out. A copy has its original's reason."""

    REPOSITORY = auto()
    IGNORED = auto()
    ENCRYPTED = auto()


def is_rule_file(path: bytes) -> bool:
    """Whether a change to this file can change what is private."""
    is_attributes = (b"/" + path).endswith((b"/" + ATTRIBUTES, b"/info/attributes"))
    return is_attributes or classifier.is_rule_file(path)


def is_index(path: bytes) -> bool:
    return path.rpartition(b"/")[2] == b"index"


def is_in_git(path: bytes) -> bool:
    """Whether a path is or is in a `.git`, in any letter case, as some file systems find it."""
    return b"/.git/" in b"/" + path.lower() + b"/"


def _is_named_like_a_secret(path: bytes) -> bool:
    """Build output is ignored too, and is often copied or committed on purpose. These are not."""
    name = path.rpartition(b"/")[2]
    return bool(_SECRET_WORD.search(path)) and not _TEMPLATE_WORD.search(name)


def _first(reasons: Iterable[Reason | None]) -> Reason | None:
    return next(filter(None, reasons), None)


class Privacy:
    """For one tree. Later rules count too, since a secret is often written before the rule for it.

    The constructor gives today's, and `at` that of any other tree.
    """

    def __init__(self, store: Store, root: str, *, earlier: tuple[Tree, Privacy] | None = None):
        self._store = store
        self._root = root
        self._hindsight: Hindsight = earlier[1]._hindsight if earlier else Hindsight(store)
        self._tree, self._today = earlier or (self._hindsight.now, self)
        self._no_repository = Repository(self._read, b".git")
        self._encryption = Encryption(self._checkout)
        self._at_point = cache(self._open)
        self._folder_reason = cache(self._find_folder_reason)

    def at(self, tree: Tree) -> Privacy:
        return Privacy(self._store, self._root, earlier=(tree, self._today))

    def reason(
        self, path: bytes, entry: Entry | None, *, is_tracked: bool = False
    ) -> Reason | None:
        """Why a path is private, if it is. With `is_tracked`, the index is not asked about it."""

        def is_untracked() -> bool:
            return not (is_tracked or self._tracks(path))

        is_dir = bool(entry and entry.is_dir)
        if reason := self._own_reason(path, is_dir, is_untracked):
            return reason
        original = self._reason_of_originals(path, is_dir)
        if not is_dir and is_working_file(path):
            return original or (Reason.IGNORED if is_untracked() else None)
        if (reason := original or self._reason_of_other_times(path, entry)) and is_untracked():
            return reason
        return self._reason_of_bytes(path, entry) if entry and entry.is_file else None

    def reason_of(self, path: bytes) -> Reason | None:
        return self.reason(path, self._tree.get(path))

    def may_be_ignored(self, path: bytes, is_dir: bool) -> bool:
        """Whether the path would be ignored, then or today, if git tracked nothing."""
        is_trash = bool(_TRASH.search(path))
        return is_trash or self._matches(path, is_dir) or self._today._matches(path, is_dir)

    def git_ignores(self, path: bytes, is_dir: bool) -> bool:
        """Whether `git add` would pass over the path by this tree's own rules."""
        return self._classifier.git_ignores(path, is_dir)

    def encrypting_filter(self, path: bytes) -> bytes | None:
        """The filter that encrypts the file by this tree's own rules."""
        return self._encryption.filter_of(path)

    def _own_reason(
        self, path: bytes, is_dir: bool, is_untracked: Callable[[], bool]
    ) -> Reason | None:
        if is_in_git(path) or self._classifier.repository_of(path, is_dir) is not None:
            return Reason.REPOSITORY
        if self.may_be_ignored(path, is_dir):
            if self._classifier.classify(path, is_dir) in _IGNORED:
                return Reason.IGNORED
            is_ignored_today = self._today._classifier.classify(path, is_dir) in _IGNORED
            if (is_ignored_today or _TRASH.search(path)) and is_untracked():
                return Reason.IGNORED
            # `git rm --cached .env` and an ignore rule are how people take back a `git add -A`.
            is_secret = not is_dir and _is_named_like_a_secret(path)
            if is_ignored_today and is_secret and not self._today._tracks(path):
                return Reason.IGNORED
        if not is_dir and (self.encrypting_filter(path) or self._today.encrypting_filter(path)):
            return Reason.ENCRYPTED
        return None

    def _reason_of_name(self, path: bytes, is_dir: bool) -> Reason | None:
        """Why a file would be private under this name, which it need not have in this tree."""
        reason = self._own_reason(path, is_dir, lambda: not self._tracks(path))
        if not reason and not is_dir and self._was_ignored_meanwhile(path, None):
            return None if self._tracks(path) else Reason.IGNORED
        return reason

    def _reason_of_originals(self, path: bytes, is_dir: bool) -> Reason | None:
        """`.env.bak` is as private as `.env`. But `db_backup` is no copy if no `db` ever was."""
        return _first(
            self._reason_of_name(original, is_dir)
            for original in sorted(originals_of(path))
            if _is_named_like_a_secret(original)
            or self._hindsight.has_existed(original, self._tree.point.line)
        )

    def _reason_of_other_name(self, name: bytes, is_dir: bool) -> Reason | None:
        """Saving a public file can take it through a name such as `NAME~`, which is ignored."""
        if is_working_file(name) or originals_of(name.rpartition(b"/")[2]):
            return self._reason_of_originals(name, is_dir)
        reason = None if _TRASH.search(name) else self._reason_of_name(name, is_dir)
        return None if reason is Reason.REPOSITORY else reason

    def _reason_of_other_times(self, path: bytes, entry: Entry | None) -> Reason | None:
        """A file may have been ignored for a while, or moved to or from a private name."""
        if entry is None:
            return None
        if entry.is_dir:
            return self._reason_of_folders(path)
        if self._was_ignored_meanwhile(path, entry):
            return Reason.IGNORED
        later = sorted(self._hindsight.later_paths(self._tree, path, entry))
        heirs = self._hindsight.heirs_of(self._tree, path, entry)
        return (
            _first(self._reason_of_other_name(name, False) for name in later)
            or _first(self._reason_as_secret(node, False) for node in heirs)
            or self._reason_of_former_names(entry)
            or self._reason_of_folders(parent_of(path))
        )

    def _reason_of_folders(self, path: bytes) -> Reason | None:
        """Whether this folder, or one above it, was renamed from a secret one."""
        while path and not self._folder_reason(path):
            path = parent_of(path)
        return self._folder_reason(path) if path else None

    def _find_folder_reason(self, path: bytes) -> Reason | None:
        entry = self._tree.get(path)
        return self._reason_of_former_names(entry) if entry else None

    def _reason_of_former_names(self, entry: Entry) -> Reason | None:
        if not self._hindsight.was_renamed(self._tree, entry):
            return None
        return self._reason_as_secret(entry.node, entry.is_dir)

    def _reason_as_secret(self, node: int, is_dir: bool) -> Reason | None:
        """Whether a node was ever a secret, so that a file with the same bytes is one too."""
        for name in sorted(self._hindsight.names_of(node)):
            reason = self._reason_of_other_name(name, is_dir)
            if reason is Reason.ENCRYPTED or (reason and _is_named_like_a_secret(name)):
                return reason
        return None

    def _reason_of_bytes(self, path: bytes, entry: Entry) -> Reason | None:
        """An exact copy of a secret is private, even in a tracked file, until git has the bytes."""
        reason = None
        for node in self._hindsight.sources_of(entry):
            if not (reason := self._reason_as_secret(node, False)):
                return None
        if reason and not (self._has_staged(path, entry) or self._today._has_staged(path, entry)):
            return reason
        return None

    def _was_ignored_meanwhile(self, path: bytes, entry: Entry | None) -> bool:
        """Whether a rule that is gone now covered the file after this tree; for a secret, ever."""
        points = list(self._hindsight.withdrawn_rules(path))
        if points and not _is_named_like_a_secret(path):
            line, change = self._tree.point
            today = self._today._tree.get(path)
            if line != LOCAL or (entry and today and entry.content == today.content):
                return False  # Taking the rule away made these very bytes public.
            points = [point for point in points if point.change > change]
        return any(self._today._at_point(point)._matches(path, False) for point in points)

    def _open(self, point: Point) -> Privacy:
        return self.at(self._store.tree(point))

    @cached_property
    def _classifier(self) -> Classifier:
        found = Classifier.of_tree(self._tree, self._root)
        paths = map(self._tree.directory_path, self._hindsight.git_directories)
        found.known_git_directories.update(path for path in paths if path is not None)
        return found

    @cached_property
    def _patterns(self) -> Classifier:
        """A classifier that reads no index, which is large and changes often."""
        return Classifier(
            lambda path: None if is_index(path) else self._read(path),
            lambda path: self._tree.get(path) is not None,
            self._root,
        )

    def _matches(self, path: bytes, is_dir: bool) -> bool:
        return self._patterns.classify(path, is_dir) in _IGNORED

    def _read(self, path: bytes) -> bytes | None:
        entry = self._tree.get(path)
        return self._tree.read(path) if entry and entry.is_file and entry.content else None

    def _checkout(self, path: bytes) -> tuple[Repository, bytes]:
        return self._classifier.checkout_of(path) or (self._no_repository, path)

    def _tracks(self, path: bytes) -> bool:
        repository, inside = self._checkout(path)
        return repository.tracks(inside) or repository.tracks_below(inside)

    def _has_staged(self, path: bytes, entry: Entry) -> bool:
        if entry.content is None or not self._tracks(path):
            return False
        repository, inside = self._checkout(path)
        blob = hashlib.new("sha1" if repository.hash_bytes == 20 else "sha256")
        blob.update(b"blob %d\0" % entry.size)
        for block in self._store.content.blocks(entry.content):
            blob.update(block)
        return any(each.object_id == blob.digest() for each in repository.index().get(inside, ()))
