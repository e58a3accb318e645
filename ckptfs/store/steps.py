"""Long work on a store, cut into steps so that recording goes on between them."""

import time
from collections.abc import Generator, Iterator
from typing import Any, TypeVar

from ckptfs.store.store import Store

Result = TypeVar("Result")
Steps = Generator[None, None, Result]

STEP_SECONDS = 0.04
BATCH_ROWS = 1000


def paced(store: Store, steps: Steps[Result]) -> Steps[Result]:
    """Join tiny steps into ones that are worth a commit."""
    try:
        while True:
            store.begin()
            deadline = time.monotonic() + STEP_SECONDS
            next(steps)
            while time.monotonic() < deadline:
                next(steps)
            yield
    except StopIteration as stop:
        result: Result = stop.value
        return result
    finally:
        steps.close()


def finish(steps: Steps[Result]) -> Result:
    """Run work that only reads, without a pause."""
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        result: Result = stop.value
        return result


def batches(store: Store, table: str, key: str, columns: str = "") -> Iterator[list[Any]]:
    """A table's rows by primary key, which leads each row. No cursor stays open in between."""
    width = key.count(",") + 1
    select = f"SELECT {key}{columns and ', '}{columns} FROM {table}"
    order = f"ORDER BY {key} LIMIT {BATCH_ROWS}"
    rows = store.db.execute(f"{select} {order}").fetchall()
    while rows:
        yield rows
        after = f"WHERE ({key}) > ({', '.join('?' * width)})"
        rows = store.db.execute(f"{select} {after} {order}", rows[-1][:width]).fetchall()
