"""Writing a tree into a plain folder in which nothing needs protecting."""

import stat
from collections.abc import Callable

from ckptfs.model import Difference, Entry, ancestors
from ckptfs.restore.folder import Folder
from ckptfs.store.contents import Contents
from ckptfs.store.tree import Tree


def check_out(
    tree: Tree,
    directory: str,
    previous: Tree | None = None,
    *,
    include: Callable[[bytes], bool] = lambda path: True,
) -> None:
    """Fill an empty folder, with the stored mtimes, or move it on from `previous` with fresh ones.

    Whatever is in the way is overwritten. What is not kept in `tree` is passed over.
    """
    if previous is None:
        differences = sorted(Difference(path, None, entry) for path, entry in tree.walk())
    else:
        differences = [found for found in previous.differences(tree) if found.is_material]
    contents = Contents(tree.content)
    folders: dict[bytes, Entry] = {}
    written: dict[int, bytes] = {}

    def open_folder(path: bytes, entry: Entry) -> None:
        found = folder.stat(path)
        if found is None or not stat.S_ISDIR(found.st_mode):
            folder.clear(path)
            folder.create(path, entry._replace(mode=entry.mode | stat.S_IRWXU), contents)
        elif ~found.st_mode & stat.S_IRWXU:
            folder.chmod(path, stat.S_IRWXU)
        folders[path] = entry

    with Folder(directory) as folder:
        for path, old, new in differences:
            if not include(path) or ((last := new or old) and last.not_kept):
                continue
            for parent in reversed([p for p in ancestors(path) if p not in folders]):
                if (entry := tree.get(parent)) and entry.is_dir and not entry.not_kept:
                    open_folder(parent, entry)
            if new and new.is_dir:
                open_folder(path, new)
                continue
            if previous:
                folder.clear(path)
            if new and new.node in written:
                folder.link(written[new.node], path)
            elif new:
                folder.create(path, new, contents)
                written[new.node] = path
                if previous is None:
                    folder.touch(path, new.mtime_ns)
        for path, entry in sorted(folders.items(), reverse=True):
            if previous is None:
                folder.touch(path, entry.mtime_ns)
            folder.chmod(path, entry.mode)
