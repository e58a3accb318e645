"""Following a file from version to version, as a person would.

The journal has what programs did: drafts renamed into place, files deleted and made again. Here
each of those is one edit, and a rename joins the versions under two names.
"""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache, partial
from heapq import nlargest
from operator import attrgetter

from ckptfs import lines
from ckptfs.lines import comparable
from ckptfs.model import FIRST_COPY, ChangeKind, Entry, Point, Run, Version
from ckptfs.recorder.triggers import is_temporary
from ckptfs.store import versions
from ckptfs.store.run_effects import effects_of
from ckptfs.store.store import Store

_SIMILAR_ENOUGH = 0.5
_MOST_COMPARED = 20
_CHANGE = attrgetter("change")


class FileHistory:
    """Knows the history up to `until`. Use it within one snapshot of the store."""

    def __init__(self, store: Store, until: Point | None = None) -> None:
        self.store = store
        self.until = until or store.journal.head
        self._journal = store.journal_of(self.until.line)
        self.under_name = cache(self._under_name)
        self.run_of = cache(self._run_of)
        self.effects = cache(partial(effects_of, store, self.until.line))
        self.text = lru_cache(8)(self._text)

    def at(self, path: bytes, change: int) -> Version | None:
        own = self.under_name(path)
        index = bisect_right(own, change, key=_CHANGE)
        return own[index - 1] if index else None

    def previous(self, version: Version) -> Version | None:
        """The same file's version before this one, which may be its deletion."""
        if version.old_path:
            return self._last_held(version.old_path, version.change)
        before = self.at(version.path, version.change - 1)
        if before and not before.entry and self._moved_to(before):
            # The name was free. This is another file, unless it was made from the one that left.
            left = self._last_held(version.path, before.change)
            return left if left and self.is_similar(left.entry, version.entry) else None
        return before

    def next(self, version: Version) -> Version | None:
        """The same file's version after this one, under whatever name."""
        own = self.under_name(version.path)
        index = bisect_right(own, version.change, key=_CHANGE)
        if index == len(own):
            return None
        after = own[index]
        if not after.entry:
            return self._arrival(after) or after
        if after.old_path and version.entry:  # Another file took the name.
            return self._arrival(after)
        return None if after.old_path else after

    def past(self, version: Version | None) -> Iterator[Version]:
        """Newest first, starting with the one given."""
        while version:
            yield version
            version = self.previous(version)

    def future(self, version: Version) -> Iterator[Version]:
        while after := self.next(version):
            yield (version := after)

    def life(self, path: bytes, change: int | None = None) -> list[Version]:
        """Newest first, the versions of the one file that had this path last, or by `change`."""
        start = self._last_held(path, (self.until.change if change is None else change) + 1)
        return [*reversed(list(self.future(start))), *self.past(start)] if start else []

    def all_named(self, path: bytes) -> list[Version]:
        """Newest first: `life`, and also the other files that had this path, until they lost it."""
        found = dict.fromkeys(self.life(path))
        for version in reversed(self.under_name(path)):
            if not version.entry and (arrival := self._arrival(version)):
                found[arrival] = None
                continue
            for older in self.past(version):
                if older in found:
                    break
                found[older] = None
        return sorted(found, key=_CHANGE, reverse=True)

    def is_similar(self, old: Entry | None, new: Entry | None) -> bool:
        if not (old and new and old.size and new.size):
            return False
        if old.content and old.content == new.content:
            return True
        first, second = (set((self.text(e) or b"").split(b"\n")) - {b""} for e in (old, new))
        return len(first & second) >= _SIMILAR_ENOUGH * max(len(first), len(second), 1)

    def _text(self, entry: Entry) -> bytes | None:
        if not entry.is_file or entry.content is None or entry.size > lines.MAX_TEXT_BYTES:
            return None
        return comparable(self.store.content.read(entry.content))

    def _run_of(self, change: int) -> Run | None:
        """None for the first copy, and where retention has merged several changes."""
        if change <= FIRST_COPY or self._journal.thinned(change - 1, change):
            return None
        record = self._journal.change(change)
        return self._journal.run(record.run) if record else None

    def _is_one_run(self, first: int, second: int) -> bool:
        run = self.run_of(first)
        return run is not None and run == self.run_of(second)

    def _last_held(self, path: bytes, before: int) -> Version | None:
        own = self.under_name(path)
        index = bisect_left(own, before, key=_CHANGE)
        return next((v for v in reversed(own[max(index - 2, 0) : index]) if v.entry), None)

    def _moved_to(self, loss: Version) -> bytes | None:
        return versions.moved_to(self.store, loss.path, Point(self.until.line, loss.change))

    def _arrival(self, loss: Version) -> Version | None:
        """What the file became, if the change that took its name gave it another."""
        path = self._moved_to(loss)
        if not (path and (arrival := self.at(path, loss.change))):
            return None if loss.entry else self._added_for(loss)
        # Onto a file with the same bytes, a rename makes no version of that one.
        renamed = Version(loss.change, ChangeKind.RENAMED, path, loss.path, arrival.entry)
        return arrival if arrival.change == loss.change else renamed

    def _under_name(self, path: bytes) -> list[Version]:
        """Oldest first."""
        found: list[Version] = []
        for version in versions.under_name(self.store, path, self.until):
            if version.entry and version.old_path:
                if self._is_draft(version, has_past=bool(found)):
                    kind = ChangeKind.MODIFIED if found and found[-1].entry else ChangeKind.ADDED
                    version = version._replace(kind=kind, old_path=None)
                else:
                    version = version._replace(kind=ChangeKind.RENAMED)
            if version.entry and version.kind is ChangeKind.ADDED:
                if found and self._is_rewrite(found[-2], found[-1], version):
                    found.pop()
                    if (old := found[-1].entry) and old.same_as(version.entry):
                        continue
                    version = version._replace(kind=ChangeKind.MODIFIED)
                elif source := self._deleted_for(version):
                    version = version._replace(kind=ChangeKind.RENAMED, old_path=source)
            found.append(version)
        return found

    def _is_draft(self, rename: Version, has_past: bool) -> bool:
        """Whether the command that renamed the file had made it, only to put it in place."""
        assert rename.entry and rename.old_path
        made = versions.first_named(self.store, rename.entry.node, rename.change)
        is_own = made is not None and self._is_one_run(made, rename.change)
        return is_own and (has_past or is_temporary(rename.old_path))

    def _is_rewrite(self, old: Version, loss: Version, new: Version) -> bool:
        """Whether one command freed the name and filled it again, as git and vim do."""
        if not self._is_one_run(loss.change, new.change):
            return False
        moved = self._moved_to(loss)
        return not moved or is_temporary(moved) or self.is_similar(old.entry, new.entry)

    def _deleted_for(self, added: Version) -> bytes | None:
        """git and `restore` make a rename by deleting one file and then writing a similar one."""
        run = self.run_of(added.change)
        deleted = self.effects(run.id).deleted if run else {}
        for path in _likeliest(added.path, deleted):
            if deleted[path] < added.change:
                old = self.store.tree(Point(self.until.line, deleted[path] - 1)).get(path)
                if self.is_similar(old, added.entry):
                    return path
        return None

    def _added_for(self, deletion: Version) -> Version | None:
        run = self.run_of(deletion.change)
        added = self.effects(run.id).added if run else {}
        made = (self.at(path, added[path]) for path in _likeliest(deletion.path, added))
        later = (each for each in made if each and each.change > deletion.change)
        return next((each for each in later if each.old_path == deletion.path), None)


def _likeliest(path: bytes, others: Iterable[bytes]) -> list[bytes]:
    """A few of the paths that may be the other end of a rename, by how much of it they share."""
    folder, name = os.path.split(path)
    kept = (other for other in others if other != path)
    near = nlargest(_MOST_COMPARED, kept, key=lambda p: (p.endswith(name), p.startswith(folder)))
    return [other for other in near if not is_temporary(other)]
