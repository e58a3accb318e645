"""Go: an import is a package's files, found through go.mod; a package shares its names."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ckptfs.semantic.languages.language import (
    Captures,
    Language,
    all_uses,
    export_where,
    field,
    implicit,
)
from ckptfs.semantic.lookup import Lookup, ancestors, join, nearest
from ckptfs.semantic.structure import Dependency, Import, Structure

if TYPE_CHECKING:
    from tree_sitter import Node

_MODULE = re.compile(r'^\s*module\s+"?([^\s"]+)', re.MULTILINE)
_REPLACED = re.compile(r"^\s*(?:replace\s+)?(\S+)(?:\s+v\S+)?\s*=>\s*(\.\S*)", re.MULTILINE)
_REQUIRED = re.compile(r"^\s*(?:require\s+)?(\S+)\s+v\d", re.MULTILINE)


def read_imports(node: Node, line: int) -> Iterator[Import]:
    module = field(node, "path")[1:-1]
    usual = re.sub(r"[./]v\d+$", "", module).rpartition("/")[2].removeprefix("go-")
    name = field(node, "name") or usual
    yield Import(module, line, {} if name == "_" else {"*" if name == "." else name: "*"})


def mark_exported(structure: Structure, captured: Captures) -> None:
    export_where(structure, lambda symbol, _: symbol.short_name[:1].isupper())


def offers(path: str, structure: Structure) -> Iterator[tuple[str, str, str]]:
    directory = posixpath.dirname(path)
    if not path.endswith("_test.go"):
        yield "go", f"{directory}/", structure.package
    for symbol in structure.symbols:
        if not symbol.local and symbol.name not in ("init", "main"):
            member = "." if "." in symbol.name else ""
            yield "go", f"{directory}/{member}{symbol.short_name}", structure.package


def resolve(lookup: Lookup, path: str, structure: Structure) -> Iterator[Dependency]:
    directory = posixpath.dirname(path)
    modules, required = lookup.remember(_modules, directory)
    for statement in structure.imports:
        module = statement.module
        files: dict[str, str] = {}
        for prefix in filter(modules.__contains__, [module, *ancestors(module)]):
            folder = join(modules[prefix], module[len(prefix) :].lstrip("/"))
            offered = lookup.defining("go", f"{folder}/")
            # A `main` among a library's files is a generator that the build leaves out.
            if files := {f: name for f, name in offered.items() if name != "main"} or offered:
                break
        if not files:
            outside = next((p for p in ancestors(module) if p in required), module)
            yield Dependency(statement, [], module if module in required else outside)
            continue
        names = statement.names
        if names and "*" not in names:
            names = {next(iter(files.values())): "*"} | names
        yield Dependency(Import(module, statement.line, names), list(files))
    yield from _in_package(lookup, path, structure)


def _in_package(lookup: Lookup, path: str, structure: Structure) -> Iterator[Dependency]:
    seen = {symbol.name for symbol in structure.symbols}
    imported = {name for statement in structure.imports for name in statement.names}
    for use in all_uses(structure):
        if use.receiver and (use.how != "call" or use.receiver in imported):
            continue
        name = f".{use.name}" if use.receiver else use.name
        if name not in seen:
            seen.add(name)
            files = [
                file
                for file, package in lookup.defining("go", join(path, "..") + f"/{name}").items()
                if package == structure.package and file != path
                if path.endswith("_test.go") or not file.endswith("_test.go")
            ]
            if files:
                yield implicit(use.name, use.line, files, "linked" if use.receiver else "implicit")


def _modules(lookup: Lookup, directory: str) -> tuple[dict[str, str], set[str]]:
    """The folder of each module in the tree, and the modules that this one requires."""
    folders: dict[str, list[str]] = {}
    for manifest in lookup.ending_in("go.mod"):
        if name := lookup.remember(_module_name, manifest):
            folders.setdefault(name, []).append(posixpath.dirname(manifest))
    modules = {name: nearest(places, directory)[0] for name, places in folders.items()}
    own = lookup.first(*(join(folder, "go.mod") for folder in ancestors(join(directory, "file"))))
    text = lookup.text(own) if own else ""
    for name, target in _REPLACED.findall(text):
        modules[name] = join(posixpath.dirname(own or ""), target)
    return modules, set(_REQUIRED.findall(text))


def _module_name(lookup: Lookup, manifest: str) -> str:
    match = _MODULE.search(lookup.text(manifest))
    return match[1] if match else ""


GO = Language(
    name="go",
    extensions=("go",),
    grammar="tree_sitter_go.language",
    queries=("go",),
    read_imports=read_imports,
    resolve=resolve,
    mark_exported=mark_exported,
    offers=offers,
    wrappers=("type_declaration", "const_declaration", "var_declaration"),
    top_level="import|func|type|const|var",
    shares_names=True,
    optional_semicolons=True,
)
