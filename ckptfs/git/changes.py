"""What changes did to a repository, in words. It reads kept files, and starts no process."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ckptfs.git.intervals import Interval, by_repository, recorded_repositories, timeline_of
from ckptfs.git.lost_objects import lost_large_files, lost_objects
from ckptfs.git.reftable import SYMBOLIC
from ckptfs.git.sparse import PATTERNS, hidden_in
from ckptfs.git.state import BRANCHES, HEAD, STASH
from ckptfs.model import Change
from ckptfs.store.store import Store
from ckptfs.wording import name_some, plural

REMOTES = b"refs/remotes/"
SETTINGS = re.compile(rb"config(?:\.worktree)?|description|hooks/.+|info/(?!refs$).+")
OPERATIONS = {
    b"rebase-merge": "rebase",
    b"rebase-apply": "rebase",
    b"MERGE_HEAD": "merge",
    b"CHERRY_PICK_HEAD": "cherry-pick",
    b"REVERT_HEAD": "revert",
    b"BISECT_START": "bisection",
}
"""Each of these files shows that an operation is under way."""
_KINDS = {
    BRANCHES: "branch",
    b"refs/tags/": "tag",
    REMOTES: "remote branch",
    b"refs/notes/": "notes",
}
_PLURALS = {"branch": "branches", "remote branch": "remote branches", "tag": "tags", "ref": "refs"}
_COMMITTED = {
    b"commit": "committed",
    b"commit (initial)": "committed",
    b"commit (merge)": "committed",
    b"commit (cherry-pick)": "committed",
    b"commit (amend)": "amended",
    b"cherry-pick": "cherry-picked",
    b"revert": "committed",
    b"am": "committed",
}
_LARGE_FILES = {b"lfs": "LFS object", b"annex": "annexed file"}
_BOOKKEEPING = (b"refs/jj/", b"refs/prefetch/", b"refs/annex/")
_MOST_NAMED = 3


class GitChanges(NamedTuple):
    words: list[str]
    """Phrases such as `deleted branch precious`. Changes that only spare git work have none."""
    matters: bool
    """Whether the changes are more than bookkeeping, such as a fetch that moved remote branches."""


def git_changes(store: Store, changes: Iterable[Change]) -> GitChanges:
    """Say what these local changes did to repositories, whatever others did between them."""
    words: list[str] = []
    changes = sorted(changes)
    find = recorded_repositories(store, changes)
    for path, own in by_repository(changes, find).items():
        every = own
        if own[-1].id - own[0].id >= len(own):
            every = by_repository(store.journal.changes(own[0].id - 1, own[-1].id), find)[path]
        for interval, is_own in timeline_of(store, path, every, {change.id for change in own}):
            if is_own:
                side = interval.before if interval.before.exists else interval.after
                words += _within(os.fsdecode(side.checkout), describe(interval))
    return GitChanges(list(dict.fromkeys(words)), matters(words))


def matters(words: list[str]) -> bool:
    return not all(phrase.startswith("fetched ") for phrase in words)


def describe(interval: Interval) -> list[str]:
    before, after = interval.before, interval.after
    kind = "git" if interval.is_git else os.fsdecode(before.path.rpartition(b"/")[2])
    if interval.destroys:
        verb = "replaced" if interval.is_repository(after) else "deleted"
        return [f"{verb} the {kind} repository"]
    if not interval.is_repository(before):
        return [f"created a {kind} repository"] if interval.is_repository(after) else []
    if not interval.is_git:
        return []
    words = [*_refs(interval), *_head(interval), *_stashes(interval), *_inner(interval)]
    words += _extent(interval)
    # What follows goes without saying beside a commit, a checkout or a deleted branch.
    if not words and before.commit == after.commit:
        words += _staging(interval)
    if not words:
        words += _settings(interval)
    if lost := set().union(*lost_objects(before, after, interval.files).values()):
        words.append(f"pruned {plural(len(lost), 'git object')}")
    large = Counter(file.split(b"/")[0] for file in lost_large_files(before, after, interval.files))
    words += [f"pruned {plural(count, _LARGE_FILES[system])}" for system, count in large.items()]
    if not words and any(map(interval.has_lost_entries, interval.ref_names)):
        words.append("expired reflog entries")
    return words


def name_of(ref: bytes) -> str:
    """Name a ref with its kind, as in `branch main`."""
    return " ".join(_kind_and_name(ref))


def short(value: bytes) -> str:
    """Shorten a ref's value to a branch's name, or to the start of an id."""
    if value.startswith(SYMBOLIC):
        return _kind_and_name(value.removeprefix(SYMBOLIC))[1]
    return value[:8].decode()


def _kind_and_name(ref: bytes) -> tuple[str, str]:
    prefix = next(filter(ref.startswith, _KINDS), b"")
    return _KINDS.get(prefix, "ref"), ref.removeprefix(prefix).decode(errors="replace")


def _within(place: str, words: Iterable[str]) -> list[str]:
    return [f"{phrase} in {place}" if place else phrase for phrase in words]


def _commits(interval: Interval, ref: bytes) -> list[str]:
    found = []
    for entry in interval.logged(ref):
        action, _, subject = entry.message.partition(b": ")
        if action in _COMMITTED:
            found.append(f'{_COMMITTED[action]} "{subject.decode(errors="replace")}"')
    return found if len(found) <= _MOST_NAMED else [f"made {len(found):,} commits"]


def _refs(interval: Interval) -> Iterator[str]:
    moved = {
        ref: values
        for ref, values in interval.moved.items()
        if ref not in (HEAD, STASH) and not ref.startswith(_BOOKKEEPING)
    }
    sources = {ref: interval.renamed_from(ref) for ref in moved if ref.startswith(BRANCHES)}
    alike: dict[tuple[str, str], list[str]] = {}
    commits = []
    for ref, (old, new) in moved.items():
        kind, name = _kind_and_name(ref)
        if new is None:
            if ref not in sources.values():
                alike.setdefault(("deleted", kind), []).append(name)
        elif ref.startswith(REMOTES):
            verb = "pushed" if was_pushed(interval, ref) else "fetched"
            alike.setdefault((verb, ""), []).append(name)
        elif source := sources.get(ref):
            yield f"renamed {name_of(source)} to {name}"
        else:
            made = _commits(interval, ref)
            commits += made
            if old is None and (ref != interval.before.branch or not made):
                alike.setdefault(("created", kind), []).append(name)
            elif how := _how_moved(interval, ref, new, bool(made)):
                yield how
    for (verb, kind), names in alike.items():
        noun = _PLURALS.get(kind, kind) if len(names) > 1 else kind
        yield " ".join(filter(None, [verb, noun, name_some(names, _MOST_NAMED)]))
    yield from commits


def was_pushed(interval: Interval, ref: bytes) -> bool:
    return any(entry.message == b"update by push" for entry in interval.logged(ref))


def _how_moved(interval: Interval, ref: bytes, new: bytes, has_commits: bool) -> str:
    name = _kind_and_name(ref)[1]
    for entry in reversed(interval.logged(ref)):
        action = entry.message.partition(b": ")[0].decode(errors="replace")
        if action.startswith("rebase") or "(finish)" in action:
            return f"rebased {name}"
        if action.startswith("pull"):
            return f"pulled into {name}"
        if action.startswith("merge "):
            return f"merged {action.removeprefix('merge ')} into {name}"
        if action == "reset":
            return f"reset {name} to {short(entry.new)}"
    return "" if has_commits else f"moved {name_of(ref)} to {short(new)}"


def _head(interval: Interval) -> Iterator[str]:
    was, now = (
        next(
            (word for file, word in OPERATIONS.items() if file in interval.files and s.get(file)),
            "",
        )
        for s in (interval.before, interval.after)
    )
    if now and not was:
        yield f"began a {now}"
    elif was and not now:
        yield f"ended a {was}"
    elif (new := interval.moved.get(HEAD, (None, None))[1]) is not None:
        if branch := interval.after.branch:
            if interval.renamed_from(branch) is None:
                yield f"switched to {short(new)}"
        else:
            yield from _commits(interval, HEAD) or [f"checked out {short(new)}"]


def _stashes(interval: Interval) -> Iterator[str]:
    if STASH in interval.ref_names:
        old, new = ({e.new for e in side.log(STASH)} for side in (interval.before, interval.after))
        if new - old:
            yield "stashed changes"
        if dropped := len(old - new):
            yield "dropped a stash" if dropped == 1 else f"dropped {dropped:,} stashes"


def _inner(interval: Interval) -> Iterator[str]:
    if not any(file.startswith((b"worktrees", b"modules")) for file in interval.files):
        return
    for name in sorted({*interval.before.inner_names(), *interval.after.inner_names()}):
        inner = interval.inner(name)
        folder, _, title = os.fsdecode(name).partition("/")
        title = f"{'worktree' if folder == 'worktrees' else 'submodule'} {title}"
        if inner.before.exists != inner.after.exists:
            yield f"{'added' if inner.after.exists else 'removed'} {title}"
        elif inner.files:
            yield from _within(title, describe(inner))


def _extent(interval: Interval) -> Iterator[str]:
    """How much of its history and of its files the checkout has."""
    before, after = interval.before, interval.after
    is_cut = b"shallow" in interval.files and after.shallow > before.shallow
    # A shallow clone that fetches a new tip loses nothing.
    if is_cut and not (before.shallow and all(map(interval.wrote, after.shallow - before.shallow))):
        yield "cut off git's history"
    is_set = not interval.files.isdisjoint((PATTERNS, b"config.worktree"))
    if is_set and hidden_in(before) != hidden_in(after):
        yield "changed the sparse checkout"


def _staging(interval: Interval) -> Iterator[str]:
    if b"index" in interval.files:
        old, new = interval.before.files.index(), interval.after.files.index()
        if paths := sorted({path for path, _ in old.items() ^ new.items()}):
            yield f"changed what is staged of {name_some(paths, _MOST_NAMED)}"


def _settings(interval: Interval) -> Iterator[str]:
    files = [
        file
        for file in sorted(interval.files)
        if SETTINGS.fullmatch(file) and interval.before.read(file) != interval.after.read(file)
    ]
    if files:
        yield f"changed git's {name_some(files, _MOST_NAMED)}"
