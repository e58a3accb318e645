"""A repository that is outside the workspace, and so in no kept tree. git itself is asked."""

from functools import cached_property
from typing import NamedTuple

from ckptfs.git.program import Git


class Move(NamedTuple):
    old: bytes
    new: bytes
    why: bytes


class OutsideRepository:
    """`git_dir` is empty if the folder is in no repository. Times are in seconds."""

    def __init__(self, folder: str) -> None:
        self._git = Git(folder)
        asked = ["--path-format=absolute", "--git-common-dir", "--show-prefix"]
        printed = self._git.output_if_any("rev-parse", *asked) or b"\n"
        self.git_dir, self.prefix = printed.split(b"\n")[:2]

    @cached_property
    def _log(self) -> list[tuple[int, bytes, bytes]]:
        """Oldest first: when HEAD moved, where to, and why."""
        words = ["log", "--walk-reflogs", "--no-show-signature", "--date=unix"]
        printed = self._git.output_if_any(*words, "--format=%gd %H %gs") or b""
        rows = (line.split(b" ", 2) for line in reversed(printed.splitlines()))
        return [(int(when.partition(b"{")[2][:-1]), commit, why) for when, commit, why in rows]

    def head_before(self, time: int) -> bytes | None:
        return next((commit for when, commit, _ in reversed(self._log) if when < time), None)

    @property
    def head(self) -> bytes | None:
        return self._log[-1][1] if self._log else None

    def moves(self, start: int, end: int) -> list[Move]:
        """How HEAD moved in a span of time, other than by committing, oldest first."""
        return [
            Move(old, new, why)
            for (_, old, _), (when, new, why) in zip(self._log, self._log[1:], strict=False)
            if start <= when <= end + 1 and not why.startswith(b"commit")
        ]

    def tips_since(self, time: int) -> dict[bytes, bytes]:
        """The stash and the branches, but the current one, whose last commit is that new."""
        form = "--format=%(committerdate:unix) %(objectname) %(refname) %(HEAD)"
        printed = self._git.output_if_any("for-each-ref", form, "refs/heads", "refs/stash") or b""
        rows = (line.split() for line in printed.splitlines())
        return {row[2]: row[1] for row in rows if row[-1] != b"*" and int(row[0]) >= time}
