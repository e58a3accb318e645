"""PHP: `use` by declared namespace, whatever the autoloader, and `require` by path."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ckptfs.semantic.languages import namespaces
from ckptfs.semantic.languages.language import (
    TYPES,
    Captures,
    Language,
    export_where,
    modifiers,
    text_of,
)
from ckptfs.semantic.lookup import Lookup, join
from ckptfs.semantic.structure import Dependency, Import, Structure

if TYPE_CHECKING:
    from tree_sitter import Node

_INCLUDED = re.compile(
    r"""\w+[\s(]*(?:(?:__DIR__|dirname\(__FILE__\)|(dirname\(__DIR__\)))\s*\.\s*)?"""
    r"""["']([^"'$]+)["'][\s)]*"""
)
_USED = re.compile(r"(?:(?:function|const)\s+)?\\?([\w\\]+)(?:\s+as\s+(\w+))?", re.IGNORECASE)


def read_imports(node: Node, line: int) -> Iterator[Import]:
    text = text_of(node)
    if node.type != "namespace_use_declaration":
        if match := _INCLUDED.fullmatch(text):
            module = ("../" if match[1] else "") + match[2].lstrip("/")
            yield Import(module, line, {"*": "*"}, "relative")
        return
    group, _, clauses = text[len("use") :].rpartition("{")
    prefix = group.split()[-1].lstrip("\\") if group.strip() else ""
    for module, alias in _USED.findall(clauses):
        name = module.rpartition("\\")[2]
        yield Import(prefix + module, line, {alias or name: name})


def mark_exported(structure: Structure, captured: Captures) -> None:
    export_where(structure, lambda symbol, _: "private" not in modifiers(symbol))


def resolve(lookup: Lookup, path: str, structure: Structure) -> Iterator[Dependency]:
    visible = [structure.package, ""]
    for statement in structure.imports:
        module = statement.module
        if statement.form == "relative":
            file = lookup.first(join(posixpath.dirname(path), module), join(module))
            yield Dependency(statement, [file] if file else [])
            continue
        dotted = module.replace("\\", ".")
        files, _ = namespaces.find_qualified(lookup, "php", dotted, path)
        if files:
            yield Dependency(statement, files)
        elif lookup.defining("php package", dotted):
            visible.append(dotted.rpartition(".")[0])
        else:
            yield Dependency(statement, [], dotted.partition(".")[0])
    yield from namespaces.without_imports(lookup, "php", path, structure, visible)


PHP = Language(
    name="php",
    extensions=("php",),
    grammar="tree_sitter_php.language_php",
    queries=("php",),
    read_imports=read_imports,
    resolve=resolve,
    mark_exported=mark_exported,
    offers=namespaces.offering("php", (*TYPES, "function", "constant")),
    accessors=("->", "?->", "::", "\\"),
    shares_names=True,
    quotes_matter=re.compile(rb"[\\$]"),
)
