"""The repositories in an undo or a restore, which are never merged file by file."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator

from ckptfs.edits.files import ADDED, DELETED, MODIFIED, RENAMED, FileEdit
from ckptfs.errors import Refused
from ckptfs.git.changes import describe, matters, short
from ckptfs.git.folders import system_of
from ckptfs.git.intervals import Interval, by_repository, timeline_of
from ckptfs.git.outside import OutsideRepository
from ckptfs.git.refs import GitNotes
from ckptfs.git.rewind import Rewind, Timeline, Undoing
from ckptfs.git.state import GIT, GitDir, git_dir_of
from ckptfs.git.writing import GitEdits
from ckptfs.ignore.repository_finder import RepositoryFinder
from ckptfs.model import LOCAL, Change, Difference, NotKept, Point, is_under, join, parent_of, same
from ckptfs.restore.draft import Draft, not_kept_reason
from ckptfs.restore.plan import LeftAlone, Plan, PlanStep
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree
from ckptfs.wording import name_some


def left_reason(repository: bytes) -> str:
    return f"a {system_of(repository)} repository"


class Repositories:
    """The part of an undo that concerns repositories.

    `changes` are everybody's, up to now. `plans` are the runs of restores, undos and merges.
    """

    def __init__(
        self,
        store: Store,
        now: Tree,
        root: str,
        changes: list[Change],
        undone: set[int],
        plans: set[int],
    ) -> None:
        self._store, self._now, self._root = store, now, root
        self._find = RepositoryFinder.over(store, root, changes)
        self._undone, self._plans = undone, plans
        self._changes = {
            path: inside
            for path, inside in by_repository(changes, self._find).items()
            if not self._is_ordinary(path, inside, changes)
        }
        self._spared = {change.id for inside in self._changes.values() for change in inside}
        """The changes that are not to be reversed as those of ordinary files."""
        self._release_renames(changes)
        runs = {change.run for change in changes if change.id in undone}
        self._is_whole = all(change.id in undone for change in changes if change.run in runs)

    def outside(self, edits: Iterable[FileEdit]) -> Iterator[FileEdit]:
        """The edits of ordinary files. A file that is renamed into a repository, as git-annex
        does, counts as deleted, and one that is renamed out of it as written.
        """
        for edit in edits:
            if edit.change not in self._spared:
                yield edit
            elif edit.row.is_dir or not edit.row.old_path:
                continue
            elif self._find(edit.path, False) is None:
                arrival = MODIFIED if edit.replaces else ADDED
                kind = arrival if edit.kind is RENAMED else edit.kind
                yield FileEdit(edit.row, kind, edit.path, edit.since)
            elif edit.old_path and self._find(edit.old_path, False) is None:
                yield FileEdit(edit.row, DELETED, edit.old_path, edit.since)

    def _is_plain_rename(self, change: Change, old: bytes) -> bool:
        source, target = (self._find(path, change.is_dir) for path in (old, change.path))
        return (source == old and target in (None, change.path)) or (
            change.is_dir and source is None
        )

    def _release_renames(self, changes: list[Change]) -> None:
        """A repository that was only given another name is renamed back, as any folder is.

        So is a folder that was moved into one.
        """
        start = self._store.tree(Point(LOCAL, changes[0].id - 1))
        renames = {
            change.id: old
            for change in changes
            if (old := change.old_path)
            and change.id in self._spared
            and self._is_plain_rename(change, old)
            and start.get(old)
            and not (old in self._changes and self._now.get(old))
        }
        self._spared.difference_update(renames)
        self._changes = {
            path: [change for change in inside if change.id not in renames]
            for path, inside in self._changes.items()
            if path not in renames.values()
        }

    def _is_ordinary(self, path: bytes, inside: list[Change], changes: list[Change]) -> bool:
        """Whether a repository goes back as ordinary files do.

        That holds for the `.git` file of a worktree, and for what only restores have touched.
        """
        if all(change.id in self._undone and change.run in self._plans for change in inside):
            return True
        if any(c.is_dir or c.path != path for c in inside if is_under(c.path, path)):
            return False
        if git_dir_of(self._now, parent_of(path), self._root).is_worktree:
            return True  # One that others have work in has been taken out of the undo by now.
        before = self._store.tree(Point(LOCAL, inside[0].id - 1)).get(path)
        is_new = before is None and inside[0].id in self._undone
        others = (c for c in changes if c.id not in self._undone and c.id > inside[0].id)
        return not (is_new and any(is_under(c.path, parent_of(path)) for c in others))

    def add_to(self, plan: Plan, *, git: bool) -> dict[bytes, bytes | None]:
        """Add the repositories' steps. Returns where HEAD ends up in each git folder looked at."""
        left = any(item.reason != not_kept_reason(NotKept.SKIPPED) for item in plan.left_alone)
        undoing = Undoing(
            GitEdits(self._now, plan.contents, self._find),
            self._root,
            takes=lambda interval: git or interval.runs <= self._plans,
            files_return=self._is_whole and not (plan.conflicts or left),
            removed={step.path for step in plan.steps if step.new is None},
            reports=[],
            commits={},
        )
        for path, inside in self._changes.items():
            if self._undone.isdisjoint(change.id for change in inside):
                continue
            timeline = timeline_of(self._store, path, inside, self._undone)[::-1]
            here = self._place_now(timeline[0][0])
            first = len(undoing.reports)
            rewind = Rewind(undoing, timeline, GitDir(self._now, here), here)
            is_git = timeline[0][0].is_git
            if is_git and not self._is_led_by_jj(path):
                rewind.plan()
            if self._now.get(here) and (rewind.is_new or not (is_git or rewind.is_brought_back)):
                hint = "Delete it yourself, or take back what was done there with its own tools."
                plan.left_alone.append(LeftAlone(os.fsdecode(here), left_reason(here), hint))
                plan.git_remains = True
            elif not any(each.done or each.kept or each.left for each in undoing.reports[first:]):
                undoing.reports[first].left += self._untouched(timeline, here, undoing.edits)
        _add_edits(plan, undoing.edits)
        for report in undoing.reports:
            plan.git += _sentences(report)
            plan.warnings += report.left
            plan.git_remains |= bool(report.kept or report.left)
        return undoing.commits

    def _untouched(self, timeline: Timeline, here: bytes, edits: GitEdits) -> Iterator[str]:
        """The last check on a repository about which the plan has nothing to say."""
        if any(is_under(path, here) for path in edits.wanted):
            return
        live = GitDir(self._now, here)
        for interval, is_undone in timeline:
            stands = is_undone and all(
                same(live.get(f), interval.after.get(f)) for f in interval.files
            )
            if stands and matters(words := describe(interval)):
                earlier = f"v{interval.before.tree.point.change} {os.fsdecode(here or b'.')}"
                yield (
                    f"In git, this stays: {name_some(words)}. `ckptfs restore {earlier}` puts the"
                    " whole repository back."
                )

    def _place_now(self, newest: Interval) -> bytes:
        """Where a repository is now, given that a folder above it may have been renamed."""
        entry = newest.after.get(b"")
        places = self._now.paths(entry.node) if entry else []
        return next((p for p in places if self._find(p, True) == p), newest.after.path)

    def _is_led_by_jj(self, path: bytes) -> bool:
        """Whether jj moved this git repository in step with its own, which an undo leaves."""
        changes = self._changes.get(join(parent_of(path), b".jj"), ())
        return any(change.id in self._undone for change in changes)


def _sentences(report: GitNotes) -> Iterator[str]:
    place = f" in {report.checkout}" if report.checkout else ""
    if report.done:
        yield f"For git{place}, this undo {'; '.join(dict.fromkeys(report.done))}."
    if report.kept:
        kept = name_some(report.kept)
        yield f"git{place} keeps {kept}. With --git, this undo would take that back too."


def name_outside_repository(plan: Plan, now: Tree, root: str, undone: list[Change]) -> None:
    """Say how the undone commands moved HEAD in a repository that is in no kept tree."""
    if not undone or git_dir_of(now, b"", root).exists:
        return
    outside = OutsideRepository(root)
    ends = {change.run: change.time_ns for change in undone}
    spans = ((run // 10**9, end // 10**9) for run, end in ends.items()) if outside.git_dir else ()
    moves = [each for span in spans for each in outside.moves(*span) if each.old != each.new]
    if not moves or outside.head == moves[0].old:
        return
    old, _, why = moves[0]
    left_branch = re.match(rb"checkout: moving from (\S+)", why)
    way = ["checkout", os.fsdecode(left_branch[1])] if left_branch else ["reset", short(old)]
    whose = "this worktree's" if now.get(GIT) else "the"
    plan.git.append(
        f"git stays as `{os.fsdecode(why)}` left it, as {whose} repository is outside the"
        f" workspace. `{shlex.join(['git', *way])}` puts HEAD back."
    )
    plan.git_remains = True


def reconnect_checkouts(plan: Plan, now: Tree, then: Tree, root: str) -> None:
    """Bring back the git folder and branch of a worktree or submodule that a restore returns."""
    edits = GitEdits(now, plan.contents, plan.find_repository)
    planned = {step.path for step in plan.steps}
    for path, old, new, *_ in plan.steps:
        if old or not (new and new.is_file) or path != join(parent_of(path), GIT):
            continue
        git_dir = git_dir_of(then, parent_of(path), root)
        if not git_dir.exists or git_dir.path in planned or GitDir(now, git_dir.path).exists:
            continue
        shared, live = git_dir.common, GitDir(now, git_dir.common.path)
        if git_dir.is_worktree and not live.exists:
            continue
        edits.bring_back(git_dir, git_dir.path)
        if git_dir.is_worktree:
            files = [name for name, _ in shared.walk(b"objects")]
            edits.bring_back_objects(shared, live, live.path, files)
            if (branch := git_dir.branch) and not live.ref(branch):
                value, log = {branch: shared.ref(branch)}, {branch: shared.log(branch)}
                edits.write_refs(live, live.path, value, log, {})
    _add_edits(plan, edits)


def _add_edits(plan: Plan, edits: GitEdits) -> None:
    """Add git's steps before the plan's, which may move a repository, or after, if it is gone."""
    now = edits.now
    for lock in edits.locks:
        if edits.get(lock):
            raise Refused(
                f"git is at work: {os.fsdecode(lock)} exists. Nothing was changed.",
                "Try again when it is done. If no git is running, delete that file.",
            )
    made = {step.path for step in plan.steps if step.new}
    first, last = [], []
    for path, entry in edits.wanted.items():
        repository = edits.find(path, bool(entry and entry.is_dir))
        checkout = parent_of(path if repository is None else repository)
        folder = now.get(checkout)
        difference = Difference(path, now.get(path), entry)
        if not checkout or (folder and folder.is_dir):
            first.append(difference)
        elif checkout in made:
            last.append(difference)
    before, after = (Draft(now, each, now).plan(plan.contents) for each in (first, last))
    locks = {
        lock: edits.new_file(b"")
        for lock in edits.locks
        if before.steps and (folder := edits.get(parent_of(lock))) and folder.is_dir
    }
    # A bare repository's folder may be needed for its worktrees' files too.
    made_first = {step.path for step in before.steps if step.creates}
    plan.steps = [
        *(PlanStep(lock, None, entry) for lock, entry in locks.items()),
        *before.steps,
        *(PlanStep(lock, entry, None) for lock, entry in locks.items()),
        *(step for step in plan.steps if not (step.creates and step.path in made_first)),
        *after.steps,
    ]
    plan.changes = sorted(plan.changes + before.changes + after.changes, key=lambda c: c.path)
    plan.left_alone += before.left_alone + after.left_alone
