"""For languages that find a type by its namespace, whichever file it is in."""

from collections.abc import Callable, Container, Iterator

from ckptfs.semantic.languages.language import TYPES, all_uses, implicit
from ckptfs.semantic.lookup import Lookup, nearest
from ckptfs.semantic.structure import Dependency, Structure

Offers = Callable[[str, Structure], Iterator[tuple[str, str, str]]]


def offering(scope: str, kinds: tuple[str, ...] = TYPES) -> Offers:
    def offers(path: str, structure: Structure) -> Iterator[tuple[str, str, str]]:
        yield f"{scope} package", structure.package, ""
        for symbol in structure.symbols:
            if symbol.parent < 0 and symbol.kind in kinds and not symbol.local:
                yield scope, symbol.name, structure.package

    return offers


def find(lookup: Lookup, scope: str, name: str, packages: Container[str], path: str) -> list[str]:
    """The files nearest to `path` that define the name in one of the packages."""
    defining = lookup.defining(scope, name)
    return nearest([file for file, package in defining.items() if package in packages], path)


def find_qualified(lookup: Lookup, scope: str, name: str, path: str) -> tuple[list[str], str]:
    """The files for `a.b.Outer.Inner`, and what they call it."""
    parts = name.split(".")
    for index in reversed(range(len(parts))):
        if files := find(lookup, scope, parts[index], [".".join(parts[:index])], path):
            return files, ".".join(parts[index:])
    return [], ""


def without_imports(
    lookup: Lookup, scope: str, path: str, structure: Structure, visible: list[str]
) -> Iterator[Dependency]:
    """The files behind names that are in a visible package, or written out in full."""
    seen = {symbol.short_name for symbol in structure.symbols if symbol.kind in TYPES}
    seen.update(*(statement.names for statement in structure.imports))
    for use in all_uses(structure):
        written = f"{use.receiver}.{use.name}" if use.receiver else use.name
        if written in seen:
            continue
        seen.add(written)
        if not use.receiver:
            files = find(lookup, scope, use.name, visible[:1], path)
            files = files or find(lookup, scope, use.name, visible, path)
        elif use.name[:1].isupper() and use.receiver[0].isalpha():
            packages = [use.receiver, *(f"{package}.{use.receiver}" for package in visible)]
            files = find(lookup, scope, use.name, packages, path)
        else:
            continue
        if files and path not in files:
            yield implicit(written, use.line, files)
