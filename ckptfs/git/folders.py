"""What makes a folder a repository: its name, or for git, what it holds.

`ckptfs.ignore.classifier` applies both rules, and knows their exceptions.
"""

import re
from collections.abc import Callable

FindRepository = Callable[[bytes, bool], bytes | None]
"""Given a path and whether it is a folder, gives the repository's folder that it is or is in.

The result is empty where the workspace itself is a bare repository.
"""

REPOSITORY_NAMES = frozenset(b".git .jj .hg .svn .sl .bzr .pijul _darcs".split())
"""The folders of version control systems. Each makes sense only as a whole."""
GIT_DIRECTORY_MARKS = (b"HEAD", b"objects", b"refs")
"""A folder that holds all of these is a git directory, whatever its name."""
_REPOSITORY = re.compile(rb"(?:^|/)(?:%s)(?=/|\Z)" % b"|".join(map(re.escape, REPOSITORY_NAMES)))
_OWN_NAME = re.compile(
    rb"(?:(?:[A-Z_]+_)?HEAD|COMMIT_EDITMSG|MERGE_[A-Z]+|config(?:\.worktree)?|description|index"
    rb"|packed-refs|shallow|gc\.(?:log|pid)|branches|hooks|info|logs|objects|refs|reftable|remotes"
    rb"|worktrees|modules|lfs|rr-cache|git-crypt|rebase-(?:apply|merge)|sequencer)(?:\.lock)?"
)


def repository_of(path: bytes) -> bytes | None:
    """The `.git`, or other version control system's folder, that a path is or is in."""
    found = _REPOSITORY.search(path)
    return path[: found.end()] if found else None


def is_gits_own_name(name: bytes) -> bool:
    """Whether git gives this name to something at the top of a git directory."""
    return bool(_OWN_NAME.fullmatch(name))


def system_of(repository: bytes) -> str:
    """The version control system that a repository's folder belongs to, such as `git` or `jj`."""
    name = (repository_of(repository) or b".git").rpartition(b"/")[2]
    return name.decode().lstrip("._")
