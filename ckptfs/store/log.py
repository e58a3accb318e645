"""Queries behind `log` and `show`."""

import stat
from collections.abc import Iterator

from ckptfs.model import Checkpoint, Point
from ckptfs.store.store import Store
from ckptfs.store.tree import NEVER

_PAGE = 200


def spans(store: Store, line: int, before: int | None = None) -> Iterator[tuple[Checkpoint, int]]:
    """Checkpoints with an id below `before`, newest first, each with the change it follows."""
    page = store.checkpoints.older_than(NEVER if before is None else before, _PAGE, line)
    while page:
        older = store.checkpoints.older_than(page[-1].id, _PAGE, line)
        starts = [checkpoint.change for checkpoint in (*page[1:], *older[:1])]
        yield from zip(page, [*starts, 0], strict=False)
        page = older


def totals(store: Store, point: Point) -> tuple[int, int]:
    """How many files and links are kept at a point, and their bytes."""
    files, size = store.db.execute(
        "SELECT count(*), coalesce(sum(size * (mode & :type = :file)), 0)"
        " FROM states s JOIN entries e USING (node)"
        " WHERE s.line = :line AND s.born <= :v AND s.died > :v AND content IS NOT NULL"
        " AND e.born <= :v AND e.died > :v",
        {"line": point.line, "v": point.change, "type": 0o170000, "file": stat.S_IFREG},
    ).fetchone()
    return files, size
