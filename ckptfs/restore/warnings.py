"""What putting files back does not put back: git's commits, and installed packages."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache

from ckptfs.edits.significance import CACHE
from ckptfs.git.objects import Objects
from ckptfs.git.outside import OutsideRepository
from ckptfs.git.state import GIT, GitState, git_dir_of, git_state
from ckptfs.model import LOCAL, Change, NotKept, Point, ancestors, is_under, join, parent_of
from ckptfs.restore.draft import not_kept_reason
from ckptfs.restore.plan import Plan
from ckptfs.semantic.explain.roles import role_of
from ckptfs.store import mid_writes
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree
from ckptfs.wording import name_some


def _files(plan: Plan) -> list[str]:
    return [
        c.path for c in plan.changes if plan.find_repository(os.fsencode(c.path), False) is None
    ]


def warn_of_packages(plan: Plan, now: Tree) -> None:
    """Warn where packages need installing again. Caches rebuild themselves, and go unnamed."""
    skipped = not_kept_reason(NotKept.SKIPPED)
    plan.left_alone = [
        item
        for item in plan.left_alone
        if item.reason != skipped or not CACHE.search(os.fsencode(f"{item.path}/"))
    ]
    paths = (os.fsencode(item.path) for item in plan.left_alone if item.reason == skipped)
    if gone := [path for path in paths if now.get(path) is None]:
        plan.warnings.append(
            f"{name_some(gone)} {'is' if len(gone) == 1 else 'are'} gone, and cannot come back, as"
            " what is skipped is not kept. Reinstall or rebuild it."
        )
    if locks := [path for path in _files(plan) if role_of(path) == "lock"]:
        plan.warnings.append(
            f"A lock file changes ({name_some(locks)}), but installed packages do not."
            " Install the dependencies again."
        )


def warn_of_git_position(plan: Plan, now: Tree, then: Tree, root: str, top: bytes) -> None:
    git_dir = git_dir_of(now, top, root).path
    moves_git = any(is_under(step.path, git_dir) for step in plan.steps)
    if _files(plan) and not moves_git:
        current, earlier = git_state(now, top, root), git_state(then, top, root)
        if any(current) and any(earlier) and current != earlier:
            plan.warnings.append(
                f"git was on {_describe(earlier)} then, and stays on {_describe(current)};"
                " `git status` will show the difference as uncommitted changes."
            )


def warn_of_commits(
    plan: Plan,
    store: Store,
    now: Tree,
    root: str,
    undone: Iterable[Change],
    commits: Mapping[bytes, bytes | None],
) -> None:
    """Name the undone files that a commit has changed since. `commits` says where HEAD will be."""
    files = {os.fsencode(path) for c in plan.changes for path in (c.path, c.old_path) if path}
    is_checkout = cache(lambda folder: now.get(join(folder, GIT)) is not None)
    checkout_of = cache(lambda folder: next(filter(is_checkout, ancestors(folder + b"/")), b""))
    starts: dict[int, int] = {}
    began: dict[int, int] = {}
    groups = defaultdict(set)
    for change in undone:
        start = starts.setdefault(change.run, change.id - 1)
        began[start] = change.run // 10**9
        if change.path in files and plan.find_repository(change.path, False) is None:
            groups[checkout_of(parent_of(change.path)), start].add(change.path)
    outside = cache(lambda checkout: OutsideRepository(os.path.join(root, os.fsdecode(checkout))))
    since = cache(lambda git_dir, starts, end: Objects(root, git_dir).committed_since(starts, end))
    is_written = cache(lambda folder: any(is_under(step.path, folder) for step in plan.steps))
    committed = set()
    for (checkout, start), paths in groups.items():
        git_dir = git_dir_of(now, checkout, root)
        if git_dir.path not in commits and is_written(git_dir.common.path):
            continue  # A redo puts the repository back file by file, and so HEAD with it.
        trees = (store.tree(Point(LOCAL, change)) for change in (start, min(starts.values())))
        then, first = (git_dir_of(tree, checkout, root) for tree in trees)
        if then.exists and (end := commits.get(git_dir.path, git_dir.commit)):
            found = since(git_dir.common.path, (then.commit, first.commit), end)
            committed |= paths if found is None else paths & {join(checkout, p) for p in found}
        elif not git_dir.exists:
            committed |= _committed_outside(outside(checkout), checkout, paths, began[start])
    if committed:
        plan.warnings.append(
            f"Work on {name_some(sorted(committed))} has since been committed. The commits stay,"
            " so `git status` will show this undo as uncommitted changes."
        )


def _committed_outside(
    outside: OutsideRepository, checkout: bytes, paths: set[bytes], since: int
) -> set[bytes]:
    """Those of the paths that have been committed since a time, in seconds."""
    if not outside.git_dir or not (start := outside.head_before(since)):
        return set()
    found = Objects("", outside.git_dir).committed_since([start], outside.head) or ()
    return {p for p in paths if outside.prefix + p[len(checkout) :].lstrip(b"/") in found}


def _describe(state: GitState) -> str:
    commit = state.head[:8] if state.head else "no commit"
    return f"{state.branch} ({commit})" if state.branch else commit


def warn_of_mid_writes(plan: Plan, store: Store, point: Point) -> None:
    changing = {change.path for change in plan.changes}
    if paths := [path for path in mid_writes.at(store, point) if os.fsdecode(path) in changing]:
        plan.warnings.append(
            f"Being written at that point, so possibly incomplete or older: {name_some(paths)}."
            " `ckptfs history PATH` lists the versions around it."
        )
