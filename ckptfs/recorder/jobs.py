"""Running a store operation, in the recorder or in a command that holds the lock."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from types import GeneratorType
from typing import Any, get_type_hints

import msgspec

from ckptfs.errors import BadInput
from ckptfs.protocol import client
from ckptfs.protocol.peers import Peer
from ckptfs.store.reserved import RESERVED
from ckptfs.store.store import Store

Operation = Callable[..., Any]
Steps = Generator[Any, None, Any]


def steps_of(
    store: Store, function: Operation, arguments: dict[str, Any], peer: Peer | None = None
) -> Steps:
    """The operation as a generator, whose result is ready for JSON.

    One that is reserved for the person is refused unless `peer` shows that the person is asking.
    """
    hints = get_type_hints(function)
    typed = {key: msgspec.convert(value, hints.get(key, Any)) for key, value in arguments.items()}
    if (reserved := RESERVED.get(function)) and (words := reserved.words(**typed)):
        (peer or Peer(store.directory, 0, may_write=False)).require_person(reserved.what, words)
    with store.packs.hold():
        result = function(store, **typed)
        if isinstance(result, GeneratorType):
            result = yield from result
    return msgspec.to_builtins(result)


def step(store: Store, steps: Steps) -> tuple[bool, Any]:
    """Run and commit one step. Returns whether it was the last, and then the result."""
    with store.transaction():
        try:
            next(steps)
        except StopIteration as end:
            return True, end.value
    return False, None


def run(store: Store, steps: Steps) -> Any:
    while not (outcome := step(store, steps))[0]:
        pass
    return outcome[1]


class Jobs:
    """The operations under way in the recorder. They take turns, a step at a time."""

    def __init__(
        self, store: Store, operations: Iterable[Operation], wake: Callable[[], None]
    ) -> None:
        self.waiting: deque[tuple[Steps, Future[Any]]] = deque()
        self._store = store
        self._operations = {client.name_of(operation): operation for operation in operations}
        self._wake = wake

    def steps_of(self, name: str, arguments: dict[str, Any], peer: Peer | None = None) -> Steps:
        if name not in self._operations:
            raise BadInput(f"{name} is not a store operation.", "Remount after upgrading ckptfs.")
        return steps_of(self._store, self._operations[name], arguments, peer)

    def start(self, steps: Steps) -> Future[Any]:
        """Queue an operation. Any thread may call this."""
        future: Future[Any] = Future()
        self.waiting.append((steps, future))
        self._wake()
        return future

    def take_step(self) -> None:
        steps, future = self.waiting.popleft()
        try:
            ended, result = step(self._store, steps)
        except Exception as error:
            steps.close()
            future.set_exception(error)
        else:
            if ended:
                future.set_result(result)
            else:
                self.waiting.append((steps, future))
