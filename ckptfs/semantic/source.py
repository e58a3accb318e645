"""The trees of files that analysis reads. Paths are `str`, relative to the root."""

from collections.abc import Callable, Mapping
from typing import Protocol

import xxhash


class Source(Protocol):
    """The regular files of one unchanging tree, without git-ignored ones and `.git`."""

    @property
    def state(self) -> str:
        """Names this tree: equal states have equal files."""

    @property
    def is_large(self) -> bool:
        """Whether indexing all of it should wait until someone asks."""

    def files(self) -> Mapping[str, bytes]:
        """Every path, with the hash of its content."""

    def changes_since(self, state: str) -> Mapping[str, bytes | None] | None:
        """Paths that may differ in that state, older or newer, with their hashes here.

        None if only comparing `files` can tell.
        """

    def read(self, content: bytes, limit: int) -> bytes | None:
        """The bytes with that hash, or None if there are more than `limit`."""


def differences(
    source: Source,
    state: str,
    all_files: Callable[[], Mapping[str, bytes]],
    content_of: Callable[[str], bytes | None],
) -> dict[str, bytes | None]:
    """What an index of `state`, whose files the two functions give, must change to match."""
    if state == source.state:
        return {}
    candidates = source.changes_since(state) if state else None
    if candidates is None:
        indexed = all_files()
        candidates, content_of = {**dict.fromkeys(indexed), **source.files()}, indexed.get
    return {path: content for path, content in candidates.items() if content != content_of(path)}


class MemorySource:
    """Files given as bytes."""

    is_large = False

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = {path: xxhash.xxh3_128_digest(data) for path, data in files.items()}
        self._data = {self._files[path]: data for path, data in files.items()}
        self.state = xxhash.xxh3_128_hexdigest(ascii(sorted(self._files.items())).encode())

    def files(self) -> Mapping[str, bytes]:
        return self._files

    def changes_since(self, state: str) -> None:
        return None

    def read(self, content: bytes, limit: int) -> bytes | None:
        data = self._data[content]
        return data if len(data) <= limit else None
