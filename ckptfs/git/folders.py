"""Which folders are repositories."""

import re

REPOSITORY_NAMES = frozenset(b".git .jj .hg .svn .sl .bzr .pijul _darcs".split())
"""The folders of version control systems. Each makes sense only as a whole."""
_REPOSITORY = re.compile(rb"(?:^|/)(?:%s)(?=/|\Z)" % b"|".join(map(re.escape, REPOSITORY_NAMES)))


def repository_of(path: bytes) -> bytes | None:
    """The `.git`, or other version control system's folder, that a path is or is in."""
    found = _REPOSITORY.search(path)
    return path[: found.end()] if found else None
