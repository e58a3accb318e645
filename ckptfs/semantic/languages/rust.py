"""Rust: `mod` and `use` through a crate's module files, and the crates of a workspace."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from ckptfs.semantic.languages.language import (
    Captures,
    Language,
    all_uses,
    export_where,
    field,
    modifiers,
    read_toml,
    table,
    text_of,
)
from ckptfs.semantic.lookup import Lookup, ancestors, join, nearest
from ckptfs.semantic.structure import Dependency, Import, Structure, Symbol

if TYPE_CHECKING:
    from tree_sitter import Node

_PATH_ATTRIBUTE = re.compile(r'#\[path\s*=\s*"(.*)"\]')
_OWN_CRATE_EACH = ("bin", "tests", "examples", "benches")


class _Module(NamedTuple):
    file: str
    folder: str
    """Where the files of its submodules are."""


def read_imports(node: Node, line: int) -> Iterator[Import]:
    inline: list[str] = []
    outer = node.parent
    while outer:
        if outer.type == "mod_item":
            inline.insert(0, field(outer, "name"))
        outer = outer.parent
    name = field(node, "name")
    if node.type == "mod_item":
        moved = _PATH_ATTRIBUTE.fullmatch(text_of(node.prev_named_sibling))
        module = moved[1] if moved else "::".join([*inline, name])
        yield Import(module, line, {name: "*"}, "mod")
    elif node.type == "extern_crate_declaration":
        yield Import(name, line, {field(node, "alias") or name: "*"})
    elif argument := node.child_by_field_name("argument"):
        form = "reexport" if node.children[0].type == "visibility_modifier" else ""
        for parts, alias in _leaves(argument, []):
            # From inside `mod tests { }`, `super` is this file.
            climbed = min(len(inline), parts.count("super"))
            if climbed and parts[climbed:][:1] != ["super"]:
                parts = ["self", *parts[climbed:]]
            else:
                parts = parts[climbed:]
            module = "::".join(part for part in parts if part != "*")
            yield Import(module, line, {alias or parts[-1]: parts[-1]}, form)


def _leaves(node: Node, prefix: list[str]) -> Iterator[tuple[list[str], str]]:
    """The paths in a `use` tree, each with its alias."""
    if node.type == "use_list":
        for child in node.named_children:
            yield from _leaves(child, prefix)
    elif listed := node.child_by_field_name("list"):
        yield from _leaves(listed, prefix + re.findall(r"\w+", field(node, "path")))
    elif not node.type.endswith("comment"):
        alias = field(node, "alias")
        parts = re.findall(r"\w+|\*", field(node, "path") if alias else text_of(node))
        if parts := prefix if prefix and parts == ["self"] else prefix + parts:
            yield parts, alias


def mark_exported(structure: Structure, captured: Captures) -> None:
    def is_public(symbol: Symbol, parent: Symbol | None) -> bool:
        in_trait = parent is not None and parent.kind == "interface"
        marked = "#[macro_export]" in symbol.decorators
        return (
            in_trait or marked or (modifiers(symbol)[:1] == ["pub"] and symbol.signature[3] != "(")
        )

    export_where(structure, is_public)


def resolve(lookup: Lookup, path: str, structure: Structure) -> Iterator[Dependency]:
    modules: dict[str, list[str]] = {}
    local = {symbol.name for symbol in structure.symbols}
    for statement in structure.imports:
        parts = statement.module.split("::")
        if statement.form == "mod" and statement.module.endswith(".rs"):
            file = lookup.first(join(posixpath.dirname(path), statement.module))
            yield Dependency(statement, [file] if file else [])
            continue
        if statement.form == "mod":
            parts = ["self", *parts]
        file, rest = _follow(lookup, path, modules.get(parts[0], parts[:1]) + parts[1:])
        if file is None:
            outside = parts[0] not in (*local, "crate", "self", "super") and parts[0].islower()
            yield Dependency(statement, [], parts[0] if outside else "")
            continue
        names = {alias: ".".join(rest) or "*" for alias in statement.names}
        if not rest and statement.form != "mod":
            modules.update(dict.fromkeys(names, parts))
        if file != path or statement.form == "mod":
            narrowed = Import(statement.module, statement.line, names, statement.form)
            yield Dependency(narrowed, [file] if file != path else [])
    uses = [use for use in all_uses(structure) if use.receiver[:1].islower()]
    receivers = {use.receiver for use in uses}
    paths = {
        use.receiver: use.line
        for use in uses
        if use.name[:1].isupper() or f"{use.receiver}.{use.name}" not in receivers
    }
    for receiver, line in paths.items():
        first, *others = receiver.split(".")
        if first in ("crate", "super") or (others and first != "self") or first in _crates(lookup):
            file, rest = _follow(lookup, path, modules.get(first, [first]) + others)
            in_tests = first == "super" and any(s.kind == "module" for s in structure.symbols)
            if file and file != path and not rest and not in_tests:
                module = receiver.replace(".", "::")
                yield Dependency(Import(module, line, {receiver: "*"}, "implicit"), [file])


def _follow(lookup: Lookup, path: str, parts: list[str]) -> tuple[str | None, list[str]]:
    """The deepest module file on a path, and the names that remain."""
    root, module = lookup.remember(_place, path)
    first, *rest = parts
    if first == "crate":
        module = root
    elif first in ("self", "super") or _submodule(lookup, module.folder, first):
        rest = rest if first == "self" else parts
    elif libraries := _crates(lookup).get(first):
        library = nearest(libraries, path)[0]
        module = _Module(library, posixpath.dirname(library))
    else:
        return None, []
    file, folder = module
    while rest[:1] == ["super"]:
        folder, rest = posixpath.dirname(folder), rest[1:]
        outer = lookup.first(f"{folder}.rs", join(folder, "mod.rs"))
        file = outer if outer and folder != root.folder else root.file
    remaining = rest
    for index, name in enumerate(rest):
        if found := _submodule(lookup, folder, name):
            file, remaining = found, rest[index + 1 :]
        folder = join(folder, name)
    return file, remaining


def _submodule(lookup: Lookup, folder: str, name: str) -> str | None:
    if name[:1].isupper() or name in ("main", "lib"):
        return None
    return lookup.first(join(folder, f"{name}.rs"), join(folder, name, "mod.rs"))


def _place(lookup: Lookup, path: str) -> tuple[_Module, _Module]:
    """The root of the crate that a file belongs to, and the file as a module."""
    directory, name = posixpath.split(path)
    parent, last = posixpath.split(directory)
    beside_manifest = lookup.exists(join(parent, "Cargo.toml")) or directory.endswith("src/bin")
    is_root = name in ("lib.rs", "main.rs") or (last in _OWN_CRATE_EACH and beside_manifest)
    if is_root or lookup.exists(join(directory, "Cargo.toml")):
        return _Module(path, directory), _Module(path, directory)
    module = _Module(path, directory if name == "mod.rs" else path.removesuffix(".rs"))
    for folder in ancestors(path):
        if root := lookup.first(join(folder, "lib.rs"), join(folder, "main.rs")):
            return _Module(root, folder), module
    return _Module(path, directory), module


def _crates(lookup: Lookup) -> dict[str, list[str]]:
    return lookup.remember(_read_crates)


def _read_crates(lookup: Lookup) -> dict[str, list[str]]:
    """The root file of each library in the tree, by the name that code uses."""
    crates: dict[str, list[str]] = {}
    for path in lookup.ending_in("Cargo.toml"):
        manifest = read_toml(lookup, path)
        library = table(manifest, "lib")
        name = library.get("name") or table(manifest, "package").get("name")
        root = join(posixpath.dirname(path), str(library.get("path", "src/lib.rs")))
        if isinstance(name, str) and lookup.exists(root):
            crates.setdefault(name.replace("-", "_"), []).append(root)
    return crates


RUST = Language(
    name="rust",
    extensions=("rs",),
    grammar="tree_sitter_rust.language",
    queries=("rust",),
    read_imports=read_imports,
    resolve=resolve,
    mark_exported=mark_exported,
    top_level="use|pub|fn|async|impl|struct|enum|trait|const|mod",
    accessors=(".", "::"),
)
