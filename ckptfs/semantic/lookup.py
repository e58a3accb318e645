"""What a resolver may ask about the tree.

Every question is noted as a key, and every file offers keys. When a file changes, only the files
that asked for one of the keys it gained or lost are resolved again.
"""

import posixpath
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


class Files(Protocol):
    def content(self, path: str) -> bytes | None: ...

    def read(self, path: str) -> bytes | None: ...

    def holders(self, key: str) -> dict[str, str]: ...


def path_keys(path: str) -> list[str]:
    """The keys that a file offers by being there."""
    directory, name = posixpath.split(path)
    keys = [f"name {name}", f"in {directory}"]
    if name == "__init__.py":
        keys.append(f"package {posixpath.basename(directory)}")
    return keys


def existence_key(path: str) -> str:
    """The key is the path without its extension, since resolvers try many."""
    return f"exists {path.rpartition('.')[0] or path}"


def content_key(path: str) -> str:
    return f"content {path}"


def definition_key(scope: str, name: str) -> str:
    return f"defines {scope} {name}"


def join(*parts: str) -> str:
    """A normalised path; the root is empty."""
    path = posixpath.normpath("/".join(part for part in parts if part) or ".")
    return "" if path == "." else path


def ancestors(path: str) -> Iterator[str]:
    """The directories around a path, nearest first, ending with the root."""
    while path:
        path = posixpath.dirname(path)
        yield path


def nearest(candidates: list[str], path: str) -> list[str]:
    """Return the candidates that share the most leading directories with `path`."""
    parts = path.split("/")
    shared = {c: len(posixpath.commonprefix([parts, c.split("/")])) for c in candidates}
    most = max(shared.values(), default=0)
    return [candidate for candidate in candidates if shared[candidate] == most]


class Lookup:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._remembered: dict[Hashable, tuple[Any, set[str]]] = {}
        self.asked: set[str] = set()

    def exists(self, path: str) -> bool:
        self.asked.add(existence_key(path))
        return self._files.content(path) is not None

    def first(self, *paths: str) -> str | None:
        return next(filter(self.exists, paths), None)

    def text(self, path: str) -> str:
        """Return a file's text, or nothing if there is no such file."""
        self.asked.add(content_key(path))
        return (self._files.read(path) or b"").decode("utf-8-sig", errors="replace")

    def ending_in(self, suffix: str) -> list[str]:
        paths = self._ask(f"name {posixpath.basename(suffix)}")
        return [path for path in paths if f"/{path}".endswith(f"/{suffix}")]

    def listing(self, directory: str) -> list[str]:
        return list(self._ask(f"in {directory}"))

    def python_packages(self, name: str) -> list[str]:
        return [posixpath.dirname(path) for path in self._ask(f"package {name}")]

    def defining(self, scope: str, name: str) -> dict[str, str]:
        """The files that define a shared name, each with its package."""
        return self._ask(definition_key(scope, name))

    def remember(self, function: Callable[..., T], *arguments: Hashable) -> T:
        """`function(self, *arguments)`, computed once; each caller depends on what it asked."""
        key = function, arguments
        if key not in self._remembered:
            outer, self.asked = self.asked, set()
            try:
                self._remembered[key] = function(self, *arguments), self.asked
            finally:
                self.asked = outer
        result: T
        result, asked = self._remembered[key]
        self.asked |= asked
        return result

    def _ask(self, key: str) -> dict[str, str]:
        self.asked.add(key)
        return self._files.holders(key)
