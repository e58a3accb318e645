"""mount, unmount and run."""

import argparse
import os
import shlex
from collections.abc import Iterator
from contextlib import suppress

from ckptfs.backup.standing import backup_standing
from ckptfs.cli import output
from ckptfs.cli.command import Arguments, UsageError, command, flag, option
from ckptfs.errors import NotFound
from ckptfs.experiments.foreground import CannotStart
from ckptfs.history.results import MountResult, ProcessInfo, UnmountResult
from ckptfs.store import location
from ckptfs.store.schema import DATABASE
from ckptfs.wording import name_some
from ckptfs.workspace.mount import MountMixin

_FOLDER = option("folder", nargs="?", metavar="DIR", help="by default the current one")
_FORCE_MOUNT = flag("--force", help="mount although programs have files open for writing there")

_UNDERNEATH = "in the folder underneath the mount"
IN_OLD_MOUNT = "in the mount that has ended"
_MOST_NAMED = 8


@command(
    "mount",
    _FOLDER,
    flag("--all", help="mount every workspace, but those that you unmounted one by one"),
    flag("--allow-other", help="let other users and containers in, with normal permissions"),
    flag("--persist", help="mount again at each login, through a systemd user unit"),
    _FORCE_MOUNT,
    example="ckptfs mount && cd .\nckptfs mount ~/shop --persist",
)
def mount(args: Arguments) -> int:
    """Mount ckptfs over a folder, in place and in the background. From then on every
    version of every file is kept. The files stay plain files.
    """
    if args.all:
        if args.allow_other or args.persist:
            raise UsageError("With --all, each workspace is mounted as it last was.")
        return _for_all(args, is_mount=True)
    if args.folder is None:
        with suppress(NotFound):
            if not (known := location.find(args.directory)).mounted:
                args.directory = known.root
    _step_aside(args)
    mounted = args.open(MountMixin).mount(
        allow_other=args.allow_other, force=args.force, persist=args.persist
    )
    output.report(args.json, mounted, _mount_lines)
    if not args.json:
        _print_remarks(mounted)
        print_standing(mounted.standing, _UNDERNEATH)
    return 0


def _for_all(args: Arguments, *, is_mount: bool) -> int:
    from ckptfs.cli.commands.every_workspace import report_states
    from ckptfs.workspace.every_workspace import EveryWorkspaceMixin

    if args.folder is not None:
        raise UsageError("Give a folder or --all, not both.")
    os.chdir("/")
    workspace = args.open(EveryWorkspaceMixin)
    if is_mount:
        states = workspace.mount_all(force=args.force)
        code = report_states(args, states, "mounted now", "No workspaces yet.")
    else:
        states = workspace.unmount_all(force=args.force, no_persist=args.no_persist)
        code = report_states(args, states, "until `ckptfs mount --all`", "Nothing is mounted.")
    if not args.json:
        standing = [process for each in states for process in each.standing]
        print_standing(standing, _UNDERNEATH if is_mount else IN_OLD_MOUNT)
    return code


def _step_aside(args: Arguments) -> None:
    """Take DIR as the workspace, and stop being a process that stands in it."""
    args.directory = location.absolute(os.path.join(args.directory, args.folder or "."))
    os.chdir("/")


def _mount_lines(mounted: MountResult) -> Iterator[str]:
    root = output.style(mounted.root, "bold")
    if mounted.already:
        yield f"{root} is already mounted."
    else:
        yield f"Mounted {root}. Every version is kept from now on, in .checkpoints/."
    if mounted.unit:
        yield f"It is mounted at each login by {output.safe(mounted.unit)}."


def _print_remarks(mounted: MountResult) -> None:
    for warning in mounted.warnings:
        output.warn(warning)
    for advice in mounted.advice:
        output.note(advice)


def print_standing(standing: list[ProcessInfo], where: str) -> None:
    # A shell that runs the code of `shell-init` steps across by itself.
    handled = (str(os.getpid()), os.environ.get("CKPTFS_SHELL_PID"))
    others = [process for process in standing if str(process.pid) not in handled]
    if not others:
        return
    names = name_some((f"{process.name} ({process.pid})" for process in others), _MOST_NAMED)
    who = f"{names} {'are' if len(others) > 1 else 'is'}"
    output.warn(f"{who} still {where}.\nRun `cd .` in a shell; restart any other program.")


@command(
    "unmount",
    _FOLDER,
    flag("--all", help="unmount every workspace, until `mount --all`"),
    flag("--force", help="unmount although files are open, or something is mounted inside"),
    flag("--no-persist", help="also remove the unit that `mount --persist` installed"),
    example="ckptfs unmount && cd .",
)
def unmount(args: Arguments) -> int:
    """Save a checkpoint and unmount. A plain folder remains, and the history is kept."""
    if args.all:
        return _for_all(args, is_mount=False)
    _step_aside(args)
    unmounted = args.open(MountMixin).unmount(force=args.force, no_persist=args.no_persist)
    output.report(args.json, unmounted, _unmount_lines)
    if not args.json:
        print_standing(unmounted.standing, IN_OLD_MOUNT)
    for place in location.known():
        if place.root == unmounted.root and (backup := backup_standing(place)):
            for warning in backup.warnings:
                output.warn(warning)
    return 0


def _unmount_lines(unmounted: UnmountResult) -> Iterator[str]:
    root = output.style(unmounted.root, "bold")
    if unmounted.already:
        yield f"{root} is not mounted."
    else:
        stores = [place.store for place in location.known() if place.root == unmounted.root]
        is_kept = any(os.path.exists(os.path.join(store, DATABASE)) for store in stores)
        yield f"Unmounted {root}. Its history is {'kept' if is_kept else 'gone'}."
    if unmounted.unit:
        yield "It is mounted again at the next login, unless you run `ckptfs unmount --no-persist`."


@command(
    "run",
    option("--as", dest="actor", metavar="NAME", help="record its changes under this name"),
    _FORCE_MOUNT,
    option("misplaced", nargs="*", help=argparse.SUPPRESS),
    rest="-- CMD...",
    example="ckptfs run -- claude\nckptfs run --as formatter -- npm run format",
)
def run(args: Arguments) -> int:
    """Mount this folder if needed, and run CMD inside the mount as one session.
    The exit code is that of CMD.
    """

    if args.misplaced or not args.rest:
        words = shlex.join(args.misplaced) or "CMD"
        raise UsageError("The command goes after --.", f"Run `ckptfs run -- {words}`.")
    os.chdir("/")
    if mounted := args.open(MountMixin).ensure_mounted(force=args.force):
        output.note(f"ckptfs: mounted {mounted.root}.")
        _print_remarks(mounted)
    try:
        return args.open(MountMixin).run(args.rest, actor=args.actor)
    except CannotStart as error:
        output.error(error.cause)
        return error.exit_code
    finally:
        if mounted:
            print_standing(mounted.standing, _UNDERNEATH)
