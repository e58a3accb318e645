"""The analysis of one open workspace, with what it remembers between questions."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Self

from ckptfs.analysis.explaining import Explainer
from ckptfs.analysis.store_source import StoreSource, cache_dir
from ckptfs.config import WatchedConfig
from ckptfs.git.checkouts import Checkouts
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.standing import standing
from ckptfs.model import Point
from ckptfs.semantic.analysis import Analysis


class Analyser:
    """For the checkout at `top`."""

    def __init__(self, workspace: OpenWorkspace, top: bytes = b"") -> None:
        self.top = top
        self.analysis = Analysis(cache_dir(workspace.place.store), top)
        self._workspace = workspace
        self._explained: dict[bytes, bytes] = {}
        """The latest explanations, for a page or an agent that comes back to one."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.analysis.close()

    def source(self, point: Point | None = None) -> StoreSource:
        """The files at a point; by default at the newest change that is stored."""
        return StoreSource(self._workspace.store, point, self._workspace.root, self.top)

    def explainer(self) -> Explainer:
        store = self._workspace.store
        layers = WatchedConfig(store.directory).current.layers  # `status` names a mistake in it.
        return Explainer(store, self.analysis, self.source, layers, self._explained)


def analyser_for(workspace: OpenWorkspace, paths: Iterable[bytes] = ()) -> Analyser:
    """That of the one checkout which holds these paths. With none, that of the one stood in."""
    checkouts = Checkouts(workspace.store, workspace.root)
    if not checkouts.are_several:
        return workspace.part(Analyser)
    tops = {path if checkouts.is_top(path) else checkouts.of(path, 0) for path in paths}
    if not tops and (here := standing(workspace)):
        tops = {here.top}
    top = tops.pop() if len(tops) == 1 else b""
    return workspace.part(_maker(top) if top else Analyser)


@cache
def _maker(top: bytes) -> Callable[[OpenWorkspace], Analyser]:
    return partial(Analyser, top=top)
