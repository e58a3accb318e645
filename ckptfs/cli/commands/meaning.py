"""`explain`."""

from ckptfs.cli import output
from ckptfs.cli.command import EVERYWHERE, PATHS, SELECTING, Arguments, command, flag, option
from ckptfs.cli.explanation import render
from ckptfs.workspace.explain import ExplainMixin


@command(
    "explain",
    option("a", nargs="?", metavar="A", help="a row, a checkpoint (default: latest), or A..B"),
    option("b", nargs="?", metavar="B", help="explain from A to this REF, or to `now`"),
    *SELECTING,
    flag("--full", help="list everything, however long"),
    EVERYWHERE,
    rest=PATHS,
    example="ckptfs explain\nckptfs explain 11 14\nckptfs explain t4",
)
def explain(args: Arguments) -> None:
    """Say what a change means: its symbols, its intent, and what it may affect."""
    with output.progress("Indexing the code") as progress:
        args.open(ExplainMixin).on_indexing(progress)
        found = args.open(ExplainMixin).explain(args.a, args.b, paths=args.rest, **args.selecting)
    output.report(args.json, found, lambda value: render(value, full=args.full), page=True)
