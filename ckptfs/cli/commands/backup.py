"""backup and recover."""

import getpass
import shlex
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from ckptfs.backup.choosing import Backup
from ckptfs.backup.commands import Ask, BackedUp
from ckptfs.backup.recovering import Recovered
from ckptfs.cli import output
from ckptfs.cli.command import Arguments, UsageError, command, flag, option
from ckptfs.cli.output import plural, safe, style
from ckptfs.workspace.backup import BackupMixin

_MOST_NAMED = 20


def _asker() -> Ask | None:
    return getpass.getpass if output.can_ask() else None


@command(
    "backup",
    option("repository", nargs="?", metavar="REPO", help="a folder, or any restic repository"),
    flag("--off", help="stop making backups; those that were made stay"),
    example="ckptfs backup /mnt/usb/history\nckptfs backup sftp:me@nas:/srv/restic\nckptfs backup",
)
def backup(args: Arguments) -> None:
    """Keep the whole history, encrypted, in a restic repository. Without REPO, back up now.

    Backups are then made by themselves while the workspace is mounted. The password comes from
    RESTIC_PASSWORD_FILE, RESTIC_PASSWORD_COMMAND or RESTIC_PASSWORD, or else one is made.
    """
    if args.off and args.repository is not None:
        raise UsageError("Give REPO or --off, not both.")
    show_password = None if args.json else _show_password
    made = args.open(BackupMixin).backup(
        args.repository, off=args.off, ask=_asker(), show_password=show_password
    )
    output.report(args.json, made, partial(_backup_lines, args))
    for warning in () if args.json else made.warnings:
        output.warn(warning)


def _show_password(password: str) -> None:
    print(
        "This is the new repository's password. It is shown only once:\n\n"
        f"    {style(password, 'bold')}\n\n"
        "Keep it off this machine, on paper or in a password manager. If this disk is lost,\n"
        "nobody can read the backups without it.",
        flush=True,
    )


def _backup_lines(args: Arguments, made: BackedUp) -> Iterator[str]:
    if args.off:
        yield f"Backups are off. Those in {safe(made.repository or 'the repository')} stay there."
        return
    added = output.size(made.added_bytes)
    yield f"Made backup {made.snapshot} in {safe(made.repository)}, with {added} of new data."
    if args.repository:
        yield "While the workspace is mounted, changes are now backed up by themselves."


@command(
    "recover",
    option("repository", metavar="REPO", help="the restic repository"),
    option("folder", nargs="?", metavar="DIR", help="a new or empty folder; without it, only list"),
    option("--workspace", metavar="NAME", help="which one, if the repository holds several"),
    option("--at", metavar="ID|TIME", help="an earlier backup: its id, or the last one by a time"),
    example="ckptfs recover /mnt/usb/history\nckptfs recover /mnt/usb/history ~/shop"
    "\nckptfs recover /mnt/usb/history ~/shop --workspace shop --at 2h",
)
def recover(args: Arguments) -> int:
    """Bring back a workspace's history and files from a backup, on any machine.

    Without DIR it lists the repository's workspaces, or with --workspace the backups of one.
    The exit code is 1 if part of the history is damaged.
    """
    workspace = args.open(BackupMixin)
    if args.folder is None:
        if args.at:
            raise UsageError("--at needs a DIR to recover into.")
        found = workspace.backups(args.repository, workspace=args.workspace, ask=_asker())
        output.report(args.json, found, _backups_lines if args.workspace else _workspaces_lines)
        return 0
    with output.progress("Checking chunks") as update:
        choice = {"workspace": args.workspace, "at": args.at}
        recovered = workspace.recover(
            args.repository, args.folder, **choice, ask=_asker(), progress=update
        )
    output.report(args.json, recovered, _recovered_lines)
    for warning in () if args.json else recovered.warnings:
        output.warn(warning)
    return 0 if recovered.ok else 1


def _table(titles: tuple[str, ...], rows: list[tuple[str, ...]]) -> list[str]:
    return output.table([tuple(style(title, "dim") for title in titles), *rows])


def _workspaces_lines(backups: list[Backup]) -> Iterator[str]:
    series = defaultdict(list)
    for each in backups:
        series[each.workspace].append(each)
    rows: list[tuple[str, ...]] = [
        (safe(name), safe(f"{it.host}:{it.root}"), output.when(it.time), f"{len(earlier) + 1:,}")
        for name, (it, *earlier) in series.items()
    ]
    yield from _table(("Workspace", "Folder", "Last backup", "Backups"), rows)
    yield "Add a DIR to recover one, or --workspace NAME to list its backups."


def _backups_lines(backups: list[Backup]) -> list[str]:
    rows: list[tuple[str, ...]] = [
        (it.id, output.when(it.time), str(it.checkpoint), safe(it.workspace)) for it in backups
    ]
    return _table(("Backup", "When", "Checkpoint", "Workspace"), rows)


def _recovered_lines(recovered: Recovered) -> Iterator[str]:
    source = recovered.backup
    yield (
        f"Recovered {plural(recovered.files, 'file')} and the history of {safe(source.root)} as"
        f" {style(recovered.root, 'bold')}, from backup {source.id} ({output.when(source.time)})."
    )
    if recovered.ok:
        yield "The history was checked, and has no damage."
    by_reason = defaultdict(list)
    for missing in recovered.not_kept:
        by_reason[missing.reason].append(missing.path)
    for reason, paths in by_reason.items():
        yield f"Not in the backup ({reason}): {output.some(paths, _MOST_NAMED)}."
    root = safe(shlex.quote(recovered.root))
    yield f"To protect it again, run `ckptfs mount {root}`, and `ckptfs backup REPO` inside it."
