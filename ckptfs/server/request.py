"""The request being served. There is only ever one."""

from collections.abc import Callable
from typing import NamedTuple


class Caller:
    __slots__ = ("books", "drops_setid", "gid", "node", "thread", "uid", "umask")

    def __init__(self) -> None:
        self.node = 0
        self.uid = 0
        self.gid = 0
        self.thread = 0
        self.umask = 0
        self.drops_setid = False
        """Whether its write or truncation must clear the setuid and setgid bits."""
        self.books: Callable[[], None] | None = None
        """This work follows the answer, and comes before anything else that the server does.

        The server may die first, so the next one must be able to redo it. What it records must be
        known already, as the caller may have changed the file behind the mount by then.
        """

    def keep_books(self) -> None:
        if books := self.books:
            self.books = None
            books()


class Settings(NamedTuple):
    """What a `setattr` asks for. Times are nanoseconds; `now` means that both are the present."""

    size: int | None
    mode: int | None
    uid: int
    gid: int
    atime_ns: int | None
    mtime_ns: int | None
    now: bool
