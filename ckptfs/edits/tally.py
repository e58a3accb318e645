"""Changed files in numbers and in a few words."""

import os
from collections import Counter

from ckptfs.edits.files import FileChange
from ckptfs.model import ChangeKind, PathClass

SIGNS = {
    ChangeKind.ADDED: "+",
    ChangeKind.MODIFIED: "~",
    ChangeKind.DELETED: "-",
    ChangeKind.RENAMED: "→",
}
MOST_NAMED = 2


def without_folders(found: list[FileChange]) -> list[FileChange]:
    """A folder goes without saying beside files, unless it was renamed."""
    files = [effect for effect in found if not effect.is_dir or effect.old_path]
    return files or found


def counts(found: list[FileChange]) -> dict[str, int]:
    """Normal files by kind of change, then git-ignored ones and those in `.git`."""
    tally: Counter[str] = Counter(
        e.kind if e.path_class is PathClass.NORMAL else e.path_class for e in found
    )
    return {key.value: tally[key] for key in (*SIGNS, PathClass.QUIET, PathClass.REPOSITORY)}


def describe(found: list[FileChange], symbols: str = "") -> str:
    return ", ".join(phrases(found, symbols))


def phrases(found: list[FileChange], symbols: str = "") -> list[str]:
    """Such as `~ cart.py`, `+2 -7 files` or `-3 ignored`; `symbols` replaces the normal files."""
    normal, quiet, repository = (
        [effect for effect in found if effect.path_class is path_class]
        for path_class in (PathClass.NORMAL, PathClass.QUIET, PathClass.REPOSITORY)
    )
    parts = [symbols] if symbols else _name_or_count(normal, "files")
    parts += _name_or_count(quiet, "ignored")
    destroyed = sum(effect.kind is ChangeKind.DELETED for effect in repository)
    if repository and (destroyed == len(repository) or not parts):
        parts.append(f"{_signed_counts(repository)} in .git")
    return parts


def _name_or_count(found: list[FileChange], noun: str) -> list[str]:
    if len(found) > MOST_NAMED:
        return [f"{_signed_counts(found)} {noun}"]
    return list(map(_name, found))


def _signed_counts(found: list[FileChange]) -> str:
    tally = Counter(effect.kind for effect in found)
    return " ".join(f"{sign}{tally[kind]:,}" for kind, sign in SIGNS.items() if tally[kind])


def _name(effect: FileChange) -> str:
    ending = "/" if effect.is_dir else ""
    path = os.fsdecode(effect.path) + ending
    if effect.old_path:
        return f"{os.fsdecode(effect.old_path)}{ending} → {path}"
    return f"{SIGNS[effect.kind]} {path}"
