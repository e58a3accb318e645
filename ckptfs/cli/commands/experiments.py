"""bisect, fork, merge and commit."""

import shlex
import sys
from collections.abc import Iterator
from typing import Any

from ckptfs.cli import explanation, output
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
from ckptfs.experiments.bisecting.search import Bisection
from ckptfs.experiments.committing.commits import Committed
from ckptfs.history.titles import title_of
from ckptfs.workspace.bisect import BisectMixin

_OUTPUT_LINES = 6


@command(
    "bisect",
    option("good", metavar="GOOD", help="a point where CMD passes"),
    option("bad", metavar="BAD", help="a later one where it fails"),
    flag("--fine", help="go on to the single change"),
    option(
        "--current",
        action="append",
        default=[],
        metavar="PATH",
        help="use this path as it is now in every run, such as a new test",
    ),
    rest="-- CMD...",
    example="ckptfs bisect 1 latest -- npm test\n"
    "ckptfs bisect @2h latest --fine --current tests/test_cart.py -- pytest tests/test_cart.py",
)
def bisect(args: Arguments) -> int:
    """Find the first checkpoint at which CMD fails. It runs in a scratch copy.

    Exit code 0 means good, 125 cannot be tested, 1 to 127 bad; a higher one stops the search.
    """
    if not args.rest:
        raise UsageError("Put the command to run after `--`.")

    with output.progress("Bisecting") as update:

        def show(run: dict[str, Any]) -> None:
            text = f"{run['ref']} is {run['verdict']}, about {run['runs_left']} to go"
            if sys.stderr.isatty():
                update({"run": text})
            else:
                output.note(text)

        result = args.open(BisectMixin).bisect(
            args.good, args.bad, args.rest, fine=args.fine, current=args.current, progress=show
        )
    output.report(args.json, result, _render_bisection)
    for warning in result.warnings:
        output.warn(warning)
    if result.candidates:
        output.error(
            f"The first bad one is among {', '.join(result.candidates)}: CMD skipped all but the"
            " last.",
            f"See `ckptfs diff {result.last_good} {result.candidates[-1]}`.",
        )
    return 1 if result.candidates else 0


def _render_bisection(result: Bisection) -> Iterator[str]:
    if result.ref is None:
        return
    what = "checkpoint" if result.change is None else "change"
    inside = f", in checkpoint {result.first_bad}" if result.change and result.first_bad else ""
    who = ", ".join(map(output.actor, result.actors))
    culprit = " by ".join(
        filter(None, [output.style(output.some(result.rows), "bold", "red"), who])
    )
    yield (
        f"{f'{culprit} broke it. ' if culprit else ''}The first bad {what} is"
        f" {output.safe(result.ref)}{inside} ({output.plural(len(result.runs), 'run')})"
    )
    facts = {
        "prompt": output.safe(output.shorten(result.prompt or "", 200)),
        "command": output.some(dict.fromkeys(map(title_of, result.commands)), 3),
        "files": output.some(result.paths, 3),
    }
    table = output.table(([k + ":", v] for k, v in facts.items() if v), indent="  ")
    yield from map(explanation.fitted, table)
    if result.explanation and result.explanation.files:
        yield ""
        yield from explanation.answer(result.explanation)
    if lines := [line for line in result.output.splitlines() if line.strip()][-_OUTPUT_LINES:]:
        yield from ("", "There the command ended with:")
        yield from (explanation.fitted("  " + output.style(it.expandtabs(), "dim")) for it in lines)
    yield ""
    yield output.safe(f"To see it: ckptfs diff {result.last_good} {result.ref}")
    if len(result.rows) == 1:
        yield f"To take it out: ckptfs undo {result.rows[0]}"


@command(
    "fork",
    option("ref", metavar="REF", help="a point, or a row for the files before it"),
    option("folder", metavar="DIR", help="a new or empty folder outside the workspace"),
    example="ckptfs fork latest ../try-jwt",
)
def fork(args: Arguments) -> None:
    """Make a separate, mounted workspace from any point. `ckptfs merge DIR` takes it back."""
    made = args.open(BisectMixin).fork(args.ref, args.folder)
    files = output.plural(made.files, "file")
    lines = [output.safe(f"Forked {made.ref} into {made.root} ({files}), and mounted it.")]
    if made.not_copied:
        lines.append(f"Not kept, so not there: {output.some(made.not_copied)}")
    lines.append(output.safe(f"To take its changes: ckptfs merge {shlex.quote(args.folder)}"))
    output.report(args.json, made, lambda _: lines)
    for warning in made.warnings:
        output.warn(warning)


@command(
    "merge",
    option("folder", metavar="DIR", help="a fork of this workspace"),
    flag("-n", "--dry-run", help="list the changes, and make none"),
    flag("--markers", help="on a conflict, write conflict markers and apply the rest"),
    example="ckptfs merge ../try-jwt",
)
def merge(args: Arguments) -> int:
    """Bring in a fork's changes, keeping what happened here meanwhile. It can be undone."""
    with output.progress("Merging") as update:
        outcome = args.open(BisectMixin).merge(
            args.folder, dry_run=args.dry_run, markers=args.markers, progress=update
        )
    return print_outcome(args, outcome, "merge", "Merged")


@command(
    "commit",
    option("ref", nargs="?", metavar="REF", help="a row's own edits, a point, or A..B"),
    option("-m", "--message", metavar="TEXT", help="instead of the drafted message"),
    option("-b", "--branch", metavar="NAME", help="a branch to make or add to (ckptfs/REF)"),
    *SELECTING,
    flag("--own", help="with --session, leave out what others changed"),
    flag("--each", help="one commit for each checkpoint"),
    flag("--with-private", help="include the trash, and what git has since ignored or encrypted"),
    EVERYWHERE,
    rest=PATHS,
    example='ckptfs commit 14 -m "Add JWT login"\nckptfs commit t4\n'
    "ckptfs commit --session latest --each -b jwt",
)
def commit(args: Arguments) -> None:
    """Make a git commit on another branch. The files, the index and HEAD stay as they are.

    A point or a session gives the files as they were then; a row and --by give only those edits.
    """
    if args.ref is None and not args.selects:
        raise UsageError("Give a REF, or a selection such as --turn latest.")
    made = args.open(BisectMixin).commit(
        args.ref,
        args.message,
        paths=args.rest,
        own=args.own,
        branch=args.branch,
        each=args.each,
        with_private=args.with_private,
        **args.selecting,
    )
    output.report(args.json, made, _render_commits)
    for note in made.notes:
        output.note(note)
    if made.left_out:
        output.note(f"Left out as private: {output.some(made.left_out)}. See --with-private.")
    if made.not_kept:
        output.warn(
            f"The history lacks these, so they are as git had them: {output.some(made.not_kept)}"
        )


def _render_commits(made: Committed) -> Iterator[str]:
    yield f"Made {output.plural(len(made.commits), 'commit')} on {output.safe(made.branch)}"
    for each in made.commits:
        subject = output.safe(each.message.strip().splitlines()[0])
        yield f"  {output.style(each.commit[:10], 'yellow')}  {subject}"
