"""Files as other branches and stashes have them: where work that left the checkout lives on."""

import os
import shlex
import stat
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from ckptfs.git.objects import Objects
from ckptfs.git.outside import OutsideRepository
from ckptfs.git.state import BRANCHES, STASH, checkout_of, git_dir_of
from ckptfs.model import Entry
from ckptfs.store.contents import Contents
from ckptfs.store.tree import Tree


class Copy(NamedTuple):
    entry: Entry | None
    reason: str
    hint: str


class _Place(NamedTuple):
    commits: list[bytes]
    reason: str
    hint: str


def _branch(ref: bytes, commit: bytes) -> _Place:
    name = os.fsdecode(ref.removeprefix(BRANCHES))
    hint = f"Undo it there, after `git switch {shlex.quote(name)}`, or revert that commit."
    return _Place([commit], f"committed on the branch {name}", hint)


def _stash(number: int, commit: bytes, objects: Objects) -> _Place:
    """A stash's third parent holds the files that were not tracked."""
    name = f"stash@{{{number}}}"
    hint = f"Undo it after `git stash pop {shlex.quote(name)}`, or drop that stash."
    return _Place([commit, *objects.parents(commit)[2:]], f"stashed in {name}", hint)


class Copies:
    """Looks at the branches and stashes that have changed since `start`."""

    def __init__(
        self,
        root: str,
        now: Tree,
        start: Tree,
        start_seconds: int,
        contents: Contents,
        open_objects: Callable[[str, bytes], Objects],
    ) -> None:
        self._root, self._now, self._start, self._seconds = root, now, start, start_seconds
        self._contents, self._open_objects = contents, open_objects
        self._places = cache(self._find_places)

    def __call__(self, path: bytes) -> Iterator[Copy]:
        checkout = checkout_of(self._now, path)
        objects, prefix, places = self._places(checkout)
        name = prefix + path[len(checkout) :].lstrip(b"/")
        for commits, reason, hint in places:
            if objects.tree(commits[0]) is None:
                continue
            entry = None
            if file := next(filter(None, (objects.file(each, name) for each in commits)), None):
                mode = file.mode | 0o777 if stat.S_ISLNK(file.mode) else file.mode
                entry = Entry(0, mode, len(file.data), 0, self._contents.add(file.data))
            yield Copy(entry, reason, hint)

    def _find_places(self, checkout: bytes) -> tuple[Objects, bytes, list[_Place]]:
        live, earlier = (git_dir_of(t, checkout, self._root) for t in (self._now, self._start))
        if live.exists:
            shared, old = live.common, earlier.common
            objects, prefix = self._open_objects(self._root, shared.path), b""
            names = (name for name in shared.ref_names() if name.startswith(BRANCHES))
            tips = {n: tip for n in names if (tip := shared.ref(n)) and tip != old.ref(n)}
            tips.pop(live.branch or b"", None)
            known = {entry.new for entry in old.log(STASH)}
            stashes = [entry.new for entry in reversed(shared.log(STASH))]
        else:
            outside = OutsideRepository(os.path.join(self._root, os.fsdecode(checkout)))
            objects, prefix = self._open_objects(self._root, outside.git_dir), outside.prefix
            tips, known = outside.tips_since(self._seconds), set()
            stashes = [tips.pop(STASH)] if STASH in tips else []
        places = [_branch(*tip) for tip in sorted(tips.items())]
        places += [_stash(n, each, objects) for n, each in enumerate(stashes) if each not in known]
        return objects, prefix, places
