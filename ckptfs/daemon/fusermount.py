"""Mounting and detaching without root, through the `fusermount3` helper."""

import os
import shutil
import socket
import subprocess

from ckptfs.errors import CkptfsError, Refused
from ckptfs.store.location import Location

_DEVICE = "/dev/fuse"
_APPARMOR_PROFILE = "/etc/apparmor.d/fusermount3"
_DENIED = "mount failed: Permission denied"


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
    needed = ["default_permissions", "subtype=ckptfs", f"fsname={source}"]
    if allow_other:
        needed.append("allow_other")
    wanted = ["noatime"]
    if os.geteuid() == 0:
        flags = os.statvfs(place.root).f_flag
        wanted += ["nodev" if flags & os.ST_NODEV else "dev"]
        wanted += ["nosuid" if flags & os.ST_NOSUID else "suid"]
    # AppArmor's profile of fusermount3 denies dev and suid, and in its first form noatime too.
    for extra in (wanted, ["noatime"], []):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            result = subprocess.run(
                [_program(), "-o", ",".join(needed + extra), "--", place.root],
                env={"_FUSE_COMMFD": str(theirs.fileno()), "PATH": os.defpath},
                pass_fds=[theirs.fileno()],
                capture_output=True,
                cwd="/",
            )
            if result.returncode == 0:
                return socket.recv_fds(ours, 1, 1)[1][0]
        reason = result.stderr.decode(errors="replace").strip()
        if _DENIED not in reason:
            break
    raise Refused(f"Cannot mount {place.root}: {reason}", _hint(reason, place.root))


def _hint(reason: str, root: str) -> str:
    if "user_allow_other" in reason:
        return "Add the line user_allow_other to /etc/fuse.conf, or mount without --allow-other."
    if "mounting over filesystem type" in reason:
        return (
            "Users may not mount over this kind of file system, such as a Windows drive under WSL"
            " (/mnt/c). Move the project to a Linux disk, for example into your home folder."
        )
    if _DENIED in reason and os.path.exists(_APPARMOR_PROFILE):
        return (
            "AppArmor lets fusermount3 mount only below a home folder, /mnt, /media and /tmp. Move"
            " the project there, or add these lines to /etc/apparmor.d/local/fusermount3 and run"
            f" `sudo apparmor_parser -r {_APPARMOR_PROFILE}`:\n"
            f'  mount fstype=fuse.ckptfs -> "{root}/",\n  umount "{root}/",'
        )
    return "In a container, mounting needs `--cap-add SYS_ADMIN`, and no AppArmor profile."


def detach(root: str) -> None:
    """The plain files are back at once. Processes that are inside keep the old mount."""
    command = [_program(), "-u", "-z", "--", root]
    result = subprocess.run(command, capture_output=True, cwd="/", env={"PATH": os.defpath})
    if result.returncode:
        reason = result.stderr.decode(errors="replace").strip()
        raise CkptfsError(f"Cannot unmount {root}: {reason}", "Run `ckptfs doctor`.")
