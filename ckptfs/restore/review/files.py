"""What becomes of one file's unreviewed edits when it changes."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from msgspec.structs import replace

from ckptfs import lines
from ckptfs.model import Entry, same
from ckptfs.restore.review import blocks
from ckptfs.restore.review.blocks import Lines, Rewrite, joined
from ckptfs.store.reviews import Block, Mode, Moved, Origin, Pending, Record, Replaced, Shelved
from ckptfs.store.store import Store

Reader = Callable[[Entry | None], Lines | None]
"""A version's lines. None unless it is text, and kept."""

_MOST_SHELVED = 100
_MOST_SHELVED_LINES = 5000


def reader(store: Store) -> Reader:
    @lru_cache(8)
    def read(entry: Entry | None) -> Lines | None:
        if not (entry and entry.is_file and entry.content) or entry.size > lines.MAX_TEXT_BYTES:
            return None
        if not store.content.has(entry.content):
            return None
        data = store.content.read(entry.content)
        return lines.split(data) if lines.is_text(data) else None

    return read


def same_bytes(first: Entry | None, second: Entry | None) -> bool:
    if first and second and first.is_file and second.is_file:
        second = second._replace(mode=first.mode)
    return same(first, second)


def written(
    record: Record, source: bytes, path: bytes, new: Entry | None, origin: Origin, read: Reader
) -> Record:
    """An agent has made `new`, at `path`, of the file that was at `source`."""
    before = record.pending
    was = before.replaced.was if before.replaced else before.entry
    moved, mode, found, replaced = before.moved, before.mode, before.blocks, None
    if path != source and was:
        moved = Moved(moved.was if moved else source, joined(moved.by if moved else (), [origin]))
    if was and new and was.is_file and new.is_file and was.mode != new.mode:
        mode = Mode(mode.was if mode else was.mode, joined(mode.by if mode else (), [origin]))
    if not same_bytes(was, new):
        old_text, text = read(was), read(new)
        if old_text is None or text is None:
            replaced = Replaced(
                was, joined(before.replaced.by if before.replaced else (), [origin])
            )
        elif (left := blocks.after_undoing(found, old_text, text)) is not None:
            found = tuple(left)
        else:
            found = tuple(blocks.after_agent(found, old_text, text, origin))
    after = _settled(Pending(new, found, replaced, moved, mode), path)
    is_gone = not same_bytes(before.entry, new)
    present = {(block.by, block.mark) for block in found}
    gone = [block for block in before.blocks if (block.by, block.mark) not in present]
    lost = Pending(before.entry, tuple(gone)) if not before.replaced else before
    return Record(after, _shelve(record.shelf, source, lost, read) if is_gone else record.shelf)


def _settled(pending: Pending, path: bytes) -> Pending:
    """Without a name or a mode that is again as it was."""
    if pending.moved and pending.moved.was == path:
        pending = replace(pending, moved=None)
    if pending.mode and pending.entry and pending.mode.was == pending.entry.mode:
        pending = replace(pending, mode=None)
    return pending


def changed(
    record: Record, source: bytes, path: bytes, new: Entry | None, read: Reader, *, is_by_hand: bool
) -> Record:
    """The same for a change that is not to review: a person's, or one that only moves text."""
    before = record.pending
    after, lost = replace(before, entry=new), Pending(before.entry)
    old_text, text = read(before.entry), read(new)
    if path != source:
        after, lost = replace(after, moved=None), replace(lost, moved=before.moved)
    if before.entry and new and before.entry.mode != new.mode:
        after, lost = replace(after, mode=None), replace(lost, mode=before.mode)
    if same_bytes(before.entry, new):
        rewrite = None
    elif old_text is None or text is None or (before.replaced and before.replaced.was):
        after, lost = Pending(new, moved=after.moved if new and before.entry else None), before
        rewrite = Rewrite(old_text or [], text) if text else None
        if before.replaced and same_bytes(before.replaced.was, new):
            after = replace(before, entry=new, replaced=None)
    else:
        rewrite = Rewrite(old_text, text)
        had = before.blocks
        if before.replaced:  # A new file is no longer all the agent's.
            had = (Block(0, [], old_text, before.replaced.by, 0),) if old_text else ()
            lost = replace(lost, replaced=before.replaced)
        left = blocks.after_undoing(had, old_text, text)
        if left is None:
            rests = [(block, rewrite.rest_of(block)) for block in had]
            left = [piece for _, pieces in rests for piece in pieces]
            gone = [block for block, pieces in rests if not pieces]
        else:
            present = {(block.by, block.mark) for block in left}
            gone = [block for block in had if (block.by, block.mark) not in present]
        after = replace(after, blocks=tuple(left), replaced=None)
        lost = lost if before.replaced else replace(lost, blocks=tuple(gone))
    shelf = []
    for shelved in record.shelf:
        rest = shelved
        if shelved.is_by_hand or not is_by_hand:
            after, rest = _take_back(after, before, shelved, source, path, rewrite)
        shelf += [rest] * bool(rest.pending)
    return Record(_settled(after, path), _shelve(shelf, source, lost, read, is_by_hand))


def _take_back(
    now: Pending,
    before: Pending,
    shelved: Shelved,
    source: bytes,
    path: bytes,
    rewrite: Rewrite | None,
) -> tuple[Pending, Shelved]:
    """Move from the shelf what the change from `before` has brought back."""
    then = shelved.pending
    is_new = not same_bytes(before.entry, now.entry)
    is_twin = is_new and same_bytes(then.entry, now.entry)
    if then.replaced:
        return (
            (replace(then, entry=now.entry), replace(shelved, pending=Pending()))
            if is_twin
            else (now, shelved)
        )
    if then.moved and shelved.path == path and (path != source or is_twin) and not now.moved:
        now, then = replace(now, moved=then.moved), replace(then, moved=None)
    modes = [entry and entry.mode for entry in (before.entry, then.entry, now.entry)]
    if then.mode and modes[0] != modes[1] == modes[2]:
        now, then = replace(now, mode=then.mode), replace(then, mode=None)
    found, left, neighbours = list(now.blocks), [], []
    for block, around in zip(then.blocks, shelved.neighbours, strict=True):
        back = block if is_twin else rewrite and rewrite.brings(block, around)
        if back and not now.replaced and not any(_overlap(back, other) for other in found):
            found.append(back)
        else:
            left.append(block)
            neighbours.append(around)
    now = replace(now, blocks=tuple(sorted(found, key=lambda block: (block.start, block.end))))
    return now, replace(shelved, pending=replace(then, blocks=tuple(left)), neighbours=neighbours)


def _overlap(first: Block, second: Block) -> bool:
    is_same = (first.start, first.old, first.new) == (second.start, second.old, second.new)
    return is_same or (first.start < second.end and second.start < first.end)


def _shelve(
    shelf: Iterable[Shelved], path: bytes, lost: Pending, read: Reader, is_by_hand: bool = False
) -> tuple[Shelved, ...]:
    found = list(shelf)
    if lost:
        text = read(lost.entry) or []
        neighbours = [blocks.neighbours_of(block, text) for block in lost.blocks]
        found.insert(0, Shelved(path, lost, neighbours, is_by_hand))
    size = 0
    for index, shelved in enumerate(found):
        if index == _MOST_SHELVED or size > _MOST_SHELVED_LINES:
            return tuple(found[:index])
        size += sum(len(block.old) + len(block.new) for block in shelved.pending.blocks)
    return tuple(found)


def kept(record: Record, left: Pending) -> Record:
    """All but `left` has been kept, and so is not to come back from the shelf either."""
    before = record.pending
    done = [block.new or block.old for block in before.blocks if block not in left.blocks]

    def is_done(then: Pending) -> bool:
        if then.replaced:
            return same_bytes(then.entry, before.entry) or (not left and not then.replaced.was)
        return any((block.new or block.old) in done for block in then.blocks)

    return Record(left, tuple(each for each in record.shelf if not is_done(each.pending)))
