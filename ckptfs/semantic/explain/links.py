"""A change's place in the import graph: edges, cycles, callers, dependents and tests."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Literal

from ckptfs.semantic.analysis import Analysis
from ckptfs.semantic.explain.edits import Edit
from ckptfs.semantic.explain.results import Caller, DependencyChange, ImportChange
from ckptfs.semantic.explain.roles import role_of
from ckptfs.semantic.explain.standard import is_standard
from ckptfs.semantic.explain.symbols import Definition, Pair, is_inline_test
from ckptfs.semantic.graph import reachable
from ckptfs.semantic.project import Project
from ckptfs.semantic.references import Reference, Resolver, owned_uses
from ckptfs.semantic.source import Source
from ckptfs.semantic.structure import Dependency, Structure, Symbol, Use

MAX_REACHED = 200
"""How many importing files, nearest first, are searched for tests."""
MAX_CYCLES = 10
_NO_CYCLE = ("type", "dynamic", "mod", "implicit", "linked")
"""Forms of import that do not make one file load before another."""
_NO_INDEX = (
    "Imports, callers and tests were not looked for, so the impact may be greater: this large"
    " workspace has no index yet. `ckptfs deps .` builds it."
)

Reason = Literal["deleted", "renamed", "moved", "signature", "behaviour"]


class Links:
    """Each side's index is opened only if a question needs it; `stack` closes them."""

    def __init__(
        self,
        analysis: Analysis,
        sources: tuple[Source, Source],
        edits: Sequence[Edit],
        stack: ExitStack,
    ) -> None:
        self._analysis = analysis
        self._sources = sources
        self._stack = stack
        self._edits = {edit.path: edit for edit in edits}
        self._new_paths = {edit.old.path: edit.path for edit in edits}
        self._changed = [e for e in edits if e.has_symbols and not e.cosmetic]
        self._dependents: dict[str, list[str]] = {}
        self._loaded: dict[str, set[str]] = {}
        self.notes: list[str] = []
        if self._changed and not all(map(analysis.is_ready_for, sources)):
            self._changed = []
            self.notes.append(_NO_INDEX)

    @cached_property
    def _before(self) -> Project:
        return self._stack.enter_context(self._analysis.project(self._sources[0]))

    @cached_property
    def _after(self) -> Project:
        return self._stack.enter_context(self._analysis.project(self._sources[1]))

    @cached_property
    def _reimported(self) -> list[tuple[str, list[Dependency], list[Dependency]]]:
        """Return each file whose import statements changed, with its dependencies on both sides."""
        found = []
        for edit in self._changed:
            old, new = _statements(edit.old.structure), _statements(edit.new.structure)
            if old != new:
                after = self._after.dependencies(edit.path) if new else []
                before = self._before.dependencies(edit.old.path) if old else []
                found.append((edit.path, before, after))
        return found

    def packages(self) -> Iterator[DependencyChange]:
        for path, before, after in self._reimported:
            old, new = ({d.package for d in side if d.package} for side in (before, after))
            edit = self._edits[path]
            language = edit.new.structure.language or edit.old.structure.language
            for name in sorted(name for name in old ^ new if not is_standard(language, name)):
                change = "added" if name in new else "deleted"
                yield DependencyChange(name=name, change=change, path=path, source="import")

    def imports(self) -> Iterator[ImportChange]:
        for path, before, after in self._reimported:
            old = {self._new_paths.get(p, p) for d in before if _is_written(d) for p in d.paths}
            new = {p for d in after if _is_written(d) for p in d.paths}
            for target in sorted((old ^ new) - {path}):
                change = "added" if target in new else "deleted"
                yield ImportChange(path=path, target=target, change=change)

    def cycles(self) -> list[list[str]]:
        found: dict[frozenset[str], list[str]] = {}
        for path, before, after in self._reimported:
            old = {self._new_paths.get(target, target) for target in _loading(before)}
            for target in sorted(_loading(after) - old - {path}):
                if len(found) < MAX_CYCLES and (way := self._way(target, path)):
                    found.setdefault(frozenset(way), [path, *way])
        return list(found.values())

    def _loads(self, path: str) -> set[str]:
        if path not in self._loaded:
            self._loaded[path] = _loading(self._after.dependencies(path))
        return self._loaded[path]

    def _importers(self, path: str) -> list[str]:
        if path not in self._dependents:
            self._dependents[path] = self._after.dependents(path)
        return self._dependents[path]

    def _way(self, start: str, goal: str) -> list[str] | None:
        """A chain of imports. Searching from both ends stops as soon as either runs out."""
        ahead, behind = {start: [start]}, {goal: [goal]}
        fronts = [start], [goal]
        while all(fronts):
            if len(ahead) <= len(behind):
                path = fronts[0].pop(0)
                met = sorted(self._loads(path) - ahead.keys())
                ahead.update((other, [*ahead[path], other]) for other in met)
                fronts[0].extend(met)
            else:
                path = fronts[1].pop(0)
                met = [
                    p for p in self._importers(path) if p not in behind and path in self._loads(p)
                ]
                behind.update((other, [other, *behind[path]]) for other in met)
                fronts[1].extend(met)
            for other in met:
                if other in ahead and other in behind:
                    return ahead[other] + behind[other][1:]
        return None

    @cached_property
    def dependents(self) -> list[str]:
        found = set()
        for edit in self._changed:
            if edit.change in ("deleted", "renamed"):
                found.update(self._before.dependents(edit.old.path))
            if edit.change != "deleted":
                found.update(self._importers(edit.path))
        return sorted(found - self._edits.keys() - self._new_paths.keys())

    def tests(self) -> list[str]:
        present = [edit for edit in self._changed if edit.change != "deleted"]
        starts = [edit.path for edit in present] + self.dependents
        further = reachable(self._importers, starts[:MAX_REACHED], MAX_REACHED)
        if max(len(further), len(starts)) >= MAX_REACHED:
            self.notes.append(f"Tests were sought among the nearest {MAX_REACHED} importers only.")
        inline = [e.path for e in present if any(map(is_inline_test, e.new.structure.symbols))]
        found = [path for path in (*starts, *further) if role_of(path) == "test"]
        return list(dict.fromkeys(inline + found))

    def callers(self, pairs: Sequence[Pair]) -> list[Caller]:
        if not self._changed:
            return []
        staying: dict[str, dict[str, Pair]] = defaultdict(dict)
        leaving: dict[str, dict[str, Pair]] = defaultdict(dict)
        for pair in pairs:
            if pair.old and not pair.old.is_test:
                if pair.change != "modified":
                    leaving[pair.old.side.path][pair.old.symbol.name] = pair
                if pair.new and (pair.old.body != pair.new.body):
                    staying[pair.new.side.path][pair.new.symbol.name] = pair
        edited = {(pair.new.side.path, pair.new.symbol.name) for pair in pairs if pair.new}
        found: dict[tuple[str, str, str], Caller] = {}
        for pair, reference, reason in (*self._left_behind(leaving), *self._affected(staying)):
            subject = pair.latest if reason in ("signature", "behaviour") else pair.old
            assert subject
            place = reference.path, reference.symbol
            caller = Caller(
                path=reference.path,
                symbol=reference.symbol,
                line=reference.line,
                uses=subject.symbol.name,
                reason=reason,
                certain=reference.certain,
                updated=place in edited,
                defined_in=subject.side.path,
            )
            found.setdefault((*place, caller.uses), caller)
        return list(found.values())

    def _affected(
        self, changed: dict[str, dict[str, Pair]]
    ) -> Iterator[tuple[Pair, Reference, Reason]]:
        for path, pairs in changed.items():
            for name, references in self._resolver.users(path, set(pairs)).items():
                pair = pairs[name]
                is_called_anew = pair.signature_changed and pair.latest.family == "function"
                reason: Reason = "signature" if is_called_anew else "behaviour"
                for reference in references:
                    is_itself = reference.path == path and reference.symbol == name
                    if reference.how != "import" and not is_itself:
                        yield pair, reference, reason

    def _left_behind(
        self, changed: dict[str, dict[str, Pair]]
    ) -> Iterator[tuple[Pair, Reference, Reason]]:
        """Former users that still name a symbol where it no longer is."""
        for path, pairs in changed.items():
            # A name that its file now imports is still there for those who ask.
            passed_on = {name for i in self._after.structure(path).imports for name in i.names}
            names = {name for name in pairs if name.partition(".")[0] not in passed_on}
            for name, references in self._formerly.users(path, names).items():
                pair = pairs[name]
                assert pair.old
                reason: Reason = "deleted"
                if pair.new:
                    reason = "moved" if pair.change == "moved" else "renamed"
                for reference in references:
                    if still := self._still_there(reference, pair.old):
                        yield pair, still, reason

    @cached_property
    def _formerly(self) -> Resolver:
        return Resolver(self._before)

    @cached_property
    def _resolver(self) -> Resolver:
        return Resolver(self._after)

    def _still_there(self, former: Reference, old: Definition) -> Reference | None:
        """The same use after the change, unless it now leads to a definition."""
        path = self._new_paths.get(former.path, former.path)
        earlier, structure = self._before.structure(former.path), self._after.structure(path)
        short = old.symbol.short_name
        inside = [d.statement for d in self._before.dependencies(former.path) if d.paths]
        names = {short, *(a for i in inside for a, name in i.names.items() if name == short)}
        uses: list[tuple[Symbol | None, Use]]
        if former.how == "import":
            written = {(i.module, a) for i in inside if i.line == former.line for a in i.names}
            uses = [
                (None, Use(alias, "", statement.line, "reference"))
                for statement in structure.imports
                for alias in names.intersection(statement.names)
                if (statement.module, alias) in written
            ]
        else:
            written = {
                (use.receiver, use.name)
                for owner, use in owned_uses(earlier)
                if use.line == former.line
                and use.name in names
                and any(
                    t.path == old.side.path for t in self._formerly.targets(former.path, owner, use)
                )
            }
            uses = [
                (owner, use)
                for owner, use in owned_uses(structure)
                if (use.receiver, use.name) in written
                and (owner.name if owner else "") == former.symbol
            ]
        for owner, use in uses:
            if not (self._resolver.targets(path, owner, use) or self._is_outside(path, use)):
                return Reference(path, former.symbol, use.line, former.how, former.certain)
        return None

    def _is_outside(self, path: str, use: Use) -> bool:
        """Whether the name now comes from a package."""
        root = use.receiver.partition(".")[0] or use.name
        kept = _statements(self._edits[path].old.structure) if path in self._edits else None
        return kept is not None and any(
            root in d.statement.names and not d.paths and _statement(d) not in kept
            for d in self._after.dependencies(path)
        )


def _statements(structure: Structure) -> set[tuple[str, ...]]:
    return {(i.module, i.form, name) for i in structure.imports for name in i.names or [""]}


def _statement(dependency: Dependency) -> tuple[str, ...]:
    statement = dependency.statement
    return statement.module, statement.form, next(iter(statement.names), "")


def _is_written(dependency: Dependency) -> bool:
    return dependency.statement.form not in ("implicit", "linked")


def _loading(dependencies: list[Dependency]) -> set[str]:
    return {path for d in dependencies if d.statement.form not in _NO_CYCLE for path in d.paths}
