"""Extended attributes and ACLs are not kept, so a replaced file hands them to its successor."""

import os
import stat
from contextlib import suppress

from ckptfs.store.store import Store


def carry_attributes(store: Store, pairs: list[tuple[bytes, bytes]]) -> None:
    """Copy extended attributes from the first file of each pair to the second.

    This works underneath the mount, which may hide attributes.
    """
    root = b"/proc/self/fd/%d/" % (store.plain_root or 0)
    for old, new in pairs:
        with suppress(OSError):
            if names := os.listxattr(root + old, follow_symlinks=False):
                _copy(names, root + old, root + new)


def _copy(names: list[str], old: bytes, new: bytes) -> None:
    descriptor = os.open(new, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        mode = stat.S_IMODE(os.fstat(descriptor).st_mode)
        os.fchmod(descriptor, mode | stat.S_IWUSR)
        for name in names:
            # Writing to a file drops its capabilities, so they never pass to other bytes.
            if name != "security.capability":
                with suppress(PermissionError):
                    os.setxattr(descriptor, name, os.getxattr(old, name, follow_symlinks=False))
        os.fchmod(descriptor, mode)
    finally:
        os.close(descriptor)
