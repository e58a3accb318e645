"""The one rule by which a file that went and a file that came are the same file, renamed."""

import os
import stat
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping

from ckptfs.edits.formatting import key_of, unwrapped
from ckptfs.model import Entry
from ckptfs.store.content import EMPTY
from ckptfs.store.contents import Contents

_SIMILAR_ENOUGH = 0.5
_MOST_PAIRS_COMPARED = 10_000
_SURELY_SIMILAR, _MANY_LINES = 0.8, 30
_MOST_BYTES_COMPARED = 8 * 1024**2

_LineSets = list[set[bytes]]
Files = Mapping[bytes, Entry]


def is_similar(contents: Contents, old: Entry | None, new: Entry | None) -> bool:
    """Texts are similar if they share half of their lines. Other files must be identical."""
    if not (old and new and _content(b"", old) and _content(b"", new)):
        return False
    if old.content == new.content:
        return True
    if _is_small_edit(contents, old, new):
        return True
    return _likeness(_line_set(contents, old), _line_set(contents, new)) >= _SIMILAR_ENOUGH


def _is_small_edit(contents: Contents, old: Entry, new: Entry) -> bool:
    """Most versions are, which spares taking the formatting out of every line."""
    texts = (contents.text(each) or b"" for each in (old, new))
    first, second = (set(map(bytes.strip, text.splitlines())) for text in texts)
    return len(first & second) >= max(_SURELY_SIMILAR * max(len(first), len(second)), _MANY_LINES)


def pair(
    contents: Contents, gone: Files, come: Files, *, same_nodes: bool = False
) -> dict[bytes, bytes]:
    """For each new path that is a rename, the old one. `same_nodes` says both are of one store."""
    sources, targets = dict(gone), dict(come)
    found: dict[bytes, bytes] = {}

    def rename(source: bytes, target: bytes) -> None:
        found[target] = source
        del sources[source], targets[target]

    keys: list[Callable[[bytes, Entry], Hashable]] = [_name_and_content, _content]
    if same_nodes:
        keys.insert(0, lambda path, entry: entry.node)
    for key in keys:
        waiting = defaultdict(list)
        for path, entry in reversed(sources.items()):
            if (value := key(path, entry)) is not None:
                waiting[value].append(path)
        for path, entry in list(targets.items()):
            if candidates := waiting.get(key(path, entry)):
                rename(candidates.pop(), path)
    for _, source, target in sorted(_similar_pairs(contents, sources, targets), reverse=True):
        if source in sources and target in targets:
            rename(source, target)
    return found


def _content(path: bytes, entry: Entry) -> Hashable:
    return None if entry.content in (None, EMPTY) else (stat.S_IFMT(entry.mode), entry.content)


def _name_and_content(path: bytes, entry: Entry) -> Hashable:
    content = _content(path, entry)
    return content and (os.path.basename(path), content)


def _similar_pairs(
    contents: Contents, gone: Files, come: Files
) -> list[tuple[float, bytes, bytes]]:
    """Among very many files, only those of one name are compared, as when a folder is renamed."""
    groups = [(list(gone), list(come))]
    size = sum(entry.size for side in (gone, come) for entry in side.values())
    if len(gone) * len(come) > _MOST_PAIRS_COMPARED or size > _MOST_BYTES_COMPARED:
        by_name: dict[bytes, tuple[list[bytes], list[bytes]]] = defaultdict(lambda: ([], []))
        for side, files in enumerate((gone, come)):
            for path in files:
                by_name[os.path.basename(path)][side].append(path)
        groups = list(by_name.values())
    found = []
    for sources, targets in groups:
        if 0 < len(sources) * len(targets) <= _MOST_PAIRS_COMPARED:
            texts = {path: _line_set(contents, come[path]) for path in targets}
            for source in sources:
                text = _line_set(contents, gone[source])
                scores = ((_likeness(text, texts[target]), source, target) for target in targets)
                found += [each for each in scores if each[0] >= _SIMILAR_ENOUGH]
    return found


def _line_set(contents: Contents, entry: Entry) -> _LineSets:
    """A text's lines as they stand, and with its wrapped statements joined."""
    text = contents.text(entry) or b""
    return [set(map(key_of, each.split(b"\n"))) - {b""} for each in (text, unwrapped(text))]


def _likeness(first: _LineSets, second: _LineSets) -> float:
    return max(len(a & b) / max(len(a), len(b), 1) for a, b in zip(first, second, strict=True))
