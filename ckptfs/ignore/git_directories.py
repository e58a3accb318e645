"""Recognising a git directory that is not called `.git`, by what git itself looks for in one."""

import re

GIT_DIRECTORY_MARKS = (b"HEAD", b"objects", b"refs")
"""A folder that holds all of these is a git directory, whatever its name."""

_OWN_NAME = re.compile(
    rb"(?:(?:[A-Z_]+_)?HEAD|COMMIT_EDITMSG|MERGE_[A-Z]+|config(?:\.worktree)?|description|index"
    rb"|packed-refs|shallow|gc\.(?:log|pid)|branches|hooks|info|logs|objects|refs|reftable|remotes"
    rb"|worktrees|modules|lfs|rr-cache|git-crypt|rebase-(?:apply|merge)|sequencer)(?:\.lock)?"
)


def is_gits_own_name(name: bytes) -> bool:
    """Whether git gives this name to something at the top of a git directory."""
    return bool(_OWN_NAME.fullmatch(name))
