"""Picking kept paths by what people type: a path, a bare name, or a glob."""

import fnmatch
import os
import re
from collections.abc import Callable, Sequence

from ckptfs.history.open_workspace import OpenWorkspace, Path
from ckptfs.model import LOCAL, is_under
from ckptfs.store import versions


def by_name(workspace: OpenWorkspace, typed: Path) -> Callable[[bytes], bool]:
    """Whether a path below the current folder has `typed` in it, as whole names, in any case.

    So `tag.py`, `*.py`, `json` and `json/t*` all pick src/json/tag.py. `./tag.py` does not.
    """
    start, text = workspace.inside("."), os.fspath(typed)
    anywhere = "" if text.startswith(("./", "../", "/")) else "(?:.*/)?"
    if not anywhere:
        start, text = b"", os.fsdecode(workspace.inside(text))
    text = os.path.normpath(text)
    # A name such as [id].tsx is taken as it stands, too.
    choices = [re.escape(text) + r"(?:/|\Z)", *map(fnmatch.translate, (text, f"{text}/*"))]
    pattern = re.compile(f"{anywhere}(?:{'|'.join(choices)})", re.IGNORECASE | re.DOTALL)
    return lambda path: (
        is_under(path, start) and bool(pattern.match(os.fsdecode(path[len(start) :].lstrip(b"/"))))
    )


def meant_by(workspace: OpenWorkspace, typed: Sequence[Path]) -> list[bytes]:
    """Each as the path that it is. If that was never kept, the paths that it names."""
    store, found = workspace.store, []
    for text in typed:
        path, tree = workspace.inside(text), store.tree()
        named = []
        if path and not versions.under_name(store, path, tree.point):
            kept = [each for each, entry in tree.walk() if not entry.is_dir]
            kept += [each for each, _, _ in versions.deleted(store)]
            # A name that a file has lost by a rename is neither in the tree nor deleted.
            former = versions.named_like(store, os.path.basename(text))
            kept += [each for each, point, _ in former if point.line == LOCAL]
            named = list(filter(by_name(workspace, text), dict.fromkeys(kept)))
        found += [path, *named]
    return found
