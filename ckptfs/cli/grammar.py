"""Finding the command among a line's words, and building its parser from its declaration."""

import argparse
import sys
from importlib import import_module

from ckptfs.cli.command import DECLARED, Command
from ckptfs.cli.table import COMMANDS

_WITHOUT_MSGSPEC = ("save", "shell-init")


def split_at_command(words: list[str]) -> tuple[list[str], str, list[str]]:
    at = 0
    while at < len(words) and words[at].startswith(("-C", "--json")):
        at += 2 if words[at] == "-C" else 1
    return words[:at], "".join(words[at : at + 1]), words[at + 1 :]


def load(name: str) -> Command:
    if name not in _WITHOUT_MSGSPEC:
        _import_msgspec()
    import_module(f"ckptfs.cli.commands.{COMMANDS[name][0]}")
    return DECLARED[name]


def _import_msgspec() -> None:
    """Import msgspec without `typing_extensions`, which it can do without and is slow to load."""
    if "typing_extensions" not in sys.modules:
        sys.modules["typing_extensions"] = None  # type: ignore[assignment]
        try:
            import_module("msgspec")
        finally:
            del sys.modules["typing_extensions"]


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=26, width=80)


class _StoreOnce(argparse.Action):
    """Takes the place of argparse's default action, which keeps only an option's last value."""

    def __call__(
        self, parser: argparse.ArgumentParser, given: object, value: object, name: str | None = None
    ) -> None:
        earlier = vars(given).setdefault("_first_values", {}).setdefault(self.dest, value)
        if name and earlier != value:
            parser.error(f"{name} is given twice, as {earlier!r} and {value!r}. Give it once.")
        setattr(given, self.dest, value)


def parser_for(name: str, declared: Command) -> argparse.ArgumentParser:
    summary = COMMANDS[name][1]
    description = declared.run.__doc__ or f"{summary[0].upper()}{summary[1:]}."
    examples = "".join(f"\n  {line.strip()}" for line in declared.example.strip().splitlines())
    parser = argparse.ArgumentParser(
        prog=f"ckptfs {name}",
        description=description.replace("\n    ", "\n"),
        epilog=f"example:{examples}",
        formatter_class=_Formatter,
        allow_abbrev=False,
    )
    parser.register("action", None, _StoreOnce)
    for add_option in declared.options:
        add_option(parser)
    parser.add_argument(
        "-C", dest="directory", metavar="DIR", default=".", help="work as if started in DIR"
    )
    parser.add_argument("--json", action="store_true", help="report as JSON")
    if declared.rest:
        usage = parser.format_usage().removeprefix("usage: ").rstrip()
        parser.usage = f"{usage} {declared.rest}"
    return parser
