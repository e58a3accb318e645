"""A row of `reviews` as release 0.1.0 wrote it. `edits/older_rows.py` converts it when read."""

from msgspec import Struct

from ckptfs.model import Entry, Run


class OldCredit(Struct, frozen=True, array_like=True):
    change: int
    run: Run
    turn: int | None


class Block(Struct, frozen=True, array_like=True):
    start: int
    old: list[bytes]
    new: list[bytes]
    by: tuple[OldCredit, ...]
    number: int


class OldReplaced(Struct, frozen=True, array_like=True):
    was: Entry | None
    by: tuple[OldCredit, ...]


class OldMoved(Struct, frozen=True, array_like=True):
    was: bytes
    by: tuple[OldCredit, ...]


class OldMode(Struct, frozen=True, array_like=True):
    was: int
    by: tuple[OldCredit, ...]


class Pending(Struct, frozen=True):
    """What was to review in one version. With `replaced`, the blocks are in the version before."""

    entry: Entry | None = None
    blocks: tuple[Block, ...] = ()
    replaced: OldReplaced | None = None
    moved: OldMoved | None = None
    mode: OldMode | None = None


class SetAside(Struct, frozen=True, array_like=True):
    """What had left the file without being kept, with the lines around each of its blocks."""

    path: bytes
    pending: Pending
    neighbours: list[tuple[bytes, bytes]]
    is_by_hand: bool = False


class OlderRow(Struct, frozen=True, array_like=True):
    pending: Pending = Pending()
    set_aside: tuple[SetAside, ...] = ()
    """Newest first."""

    @property
    def _states(self) -> list[Pending]:
        return [self.pending, *(each.pending for each in self.set_aside)]

    @property
    def names(self) -> list[bytes]:
        moved = (state.moved.was for state in self._states if state.moved)
        return [*moved, *(each.path for each in self.set_aside)]

    @property
    def needed(self) -> list[Entry | None]:
        return [self.pending.entry, *(each.replaced.was for each in self._states if each.replaced)]
