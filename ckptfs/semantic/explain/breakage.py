"""What a change would leave broken in the files that still use what it takes away."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from ckptfs.semantic.analysis import Analysis
from ckptfs.semantic.explain.edits import Edit
from ckptfs.semantic.explain.links import Links
from ckptfs.semantic.explain.ranking import stranded
from ckptfs.semantic.explain.symbols import compare
from ckptfs.semantic.project import Project
from ckptfs.semantic.source import Source
from ckptfs.semantic.structure import Import
from ckptfs.wording import name_some


def breakage(analysis: Analysis, before: Source, after: Source, edits: Sequence[Edit]) -> list[str]:
    """Phrases such as `cost was renamed to price, but cart.py:4 still uses it`.

    `after` may be a tree that was never stored, since only `before` is ever indexed.
    """
    with ExitStack() as stack:
        old = stack.enter_context(analysis.project(before))
        new = stack.enter_context(analysis.project(after))
        lost = dict(_lost_files(old, new, edits))
        pairs = compare(edits)
        callers = Links(analysis, (before, after), edits, stack).callers(pairs)
    others = [caller for caller in callers if caller.certain and caller.defined_in not in lost]
    return [*lost.values(), *(each.text for each in stranded(others, pairs))]


def _lost_files(old: Project, new: Project, edits: Sequence[Edit]) -> Iterator[tuple[str, str]]:
    """An import of a file breaks when the file goes, whether or not any symbol of it is used."""
    new_paths = {edit.old.path: edit.path for edit in edits}
    for edit in edits:
        gone = edit.old.path
        if edit.change not in ("deleted", "renamed") or new.content(gone):
            continue
        places = [
            f"{path}:{line}"
            for importer in old.dependents(gone)
            if new.content(path := new_paths.get(importer, importer))
            and (line := _broken_import(old, new, (importer, path), gone))
        ]
        if places:
            fate = "deleted" if edit.change == "deleted" else f"renamed to {edit.path}"
            verb = "imports" if len(places) == 1 else "import"
            yield gone, f"{gone} was {fate}, but {name_some(places, 3)} still {verb} it"


def _broken_import(old: Project, new: Project, importer: tuple[str, str], gone: str) -> int | None:
    """The line of a statement that led to the file, and has found nothing in its place."""
    for was in old.dependencies(importer[0]):
        if gone in was.paths and was.statement.form not in ("implicit", "linked"):
            for now in new.dependencies(importer[1]):
                is_same = _is_same(was.statement, now.statement)
                if is_same and not _is_replaced(was.paths, now.paths, gone):
                    return now.statement.line
    return None


def _is_same(was: Import, now: Import) -> bool:
    """Python's `from a import b` is recorded as an import of `a.b` while that is a file."""
    prefix = now.module if now.module.endswith(".") else f"{now.module}."
    modules = {now.module, *(prefix + name for name in now.names.values())}
    return was.module in modules and was.names.keys() <= now.names.keys()


def _is_replaced(before: list[str], after: list[str], gone: str) -> bool:
    """An import of a package, as in Go, or of a module that became a folder, still holds."""
    folder = gone.rpartition("/")[0]
    stem = gone.rpartition(".")[0]
    is_package = len(before) > 1 and all(path.rpartition("/")[0] == folder for path in before)
    if is_package and gone.endswith((".go", ".java", ".cs")):
        return bool(after)
    return any(
        not path.endswith("/__init__.py") or path.startswith(f"{stem}/")
        for path in set(after) - set(before)
    )
