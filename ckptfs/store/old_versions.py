"""Every stored version as retention sees it: where it was, and what kind of file that is."""

import os
import re
import stat
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from ckptfs.config import MIB
from ckptfs.model import FIRST_COPY, LOCAL, PathClass, Point
from ckptfs.store.steps import batches
from ckptfs.store.store import Store
from ckptfs.store.tree import NEVER

LARGE_FILE = MIB
OUTPUT_FOLDER = re.compile(
    rb"(?:^|/)(?:dist|_?build|out|target|obj|coverage|htmlcov|logs?|_site|\.[^/]*cache)/"
)
_OUTPUT_SUFFIX = re.compile(rb"\.(?:o|a|d|so|obj|class|py[co]|map|tsbuildinfo|pid)$")
_LOG = re.compile(rb"\.log(?:\.[\d-]+)?(?:\.gz)?$")
_IN_GIT = re.compile(rb"(?:^|/)\.git/")

_WITH_CHANGES = f"""(
    SELECT s.node, s.born, s.died, s.line, s.mode, s.size, s.content,
        first.run = last.run AND last.node = s.node AND last.kind != 'deleted' AS is_passing,
        iif(last.is_dir, NULL, last.path) AS path, last.path_class AS last_class,
        first.path_class AS first_class
    FROM states s
    LEFT JOIN changes last ON s.died < {NEVER} AND last.line = s.line AND last.id = s.died
    LEFT JOIN changes first ON s.born > {FIRST_COPY} AND first.line = s.line AND first.id = s.born
)"""
_COLUMNS = "died, line, mode, size, content, is_passing, path, last_class, first_class"


class Version(Struct, gc=False):
    """One row of `states`. Only the replaced versions of local files have a path."""

    node: int
    born: int
    died: int
    line: int
    size: int
    content: bytes | None
    path: bytes = b""
    path_class: str = PathClass.NORMAL
    is_passing: bool = False
    """The command that wrote it also wrote the next version, as happens to a log."""

    @property
    def is_large(self) -> bool:
        return self.size >= LARGE_FILE

    @property
    def is_log(self) -> bool:
        return _LOG.search(self.path) is not None

    @property
    def family(self) -> bytes:
        """The git-ignored files of one type below one top folder are taken for one build's."""
        if self.path_class == PathClass.QUIET:
            top, suffix = self.path.partition(b"/")[0], os.path.splitext(self.path)[1]
            if top != self.path and suffix:
                return b"%b/*%b" % (top, suffix)
        return self.path

    @property
    def is_output(self) -> bool:
        """Whether git ignores it, and its name says that a build or a program writes it."""
        return self.path_class in (PathClass.QUIET, PathClass.SKIPPED) and bool(
            OUTPUT_FOLDER.search(self.path) or _OUTPUT_SUFFIX.search(self.path) or self.is_log
        )


def every_version(store: Store) -> Iterator[list[Version]]:
    """In batches, ordered by node and then by age."""
    for rows in batches(store, _WITH_CHANGES, "node, born", _COLUMNS):
        yield [_version(store, row) for row in rows]


def _version(store: Store, row: tuple[Any, ...]) -> Version:
    node, born, died, line, mode, size, content, is_passing, path, last_class, first_class = row
    if died == NEVER or line != LOCAL or stat.S_ISDIR(mode):
        return Version(node, born, died, line, size, content)
    if path is None:
        path = _last_path(store, node, died)
    if last_class is None:
        # Thinning has taken the record of its class. In doubt, a file is somebody's work.
        last_class = PathClass.REPOSITORY if _IN_GIT.search(path) else PathClass.NORMAL
    elif last_class == PathClass.QUIET and _was_somebodys_work(store, node, first_class):
        last_class = PathClass.NORMAL
    return Version(node, born, died, line, size, content, path, last_class, bool(is_passing))


def _last_path(store: Store, node: int, died: int) -> bytes:
    query = "SELECT after, before FROM thinned WHERE line = ? AND after < ? ORDER BY after DESC"
    after, before = store.db.execute(f"{query} LIMIT 1", (LOCAL, died)).fetchone() or (0, 0)
    last_readable = after if died <= before else died - 1
    return min(store.tree(Point(LOCAL, last_readable)).paths(node), default=b"")


def _was_somebodys_work(store: Store, node: int, first_class: str | None) -> bool:
    """A file may only have been moved to an ignored name, as an editor does with its backup."""
    if first_class is not None:
        return first_class == PathClass.NORMAL
    query = "SELECT count(*) > 1 FROM entries WHERE node = ?"
    return bool(store.db.execute(query, (node,)).fetchone()[0])
