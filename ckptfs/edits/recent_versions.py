"""Which removals were in force in each of a text's recent versions.

A line's absence does not show whether a tracked edit removed it, or this branch never had it. But
most moves of text end at bytes that the file has had, and for those it is known.
"""

from collections.abc import Iterable

from ckptfs.edits.line import Line, Means, is_same_turn
from ckptfs.store.reviews import Credits

_MOST_VERSIONS = 32


class RecentVersions:
    def __init__(self) -> None:
        self.bits: dict[bytes, int] = {}
        """By the hash of each version, oldest first, its bit in `Line.missed_in`."""
        self.revisited_by: Credits = ()
        """The tracked edit that came back to the current version, if one did."""

    @property
    def current(self) -> bytes:
        return next(reversed(self.bits), b"")

    def enter(self, content: bytes, credit: Credits = ()) -> None:
        bit = self.bits.pop(content, 0)
        self.revisited_by = credit if bit else ()
        if not bit and len(self.bits) == _MOST_VERSIONS:
            bit = self.bits.pop(next(iter(self.bits)))
        self.bits[content] = bit or 1 << len(self.bits)

    def leave(self, weave: Iterable[Line], credit: Credits = ()) -> None:
        """A version that a turn only passes through is remembered as it was before."""
        bit = self.bits.get(self.current, 0)
        for line in () if is_same_turn(self.revisited_by, credit) else weave:
            if line.is_missed:
                line.missed_in |= bit
            elif line.missed_in:
                line.missed_in &= ~bit

    def adopt(self, content: bytes, missed: set[Line], weave: Iterable[Line]) -> None:
        """Know the last version of another file, whose lines have joined the weave."""
        current = self.current
        if content not in self.bits:
            self.enter(content)
            bit = self.bits[content]
            self.enter(current)
            for line in weave:
                line.missed_in = line.missed_in | bit if line in missed else line.missed_in & ~bit

    def recall(self, weave: Iterable[Line], content: bytes, means: Means) -> None:
        """Put a known version's removals in force. Edits reach one by chance, and end no other."""
        bit = self.bits.get(content, 0)
        is_edit = means in (Means.HAND, Means.UNDO)
        for line in weave if bit else ():
            if line.removed_by and not line.is_present:
                line.is_missed = bool(line.missed_in & bit) or (line.is_missed and is_edit)
