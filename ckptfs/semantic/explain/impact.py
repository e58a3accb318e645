"""What a change does to the architecture, and how much that matters."""

from collections.abc import Iterator, Sequence

from ckptfs.semantic.explain.boundaries import boundary_changes
from ckptfs.semantic.explain.edits import Edit
from ckptfs.semantic.explain.layers import LAYERS
from ckptfs.semantic.explain.links import Links
from ckptfs.semantic.explain.manifests import UnreadableManifest, dependency_changes
from ckptfs.semantic.explain.patterns import pattern_changes
from ckptfs.semantic.explain.results import ExplainedFile, Impact, Intent, Significance
from ckptfs.semantic.explain.symbols import Pair

MANY_DEPENDENTS = 20
SOME_DEPENDENTS = 5
MANY_LINES = 300
_BOUNDARIES = {"api": "the public", "route": "the route", "table": "the table"}


def assess(
    edits: Sequence[Edit],
    files: Sequence[ExplainedFile],
    pairs: Sequence[Pair],
    intent: Intent,
    links: Links,
) -> Impact:
    declared = []
    for edit, file in zip(edits, files, strict=True):
        try:
            declared += dependency_changes(edit) if edit.role == "manifest" else []
        except UnreadableManifest:
            file.note = "not a valid manifest"
    touched = {file.layer for file in files if file.layer and not file.cosmetic}
    impact = Impact(
        significance="low",
        reason="",
        layers=[layer for layer in LAYERS if layer in touched] + sorted(touched - set(LAYERS)),
        patterns=list(pattern_changes(pairs)),
        dependencies=[*declared, *links.packages()],
        imports=list(links.imports()),
        boundaries=boundary_changes(edits, pairs),
        cycles=links.cycles(),
        callers=links.callers(pairs),
        dependents=links.dependents,
        tests=links.tests(),
    )
    impact.significance, impact.reason = next(_grounds(impact, files, intent))
    return impact


def _grounds(
    impact: Impact, files: Sequence[ExplainedFile], intent: Intent
) -> Iterator[tuple[Significance, str]]:
    """Every reason for concern, the gravest first."""
    sure = [caller for caller in impact.callers if caller.certain]
    for caller in sure:
        if caller.reason in ("deleted", "renamed", "moved"):
            yield "critical", f"{caller.uses} was {caller.reason}, but {caller.path} still uses it"
    for boundary in impact.boundaries:
        if (boundary.kind, boundary.change) == ("table", "deleted"):
            yield "critical", f"the table {boundary.name} is dropped"

    for caller in sure:
        if caller.reason == "signature" and not caller.updated:
            yield "high", f"{caller.uses} has a new signature, and {caller.path} was not updated"
    for cycle in impact.cycles:
        yield "high", f"a new import cycle: {' -> '.join(cycle)}"
    for boundary in impact.boundaries:
        is_gone = boundary.change in ("deleted", "renamed")
        if is_gone or (boundary.kind, boundary.change) == ("table", "modified"):
            yield "high", f"{_BOUNDARIES[boundary.kind]} {boundary.name} is {boundary.change}"
    if intent.kind == "security":
        yield "high", "it concerns security"
    users = len({caller.path for caller in impact.callers})
    if users >= MANY_DEPENDENTS:
        yield "high", f"{users} files use what changed"
    if len(impact.layers) >= 3:
        yield "high", f"it spans {len(impact.layers)} layers"

    roles = {file.path: file.role for file in files}
    for dependency in impact.dependencies:
        if dependency.change != "modified" and roles[dependency.path] in ("code", "manifest"):
            yield "medium", f"the dependency {dependency.name} is {dependency.change}"
    for boundary in impact.boundaries:
        if (boundary.kind, boundary.change) != ("api", "added"):
            yield "medium", f"{_BOUNDARIES[boundary.kind]} {boundary.name} is {boundary.change}"
    if len(impact.layers) == 2:
        yield "medium", f"it spans two layers, {' and '.join(impact.layers)}"
    if users >= SOME_DEPENDENTS:
        yield "medium", f"{users} files use what changed"
    for pattern in impact.patterns:
        if pattern.change == "added":
            yield "medium", f"{pattern.symbol} brings in the {pattern.name} pattern"
    code = [file for file in files if file.role == "code" and not file.cosmetic]
    if (lines := sum(file.lines_added + file.lines_deleted for file in code)) >= MANY_LINES:
        yield "medium", f"{lines} lines of code changed"

    if not code:
        yield "low", "no product code changed"
    yield "low", "it only adds to the public API" if impact.boundaries else "a local change"
