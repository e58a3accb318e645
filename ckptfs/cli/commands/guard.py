"""guard."""

from ckptfs.cli import output
from ckptfs.cli.command import Arguments, UsageError, command, flag, option
from ckptfs.workspace.guard import GuardMixin


@command(
    "guard",
    option("patterns", nargs="*", metavar="PATTERN", help="as in .gitignore"),
    flag("--remove", help="lift these guards"),
    example="ckptfs guard .env migrations/ '*.pem'\nckptfs guard\nckptfs guard --remove .env",
)
def guard(args: Arguments) -> None:
    """List, add or remove the patterns of paths that no agent may change. You still can.
    Guards stop accidents, not an adversary, and do not stop reading.
    """
    if args.remove and not args.patterns:
        raise UsageError("--remove takes the patterns to remove.", "`ckptfs guard` lists them.")
    found = args.open(GuardMixin).guard(args.patterns, remove=args.remove)
    lines = [f"Added the guard {each}" for each in found.added]
    lines += [f"Removed the guard {each}" for each in found.removed]
    output.report(args.json, found, lambda _: map(output.safe, lines or found.patterns))
    if not args.json:
        for warning in found.warnings:
            output.warn(warning)
        if not (lines or found.patterns):
            output.note("Nothing is guarded. `ckptfs guard PATTERN` keeps agents from changing it.")
