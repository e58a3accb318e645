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
from ckptfs.ignore.guards import Guards
from ckptfs.store import guards, location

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
    named = [given] if isinstance(given, str | os.PathLike) else given
    texts = [os.fsdecode(each) for each in named]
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
        wanted += list(_targets(place.root, wanted, warnings))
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


def _targets(root: str, patterns: list[bytes], warnings: list[str]) -> Iterator[bytes]:
    """The kernel follows a link before the server hears of it, so its target needs a guard too."""
    rules, top = Guards(patterns, root), os.fsencode(root)
    paths = list(rules.files())
    links = [path for path in paths if os.path.islink(os.path.join(top, path))]
    for pattern in (each for each in patterns if not each.startswith(b"!")):
        alone = Guards([pattern], root)
        spelled_out = re.sub(rb"\\(.)", rb"\1", pattern).strip(b"/")
        if any(alone.covers(path, False) for path in paths):
            continue
        if os.path.exists(os.path.join(top, spelled_out)):
            links.append(spelled_out)  # It is an empty folder, or a link is on the way to it.
        else:
            warnings.append(f"No file matches {os.fsdecode(pattern)} yet. Agents cannot make one.")
    for link in links:
        real = os.path.realpath(os.path.join(top, link))
        target, name = real[len(top) + 1 :], os.fsdecode(link)
        if not real.startswith(top + b"/"):
            warnings.append(f"{name} leads to {os.fsdecode(real)}, where no guard reaches.")
        elif target != link and not rules.covers(target, os.path.isdir(real)):
            warnings.append(f"{name} leads to {os.fsdecode(target)}, so that is guarded too.")
            yield line_for(target)
