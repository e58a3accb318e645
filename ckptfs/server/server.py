"""Puts the server together, and runs what it does between requests."""

import contextlib
import logging
import os
import signal
import socket
from typing import NamedTuple

import trio

from ckptfs.attribution.actors import Attributor
from ckptfs.config import WatchedConfig
from ckptfs.protocol import counters, messages
from ckptfs.protocol.records import ROOT
from ckptfs.server import wire
from ckptfs.server.checkpoints_dir import TOP, Services, View
from ckptfs.server.direct import Direct
from ckptfs.server.flushing import Flushing
from ckptfs.server.hooks import Hooks
from ckptfs.server.leaving import Leaving
from ckptfs.server.memory import RequestMemory
from ckptfs.server.nodes import Keeper
from ckptfs.server.operations import Operations
from ckptfs.server.parking import Parking
from ckptfs.server.recording import Recording
from ckptfs.server.relay import Relay
from ckptfs.server.revalidate import stale_caches
from ckptfs.store.store import Store

log = logging.getLogger(__name__)

_TICK = 0.1
_MAX_TICKS_UNREAD = 25
"""The recorder is woken this often during a burst, and so stays off the processor in short ones."""


class Inheritance(NamedTuple):
    """What a server gets from the keeper."""

    device: int
    root: int
    requests: int
    shared: int
    recorder: socket.socket
    flusher: socket.socket
    hooks: socket.socket
    pins: dict[int, int]
    mounted_tick: int


class Server:
    def __init__(
        self, store: Store, given: Inheritance, keeper: Keeper, services: Services
    ) -> None:
        self._store = store
        self._given = given
        self._keeper = keeper
        self._shared = shared = counters.attach(given.shared)
        self._memory = RequestMemory(given.requests)
        self._settings = WatchedConfig(store.directory)
        settings = self._settings.current
        self._parking = parking = Parking()
        self._flushing = Flushing(given.flusher, parking)
        self._recording = recording = Recording(
            store,
            given.root,
            shared,
            settings,
            keeper,
            parking,
            Attributor(settings, given.mounted_tick),
            self._flushing.wait,
        )
        self._nodes, self._undo_log = recording.nodes, recording.undo_log
        caller, live = recording.caller, recording.live
        attributor = recording.versions.writers.attributor
        self._view = view = View(store, services, parking, caller, keeper, shared, attributor)
        self._relay = relay = Relay(
            given.device, self._memory, parking, caller, shared, xattrs=settings.xattrs
        )
        leaving = Leaving(live, caller, parking, services.detach, relay.stop)
        self._direct = direct = Direct(
            live, view, leaving, caller, self._memory.request, xattrs=settings.xattrs
        )
        relay.handlers = {int(opcode): handler for opcode, handler in direct.handlers.items()}
        self._operations = Operations(live, view, caller, relay.errno_for)
        self._direct.lists_checkpoints = settings.list_checkpoints_dir
        self._active = trio.Event()
        self._revalidation = 0
        self._revalidation_wanted = trio.Event()
        self._told = 0
        self._ticks_unread = 0
        recording.pacing.wake_recorder = self._wake_recorder
        relay.on_activity = lambda: self._active.set()
        relay.watch(given.recorder.fileno(), self._read_messages)
        relay.watch(given.flusher.fileno(), self._read_flushes)
        self._hooks = Hooks(
            given.hooks, relay, recording.versions, self._flushing, self._wake_recorder
        )

    async def run(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self._relay.stop())
        replaces_server = bool(self._memory.init)
        self._recording.start(self._given.pins, replaces_server=replaces_server)
        self._wake_recorder()
        if replaces_server:
            self._keeper.notify(self._memory.settle_requests(self._given.device))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._keep_house)
            nursery.start_soon(self._revalidate)
            await self._relay.serve(self._operations)
            nursery.cancel_scope.cancel()
        self._recording.versions.seal_all()

    def _wake_recorder(self) -> None:
        self._told, self._ticks_unread = self._undo_log.position, 0
        with contextlib.suppress(OSError):  # A full socket will wake it just as well.
            self._given.recorder.send(b"!", socket.MSG_DONTWAIT)

    def _read_flushes(self) -> None:
        if not self._flushing.read_answers():
            self._relay.unwatch(self._given.flusher.fileno())

    def _read_messages(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while data := self._given.recorder.recv(messages.MAX_MESSAGE, socket.MSG_DONTWAIT):
                message = messages.decode(data)
                if isinstance(message, messages.Acknowledge):
                    self._recording.versions.acknowledge(message)
                    self._parking.release()
                    if self._recording.dirs.in_doubt:
                        self._active.set()
                        self._wake_recorder()
                elif isinstance(message, messages.Seal):
                    self._reload_settings()
                    self._recording.versions.barrier(message)
                    self._wake_recorder()
                    self._shared[counters.SEALED] = max(
                        self._shared[counters.SEALED], message.token
                    )
                elif isinstance(message, messages.RefreshView):
                    self._refresh_view(message)
                else:
                    self._revalidation = max(self._revalidation, message.token)
                    self._revalidation_wanted.set()
            self._relay.unwatch(self._given.recorder.fileno())

    def _refresh_view(self, message: messages.RefreshView) -> None:
        with contextlib.suppress(OSError):
            os.write(self._given.device, wire.invalidate_attributes(TOP))
        if message.names_too:
            self._keeper.notify(self._view.expire_names(), counters.REFRESHED, message.token)
        else:
            self._shared[counters.REFRESHED] = max(self._shared[counters.REFRESHED], message.token)

    def _reload_settings(self) -> None:
        if self._settings.reload():
            settings = self._settings.current
            self._recording.reconfigure(settings)
            if self._direct.lists_checkpoints != settings.list_checkpoints_dir:
                self._direct.lists_checkpoints = settings.list_checkpoints_dir
                self._keeper.notify([wire.invalidate_inode(ROOT)])

    async def _keep_house(self) -> None:
        """Ticks while anything is going on, and sleeps for good otherwise."""
        while True:
            await self._active.wait()
            requests = -1
            while requests != self._shared[counters.BUSY] or self._has_unfinished_business():
                requests, position = self._shared[counters.BUSY], self._undo_log.position
                await trio.sleep(_TICK)
                try:
                    is_idle = requests == self._shared[counters.BUSY]
                    self._tick(is_quiet=position == self._undo_log.position, is_idle=is_idle)
                except Exception as error:
                    self._relay.errno_for(error)
            self._nodes.close_files()
            self._active = trio.Event()

    def _has_unfinished_business(self) -> bool:
        return bool(
            self._told != self._undo_log.position
            or self._parking.waiting
            or self._recording.has_unfinished_business
        )

    def _tick(self, *, is_quiet: bool, is_idle: bool) -> None:
        self._keeper.flush()
        self._reload_settings()
        self._parking.release(overdue_only=True)
        self._recording.tick(is_quiet=is_quiet, is_idle=is_idle)
        if self._told != self._undo_log.position:
            self._ticks_unread += 1
            # In doubt, the server records and preserves what it could otherwise pass over.
            if is_quiet or self._recording.dirs.in_doubt or self._ticks_unread >= _MAX_TICKS_UNREAD:
                self._wake_recorder()

    async def _revalidate(self) -> None:
        while True:
            await self._revalidation_wanted.wait()
            self._revalidation_wanted = trio.Event()
            token = self._revalidation
            notices: list[bytes] = []
            for _ in stale_caches(self._nodes, notices):
                await trio.lowlevel.checkpoint()
            self._recording.dirs.forget()
            self._recording.guarding.forget()
            self._keeper.notify(notices, counters.REVALIDATED, token)
