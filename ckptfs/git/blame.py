"""Asking git who wrote lines that ckptfs did not see being written."""

import os
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from ckptfs.git.program import Git
from ckptfs.git.state import git_state
from ckptfs.lines import comparable, kept_lines
from ckptfs.model import Point
from ckptfs.store.store import Store

_BLAMED = re.compile(rb"^([0-9a-f]{40,}) .*\n((?:[^\t].*\n)*)\t(.*\n)", re.MULTILINE)


class Commit(NamedTuple):
    id: str
    author: str
    time: int
    """The time of the commit, in seconds."""
    subject: str


class CommittedLines:
    def __init__(self, store: Store, root: str) -> None:
        self._store = store
        self._root = root
        self._blame = cache(self._run_blame)
        self._kept_lines = lru_cache(2)(lambda old, new: kept_lines(_keys(old), _keys(new)))

    def commits(
        self, path: bytes, text: bytes, wanted: list[int], points: Iterable[Point]
    ) -> dict[int, Commit]:
        """The `wanted` lines of `text` that HEAD had at one of these points, or has now."""
        heads = (git_state(self._store.tree(point), root=self._root).head for point in points)
        found: dict[int, Commit] = {}
        for revision in dict.fromkeys([*filter(None, heads), "HEAD"]):
            committed, commits = self._blame(revision, path)
            kept = self._kept_lines(committed, text)
            found = {n: commits[kept[n]] for n in wanted if kept[n] >= 0} | found
            if len(found) == len(wanted):
                break
        return found

    def _run_blame(self, revision: str, path: bytes) -> tuple[bytes, list[Commit]]:
        """Run `git blame`, which gives nothing without git, a repository, or the file in it."""
        full = os.path.join(os.fsencode(self._root), path)
        # From the file's own folder, so that a nested repository answers for its files.
        folder = os.path.dirname(full)
        while not os.path.isdir(folder):
            folder = os.path.dirname(folder)
        git = Git(os.fsdecode(folder))
        name = os.fsdecode(os.path.relpath(full, folder))
        words = ["--porcelain", "--no-textconv", "--encoding=UTF-8", revision, "--", name]
        output = git.output_if_any("blame", *words)
        if output is None:  # git gives up where the file that blame.ignoreRevsFile names is absent.
            output = git.output_if_any("blame", "--no-ignore-revs-file", *words) or b""
        known: dict[bytes, Commit] = {}
        commits, text = [], []
        for found in _BLAMED.finditer(output):
            if found[1] not in known:  # git describes a commit only at its first line.
                facts = dict(line.partition(b" ")[::2] for line in found[2].split(b"\n"))
                author, subject = _decode(facts[b"author"]), _decode(facts[b"summary"])
                time = int(facts[b"author-time"])
                known[found[1]] = Commit(found[1].decode(), author, time, subject)
            commits.append(known[found[1]])
            text.append(found[3])
        return comparable(b"".join(text)), commits


def _keys(text: bytes) -> bytes:
    """A formatter may have changed a line's spacing and quotes since it was committed."""
    return text.translate(None, b" \t\"',;")


def _decode(text: bytes) -> str:
    return text.decode(errors="replace")
