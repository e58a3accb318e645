"""C#: `using` opens a namespace, so a file depends on the types in it that it names."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ckptfs.semantic.languages import namespaces
from ckptfs.semantic.languages.c import first_branches
from ckptfs.semantic.languages.java import mark_exported
from ckptfs.semantic.languages.language import Language, field, text_of
from ckptfs.semantic.lookup import Lookup, ancestors
from ckptfs.semantic.structure import Dependency, Import, Structure

if TYPE_CHECKING:
    from tree_sitter import Node


def read_imports(node: Node, line: int) -> Iterator[Import]:
    if named := [child for child in node.named_children if child.type != "comment"]:
        module = text_of(named[-1]).removeprefix("global::").partition("<")[0]
        keywords = [child.type for child in node.children]
        form = next((word for word in ("static", "global") if word in keywords), "")
        yield Import(module, line, {field(node, "name") or "*": "*"}, form)


def offers(path: str, structure: Structure) -> Iterator[tuple[str, str, str]]:
    yield from namespaces.offering("csharp")(path, structure)
    if everywhere := [s.module for s in structure.imports if s.form == "global"]:
        yield "csharp usings", "global", " ".join(everywhere)


def resolve(lookup: Lookup, path: str, structure: Structure) -> Iterator[Dependency]:
    outer = ancestors(structure.package.replace(".", "/"))
    visible = [structure.package, *(name.replace("/", ".") for name in outer)]
    project = lookup.remember(_project, path.rpartition("/")[0])
    for file, modules in lookup.defining("csharp usings", "global").items():
        if file.startswith(project):
            visible += modules.split()
    for statement in structure.imports:
        if statement.form == "static" or "*" not in statement.names:
            files, name = namespaces.find_qualified(lookup, "csharp", statement.module, path)
            if files:
                names = dict.fromkeys(statement.names, name)
                narrowed = Import(statement.module, statement.line, names, statement.form)
                yield Dependency(narrowed, files)
                continue
        visible.append(statement.module)
        if not lookup.defining("csharp package", statement.module):
            yield Dependency(statement, [], statement.module)
    yield from namespaces.without_imports(lookup, "csharp", path, structure, visible)


def _project(lookup: Lookup, directory: str) -> str:
    """The prefix of the paths in the same project."""
    for folder in ancestors(f"{directory}/file".lstrip("/")):
        if folder and any(file.endswith(".csproj") for file in lookup.listing(folder)):
            return f"{folder}/"
    return ""


CSHARP = Language(
    name="csharp",
    extensions=("cs",),
    grammar="tree_sitter_c_sharp.language",
    queries=("csharp",),
    read_imports=read_imports,
    resolve=resolve,
    mark_exported=mark_exported,
    offers=offers,
    prepare=first_branches,
    accessors=(".", "?.", "!."),
    shares_names=True,
    implicit_self=True,
)
