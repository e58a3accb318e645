"""With nothing mounted, a command takes the store's lock and does the recorder's work itself."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from ckptfs import config
from ckptfs.daemon.mounting import clear_dead_mount
from ckptfs.errors import NotFound
from ckptfs.model import Attempt, Run
from ckptfs.protocol import counters, peers
from ckptfs.recorder import jobs
from ckptfs.recorder.control import save_request
from ckptfs.recorder.recorder import Recorder
from ckptfs.recorder.saving import SaveRequest
from ckptfs.store.location import Location
from ckptfs.store.store import Store

_LOCK_PATIENCE = 30


@contextlib.contextmanager
def _writable(place: Location) -> Iterator[Store]:
    clear_dead_mount(place)
    with Store(place.store, write=True, patience=_LOCK_PATIENCE) as store:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            store.plain_root = os.open(place.root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            yield store
        finally:
            if store.plain_root is not None:
                os.close(store.plain_root)


def _drained(store: Store, root: int) -> Recorder:
    recorder = Recorder(store, root, counters.attach(), config.load(store.directory))
    recorder.drain()
    return recorder


def _swept(store: Store, root: int, run: Run | None) -> Recorder:
    recorder = _drained(store, root)
    recorder.replay.resume()
    recorder.replay.stand_in = run
    recorder.run_to_end(recorder.replay.compare_everything(time.time_ns()), recorder.acknowledged)
    recorder.commit()
    return recorder


def sync(place: Location, run: Run | None) -> int:
    with _writable(place) as store:
        if store.plain_root is not None:
            _swept(store, store.plain_root, run)
        return store.journal.head.change


def note_denied(place: Location, run: Run, attempts: Sequence[Attempt]) -> None:
    with _writable(place) as store:
        if store.plain_root is not None:
            recorder = _swept(store, store.plain_root, run)
            store.begin()
            recorder.replay.prepare_for_outside()
            for attempt in attempts:
                recorder.replay.head.note_attempt(attempt)
            recorder.commit()


def save(
    place: Location,
    arguments: dict[str, Any],
    then: tuple[jobs.Operation, dict[str, Any]] | None,
    run: Run | None,
) -> int:
    request = msgspec.convert(save_request(arguments), SaveRequest)
    with _writable(place) as store:
        if store.plain_root is None:
            raise NotFound(f"{place.root} no longer exists.", "`ckptfs restore latest` remakes it.")
        replay = _swept(store, store.plain_root, run).replay
        with store.transaction():
            number = replay.save(request, time.time_ns())
        if then:
            operation, given = then
            jobs.run(store, jobs.steps_of(store, operation, given | {"checkpoint": number}))
        assert number is not None
        return number


def perform(place: Location, operation: jobs.Operation, arguments: dict[str, Any]) -> Any:
    peer = peers.this_process(place.store)
    with _writable(place) as store:
        return jobs.run(store, jobs.steps_of(store, operation, arguments, peer))
