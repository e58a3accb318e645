"""The other files that hold a purged file's text: copies, which go with it, and the rest."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from ckptfs.errors import Damaged
from ckptfs.ignore.copy_names import is_working_file, originals_of
from ckptfs.store import lineage, surveys
from ckptfs.store.purge import Target
from ckptfs.store.scrubbing import MAX_QUOTE_BYTES, QuoteFinder
from ckptfs.store.steps import finish
from ckptfs.store.store import Store


class Copies(NamedTuple):
    nodes: list[int]
    """The nodes to purge beyond the paths' own, with those that were given."""
    same_lines: list[bytes]
    """The paths that hold lines of the purged files, and are kept."""


def find(store: Store, paths: list[bytes], also: list[int]) -> Copies:
    """A purge cannot be undone, so a file counts as a copy only if each of its names says so."""
    with store.snapshot():
        target = Target(store, also)
        finish(target.gather(paths))
        purged = set(target.findings.paths)

        def is_copy(node: int, *, is_identical: bool = False, has_lines: bool = False) -> bool:
            return all(
                path in purged
                or _is_plainly_a_copy(path, purged)
                or (is_identical and not purged.isdisjoint(originals_of(path)))
                or (has_lines and _is_stray_working_file(path, purged))
                for path in lineage.names_of(store, node)
            )

        copies = set(filter(is_copy, _named_after(store, purged) - target.nodes))
        # An old backup may hold a secret that no kept version of the file has.
        target = Target(store, [*also, *copies])
        finish(target.gather(paths))
        same_lines: set[bytes] = set()
        for node, content in _holders(store, target):
            if is_copy(node, is_identical=content in target.contents, has_lines=True):
                copies.add(node)
            else:
                same_lines |= lineage.names_of(store, node)
    return Copies(sorted({*also, *copies}), sorted(same_lines))


def _is_plainly_a_copy(path: bytes, purged: set[bytes]) -> bool:
    """`config.py.bak` is a copy of `config.py`, while `config_old.py` may be a file of its own."""
    originals = purged & originals_of(path)
    return any(is_working_file(path) or path.startswith(original) for original in originals)


def _is_stray_working_file(path: bytes, purged: set[bytes]) -> bool:
    """Whether this is an editor's file that is named after no file, or lies in another folder."""
    originals = originals_of(os.path.basename(path))
    names = map(os.path.basename, purged)
    return is_working_file(path) and not (originals and originals.isdisjoint(names))


def _named_after(store: Store, purged: set[bytes]) -> set[int]:
    names = set(map(os.path.basename, purged))
    is_named_after = cache(lambda name: not names.isdisjoint(originals_of(name)))
    return {node for name, node in surveys.every_name(store) if is_named_after(name)}


def _holders(store: Store, target: Target) -> Iterator[tuple[int, bytes]]:
    """Each other node and content with any of the lines. Each chunk is searched about once."""
    finder = QuoteFinder(target.quotes)
    verdicts: dict[tuple[bytes, bytes], bool] = {}

    def holds_quote(before: bytes, chunk: bytes) -> bool:
        if (before, chunk) not in verdicts:
            # A quote may lie across the cut between two chunks.
            start = store.content.read(before)[-MAX_QUOTE_BYTES:] if before else b""
            verdicts[before, chunk] = finder.is_in(start + store.content.read(chunk))
        return verdicts[before, chunk]

    for node, content in surveys.every_content(store):
        if node in target.nodes:
            continue
        is_holder = content in target.contents
        if target.quotes and not is_holder:
            with suppress(Damaged):
                chunks = [piece.hash for piece in store.content.pieces(content)]
                is_holder = any(map(holds_quote, [b"", *chunks], chunks))
        if is_holder:
            yield node, content
