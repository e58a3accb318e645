"""What parsing finds in one file. Lines start at 1; byte ranges exclude their end."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

Kind = Literal["function", "method", "class", "interface", "type", "constant", "variable", "module"]
"""Structs and records are classes, traits are interfaces, enums and aliases are types."""
Usage = Literal["call", "new", "inherit", "type", "reference"]
Span = tuple[int, int]

MAX_SIGNATURE = 400


class Use(Struct, frozen=True, array_like=True, gc=False):
    """A mention of a name: `db.users.find(x)` is a call of `find` on the receiver `db.users`."""

    name: str
    receiver: str
    line: int
    how: Usage


class Symbol(Struct, array_like=True, gc=False):
    name: str
    """Qualified within its file, as `Class.method`. Overloads share a name."""
    kind: Kind
    line: int
    """This is the line of the symbol's name."""
    start_line: int
    end_line: int
    start: int
    end: int
    """The range includes decorators and `export`, but no leading comment."""
    signature: str = ""
    """What precedes the body, on one line, without decorators."""
    named: Span = (0, 0)
    """Where its name stands."""
    header: list[Span] = []
    """The pieces of the signature around the name."""
    exported: bool = False
    parent: int = -1
    """The index of the symbol around it."""
    local: bool = False
    """Defined inside a function."""
    uses: list[Use] = []
    bases: list[str] = []
    decorators: list[str] = []
    """Decorators, annotations and attributes, as written."""
    doc: str = ""

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def calls(self) -> list[Use]:
        return [use for use in self.uses if use.how in ("call", "new")]


class Import(Struct, array_like=True, gc=False):
    module: str
    """The module is as written: `..models`, `./cart`, `crate::store::Tree`, `java.util.List`."""
    line: int
    names: dict[str, str] = {}
    """This maps each name that the import binds to the module's own; `*` is the whole module.

    A wildcard import is `{"*": "*"}`.
    """
    form: str = ""
    """The form is empty, or `type`, `reexport`, `dynamic`, `mod`, `static`, `system` or `relative`.

    Resolvers add `implicit`, for a name that needs no import, and `linked`, for a C function.
    """


class Structure(Struct, array_like=True, gc=False):
    language: str = ""
    """The language is empty if it is not a known one."""
    note: str = ""
    """Why the file was passed over (`binary`, `minified`, `too large`, `too complex`),
    or `syntax errors`."""
    package: str = ""
    symbols: list[Symbol] = []
    """Symbols are in order of appearance, so each comes after its parent."""
    imports: list[Import] = []
    exports: list[str] = []
    uses: list[Use] = []
    """These uses lie outside every symbol."""
    marks: list[tuple[int, int, int]] = []
    """Comments, strings and block ends, from which `tokens.tokens` works."""
    aliases: dict[str, str] = {}
    """Names it exports that are not the definition's own, such as `default`."""

    @property
    def skipped(self) -> bool:
        return self.note not in ("", "syntax errors")


class Dependency(Struct, array_like=True, gc=False):
    """An import with the files it leads to; none if it is external or cannot be found."""

    statement: Import
    paths: list[str]
    package: str = ""
    """The outside package that it names, such as `bcrypt` or `@scope/name`."""


def outside(span: Span, holes: Iterable[Span]) -> Iterator[Span]:
    start, end = span
    for hole_start, hole_end in sorted(holes):
        if hole_start > start:
            yield start, min(hole_start, end)
        start = max(start, hole_end)
    if start < end:
        yield start, end
