"""A tree as a stream's items build it up, and the rules that foreign items must obey."""

import os
import stat
from collections import defaultdict

from ckptfs.ignore.privacy import is_in_git
from ckptfs.model import CHECKPOINTS_DIR, NotKept
from ckptfs.sharing.frames import Malformed
from ckptfs.sharing.records import MAX_PATH_BYTES, Delta, Item

_MAX_NAME_BYTES = 255
_REASONS = frozenset(NotKept)


def parent_of(path: bytes) -> bytes:
    return path.rpartition(b"/")[0]


class Listing:
    def __init__(self) -> None:
        self.items: dict[bytes, Item] = {}
        self.children: defaultdict[bytes, set[bytes]] = defaultdict(set)
        self.bytes = 0

    def has_parent_for(self, path: bytes) -> bool:
        parent = parent_of(path)
        return not parent or (parent in self.items and self.items[parent].is_open_directory)

    def apply(self, item: Item) -> None:
        doomed = [] if item.is_open_directory else list(self.children.pop(item.path, ()))
        while doomed:
            path = doomed.pop()
            self.bytes -= self.items.pop(path).size
            doomed += self.children.pop(path, ())
        if old := self.items.pop(item.path, None):
            self.bytes -= old.size
        if item.mode:
            self.items[item.path] = item
            self.children[parent_of(item.path)].add(item.path)
            self.bytes += item.size
        else:
            self.children[parent_of(item.path)].discard(item.path)

    def apply_foreign(self, step: Delta, *, allow_git: bool) -> None:
        seen = set()
        for item in step.items:
            if problem := (
                _path_problem(item.path)
                or _state_problem(item)
                or self._place_problem(item)
                or (item.path in seen and "is listed twice")
                or (item.author >= len(step.mark.authors) and "has an unknown author")
            ):
                raise Malformed(f"{_shown(item)} {problem}")
            if item.mode and not item.not_kept and is_in_git(item.path) and not allow_git:
                raise Malformed(
                    f"{_shown(item)} is part of a .git, whose hooks and settings can run programs",
                    "Nothing was added. If you trust the sender, add --with-git.",
                )
            seen.add(item.path)
            self.apply(item)

    def _place_problem(self, item: Item) -> str | None:
        if self.has_parent_for(item.path):
            return None
        above = parent_of(item.path)
        while above and above not in self.items:
            above = parent_of(above)
        if above and stat.S_ISLNK(self.items[above].mode):
            return "lies under a symlink"
        return "is not in a directory"


def _shown(item: Item) -> str:
    return f"the entry {os.fsdecode(item.path[:200])!r}"


def _path_problem(path: bytes) -> str | None:
    if len(path) > MAX_PATH_BYTES:
        return f"is past the limit of {MAX_PATH_BYTES} bytes for a path"
    names = path.split(b"/")
    if path.startswith(b"/") or b".." in names:
        return "escapes the workspace"
    if b"" in names or b"." in names or b"\0" in path:
        return "is not a plain relative path"
    if max(map(len, names)) > _MAX_NAME_BYTES:
        return f"is past the limit of {_MAX_NAME_BYTES} bytes for a name"
    return "has a reserved name" if names[0] == CHECKPOINTS_DIR else None


def _state_problem(item: Item) -> str | None:
    if item.not_kept and item.not_kept not in _REASONS:
        return "is not kept for an unknown reason"
    if item.not_kept or not item.mode or stat.S_ISDIR(item.mode):
        return "cannot have content" if item.content is not None or item.size else None
    if not (stat.S_ISREG(item.mode) or stat.S_ISLNK(item.mode)):
        return "is not a file, a directory or a symlink"
    if stat.S_ISLNK(item.mode) and not 0 < item.size < MAX_PATH_BYTES:
        return "is a symlink without a usable target"
    return "has no content" if item.content is None else None
