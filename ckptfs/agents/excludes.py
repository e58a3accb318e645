"""Keeping the files that `setup` makes out of `git status`, with a block in `info/exclude`."""

import os
import re
from typing import NamedTuple

from ckptfs.agents.settings import Project

_END = "# end of ckptfs setup"


class Rewrite(NamedTuple):
    file: str
    data: bytes
    paths: list[str]
    """These paths are newly listed, or no longer listed."""


def rewrite(project: Project, agent: str, paths: list[str], *, remove: bool) -> Rewrite | None:
    """Add `paths` to the agent's block, or drop the block. None if that changes nothing."""
    asked = ("--git-common-dir", "--git-dir", "--show-prefix")
    common, own, prefix = (project.git("rev-parse", question) for question in asked)
    if common is None or own is None or prefix is None:
        return None
    common, own = (os.path.realpath(os.path.join(project.root, each)) for each in (common, own))
    file = os.path.join(common, "info", "exclude")
    text = _read(file)
    # Worktrees share the file. Each workspace has its own block, so that it can leave alone.
    worktree = f" (worktree {os.path.basename(own)})" if own != common else ""
    folder = _pattern(prefix)
    title = f"# ckptfs setup {agent} in {folder}{worktree}"
    block = re.search(rf"^{re.escape(title)}\r?\n((?:/.*\n)*){_END}\r?$\n?", text, re.MULTILINE)
    listed = block[1].replace("\r", "").split("\n")[:-1] if block else []
    start, end = block.span() if block else (len(text), len(text))
    if remove:
        changed, lines = [line.removeprefix(folder) for line in listed], []
    else:
        changed = [path for path in paths if folder + path not in listed]
        lines = [title, *listed, *(folder + path for path in changed), _END]
        if start and text[start - 1] != "\n":
            lines.insert(0, "")
    ending = "\r\n" if "\r\n" in text else "\n"
    text = text[:start] + "".join(line + ending for line in lines) + text[end:]
    return Rewrite(file, os.fsencode(text), changed) if changed else None


def without_any(project: Project) -> Rewrite | None:
    """Drop every block, whichever agent and worktree it is for."""
    if (common := project.git("rev-parse", "--git-common-dir")) is None:
        return None
    file = os.path.realpath(os.path.join(project.root, common, "info", "exclude"))
    text, count = re.subn(rf"(?m)^# ckptfs setup .*\n(?:/.*\n)*{_END}\r?$\n?", "", _read(file))
    return Rewrite(file, os.fsencode(text), []) if count else None


def _read(file: str) -> str:
    try:
        with open(file, "rb") as opened:
            return os.fsdecode(opened.read())
    except FileNotFoundError:
        return ""


def _pattern(folder: str) -> str:
    """A pattern cannot hold a line end, so a wildcard stands in for one."""
    return "/" + re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[]", r"\\\g<0>", folder))
