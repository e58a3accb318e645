"""What git holds of a checkout's files around one command, so that it is not lost with them."""

import os
import re
from collections.abc import Iterator
from functools import cached_property

from ckptfs import lines
from ckptfs.edits.commands import Commands
from ckptfs.edits.summary import Part
from ckptfs.git.outside import OutsideRepository
from ckptfs.git.state import BRANCHES, HEAD, STASH, git_dir_of
from ckptfs.model import LOCAL, Point

_SECOND = 10**9
_MOST_COMMITS = 20
_BEING_MERGED = (b"MERGE_HEAD", b"REBASE_HEAD", b"CHERRY_PICK_HEAD")
_LFS_POINTER = b"version https://git-lfs"
_COMPILED = re.compile(rb"(.+?)\.(?:[cm]?js|d\.[cm]?ts|css|html|pdf|aux|toc|mo)")


class HeldByGit:
    def __init__(self, commands: Commands, root: str, checkout: bytes, part: Part) -> None:
        self._checkout, self._part = checkout, part
        self._before, self._after = (
            git_dir_of(commands.store.tree(Point(LOCAL, change)), checkout, root)
            for change in (part.first - 1, part.last)
        )
        self._outside = None
        if root and not self._before.exists:
            self._outside = OutsideRepository(os.path.join(root, os.fsdecode(checkout)))
        git_dir = self._outside.git_dir if self._outside else self._before.common.path
        self.exists = self._before.exists or bool(self._outside and git_dir)
        self._objects = commands.objects(root, git_dir)
        last = commands.row(part.last)
        self._seconds = part.run // _SECOND, (last.time_ns if last else part.run) // _SECOND

    def _name(self, path: bytes) -> bytes:
        prefix = self._outside.prefix if self._outside else b""
        return prefix + path[len(self._checkout) :].lstrip(b"/")

    @cached_property
    def _head(self) -> bytes | None:
        if self._outside:
            return self._outside.head_before(self._seconds[0] + 1)
        return self._before.commit

    @cached_property
    def _commits(self) -> list[bytes]:
        """These are the branches, the stashes, and what the command was at, made or merged."""
        if self._outside:
            moves = self._outside.moves(self._seconds[0] - 1, self._seconds[1])
            visited = [commit for move in moves for commit in move[:2]]
            tips = self._outside.tips_since(self._seconds[0] - 1)
            stashes = [tips.pop(STASH)] if STASH in tips else []
            visited += [*tips.values(), self._outside.head or b""]
        else:
            visited = [entry.new for entry in self._after.logged_since(self._before, HEAD)]
            shared = self._after.common
            branches = sorted(name for name in shared.ref_names() if name.startswith(BRANCHES))
            visited[:0] = filter(None, map(shared.ref, branches[:_MOST_COMMITS]))
            visited += filter(None, map(self._before.ref, _BEING_MERGED))
            stashes = [entry.new for entry in self._after.common.log(STASH)[-_MOST_COMMITS:]]
        # A stash's third parent holds the files that were not tracked.
        untracked = [parent for stash in stashes for parent in self._objects.parents(stash)[2:]]
        every = [self._head, *reversed(visited[-2 * _MOST_COMMITS :]), *stashes, *untracked]
        return list(dict.fromkeys(filter(None, every)))

    def tracks(self, path: bytes) -> bool:
        return self.exists and self._objects.has_path(self._head, self._name(path))

    def versions(self, path: bytes) -> Iterator[bytes]:
        """Yield the file's bytes in each of those commits, as text where they are text."""
        for commit in self._commits if self.exists else ():
            if file := self._objects.file(commit, self._name(path)):
                yield lines.as_text(file.data) or file.data

    def holds(self, path: bytes, size: int, text: bytes | None) -> bool:
        """Whether git has this very version. What a filter has changed is taken on trust."""
        for version in self.versions(path):
            if version.startswith(_LFS_POINTER):
                is_same = b"\nsize %d\n" % size in version
            elif text is None:
                is_same = len(version) == size
            else:
                is_same = version == text or not lines.is_text(version)
            if is_same:
                return True
        return False

    def has_source_of(self, path: bytes) -> bool:
        """Whether a git-ignored file is named as compiled from a tracked one, like `a.js`."""
        compiled = _COMPILED.fullmatch(os.path.basename(path))
        return compiled is not None and compiled[1] in self._stems

    @cached_property
    def _stems(self) -> set[bytes]:
        return {os.path.splitext(os.path.basename(path))[0] for path in self._before.files.index()}
