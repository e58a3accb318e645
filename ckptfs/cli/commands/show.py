"""show."""

import sys
from collections.abc import Iterator
from functools import partial

from ckptfs.cli import diffs, output
from ckptfs.cli.command import (
    ALL,
    EVERYWHERE,
    PATHS,
    SELECTING,
    Arguments,
    UsageError,
    command,
    count,
    flag,
    option,
)
from ckptfs.cli.log_lines import marks_of
from ckptfs.history.results import Shown
from ckptfs.history.show import SELECTION
from ckptfs.workspace.diff import DiffMixin
from ckptfs.workspace.show import ShowMixin


@command(
    "show",
    option("ref", nargs="?", metavar="REF", help="a row, a REF or A..B; by default the latest"),
    *SELECTING,
    flag("-p", "--patch", help="print its change as a patch that `git apply` takes"),
    flag("--stat", help="count the lines that changed in each file"),
    ALL,
    flag("--conversation", help="print the conversation that is kept with it"),
    flag("--handoff", help="write a briefing from which another agent can carry on"),
    option("--budget", type=count, metavar="TOKENS", help="the most that the briefing may take"),
    EVERYWHERE,
    rest=PATHS,
    example="ckptfs show t4 -- src\nckptfs show --turn latest -p\n"
    "ckptfs show 12 --patch | git -C ../other apply",
)
def show(args: Arguments) -> None:
    """Describe a row of the log, a checkpoint or a selection, and list what it changed."""
    if args.patch and args.json:
        raise UsageError("A patch is not JSON.", "Give either --patch or --json.")
    if args.patch + args.conversation + args.handoff > 1:
        raise UsageError("Give only one of --patch, --conversation and --handoff.")
    if args.budget is not None and not args.handoff:
        raise UsageError("--budget goes with --handoff.")
    if args.ref is None and not args.selects:
        args.ref = "latest"
    if args.conversation or args.handoff:
        if args.selects or args.rest:
            raise UsageError("A conversation belongs to a checkpoint.", "Give just its REF.")
        from ckptfs.cli.conversation import show_conversation

        show_conversation(args)
        return
    if args.patch:
        found = args.open(DiffMixin).changes(args.ref, args.rest, all=args.all, **args.selecting)
        diffs.print_patch(
            found.patch(decode=sys.stdout.isatty(), top=args.open(DiffMixin).checkout)
        )
        notes = found.notes
    else:
        shown = args.open(ShowMixin).show(
            args.ref, args.rest, all=args.all, stat=args.stat, **args.selecting
        )
        output.report(args.json, shown, partial(_show_lines, args), page=True)
        notes = shown.details.get("notes", [])
    for note in notes:
        output.note(note)


def _show_lines(args: Arguments, shown: Shown) -> Iterator[str]:
    kind = "change" if shown.id is None else "checkpoint"
    is_selection = shown.trigger == SELECTION
    heading = output.style(shown.title if is_selection else f"{kind} {shown.ref}", "yellow")
    yield f"{heading} {output.style(marks_of(shown).rstrip(), 'bold')}".rstrip()
    git = " at ".join(filter(None, (shown.branch, shown.head and shown.head[:12])))
    facts = [
        ("Time", shown.time[:19].replace("T", " ")),
        ("By", ", ".join(shown.actors)),
        ("Session", shown.session),
        ("Trigger", not is_selection and shown.trigger),
        *(("Command", output.shorten(line, 1000)) for line in shown.commands),
        ("Git", git),
        ("Holds", f"{output.plural(shown.files, 'file')}, {output.size(shown.bytes)}"),
        ("Changed", shown.changed),
    ]
    yield from output.table((output.style(k, "dim"), output.safe(v)) for k, v in facts if v)
    if shown.summary != ": ".join(filter(None, (shown.title, shown.changed))):
        yield ""
        yield from (f"    {output.safe(line)}" for line in shown.summary.splitlines())
    if shown.changes:
        yield ""
        yield from (diffs.with_counts if args.stat else diffs.by_name)(args, shown.changes)
    if not (args.all or args.rest) and (note := diffs.unlisted(shown.counts)):
        yield from ("", output.style(note, "dim"))
