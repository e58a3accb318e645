"""Changing the store from any process: through the recorder, or directly when there is none."""

from __future__ import annotations

import _thread
from contextlib import contextmanager

from ckptfs.errors import NotMounted
from ckptfs.protocol import client

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterator, Sequence
    from typing import Any, Concatenate, ParamSpec, TypeVar, overload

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


@contextmanager
def command(place: Location, text: str) -> Iterator[int]:
    """Put this thread's changes down to one new command, and give its run's id."""
    thread = _thread.get_native_id()
    try:
        run = client.request(place, "sync", {"thread": thread, "command": text})["run"]
    except NotMounted:
        sync(place)
        run = (_unmounted_runs.setdefault(thread, _own_run(place, thread, text))).id
    try:
        yield run
    finally:
        try:
            if thread in _unmounted_runs:
                sync(place)
            else:
                client.request(place, "sync", {"thread": thread})
        finally:
            _unmounted_runs.pop(thread, None)


def note_denied(place: Location, text: str, attempts: list[Attempt]) -> None:
    """Give a row to what this thread's command has refused to do. Call it within `command`."""
    import msgspec

    thread = _thread.get_native_id()
    try:
        request = {"thread": thread, "command": text, "denied": msgspec.to_builtins(attempts)}
        client.request(place, "sync", request)
    except NotMounted:
        from ckptfs.daemon import offline

        offline.note_denied(place, _own_run(place, thread, text), attempts)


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
