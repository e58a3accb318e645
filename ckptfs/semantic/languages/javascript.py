"""JavaScript and TypeScript: `import`, `export` and `require`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ckptfs.semantic.languages.language import (
    NEVER,
    Captures,
    Language,
    blank,
    export_where,
    field,
    modifiers,
    text_of,
)
from ckptfs.semantic.languages.node_modules import resolve
from ckptfs.semantic.structure import Import, Structure, Symbol

if TYPE_CHECKING:
    from tree_sitter import Node

_NEWER_THAN_THE_GRAMMAR = re.compile(rb"(?<=\bexport )type(?= \*)|(?<=[<,])\s*(in|out)(?= [A-Z])")


def read_imports(node: Node, line: int) -> Iterator[Import]:
    if node.type == "call_expression":
        yield from _read_call(node, line)
        return
    names: dict[str, str] = {}
    source = field(node, "source")
    pending = node.named_children[::-1]
    while pending:
        child = pending.pop()
        if child.type == "identifier":
            names[text_of(child)] = "default"
        elif child.type.endswith("_specifier"):
            names[field(child, "alias") or field(child, "name")] = field(child, "name")
        elif child.type.startswith("namespace_") or child.type == "import_require_clause":
            names[text_of(child.named_child(0))] = "*"
            source = source or field(child, "source")
        elif child.type in ("import_clause", "named_imports", "export_clause"):
            pending += child.named_children[::-1]
    keywords = [child.type for child in node.children]
    if node.type == "export_statement":
        yield Import(source[1:-1], line, {"*": "*"} if "*" in keywords else names, "reexport")
    elif source:
        yield Import(source[1:-1], line, names, "type" if "type" in keywords else "")


def _read_call(node: Node, line: int) -> Iterator[Import]:
    arguments = node.child_by_field_name("arguments")
    given = [c for c in arguments.named_children if c.type != "comment"] if arguments else []
    if not given or given[0].type not in ("string", "template_string"):
        return
    module = text_of(given[0])[1:-1]
    if "${" in module:
        return
    holder, member = node.parent, "*"
    if holder and holder.type == "member_expression":
        member = field(holder, "property")
        holder = holder.parent
    if holder and holder.type == "await_expression":
        holder = holder.parent
    names = {}
    if holder and holder.type == "variable_declarator":
        target = holder.named_children[0]
        if target.type == "identifier":
            names[text_of(target)] = member
        for child in target.named_children if target.type == "object_pattern" else ():
            names[field(child, "value") or text_of(child)] = field(child, "key") or text_of(child)
    yield Import(module, line, names, "dynamic" if field(node, "function") == "import" else "")


def mark_exported(structure: Structure, captured: Captures) -> None:
    named = {text_of(node) for node in captured["exported"]}

    def is_public(symbol: Symbol, parent: Symbol | None) -> bool:
        if parent is None or parent.kind == "module":
            return "export" in modifiers(symbol) or symbol.name.partition(".")[0] in named
        return "private" not in modifiers(symbol) and not symbol.short_name.startswith("#")

    export_where(structure, is_public)
    for node in captured["default"]:
        structure.aliases["default"] = text_of(node)
    for node in captured["export"]:
        if node.parent and node.parent.type == "export_specifier":
            structure.aliases[text_of(node)] = field(node.parent, "name")
    structure.exports += sorted(named - set(structure.aliases.values()))


JAVASCRIPT = Language(
    name="javascript",
    extensions=("js", "jsx", "mjs", "cjs"),
    grammar="tree_sitter_javascript.language",
    queries=("ecmascript", "javascript", "jsx"),
    read_imports=read_imports,
    resolve=resolve,
    mark_exported=mark_exported,
    accessors=(".", "?.", "!."),
    wrappers=(
        "export_statement",
        "lexical_declaration",
        "variable_declaration",
        "ambient_declaration",
    ),
    top_level="import|export|function|async|class|const|type|interface|enum|declare",
    imports_by_assignment=True,
    optional_semicolons=True,
    quotes_matter=NEVER,
)
TYPESCRIPT = replace(
    JAVASCRIPT,
    name="typescript",
    extensions=("ts", "mts", "cts"),
    grammar="tree_sitter_typescript.language_typescript",
    queries=("ecmascript", "typescript"),
    prepare=lambda data: _NEWER_THAN_THE_GRAMMAR.sub(lambda found: blank(found[0]), data),
)
TSX = replace(
    TYPESCRIPT,
    name="tsx",
    extensions=("tsx",),
    grammar="tree_sitter_typescript.language_tsx",
    queries=("ecmascript", "typescript", "jsx"),
)
