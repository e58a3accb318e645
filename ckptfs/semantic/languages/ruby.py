"""Ruby: `require` and its kin, and constants that are loaded on first use."""

from __future__ import annotations

import posixpath
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ckptfs.semantic.languages.language import (
    TYPES,
    Captures,
    Language,
    all_uses,
    export_where,
    field,
    implicit,
    text_of,
)
from ckptfs.semantic.lookup import Lookup, ancestors, join, nearest
from ckptfs.semantic.structure import Dependency, Import, Structure, Symbol

if TYPE_CHECKING:
    from tree_sitter import Node

_LOAD_PATH = ("lib", "", "spec", "test", "app")


def read_imports(node: Node, line: int) -> Iterator[Import]:
    arguments = node.child_by_field_name("arguments")
    for argument in arguments.named_children if arguments else ():
        if argument.type == "string" and "#{" not in (module := text_of(argument)[1:-1]):
            form = "relative" if field(node, "method") == "require_relative" else ""
            yield Import(module, line, {"*": "*"}, form)


def mark_exported(structure: Structure, captured: Captures) -> None:
    sections = defaultdict(list)
    for node in sorted(captured["visibility"], key=lambda node: node.start_byte):
        if node.parent and (holder := node.parent.parent):
            sections[holder.start_byte].append((node.start_byte, text_of(node)))

    def is_public(symbol: Symbol, parent: Symbol | None) -> bool:
        if parent is None or symbol.kind != "method" or symbol.signature.startswith("def self."):
            return True
        keywords = sections[parent.start]
        before = bisect_left(keywords, (symbol.start,))
        return not before or keywords[before - 1][1] != "private"

    export_where(structure, is_public)


def offers(path: str, structure: Structure) -> Iterator[tuple[str, str, str]]:
    for symbol in structure.symbols:
        if symbol.kind in ("class", "module", "constant") and not symbol.local:
            yield "ruby", symbol.name, ""


def resolve(lookup: Lookup, path: str, structure: Structure) -> Iterator[Dependency]:
    for statement in structure.imports:
        name = statement.module.removesuffix(".rb") + ".rb"
        if relative := statement.form == "relative" or name.startswith("."):
            file = lookup.first(join(posixpath.dirname(path), name), join(name))
        else:
            places = (join(root, folder, name) for root in ancestors(path) for folder in _LOAD_PATH)
            gems = nearest(lookup.ending_in(f"lib/{name}"), path)
            file = lookup.first(*(place for place in places if place != path), *gems)
        package = "" if file or relative else statement.module.partition("/")[0]
        yield Dependency(statement, [file] if file else [], package)
    yield from _constants(lookup, path, structure)


def _constants(lookup: Lookup, path: str, structure: Structure) -> Iterator[Dependency]:
    nesting = {s.name for s in structure.symbols if s.kind in ("class", "module")}
    prefixes = [f"{name}." for name in sorted(nesting, key=lambda name: (-len(name), name))[:8]]
    seen = set()
    for use in all_uses(structure):
        written = f"{use.receiver}.{use.name}" if use.receiver else use.name
        if written in seen or not (use.name[:1].isupper() and written[:1].isupper()):
            continue
        seen.add(written)
        for prefix in (*prefixes, ""):
            if files := list(lookup.defining("ruby", prefix + written)):
                # A module that many files reopen belongs to the one named after it.
                stem = use.name.lower() + ".rb"
                own = [f for f in files if posixpath.basename(f).replace("_", "") == stem]
                if path not in files and (own or len(files) == 1):
                    dependency = implicit(written, use.line, nearest(own or files, path))
                    dependency.statement.names[written] = prefix + written
                    yield dependency
                break


RUBY = Language(
    name="ruby",
    extensions=("rb", "rake", "gemspec"),
    grammar="tree_sitter_ruby.language",
    queries=("ruby",),
    read_imports=read_imports,
    resolve=resolve,
    mark_exported=mark_exported,
    offers=offers,
    top_level="def|class|module",
    accessors=(".", "&.", "::"),
    method_holders=(*TYPES, "module"),
    shares_names=True,
    implicit_self=True,
    optional_semicolons=True,
    quotes_matter=re.compile(rb"\\|#[{$@]"),
)
