"""Showing changed files: as a patch, with counts of lines, or by name."""

import os
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ckptfs.cli import output
from ckptfs.cli.command import Arguments
from ckptfs.errors import NotFound
from ckptfs.history.results import FileDiff

_BAR_WIDTH = 30
_LINE_COLOURS = {"+": ("green",), "-": ("red",), "@": ("cyan",)}


@contextmanager
def hinting_at_paths(args: Arguments, command: str, *refs: str | None) -> Iterator[None]:
    try:
        yield
    except NotFound as error:
        for ref in filter(None, refs):
            if repr(ref) in error.cause and os.path.lexists(f"{args.directory}/{ref}"):
                words = shlex.join([*(each for each in refs if each and each != ref), "--", ref])
                hint = f"A path goes after --: `ckptfs {command} {words}`."
                raise NotFound(error.cause, hint) from None
        raise


def print_patch(pieces: Iterable[bytes]) -> None:
    """Byte for byte, unless a terminal would show it."""
    if sys.stdout.isatty():
        output.print_lines(coloured(pieces), page=True)
    else:
        sys.stdout.buffer.writelines(pieces)


def coloured(pieces: Iterable[bytes]) -> Iterator[str]:
    for piece in pieces:
        is_hunk = piece.startswith(b"@@")
        for line in os.fsdecode(piece).split("\n")[:-1]:
            styles = _LINE_COLOURS.get(line[:1], ()) if is_hunk else ("bold",)
            yield output.style(line, *styles, keep="\t")


def _label(args: Arguments, file: FileDiff) -> str:
    names = filter(None, (file.old_path, file.path))
    shown = (output.path(name, args.root, args.directory) for name in names)
    return " → ".join(shown) + ("/" if file.type == "directory" else "")


def _remark(file: FileDiff) -> str:
    if file.not_kept:
        return f"not kept: {file.not_kept}"
    if file.old_mode and file.mode and file.old_mode != file.mode:
        return f"mode {file.old_mode} → {file.mode}"
    return ""


def by_name(args: Arguments, files: list[FileDiff]) -> list[str]:
    rows = [
        (output.change(f.change), _label(args, f), output.style(_remark(f), "dim")) for f in files
    ]
    return output.table(rows, indent="  ")


def beyond_patch(args: Arguments, files: list[FileDiff]) -> list[str]:
    """The changes that git's format has no words for."""

    def is_beyond(file: FileDiff) -> bool:
        modes = {file.old_mode, file.mode} - {None}
        is_odd_mode = len(modes) > 1 and modes != {"644", "755"}
        return file.type == "directory" or bool(file.not_kept) or is_odd_mode

    return by_name(args, list(filter(is_beyond, files)))


def with_counts(args: Arguments, files: list[FileDiff]) -> list[str]:
    if not files:
        return []
    added, removed = sum(f.added or 0 for f in files), sum(f.removed or 0 for f in files)
    scale = min(1.0, _BAR_WIDTH / max(1, *((f.added or 0) + (f.removed or 0) for f in files)))

    def bar(sign: str, lines: int | None, colour: str) -> str:
        return output.style(sign * max(1, round(lines * scale)), colour) if lines else ""

    rows = []
    for file in files:
        is_binary = file.added is None and file.type != "directory" and not file.not_kept
        sizes = " → ".join(output.size(n) for n in (file.old_size, file.size) if n is not None)
        bars = bar("+", file.added, "green") + bar("-", file.removed, "red")
        binary = f"binary, {sizes}" if is_binary else ""
        remarks = (bars, binary, output.style(_remark(file), "dim"))
        lines = "" if file.added is None else f"{file.added + (file.removed or 0):,}"
        rows.append(
            (output.change(file.change), _label(args, file), lines, " ".join(filter(None, remarks)))
        )
    total = f"  {output.plural(len(files), 'file')} changed, +{added:,} -{removed:,} lines"
    return [*output.table(rows, right=[2], indent="  "), total]


def unlisted(counts: dict[str, int]) -> str:
    quiet, repository = counts.get("quiet"), counts.get("repository")
    parts = [output.plural(quiet, "git-ignored file")] if quiet else []
    parts += [f"{output.plural(repository, 'file')} in .git"] if repository else []
    return f"Not listed: {' and '.join(parts)}; --all lists them." if parts else ""
