"""Long runs against a real mount. The suite has a short, seeded version of each."""

import contextlib
import os
import tempfile
from pathlib import Path

from tests.support import Folder, unmount_all_below


@contextlib.contextmanager
def scratch_workspace():
    """A folder to mount, and its parent, with a HOME of their own."""
    with tempfile.TemporaryDirectory(prefix="ckptfs-trial-") as name:
        os.environ |= {"HOME": f"{name}/home", "CKPTFS_HOME": f"{name}/home/ckptfs"}
        os.mkdir(os.environ["HOME"])
        try:
            yield Folder(Path(name, "work")), Path(name)
        finally:
            unmount_all_below(name)
