"""review."""

from collections.abc import Iterator

from ckptfs.cli import diffs, output, reviewing
from ckptfs.cli.command import (
    EVERYWHERE,
    PATHS,
    SELECTING,
    Arguments,
    UsageError,
    command,
    flag,
    option,
)
from ckptfs.cli.commands.restoring import print_outcome
from ckptfs.errors import Refused
from ckptfs.model import USER
from ckptfs.restore.review.hunks import FileReview
from ckptfs.restore.review.overview import FileOverview, overview_of
from ckptfs.workspace.review import ReviewMixin
from ckptfs.workspace.sessions import SessionsMixin

_ACTIONS = [
    "list",
    "stat",
    "keep",
    "undo",
    "keep_all",
    "undo_all",
    "unkeep",
    "comment",
    "uncomment",
]


@command(
    "review",
    option("ref", nargs="?", metavar="REF", help="a row's or a checkpoint's edits, or A..B"),
    *SELECTING,
    flag("-l", "--list", help="print the hunks with their ids, and ask nothing"),
    flag("--stat", help="count the hunks and their lines for each file"),
    option("--keep", nargs="+", action="extend", metavar="ID", help="keep these hunks"),
    option("--undo", nargs="+", action="extend", metavar="ID", help="undo these hunks"),
    flag("--keep-all", help="keep every selected hunk"),
    flag("--undo-all", help="undo every selected hunk"),
    option(
        "--unkeep",
        nargs="+",
        action="extend",
        metavar="ID",
        help="list kept hunks again; `latest` is all of the last Keep",
    ),
    option(
        "--comment",
        nargs=2,
        metavar=("ID", "TEXT"),
        help="give the hunk and the text to its agent, at that agent's next prompt",
    ),
    option(
        "--uncomment", nargs="+", action="extend", metavar="ID", help="withdraw waiting comments"
    ),
    flag("-n", "--dry-run", help="with --undo or --undo-all, list the changes and make none"),
    EVERYWHERE,
    rest=PATHS,
    example="ckptfs review\nckptfs review --turn latest -- src\nckptfs review --undo 3fa81c09d2"
    "\nckptfs review --comment 3fa81c09d2 'keep the old name'",
)
def review(args: Arguments) -> int:
    """Go through agents' edits that are still in the files, and keep or undo each hunk.

    Your own lines are left out, and what you commit counts as kept. Without a terminal, it lists.
    """
    keeps, undoes = args.keep or args.keep_all, args.undo or args.undo_all
    if len(given := [name for name in _ACTIONS if getattr(args, name)]) > 1:
        options = " and ".join(f"--{name.replace('_', '-')}" for name in given)
        raise UsageError(f"Give only one of {options}.")
    if args.dry_run and not undoes:
        raise UsageError("-n previews an undo.", "Add --undo or --undo-all.")
    ids = args.keep or args.undo or args.unkeep or args.comment or args.uncomment
    if args.comment and args.ref:
        raise UsageError("A comment is one argument.", "Put the text in quotes.")
    if ids and (args.selects or args.ref or args.rest):
        raise UsageError("An id names its hunk, so it takes no selection and no PATH.")
    workspace = args.open(ReviewMixin)
    if not ids:
        with diffs.hinting_at_paths(args, "review", args.ref):
            files = workspace.review(args.rest, ref=args.ref, **args.selecting)
        ids = [hunk.id for file in files for hunk in file.hunks]
        if args.stat:
            counted = list(map(overview_of, files))
            output.report(args.json, counted, lambda _: _overview(args, counted), page=True)
            return 0
        if not (keeps or undoes):
            if files and reviewing.is_possible() and not (args.list or args.json):
                return reviewing.go_through(args, files)
            output.report(args.json, files, lambda _: _listing(args, files), page=True)
            return 0
    if not (ids or args.json):
        print(reviewing.NOTHING)
        return 0
    return _undo(args, ids) if undoes else _decide(args, ids)


def _listing(args: Arguments, files: list[FileReview]) -> Iterator[str]:
    for file in files:
        for hunk in file.hunks:
            yield from reviewing.shown(args, file, hunk, hunk.id)
            yield ""
    if not (args.selects or args.ref or args.rest):
        yield from _other_comments(args, {hunk.id for file in files for hunk in file.hunks})
    yield _total(sum(len(file.hunks) for file in files), len(files))


def _other_comments(args: Arguments, listed: set[str]) -> Iterator[str]:
    """A comment still waits after its hunk has been kept, undone or changed."""
    for each in args.open(ReviewMixin).review_comments():
        if each.hunk not in listed:
            place = f"{output.path(each.path, args.root, args.directory)}:{each.start}"
            yield f"{output.style(each.hunk, 'yellow')}  {place}  no longer to review"
            yield reviewing.comment_line(each.actor, each.text)
            yield ""


def _total(hunks: int, files: int) -> str:
    if not files:
        return reviewing.NOTHING
    return f"{output.plural(hunks, 'hunk')} to review in {output.plural(files, 'file')}."


def _overview(args: Arguments, files: list[FileOverview]) -> Iterator[str]:
    def row(file: FileOverview) -> tuple[str, ...]:
        remarks = [f"{file.folded:,} folded"] if file.folded else []
        if file.comments:
            remarks.append(output.plural(file.comments, "comment"))
        return (
            output.change(file.change),
            output.path(file.path, args.root, args.directory),
            output.plural(file.hunks, "hunk"),
            output.style(f"+{file.added:,}", "green") if file.added else "",
            output.style(f"-{file.removed:,}", "red") if file.removed else "",
            ", ".join(map(output.actor, file.actors)),
            ", ".join(remarks),
        )

    yield from output.table(map(row, files), right=[3, 4], indent="  ")
    yield _total(sum(file.hunks for file in files), len(files))


def _decide(args: Arguments, ids: list[str]) -> int:
    """Do one of the things that change no file, and that speak for the person."""
    workspace = args.open(ReviewMixin)
    if not output.can_ask() and (caller := args.open(SessionsMixin).caller()) != USER:
        doing = "Commenting" if args.comment or args.uncomment else "Keeping"
        raise Refused(
            f"{doing} is for the person who reviews, and this command is run by {caller}.",
            "Ask them to run `ckptfs review`.",
        )
    if args.comment:
        outcome, words = workspace.review_comment(*args.comment), reviewing.COMMENTED
    elif args.uncomment:
        outcome, words = workspace.review_uncomment(ids), "Withdrew {}."
    elif args.unkeep:
        outcome, words = workspace.review_unkeep(ids), "To review again: {}."
    else:
        outcome, words = workspace.review_keep(ids), "Kept {}."
    output.report(args.json, outcome, lambda _: [words.format(output.safe(outcome.scope))])
    for warning in () if args.json else outcome.warnings:
        output.warn(warning)
    return 0


def _undo(args: Arguments, ids: list[str]) -> int:
    workspace = args.open(ReviewMixin)
    if output.can_ask() and not (args.dry_run or reviewing.agrees(workspace, ids, set())):
        raise Refused("Nothing was changed.")
    return print_outcome(args, workspace.review_undo(ids, dry_run=args.dry_run), "undo", "Undid")
