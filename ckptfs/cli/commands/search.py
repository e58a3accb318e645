"""search."""

import os
import shlex
import sys
from functools import partial

from ckptfs.cli import output
from ckptfs.cli.command import ALL, EVERYWHERE, LIMIT, Arguments, command, flag, option
from ckptfs.history.search import FoundLine
from ckptfs.store.packs import REPAIR_HINT
from ckptfs.workspace.history import HistoryMixin

_WIDEST_LINE = 200


@command(
    "search",
    option("text", metavar="TEXT"),
    option("paths", nargs="*", metavar="PATH", help="only these files, folders, names or globs"),
    flag("-E", dest="regex", help="TEXT is a regular expression"),
    flag("-i", dest="ignore_case", help="ignore letter case"),
    ALL,
    LIMIT,
    EVERYWHERE,
    example="ckptfs search apply_discount\nckptfs search -iE 'retry|backoff' src '*.md'",
)
def search(args: Arguments) -> None:
    """Find text in every kept version, newest first. Each line is listed once, with the
    newest version that has it, which is at .checkpoints/REF/PATH.
    """
    damaged: list[str] = []
    found = args.open(HistoryMixin).search(
        args.text,
        *args.paths,
        regex=args.regex,
        ignore_case=args.ignore_case,
        all=args.all,
        limit=args.limit,
        on_damage=damaged.append,
    )
    output.report(args.json, found, partial(_render, args), page=True)
    if damaged:
        names = output.some(sorted(set(damaged)))
        output.warn(f"Damaged versions of {names} were not searched. {REPAIR_HINT}")
    if args.json:
        return
    if not found:
        hint = "" if args.all else " --all searches git-ignored files too."
        output.note(f"Nothing found.{hint}")
    elif (gone := next((line for line in found if line.gone), None)) and sys.stdout.isatty():
        path = os.path.relpath(f"{args.root}/.checkpoints/{gone.ref}/{gone.path}", args.directory)
        output.note(f"To read the newest that is gone: less {shlex.quote(path)}")


def _render(args: Arguments, found: list[FoundLine]) -> list[str]:
    rows = (
        [
            output.style(line.ref, "dim"),
            output.style(line.row or "", "yellow"),
            output.actor(line.actor),
            output.style("gone" if line.gone else "", "red"),
            f"{output.path(line.path, args.root, args.directory)}:{line.line}",
            output.safe(output.shorten(line.text, _WIDEST_LINE)),
        ]
        for line in found
    )
    return output.table(rows, right=[0, 1], indent="  ")
