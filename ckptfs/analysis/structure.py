"""What depends on what, and what matters for a question."""

import os
from collections.abc import Sequence

from ckptfs.analysis.analyser import analyser_for
from ckptfs.analysis.context_session import ContextSession
from ckptfs.daemon import writer
from ckptfs.errors import NotFound
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.resolving import entry_in, tree_at
from ckptfs.semantic.context.results import Context
from ckptfs.semantic.deps import Deps, describe


def deps(workspace: OpenWorkspace, path: str, at: str | int | None, *, symbol: str | None) -> Deps:
    inside, tree = workspace.inside(path), tree_at(workspace, at)
    analyser = analyser_for(workspace, [inside])
    with workspace.store.snapshot():
        entry = entry_in(workspace, tree, path, "this time" if at is None else at)
        analyser.analysis.follow(analyser.source())
        with analyser.analysis.project(analyser.source(tree.point)) as project:
            name = os.fsdecode(inside)
            if not entry.is_dir and project.content(name) is None:
                reason = "a link" if entry.is_symlink else entry.not_kept or "ignored by git"
                raise NotFound(
                    f"{path} is not analysed: it is {reason}.",
                    "Give a source file that git does not ignore.",
                )
            return describe(project, name, symbol)


def importers(
    workspace: OpenWorkspace, paths: Sequence[str], at: str | int
) -> list[tuple[str, str]]:
    names, tree = [os.fsdecode(workspace.inside(path)) for path in paths], tree_at(workspace, at)
    analyser = analyser_for(workspace, map(os.fsencode, names))
    with (
        workspace.store.snapshot(),
        analyser.analysis.project(analyser.source(tree.point)) as project,
    ):
        return [(user, name) for name in names for user in project.dependents(name)]


def context(workspace: OpenWorkspace, query: str, budget: int, *, limit: int) -> Context:
    ContextSession.check(query, budget, limit)
    writer.sync(workspace.place)
    return workspace.part(_context_session).answer(
        workspace.store, analyser_for(workspace), query, budget, limit
    )


def _context_session(workspace: OpenWorkspace) -> ContextSession:
    return ContextSession()
