"""history and blame."""

import os
import shlex
import sys
from collections.abc import Iterator
from functools import partial

from ckptfs.cli import output
from ckptfs.cli.command import EVERYWHERE, LIMIT, Arguments, UsageError, command, flag, option
from ckptfs.history.blame import BlamedLine
from ckptfs.history.results import FileVersion
from ckptfs.history.titles import title_of
from ckptfs.workspace.history import HistoryMixin


@command(
    "history",
    option("path", nargs="?", metavar="PATH"),
    flag("--deleted", help="list the deleted files that PATH picks: a folder, a name or a glob"),
    flag("--all", help="with --deleted, include .git and editors' temporary files"),
    option(
        "--symbol", metavar="NAME", help="only the versions that changed this function or class"
    ),
    option("--at", metavar="REF", help="only the file that had this path then"),
    LIMIT,
    EVERYWHERE,
    example="ckptfs history src/cart.py\n"
    "ckptfs history --deleted '*.py'\ncp .checkpoints/v345/.env .",
)
def history(args: Arguments) -> None:
    """List every version of a file, newest first, also between checkpoints and after
    it was deleted. Each is at .checkpoints/REF/PATH.
    """
    if not (args.path or args.deleted):
        raise UsageError("Give a PATH, or --deleted.")
    if args.deleted and (args.symbol or args.at):
        raise UsageError("--deleted goes with neither --symbol nor --at.")
    versions = args.open(HistoryMixin).history(
        args.path,
        deleted=args.deleted,
        all=args.all,
        symbol=args.symbol,
        limit=args.limit,
        at=args.at,
    )
    output.report(args.json, versions, partial(_history_lines, args), page=True)
    if args.json:
        return
    kept = next((version for version in versions if version.size is not None), None)
    if not versions:
        output.note("No deleted file is kept." if args.deleted else "No version matches.")
    elif kept and versions[0].change == "deleted" and not args.symbol and sys.stdout.isatty():
        path = os.path.relpath(os.path.join(args.root, kept.path), args.directory)
        operands = ["--", path] if path.startswith("-") else [path]
        words = ["ckptfs", "restore", kept.ref, *operands]
        output.note(f"To get {'the first' if args.deleted else 'it'} back: {shlex.join(words)}")


def _history_lines(args: Arguments, versions: list[FileVersion]) -> list[str]:
    has_paths = args.deleted or any(version.old_path for version in versions)

    def row(version: FileVersion) -> tuple[str, ...]:
        names = [name for name in (version.old_path, version.path) if name and has_paths]
        size = "" if version.size is None else output.size(version.size)
        return (
            output.style(version.ref, "dim"),
            output.style(version.row or "", "yellow"),
            output.style(output.when(version.time) if version.time else "unknown", "dim"),
            output.actor(version.actor or ""),
            output.change(version.change),
            f"not kept: {version.not_kept}" if version.not_kept else size,
            " → ".join(output.path(name, args.root, args.directory) for name in names),
            output.fit(title_of(version.command) if version.command else "", output.WIDEST_TITLE),
        )

    return output.table(map(row, versions), right=[0, 1, 5], indent="  ")


@command(
    "blame",
    option("path", metavar="PATH", help="a text file"),
    option("--at", metavar="REF", help="the file as it was then"),
    example="ckptfs blame src/cart.py",
)
def blame(args: Arguments) -> None:
    """Print each line with the row, actor and prompt or command that wrote it.
    Lines that were not written under the mount have git's commit and author.
    """
    output.report(
        args.json, args.open(HistoryMixin).blame(args.path, at=args.at), _render_blame, page=True
    )


def _margin(line: BlamedLine) -> list[str]:
    if line.commit:
        where, why = line.commit[:7], line.subject or ""
        who = output.safe(output.shorten(line.author or "", 20))
    else:
        where, who = str(line.row or line.checkpoint or "new"), output.actor(line.actor)
        why = line.command and title_of(line.command)
        why = f'"{output.shorten(line.prompt, 30)}"' if line.prompt else why
    reason = output.style(output.shorten(why, 32), "dim")
    return [output.style(where, "yellow"), who, reason, str(line.line)]


def _render_blame(lines: list[BlamedLine]) -> Iterator[str]:
    margins = output.table(map(_margin, lines), right=(0, 3))
    for margin, line in zip(margins, lines, strict=True):
        text = output.safe(line.text, keep="\t")
        yield f"{margin}  {text}"
