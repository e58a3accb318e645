"""`guard`: from patterns as people type them to the ones that are stored."""

import os
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from ckptfs.daemon import writer
from ckptfs.errors import BadInput, NotFound
from ckptfs.git.patterns import Patterns
from ckptfs.health.room import line_for
from ckptfs.history.open_workspace import OpenWorkspace, Path
from ckptfs.history.selection import as_paths
from ckptfs.ignore.guards import Guards
from ckptfs.model import ancestors
from ckptfs.store import guards, location
from ckptfs.wording import name_some

_MOST_PATTERNS = 1000
_LONGEST_PATTERN = 4096
_SYNTAX = "Patterns are as in .gitignore, such as .env, /migrations/ or '*.pem'."


class Guarded(Struct, kw_only=True):
    patterns: list[str]
    """All that are in force, oldest first."""
    added: list[str] = []
    removed: list[str] = []
    warnings: list[str] = []


def guard(workspace: OpenWorkspace, given: Path | Iterable[Path], *, remove: bool) -> Guarded:
    texts = as_paths(given)
    place, store = workspace.place, workspace.store
    present = guards.patterns(store)
    if not texts:
        if remove:
            raise BadInput("Name the patterns to remove.", "`ckptfs guard` lists them.")
        return Guarded(patterns=_shown(present))
    if not remove and len(present) + len(texts) > _MOST_PATTERNS:
        raise BadInput(f"A workspace can have {_MOST_PATTERNS:,} guards.", "Guard whole folders.")
    warnings: list[str] = []
    if remove:
        wanted = [_present_pattern(workspace, text, present) for text in texts]
    else:
        wanted = [_pattern(workspace, text) for text in texts]
        wanted += _targets(place.root, present, wanted, warnings)
        if place.mounted:
            writer.sync(place)  # What is in mapped pages by now was written before the guard.
    wanted = list(dict.fromkeys(wanted))
    writer.perform(place, guards.change, wanted, remove)
    result = Guarded(patterns=_shown(guards.patterns(store)), warnings=warnings)
    if remove:
        result.removed = _shown(wanted)
    else:
        result.added = _shown(wanted)
        if not place.mounted:
            warnings.append("Nothing is mounted, so guards stop only restores and undos for now.")
    return result


def _shown(patterns: list[bytes]) -> list[str]:
    return list(map(os.fsdecode, patterns))


def _present_pattern(workspace: OpenWorkspace, text: str, present: list[bytes]) -> bytes:
    if os.fsencode(text) in present:
        return os.fsencode(text)
    pattern = _pattern(workspace, text)
    # A shell's completion adds a slash to a folder's name, and people leave the first one out.
    alike = [each for each in present if each.strip(b"/") == pattern.strip(b"/")]
    if pattern in present or len(alike) == 1:
        return pattern if pattern in present else alike[0]
    raise NotFound(
        f"There is no guard {text!r}, so none was removed.",
        "`ckptfs guard` lists them. Quote a pattern, so that the shell leaves it as it is.",
    )


def _pattern(workspace: OpenWorkspace, typed: str) -> bytes:
    """A pattern that spells out a path is read from the current folder, as other paths are."""
    text = typed.removeprefix("\ufeff").removesuffix("\r")
    if len(text) > _LONGEST_PATTERN or re.search("[\n\0]", text):
        raise BadInput(f"A pattern is one line of up to {_LONGEST_PATTERN:,} characters.", _SYNTAX)
    sign, glob = (b"!", text[1:]) if text.startswith("!") else (b"", text)
    slash = b"/" if glob.endswith("/") else b""
    starts_at_root = glob.startswith("/") and not _is_full_path(workspace, glob)
    is_name = "/" not in glob.rstrip("/") and glob.rstrip("/") not in (".", "..")
    path = os.path.join(workspace.root, glob[1:]) if starts_at_root else glob
    full = os.path.join(workspace.path, path).rstrip("/")
    if glob.strip("/") and os.path.lexists(full):
        # The name of a real file means that file, also if it has brackets or a `#` in it.
        inside, is_dir = workspace.inside(path), os.path.isdir(full) and not os.path.islink(full)
        if is_name and Patterns(os.fsencode(glob)).verdict(inside, is_dir):
            return sign + os.fsencode(glob)
        return sign + (line_for(inside) + (slash if is_dir else b"") if inside else b"/*")
    if not (is_name or starts_at_root):
        here = workspace.inside(".")
        inside = workspace.inside(glob)
        is_below = here and inside.startswith(here + b"/")
        inside = line_for(here)[1:] + inside[len(here) :] if is_below else inside
        pattern = sign + inside + slash if b"/" in inside else sign + b"/" + inside + slash
    else:
        pattern = sign + os.fsencode(glob)
    if Patterns(pattern).is_empty:
        raise BadInput(f"The pattern {typed!r} can match nothing.", _SYNTAX)
    return pattern


def _is_full_path(workspace: OpenWorkspace, glob: str) -> bool:
    """Tell `/home/me/.ssh` from `/migrations`, which is a pattern for the top of the workspace."""
    if location.is_within(os.path.realpath(glob), workspace.root):
        return True
    top, _, rest = glob.strip("/").partition("/")
    is_ours = os.path.lexists(os.path.join(workspace.root, top))
    return bool(rest) and not is_ours and os.path.isdir("/" + top)


def _links(root: str, patterns: list[bytes], warnings: list[str]) -> Iterator[bytes]:
    """Find the links that the patterns match, and the paths that they spell out through links."""
    top, named = os.fsencode(root), Patterns(b"\n".join(patterns))
    paths = list(Guards(patterns, root).files())
    for path in paths:
        full = os.path.join(top, path)
        # To guard `node_modules/` is not to guard the source folders that are linked into it.
        if os.path.islink(full) and (named.verdict(path, False) or not os.path.isdir(full)):
            yield path
    for pattern in (each for each in patterns if not each.startswith(b"!")):
        alone = Guards([pattern], root)
        spelled_out = re.sub(rb"\\(.)", rb"\1", pattern).strip(b"/")
        if any(alone.covers(path, False) for path in paths):
            continue
        if os.path.exists(os.path.join(top, spelled_out)):
            yield spelled_out
        else:
            warnings.append(f"No file matches {os.fsdecode(pattern)} yet. Agents cannot make one.")


def _targets(
    root: str, present: list[bytes], wanted: list[bytes], warnings: list[str]
) -> list[bytes]:
    """The kernel follows a link before the server hears of it, so its target needs a guard too."""
    top, every = os.fsencode(root), Patterns(b"\n".join([*present, *wanted]))
    inside: dict[str, bytes] = {}
    outside = []
    for link in _links(root, wanted, warnings):
        real = os.path.realpath(os.path.join(top, link))
        target = real[len(top) + 1 :]
        places = [(target, os.path.isdir(real)), *((each, True) for each in ancestors(target))]
        if not real.startswith(top + b"/"):
            outside.append(f"{os.fsdecode(link)} leads to {os.fsdecode(real)}")
        # A pattern that guards the target, or frees it with `!`, has the last word.
        elif target != link and all(every.verdict(*place) is None for place in places):
            inside[f"{os.fsdecode(link)} leads to {os.fsdecode(target)}"] = line_for(target)
    if inside:
        warnings.append(f"What links lead to is guarded too: {name_some(inside)}.")
    if outside:
        warnings.append(f"No guard reaches outside the workspace: {name_some(outside)}.")
    return list(inside.values())
