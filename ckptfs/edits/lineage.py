"""Following many files at once through edits, to learn where each belongs without some of them."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from ckptfs.edits.files import ADDED, DELETED, MODIFIED, FileEdit
from ckptfs.model import LOCAL, Point
from ckptfs.store.store import Store


class Passage(NamedTuple):
    """What one edit did to one file. A path is None where the file does not exist."""

    edit: FileEdit
    is_reversed: bool
    since: int
    """The change at which the file last had `path_before`."""
    path_before: bytes | None
    path_after: bytes | None


class _Slot(NamedTuple):
    parent: File
    name: bytes


class File:
    """A file or folder as a person thinks of it, whatever its inodes and names."""

    def __init__(self, slot: _Slot | None, *, is_unwanted: bool = False) -> None:
        self.slot = self.wanted_slot = slot
        self.wanted_at: dict[_Slot | None, _Slot | None] = {}
        """Where it belonged when others moved it from each slot, in case they move it back."""
        self.is_unwanted = is_unwanted
        """Whether a reversed edit made it, so that it has no earlier name to go back to."""
        self.exists = True
        self.is_dir = True
        self.passages: list[Passage] = []
        self.occupants: dict[bytes, File] = {}
        """For each name in a folder, the last file that had it."""
        self.deceased: dict[bytes, File] = {}
        """For each name in a folder, the last file that was deleted there."""

    @property
    def is_affected(self) -> bool:
        return any(passage.is_reversed for passage in self.passages)

    def child(self, name: bytes) -> File | None:
        found = self.occupants.get(name)
        return found if found and found.exists and found.slot == (self, name) else None

    def path(self, *, wanted: bool = False) -> bytes | None:
        """None if the wanted folders would hold each other."""
        names: dict[File, bytes] = {}
        file = self
        while slot := file.wanted_slot if wanted else file.slot:
            if file in names:
                return None
            names[file] = slot.name
            file = slot.parent
        return b"/".join(reversed(names.values()))


class Lineage:
    """The files that `edits` name. Those edits that have a row in `chosen` are to be reversed."""

    def __init__(self, store: Store, edits: list[FileEdit], chosen: Container[int]) -> None:
        self._store = store
        self._root = File(None)
        self._leaving: dict[FileEdit, File] = {}
        self.affected: dict[File, None] = {}
        for edit in edits:
            is_reversed = any(row in chosen for row in edit.rows)
            for path in self._names(edit) if is_reversed else [edit.path]:
                self._follow(edit, path, is_reversed)

    def _names(self, edit: FileEdit) -> list[bytes]:
        """A write in place shows under every name of a file that has hard links."""
        row = edit.row
        if row.kind is not MODIFIED or row.old_path or row.is_dir:
            return [edit.path]
        return self._store.tree(Point(LOCAL, row.id)).paths(row.node) or [edit.path]

    def _slot(self, path: bytes) -> _Slot:
        *parents, name = path.split(b"/")
        folder = self._root
        for parent in parents:
            folder = self._occupant(_Slot(folder, parent))
        return _Slot(folder, name)

    def _occupant(self, slot: _Slot) -> File:
        found = slot.parent.child(slot.name)
        if found is None:
            found = slot.parent.occupants[slot.name] = File(slot)
        return found

    def _follow(self, edit: FileEdit, path: bytes, is_reversed: bool) -> None:
        passage = Passage(edit, is_reversed, edit.since, path, path)
        if edit.is_half_a_rename:
            if edit.partner and edit.partner.change > edit.change:
                file = self._leaving[edit] = self._occupant(self._slot(path))
                file.exists = False
            return
        slot = self._slot(path)
        if edit.old_path:
            self._rename(passage._replace(path_before=edit.old_path), edit.old_path, slot)
        elif edit.kind is ADDED:
            # A name that is used again is the same file, as when git brings one back.
            known = slot.parent.deceased.pop(slot.name, None)
            last = slot.parent.occupants.get(slot.name)
            if not (known or is_reversed) and last and not (last.exists or last.is_dir):
                known = last  # It was renamed, and then deleted.
            if not (known and not known.exists and known.is_dir == edit.row.is_dir):
                known = File(slot, is_unwanted=is_reversed)
            self._add(known, passage._replace(path_before=None), slot)
        else:
            after = None if edit.kind is DELETED else path
            self._add(self._occupant(slot), passage._replace(path_after=after))

    def _rename(self, passage: Passage, source: bytes, slot: _Slot) -> None:
        edit, deletion = passage.edit, passage.edit.partner
        file = self._leaving.pop(deletion, None) if deletion else None
        file = file or self._occupant(self._slot(source))
        if edit.replaces:
            after = self._store.tree(Point(LOCAL, edit.change))
            exchanged = None if deletion else after.get(source)
            other = self._occupant(slot)
            lost = passage._replace(path_before=edit.path, path_after=source if exchanged else None)
            self._add(other, lost, file.slot if exchanged else None)
            other.is_dir = bool(exchanged and exchanged.is_dir)
        self._add(file, passage._replace(since=deletion.since) if deletion else passage, slot)

    def _add(self, file: File, passage: Passage, slot: _Slot | None = None) -> None:
        file.passages.append(passage)
        file.exists, file.is_dir = passage.path_after is not None, passage.edit.row.is_dir
        if passage.is_reversed:
            self.affected[file] = None
        if slot:
            if slot != file.slot and (file.is_unwanted or not passage.is_reversed):
                file.wanted_at[file.slot] = file.wanted_slot
                file.wanted_slot = file.wanted_at.get(slot, slot)
            file.slot = slot
            slot.parent.occupants[slot.name] = file
        elif not file.exists and file.slot:
            file.slot.parent.deceased[file.slot.name] = file
