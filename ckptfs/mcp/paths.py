"""Results give paths from the workspace's root, and an agent knows them from its checkout's."""

import os
from typing import Any

from ckptfs.workspace import Workspace


def from_the_root(workspace: Workspace, arguments: dict[str, Any]) -> dict[str, Any]:
    """Take a tool's paths in either form."""
    one, several = arguments.get("path"), arguments.get("paths")
    top = workspace.checkout if one or several else None
    if top in (None, "."):
        return arguments

    def rooted(path: str) -> str:
        own = os.path.join(str(top), path)
        is_from_root = path.startswith(f"{top}/")
        return path if is_from_root and not os.path.lexists(f"{workspace.root}/{own}") else own

    return arguments | (
        {"path": rooted(one)} if one else {"paths": list(map(rooted, several or ()))}
    )
