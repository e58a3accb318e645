"""The REFs, turns, actors and sessions that Tab offers. The recorder is not asked."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from threading import Thread

from ckptfs.errors import CkptfsError
from ckptfs.model import FIRST_COPY
from ckptfs.store import location, refs, sessions
from ckptfs.store.row_ids import RowIds
from ckptfs.store.store import Store
from ckptfs.store.tree import NEVER
from ckptfs.store.turns import Turns

Candidates = dict[str, str]
"""This maps each candidate to its description, in the order to show."""
Source = Callable[[Store, str], Candidates]

_NEWEST = 20
_PATIENCE = 2.0


def read(source: Source, directory: str, word: str) -> Candidates:
    """Nothing outside a workspace, or if the store is damaged or does not answer."""
    found: Candidates = {}

    def look() -> None:
        with (
            suppress(CkptfsError, OSError, sqlite3.Error),
            Store(location.find(directory).store) as store,
        ):
            found.update(source(store, word))

    thread = Thread(target=look, daemon=True)
    thread.start()
    thread.join(_PATIENCE)
    return dict(found)


def _refs(store: Store, word: str) -> Candidates:
    start, dots, end = word.rpartition("..")
    lines = {refs.line_prefix(store, line.id): line.id for line in store.lines()}
    prefix = end[: end.find(":") + 1]
    if prefix not in lines:
        return {}
    known = store.checkpoints.ids_and_names(lines[prefix])[::-1]
    typed = end.removeprefix(prefix)
    numbers = (number for number, _ in known if str(number).startswith(typed))
    found = {"latest": "the newest checkpoint"} | {
        name: f"checkpoint {n}" for n, name in known if name
    }
    for number in islice(numbers, _NEWEST):
        if each := store.checkpoints.get(number, lines[prefix]):
            found[str(number)] = each.name or each.message or each.summary
    if not prefix:
        found |= _rows(store, typed)
        found |= {f"{other}latest": "an imported line" for other in lines if other}
        found |= {"now": "the files as they are"} if dots else {}
    return {start + dots + prefix + ref: about for ref, about in found.items()}


def _rows(store: Store, word: str) -> Candidates:
    """The newest turns or commands, once the id's letter is typed."""
    if word.startswith("t"):
        return {row: about for row, about in _turns(store, word).items() if row != "latest"}
    found: Candidates = {}
    with store.snapshot():
        ids, runs = RowIds(store), store.journal.ranges_of_runs(FIRST_COPY, NEVER)
        for number, _, _ in islice(runs, _NEWEST if word.startswith("c") else 0):
            if run := store.journal.run(number):
                found[ids.of_command(number)] = f"{run.actor}: {run.command}"
    return found


def _ends(store: Store, word: str) -> Candidates:
    return {"now": "the files as they are"} | _refs(store, word)


def _actors(store: Store, word: str) -> Candidates:
    return dict.fromkeys(store.journal.actors(), "")


def _sessions(store: Store, word: str) -> Candidates:
    matching = (each for each in sessions.newest_first(store) if each.id.startswith(word))
    return {"latest": "the newest"} | {each.id: each.actor for each in islice(matching, _NEWEST)}


def _turns(store: Store, word: str) -> Candidates:
    with store.snapshot():
        letter = "" if word.isdigit() else "t"
        every = ((f"{letter}{t.id}", f"{t.actor}: {t.prompt}") for t in Turns(store).newest_first())
        found = dict(islice((each for each in every if each[0].startswith(word)), _NEWEST))
    return {"latest": "the newest"} | found


def _lines(store: Store, word: str) -> Candidates:
    return {line.name: "" for line in store.lines()}


SOURCES: dict[str, Source] = {
    **dict.fromkeys(("REF", "A", "GOOD", "BAD", "WHEN"), _refs),
    "B": _ends,
    "ACTOR": _actors,
    "actor": _actors,
    "session": _sessions,
    "turn": _turns,
    "command": _rows,
    "line": _lines,
}
"""A source of candidates is found by an option's `metavar`, or else by its `dest`."""
