"""Drawing a `Deps` for Mermaid or Graphviz."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ckptfs.semantic.deps import Deps, Named


def draw(deps: Deps, format: str = "mermaid", graph: str = "imports") -> str:
    """Arrows lead from importer to imported, caller to callee, or child to parent."""

    def label(named: Named) -> str:
        return named.name if named.path in ("", deps.path) else f"{named.name} ({named.path})"

    if graph == "imports":
        own, edges = [deps.path or "."], deps.edges
    elif graph == "calls":
        own = []
        edges = [(label(a), label(b)) for chain in deps.call_chains for a, b in pairwise(chain)]
        edges += [
            (symbol.name, label(Named(callee.path, callee.name)))
            for symbol in deps.symbols
            for callee in symbol.calls
        ]
    else:
        own, edges = [], [(label(link.child), label(link.parent)) for link in deps.inheritance]
    edges = list(dict.fromkeys(edges))
    names = dict.fromkeys(name for edge in edges for name in edge) or dict.fromkeys(own)
    return "\n".join((_dot if format == "dot" else _mermaid)(list(names), edges, own))


def _mermaid(names: list[str], edges: list[tuple[str, str]], own: list[str]) -> Iterator[str]:
    ids = {name: f"n{index}" for index, name in enumerate(names)}
    yield "graph LR"
    for name, node in ids.items():
        text = re.sub(r"[^\w ./()@+-]", lambda match: f"#{ord(match[0])};", _printable(name))
        yield f'  {node}["{text}"]'
    yield from (f"  {ids[a]} --> {ids[b]}" for a, b in edges)
    yield from (f"  style {ids[name]} stroke-width:3px" for name in own if name in ids)


def _dot(names: list[str], edges: list[tuple[str, str]], own: list[str]) -> Iterator[str]:
    ids = {name: '"' + re.sub(r'["\\]', r"\\\g<0>", _printable(name)) + '"' for name in names}
    yield from ("digraph deps {", "  rankdir=LR;", "  node [shape=box];")
    for name, node in ids.items():
        yield f"  {node} [style=bold];" if name in own else f"  {node};"
    yield from (f"  {ids[a]} -> {ids[b]};" for a, b in edges)
    yield "}"


def _printable(name: str) -> str:
    return name if name.isprintable() else ascii(name)[1:-1]
