"""Sits between the kernel and pyfuse3, on one task of one thread.

pyfuse3 believes that a socket is the FUSE device. Whenever it waits for a request, the relay runs:
it forwards the last reply, serves what it can itself, and returns with the next request that
pyfuse3 is to handle. That lets it see each caller, park requests, and choose what INIT enables.
"""

import contextlib
import errno
import io
import logging
import os
import select
import socket
import struct
from collections.abc import Callable
from time import monotonic
from types import SimpleNamespace

import pyfuse3
import trio

from ckptfs.protocol import counters
from ckptfs.protocol.counters import BUSY, REQUESTS, Op
from ckptfs.server import wire
from ckptfs.server.direct import Handler
from ckptfs.server.memory import RequestMemory
from ckptfs.server.parking import Parked, Parking
from ckptfs.server.request import Caller
from ckptfs.server.wire import BODY, REPLY, REQUEST

log = logging.getLogger(__name__)

_FORWARDED = {Op.INIT, Op.READLINK, Op.SYMLINK, Op.LINK, Op.STATFS, Op.FSYNC, Op.FSYNCDIR}
_XATTR = {Op.SETXATTR, Op.REMOVEXATTR}
# ATOMIC_O_TRUNC must stay off: with no OPEN requests it would lose the truncation.
# So must ASYNC_READ: many kernels then let go of a file that is still being read ahead, and a
# server that is short of memory deadlocks as it evicts that file.
_FEATURES = (
    wire.BIG_WRITES
    | wire.DONT_MASK
    | wire.DO_READDIRPLUS
    | wire.PARALLEL_DIROPS
    | wire.MAX_PAGES
    | wire.CACHE_SYMLINKS
)
# The kernel then applies ACLs, and asks for a file's capabilities before its first write only.
_XATTR_FEATURES = wire.POSIX_ACL | wire.HANDLE_KILLPRIV_V2
_MAX_REPLY = 128 * 1024
_U32 = struct.Struct("<I")
_TURN = 0.005
"""How long requests are served before trio's other tasks get their turn."""
_MAX_SLEEPS_OWED = 63
_SPIN = 0.00008
"""The next request usually follows within this time, and sleeping would cost more."""


class Relay:
    def __init__(
        self,
        device: int,
        memory: RequestMemory,
        parking: Parking,
        caller: Caller,
        shared: memoryview,
        *,
        xattrs: bool,
    ) -> None:
        self.handlers: dict[int, Handler] = {}
        self.on_activity: Callable[[], None] = lambda: None
        self._device = device
        self._memory = memory
        self._request = memory.request
        # Unlike `os.read`, this needs no exception to say that no request is waiting.
        self._read_into = io.FileIO(device, closefd=False).readinto
        self._parking = parking
        self._caller = caller
        self._shared = shared
        self._forwarded = frozenset(map(int, _FORWARDED | _XATTR if xattrs else _FORWARDED))
        self._features = _FEATURES | _XATTR_FEATURES if xattrs else _FEATURES
        self._socket, self._library_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._replaying_init = False
        self._reply_is_due = False
        self._drop_reply = False
        self._stopping = False
        self._turn_ends = 0.0
        self._others: dict[int, Callable[[], None]] = {}
        self._poll = select.epoll()
        self._poll.register(device, select.EPOLLIN)
        self._sleeps_owed = self._penalty = 0
        os.set_blocking(device, False)
        self.watch(parking.wake_up, self._clear_wake_up)
        parking.copy_request = self._copy_request

    def watch(self, descriptor: int, on_readable: Callable[[], None]) -> None:
        """Call back between requests, without waiting for trio's turn."""
        self._others[descriptor] = on_readable
        self._poll.register(descriptor, select.EPOLLIN)

    def unwatch(self, descriptor: int) -> None:
        self._poll.unregister(descriptor)

    def stop(self) -> None:
        self._stopping = True
        os.eventfd_write(self._parking.wake_up, 1)

    def errno_for(self, error: BaseException) -> int:
        if isinstance(error, Parked):
            self._drop_reply = True
            self._memory.note_parked(list(self._parking.waiting))
        elif isinstance(error, OSError) and error.errno and error.errno != errno.ENOSYS:
            return error.errno
        else:
            self._shared[counters.HANDLER_ERRORS] += 1
            log.error("A request failed", exc_info=error)
        return errno.EIO

    async def serve(self, operations: pyfuse3.Operations) -> None:
        """Returns when the file system is unmounted, or after `stop`."""
        # The seam that pyfuse3.asyncio also uses. trio's lock and epoll are half of a round trip.
        pyfuse3.trio = SimpleNamespace(  # type: ignore[attr-defined]
            Lock=contextlib.nullcontext,
            ClosedResourceError=trio.ClosedResourceError,
            open_nursery=trio.open_nursery,
            lowlevel=SimpleNamespace(
                wait_readable=self._next_for_library,
                current_task=trio.lowlevel.current_task,
                current_trio_token=trio.lowlevel.current_trio_token,
            ),
        )
        pyfuse3.init(operations, f"/dev/fd/{self._library_end.detach()}", set())
        if init := self._memory.init:
            self._socket.send(init)
            self._drop_reply = True
        self._replaying_init = bool(init)
        await pyfuse3.main(min_tasks=1, max_tasks=1)

    async def _next_for_library(self, descriptor: int) -> None:
        if self._replaying_init:
            self._replaying_init, self._reply_is_due = False, True
            self._shared[BUSY] |= 1
            return
        if self._reply_is_due:
            self._forward_reply()
        while not self._serve_directly():
            if self._stopping:
                raise trio.ClosedResourceError
            self.on_activity()
            await trio.lowlevel.wait_readable(self._poll.fileno())
            self._turn_ends = monotonic() + _TURN
            self._attend_to_others(0)

    def _attend_to_others(self, timeout: float) -> None:
        for descriptor, _ in self._poll.poll(timeout, 4):
            if on_readable := self._others.get(descriptor):
                try:
                    on_readable()
                except Exception as error:
                    self.errno_for(error)

    def _clear_wake_up(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.eventfd_read(self._parking.wake_up)

    def _serve_directly(self) -> bool:
        """Serve until the turn ends. True if a request was passed to pyfuse3."""
        parking, caller, shared, request = self._parking, self._caller, self._shared, self._request
        unpack, handlers = REQUEST.unpack_from, self.handlers
        while not self._stopping and (now := monotonic()) < self._turn_ends:
            if not (self._resume() if parking.ready else self._take_request(now)):
                continue
            length, opcode, unique, node, caller.uid, caller.gid, caller.thread = unpack(request)
            shared[BUSY] += 1
            if parking.resumed is None:
                shared[REQUESTS + opcode % wire.OPCODE_LIMIT] += 1
            reply: bytes | memoryview | None
            if handler := handlers.get(opcode):
                try:
                    reply = handler(unique, node, length)
                except (Exception, Parked) as error:
                    reply = REPLY.pack(REPLY.size, -self.errno_for(error), unique)
            elif opcode in self._forwarded:
                caller.node = node
                self._socket.send(request[:length])
                self._reply_is_due = True
                return True
            elif opcode == Op.INTERRUPT:
                reply = self._interrupt(wire.U64.unpack_from(request, BODY)[0])
            else:
                # For OPEN, OPENDIR, CREATE and FLUSH, this makes the kernel stop asking.
                reply = REPLY.pack(REPLY.size, -errno.ENOSYS, unique)
            self._answer(reply)
        if parking.ready:
            os.eventfd_write(parking.wake_up, 1)
        return False

    def _resume(self) -> bool:
        """Put a request that was set aside in place again. False if it needs no serving."""
        parking = self._parking
        waiting = parking.ready.popleft()
        if parking.waiting.pop(waiting.unique, None) is None:
            return False
        parking.resumed = waiting
        if waiting.failure:
            self._shared[BUSY] += 1
            code = self.errno_for(waiting.failure)
            self._answer(REPLY.pack(REPLY.size, -code, waiting.unique))
            return False
        self._request[: len(waiting.request)] = waiting.request
        return True

    def _take_request(self, now: float) -> bool:
        """Spins briefly before it sleeps, unless that has lately been in vain.

        It is in vain when the caller is waiting for this very processor, so it must not go on.
        """
        read_into, request = self._read_into, self._request
        try:
            if self._sleeps_owed:
                self._sleeps_owed -= 1
            elif not self._parking.waiting:
                deadline = now + _SPIN
                self._penalty, penalty = 0, self._penalty
                while not read_into(request):
                    if monotonic() > deadline:
                        break
                else:
                    return True
                self._sleeps_owed = penalty
                self._penalty = min(2 * penalty + 1, _MAX_SLEEPS_OWED)
            self._attend_to_others(_TURN)
            return bool(read_into(request))
        except OSError as error:
            self._stopping |= error.errno in (errno.ENODEV, errno.ECONNABORTED)
            return False

    def _answer(self, reply: bytes | memoryview | None) -> None:
        """Answer first. The caller takes a while to wake up, so what follows costs it nothing."""
        if self._drop_reply:
            self._drop_reply = False
        elif reply is not None:
            try:  # noqa: SIM105
                os.write(self._device, reply)
            except OSError:  # The caller was killed, or the file system unmounted.
                pass
        if self._caller.books:
            try:
                self._caller.keep_books()
            except Exception as error:
                self.errno_for(error)
        self._parking.resumed = None
        self._shared[BUSY] += 1

    def _forward_reply(self) -> None:
        self._reply_is_due = False
        reply = self._socket.recv(_MAX_REPLY)
        length, opcode, *_ = REQUEST.unpack_from(self._request)
        if opcode == Op.INIT and not self._drop_reply:
            self._answer(self._tune(reply))
            self._memory.init = bytes(self._request[:length])
        else:
            self._answer(reply)

    def _tune(self, init_reply: bytes) -> bytes:
        reply = bytearray(init_reply)
        offered = _U32.unpack_from(self._request, BODY + wire.INIT_FLAGS_AT)[0]
        flags_at = REPLY.size + wire.INIT_FLAGS_AT
        _U32.pack_into(reply, flags_at, offered & self._features)
        pages = wire.MAX_WRITE // os.sysconf("SC_PAGE_SIZE")
        wire.INIT_LIMITS.pack_into(reply, flags_at + 4, 256, 192, wire.MAX_WRITE, 1, pages)
        return bytes(reply)

    def _interrupt(self, unique: int) -> bytes | None:
        waiting = self._parking.waiting.get(unique)
        if waiting is None or not waiting.interruptible:
            return None
        del self._parking.waiting[unique]
        return REPLY.pack(REPLY.size, -errno.EINTR, unique)

    def _copy_request(self) -> tuple[int, bytes]:
        length, _, unique, *_ = REQUEST.unpack_from(self._request)
        return unique, bytes(self._request[:length])
