"""Marking the operations that only the person may ask of the store's writer."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
Words = Callable[..., list[str] | None]


class Reservation(NamedTuple):
    what: str
    words: Words
    """Given the operation's arguments, this returns the command for the person to run.

    It returns None if anybody may ask with these arguments.
    """


RESERVED: dict[Callable[..., Any], Reservation] = {}


def for_the_person(what: str, words: Words) -> Callable[[Function], Function]:
    def reserve(operation: Function) -> Function:
        RESERVED[operation] = Reservation(what, words)
        return operation

    return reserve
