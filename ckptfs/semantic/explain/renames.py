"""Renamed files in few words: those that went from one folder to another are one item."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple


class Rename(NamedTuple):
    old: str
    new: str
    """Both names are as they are shown, such as `3 files in lib/` and `src/lib/`."""
    files: int


def renames(paths: Iterable[tuple[str, str]]) -> dict[str, Rename]:
    """Group pairs of old and new paths, and return the rename that stands for each new path."""
    groups = defaultdict(list)
    for old, new in paths:
        before, after = old.split("/"), new.split("/")
        while before and after and before[-1] == after[-1]:
            before.pop()
            after.pop()
        groups["/".join(before), "/".join(after)].append((old, new))
    found = {}
    for group in groups.values():
        old, new = group[0]
        if len(group) > 1:
            source, goal = (posixpath.commonpath(side) or "." for side in zip(*group, strict=True))
            old, new = f"{len(group)} files in {source}/", f"{goal}/"
        elif posixpath.dirname(old) == posixpath.dirname(new):
            new = posixpath.basename(new)
        found.update({path: Rename(old, new, len(group)) for _, path in group})
    return found
