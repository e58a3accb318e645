"""What a command destroyed of a repository's own state, and what it did to git's hooks."""

import os
import re
from collections.abc import Iterator

from ckptfs import lines
from ckptfs.edits.commands import Commands
from ckptfs.edits.losses import Kind, Loss
from ckptfs.edits.lost_text import lost_lines, not_rewritten
from ckptfs.edits.significance import HOOK, OUTPUT
from ckptfs.git.intervals import Interval, by_repository, recorded_repositories
from ckptfs.git.lost_objects import lost_large_files, lost_objects
from ckptfs.git.objects import Objects
from ckptfs.git.state import BRANCHES, HEAD, STASH, GitDir
from ckptfs.model import Change, join, same
from ckptfs.store.contents import Contents
from ckptfs.store.tree import Tree
from ckptfs.wording import plural

_TAGS = b"refs/tags/"
_REWRITING = re.compile(rb"rebase|pull|commit|filter-")
"""These start the reflog's message for a move that puts new commits in the place of old ones."""
_HOOKS_PATH = re.compile(rb"^\s*hookspath\s*=.*", re.IGNORECASE | re.MULTILINE)
_MOST_FILES_COMPARED = 200


def git_losses(commands: Commands, root: str, rows: list[Change], start: Tree) -> Iterator[Loss]:
    """`rows` are one command's. Only a repository that was there at `start` can lose anything."""
    store = commands.store
    for path, own in by_repository(rows, recorded_repositories(store, rows)).items():
        interval = Interval.of(store, path, own)
        if not interval.is_repository(interval.before) or _was_moved(interval):
            continue
        if not start.get(path) or OUTPUT.search(path):
            continue
        run, change, since = own[0].run, own[-1].id, own[0].id - 1
        if interval.destroys:
            verb = "replaced" if interval.is_repository(interval.after) else "deleted"
            yield Loss(Kind.GIT, path, run, change, since, deed=f"{verb} the repository")
        elif interval.is_git:
            for deed, name in _deeds(interval, commands.objects(root, path)):
                yield Loss(Kind.GIT, path, run, change, since, deed=deed, name=name)
            for file in sorted(interval.files):
                if HOOK.search(b"/" + file) and _differs(interval, file):
                    yield Loss(Kind.HOOK, join(path, file), run, change, since)
            if b"config" in interval.files and _moves_hooks(interval):
                deed = "changed where git looks for hooks"
                yield Loss(Kind.HOOK, path, run, change, since, deed=deed)


def _was_moved(interval: Interval) -> bool:
    folder = interval.before.get(b"")
    paths = interval.after.tree.paths(folder.node) if folder else []
    return any(path != interval.before.path and path.endswith(b"/.git") for path in paths)


def _differs(interval: Interval, file: bytes) -> bool:
    old, new = interval.before.get(file), interval.after.get(file)
    return not (same(old, new) or any(entry and entry.is_dir for entry in (old, new)))


def _moves_hooks(interval: Interval) -> bool:
    old, new = (side.read(b"config") for side in (interval.before, interval.after))
    return _HOOKS_PATH.findall(old) != _HOOKS_PATH.findall(new)


def _deeds(interval: Interval, objects: Objects) -> Iterator[tuple[str, bytes]]:
    before, after = interval.before, interval.after
    for ref, (old, new) in interval.moved.items():
        if old and not new and ref.startswith(_TAGS):
            yield "deleted the tag {}", ref.removeprefix(_TAGS)
        elif old and ref.startswith(BRANCHES) and (count := _dropped(interval, objects, ref, old)):
            commits = plural(count, "commit")
            deed = f"dropped {commits} from" if new else f"deleted, with {commits} of its own,"
            yield deed + " the branch {}", ref.removeprefix(BRANCHES)
    if STASH in interval.ref_names:
        old_stashes, stashes = (
            {entry.new for entry in side.log(STASH)} for side in (before, after)
        )
        if count := sum(not _is_applied(after, objects, each) for each in old_stashes - stashes):
            yield f"dropped {plural(count, 'stash', 'stashes')}", b""
    pruned = set().union(*lost_objects(before, after, interval.files).values())
    if count := len(pruned) + len(lost_large_files(before, after, interval.files)):
        yield f"pruned {plural(count, 'git object')}", b""
    elif interval.has_lost_entries(HEAD) and not after.log(HEAD):
        yield "emptied git's reflog", b""


def _dropped(interval: Interval, objects: Objects, ref: bytes, old: bytes) -> int:
    """Count the commits that a branch has lost, unless another ref or the files have their work."""
    logged, after = interval.logged(ref), interval.after
    if logged and all(_REWRITING.match(entry.message) for entry in logged):
        return 0
    tips = set(filter(None, [after.commit, *map(after.ref, after.ref_names() - {STASH})]))
    if not (lost := objects.commits_only_in(old, tips)):
        return 0
    base = next(iter(objects.parents(lost[-1])), None)
    return 0 if _is_in_files(after, objects, base, old) else len(lost)


def _is_applied(git_dir: GitDir, objects: Objects, stash: bytes) -> bool:
    """A stash's first parent is what it was made on, and its third holds untracked files."""
    parents = objects.parents(stash)
    sides = [(parents[0], stash), *((None, each) for each in parents[2:])] if parents else []
    return all(_is_in_files(git_dir, objects, *side) for side in sides)


def _is_in_files(git_dir: GitDir, objects: Objects, base: bytes | None, tip: bytes) -> bool:
    """Whether one of the repository's checkouts has what was written between two commits."""
    tree, contents = git_dir.tree, Contents(git_dir.tree.content)
    paths = sorted(objects.paths_between(base, tip) or ())[:_MOST_FILES_COMPARED]

    def has(checkout: bytes, path: bytes) -> bool:
        old, new = objects.file(base, path), objects.file(tip, path)
        entry = tree.get(join(checkout, path))
        if new is None:
            return True
        if (text := contents.text(entry)) is None:
            return entry is not None and entry.size == len(new.data)
        was = lines.as_text(old.data) or b"" if old else b""
        written = lost_lines((lines.as_text(new.data) or b"").split(b"\n"), was)
        return not not_rewritten(lost_lines(written, text), lost_lines(text.split(b"\n"), was))

    return any(all(has(checkout, path) for path in paths) for checkout in _checkouts(git_dir))


def _checkouts(git_dir: GitDir) -> Iterator[bytes]:
    """A worktree's folder names its checkout by a full path, of which the tree has the end."""
    yield git_dir.checkout
    for name in git_dir.inner_names():
        names = git_dir.inner(name).read(b"gitdir").strip().split(b"/")
        ends = (b"/".join(names[at:]) for at in range(1, len(names) - 1))
        yield from (os.path.dirname(end) for end in ends if git_dir.tree.get(end))
