"""Following one file from version to version, backward and forward.

The store finds a path's versions by index. The edits of their commands say which of those are one
save, and which are the two ends of a rename.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache
from operator import attrgetter

from ckptfs.edits import renames
from ckptfs.edits.commands import Commands
from ckptfs.edits.files import ADDED, DELETED, MODIFIED, RENAMED, FileEdit
from ckptfs.model import Point, Version
from ckptfs.recorder.triggers import is_temporary
from ckptfs.store import versions
from ckptfs.store.contents import Contents
from ckptfs.store.store import Store

_CHANGE = attrgetter("change")


class FileHistory:
    """Knows the history up to `until`. Use it within one snapshot of the store."""

    def __init__(self, store: Store, until: Point | None = None) -> None:
        self.store = store
        self.commands = Commands(store, until)
        self.until = self.commands.until
        self.contents = Contents(store.content)
        self.under_name = cache(self._under_name)

    def since(self, path: bytes, after: int = -1) -> list[Version]:
        """Oldest first, the versions that had this path after a change."""
        found: list[Version] = []
        held = None
        for version in versions.under_name(self.store, path, self.until, after):
            edit = self.edit_of(version)
            if edit and edit.change > version.change:
                continue  # The name was freed only to be filled again.
            if edit and version.entry and edit.path == path:
                if edit.kind is MODIFIED and held and held.same_as(version.entry):
                    continue
                version = version._replace(kind=edit.kind, old_path=edit.old_path)
            elif version.old_path:
                version = version._replace(kind=RENAMED)
            found.append(version)
            held = version.entry
        return found

    def _under_name(self, path: bytes) -> list[Version]:
        """A new file that its command then renamed has its first versions under its first name."""
        found = self.since(path)
        edit = self.edit_of(found[0]) if found and found[0].kind is ADDED else None
        draft = edit.partner if edit else None
        if draft and draft.kind is DELETED and not is_temporary(draft.path):
            found[0] = found[0]._replace(kind=RENAMED, old_path=draft.path)
        return found

    def edit_of(self, version: Version) -> FileEdit | None:
        return self.commands.edit_at(version.change, version.path)

    def at(self, path: bytes, change: int) -> Version | None:
        own = self.under_name(path)
        index = bisect_right(own, change, key=_CHANGE)
        return own[index - 1] if index else None

    def previous(self, version: Version) -> Version | None:
        """The same file's version before this one, which may be its deletion."""
        if version.old_path:
            edit = self.edit_of(version)
            left = edit.partner.change if edit and edit.partner else version.change
            return self._last_held(version.old_path, left)
        before = self.at(version.path, version.change - 1)
        if before and before.entry and version.kind is ADDED:
            return None
        if before and not before.entry and self.new_place(before):
            # The name was free. This is another file, unless it was made from the one that left.
            earlier = self._last_held(version.path, before.change)
            is_made_from = earlier and renames.is_similar(
                self.contents, earlier.entry, version.entry
            )
            return earlier if is_made_from else None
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
        if version.entry and after.kind is not MODIFIED:  # Another file took the name.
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

    def _last_held(self, path: bytes, before: int) -> Version | None:
        own = self.under_name(path)
        index = bisect_left(own, before, key=_CHANGE)
        return next((v for v in reversed(own[max(index - 2, 0) : index]) if v.entry), None)

    def new_place(self, loss: Version) -> tuple[bytes, int] | None:
        """Where and when the file that had the path arrived, if this version is its leaving."""
        edit = self.edit_of(loss)
        if loss.entry and edit and edit.vacated:
            edit = edit.vacated
        elif loss.entry and (not loss.old_path or (edit and not edit.replaces)):
            return None
        if edit and edit.is_half_a_rename and edit.partner:
            return edit.partner.path, edit.partner.change
        if edit and (edit.kind is not RENAMED or edit.partner):
            return None
        path = versions.moved_to(self.store, loss.path, Point(self.until.line, loss.change))
        return (path, loss.change) if path else None

    def _arrival(self, loss: Version) -> Version | None:
        place, edit = self.new_place(loss), self.edit_of(loss)
        if not (place or loss.entry) and edit and edit.partner:
            saved = self.at(edit.partner.path, loss.change)
            return saved if saved and saved.old_path == loss.path else None
        if not (place and (arrival := self.at(*place))):
            return None
        # Onto a file with the same bytes, a rename makes no version of that one.
        renamed = Version(place[1], RENAMED, place[0], loss.path, arrival.entry)
        return arrival if arrival.change == place[1] else renamed
