"""What `deps` says of a file or folder. docs/structure.md gives the formulas."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import pairwise, starmap

from msgspec import Struct

from ckptfs.errors import BadInput, NotFound
from ckptfs.semantic import graph
from ckptfs.semantic.languages import language_of
from ckptfs.semantic.languages.language import TYPES
from ckptfs.semantic.project import Project
from ckptfs.semantic.references import Reference, Resolver, Target, owned_uses
from ckptfs.semantic.structure import Symbol

MAX_CHAINS = 50
MAX_CHAIN_LENGTH = 6
MAX_RELATIVES = 200
_CALLS = ("call", "new")


class Named(Struct, frozen=True):
    path: str
    """The path is empty for a base class that is not in the workspace."""
    name: str


class Callee(Struct, frozen=True):
    path: str
    name: str
    line: int
    """This is the line of the call."""
    certain: bool


class ChainLink(Named, frozen=True):
    certain: bool = True
    """This says whether the call from the link before is sure to lead here."""


class SymbolUses(Struct):
    name: str
    kind: str
    line: int
    signature: str
    exported: bool
    calls: list[Callee]
    used_by: list[Reference]


class Inheritance(Struct, frozen=True):
    child: Named
    parent: Named


class Coupling(Struct):
    path: str
    symbols: list[str]
    """These symbols of the dependency are used."""
    uses: int
    strength: float


class Deps(Struct, kw_only=True):
    path: str
    language: str = ""
    note: str = ""
    imports: list[str]
    transitive: list[str]
    """All that it imports, directly or not, nearest first."""
    dependents: list[str]
    transitive_dependents: list[str]
    edges: list[tuple[str, str]]
    """Importer and imported, among the files above."""
    packages: list[str]
    unresolved: list[str]
    cycle: list[str] = []
    """The shortest chain of imports that leads back to the file."""
    instability: float | None
    cohesion: float | None = None
    coupling: list[Coupling] = []
    symbols: list[SymbolUses] = []
    call_chains: list[list[ChainLink]] = []
    inheritance: list[Inheritance] = []


def describe(project: Project, path: str, symbol: str | None = None) -> Deps:
    """`path` is a file of the project, or else a folder."""
    is_file = project.content(path) is not None
    prefix = f"{path}/" if path else ""
    files = [path] if is_file else [file for file in project.paths() if file.startswith(prefix)]
    below, above = (graph.reachable(step, files) for step in (project.imports, project.dependents))
    imports, dependents = (
        sorted(f for f, far in side.items() if far == 1) for side in (below, above)
    )
    edges = {(file, other) for file in (*files, *below) for other in project.imports(file)}
    edges.update((other, file) for file in (*files, *above) for other in project.dependents(file))
    outside = [d for file in files for d in project.dependencies(file) if not d.paths]
    deps = Deps(
        path=path,
        imports=imports,
        transitive=list(below),
        dependents=dependents,
        transitive_dependents=list(above),
        edges=sorted(edges),
        packages=sorted({d.package for d in outside if d.package}),
        unresolved=sorted({d.statement.module for d in outside if not d.package}),
        instability=_share(len(imports), len(imports) + len(dependents)),
    )
    if is_file:
        _FileReport(project, deps).fill(symbol)
    elif symbol is not None:
        raise BadInput("A symbol belongs to a file, not a folder.", "Give the file as PATH.")
    else:
        sources = set(filter(language_of, files))
        inner = [(a, b) for a, b in edges if a in sources and b in sources]
        deps.cohesion = _cohesion(sources, inner)
    return deps


def _share(part: int, whole: int) -> float | None:
    return round(part / whole, 3) if whole else None


def _cohesion(members: set[str], links: Iterable[tuple[str, str]]) -> float | None:
    """The share of pairs of members that a chain of links joins."""
    neighbours = defaultdict(list)
    for a, b in links:
        neighbours[a].append(b)
        neighbours[b].append(a)
    joined, remaining = 0, set(members)
    while remaining:
        group = {start := remaining.pop(), *graph.reachable(neighbours.__getitem__, [start])}
        remaining -= group
        size = len(group & members)
        joined += size * (size - 1)
    return 1.0 if len(members) == 1 else _share(joined, len(members) * (len(members) - 1))


class _FileReport:
    def __init__(self, project: Project, deps: Deps) -> None:
        self.project = project
        self.deps = deps
        self.path = deps.path
        self.structure = project.structure(deps.path)
        self.resolver = Resolver(project)
        self._callees: dict[Named, list[Callee]] = {}
        self._references: dict[Named, list[Reference]] = {}
        self._ways: dict[str, list[str]] = {}

    def fill(self, wanted: str | None) -> None:
        deps, path = self.deps, self.path
        deps.language = self.structure.language
        deps.note = self.structure.note if deps.language else "not in a supported language"
        if path in {other for _, other in deps.edges}:
            back = graph.shortest_path(self._imports_from_start, "", path)
            deps.cycle = [path, *back[1:]] if back else []
        self._measure()
        symbols = self._chosen(wanted)
        users = self.resolver.users(path, {symbol.name for symbol in symbols})
        deps.symbols = [
            SymbolUses(
                s.name,
                s.kind,
                s.line,
                s.signature,
                s.exported,
                self._calls(Named(path, s.name)),
                users.get(s.name, []),
            )
            for s in symbols
        ]
        self._references = {Named(path, symbol.name): symbol.used_by for symbol in deps.symbols}
        deps.call_chains = self._chains(wanted is not None)
        deps.inheritance = self._inheritance(symbols)

    def _imports_from_start(self, file: str) -> list[str]:
        return self.project.imports(file or self.path)

    def _chosen(self, wanted: str | None) -> list[Symbol]:
        symbols = self.resolver.symbols(self.path)
        if wanted is None:
            return [symbol for symbol in symbols.values() if not symbol.local]
        wanted = wanted.replace("::", ".")
        names = [wanted] if wanted in symbols else [n for n in symbols if n.endswith(f".{wanted}")]
        if not names:
            near = difflib.get_close_matches(wanted, symbols)
            hint = f"Did you mean {', '.join(near)}?" if near else "`deps PATH` lists its symbols."
            raise NotFound(f"{self.path} defines no {wanted}.", hint)
        members = tuple(f"{name}." for name in names)
        return [
            symbol
            for name, symbol in symbols.items()
            if name in names or (name.startswith(members) and not symbol.local)
        ]

    def _measure(self) -> None:
        """Coupling and cohesion, both over the symbols that are not local."""
        symbols = self.structure.symbols
        units = {symbol.name for symbol in symbols if not symbol.local}
        used: dict[str, Counter[str]] = defaultdict(Counter)
        using: dict[str, set[str]] = defaultdict(set)
        links = [(s.name, s.name.rpartition(".")[0]) for s in symbols if "." in s.name]
        for symbol, use in owned_uses(self.structure):
            while symbol and symbol.local and symbol.parent >= 0:
                symbol = symbols[symbol.parent]
            owner = symbol.name if symbol else ""
            for target in self.resolver.targets(self.path, symbol, use):
                if target.path != self.path:
                    for file in self._through(target.path):
                        used[file][target.name] += 1
                        using[file].add(owner)
                elif owner:
                    links.append((owner, target.name))
        everything = units.union(*using.values())
        self.deps.cohesion = _cohesion(units, links)
        self.deps.coupling = [
            Coupling(
                file,
                sorted(used[file]),
                used[file].total(),
                _share(len(using[file]), len(everything)) or 0.0,
            )
            for file in self.deps.imports
        ]
        self.deps.coupling.sort(key=lambda coupling: (-coupling.strength, -coupling.uses))

    def _through(self, file: str) -> list[str]:
        """The direct import by which a file is reached."""
        if file in self.deps.imports:
            return [file]
        if file not in self._ways:
            self._ways[file] = (graph.shortest_path(self._imports_from_start, "", file) or [])[1:2]
        return self._ways[file]

    def _calls(self, caller: Named) -> list[Callee]:
        if caller not in self._callees:
            inside = f"{caller.name}."
            found: dict[Target, Callee] = {}
            for symbol in self.project.structure(caller.path).symbols:
                if symbol.name == caller.name or (symbol.local and symbol.name.startswith(inside)):
                    for use in symbol.calls:
                        for target in self.resolver.targets(caller.path, symbol, use):
                            if not self.resolver.symbols(target.path)[target.name].local:
                                callee = Callee(target.path, target.name, use.line, target.certain)
                                found.setdefault(target, callee)
            self._callees[caller] = list(found.values())
        return self._callees[caller]

    def _chains(self, with_callers: bool) -> list[list[ChainLink]]:
        """Each callee is followed once, so the chains cover the call tree without repeating it."""
        starts = [Named(self.path, symbol.name) for symbol in self.deps.symbols]
        called = {
            Named(c.path, c.name) for s in self.deps.symbols for c in s.calls if c.name != s.name
        }
        starts.sort(key=called.__contains__)
        chains = _walk(starts, lambda caller: [Named(c.path, c.name) for c in self._calls(caller)])
        if with_callers:
            chains = [chain[::-1] for chain in _walk(starts, self._callers)] + chains
        return [
            [ChainLink(chain[0].path, chain[0].name), *starmap(self._step, pairwise(chain))]
            for chain in dict.fromkeys(map(tuple, chains))
        ]

    def _step(self, caller: Named, callee: Named) -> ChainLink:
        calls = (c for c in self._calls(caller) if (c.path, c.name) == (callee.path, callee.name))
        return ChainLink(callee.path, callee.name, any(call.certain for call in calls))

    def _callers(self, callee: Named) -> list[Named]:
        found = (Named(r.path, r.symbol) for r in self._users(callee) if r.how in _CALLS)
        return [caller for caller in dict.fromkeys(found) if caller.name]

    def _users(self, named: Named) -> list[Reference]:
        if named not in self._references:
            found = self.resolver.users(named.path, {named.name})
            self._references[named] = found.get(named.name, [])
        return self._references[named]

    def _inheritance(self, symbols: list[Symbol]) -> list[Inheritance]:
        types = [Named(self.path, s.name) for s in symbols if s.kind in (*TYPES, "module")]
        found: dict[Inheritance, None] = {}
        for upwards in (True, False):
            pending, seen = list(types), set(types)
            for named in pending:
                for other in self._parents(named) if upwards else self._children(named):
                    found[Inheritance(named, other) if upwards else Inheritance(other, named)] = (
                        None
                    )
                    if other.path and other not in seen and len(seen) < len(types) + MAX_RELATIVES:
                        seen.add(other)
                        pending.append(other)
        return list(found)

    def _parents(self, child: Named) -> list[Named]:
        parents = []
        for base in self.resolver.symbols(child.path)[child.name].bases:
            found = self.resolver.base(Target(child.path, child.name), base)
            parents += [Named(target.path, target.name) for target in found] or [Named("", base)]
        return parents

    def _children(self, parent: Named) -> list[Named]:
        files = {reference.path for reference in self._users(parent)}
        return [
            Named(file, symbol.name)
            for file in sorted(files)
            for symbol in self.resolver.symbols(file).values()
            if symbol.bases and parent in self._parents(Named(file, symbol.name))
        ]


def _walk(starts: list[Named], step: Callable[[Named], list[Named]]) -> list[list[Named]]:
    chains: list[list[Named]] = []
    followed: set[Named] = set()
    pending = [[start] for start in reversed(starts)]
    while pending and len(chains) < MAX_CHAINS:
        chain = pending.pop()
        onward = []
        if chain[-1] not in followed and len(chain) < MAX_CHAIN_LENGTH:
            followed.add(chain[-1])
            onward = [named for named in step(chain[-1]) if named not in chain]
        pending += ([*chain, named] for named in reversed(onward))
        if not onward and len(chain) > 1:
            chains.append(chain)
    return chains
