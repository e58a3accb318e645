"""export, import, push and pull."""

import sys
from collections.abc import Iterator
from typing import Any

from ckptfs.cli import output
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
from ckptfs.config import parse_size
from ckptfs.sharing.results import Received, Sent
from ckptfs.workspace.export import ExportMixin

_MOST_ROWS = 10
_EXTRAS = {
    "ignored": "git-ignored files",
    "git": ".git",
    "commands": "command lines",
    "conversation": "conversations",
    "explanation": "explanations",
}


def size(text: str) -> int:
    if (parsed := parse_size(text)) is None:
        raise ValueError(text)
    return parsed


_SENDING = (
    *(flag(f"--with-{name}", help=f"include {what}") for name, what in _EXTRAS.items()),
    flag("--with-encrypted", help="include, in clear, the files that git stores encrypted"),
    flag("--unmasked", help="do not mask secrets in conversations, messages and commands"),
    flag("-n", "--dry-run", help="say what would go in, and send nothing"),
)
_RECEIVING = (
    flag("--with-git", help="accept .git, whose hooks and settings can run programs"),
    option("--max-size", type=size, metavar="SIZE", help="accept this much content (32GiB)"),
)
_REMOTE = (
    option("url", metavar="URL", help="a folder, or s3://bucket/prefix"),
    option("--endpoint", metavar="URL", help="the S3 server, if it is not Amazon's"),
)


def _sending(args: Arguments) -> dict[str, Any]:
    keys = ("dry_run", "with_encrypted", "unmasked", *(f"with_{name}" for name in _EXTRAS))
    return {key: getattr(args, key) for key in keys}


@command(
    "export",
    option("refs", nargs="*", metavar="REF", help="a checkpoint, or A..B with both ends"),
    option("-o", "--output", metavar="FILE", help="the bundle to write; - for standard output"),
    *SELECTING,
    *_SENDING,
    EVERYWHERE,
    rest=PATHS,
    example="ckptfs export 11..14 -o login.checkpoint\n"
    "ckptfs export --session latest --with-conversation -o try.checkpoint",
)
def export(args: Arguments) -> None:
    """Write checkpoints to one file. What may be private is left out unless you ask for it.

    A selection gives the checkpoints that hold its changes. Each is a whole tree, or with
    PATHs, those files whole.
    """
    if not args.refs and not args.selects:
        raise UsageError("Give a REF, a range A..B, or a selection such as --turn latest.")
    if args.output is None and not args.dry_run:
        raise UsageError("Name the file to write with -o FILE.")
    piped = args.output == "-"
    if piped and (args.json or sys.stdout.isatty()):
        raise UsageError("With -o -, send standard output to a pipe, and leave out --json.")
    with output.progress("Exporting") as update:
        sent = args.open(ExportMixin).export(
            args.refs,
            sys.stdout.buffer if piped else args.output,
            paths=args.rest,
            **args.selecting,
            progress=update,
            **_sending(args),
        )
    if piped:
        output.note("\n".join(_render_sent(sent, "export")))
    else:
        output.report(args.json, sent, lambda _: _render_sent(sent, "export"))
    for note in sent.notes:
        output.note(note)


@command(
    "import",
    option("file", metavar="FILE", help="a bundle; - for standard input"),
    option("--name", metavar="LINE", help="what to call the new line of history"),
    *_RECEIVING,
    example="ckptfs import login.checkpoint",
)
def import_(args: Arguments) -> None:
    """Add a bundle's checkpoints as a separate line of history. No live file changes."""
    with output.progress("Importing") as update:
        received = args.open(ExportMixin).import_(
            sys.stdin.buffer if args.file == "-" else args.file,
            name=args.name,
            with_git=args.with_git,
            max_size=args.max_size,
            progress=update,
        )
    output.report(args.json, received, _render_received)


@command(
    "push",
    *_REMOTE,
    *_SENDING,
    example="ckptfs push /mnt/backup/shop\nckptfs push s3://team/shop --endpoint https://s3.lan",
)
def push(args: Arguments) -> None:
    """Copy new checkpoints to a folder or to S3 storage. If it is cut short, run it again."""
    with output.progress("Pushing") as update:
        sent = args.open(ExportMixin).push(
            args.url, endpoint=args.endpoint, progress=update, **_sending(args)
        )
    output.report(args.json, sent, lambda _: _render_sent(sent, "push"))


@command("pull", *_REMOTE, *_RECEIVING, example="ckptfs pull s3://team/shop")
def pull(args: Arguments) -> None:
    """Add what other machines have pushed, each as a line of history. No live file changes."""
    with output.progress("Pulling") as update:
        received = args.open(ExportMixin).pull(
            args.url,
            endpoint=args.endpoint,
            with_git=args.with_git,
            max_size=args.max_size,
            progress=update,
        )
    output.report(args.json, received, _render_received)


def _render_sent(sent: Sent, verb: str) -> Iterator[str]:
    where = f" to {output.safe(sent.destination)}" if sent.destination else ""
    if not sent.checkpoints and not sent.bytes:
        yield f"Nothing new to {verb}{where}."
        return
    did = f"Would {verb}" if sent.dry_run else f"{verb.capitalize()}ed"
    yield f"{did} {output.plural(len(sent.checkpoints), 'checkpoint')}{where}"
    included = [what for name, what in _EXTRAS.items() if name in sent.includes]
    withheld = [what for name, what in _EXTRAS.items() if name not in sent.includes]
    rows = {
        "checkpoints": output.some(sent.checkpoints),
        "content": f"{output.plural(sent.files, 'file')}, {output.size(sent.bytes)}",
        "with": ", ".join(included),
        "ignored files": output.some(sent.ignored),
        "encrypted, sent in clear": output.some(sorted(set(sent.encrypted) - set(sent.left_out))),
        "masked": output.plural(sent.masked, "secret") if sent.masked else "",
        "without": ", ".join(withheld),
        "only names of": output.some([p for p in sent.left_out if p not in sent.encrypted]),
        "encrypted, so left out": output.some(sorted({*sent.encrypted} & {*sent.left_out})),
    }
    yield from output.table(([k + ":", v] for k, v in rows.items() if v), indent="  ")
    if sent.left_out and withheld:
        yield f"`ckptfs {verb} --help` shows how to include more."


def _render_received(received: Received) -> Iterator[str]:
    new = [checkpoint for checkpoint in received.checkpoints if checkpoint.new]
    if not new:
        held = f" It is all in {output.some(received.lines)} already." if received.lines else ""
        yield f"Nothing new.{held}"
        return
    yield f"Added {output.plural(len(new), 'checkpoint')} ({output.size(received.bytes)})"
    yield from output.table(
        (
            [
                output.style(each.ref, "yellow"),
                output.when(each.time),
                output.style(each.name or "", "green"),
                output.safe(output.shorten(each.message, 60)),
            ]
            for each in reversed(new[-_MOST_ROWS:])
        ),
        indent="  ",
    )
    for line in dict.fromkeys(each.ref.partition(":")[0] for each in new):
        yield output.safe(f"Next: ckptfs log --line {line}, or ckptfs restore {line}:latest -n")
