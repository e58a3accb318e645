"""uninstall, and the lines that `--all` prints for status, mount and unmount."""

import os
import sys
from collections.abc import Iterator
from functools import partial

from ckptfs.cli import output
from ckptfs.cli.command import Arguments, command, flag
from ckptfs.cli.commands.mounting import IN_OLD_MOUNT, print_standing
from ckptfs.editor import installing
from ckptfs.errors import CkptfsError, NotFound, Refused
from ckptfs.health.every_workspace import WorkspaceState
from ckptfs.health.uninstalling import Uninstalled
from ckptfs.health.upkeep import KnownWorkspace
from ckptfs.store import location
from ckptfs.workspace.every_workspace import EveryWorkspaceMixin

_WORDS = {
    "protected": ("protected", "green"),
    "not protected": ("NOT protected", "red", "bold"),
    "unmounted": ("unmounted", "yellow"),
    "gone": ("gone", "dim"),
    "inside another": ("inside another", "dim"),
}
_REMARKS = {
    "unmounted": "on purpose",
    "gone": "its history is kept",
    "inside another": "protected as part of that workspace",
}


def report_states(args: Arguments, states: list[WorkspaceState], changed: str, none: str) -> int:
    """Print one line for each workspace, and return the exit code."""

    def row(each: WorkspaceState) -> tuple[str, str, str]:
        remark = changed if each.changed else _REMARKS.get(each.state, "")
        if each.warnings and not each.changed:
            remark = (
                f"{output.plural(len(each.warnings), 'warning')}; `ckptfs status` there has more"
            )
        remark = " ".join(" ".join(each.problems[:1]).split()) or remark
        return output.safe(each.root), output.style(*_WORDS[each.state]), output.safe(remark)

    output.report(args.json, states, lambda _: output.table(map(row, states)) or [none])
    for each in () if args.json else states:
        for warning in each.warnings if each.changed else ():
            output.warn(f"{each.root}: {warning}")
    return 1 if any(each.problems for each in states) else 0


@command(
    "uninstall",
    flag("--history", help="also delete the history of every workspace, for good"),
    flag("--force", help="unmount although files are open, or something is mounted inside"),
    flag("-n", "--dry-run", help="list what would go, and change nothing"),
    flag("-y", "--yes", help="do not ask"),
    example="ckptfs uninstall -n\nckptfs uninstall",
)
def uninstall(args: Arguments) -> int:
    """Unmount every workspace, and take out the units, the agents' hooks, commands and
    MCP entries, the lines in git's info/exclude and the editor's extension.
    Your files stay, and so does the history.
    """
    os.chdir("/")
    if not (args.dry_run or args.yes) and (args.history or output.can_ask()):
        print(*_lines(_uninstall(args, dry_run=True), dry_run=True), sep="\n", file=sys.stderr)
        if not output.confirm("Go ahead?", "Add -y to delete the history."):
            raise Refused("Nothing was changed.")
    done = _uninstall(args, dry_run=args.dry_run)
    output.report(args.json, done, partial(_lines, dry_run=args.dry_run))
    if not args.json:
        print_standing(done.standing, IN_OLD_MOUNT)
        for failure in done.failures:
            output.error(failure)
    return 1 if done.failures else 0


def _uninstall(args: Arguments, *, dry_run: bool) -> Uninstalled:
    workspace = args.open(EveryWorkspaceMixin)
    done = workspace.uninstall(history=args.history, force=args.force, dry_run=dry_run)
    try:
        report = installing.install(remove=True, dry_run=dry_run)
        done.editors = [change.path for change in report.changes]
        done.failures += [note for note in report.notes if "` failed" in note]
    except NotFound:
        pass  # There is no editor on the PATH.
    except CkptfsError as error:
        done.failures.append(f"{error.cause} {error.hint}")
    return done


def _history(known: KnownWorkspace) -> str:
    only = ", the only copy of that folder" if known.state == "orphaned" else ""
    return f"{known.root or known.store} ({output.size(known.store_bytes)}{only})"


def _lines(done: Uninstalled, *, dry_run: bool) -> Iterator[str]:
    groups = (
        ("Took ckptfs out of", "Would take ckptfs out of", [*done.settings, *done.editors]),
        ("Unmounted", "Would unmount", done.unmounted),
        ("Removed the units", "Would remove the units", done.units),
        (
            "Deleted the history of",
            "Would delete the history of",
            list(map(_history, done.deleted)),
        ),
    )
    for did, would, items in groups:
        if items:
            yield f"{would if dry_run else did}:"
            yield from (f"  {output.safe(item)}" for item in items)
    if not any(items for *_, items in groups):
        yield "Nothing is mounted or set up."
    if done.kept:
        size = output.size(sum(known.store_bytes for known in done.kept))
        yield (
            f"The history of {output.plural(len(done.kept), 'workspace')} ({size}) stays in"
            f" {output.safe(location.home())}; --history deletes it."
        )
    if not (dry_run or done.failures):
        yield "Your files are as they were. What is left is the program, and any `shell-init` line."
