"""What the keeper does for the server: holding pins, and writing notices to the kernel.

A notice can block until some other request is answered. In the server that would deadlock, and
keep a killed one from ever being replaced.
"""

import array
import contextlib
import os
import socket
import struct
import threading
from queue import SimpleQueue

_RECEIPT = struct.Struct("<QQ")
_LENGTH = struct.Struct("<I")
_MAX_MESSAGE = 64 * 1024
_BATCH = 100
_CLOSE_PATIENCE = 5.0


class KeeperLink:
    """The server's end. Without a keeper the server still serves, so errors are dropped."""

    def __init__(self, pins: socket.socket, notices: socket.socket) -> None:
        self._pins = pins
        self._notices = notices
        self._released = array.array("Q")

    def pin(self, inode: int, descriptor: int) -> None:
        # Releases travel ahead of the pin, since it may reuse one of their inode numbers.
        self._released.append(inode)
        rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, _LENGTH.pack(descriptor))
        try:  # noqa: SIM105
            self._pins.sendmsg((self._released,), (rights,))
        except OSError:
            pass
        del self._released[:]

    def unpin(self, inode: int) -> None:
        self._released.append(inode)
        if len(self._released) >= _MAX_MESSAGE // 16:
            self.flush()

    def flush(self) -> None:
        if self._released:
            with contextlib.suppress(OSError):
                self._pins.send(self._released)
            del self._released[:]

    def notify(self, notices: list[bytes], slot: int = 0, token: int = 0) -> None:
        with contextlib.suppress(OSError):
            for start in range(0, len(notices), _BATCH):
                self._notices.send(_RECEIPT.pack(0, 0) + b"".join(notices[start : start + _BATCH]))
            if token:
                self._notices.send(_RECEIPT.pack(slot, token))


class PinsAndNotices:
    """The keeper's end."""

    def __init__(self, device: int, counters: memoryview) -> None:
        self.pins: dict[int, int] = {}
        self.pin_socket, self.servers_pins = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.notice_socket, self.servers_notices = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.servers_pins.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1024**2)
        self.pin_socket.setblocking(False)
        self._device = device
        self._counters = counters
        self._queue: SimpleQueue[bytes] = SimpleQueue()
        self._writer = threading.Thread(target=self._write_notices, daemon=True)
        self._writer.start()

    def take_pins(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while True:
                data, descriptors, _, _ = socket.recv_fds(self.pin_socket, _MAX_MESSAGE, 1)
                inodes = memoryview(data).cast("Q")
                for inode in inodes:
                    if (released := self.pins.pop(inode, None)) is not None:
                        os.close(released)
                if descriptors:
                    self.pins[inodes[-1]] = descriptors[0]

    def take_notices(self) -> None:
        self._queue.put(self.notice_socket.recv(_MAX_MESSAGE * 2))

    def _write_notices(self) -> None:
        while data := self._queue.get():
            at = _RECEIPT.size
            while at < len(data):
                length = _LENGTH.unpack_from(data, at)[0]
                with contextlib.suppress(OSError):  # The kernel may not have it cached after all.
                    os.write(self._device, data[at : at + length])
                at += length
            slot, token = _RECEIPT.unpack_from(data)
            if token:
                self._counters[slot] = max(self._counters[slot], token)

    def close(self) -> None:
        """A notice that is under way may need the server, so call this before that stops."""
        self.pin_socket.close()
        self.notice_socket.close()
        self._queue.put(b"")
        self._writer.join(_CLOSE_PATIENCE)
