"""Starting and ending a mount, with every reason to refuse."""

import contextlib
import os
import resource
import signal
import stat
import sys
import time
from typing import IO, NamedTuple

from ckptfs import config
from ckptfs.daemon import fusermount, mounter, persistence
from ckptfs.daemon.admission import check_admitted
from ckptfs.daemon.fusermount import check_fuse
from ckptfs.errors import BadInput, CkptfsError, NotMounted, Refused
from ckptfs.model import CHECKPOINTS_DIR, Trigger
from ckptfs.protocol import client, process
from ckptfs.recorder import processes
from ckptfs.recorder.mount_views import mounted_later
from ckptfs.recorder.processes import Process
from ckptfs.store import catalog, identity, location
from ckptfs.store.location import Location, is_within
from ckptfs.store.store import Store, lock

__all__ = ["Mounted", "check_fuse", "clear_dead_mount", "mount", "reattach", "unmount"]

_START_PATIENCE = 60.0
_ANSWER_PATIENCE = 300.0
_UNMOUNT_PATIENCE = 10.0


class Mounted(NamedTuple):
    place: Location
    already: bool
    standing: list[Process]
    """Processes whose current directory is underneath the mount."""
    earlier: Location | None = None
    """The store that this folder had under another path, with that path."""
    is_new: bool = False
    """Whether its history starts now."""


def _listed(found: list[Process]) -> str:
    return ", ".join(map(str, found))


def mount(
    root: str, *, allow_other: bool = False, force: bool = False, persist: bool = False
) -> Mounted:
    """Returns once every change is being kept. Where there is a unit, that starts the processes."""
    for other in location.mounts():
        if is_within(location.absolute(root), other.root):
            clear_dead_mount(other)
    root = location.absolute(root)
    check_admitted(root)
    _check_mount_point(root)
    check_fuse()
    _check_limit()
    os.makedirs(location.home(), mode=0o700, exist_ok=True)
    with _one_at_a_time():
        if place := _mounted_at(root):
            client.check_store(place)
            if persist:
                persistence.install_unit(place, allow_other)
            return Mounted(place, True, _standing(place))
        _check_surroundings(root)
        earlier = identity.moved_to(root)
        known = next((known for known in location.known() if known.root == root), None)
        _clear_the_way(root, known or earlier, force)
        place = known or (reattach(earlier, root) if earlier else Store.create(root))
        identity.remember(place)
        if persist:
            persistence.install_unit(place, allow_other)
        by_unit = persistence.can_start_unit(place, allow_other)
        if by_unit:
            persistence.reset_unit(place)
        else:
            _start(place, allow_other)
    if by_unit:
        persistence.start_unit(place)
        with _one_at_a_time():
            if not _mounted_at(root):  # There is no systemd, or else this will show what failed.
                _start(place, allow_other)
    mounter.note(place)
    return Mounted(place, False, _standing(place), earlier, is_new=not (known or earlier))


def _one_at_a_time() -> IO[str]:
    return open(lock(location.home(), "mounting.lock", _START_PATIENCE))


def _clear_the_way(root: str, place: Location | None, force: bool) -> None:
    if place and client.is_running(place.store):
        _stop(place, force=False)  # It was detached by hand, and lives on for those inside.
    writers, _ = processes.underneath(root)
    if writers and not force:
        raise Refused(
            f"{_listed(writers)} has a file in {root} locked or open for writing. Its locks"
            " and writes would not be seen through the mount, which can corrupt data.",
            "Stop it and mount again, or pass --force.",
        )


def reattach(place: Location, root: str) -> Location:
    """Give a history, and its unit, to the folder's new place."""
    place = catalog.reattach(place, root)
    if persistence.installed_unit(place):
        persistence.install_unit(place, persistence.unit_allows_other(place))
    return place


def _mounted_at(root: str) -> Location | None:
    return next((place for place in location.mounts() if place.root == root), None)


def _standing(place: Location) -> list[Process]:
    standing = processes.underneath(place.root, cwd_only=True)[1]
    return [found for found in standing if found.pid != os.getpid()]


def _check_mount_point(root: str) -> None:
    choose = "Mount a project's own folder instead."
    try:
        reason = "" if stat.S_ISDIR(os.stat(root).st_mode) else "is not a folder"
    except (FileNotFoundError, NotADirectoryError):
        reason = "does not exist"
    except OSError as error:
        reason = f"cannot be reached: {error.strerror}"
    if reason:
        raise BadInput(f"{root} {reason}.", "Give the folder of a project.")
    if root == "/" or is_within(os.path.realpath(os.path.expanduser("~")), root):
        raise Refused(f"{root} is, or holds, your whole home folder.", choose)
    if any(is_within(root, system) for system in ("/proc", "/sys", "/dev/pts")) or root == "/dev":
        raise Refused(f"{root} belongs to the system.", choose)
    if is_within(location.home(), root):
        raise Refused(
            f"{root} holds the store, {location.home()}, which would record itself.",
            "Set CKPTFS_HOME to a folder outside it.",
        )
    if is_within(root, location.home()):
        raise Refused(f"{root} is inside the store, {location.home()}.", choose)
    for own in (process.PACKAGE, sys.prefix, sys.executable):
        if is_within(os.path.realpath(own), root):
            raise Refused(
                f"ckptfs itself is installed in {root}, and cannot serve the files it runs from.",
                "Install it elsewhere, for example with scripts/start from another clone.",
            )


def _check_limit() -> None:
    if (limit := resource.getrlimit(resource.RLIMIT_NOFILE)[1]) < process.MIN_DESCRIPTORS:
        raise Refused(
            f"Only {limit} files may be open at once, and a mount needs {process.MIN_DESCRIPTORS}.",
            "Mount from a shell in which `ulimit -Hn` is higher.",
        )


def _check_surroundings(root: str) -> None:
    for other in location.mounts():
        if is_within(root, other.root):
            raise Refused(
                f"{root} is inside the mounted workspace {other.root}.",
                "It is protected already, as part of that one.",
            )
        if is_within(other.root, root):
            raise Refused(
                f"{root} holds the mounted workspace {other.root}.",
                f"Run `ckptfs unmount {other.root}` first.",
            )
    if os.path.lexists(reserved := os.path.join(root, os.fsdecode(CHECKPOINTS_DIR))):
        raise Refused(f"{reserved} exists, and ckptfs needs that name.", "Rename it, then mount.")
    if not os.access(root, os.R_OK | os.W_OK | os.X_OK):
        raise Refused(f"You may not write to {root}.", "Mount a folder of your own.")


def _start(place: Location, allow_other: bool) -> None:
    config.load(place.store)
    logged, environment = process.log_size(place.store), process.environment()
    with contextlib.ExitStack() as stack:
        given = {"lock": lock(place.store, "mount.lock", _START_PATIENCE)}
        stack.callback(os.close, given["lock"])
        Store(place.store, write=True, patience=_START_PATIENCE).close()
        with contextlib.suppress(FileNotFoundError):
            os.unlink(os.path.join(place.store, process.FAILURE_NAME))
        given["root"] = os.open(place.root, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, given["root"])
        given["device"] = fusermount.attach(place, allow_other=allow_other)
        stack.callback(os.close, given["device"])
        module = "ckptfs.daemon.keeper"
        process.spawn(
            module, place.store, given, given.values(), env=environment, start_new_session=True
        ).wait()
    try:
        _test_truncation(place.root)
        client.request(place, "status", timeout=_ANSWER_PATIENCE)
    except (OSError, CkptfsError) as error:
        _stop(place, force=True)
        crashed = isinstance(error, NotMounted | ConnectionError)
        cause = process.first_exception(place.store, logged)
        raise CkptfsError(
            f"The mount did not start: {cause or ('its processes crashed.' if crashed else error)}",
            f"Your files are untouched. See {os.path.join(place.store, process.LOG_NAME)}.",
        ) from error
    persistence.name_main_process(place, process.read_pids(place.store).get("keeper", 0))


def _test_truncation(root: str) -> None:
    """The server sees no opens. A kernel that left `O_TRUNC` to them would corrupt files."""
    path = os.path.join(os.fsencode(root), CHECKPOINTS_DIR, b".ctl", b"self-test")
    for text in (b"0123456789", b"ab"):
        with open(path, "wb") as file:
            file.write(text)
    size = os.stat(path).st_size
    os.unlink(path)
    if size != len(text):
        raise CkptfsError("this kernel loses O_TRUNC.")


def clear_dead_mount(place: Location) -> bool:
    """Bring back the plain folder if the mount's processes have all died."""
    dead = [mount for mount in location.mounts() if mount.store == place.store]
    if not (dead or os.path.isdir(place.root)):
        # The processes of a worktree that git has just removed may still be ending.
        wait_until_unmounted(place, _UNMOUNT_PATIENCE)
    if not dead or client.is_running(place.store):
        return False
    fusermount.detach(dead[0].root)
    return True


def unmount(place: Location, *, force: bool = False) -> list[Process]:
    """Save and detach. Returns the processes that are left in the old mount."""
    if clear_dead_mount(place):
        return []
    if not place.mounted and not client.is_running(place.store):
        raise NotMounted(f"{place.root} is not mounted.", "`ckptfs workspaces` shows what is.")
    if (inner := mounted_later(place.root)) and not force:
        raise Refused(
            f"Another file system is mounted at {inner[-1]}, and would be detached too.",
            "Unmount that one first, or pass --force.",
        )
    own = {os.getpid(), *process.read_pids(place.store).values()}
    uses = [use for use in processes.uses(place.root) if use.through_mount]
    busy = [use for use in uses if use.kind in ("read", "write")]
    if busy and not force:
        users = _listed(sorted({use.process for use in busy}))
        raise Refused(
            f"{users} has files open in {place.root}, such as {busy[0].path}.",
            "Close them and unmount again, or pass --force.",
        )
    request = {"trigger": Trigger.UNMOUNT, "if_changed": True}
    # Saving also has mapped pages written back. The spool keeps what the store cannot take in time.
    with contextlib.suppress(CkptfsError, OSError):
        client.request(place, "save", request, timeout=_UNMOUNT_PATIENCE, progress=client.give_up)
    left = {use.process for use in uses if use.process.pid not in own}
    _stop(place, force=force)
    return sorted(found for found in left if os.path.exists(f"/proc/{found.pid}"))


def _stop(place: Location, *, force: bool) -> None:
    pids = process.read_pids(place.store)
    if current := next((mount for mount in location.mounts() if mount.store == place.store), None):
        try:
            fusermount.detach(current.root)
        except CkptfsError:
            if place.mounted:
                raise
    _signal(place, pids, ("keeper", "server"), signal.SIGTERM)
    if not wait_until_unmounted(place, _UNMOUNT_PATIENCE if force else None):
        _signal(place, pids, ("recorder", "server"), signal.SIGKILL)
        wait_until_unmounted(place)


def _signal(place: Location, pids: dict[str, int], roles: tuple[str, ...], number: int) -> None:
    for pid in filter(None, map(pids.get, roles)):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as command:
            if os.fsencode(place.store) in command.read().split(b"\0"):  # Not a reused id.
                os.kill(pid, number)


def wait_until_unmounted(place: Location, patience: float | None = None) -> bool:
    deadline = None if patience is None else time.monotonic() + patience
    while client.is_running(place.store):
        if deadline and time.monotonic() > deadline:
            return False
        time.sleep(0.01 if patience is not None or not place.mounted else 0.5)
    return True
