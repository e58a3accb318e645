"""Changing the store from any process: through the recorder, or directly when there is none."""

from __future__ import annotations

import _thread
from contextlib import contextmanager, suppress

from ckptfs.errors import NotMounted
from ckptfs.protocol import client

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterator, Sequence
    from typing import Any, Concatenate, ParamSpec, Self, TypeVar, overload

    from ckptfs.model import Attempt, Progress, Run, Trigger
    from ckptfs.store.location import Location
    from ckptfs.store.store import Store

    Arguments = ParamSpec("Arguments")
    Result = TypeVar("Result")

_unmounted_runs: dict[int, Run] = {}
"""This holds, by thread, who makes the changes that a plain folder's next sweep will find."""


def save(
    place: Location,
    *,
    name: str | None = None,
    message: str = "",
    tags: Sequence[str] = (),
    trigger: Trigger | None = None,
    summary: str = "",
    session: str = "",
    details: dict[str, Any] | None = None,
    rescan: bool = False,
    if_changed: bool = False,
    then: tuple[Callable[..., Any], dict[str, Any]] | None = None,
    progress: Progress | None = None,
) -> int:
    """Make a checkpoint, durable on return.

    With `if_changed`, the latest one serves if nothing has changed since. `then` is an operation
    and its arguments; it is run next, and also given `checkpoint`.
    """
    request = {
        "name": name,
        "message": message,
        "tags": list(tags),
        "trigger": trigger or "manual",  # Importing `Trigger` would slow `ckptfs save` down.
        "summary": summary,
        "session": session,
        "details": details,
        "if_changed": if_changed,
    }
    try:
        extras = {"rescan": rescan, "then": then and (client.name_of(then[0]), then[1])}
        return int(client.request(place, "save", request | extras, progress=progress))
    except NotMounted:
        from ckptfs.daemon import offline

        return offline.save(place, request, then, _unmounted_runs.get(_thread.get_native_id()))


def sync(
    place: Location,
    *,
    rescan: bool = False,
    wipe_spool: bool = False,
    progress: Progress | None = None,
) -> int:
    """End every open version and store it. Returns the newest change."""
    try:
        request = {"rescan": rescan, "wipe_spool": wipe_spool}
        return int(client.request(place, "sync", request, progress=progress)["change"])
    except NotMounted:
        from ckptfs.daemon import offline

        return offline.sync(place, _unmounted_runs.get(_thread.get_native_id()))


class Command:
    """Puts this thread's changes down to one new command, from `begin` until `end`.

    Each of those can save a checkpoint in the same request. Leaving `with` ends the command too.
    """

    def __init__(self, place: Location, text: str) -> None:
        self.run = 0
        self._place, self._text = place, text
        self._thread = _thread.get_native_id()
        self._has_begun = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            if self._thread in _unmounted_runs:
                sync(self._place)
            elif self._has_begun:
                with suppress(NotMounted):
                    client.request(self._place, "sync", {"thread": self._thread})
        finally:
            _unmounted_runs.pop(self._thread, None)

    def begin(self, denied: Sequence[Attempt] = ()) -> None:
        """The command gets a row for what it has `denied` itself, although it changes nothing."""
        import msgspec

        request = {"thread": self._thread, "command": self._text}
        self._has_begun = True  # The server may have heard of it even if the request fails.
        try:
            attempts = {"denied": msgspec.to_builtins(denied)}
            self.run = client.request(self._place, "sync", request | attempts)["run"]
        except NotMounted:
            from ckptfs.daemon import offline

            offline.sync(self._place, None)
            run = self._begin_unmounted()
            if denied:
                offline.note_denied(self._place, run, denied)

    def save_and_begin(self, trigger: Trigger, summary: str) -> int:
        """Begin at a checkpoint, which is durable on return."""
        self._has_begun = True
        checkpoint, self.run = self._divide(self._text, {"trigger": trigger, "summary": summary})
        if not self.run:
            self._begin_unmounted()
        return checkpoint

    def save_and_end(self, trigger: Trigger, summary: str, details: dict[str, Any]) -> int:
        """End at a checkpoint, which is durable on return."""
        request = {"trigger": trigger, "summary": summary, "details": details}
        checkpoint, _ = self._divide(None, request)
        self._has_begun = False
        _unmounted_runs.pop(self._thread, None)
        return checkpoint

    def _divide(self, text: str | None, request: dict[str, Any]) -> tuple[int, int]:
        """Returns the checkpoint, and the run that the server has begun there, if any."""
        try:
            claim = {"thread": self._thread, "command": text}
            checkpoint, run = client.request(self._place, "divide", request | claim)
        except NotMounted:
            from ckptfs.daemon import offline

            return offline.save(self._place, request, None, _unmounted_runs.get(self._thread)), 0
        return checkpoint, run

    def _begin_unmounted(self) -> Run:
        run = _unmounted_runs[self._thread] = _own_run(self._place, self._thread, self._text)
        self.run = run.id
        return run


@contextmanager
def command(place: Location, text: str, denied: Sequence[Attempt] = ()) -> Iterator[Command]:
    """A `Command` that has begun."""
    with Command(place, text) as begun:
        begun.begin(denied)
        yield begun


def _own_run(place: Location, thread: int, text: str) -> Run:
    from msgspec import structs

    from ckptfs import config
    from ckptfs.attribution.actors import Attributor, new_run_id
    from ckptfs.attribution.masking import mask

    attributor = Attributor(config.load(place.store))
    try:
        shown = mask(text.encode(errors="replace").decode())
        return structs.replace(attributor.resolve(thread), id=new_run_id(), command=shown)
    finally:
        attributor.close()


if TYPE_CHECKING:

    @overload
    def perform(
        place: Location,
        function: Callable[Concatenate[Store, Arguments], Generator[None, None, Result]],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result: ...

    @overload
    def perform(
        place: Location,
        function: Callable[Concatenate[Store, Arguments], Result],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result: ...


def perform(place: Location, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Have the store's writer run one of `ckptfs.operations`."""
    import collections.abc
    import inspect
    import typing

    import msgspec

    bound = inspect.signature(function).bind(None, *args, **kwargs).arguments
    arguments = msgspec.to_builtins(dict(list(bound.items())[1:]))
    name = client.name_of(function)
    try:
        result = client.request(place, "perform", {"name": name, "arguments": arguments})
    except NotMounted:
        from ckptfs.daemon import offline

        result = offline.perform(place, function, arguments)
    kind = typing.get_type_hints(function).get("return", typing.Any)
    if typing.get_origin(kind) is collections.abc.Generator:
        kind = typing.get_args(kind)[2]
    return msgspec.convert(result, kind)
