"""A mount of a scratch folder, with a scratch store: the one sure test of an installation."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from ckptfs.daemon import mounting, writer
from ckptfs.errors import CkptfsError
from ckptfs.model import CHECKPOINTS_DIR
from ckptfs.protocol import process

_TEXT = b"kept\n"


def run() -> str:
    """The trial runs in a process of its own, since the store's home comes from the environment."""
    done = subprocess.run(
        process.python(__name__),
        capture_output=True,
        text=True,
        errors="replace",
        cwd="/",
        env=process.environment(),
    )
    if done.returncode:
        raise CkptfsError(done.stdout.strip() or done.stderr.strip().rpartition("\n")[2])
    return "a scratch folder was mounted, and gave a deleted file back"


def _try(root: Path) -> None:
    place = mounting.mount(str(root)).place
    try:
        (root / "file").write_bytes(_TEXT)
        number = writer.save(place)
        (root / "file").unlink()
        if (root / os.fsdecode(CHECKPOINTS_DIR) / str(number) / "file").read_bytes() != _TEXT:
            raise CkptfsError("A saved file came back with other bytes.")
    finally:
        mounting.unmount(place, force=True)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="ckptfs-doctor-") as scratch:
        os.environ["CKPTFS_HOME"] = os.path.join(scratch, "home")
        root = Path(scratch, "folder")
        root.mkdir()
        try:
            _try(root)
        except CkptfsError as error:
            # A hint that leads into the scratch folder would lead nowhere.
            print(error.cause if scratch in error.hint else error)
            sys.exit(1)


if __name__ == "__main__":
    main()
