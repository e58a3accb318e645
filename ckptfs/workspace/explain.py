"""`explain`, `deps` and `context`."""

from collections.abc import Callable, Sequence
from typing import Unpack

from ckptfs.analysis import explain, structure
from ckptfs.analysis.analyser import analyser_for
from ckptfs.history.resolving import NOW
from ckptfs.history.selection import Selecting, Selection, as_paths
from ckptfs.semantic.context.results import Context
from ckptfs.semantic.deps import Deps
from ckptfs.semantic.explain.results import Explanation
from ckptfs.workspace.base import Base

DEFAULT_BUDGET = 4000


class ExplainMixin(Base):
    def explain(
        self,
        a: str | int | None = None,
        b: str | int | None = None,
        *,
        ref: str | int | None = None,
        paths: Sequence[str] = (),
        **selecting: Unpack[Selecting],
    ) -> Explanation:
        """Explain a checkpoint, the range `a` to `b`, or a selection; by default the latest change.

        A range may also be given as `A..B`; `b` may be `now`. `now` alone is what is unsaved.
        `ref` is another name for `a`.
        """
        asked = Selection(None, paths=as_paths(paths), **selecting)
        return explain.explain(self._open, ref if a is None else a, b, asked, losses=True)

    def deps(self, path: str, at: str | int | None = None, *, symbol: str | None = None) -> Deps:
        """Say what a file or folder imports, what depends on it, and how its symbols are used.

        With `symbol`, the uses, calls and inheritance are those of that symbol and its members.
        """
        return structure.deps(self._open, path, at, symbol=symbol)

    def importers(self, paths: Sequence[str], at: str | int = NOW) -> list[tuple[str, str]]:
        """List (importer, path) pairs: the `dependents` of `deps`, without the cost of the rest."""
        return structure.importers(self._open, paths, at)

    def context(self, query: str, budget: int = DEFAULT_BUDGET, *, limit: int = 10) -> Context:
        """Find up to `limit` files that matter for a question, and quote up to `budget` tokens."""
        return structure.context(self._open, query, budget, limit=limit)

    def on_indexing(self, progress: Callable[[dict[str, int]], None]) -> None:
        """Have `progress` called with counts of files while code is being indexed."""
        analyser_for(self._open).analysis.progress = progress
