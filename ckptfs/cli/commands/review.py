"""review."""

from collections.abc import Iterator

from ckptfs.cli import diffs, output, reviewing
from ckptfs.cli.command import PATHS, SELECTING, Arguments, UsageError, command, flag, option
from ckptfs.cli.commands.restoring import print_outcome
from ckptfs.errors import Refused
from ckptfs.model import USER
from ckptfs.restore.review.hunks import FileReview
from ckptfs.workspace.review import ReviewMixin
from ckptfs.workspace.sessions import SessionsMixin


@command(
    "review",
    option("ref", nargs="?", metavar="REF", help="a row's or a checkpoint's edits, or A..B"),
    *SELECTING,
    flag("-l", "--list", help="print the hunks with their ids, and ask nothing"),
    option("--keep", nargs="+", action="extend", metavar="ID", help="keep these hunks"),
    option("--undo", nargs="+", action="extend", metavar="ID", help="undo these hunks"),
    flag("--keep-all", help="keep every selected hunk"),
    flag("--undo-all", help="undo every selected hunk"),
    flag("-n", "--dry-run", help="with --undo or --undo-all, list the changes and make none"),
    rest=PATHS,
    example="ckptfs review\nckptfs review --turn latest -- src\nckptfs review --undo 3fa81c09d2",
)
def review(args: Arguments) -> int:
    """Go through agents' edits that are still in the files, and keep or undo each hunk.

    Your own lines are left out, and what you commit counts as kept. Without a terminal, it lists.
    """
    keeps, undoes = args.keep or args.keep_all, args.undo or args.undo_all
    if sum(map(bool, (args.list, args.keep, args.undo, args.keep_all, args.undo_all))) > 1:
        raise UsageError("Give only one of --list, --keep, --undo, --keep-all and --undo-all.")
    if args.dry_run and not undoes:
        raise UsageError("-n previews an undo.", "Add --undo or --undo-all.")
    if (ids := args.keep or args.undo) and (args.selects or args.ref or args.rest):
        raise UsageError("An id names its hunk, so it takes no selection and no PATH.")
    workspace = args.open(ReviewMixin)
    if not ids:
        with diffs.hinting_at_paths(args, "review", args.ref):
            files = workspace.review(args.rest, ref=args.ref, **args.selecting)
        ids = [hunk.id for file in files for hunk in file.hunks]
        if not (keeps or undoes):
            if files and reviewing.is_possible() and not (args.list or args.json):
                return reviewing.go_through(args, files)
            output.report(args.json, files, lambda _: _listing(args, files), page=True)
            return 0
    if not (ids or args.json):
        print(reviewing.NOTHING)
        return 0
    return _keep(args, ids) if keeps else _undo(args, ids)


def _listing(args: Arguments, files: list[FileReview]) -> Iterator[str]:
    for file in files:
        for hunk in file.hunks:
            yield from reviewing.shown(args, file, hunk, hunk.id)
            yield ""
    count = output.plural(sum(len(file.hunks) for file in files), "hunk")
    yield (
        f"{count} to review in {output.plural(len(files), 'file')}." if files else reviewing.NOTHING
    )


def _keep(args: Arguments, ids: list[str]) -> int:
    if not output.can_ask() and (caller := args.open(SessionsMixin).caller()) != USER:
        raise Refused(
            f"Keeping is for the person who reviews, and this command is run by {caller}.",
            "Ask them to run `ckptfs review`.",
        )
    outcome = args.open(ReviewMixin).review_keep(ids)
    output.report(args.json, outcome, lambda _: [f"Kept {output.safe(outcome.scope)}."])
    return 0


def _undo(args: Arguments, ids: list[str]) -> int:
    workspace = args.open(ReviewMixin)
    if output.can_ask() and not (args.dry_run or reviewing.agrees(workspace, ids, set())):
        raise Refused("Nothing was changed.")
    return print_outcome(args, workspace.review_undo(ids, dry_run=args.dry_run), "undo", "Undid")
