"""The plan being applied, on disk, so that another process can take over after a crash.

The file `plan` in the store holds the number of steps begun, as 8 bytes, then the record as
MessagePack. Whoever holds `plan.lock` owns it.
"""

import os
from typing import Any, Self

import msgspec

from ckptfs.model import Point
from ckptfs.restore.plan import PlanStep

LOCK = "plan.lock"
_FILE = "plan"
_COUNT_BYTES = 8


def _boot() -> str:
    with open("/proc/sys/kernel/random/boot_id") as file:
        return file.read()


class StartedPlan(msgspec.Struct, kw_only=True):
    command: str
    before: int
    """The checkpoint that holds all that the steps replace."""
    point: Point
    """The tree that the steps were planned from."""
    details: dict[str, Any]
    steps: list[PlanStep]
    moved: dict[bytes, bytes]
    stage: bytes = msgspec.field(
        default_factory=lambda: b".ckptfs-stage-" + os.urandom(4).hex().encode()
    )
    boot: str = msgspec.field(default_factory=_boot)


class ProgressLog:
    """The open record of a started plan, and how far that plan has got."""

    def __init__(self, descriptor: int, record: StartedPlan, begun: int) -> None:
        self._descriptor = descriptor
        self.record = record
        self.begun = begun

    @classmethod
    def start(cls, store: str, record: StartedPlan) -> Self:
        descriptor = os.open(os.path.join(store, _FILE), os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600)
        try:
            with open(descriptor, "wb", closefd=False) as file:
                file.write(bytes(_COUNT_BYTES) + msgspec.msgpack.encode(record))
            os.fsync(descriptor)
        except BaseException:
            os.close(descriptor)
            raise
        return cls(descriptor, record, 0)

    @classmethod
    def find(cls, store: str) -> Self | None:
        path = os.path.join(store, _FILE)
        try:
            with open(path, "rb") as file:
                begun = int.from_bytes(file.read(_COUNT_BYTES))
                record = msgspec.msgpack.decode(file.read(), type=StartedPlan)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError:  # Cut short, so nothing was begun.
            os.unlink(path)
            return None
        if record.boot != _boot():  # The count is not synced, so a reboot may have lost it.
            begun = max(begun, len(record.steps))
        return cls(os.open(path, os.O_RDWR), record, begun)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self._descriptor)

    @property
    def is_applied(self) -> bool:
        return self.begun > len(self.record.steps)

    def note(self, begun: int) -> None:
        os.pwrite(self._descriptor, begun.to_bytes(_COUNT_BYTES), 0)
        self.begun = begun

    def commit(self) -> None:
        """Note that all steps were taken. From here on the plan is finished, never rolled back."""
        self.note(len(self.record.steps) + 1)


def discard(store: str) -> None:
    os.unlink(os.path.join(store, _FILE))
