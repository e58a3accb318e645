"""Patches, cut to what a page can show."""

import os
import re
from collections.abc import Sequence

from ckptfs.history.patch import quote
from ckptfs.history.results import ChangedPath

_MOST_LINES = 1000
_LONGEST_LINE = 5000


def shortened(patch: str) -> str:
    """Return a patch from its first hunk on, or its header if it has no hunk."""
    first = re.search(r"(?m)^@@", patch)
    text = patch[first.start() :] if first else re.sub(r"(?m)^(diff --git|index) .*\n", "", patch)
    lines = text.removesuffix("\n").split("\n")
    shown = [line[:_LONGEST_LINE] for line in lines[:_MOST_LINES]]
    if len(lines) > _MOST_LINES:
        shown.append(f"\\ and {len(lines) - _MOST_LINES:,} more lines")
    return "\n".join(shown)


def by_path(patch: str, changes: Sequence[ChangedPath]) -> dict[str, str]:
    """Split a patch by path. Folders, and the files in `.git`, have no part in it."""
    parts = re.split(r"(?<=\n)(?=diff --git )", patch)
    heads = [(os.fsencode(part.partition("\n")[0]), part) for part in parts]
    found = {}
    for change in changes:
        ending = b" " + quote(b"b/" + os.fsencode(change.path))
        if own := [shortened(part) for head, part in heads if head.endswith(ending)]:
            found[change.path] = "\n".join(own)
    return found
