"""What a repository's own files say about a path: its index, its settings and its excludes.

Git libraries want a directory to open and hold the whole index as objects. These files are also
read from past trees, and by a recorder that must stay small.
"""

import os
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from ckptfs.git.patterns import Patterns

Read = Callable[[bytes], bytes | None]

_SETTING = re.compile(
    rb'^[ \t]*(?:\[(?P<section>[^\]\n]*)\][ \t]*)?(?:(?P<key>[\w-]+)[ \t]*(?:=(?P<value>(?:"[^"\n]*"|[^#;\n])*))?)?',  # noqa: E501
    re.MULTILINE,
)
# The extension's name and the start of its size. A path that ends so only costs time.
_SPLIT = re.compile(rb"link\0")
_MAX_INCLUDE_DEPTH = 10
_STAT_BYTES = 40
_EXTENDED_FLAG = 0x40
_LONGEST_NAME = 0xFFF
UNREADABLE = (ValueError, IndexError, struct.error)
"""What reading a damaged file of git's can raise."""


class Staged(NamedTuple):
    """An entry of the index, without what only spares git from reading the file."""

    mode: bytes
    object_id: bytes
    flags: bytes
    """The flags hold the stage, and marks such as skip-worktree."""


Index = dict[bytes, tuple[Staged, ...]]
"""A path has several entries while it is in conflict."""


class Repository:
    """A git folder's index and settings. `read` takes absolute or workspace-relative paths."""

    def __init__(self, read: Read, git_dir: bytes) -> None:
        self.read = read
        self._git_dir = git_dir
        self.index_path = os.path.join(git_dir, b"index")
        common = (read(os.path.join(git_dir, b"commondir")) or b".").rstrip(b"\r\n")
        self._common_dir = os.path.normpath(os.path.join(git_dir, common))

    @cached_property
    def _own_settings(self) -> dict[bytes, bytes]:
        return _settings(self.read, os.path.join(self._common_dir, b"config"))

    @cached_property
    def _settings(self) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        personal = [_user_file(b"config"), os.path.expanduser(b"~/.gitconfig")]
        if chosen := os.environb.get(b"GIT_CONFIG_GLOBAL"):
            personal = [chosen]
        for path in (b"/etc/gitconfig", *personal):
            found |= _settings(self.read, path)
        return found | self._own_settings

    @cached_property
    def ignore_case(self) -> bool:
        return self._settings.get(b"core.ignorecase", b"").lower() in (b"true", b"yes", b"on", b"1")

    @cached_property
    def excludes(self) -> list[Patterns]:
        """The patterns that rank below every `.gitignore`, strongest first."""
        personal = os.path.expanduser(
            self._settings.get(b"core.excludesfile", _user_file(b"ignore"))
        )
        texts = map(self.read, (os.path.join(self._common_dir, b"info/exclude"), personal))
        return [Patterns(text, ignore_case=self.ignore_case) for text in texts if text]

    @property
    def attribute_files(self) -> tuple[bytes, bytes]:
        """The attributes files that rank below and above every `.gitattributes`."""
        personal = self._settings.get(b"core.attributesfile", _user_file(b"attributes"))
        return os.path.expanduser(personal), os.path.join(self._common_dir, b"info/attributes")

    def clean_command(self, filter_name: bytes) -> bytes:
        return self._settings.get(b'filter "%s".clean' % filter_name.lower(), b"")

    @cached_property
    def _tracked(self) -> bytes:
        """The index's sorted paths, with a NUL on both sides of each."""
        joined = bytearray(b"\0")
        try:
            for path, _ in _entries(self.read, self.index_path, self.hash_bytes):
                joined += path + b"\0"
        except UNREADABLE:
            return b"\0"  # Git cannot read it either, so it tracks nothing.
        return bytes(joined)

    @property
    def hash_bytes(self) -> int:
        return 32 if self._own_settings.get(b"extensions.objectformat") == b"sha256" else 20

    def index(self) -> Index:
        """The entries of the index. There are none if git could not read the index either."""
        found: Index = {}
        end = _STAT_BYTES + self.hash_bytes
        try:
            for path, fields in _entries(self.read, self.index_path, self.hash_bytes):
                flags = bytes([fields[end] & 0xF0]) + fields[end + 2 :]
                entry = Staged(fields[24:28], fields[_STAT_BYTES:end], flags)
                found[path] = (*found.get(path, ()), entry)
        except UNREADABLE:
            return {}
        return found

    def encode_index(self, index: Index, written: int) -> bytes:
        """Encode an index to replace the present one, which was written at the given second.

        Git's notes on files are kept where it could trust them: for an unchanged entry whose
        file is older than the index.
        """
        notes = {}
        end = _STAT_BYTES + self.hash_bytes
        with suppress(*UNREADABLE):
            for path, fields in _entries(self.read, self.index_path, self.hash_bytes):
                if int.from_bytes(fields[8:12]) < written:
                    notes[path, fields[24:28], fields[_STAT_BYTES:end]] = fields[:_STAT_BYTES]
        entries = [(path, entry) for path in sorted(index) for entry in index[path]]
        version = 3 if any(entry.flags[1:] for _, entry in entries) else 2
        data = bytearray(struct.pack(">4sII", b"DIRC", version, len(entries)))
        for path, (mode, object_id, flags) in entries:
            row = notes.get((path, mode, object_id), bytes(24) + mode + bytes(12)) + object_id
            row += (flags[0] << 8 | min(len(path), _LONGEST_NAME)).to_bytes(2) + flags[1:] + path
            data += row + bytes(8 - len(row) % 8)
        if any(path.endswith(b"/") for path in index):
            data += b"sdir" + bytes(4)
        import hashlib  # It loads OpenSSL, which would hold up every command that reads.

        checksum = hashlib.sha1 if self.hash_bytes == 20 else hashlib.sha256
        return bytes(data) + checksum(data).digest()

    def forget_index(self) -> None:
        self.__dict__.pop("_tracked", None)

    def tracks(self, path: bytes) -> bool:
        return self._first_from(path) == path

    def tracks_below(self, directory: bytes) -> bool:
        prefix = directory + b"/" if directory else b""
        first = self._first_from(prefix)
        return bool(first) and first.startswith(prefix)

    def _first_from(self, path: bytes) -> bytes:
        paths = self._tracked
        low, high = 1, len(paths)
        while low < high:
            start = paths.rfind(b"\0", 0, (low + high) // 2) + 1
            end = paths.find(b"\0", start)
            if paths[start:end] < path:
                low = end + 1
            else:
                high = start
        return paths[low : paths.find(b"\0", low)]


def _user_file(name: bytes) -> bytes:
    base = os.environb.get(b"XDG_CONFIG_HOME") or os.path.expanduser(b"~/.config")
    return os.path.join(base, b"git", name)


def _settings(read: Read, path: bytes, depth: int = 0) -> dict[bytes, bytes]:
    found: dict[bytes, bytes] = {}
    section = b""
    for line in _SETTING.finditer(read(path) or b""):
        section = line["section"] or section
        if line["key"]:
            key = (section + b"." + line["key"]).lower()
            value = b"true" if line["value"] is None else line["value"].strip().replace(b'"', b"")
            if key == b"include.path" and depth < _MAX_INCLUDE_DEPTH:
                included = os.path.join(os.path.dirname(path), os.path.expanduser(value))
                found |= _settings(read, included, depth + 1)
            found[key] = value
    return found


def _entries(read: Read, index_path: bytes, hash_bytes: int) -> Iterator[tuple[bytes, bytes]]:
    """Each path with the fields before it, in order. A split index is joined with its base."""
    data = read(index_path) or b""
    index = _Index(data, hash_bytes)
    if not _SPLIT.search(data):
        return index.entries()
    own = list(index.entries())
    link = index.extension(b"link")
    if not any(link[:hash_bytes]):
        return iter(own)
    name = b"sharedindex." + link[:hash_bytes].hex().encode()
    base = _Index(read(os.path.join(os.path.dirname(index_path), name)) or b"", hash_bytes)
    shared = list(base.entries())
    deleted, rest = _set_bits(link[hash_bytes:])
    replaced, _ = _set_bits(rest)
    for number, (_, fields) in zip(sorted(replaced), own, strict=False):
        shared[number] = shared[number][0], fields
    kept = [entry for number, entry in enumerate(shared) if number not in deleted]
    stage = _STAT_BYTES + hash_bytes
    return iter(sorted(kept + own[len(replaced) :], key=lambda e: (e[0], e[1][stage] & 0x30)))


class _Index:
    """Versions 2 to 4 of gitformat-index(5)."""

    def __init__(self, data: bytes, hash_bytes: int) -> None:
        signature, self._version, self._count = struct.unpack_from(">4sII", data)
        if signature != b"DIRC":
            raise ValueError("not a git index")
        self._data = data
        self._hash_bytes = hash_bytes
        self._entries_end = 12

    def entries(self) -> Iterator[tuple[bytes, bytes]]:
        data, at, path = self._data, 12, b""
        for _ in range(self._count):
            flags = at + _STAT_BYTES + self._hash_bytes
            start = flags + (4 if data[flags] & _EXTENDED_FLAG else 2)
            fields = data[at:start]
            if self._version == 4:
                dropped = data[start] & 0x7F
                while data[start] & 0x80:
                    start += 1
                    dropped = (dropped + 1) << 7 | data[start] & 0x7F
                at = data.index(0, start + 1) + 1
                path = path[: len(path) - dropped] + data[start + 1 : at - 1]
            else:
                end = data.index(0, start)
                path = data[start:end]
                at += (end - at + 8) & ~7
            yield path, fields
        self._entries_end = at

    def extension(self, wanted: bytes) -> bytes:
        """Extensions follow the entries, so those must have been read."""
        at = self._entries_end
        while at + 8 <= len(self._data) - self._hash_bytes:
            name, size = struct.unpack_from(">4sI", self._data, at)
            if name == wanted:
                return self._data[at + 8 : at + 8 + size]
            at += 8 + size
        return b""


def _set_bits(bitmap: bytes) -> tuple[set[int], bytes]:
    """Decode git's EWAH bitmap: each marker word gives a run of equal words, then plain ones.

    What follows the bitmap is returned too.
    """
    if not bitmap:
        return set(), b""
    size, count = struct.unpack_from(">II", bitmap)
    words = iter(struct.unpack_from(f">{count}Q", bitmap, 8))
    bits: set[int] = set()
    at = 0
    for marker in words:
        run = 64 * (marker >> 1 & 0xFFFFFFFF)
        if marker & 1:
            bits.update(range(at, min(at + run, size)))
        at += run
        for _, word in zip(range(marker >> 33), words, strict=False):
            bits.update(at + bit for bit in range(64) if word >> bit & 1)
            at += 64
    return bits, bitmap[12 + 8 * count :]
