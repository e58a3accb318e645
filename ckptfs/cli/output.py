"""Printing for people and for programs. Text that users chose goes through `safe` or `style`."""

from __future__ import annotations

import json
import os
import re
import sys
import time
from contextlib import contextmanager

from ckptfs.errors import Refused
from ckptfs.wording import name_some
from ckptfs.wording import plural as plural

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence
    from typing import IO, Any, TypeVar

    T = TypeVar("T")

WIDEST_TITLE = 60
_COLOURS = ("red", "green", "yellow", "blue", "magenta", "cyan")
_STYLES = {"bold": 1, "dim": 2} | {name: code for code, name in enumerate(_COLOURS, 31)}
_CHANGE_STYLES = {"added": "green", "deleted": "red", "modified": "yellow"}
ANSI = r"\x1b\[[0-9;]*m"
# Control characters, those that reorder text, and bytes that were not UTF-8.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


def safe(text: object, keep: str = "") -> str:
    """Text that cannot move the cursor or break a line, but for the characters in `keep`."""

    def escape(match: re.Match[str]) -> str:
        character = match[0]
        if character in keep:
            return character
        if "\udc80" <= character <= "\udcff":
            return f"\\x{ord(character) & 0xFF:02x}"
        return character.encode("unicode_escape").decode()

    plain = str(text)
    return plain if plain.isprintable() else re.sub(_UNSAFE, escape, plain)


def has_colour(stream: IO[str] | None = None) -> bool:
    wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return wanted and (stream or sys.stdout).isatty()


def style(text: object, *styles: str, keep: str = "", stream: IO[str] | None = None) -> str:
    """`safe` text; on a terminal also bold, dim, red, green, yellow, blue, magenta or cyan."""
    plain = safe(text, keep)
    if not (plain and styles and has_colour(stream)):
        return plain
    return f"\x1b[{';'.join(str(_STYLES[name]) for name in styles)}m{plain}\x1b[m"


def actor(name: str) -> str:
    return style(name, {"user": "cyan", "outside": "red"}.get(name, "magenta"))


def change(kind: str) -> str:
    return style(kind, _CHANGE_STYLES.get(kind, "blue"))


def path(name: str, root: str, directory: str) -> str:
    """A path from the workspace's root, as one would type it in `directory`."""
    return safe(name if directory == root else os.path.relpath(f"{root}/{name}", directory))


def shorten(text: str, limit: int) -> str:
    """Put text on one line and cut it to `limit` characters. The result is not yet `safe`."""
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def fit(text: str, room: int) -> str:
    """Make text `safe`, and cut it to a number of columns, of which some characters take two."""
    text = safe(text)
    if width(text) <= room:
        return text
    text = text[: max(room - 1, 0)]
    while text and width(text) >= room:
        text = text[:-1]
    return text + "…" if room > 0 else ""


def width(cell: str) -> int:
    plain = re.sub(ANSI, "", cell) if "\x1b" in cell else cell
    if plain.isascii():
        return len(plain)
    from unicodedata import east_asian_width

    return len(plain) + sum(east_asian_width(c) in "WF" for c in plain)


def table(rows: Iterable[Sequence[str]], right: Sequence[int] = (), indent: str = "") -> list[str]:
    """Lines of aligned columns, from cells that are already `safe`. Empty columns are left out."""
    cells = [[(cell, width(cell)) for cell in row] for row in rows]
    widths = [max(used for _, used in column) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = [
            " " * (room - used) + cell if column in right else cell + " " * (room - used)
            for column, ((cell, used), room) in enumerate(zip(row, widths, strict=True))
            if room
        ]
        lines.append((indent + "  ".join(padded)).rstrip())
    return lines


def some(items: Iterable[object], limit: int = 8) -> str:
    return name_some(map(safe, items), limit)


def size(number: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if abs(number) < 1024 or unit == "TiB":
            break
        number /= 1024
    return f"{number:.1f}".removesuffix(".0") + f" {unit}"


def when(moment: str) -> str:
    """An API time: relative on a terminal, in full elsewhere."""
    from datetime import datetime

    then, now = datetime.fromisoformat(moment).astimezone(), datetime.now().astimezone()
    age = (now - then).total_seconds()
    if not sys.stdout.isatty() or age < 0 or then.year != now.year:
        return f"{then:%Y-%m-%d %H:%M:%S}"
    if age < 3600:
        return f"{int(age)}s ago" if age < 60 else f"{int(age // 60)}m ago"
    if then.date() == now.date():
        return f"{then:%H:%M}"
    return f"{then:%a %H:%M}" if age < 6 * 86400 else f"{then:%b %d %H:%M}"


def print_json(value: object) -> None:
    """Bytes of a name that are not UTF-8 appear as \\udc80 to \\udcff, as `os.fsdecode` gives."""
    import msgspec

    print(json.dumps(msgspec.to_builtins(value), indent=2 if sys.stdout.isatty() else None))


def report(
    as_json: bool, value: T, render: Callable[[T], Iterable[str]], *, page: bool = False
) -> None:
    """Print a result as JSON, or as the lines that `render` makes of it."""
    if as_json:
        print_json(value)
    else:
        print_lines(render(value), page=page)


def print_lines(lines: Iterable[str], *, page: bool = False) -> None:
    if page and sys.stdout.isatty():
        from ckptfs.cli import pager

        if program := pager.program():
            return pager.show(program, lines)
    for line in lines:
        sys.stdout.write(line + "\n")


def columns() -> int:
    """Return the terminal's width. `shutil` has this too, but is slow to import."""
    given = os.environ.get("COLUMNS", "")
    return (given.isdecimal() and int(given)) or os.get_terminal_size(1).columns or 80


def note(text: str) -> None:
    sys.stdout.flush()
    print(safe(text, keep="\n"), file=sys.stderr)


def warn(text: str) -> None:
    sys.stdout.flush()
    print(style("warning:", "yellow", stream=sys.stderr), safe(text, keep="\n"), file=sys.stderr)


def error(cause: str, hint: str = "") -> None:
    print(style("ckptfs:", "red", stream=sys.stderr), safe(cause, keep="\n"), file=sys.stderr)
    if hint:
        print(safe(hint, keep="\n"), file=sys.stderr)


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def confirm(question: str, without_terminal: str = "") -> bool:
    """Ask yes or no. Without a terminal: no, or a refusal with `without_terminal` as its hint."""
    if not can_ask():
        if without_terminal:
            raise Refused(f"There is no terminal on which to ask: {question}", without_terminal)
        return False
    print(safe(question), "[y/N] ", end="", file=sys.stderr, flush=True)
    return read_answer().strip().lower() in ("y", "yes")


def read_answer() -> str:
    """Wait for a line from the terminal.

    Python would not notice a Ctrl-C that came just before it began to read, so it waits in spells.
    """
    from select import select

    while not select([sys.stdin], [], [], 0.1)[0]:
        pass
    return sys.stdin.readline()


@contextmanager
def progress(label: str) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yields a callback for counts such as {"files": 3, "bytes": 9} or {"done": 1, "total": 8}.

    They show on one line of a terminal, once the work has taken long enough to notice.
    """
    due, shown = time.monotonic() + 0.3, False

    def update(counts: dict[str, Any]) -> None:
        nonlocal due, shown
        if time.monotonic() >= due and sys.stderr.isatty():
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            line = safe(f"{label}: {describe_counts(counts)}")[: columns - 1]
            print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
            due, shown = time.monotonic() + 0.1, True

    try:
        yield update
    finally:
        if shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def describe_counts(counts: dict[str, Any]) -> str:
    parts = []
    for name, value in counts.items():
        if name == "bytes":
            parts.append(size(value))
        elif name == "done" and "total" in counts:
            parts.append(f"{value:,} of {counts['total']:,}")
        elif name != "total":
            parts.append(f"{value:,} {name}" if isinstance(value, int) else str(value))
    return ", ".join(parts)
