"""diff."""

import sys

from ckptfs.cli import diffs, output
from ckptfs.cli.command import ALL, EVERYWHERE, PATHS, SELECTING, Arguments, command, flag, option
from ckptfs.workspace.diff import DiffMixin


@command(
    "diff",
    option("a", nargs="?", metavar="A", help="a row, a REF or A..B; by default latest"),
    option("b", nargs="?", metavar="B", help="a REF; by default now"),
    flag("--stat", help="count the lines that changed in each file"),
    flag("--names", help="only list the files"),
    flag("--binary", help="include binary files, so that `git apply` takes the patch"),
    ALL,
    *SELECTING,
    flag("--own", help="with --session, leave out what others changed in the same files"),
    EVERYWHERE,
    rest=PATHS,
    example="ckptfs diff 11 --stat\nckptfs diff @10m latest -- src\n"
    "ckptfs diff t4\nckptfs diff ../try-a ../try-b",
)
def diff(args: Arguments) -> None:
    """Show what changed from A to B, as a patch. Either may be in another workspace,
    such as a fork: ../try-a for its present, ../try-a:3 for a REF there.

    With a row's id or --by, it holds only those edits, even in a file that others changed too.
    """
    with diffs.hinting_at_paths(args, "diff", args.b or args.a):
        found = args.open(DiffMixin).compare(
            args.a, args.b, args.rest, all=args.all, own=args.own, **args.selecting
        )
    files = found.files(stat=args.stat)
    for note in found.notes:
        output.note(note)
    if args.json:
        output.print_json(files)
        return
    if args.stat or args.names:
        output.print_lines(
            (diffs.with_counts if args.stat else diffs.by_name)(args, files), page=True
        )
    else:
        top = args.open(DiffMixin).checkout
        diffs.print_patch(found.patch(binary=args.binary, decode=sys.stdout.isatty(), top=top))
        sys.stdout.flush()
        if beyond := diffs.beyond_patch(args, files):
            print("Also changed:", *beyond, sep="\n", file=sys.stderr)
    if note := diffs.unlisted(found.unlisted):
        output.note(note)
