"""`.checkpoints/.ctl/`: how a command in a sandbox with no sockets reaches ckptfs.

Write a request to a new file and fsync it; the answer is then in `<name>.reply`. A sandbox may
allow no writing here, so looking up `<name>@<offset>=<hex>` also puts those bytes in the file.
"""

import errno
import re
from collections.abc import Callable

from ckptfs.model import Run
from ckptfs.server.parking import Parking

MAX_REQUEST = 16 * 1024**2
_PIECE = re.compile(rb"(\w+)@(\d{1,8})=((?:[0-9a-f]{2})+)")
_MAX_FILES = 64
_MAX_TOTAL = 128 * 1024**2


class Mailbox:
    def __init__(self, parking: Parking, answer: Callable[[bytes, Run], bytes]) -> None:
        self.numbers: dict[bytes, int] = {}
        self._parking = parking
        self._answer = answer
        self._files: dict[int, tuple[bytes, bytearray]] = {}
        self._last_number = 0

    def create(self, name: bytes, data: bytes = b"") -> int:
        """The oldest files give way, so clients need not clean up."""
        self.remove(name)
        while len(self._files) >= _MAX_FILES or self._total() > _MAX_TOTAL:
            self.remove(next(iter(self.numbers)))
        self._last_number += 1
        self.numbers[name] = self._last_number
        self._files[self._last_number] = (name, bytearray(data))
        return self._last_number

    def find(self, name: bytes) -> int:
        if piece := _PIECE.fullmatch(name):
            number = self.numbers.get(piece[1]) or self.create(piece[1])
            self.write(number, int(piece[2]), memoryview(bytes.fromhex(piece[3].decode())))
            name = piece[1]
        if name not in self.numbers:
            raise FileNotFoundError(errno.ENOENT, "no such request")
        return self.numbers[name]

    def _total(self) -> int:
        return sum(len(data) for _, data in self._files.values())

    def remove(self, name: bytes) -> None:
        self._files.pop(self.numbers.pop(name, 0), None)

    def data(self, number: int) -> bytearray:
        if number not in self._files:
            raise OSError(errno.ESTALE, "the request is gone")
        return self._files[number][1]

    def resize(self, number: int, size: int) -> None:
        if size > MAX_REQUEST:
            raise OSError(errno.EFBIG, "the request is too large")
        data = self.data(number)
        data[size:] = bytes(max(0, size - len(data)))

    def write(self, number: int, offset: int, block: memoryview) -> None:
        data = self.data(number)
        self.resize(number, max(len(data), offset + len(block)))
        data[offset : offset + len(block)] = block

    def submit(self, number: int, asker: Run) -> None:
        request = bytes(self.data(number))
        reply = self._parking.call_in_thread(lambda: self._answer(request, asker))
        self.data(number)
        self.create(self._files[number][0] + b".reply", reply)
