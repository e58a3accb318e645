"""What an undo does to one git folder: a repository's, a submodule's or a linked worktree's."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypeVar

from ckptfs.git.changes import SETTINGS, describe, matters, short
from ckptfs.git.intervals import Interval
from ckptfs.git.lost_objects import LARGE_FILE, OBJECT_FILE, lost_large_files
from ckptfs.git.objects import Objects
from ckptfs.git.refs import GitNotes, Refs
from ckptfs.git.reftable import SYMBOLIC
from ckptfs.git.state import BRANCHES, HEAD, GitDir
from ckptfs.git.writing import GitEdits
from ckptfs.model import Entry, ancestors, join, parent_of, same
from ckptfs.wording import name_some

_UNDER_WAY = re.compile(
    rb"(?:rebase-merge|rebase-apply|sequencer)(?:/.*)?|(?:MERGE|BISECT)_\w+|SQUASH_MSG"
    rb"|(?:CHERRY_PICK|REVERT|REBASE)_HEAD|AUTO_MERGE"
)
# Reftable holds these as refs.
_UNDER_WAY_REFS = (b"CHERRY_PICK_HEAD", b"REVERT_HEAD", b"REBASE_HEAD", b"AUTO_MERGE")
_OF_A_WORKTREE = (b"gitdir", b"locked")
_NOT_FILE_BY_FILE = re.compile(
    rb"(?:refs|logs|reftable|objects|worktrees|modules)/.*|index|sharedindex\..*|packed-refs.*"
    rb"|config|shallow|gc\..*|\w*HEAD|COMMIT_EDITMSG|.*\.lock|info/refs|fsmonitor.*"
)
_SECTION = re.compile(rb"^(?=[ \t]*\[)", re.MULTILINE)

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
Timeline = list[tuple[Interval, bool]]
"""Everybody's intervals, newest first, each with whether it is to be undone."""


class Undoing(NamedTuple):
    """What holds for all repositories of one plan."""

    edits: GitEdits
    root: str
    takes: Callable[[Interval], bool]
    """Whether an interval's commits and new refs are to go too."""
    files_return: bool
    removed: set[bytes]
    """The paths that the plan deletes."""
    reports: list[GitNotes]
    commits: dict[bytes, bytes | None]
    """Where HEAD ends up, by git folder."""


def _rewound(
    now: Mapping[_Key, _Value], steps: Iterable[tuple[Mapping[_Key, _Value], Mapping[_Key, _Value]]]
) -> tuple[dict[_Key, _Value], set[_Key]]:
    """Reverse each (before, after), key by key. Also gives the keys that others changed since."""
    result, stuck = dict(now), set()
    for before, after in steps:
        for key in [*before, *(key for key in after if key not in before)]:
            if before.get(key) in (after.get(key), result.get(key)):
                continue
            if result.get(key) != after.get(key):
                stuck.add(key)
            elif key in before:
                result[key] = before[key]
            else:
                del result[key]
    return result, stuck


def _sections(config: bytes) -> dict[bytes, bytes]:
    found: dict[bytes, bytes] = {}
    for section in _SECTION.split(config):
        title = section.strip().partition(b"\n")[0]
        found[title] = found.get(title, b"") + section
    return found


class Rewind:
    """Plans the undo for one git folder. `base` is that folder as it is, and `here` its path."""

    def __init__(
        self,
        undoing: Undoing,
        timeline: Timeline,
        base: GitDir,
        here: bytes,
        outer: Rewind | None = None,
    ) -> None:
        self._undoing, self._edits = undoing, undoing.edits
        self._timeline = timeline
        self._base, self.here, self._outer = base, here, outer
        self._intervals: list[Interval] = []
        self._returned: set[bytes] = set()
        """The ids, in hex, of the pruned objects that come back."""
        self.is_new = False
        """Whether the undone changes made this repository."""
        sides = [base, *(interval.before for interval, _ in timeline)]
        self._report = GitNotes(self._checkout(next((s for s in sides if s.exists), base)))
        undoing.reports.append(self._report)
        self._choose_base()
        self._refs = Refs(self._base, self._intervals, undoing.takes, self._report)

    def _checkout(self, git_dir: GitDir) -> bytes:
        if self._outer is None:
            return GitDir(git_dir.tree, self.here).checkout
        setting = re.search(rb"worktree = (.*)", git_dir.read(b"config"))
        place = setting[1] if setting else parent_of(git_dir.read(b"gitdir").strip())
        path = os.path.normpath(os.path.join(self.here, place))
        return path.removeprefix(os.fsencode(self._undoing.root) + b"/")

    def _choose_base(self) -> None:
        """Start from the repository as it was before any undone interval destroyed it.

        This also collects the undone intervals before that, which are still to be reversed.
        """
        live, others = self._base, []
        for interval, is_undone in self._timeline:
            if not is_undone:
                if interval.destroys:
                    break
                others.append(interval)
            elif interval.destroys:
                if interval.is_repository(self._base) and any(matters(describe(s)) for s in others):
                    self._report.left.append(
                        f"Others have worked in the repository that replaced {self._name}, so it"
                        f" is left. `ckptfs restore v{interval.before.tree.point.change}"
                        f" {self._name}` brings the old one back."
                    )
                    break
                self._base, self._intervals, self.is_new, others = interval.before, [], False, []
            elif interval.is_repository(interval.before):
                self._intervals.append(interval)
            elif interval.is_repository(interval.after):
                self._intervals, self.is_new = [], True
        self.is_brought_back = self._base is not live
        if self.is_brought_back:
            self._edits.bring_back(self._base, self.here)
            noun = "worktree" if self._base.is_worktree else "repository"
            self._report.done.append(f"brings back the {noun}")
            if (commit := live.commit) and commit != self._base.commit:
                self._report.left.append(
                    f"The repository that replaced {self._name} was at {short(commit)}."
                    " Its objects stay, but no branch has them."
                )

    @property
    def _name(self) -> str:
        return os.fsdecode(self.here or b".")

    @property
    def _shared(self) -> Rewind:
        """The rewind of the git folder that holds this folder's branches and objects."""
        return self._outer if self._outer and self._base.is_worktree else self

    def plan(self) -> None:
        """Plan the edits to this git folder, and to its worktrees' and submodules' folders."""
        if not self._base.exists:
            return
        planned = len(self._edits)
        unkept = self._objects(undone=True)
        self._refs.put_back(unkept)
        self._refs.put_back_stashes(self._undoing.files_return, unkept)
        inner = self._inner()
        checkouts = [self, *(each for each in inner if each._base.is_worktree)]
        for each in checkouts:
            each._refs.put_back_head(self._refs)
        for each in checkouts:
            self._refs.keep_branch(each._head().removeprefix(SYMBOLIC))
        self._report.done[:0] = self._refs.describe()
        for each in checkouts:
            each._plan_checkout(unkept)
        for each in inner:
            if each not in checkouts:
                each.plan()
        cuts = [interval for interval in self._intervals if b"shallow" in interval.files]
        if len(self._edits) > planned or cuts:
            # What comes back may need objects that others have pruned since.
            unkept |= self._objects(undone=False)
            self._shallow(unkept)

    def _inner(self) -> list[Rewind]:
        """The rewinds of this folder's worktrees and submodules.

        Only the intervals up to the base count, because the inner folders came back with the base.
        """
        last = self._base.tree.point.change
        timeline = [each for each in self._timeline if each[0].after.tree.point.change <= last]
        sides = [self._base, *(interval.before for interval in self._intervals)]
        return [
            Rewind(
                self._undoing,
                [
                    (inner, own)
                    for interval, own in timeline
                    if (inner := interval.inner(name)).files
                ],
                self._base.inner(name),
                join(self.here, name),
                self,
            )
            for name in sorted({name for side in sides for name in side.inner_names()})
        ]

    def _head(self) -> bytes:
        return b"" if self._is_dropped else self._refs.value(HEAD) or b""

    @property
    def _is_dropped(self) -> bool:
        """Whether this is the folder of a new worktree whose checkout the plan removes."""
        pointer = join(os.fsencode(self._report.checkout), b".git")
        return self.is_new and self._base.is_worktree and pointer in self._undoing.removed

    def _plan_checkout(self, unkept: set[bytes]) -> None:
        if self._is_dropped:
            self._edits.put(self.here, None)
            self._report.done.append("removes the worktree")
            return
        head = self._head()
        is_symbolic = head.startswith(SYMBOLIC)
        commit = self._shared._refs.value(head.removeprefix(SYMBOLIC)) if is_symbolic else head
        self._undoing.commits[self.here] = commit
        self._refs.put_back_logs(commit, unkept)
        is_back = bool(self._intervals) and commit == self._intervals[-1].before.commit
        self._index(commit)
        self._config()
        self._files(is_back)
        refs = self._refs
        if is_back and self._base.has_reftable:
            sides = [(_under_way(s.before), _under_way(s.after)) for s in self._intervals]
            wanted, _ = _rewound(now := _under_way(self._base), sides)
            refs.values |= {
                n: wanted.get(n) for n in _UNDER_WAY_REFS if wanted.get(n) != now.get(n)
            }
        self._edits.write_refs(self._base, self.here, refs.values, refs.logs, refs.peeled())

    def _objects(self, *, undone: bool) -> set[bytes]:
        """Bring back pruned objects. Returns the ids, in hex, of the objects that were not kept."""
        returned: set[bytes] = set()
        unkept: set[bytes] = set()
        others = [interval for interval, is_undone in self._timeline if not is_undone]
        large: dict[bytes, Entry] = {}
        for interval in self._intervals if undone else others:
            large |= lost_large_files(interval.before, self._base, interval.files)
            found = self._edits.bring_back_objects(
                interval.before, self._base, self.here, interval.files
            )
            returned, unkept = returned | found[0], unkept | found[1]
        self._returned.update(each.hex().encode() for each in returned)
        for name, entry in large.items():
            self._edits.put(join(self.here, name), entry)
        if kept := sum(not entry.not_kept for entry in large.values()):
            self._report.done.append(f"brings back the content of large files ({kept:,})")
        if returned:
            self._report.done.append(f"brings back pruned objects ({len(returned):,})")
        if unkept := unkept - returned:
            self._report.left.append(
                f"Pruned objects ({len(unkept):,}) cannot come back, as their files were not kept."
            )
        return {each.hex().encode() for each in unkept}

    def _shallow(self, unkept: set[bytes]) -> None:
        """Cut history off only at those commits whose parents are missing, or git would fail."""
        now = self._base.shallow
        objects = Objects(self._undoing.root, self.here)
        wanted = set(now)
        for interval, is_undone in self._timeline:
            if b"shallow" not in interval.files:
                continue
            old, new = interval.before.shallow, interval.after.shallow
            wanted |= (old - new) & self._returned
            for commit in new - old if is_undone and not unkept else ():
                is_readable = objects.tree(commit) is not None
                parents = objects.parents(commit)
                if is_readable and all(p in self._returned or objects.has(p) for p in parents):
                    wanted.discard(commit)
        if wanted != now:
            text = b"".join(commit + b"\n" for commit in sorted(wanted))
            self._edits.write(join(self.here, b"shallow"), text or None)
        if now - wanted:
            self._report.done.append("brings back the history that was cut off")

    def _index(self, commit: bytes | None) -> None:
        """Put back the index entry by entry, but for files changed by a commit that stays."""
        intervals = [interval for interval in self._intervals if b"index" in interval.files]
        if not intervals:
            return
        now = self._base.files.index()
        wanted, stuck = _rewound(
            now, ((s.before.files.index(), s.after.files.index()) for s in intervals)
        )
        changed = {path for path, _ in wanted.items() ^ now.items()}
        if not changed | stuck:
            return
        objects = Objects(self._undoing.root, self._shared.here)
        starts = (each[-1].before.commit for each in (intervals, self._intervals))
        committed = objects.committed_since(starts, commit)
        if committed is None:
            return
        for path in changed & committed:
            wanted.pop(path, None)
            if path in now:
                wanted[path] = now[path]
        changed, stuck = changed - committed, stuck - committed
        folders = {folder for path in wanted for folder in ancestors(path.rstrip(b"/"))}
        if any(path.rstrip(b"/") in folders and path in wanted for path in changed) or any(
            folder in wanted or folder + b"/" in wanted
            for path in changed & wanted.keys()
            for folder in ancestors(path.rstrip(b"/"))
        ):
            changed, stuck = set(), changed | stuck
        if stuck:
            self._report.left.append(
                f"What is staged of {name_some(sorted(stuck))} has changed since, so it is left."
            )
        if changed:
            entry = self._base.get(b"index")
            data = self._base.files.encode_index(wanted, entry.mtime_ns // 10**9 if entry else 0)
            self._edits.write(join(self.here, b"index"), data)
            self._report.done.append("puts back what was staged")

    def _config(self) -> None:
        """Put back the settings by section. A new branch or remote that stays keeps its own."""
        steps = []
        for interval in self._intervals:
            if b"config" in interval.files:
                old, new = (_sections(s.read(b"config")) for s in (interval.before, interval.after))
                if not self._undoing.takes(interval):
                    old |= {t: new[t] for t in new.keys() - old if self._stays(t, interval.before)}
                steps.append((old, new))
        now = _sections(self._base.read(b"config"))
        wanted, stuck = _rewound(now, steps)
        if wanted != now:
            in_order = filter(None, map(wanted.get, steps[-1][0] | wanted))
            text = b"".join(section.removesuffix(b"\n") + b"\n" for section in in_order)
            self._edits.write(join(self.here, b"config"), text)
            self._report.done.append("puts back settings")
        if stuck:
            self._report.left.append(
                f"git's settings under {name_some(sorted(stuck))} have changed since, and are left."
            )

    def _stays(self, title: bytes, before: GitDir) -> bool:
        if title.startswith(b'[branch "'):
            branch = BRANCHES + title.split(b'"')[1]
            return bool(self._refs.value(branch) and not before.ref(branch))
        return title.startswith((b'[remote "', b'[submodule "'))

    def _files(self, is_back: bool) -> None:
        """Put back hooks, deleted files, and the state of a merge if HEAD goes back too."""
        wanted: dict[bytes, Entry | None] = {}
        for interval in self._intervals:
            for name in sorted(filter(None, interval.files)):
                is_object = OBJECT_FILE.fullmatch(name) or LARGE_FILE.match(name)
                is_under_way = _UNDER_WAY.fullmatch(name)
                if not (
                    is_back if is_under_way else is_object or not _NOT_FILE_BY_FILE.fullmatch(name)
                ):
                    continue
                old, new = interval.before.get(name), interval.after.get(name)
                if is_object:
                    goes_back = bool(
                        old and new and not old.is_dir
                    )  # A rewritten object is damaged.
                else:
                    is_setting = SETTINGS.fullmatch(name) or name in _OF_A_WORKTREE
                    goes_back = bool(is_under_way or is_setting or not new)
                current = wanted[name] if name in wanted else self._base.get(name)
                if goes_back and not same(old, new) and same(current, new):
                    wanted[name] = old
        wanted = {n: entry for n, entry in wanted.items() if not same(entry, self._base.get(n))}
        for name, entry in wanted.items():
            self._edits.put(join(self.here, name), entry)
        if any(map(_UNDER_WAY.fullmatch, wanted.keys() - {b"AUTO_MERGE"})):
            self._report.done.append("puts back whether a merge or rebase is under way")
        if settings := [name for name in wanted if SETTINGS.fullmatch(name)]:
            self._report.done.append(f"puts back {name_some(settings, 3)}")


def _under_way(git_dir: GitDir) -> dict[bytes, bytes]:
    return {name: value for name in _UNDER_WAY_REFS if (value := git_dir.ref(name))}
