"""A workspace on a file system that renames an open file instead of deleting it.

NFS does, and so does libfuse for sshfs, encfs and bindfs. The server holds every deleted file until
the kernel forgets it, so such names come and go. They are no part of the workspace.
"""

import re
from collections.abc import Iterable

from ckptfs.store import location

_HIDDEN = re.compile(rb"\.fuse_hidden[0-9a-f]{16}|\.nfs[0-9a-f]{24}")


def are_made_beneath(root: int) -> bool:
    mount = location.mount_id(root)
    kinds = (row.kind for row in location.mount_table() if row.id == mount)
    return any(kind.startswith(("fuse", "nfs")) for kind in kinds)


def without(names: Iterable[bytes]) -> list[bytes]:
    return [name for name in names if not _HIDDEN.fullmatch(name)]
