"""Dropping checkpoints, and the rows that only the moments between the others need."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ckptfs.model import FIRST_COPY, LOCAL, Checkpoint, Point
from ckptfs.store import mid_writes, moves_in
from ckptfs.store.steps import BATCH_ROWS, Steps, batches
from ckptfs.store.store import Store
from ckptfs.store.versions import readable_around

_SUMMARY_COMMANDS = 3
_SUMMARY_LENGTH = 200
_HOLDS_ONLY_IN_THINNED = """died <= (
    SELECT before FROM thinned t WHERE t.line = {table}.line AND t.after < born
    ORDER BY t.after DESC LIMIT 1)"""


class Life(NamedTuple):
    """A version held at each change from `born` until just before `died`."""

    born: int
    died: int


def drop_checkpoint(store: Store, checkpoint: Checkpoint) -> None:
    """The next checkpoint inherits its changes, and so its actors."""
    query = "SELECT min(id) FROM checkpoints WHERE line = ? AND id > ?"
    following = store.db.execute(query, (checkpoint.line, checkpoint.id)).fetchone()[0]
    heir = store.checkpoints.get(following, checkpoint.line)
    if heir and not set(checkpoint.actors) <= set(heir.actors):
        heir.actors = list(dict.fromkeys(heir.actors + checkpoint.actors))
        store.checkpoints.update(heir)
    store.checkpoints.delete(checkpoint)


def moments_to_keep(
    store: Store, checkpoints: list[int], lives: Sequence[Life], horizon: int
) -> list[int]:
    """The fewest changes that have to stay readable, beside the checkpoints', to hold each life."""
    moments: list[int] = []
    for born, died in sorted(lives, key=lambda life: life.died):
        index = bisect_left(checkpoints, born)
        is_in_checkpoint = index < len(checkpoints) and checkpoints[index] < died
        if died <= horizon and not is_in_checkpoint and not (moments and moments[-1] >= born):
            last_readable = readable_around(store, LOCAL, died)[0]
            if last_readable >= born:
                moments.append(last_readable)
    return moments


def thin(store: Store, horizon: Point, lives: Sequence[Life] = ()) -> Steps[None]:
    """Declare every moment before `horizon` unreadable, except those of checkpoints and `lives`."""
    line, last = horizon.line, readable_around(store, *horizon)[1]
    query = "SELECT DISTINCT change FROM checkpoints WHERE line = ? AND change < ? ORDER BY change"
    checkpoints = [row[0] for row in store.db.execute(query, (line, last))]
    stops = sorted({0, *checkpoints, *moments_to_keep(store, checkpoints, lives, last), last})
    declared = set(store.journal_of(line).thinned(0, last))
    for after, before in pairwise(stops):
        # A single local change loses its record too, so that no part of a turn is left over.
        has_records = before > FIRST_COPY if line == LOCAL else before - after > 1
        if has_records and (after, before) not in declared:
            _declare(store, line, after, before)
        yield


def _declare(store: Store, line: int, after: int, before: int) -> None:
    heir = store.checkpoints.first_holding(after + 1, line)
    if heir and heir.change < before:
        return
    if heir and not heir.summary:
        runs = store.journal_of(line).runs(after, heir.change)
        commands = list(dict.fromkeys(run.command for run in runs if run.command))
        heir.summary = "; ".join(commands[-_SUMMARY_COMMANDS:])[:_SUMMARY_LENGTH]
        store.checkpoints.update(heir)
    span = (line, after, before)
    merged = "thinned WHERE line = ?1 AND after >= ?2 AND before <= ?3"
    from_ns, until_ns = store.db.execute(
        "SELECT coalesce(min(first), 0), coalesce(max(last), 0) FROM ("
        " SELECT time_ns AS first, time_ns AS last FROM changes"
        " WHERE line = ?1 AND id > ?2 AND id <= ?3"
        f" UNION ALL SELECT from_ns, until_ns FROM {merged})",
        span,
    ).fetchone()
    store.db.execute(f"DELETE FROM {merged}", span)
    store.db.execute("INSERT INTO thinned VALUES (?, ?, ?, ?, ?)", (*span, from_ns, until_ns))


def thin_imported_lines(store: Store) -> Steps[None]:
    """Only their checkpoints matter, and a line goes with its last one."""
    for line in store.lines():
        if line.id == LOCAL:
            continue
        if latest := store.checkpoints.latest(line=line.id):
            yield from thin(store, latest.point)
        elif not store.packs.holds:  # Or else an import may still be filling it.
            remember_last_node(store)
            for table in ("entries", "states", "changes", "thinned"):
                store.db.execute(f"DELETE FROM {table} WHERE line = ?", (line.id,))
            store.db.execute("DELETE FROM lines WHERE id = ?", (line.id,))
        yield


def remember_last_node(store: Store) -> None:
    """Call before deleting states: a node's id is never given out again."""
    store.set_meta("last_node", store.journal.next_node() - 1)


def delete_thinned_rows(store: Store) -> Steps[None]:
    """No readable tree has these rows, so this may stop at any step and be done again."""
    ranges = store.db.execute("SELECT line, after, before FROM thinned").fetchall()
    if not ranges:
        return
    remember_last_node(store)
    mid_writes.delete_unreadable(store)
    moves_in.delete_thinned(store)
    for table, key in (("entries", "parent, name, born"), ("states", "node, born")):
        doomed = _HOLDS_ONLY_IN_THINNED.format(table=table)
        delete = f"DELETE FROM {table} WHERE " + " AND ".join(f"{c} = ?" for c in key.split(", "))
        for rows in batches(store, table, key, doomed):
            store.db.executemany(delete, [row[:-1] for row in rows if row[-1]])
            yield
    some_changes = (
        "DELETE FROM changes WHERE line = ?1 AND id IN (SELECT id FROM changes"
        f" WHERE line = ?1 AND id > ?2 AND id <= ?3 LIMIT {BATCH_ROWS})"
    )
    for span in ranges:
        while store.db.execute(some_changes, span).rowcount:
            yield


def delete_unused_records(store: Store, older_than_ns: int) -> Steps[None]:
    """Commands, sessions and gaps that nothing in the history refers to any more."""
    unused = "NOT EXISTS (SELECT 1 FROM changes WHERE run = runs.id)"
    for rows in batches(store, "runs", "id", unused):
        doomed = [(run,) for run, is_unused in rows if is_unused and run < older_than_ns]
        store.db.executemany("DELETE FROM runs WHERE id = ?", doomed)
        store.db.executemany("DELETE FROM command_numbers WHERE run = ?", doomed)
        store.db.executemany("DELETE FROM turn_runs WHERE run = ?", doomed)
        store.db.executemany("DELETE FROM task_runs WHERE run = ?", doomed)
        store.db.executemany("DELETE FROM attempts WHERE run = ?", doomed)
        yield
    query = "SELECT coalesce(min(time_ns), 0) FROM checkpoints WHERE line = 0"
    start_ns = min(store.db.execute(query).fetchone()[0], older_than_ns)
    store.db.execute(
        "DELETE FROM turns WHERE coalesce(ended_ns, 0) < ? AND NOT EXISTS"
        " (SELECT 1 FROM checkpoints c WHERE c.line = turns.line AND c.id = turns.id)",
        (older_than_ns,),
    )
    store.db.execute(
        "DELETE FROM assignments WHERE turn NOT IN"
        " (SELECT id FROM turns WHERE line = ? AND after >= ?)",
        (LOCAL, store.journal.thinned_until()),
    )
    store.db.execute("DELETE FROM gaps WHERE until_ns BETWEEN 1 AND ?", (start_ns,))
    store.db.execute(
        "DELETE FROM sessions WHERE last_ns < ?"
        " AND id NOT IN (SELECT session FROM runs UNION SELECT session FROM checkpoints)",
        (start_ns,),
    )
