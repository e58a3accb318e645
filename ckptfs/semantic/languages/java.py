"""Java: a type is found by the package that its file declares."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ckptfs.semantic.languages import namespaces
from ckptfs.semantic.languages.language import (
    Captures,
    Language,
    export_where,
    modifiers,
    text_of,
)
from ckptfs.semantic.lookup import Lookup
from ckptfs.semantic.structure import Dependency, Import, Structure, Symbol

if TYPE_CHECKING:
    from tree_sitter import Node


def read_imports(node: Node, line: int) -> Iterator[Import]:
    parts = {child.type: text_of(child) for child in node.children}
    module = parts.get("scoped_identifier") or parts.get("identifier", "")
    name = "*" if "asterisk" in parts else module.rpartition(".")[2]
    yield Import(module, line, {name: name}, "static" if "static" in parts else "")


def mark_exported(structure: Structure, captured: Captures) -> None:
    def is_public(symbol: Symbol, parent: Symbol | None) -> bool:
        if parent is not None and parent.kind == "interface":
            return "private" not in modifiers(symbol)
        return not {"public", "protected"}.isdisjoint(modifiers(symbol))

    export_where(structure, is_public)


def resolve(lookup: Lookup, path: str, structure: Structure) -> Iterator[Dependency]:
    visible = [structure.package]
    for statement in structure.imports:
        files, name = namespaces.find_qualified(lookup, "java", statement.module, path)
        if "*" in statement.names and not files:
            visible.append(statement.module)
            if lookup.defining("java package", statement.module):
                continue
        if files:
            names = dict.fromkeys(statement.names, name)
            yield Dependency(Import(statement.module, statement.line, names, statement.form), files)
        else:
            yield Dependency(statement, [], re.split(r"\.(?=[A-Z])", statement.module)[0])
    yield from namespaces.without_imports(lookup, "java", path, structure, visible)


JAVA = Language(
    name="java",
    extensions=("java",),
    grammar="tree_sitter_java.language",
    queries=("java",),
    read_imports=read_imports,
    resolve=resolve,
    mark_exported=mark_exported,
    offers=namespaces.offering("java"),
    accessors=(".", "::"),
    shares_names=True,
    implicit_self=True,
)
