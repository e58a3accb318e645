"""Patterns and git indexes, each applied to paths relative to its own folder."""

from functools import lru_cache
from typing import NamedTuple, Self

from ckptfs.git.index import Repository
from ckptfs.git.patterns import Patterns


class Scoped(NamedTuple):
    """Turns a workspace path into one relative to some directory, which may be above the root."""

    strip: int
    prefix: bytes = b""

    @classmethod
    def at(cls, directory: bytes) -> Self:
        return cls(len(directory) + 1 if directory else 0)

    def relative(self, path: bytes) -> bytes:
        return self.prefix + path[self.strip :]


Rules = tuple[tuple[Scoped, Patterns], ...]
"""Strongest first."""


class Checkout(NamedTuple):
    scope: Scoped
    repository: Repository


def verdict_of(rules: Rules, path: bytes, is_dir: bool) -> bool | None:
    for scope, patterns in rules:
        if (verdict := patterns.verdict(scope.relative(path), is_dir)) is not None:
            return verdict
    return None


@lru_cache(maxsize=256)
def compiled(text: bytes, ignore_case: bool = False) -> Patterns:
    return Patterns(text, ignore_case=ignore_case)


def tracks(checkout: Checkout, path: bytes, is_dir: bool) -> bool:
    scope, repository = checkout
    inside = scope.relative(path)
    return (is_dir and repository.tracks_below(inside)) or bool(
        inside and repository.tracks(inside)
    )
