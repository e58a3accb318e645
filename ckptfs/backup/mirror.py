"""One committed state of a store, laid out as the folder that restic reads; and the way back.

restic stores a changed file in blobs of about a megabyte, and one edit changes pages all over the
database. So the two files that change, the database and the newest pack, are cut into small
pieces, of which only those that differ are written again. restic passes over the others unread,
as it does over the full packs, which are hard links.
"""

import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from ckptfs import config
from ckptfs.errors import CkptfsError, Damaged
from ckptfs.store import backup_state, purge, reclaim
from ckptfs.store.location import Location
from ckptfs.store.packs import REPAIR_HINT, unpacked
from ckptfs.store.schema import DATABASE
from ckptfs.store.store import Store

_PIECE_SIZE = 32 * 1024
_PIECES_IN_FOLDER = 32
"""restic stores a folder's whole listing again when one file in it has changed."""
_LISTING = "files.json"
_SETTINGS = os.path.basename(config.config_path(""))
_SPARE_ROOM = 16 * 1024**2
_ATTEMPTS = 20


class File(NamedTuple):
    size: int
    mtime_ns: int = 0
    """Set for a pack that is linked whole. It is checked again when this differs."""


class Commit(NamedTuple):
    """Where the store's history stood at one commit."""

    history: str
    change: int
    checkpoint: int
    purges: int


class Frozen(NamedTuple):
    commit: Commit
    files: dict[str, File]
    file_count: int
    """How many files restic must find in the folder."""


class Mirror:
    """The holder of the backup's lock uses it. Leaving it frees all but the pieces."""

    def __init__(self, place: Location) -> None:
        self._place = place
        self.folder = Path(backup_state.mirror_path(place.store))
        self._copy = Path(backup_state.path(place.store, DATABASE))
        self._packs = self.folder / "packs"
        self._wanted: set[str] = set()

    def __enter__(self) -> "Mirror":
        return self

    def __exit__(self, *exception: object) -> None:
        self._release()

    def _release(self) -> None:
        """A link that stayed would keep a pack's room in use after gc has removed it."""
        for path in [*self._packs.glob("*.pack"), *self._copy.parent.glob(f"{DATABASE}*")]:
            path.unlink(missing_ok=True)

    def update(self, *, reached: tuple[int, int], check_all: bool) -> Frozen:
        """Raises Damaged, with the pieces as they were, unless the store's newest state is sound.

        `reached` is the change and checkpoint of the last good backup.
        """
        self._release()
        self.folder.mkdir(exist_ok=True)
        self._packs.mkdir(exist_ok=True)
        checked = {} if check_all else _listing(self.folder)
        try:
            with Store(self._place.store) as store:
                commit, packs, known_damage = self._freeze(store)
            if commit.change < reached[0] or commit.checkpoint < reached[1]:
                raise Damaged(
                    "The store has lost history that its last backup has.",
                    "`ckptfs recover REPO DIR` brings that back. To go on with the store as it is,"
                    " run `ckptfs backup REPO` again.",
                )
            files = {f"packs/{pack.name}": _stamp(pack) for pack in packs.values()}
            changed = {
                number: pack
                for number, pack in packs.items()
                if checked.get(f"packs/{pack.name}") != files[f"packs/{pack.name}"]
            }
            self._check(changed, known_damage)
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL:
                raise _no_room() from error
            raise Damaged(f"The store's database is damaged: {error}.", REPAIR_HINT) from error
        self._wanted = {str(pack) for pack in packs.values() if pack.exists()}
        growing = {DATABASE: self._copy}
        if packs and (newest := packs[max(packs)]).exists():
            growing[f"packs/{newest.name}"] = newest
            self._wanted.remove(str(newest))
        for name, source in growing.items():
            files[name] = self._cut(source, name)
        self._copy.unlink()
        with suppress(FileNotFoundError):
            settings = Path(config.config_path(self._place.store)).read_bytes()
            self._write(self.folder / _SETTINGS, settings)
            files[_SETTINGS] = File(len(settings))
        self._write(self.folder / _LISTING, msgspec.json.encode(files))
        self._remove_unwanted()
        return Frozen(commit, files, len(self._wanted))

    def is_still(self, frozen: Frozen) -> bool:
        """Whether nothing has written to a linked pack since it was checked."""
        linked = {self.folder / name: file for name, file in frozen.files.items() if file.mtime_ns}
        return all(_stamp(path) in (file, File(0)) for path, file in linked.items())

    def _freeze(self, store: Store) -> tuple[Commit, dict[int, Path], set[bytes]]:
        """Link the packs of one commit, and copy its database. The writer never waits for this."""
        for _ in range(_ATTEMPTS):
            with store.snapshot():
                compactions = store.get_meta("compactions")
                numbers = [number for (number,) in store.db.execute("SELECT id FROM packs")]
                packs = {number: self._link(store.packs.path(number)) for number in numbers}
                # A pack that gc did not take away is really missing, and the check will say so.
                if all(map(Path.exists, packs.values())) or compactions == self._compactions():
                    self._copy_database(store)
                    return _commit(store), packs, store.packs.known_damage
            self._release()
        raise CkptfsError("gc kept moving the store's content.", "Try again when it has finished.")

    def _compactions(self) -> object:
        with Store(self._place.store) as newest:
            return newest.get_meta("compactions")

    def _link(self, pack: str) -> Path:
        link = self._packs / os.path.basename(pack)
        with suppress(FileNotFoundError):
            os.link(pack, link)
        return link

    def _copy_database(self, store: Store) -> None:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        size = store.db.execute(query).fetchone()[0]
        copies = 1 if (self.folder / _LISTING).exists() else 2
        if reclaim.free_space(store) < copies * size + _SPARE_ROOM:
            raise _no_room()  # The room that is left belongs to the recorder.
        with closing(sqlite3.connect(self._copy)) as copy:
            copy.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")
            store.db.backup(copy)

    def _check(self, packs: dict[int, Path], known_damage: set[bytes]) -> None:
        """Damage that a repair has already given up on must not keep new work out of backups."""
        with closing(sqlite3.connect(f"{self._copy.as_uri()}?immutable=1", uri=True)) as copy:
            if (verdict := copy.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict.splitlines()[-1])
            number, data = None, b""
            for digest, pack, start, stored, size in copy.execute(
                "SELECT hash, pack, start, stored, size FROM chunks"
                f" WHERE pack IN ({','.join(map(str, packs))}) ORDER BY pack"
            ):
                if pack != number:
                    number, data = pack, packs[pack].read_bytes() if packs[pack].exists() else b""
                is_sound = unpacked(digest, data[start : start + stored], size) is not None
                if not is_sound and digest not in known_damage:
                    raise Damaged(f"The store's pack {packs[pack].name} is damaged.", REPAIR_HINT)

    def _cut(self, source: Path, name: str) -> File:
        size = 0
        with open(source, "rb") as file:
            for index, piece in enumerate(iter(partial(file.read, _PIECE_SIZE), b"")):
                self._write(_piece_path(self.folder, name, index), piece)
                size += len(piece)
        return File(size)

    def _write(self, path: Path, data: bytes) -> None:
        self._wanted.add(str(path))
        with suppress(FileNotFoundError):
            if path.read_bytes() == data:
                return
        for folder in (path.parent.parent, path.parent):  # A deleted store is not made again.
            folder.mkdir(exist_ok=True)
        path.write_bytes(data)

    def _remove_unwanted(self) -> None:
        for folder, _, names in os.walk(self.folder, topdown=False):
            for path in {os.path.join(folder, name) for name in names} - self._wanted:
                os.unlink(path)
            if not os.listdir(folder):
                os.rmdir(folder)


def remove(store: str) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(backup_state.mirror_path(store))


def _commit(store: Store) -> Commit:
    query = "SELECT uuid, head, last_checkpoint FROM lines WHERE id = 0"
    history, change, checkpoint = store.db.execute(query).fetchone()
    return Commit(history, change, checkpoint, purge.finished(store))


def _no_room() -> CkptfsError:
    return CkptfsError(
        "The store's disk has no room for a copy of its database.", "Free some disk space."
    )


def _stamp(pack: Path) -> File:
    with suppress(FileNotFoundError):
        found = pack.stat()
        return File(found.st_size, found.st_mtime_ns)
    return File(0)


def _piece_path(folder: Path, name: str, index: int) -> Path:
    group, number = divmod(index, _PIECES_IN_FOLDER)
    return folder / f"{name}.pieces/{group:06d}/{number:02d}"


def _listing(folder: Path) -> dict[str, File]:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode((folder / _LISTING).read_bytes(), type=dict[str, File])
    return {}


def assemble(folder: Path, store: Path) -> None:
    """Make a store's files out of a mirror that restic has restored.

    Raises Damaged if a part is missing, as when the store was deleted while restic was reading.
    """
    files = _listing(folder)
    if DATABASE not in files:
        raise Damaged("It has no list of its files.")
    (store / "packs").mkdir(mode=0o700)
    for name, file in files.items():
        if name not in (DATABASE, _SETTINGS) and not Path(name).match("packs/*.pack"):
            raise Damaged(f"It lists {name}, which this ckptfs does not know.", "Upgrade ckptfs.")
        target = store / ("packs" if name.endswith(".pack") else "") / os.path.basename(name)
        if (folder / name).is_file():
            (folder / name).rename(target)
        else:
            _join(_pieces(folder, name), target)
        if target.stat().st_size != file.size:
            raise Damaged(f"It has only a part of {name}.")


def _pieces(folder: Path, name: str) -> Iterator[bytes]:
    return map(Path.read_bytes, sorted((folder / f"{name}.pieces").glob("*/*")))


def _join(pieces: Iterable[bytes], target: Path) -> None:
    with open(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.writelines(pieces)
