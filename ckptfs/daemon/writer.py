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
    """One request to the recorder, which stays open while this thread writes files.

    Entering it stores all that was written. From `begin` until `end`, or until `with` is left, the
    thread's changes are put down to one new command. Both can save a checkpoint at that instant.
    """

    def __init__(self, place: Location, text: str, progress: Progress | None = None) -> None:
        self.run = 0
        self._place, self._text, self._progress = place, text, progress
        self._thread = _thread.get_native_id()
        self._request: client.Request | None = None
        self._has_begun = False

    def __enter__(self) -> Self:
        try:
            self._open()
        except NotMounted:
            from ckptfs.daemon import offline

            offline.sync(self._place, None)
        return self

    def __exit__(self, *exception: object) -> None:
        self._close()
        try:
            if self._thread in _unmounted_runs:
                sync(self._place)
            elif self._has_begun:
                with suppress(NotMounted):
                    client.request(self._place, "end", {"thread": self._thread})
        finally:
            _unmounted_runs.pop(self._thread, None)

    def begin(self, before: dict[str, Any] | None = None, denied: Sequence[Attempt] = ()) -> int:
        """Returns the checkpoint `before`, which is then durable, or 0.

        The command gets a row for what it has `denied` itself, although it changes nothing.
        """
        import msgspec

        self._has_begun = True  # The server may have heard of it even if the request fails.
        step = [before, msgspec.to_builtins(denied)]
        try:
            checkpoint, self.run = self._ask(step, lambda: self._open().ask(step))
        except NotMounted:
            from ckptfs.daemon import offline

            checkpoint = before and offline.save(self._place, before, None, None)
            run = _unmounted_runs[self._thread] = _own_run(self._place, self._thread, self._text)
            self.run = run.id
            if denied:
                offline.note_denied(self._place, run, denied)
        return checkpoint or 0

    def end(self, after: dict[str, Any]) -> int:
        """End at a checkpoint, which is durable on return."""
        afresh = {"thread": self._thread, "after": after}
        try:
            checkpoint = self._ask(after, lambda: client.request(self._place, "end", afresh))
        except NotMounted:
            from ckptfs.daemon import offline

            checkpoint = offline.save(self._place, after, None, _unmounted_runs.get(self._thread))
        self._has_begun = False
        _unmounted_runs.pop(self._thread, None)
        return int(checkpoint)

    def _ask(self, step: object, afresh: Callable[[], Any]) -> Any:
        """A recorder may have died, or a mount begun or ended, since the last step."""
        if self._request:
            with suppress(client.Unanswered):
                return self._request.ask(step)
        return afresh()

    def _open(self) -> client.Request:
        self._close()
        opening = {"thread": self._thread, "text": self._text}
        self._request = client.Request(self._place, "command", opening, progress=self._progress)
        return self._request

    def _close(self) -> None:
        if self._request:
            self._request.close()
            self._request = None


@contextmanager
def command(place: Location, text: str) -> Iterator[Command]:
    """A `Command` that has begun."""
    with Command(place, text) as begun:
        begun.begin()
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
