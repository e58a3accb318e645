"""Declaring a command: its options, its example, and the function that runs it."""

from __future__ import annotations

import argparse
import warnings
from functools import cached_property, wraps

from ckptfs.cli import output
from ckptfs.errors import CkptfsError
from ckptfs.store import location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from ckptfs.workspace.base import Base

    Mixin = TypeVar("Mixin", bound=Base)
    Handler = Callable[["Arguments"], int | None]
    Option = Callable[[argparse.ArgumentParser], object]


class UsageError(CkptfsError):
    """Arguments that do not go together; the command prints its usage and exits 2."""


class Arguments(argparse.Namespace):
    """A command's own options, and those that all commands share."""

    directory: str
    """This is the absolute path given with -C, or else of the current directory."""
    json: bool
    everywhere: bool = False
    rest: list[str]
    """What follows `--`, for a command that declares `rest`."""

    @cached_property
    def root(self) -> str:
        return location.find(self.directory).root

    @property
    def selecting(self) -> dict[str, Any]:
        """The options of `SELECTING`, as the API takes them."""
        return {name: getattr(self, name) for name in ("turn", "by", "session", "since", "command")}

    @property
    def selects(self) -> bool:
        return any(value is not None for value in self.selecting.values())

    def open(self, mixin: type[Mixin]) -> Mixin:
        """The part of `Workspace` that a command needs. All of it takes long to import."""
        fresh = mixin(self.directory, everywhere=self.everywhere)
        opened: Mixin = vars(self).setdefault(mixin.__name__, fresh)
        return opened


class Command:
    def __init__(self, run: Handler, options: tuple[Option, ...], example: str, rest: str) -> None:
        self.run = run
        self.options = options
        self.example = example
        self.rest = rest


DECLARED: dict[str, Command] = {}


def command(
    name: str, *options: Option, example: str, rest: str = ""
) -> Callable[[Handler], Handler]:
    """Declare a command. The function's docstring describes it; it returns an exit code or None.

    `example` has one command line per line. `rest` names, for the usage, what may follow `--`.
    """

    def declare(run: Handler) -> Handler:
        @wraps(run)
        def run_and_warn(args: Arguments) -> int | None:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: output.warn(str(message))
                return run(args)

        DECLARED[name] = Command(run_and_warn, options, example, rest)
        return run

    return declare


def option(*names: str, **settings: Any) -> Option:
    """Takes what `ArgumentParser.add_argument` does."""
    return lambda parser: parser.add_argument(*names, **settings)


def flag(*names: str, help: str, **settings: Any) -> Option:
    return option(*names, action="store_true", help=help, **settings)


def count(text: str) -> int:
    """An option's `type` for a whole number, zero or more."""
    if not 0 <= int(text) < 2**62:
        raise ValueError(text)
    return int(text)


ALL = flag("--all", help="include git-ignored files and .git")
EVERYWHERE = flag("--everywhere", help="the whole workspace, not only this checkout")
LIMIT = option("-n", dest="limit", type=count, metavar="N", help="only the newest N")
SELECTING = (
    option("--turn", metavar="ID", help="one prompt's work: t4, latest or latest~2"),
    option("--by", metavar="ACTOR", help="this actor's changes"),
    option("--session", metavar="ID", help="this session's changes; may be `latest`"),
    option("--since", metavar="REF", help="the changes made after REF"),
    option("--command", metavar="ID", help="one command's changes, such as c17"),
)
PATHS = "[-- PATH...]"
