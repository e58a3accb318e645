"""Python: relative imports, `src` layouts, namespace packages and several projects in one tree."""

from __future__ import annotations

import posixpath
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ckptfs.semantic.languages.language import (
    NEVER,
    Captures,
    Language,
    export_where,
    field,
    read_toml,
    table,
    text_of,
)
from ckptfs.semantic.lookup import Lookup, ancestors, join, nearest
from ckptfs.semantic.structure import Dependency, Import, Structure, Symbol

if TYPE_CHECKING:
    from tree_sitter import Node


def read_imports(node: Node, line: int) -> Iterator[Import]:
    if node.type == "call":
        arguments = node.child_by_field_name("arguments")
        if arguments and [child.type for child in arguments.named_children] == ["string"]:
            module = text_of(arguments.named_children[0]).strip("'\"")
            if module.replace(".", "_").isidentifier():
                yield Import(module, line, form="dynamic")
        return
    guard = node.parent.parent if node.parent else None
    form = "type" if guard and field(guard, "condition").endswith("TYPE_CHECKING") else ""
    names = {
        field(child, "alias") or text_of(child): field(child, "name") or text_of(child)
        for child in node.children_by_field_name("name")
    }
    if node.type == "import_statement":
        for alias, module in names.items():
            yield Import(module, line, {alias: "*"}, form)
    else:
        yield Import("".join(field(node, "module_name").split()), line, names or {"*": "*"}, form)


def mark_exported(structure: Structure, captured: Captures) -> None:
    def is_public(symbol: Symbol, parent: Symbol | None) -> bool:
        name = symbol.short_name
        if parent is None and structure.exports:
            return name in structure.exports
        return not name.startswith("_") or name.endswith("__")

    export_where(structure, is_public)


def resolve(lookup: Lookup, path: str, structure: Structure) -> Iterator[Dependency]:
    for statement in structure.imports:
        module = statement.module.lstrip(".")
        below = module.replace(".", "/")
        members = [name for name in statement.names.values() if name != "*"]
        if dots := len(statement.module) - len(module):
            base: str | None = join(posixpath.dirname(path), "../" * (dots - 1), below)
        else:
            base = _locate(lookup, path, below, members)
        if base is None:
            yield Dependency(statement, [], module.partition(".")[0])
            continue
        rest = {}
        for alias, name in statement.names.items():
            if name != "*" and (file := _module_file(lookup, join(base, name))):
                submodule = f"{statement.module}{'.' if module else ''}{name}"
                narrowed = Import(submodule, statement.line, {alias: "*"}, statement.form)
                yield Dependency(narrowed, [file])
            else:
                rest[alias] = name
        if rest or not statement.names:
            file = _module_file(lookup, base)
            narrowed = Import(statement.module, statement.line, rest, statement.form)
            yield Dependency(narrowed, [file] if file else [])


def _module_file(lookup: Lookup, base: str) -> str | None:
    package = join(base, "__init__")
    return lookup.first(f"{package}.py", f"{base}.py", f"{package}.pyi", f"{base}.pyi")


def _locate(lookup: Lookup, path: str, module: str, members: list[str]) -> str | None:
    """Where an absolute import's module would be, without its extension."""
    top = module.partition("/")[0]
    roots = lookup.remember(_roots, posixpath.dirname(path))
    if top in sys.stdlib_module_names:
        # Only a script's own folder comes before the standard library.
        roots = [root for root in roots[:1] if root == posixpath.dirname(path)]
    else:
        roots = roots + nearest(lookup.remember(_roots_of_package, top), path)[:1]
    for root in roots:
        base = join(root, module)
        found = _module_file(lookup, base)
        if found and (found != path or root != posixpath.dirname(path)):
            return base
        # A namespace package has no file of its own.
        if any(_module_file(lookup, join(base, member)) for member in members[:3]):
            return base
        if "/" in module and lookup.exists(join(root, top, "__init__.py")):
            return base
    return None


def _roots(lookup: Lookup, directory: str) -> list[str]:
    """The directories likely to be on `sys.path` for a file here, best first."""
    around = list(ancestors(join(directory, "file")))
    outermost = max(
        (i for i, folder in enumerate(around) if lookup.exists(join(folder, "__init__.py"))),
        default=-1,
    )
    roots = around[outermost + 1 :][:1]
    for folder in around:
        markers = (join(folder, name) for name in ("pyproject.toml", "setup.py", "manage.py"))
        if not folder or lookup.first(*markers):
            sources = lookup.remember(_declared_sources, folder)
            roots += [join(folder, source) for source in (*sources, "", "src")]
    return list(dict.fromkeys(roots + around[outermost + 1 :]))


def _declared_sources(lookup: Lookup, project: str) -> list[str]:
    tools = table(read_toml(lookup, join(project, "pyproject.toml")), "tool")
    sources: list[object] = []
    for value in (
        table(tools, "setuptools", "package-dir").get(""),
        table(tools, "setuptools", "packages", "find").get("where"),
        table(tools, "pytest", "ini_options").get("pythonpath"),
    ):
        sources += value if isinstance(value, list) else [value]
    return [source for source in sources if isinstance(source, str)]


def _roots_of_package(lookup: Lookup, name: str) -> list[str]:
    """Return the other projects in the tree that hold a top-level package of that name."""
    roots = []
    for package in lookup.python_packages(name):
        root = posixpath.dirname(package)
        project = posixpath.dirname(root) if posixpath.basename(root) in ("src", "lib") else root
        if not project or lookup.first(join(project, "pyproject.toml"), join(project, "setup.py")):
            roots.append(root)
    return roots


PYTHON = Language(
    name="python",
    extensions=("py", "pyi", "pyw"),
    grammar="tree_sitter_python.language",
    queries=("python",),
    read_imports=read_imports,
    resolve=resolve,
    mark_exported=mark_exported,
    top_level="import|from|def|async|class",
    optional_semicolons=True,
    quotes_matter=NEVER,
)
