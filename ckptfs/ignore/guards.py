"""Which paths are guarded. The server and the plans of restore and undo judge by the same rules."""

import errno
import os
from collections.abc import Iterator, Sequence
from functools import lru_cache

from ckptfs.git.patterns import Patterns
from ckptfs.ignore.classifier import STAGE_PREFIX
from ckptfs.model import Attempt, ancestors, join

_FOLDERS_REMEMBERED = 4096


class Guards:
    """As in `.gitignore`, the last pattern that matches decides, and a folder covers all in it.

    `root` is a path that leads to the workspace's files. No link below it is ever followed.
    """

    def __init__(self, patterns: Sequence[bytes], root: str) -> None:
        self.patterns = patterns
        self._root = os.fsencode(root)
        self._all = Patterns(b"\n".join(patterns))
        self._covers_folder = lru_cache(_FOLDERS_REMEMBERED)(self._judge_folder)

    def _judge_folder(self, folder: bytes) -> bool:
        return any(self._all.verdict(each, True) for each in (folder, *ancestors(folder)) if each)

    def covers(self, path: bytes, is_dir: bool) -> bool:
        # A plan stages files there, also where all else at the top is guarded.
        if not path or path.startswith(STAGE_PREFIX):
            return False
        return bool(
            self._all.verdict(path, is_dir) or self._covers_folder(path.rpartition(b"/")[0])
        )

    def attempt(self, action: str, path: bytes, is_dir: bool) -> Attempt | None:
        """Describe a change of a path, with the pattern that forbids it, if one does."""
        if not self.covers(path, is_dir):
            return None
        places = [(path, is_dir), *((folder, True) for folder in ancestors(path))]
        guarded = next(place for place in places if self._all.verdict(*place))
        pattern = next(each for each in self.patterns[::-1] if Patterns(each).verdict(*guarded))
        return Attempt(action, path, pattern)

    def may_cover_below(self, folder: bytes) -> bool:
        return self._all.may_exclude_below(folder) or self._covers_folder(folder)

    def attempt_below(self, old: bytes, new: bytes) -> Attempt | None:
        """Find something in a folder that its move would take from a guarded path, or to one.

        A folder that cannot be listed may hold such a thing, so it stays where it is.
        """
        unlisted: list[bytes] = []
        for path, is_dir in self._walk(old, new, unlisted):
            moved = new + path[len(old) :]
            found = self.attempt("move", path, is_dir) or self.attempt("create", moved, is_dir)
            if found:
                return found
        for pattern in self.patterns if unlisted else ():
            if any(map(Patterns(pattern).may_exclude_below, (old, new))):
                return Attempt("move", unlisted[0], pattern)
        return None

    def files(self) -> Iterator[bytes]:
        """List all that is guarded and exists, other than folders."""
        found = self._walk(b"", b"", [])
        return (path for path, is_dir in found if not is_dir and self.covers(path, False))

    def _walk(
        self, top: bytes, new_top: bytes, unlisted: list[bytes]
    ) -> Iterator[tuple[bytes, bool]]:
        """Folders in which nothing can be guarded, under either name of the top, are left out."""
        folders = [top]
        while folders:
            folder = folders.pop()
            if not any(map(self.may_cover_below, (folder, new_top + folder[len(top) :]))):
                continue
            try:
                with os.scandir(self._root + b"/" + folder) as entries:
                    listing = [(it.name, it.is_dir(follow_symlinks=False)) for it in entries]
            except OSError as error:
                if error.errno not in (errno.ENOENT, errno.ENOTDIR):
                    unlisted.append(folder)
                continue
            for name, is_dir in listing:
                yield (path := join(folder, name)), is_dir
                if is_dir:
                    folders.append(path)
