"""log."""

import os
import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec

from ckptfs.cli import diffs, log_lines, output
from ckptfs.cli.command import (
    EVERYWHERE,
    LIMIT,
    PATHS,
    SELECTING,
    Arguments,
    UsageError,
    command,
    flag,
    option,
)
from ckptfs.history.rows import Row
from ckptfs.history.selection import Selection
from ckptfs.store.row_ids import looks_like_row_id
from ckptfs.workspace.log import LogMixin

_FIRST_PAGE = 50
_PAGE = 500
_TURN, _BY, _SESSION, _, _COMMAND = SELECTING

_Entry = tuple[list[str], Selection | None]
"""An entry has its lines, and the changes that it stands for."""


@command(
    "log",
    option(
        "path",
        nargs="?",
        metavar="PATH",
        help="only what changed this file or folder; or ID, or A..B",
    ),
    _TURN,
    _BY,
    _SESSION,
    _COMMAND,
    option("--since", metavar="WHEN", help="from this time or REF on: 2h, 14:30, 12"),
    option("--until", metavar="WHEN", help="up to this time or REF"),
    option("--grep", metavar="TEXT", help="search names, messages, prompts and commands"),
    LIMIT,
    flag("--steps", help="list the commands of each turn; with --json, give rows"),
    flag("-p", "--patch", help="print each row's changes"),
    flag("--destructive", help="only rows that destroyed something, each with what that was"),
    flag("--turns", help="only turns"),
    flag("--checkpoints", help="list every checkpoint instead, as --json does"),
    option("--tag", metavar="T", help="list the checkpoints with this tag"),
    option("--line", metavar="NAME", help="list the checkpoints of an imported line"),
    EVERYWHERE,
    rest=PATHS,
    example="ckptfs log -n 10\nckptfs log --turn latest --steps\n"
    "ckptfs log -p --by claude --since 2h -- src/cart.py",
)
def log(args: Arguments) -> None:
    """List what was done, newest first: each prompt or command, by whom, and what it changed.

    The first column is the row's id. `undo` and `show` take it for the row's changes, and
    `restore` for the files just before it.
    """
    of_checkpoints = args.checkpoints or args.tag is not None or args.line is not None
    if args.turns and of_checkpoints:
        raise UsageError("--turns does not go with --checkpoints, --tag or --line.")
    if args.destructive and (args.turns or of_checkpoints):
        raise UsageError("--destructive does not go with --turns, --checkpoints, --tag or --line.")
    if args.patch and args.json:
        raise UsageError("A patch is not JSON.", "Give either --patch or --json.")
    is_range = _is_range(args)
    paths = [args.path, *args.rest] if args.path and not is_range else args.rest
    filters = args.selecting | {"until": args.until, "grep": args.grep}
    filters["ref"] = args.path if is_range else None
    if args.destructive:
        filters["destructive"] = True
    workspace = args.open(LogMixin)
    if args.json and args.turns:
        output.print_json(workspace.turns(paths, limit=args.limit, **filters))
    elif args.json and (args.steps or args.destructive) and not of_checkpoints:
        limit = sys.maxsize if args.limit is None else args.limit
        rows = workspace.timeline(paths, limit=limit, **filters).rows
        output.print_json([row.in_brief(effects=args.destructive) for row in rows])
    elif args.json:
        output.print_json(
            workspace.log(paths, limit=args.limit, tag=args.tag, line=args.line, **filters)
        )
    else:
        entries = (_checkpoints if of_checkpoints else _rows)(args, paths, filters)
        if first := next(entries, None):
            _print(args, paths, chain([first], entries))
        elif paths or args.limit == 0 or args.tag or any(filters.values()):
            output.note("Nothing matches.")
        elif args.turns:
            output.note("No turn yet. They come from the hooks that `ckptfs setup AGENT` installs.")
        else:
            output.note("No checkpoint yet. `ckptfs status` shows how far the first copy is.")


def _is_range(args: Arguments) -> bool:
    """A row's id counts as the range of that row. A file of the same name wins over either."""
    text = args.path or ""
    is_ref = (".." in text and "/" not in text) or looks_like_row_id(text)
    return is_ref and not os.path.lexists(f"{args.directory}/{text}")


def _page_sizes(limit: int | None) -> Iterator[int]:
    size, left = _FIRST_PAGE, sys.maxsize if limit is None else limit
    while left > 0:
        yield min(size, left)
        size, left = _PAGE, left - size


def _rows(args: Arguments, paths: list[str], filters: dict[str, Any]) -> Iterator[_Entry]:
    workspace, before = args.open(LogMixin), None
    for size in _page_sizes(args.limit):
        is_first = before is None
        rows: Sequence[Row]
        if args.turns:
            rows = workspace.turns(paths, limit=args.limit, **filters)
        else:
            page = workspace.timeline(paths, limit=size, before=before, symbols=is_first, **filters)
            rows, before = page.rows, page.next
        if rows:
            is_plain = is_first and not (paths or args.turns or any(filters.values()))
            last = workspace.last_step(wait=False) if is_plain else None
            headed = is_first and sys.stdout.isatty()
            lines = log_lines.row_lines(rows, steps=args.steps, last=last, headed=headed)
            if args.destructive:
                for own, row in zip(lines, rows, strict=True):
                    own += log_lines.effect_lines(row)
            yield from zip(lines, (row.selection for row in rows), strict=True)
        if before is None:
            return


def _checkpoints(args: Arguments, paths: list[str], filters: dict[str, Any]) -> Iterator[_Entry]:
    before = None
    for size in _page_sizes(args.limit):
        page = args.open(LogMixin).log(
            paths,
            tag=args.tag,
            line=args.line,
            limit=size,
            before=before,
            symbols=size if before is None else 0,
            **filters,
        )
        if page:
            selections = (Selection(ref=entry.ref) for entry in page)
            yield from zip(
                log_lines.row_lines(list(map(Row.of_entry, page))), selections, strict=True
            )
        if len(page) < size:
            return
        before = page[-1].id


def _print(args: Arguments, paths: list[str], entries: Iterator[_Entry]) -> None:
    def patch(selection: Selection | None) -> Iterator[str]:
        if args.patch and selection:
            from ckptfs.workspace.diff import DiffMixin

            changes = args.open(DiffMixin).changes(paths=paths, **msgspec.to_builtins(selection))
            pieces = changes.patch(binary=False, decode=sys.stdout.isatty())
            if sys.stdout.isatty():
                yield from diffs.coloured(pieces)
            else:
                yield from (os.fsdecode(piece).removesuffix("\n") for piece in pieces)
            yield ""

    output.print_lines(
        (line for lines, selection in entries for line in chain(lines, patch(selection))), page=True
    )
