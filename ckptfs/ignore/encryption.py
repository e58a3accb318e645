"""Which files git stores encrypted, although they are in clear in the workspace."""

import os
import re
from collections.abc import Callable
from functools import cache

from ckptfs.git.index import Repository
from ckptfs.ignore.filters import Filters
from ckptfs.model import join

ATTRIBUTES = b".gitattributes"
_ENCRYPTS = re.compile(
    rb"crypt|cipher|secret|vault|strongbox|redact|sops|gpg|pgp|openssl|(?<![a-z])r?age(?![a-z])",
    re.IGNORECASE,
)


class Encryption:
    """`checkout_of` gives the repository that a path is in, and the path from its top."""

    def __init__(self, checkout_of: Callable[[bytes], tuple[Repository, bytes]]) -> None:
        self._checkout_of = checkout_of
        self._attributes = cache(self._read_attributes)

    def filter_of(self, path: bytes) -> bytes | None:
        """The file's filter, if its name or its command tells that it encrypts."""
        directory, _, name = path.rpartition(b"/")
        for below, filters in self._attributes(directory):
            if (found := filters.of(below + name)) is not None:
                command = self._checkout_of(path)[0].clean_command(found)
                return found if _ENCRYPTS.search(found + b" " + command) else None
        return None

    def _read_attributes(self, directory: bytes) -> list[tuple[bytes, Filters]]:
        """Strongest first, each with the way from its own folder to this one."""
        repository, inside = self._checkout_of(join(directory, ATTRIBUTES))
        names = inside.split(b"/")[:-1]
        weakest, strongest = repository.attribute_files
        places = [(weakest, 0)]
        for depth in range(len(names) + 1):
            folder = os.path.join(directory, *[b".."] * (len(names) - depth))
            places.append((os.path.normpath(os.path.join(folder, ATTRIBUTES)), depth))
        macros: dict[bytes, bytes] = {}
        found = []
        for path, depth in [*places, (strongest, 0)]:
            text = repository.read(path) or b""
            if filters := Filters(text, macros, ignore_case=repository.ignore_case):
                found.append((b"".join(name + b"/" for name in names[depth:]), filters))
        return found[::-1]
