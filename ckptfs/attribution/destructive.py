"""Command lines whose words announce that they will destroy files.

These get a checkpoint and a backup in good time. What a command did destroy is judged afterwards,
by `ckptfs.edits.destruction`.
"""

import re

_GIT = r"\bgit(?: +-[cC] +\S+| +--\S+)* +"
_ARGUMENTS = r"\b[^;&|\n]*"
_DESTRUCTIVE = re.compile(
    rf"{_GIT}(?:reset{_ARGUMENTS} --hard|clean|restore|rm"
    rf"|(?:checkout|switch){_ARGUMENTS} (?:--|\.|-f|--force|--discard-changes)(?!\S))"
    rf"|\brm{_ARGUMENTS} (?:-[a-zA-Z]*[rR]|--recursive)"
    rf"|\b(?:find{_ARGUMENTS} -delete|rsync{_ARGUMENTS} --delete)"
)
_USES_GIT = re.compile(_GIT)


def is_destructive(command: str) -> bool:
    return bool(_DESTRUCTIVE.search(command))


def uses_git(command: str) -> bool:
    return bool(_USES_GIT.search(command))
