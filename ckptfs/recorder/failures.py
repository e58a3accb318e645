"""What the recorder makes of its own failures, so that one bad thing stops only itself."""

import errno
import sqlite3
from collections import Counter
from typing import NamedTuple

FREE_SPACE = "Free some disk space, or run `ckptfs gc`. Your files are not affected."
_CHANCES = 2


class Problem(NamedTuple):
    cause: str
    hint: str


def is_out_of_space(error: BaseException) -> bool:
    is_full = getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL
    return is_full or getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT)


def is_damage(error: BaseException) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_of_store(error: BaseException) -> bool:
    """Whether any record would have failed, so that passing this one over would not help.

    Errors of the workspace's own files never get this far: they make a path not kept.
    """
    return isinstance(error, OSError | sqlite3.OperationalError) or is_damage(error)


def describe(error: BaseException) -> Problem:
    cause = f"History cannot be written: {getattr(error, 'strerror', None) or error}."
    if is_out_of_space(error):
        return Problem(cause, FREE_SPACE)
    if is_damage(error):
        return Problem(cause, "Run `ckptfs verify --repair`. Your files are not affected.")
    return Problem(cause, "`ckptfs doctor` shows where the log is. Your files are not affected.")


class Faults:
    """Counts faults in ckptfs itself: first against the file in hand, then against the record."""

    def __init__(self) -> None:
        self.inodes: set[int] = set()
        self._of_inodes: Counter[int] = Counter()
        self._of_records: Counter[int] = Counter()

    def note(self, position: int, inode: int) -> None:
        if inode and inode not in self.inodes:
            self._of_inodes[inode] += 1
            if self._of_inodes[inode] >= _CHANCES:
                self.inodes.add(inode)
        else:
            self._of_records[position] += 1

    @property
    def has_any(self) -> bool:
        return bool(self._of_inodes or self._of_records)

    def is_hopeless(self, position: int) -> bool:
        return self._of_records[position] >= _CHANCES
