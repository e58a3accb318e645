"""The other worktrees of a folder's git repository."""

import os
from contextlib import suppress

from ckptfs.store import location


def unprotected(root: str) -> list[str]:
    """Return the repository's worktrees that no mount covers."""
    git = os.path.join(root, ".git")
    git = os.path.join(root, _line(git).removeprefix("gitdir:").strip() or ".git")
    common = os.path.realpath(os.path.join(git, _line(f"{git}/commondir")))
    links = [common]
    with suppress(OSError):
        for name in os.listdir(f"{common}/worktrees"):
            own = f"{common}/worktrees/{name}"
            links.append(os.path.join(own, _line(f"{own}/gitdir")))
    trees = {
        os.path.realpath(os.path.dirname(link))
        for link in links
        if link.endswith("/.git") and os.path.exists(link)
    }
    covered = [root, *(mount.root for mount in location.mounts())]
    return sorted(t for t in trees if not any(location.is_within(t, top) for top in covered))


def _line(path: str) -> str:
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return os.fsdecode(file.read()).strip()
    return ""
