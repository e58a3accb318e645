"""Which definition a name means, and who uses a definition.

Names are followed through imports, aliases, re-exports and base classes. Types are not inferred:
a call on a variable is matched by the method's name among nearby files, and marked uncertain.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from ckptfs.semantic.languages import LANGUAGES
from ckptfs.semantic.languages.language import TYPES
from ckptfs.semantic.mentions import SELF, SUPER
from ckptfs.semantic.project import Project
from ckptfs.semantic.structure import Import, Kind, Structure, Symbol, Use

_MAX_HOPS = 8
_MAX_GUESSES = 3


class Reference(Struct, frozen=True):
    path: str
    symbol: str
    """The symbol that uses it; empty at the top of the file."""
    line: int
    how: str
    """`call`, `new`, `inherit`, `type`, `reference` or `import`."""
    certain: bool


class Target(NamedTuple):
    path: str
    name: str
    certain: bool = True


def targets(
    project: Project, path: str, symbol: Symbol | None, use: Use
) -> list[tuple[str, Symbol]]:
    """The definitions that a use, inside `symbol` of `path`, may mean."""
    resolver = Resolver(project)
    found = resolver.targets(path, symbol, use)
    return [(target.path, resolver.symbols(target.path)[target.name]) for target in found]


def users(project: Project, path: str, name: str) -> list[Reference]:
    """Who uses the symbol `name` of `path`, or would if it were still defined there."""
    return Resolver(project, assumed=Target(path, name)).users(path, {name}).get(name, [])


def owned_uses(structure: Structure) -> Iterator[tuple[Symbol | None, Use]]:
    for use in structure.uses:
        yield None, use
    for symbol in structure.symbols:
        for use in symbol.uses:
            yield symbol, use


class Resolver:
    """Remembers what it has looked up; keep it for many questions about one project."""

    def __init__(self, project: Project, assumed: Target | None = None) -> None:
        self._project = project
        self._assumed = assumed
        self._symbols: dict[str, dict[str, Symbol]] = {}
        self._bindings: dict[str, dict[str, list[tuple[list[str], Import]]]] = {}
        self._methods: dict[str, dict[str, list[Target]]] = {}
        self._found: dict[tuple[str, str, bool], list[Target]] = {}

    def symbols(self, path: str) -> dict[str, Symbol]:
        if path not in self._symbols:
            symbols = {symbol.name: symbol for symbol in self._project.structure(path).symbols}
            if self._assumed and self._assumed.path == path:
                name = self._assumed.name
                kind: Kind = "method" if "." in name else "function"
                symbols.setdefault(name, Symbol(name, kind, 0, 0, 0, 0, 0))
            self._symbols[path] = symbols
        return self._symbols[path]

    def targets(self, path: str, symbol: Symbol | None, use: Use) -> list[Target]:
        scope = symbol.name if symbol else ""
        receiver = use.receiver
        if use.how == "inherit":
            scope = scope.rpartition(".")[0]
        if receiver in SELF or receiver in SUPER or receiver == self._go_receiver(symbol):
            holder = self._enclosing_type(path, scope)
            holders = self.bases(holder) if holder and receiver in SUPER else [holder]
            if found := [t for h in holders if h for t in self._member(h, use.name, 0)]:
                return found
        written = f"{receiver}.{use.name}" if receiver else use.name
        if found := self._in_scope(path, scope, written):
            return found
        root = receiver.partition(".")[0]
        # C++ and Go define a type's methods in any file.
        is_own = not receiver or receiver in SELF or receiver == self._go_receiver(symbol)
        owner = (scope.rpartition(".")[0] if is_own else receiver).rpartition(".")[2]
        for files, statement in self._bound(path).get(use.name, ()):
            for file in files if statement.form == "linked" else ():
                if f"{owner}.{use.name}" in self.symbols(file):
                    return [Target(file, f"{owner}.{use.name}")]
        if root and root != "std" and self._project.structure(path).language == "cpp":
            # The receiver may be a namespace, which is no part of a symbol's name.
            found = self._find(path, use.name, 0, inside=True)
            if found and use.name not in self._nearby_methods(path):
                return [target._replace(certain=False) for target in found]
        if not receiver or use.how != "call" or self._is_outside(path, root):
            return []
        guesses = self._nearby_methods(path).get(use.name, [])
        assumed = [guess for guess in guesses if self._assumed and guess[:2] == self._assumed[:2]]
        return guesses if len(guesses) <= _MAX_GUESSES else assumed

    def bases(self, target: Target, hops: int = 0) -> list[Target]:
        symbol = self.symbols(target.path).get(target.name)
        names = symbol.bases if symbol else []
        return [found for name in names for found in self.base(target, name, hops)]

    def base(self, target: Target, name: str, hops: int = 0) -> list[Target]:
        found = self._in_scope(target.path, target.name.rpartition(".")[0], name, hops + 1)
        if target in found:
            # `class Thing(Thing)` means the imported one.
            return self._imported(target.path, name, hops + 1)
        return found

    def users(self, path: str, names: set[str]) -> dict[str, list[Reference]]:
        """Who uses each of these symbols of one file."""
        found: dict[str, list[Reference]] = {}
        for file, spellings in self._possible_users(path, names).items():
            mentions: list[tuple[str, int, str, list[Target]]] = [
                (symbol.name if symbol else "", use.line, use.how, self.targets(file, symbol, use))
                for symbol, use in owned_uses(self._project.structure(file))
                if use.name in spellings
            ]
            for alias in spellings:
                for _, statement in self._bound(file).get(alias, ()):
                    if statement.form not in ("implicit", "linked"):
                        imported = self._imported(file, alias, 0)
                        mentions.append(("", statement.line, "import", imported))
            for owner, line, how, meant in mentions:
                for target in meant:
                    if target.path == path and target.name in names:
                        reference = Reference(file, owner, line, how, target.certain)
                        found.setdefault(target.name, []).append(reference)
        return {
            name: sorted(set(references), key=lambda r: (r.path, r.line, r.how, r.symbol))
            for name, references in found.items()
        }

    def _possible_users(self, path: str, names: set[str]) -> dict[str, set[str]]:
        """The files that can reach these symbols, and what each may call them."""
        project = self._project
        short = {name.rpartition(".")[2] for name in names}
        outer = {name.partition(".")[0] for name in names}
        files = {file: set(short) for file in (path, *project.linked_dependents(path))}
        pending = [(path, short | outer)]
        passed_on = {path}
        while pending:
            provider, known = pending.pop()
            aliases = project.structure(provider).aliases
            known = known | {alias for alias, name in aliases.items() if name in known}
            for file in project.dependents(provider):
                bound = {
                    alias
                    for dependency in project.dependencies(file)
                    if provider in dependency.paths
                    for alias, name in dependency.statement.names.items()
                    if name.rpartition(".")[2] in known
                    or (name == "*" and (alias == "*" or "default" in known))
                }
                files.setdefault(file, set(short)).update(bound - {"*"}, known - outer)
                if bound and file not in passed_on and self._passes_on(file, provider, bound):
                    passed_on.add(file)
                    pending.append((file, known | bound))
        return files

    def _passes_on(self, path: str, provider: str, bound: set[str]) -> bool:
        """Whether importers of `path` can get at what it took from `provider`."""
        structure = self._project.structure(path)
        if structure.language in ("python", "ruby") or path.endswith((".h", ".hpp", ".hh")):
            return True
        forms = [d.statement.form for d in self._project.dependencies(path) if provider in d.paths]
        inherited = (base for symbol in structure.symbols for base in symbol.bases)
        offered = {*structure.exports, *structure.aliases.values(), *inherited}
        return "reexport" in forms or not bound.isdisjoint(offered)

    @staticmethod
    def _go_receiver(symbol: Symbol | None) -> str | None:
        if symbol and symbol.signature.startswith("func ("):
            return symbol.signature[len("func (") :].partition(" ")[0]
        return None

    def _enclosing_type(self, path: str, scope: str) -> Target | None:
        symbols = self.symbols(path)
        while scope:
            inner = symbols.get(scope)
            if inner and inner.kind in TYPES:
                return Target(path, scope)
            scope = scope.rpartition(".")[0]
            if inner and inner.kind == "method":
                return Target(path, scope)
        return None

    def _in_scope(self, path: str, scope: str, written: str, hops: int = 0) -> list[Target]:
        symbols = self.symbols(path)
        language = LANGUAGES.get(self._project.structure(path).language)
        sees_members = language is not None and language.implicit_self
        inner = scope
        while scope:
            holder = symbols.get(scope)
            is_type = holder is None or holder.kind in TYPES
            if is_type and sees_members and "." not in written:
                found = self._member(Target(path, scope), written, hops)
                # A constructor has its class's name, but the name means the class.
                if found and written != scope.rpartition(".")[2]:
                    return found
            elif (
                sees_members or not is_type or scope == inner
            ) and f"{scope}.{written}" in symbols:
                return [Target(path, f"{scope}.{written}")]
            scope = scope.rpartition(".")[0]
        return self._find(path, written, hops, inside=True)

    def _find(self, path: str, name: str, hops: int, inside: bool = False) -> list[Target]:
        """What a dotted name means at the top of a file, or to those who import from it."""
        key = path, name, inside
        if key not in self._found and hops <= _MAX_HOPS:
            self._found[key] = []  # Ends import cycles.
            structure = self._project.structure(path)
            root, dot, rest = name.partition(".")
            if not inside:
                root = structure.aliases.get(root, root)
            name = root + dot + rest
            symbols = self.symbols(path)
            if name in symbols:
                found = [Target(path, name)]
            elif root in symbols:
                found = self._member(Target(path, root), rest, hops + 1)
            elif inside or structure.language not in ("go", "java", "csharp", "php"):
                found = self._imported(path, name, hops + 1)
            else:
                found = []
            self._found[key] = found
        return self._found.get(key, [])

    def _imported(self, path: str, name: str, hops: int) -> list[Target]:
        bound = self._bound(path)
        parts = name.split(".")
        for length in (*range(len(parts), 0, -1), 0):
            alias = ".".join(parts[:length]) or "*"
            for files, statement in bound.get(alias, ()):
                original = statement.names[alias]
                there = ".".join([original, *parts[length:]]).removeprefix("*").lstrip(".")
                found = [t for file in files for t in self._find(file, there or "default", hops)]
                if not found and original == "default" and parts[length:]:
                    # The default of a CommonJS module is all that it exports.
                    found = self._find(files[0], ".".join(parts[length:]), hops) if files else []
                if found:
                    return found
        return []

    def _member(self, holder: Target, name: str, hops: int) -> list[Target]:
        qualified = f"{holder.name}.{name}"
        if qualified in self.symbols(holder.path):
            return [Target(holder.path, qualified)]
        for base in self.bases(holder, hops) if hops <= _MAX_HOPS else ():
            if found := self._member(base, name, hops + 2):
                return found
        return []

    def _bound(self, path: str) -> dict[str, list[tuple[list[str], Import]]]:
        if path not in self._bindings:
            bound = self._bindings[path] = {}
            for dependency in self._project.dependencies(path):
                for alias in dependency.statement.names:
                    bound.setdefault(alias, []).append((dependency.paths, dependency.statement))
        return self._bindings[path]

    def _is_outside(self, path: str, name: str) -> bool:
        return any(not files for files, _ in self._bound(path).get(name, ()))

    def _nearby_methods(self, path: str) -> dict[str, list[Target]]:
        """The methods of this file, of those it depends on, and of the classes it imports."""
        if path not in self._methods:
            files = {path}.union(*(d.paths for d in self._project.dependencies(path)))
            for alias in self._bound(path).keys() - {"*"}:
                for target in self._imported(path, alias, 0):
                    files.update(found.path for found in (target, *self.bases(target)))
            methods = self._methods[path] = {}
            for file in sorted(files):
                for symbol in self.symbols(file).values():
                    if symbol.kind == "method" and not symbol.local:
                        guess = Target(file, symbol.name, certain=False)
                        methods.setdefault(symbol.short_name, []).append(guess)
        return self._methods[path]
