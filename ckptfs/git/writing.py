"""The files that a repository is to have, for a plan to write along with all others."""

import re
import stat
from collections.abc import Iterable, Mapping

from ckptfs.git.folders import FindRepository
from ckptfs.git.lost_objects import LARGE_FILE, OBJECT_FILE, lost_objects
from ckptfs.git.reftable import ReflogEntry, encode_table
from ckptfs.git.state import HEAD, TABLES, GitDir
from ckptfs.model import Entry, ancestors, join, parent_of
from ckptfs.store.content import hash_of
from ckptfs.store.contents import Contents
from ckptfs.store.tree import Tree

_FOLDER = Entry(0, stat.S_IFDIR | 0o755, 0, 0, None)
_FILE_MODE = stat.S_IFREG | 0o644


def _log_line(entry: ReflogEntry) -> bytes:
    old, new, name, email, time, zone, message = entry
    line = b"%s %s %s <%s> %d %+05d\t%s" % (old, new, name, email, time, zone, message)
    return line.rstrip(b"\t") + b"\n"


class GitEdits:
    """What each path in a repository is to be."""

    def __init__(self, now: Tree, contents: Contents, find: FindRepository) -> None:
        self.now = now
        self.find = find
        self._contents = contents
        self.wanted: dict[bytes, Entry | None] = {}
        self.locks: dict[bytes, None] = {}

    def __len__(self) -> int:
        return len(self.wanted)

    def get(self, path: bytes) -> Entry | None:
        return self.wanted[path] if path in self.wanted else self.now.get(path)

    def put(self, path: bytes, entry: Entry | None) -> None:
        """Set a path's entry. Missing parents are made, and a replaced folder is emptied."""
        if not (entry and entry.is_dir):
            self.wanted.update((inside, None) for inside, _ in self.now.walk(path))
        self.wanted[path] = entry
        for parent in ancestors(path) if entry else ():
            found = self.get(parent)
            if (found and found.is_dir) or self.find(parent, True) is None:
                break
            self.wanted[parent] = _FOLDER

    def new_file(self, data: bytes, mode: int = _FILE_MODE) -> Entry:
        # Files that share a node would be linked to each other.
        return Entry(-1 - len(self.wanted), mode, len(data), 0, self._contents.add(data))

    def write(self, path: bytes, data: bytes | None, *, lock: bool = True) -> None:
        """Write or delete a file. With `lock`, git's own lock on it is held meanwhile."""
        old = self.get(path)
        mode = old.mode if old and old.is_file else _FILE_MODE
        self.put(path, None if data is None else self.new_file(data, mode))
        folder = self.now.get(parent_of(path))
        if lock and folder and folder.is_dir and self.now.get(path) == old:
            self.locks[path + b".lock"] = None

    def bring_back(self, then: GitDir, here: bytes) -> None:
        """Make the folder `here` as `then` was. The objects that are there now stay."""
        old = self._own_files(then)
        if here and (top := then.get(b"")):
            self.put(here, top)
        live = GitDir(self.now, here)
        keeps_objects = live.files.hash_bytes == then.files.hash_bytes
        for name, entry in self._own_files(live).items():
            is_object = OBJECT_FILE.search(name) and not name.endswith(b".bitmap")
            stays = (is_object and keeps_objects) or LARGE_FILE.search(name)
            if name not in old and not (stays and entry.is_file):
                self.wanted[join(here, name)] = None
        for name, entry in old.items():
            if not name.endswith(b".lock"):
                self.wanted[join(here, name)] = entry

    def _own_files(self, git_dir: GitDir) -> dict[bytes, Entry]:
        """What a git folder holds, without the worktrees that people put inside a bare one."""
        repository = self.find(join(git_dir.path, HEAD), False)
        return {
            name: entry
            for name, entry in git_dir.walk()
            if self.find(join(git_dir.path, name), entry.is_dir) == repository
        }

    def bring_back_objects(
        self, then: GitDir, base: GitDir, here: bytes, files: Iterable[bytes]
    ) -> tuple[set[bytes], set[bytes]]:
        """Bring back objects that `base` lacks. Returns their ids, and the ids not kept."""
        returned: set[bytes] = set()
        unkept: set[bytes] = set()
        for file, ids in lost_objects(then, base, files).items():
            stem = file.removesuffix(b".pack")
            endings = (b".pack", b".idx", b".rev", b".mtimes", b".promisor")
            names = [file] if stem == file else [stem + ending for ending in endings]
            entries = {name: entry for name in names if (entry := then.get(name))}
            if entries[file].not_kept:
                unkept |= ids
                continue
            returned |= ids
            for name, entry in entries.items():
                self.put(join(here, name), entry)
        return returned, unkept

    def write_refs(
        self,
        base: GitDir,
        here: bytes,
        refs: Mapping[bytes, bytes | None],
        logs: Mapping[bytes, list[ReflogEntry]],
        peeled: Mapping[bytes, bytes],
    ) -> None:
        """Set or delete these refs and replace these logs, in whichever way `base` stores them."""
        if base.has_reftable:
            if refs or logs:
                self._add_table(base, here, refs, logs, peeled)
            return
        for name, entries in sorted(logs.items(), key=lambda item: bool(item[1])):
            lines = b"".join(map(_log_line, entries))
            self.write(join(here, b"logs/" + name), lines or None, lock=False)
        for name, value in sorted(refs.items(), key=lambda item: bool(item[1])):
            self.write(join(here, name), value and value + b"\n")
        if unpacked := [name for name, value in refs.items() if not value and name in base.packed]:
            names = b"|".join(map(re.escape, unpacked))
            rest = re.sub(rb"(?m)^\w+ (?:%s)\n(?:\^\w+\n)?" % names, b"", base.read(b"packed-refs"))
            self.write(join(here, b"packed-refs"), rest)

    def _add_table(
        self,
        base: GitDir,
        here: bytes,
        refs: Mapping[bytes, bytes | None],
        logs: Mapping[bytes, list[ReflogEntry]],
        peeled: Mapping[bytes, bytes],
    ) -> None:
        first = 1 + max((table.last_update for table in base.tables.values()), default=0)
        records: dict[tuple[bytes, int], ReflogEntry | None] = {}
        last = first
        for name, entries in logs.items():
            old = base.numbered_log(name)
            if entries[: len(old)] == list(old.values()):
                entries = entries[len(old) :]
            else:
                records.update(((name, update), None) for update in old)
            records.update(((name, first + n), entry) for n, entry in enumerate(entries))
            last = max(last, first + len(entries) - 1)
        data = encode_table(refs, peeled, records, range(first, last + 1), base.files.hash_bytes)
        file = b"0x%012x-0x%012x-%s.ref" % (first, last, hash_of([data]).hex()[:8].encode())
        self.write(join(here, b"reftable/" + file), data, lock=False)
        self.write(join(here, TABLES), base.read(TABLES) + file + b"\n")
