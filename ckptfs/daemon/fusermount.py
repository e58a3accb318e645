"""Mounting and detaching without root, through the `fusermount3` helper."""

import os
import shutil
import socket
import subprocess

from ckptfs.errors import CkptfsError, Refused
from ckptfs.store.location import Location

_DEVICE = "/dev/fuse"


def _program() -> str:
    found = shutil.which("fusermount3") or shutil.which("fusermount3", path=os.defpath)
    if found is None:
        raise Refused(
            "FUSE is not installed: there is no fusermount3.",
            "Install your distribution's fuse3 package, or run scripts/start.",
        )
    return found


def check_fuse() -> None:
    _program()
    if os.geteuid() != 0 and not os.path.exists("/etc/mtab"):
        raise Refused(
            "There is no /etc/mtab, without which fusermount3 can mount but never unmount.",
            "Run `sudo ln -s /proc/self/mounts /etc/mtab`.",
        )
    try:
        os.close(os.open(_DEVICE, os.O_RDWR))
    except PermissionError:
        raise Refused(
            f"You may not open {_DEVICE}.",
            f"It normally has mode 666. In a container, pass `--device {_DEVICE}`.",
        ) from None
    except OSError as error:
        raise Refused(
            f"FUSE is not available: {_DEVICE}: {error.strerror}.",
            f"Run `sudo modprobe fuse`. In a container, pass `--device {_DEVICE}"
            " --cap-add SYS_ADMIN`.",
        ) from None


def attach(place: Location, *, allow_other: bool) -> int:
    """Mount, and return the FUSE device's descriptor. Nothing serves it yet."""
    source = place.store.replace("\\", "\\\\").replace(",", "\\,")
    options = ["default_permissions", "noatime", "subtype=ckptfs", f"fsname={source}"]
    if allow_other:
        options.append("allow_other")
    if os.geteuid() == 0:
        flags = os.statvfs(place.root).f_flag
        options += ["nodev" if flags & os.ST_NODEV else "dev"]
        options += ["nosuid" if flags & os.ST_NOSUID else "suid"]
    ours, theirs = socket.socketpair()
    with ours, theirs:
        result = subprocess.run(
            [_program(), "-o", ",".join(options), "--", place.root],
            env={"_FUSE_COMMFD": str(theirs.fileno()), "PATH": os.defpath},
            pass_fds=[theirs.fileno()],
            capture_output=True,
            cwd="/",
        )
        if result.returncode == 0:
            return socket.recv_fds(ours, 1, 1)[1][0]
    reason = result.stderr.decode(errors="replace").strip()
    hint = "Run `ckptfs doctor`. In a container, mounting needs `--cap-add SYS_ADMIN`."
    if "user_allow_other" in reason:
        hint = "Add the line user_allow_other to /etc/fuse.conf, or mount without --allow-other."
    raise Refused(f"Cannot mount {place.root}: {reason}", hint)


def detach(root: str) -> None:
    """The plain files are back at once. Processes that are inside keep the old mount."""
    command = [_program(), "-u", "-z", "--", root]
    result = subprocess.run(command, capture_output=True, cwd="/", env={"PATH": os.defpath})
    if result.returncode:
        reason = result.stderr.decode(errors="replace").strip()
        raise CkptfsError(f"Cannot unmount {root}: {reason}", "Run `ckptfs doctor`.")
