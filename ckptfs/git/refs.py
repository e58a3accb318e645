"""Which of a repository's refs, stashes and reflog entries an undo puts back."""

import os
import re
import shlex
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ckptfs.git.changes import REMOTES, name_of, short, was_pushed
from ckptfs.git.intervals import Interval
from ckptfs.git.reftable import SYMBOLIC, ReflogEntry
from ckptfs.git.state import BRANCHES, HEAD, STASH, GitDir
from ckptfs.model import ancestors
from ckptfs.wording import name_some

_MAKES_COMMITS = re.compile(rb"commit|cherry-pick|revert|am\b|merge|pull|rebase|filter-branch")
_ENDS_REBASE = re.compile(rb"[^:]*\(finish\)")
_TAGS = b"refs/tags/"


class GitNotes:
    """What to tell the person about one checkout."""

    def __init__(self, checkout: bytes) -> None:
        self.checkout = os.fsdecode(checkout)
        self.done: list[str] = []
        self.kept: list[str] = []
        """The commits and refs that stay, because only `--git` takes them back."""
        self.left: list[str] = []
        """Whole sentences about what the undo cannot put back."""

    def command(self, *words: str) -> str:
        place = ["-C", self.checkout] if self.checkout else []
        return f"`{shlex.join(['git', *place, *words])}`"


class _EarlierValue(NamedTuple):
    value: bytes | None
    """The ref's value without the undone intervals, as far back as nobody else has moved it."""
    intervals: list[Interval]
    """The intervals that are reversed by going back to `value`."""
    blocked: bytes | None
    """An even earlier value, which cannot come back because somebody else has moved the ref."""


class Refs:
    """Plans the refs and reflogs of one git folder.

    `intervals` are the undone ones, newest first. `takes` tells whether an interval's commits and
    new refs are to go too.
    """

    def __init__(
        self,
        base: GitDir,
        intervals: list[Interval],
        takes: Callable[[Interval], bool],
        report: GitNotes,
    ) -> None:
        self._base = base
        self._intervals = intervals
        self._takes = takes
        self._report = report
        self.values: dict[bytes, bytes | None] = {}
        self.logs: dict[bytes, list[ReflogEntry]] = {}

    def value(self, name: bytes) -> bytes | None:
        """The value that a ref will have once the plan is carried out."""
        return self.values[name] if name in self.values else self._base.ref(name)

    def _past(self, name: bytes) -> _EarlierValue:
        value, blocked = self._base.ref(name), None
        reversed_: list[Interval] = []
        for interval in self._intervals:
            old, new = interval.moved.get(name, (None, None))
            if old == new or (old == value and not blocked):
                continue
            if new == value and not blocked:
                value = old
                reversed_.append(interval)
            elif old is None or self._takes(interval) or not _adds(interval, name):
                blocked = old
        return _EarlierValue(value, reversed_, blocked)

    def put_back(self, unkept: set[bytes]) -> None:
        """Put back every ref but HEAD and the stash. No ref is pointed at an `unkept` object."""
        names = {name for interval in self._intervals for name in interval.moved} - {HEAD, STASH}
        pasts = {name: self._past(name) for name in sorted(names)}
        for name, (value, intervals, blocked) in pasts.items():
            if blocked and not name.startswith(REMOTES):
                self._offer(name, blocked, "has been changed since")
            now = self._base.ref(name)
            if value == now or name.startswith((b"refs/jj/", b"refs/prefetch/")):
                continue
            if now and any(was_pushed(interval, name) for interval in intervals):
                self._report.left.append(f"What was pushed to {name_of(name)} stays there.")
            elif value in unkept:
                self._report.left.append(f"The commits of {name_of(name)} were not kept.")
            elif now and any(not self._takes(s) and _adds(s, name) for s in intervals):
                self._keep(name, value, now, intervals)
            else:
                self.values[name] = value
        self._leave_clashing()

    def describe(self) -> list[str]:
        found: dict[str, list[str]] = {"brings back": [], "moves": [], "deletes": []}
        for name, value in self.values.items():
            if name == STASH or not name.startswith(b"refs/"):
                continue
            if value and self._base.ref(name):
                found["moves"].append(f"{name_of(name)} back to {short(value)}")
            else:
                found["brings back" if value else "deletes"].append(name_of(name))
        return [f"{verb} {name_some(names)}" for verb, names in found.items() if names]

    def _keep(self, name: bytes, old: bytes | None, now: bytes, intervals: list[Interval]) -> None:
        if name.startswith(REMOTES):
            return
        self._report.kept.append(
            f"{name_of(name)} at {short(now)} (was {short(old)})"
            if old
            else f"the new {name_of(name)}"
        )
        resets = (e for s in intervals for e in s.logged(name) if e.message.startswith(b"reset"))
        if old and any(resets):
            self._offer(name, old, "was reset, but has new commits too")

    def _offer(self, name: bytes, value: bytes, why: str) -> None:
        spare = os.fsdecode(name) + "-recovered"
        if value.startswith(SYMBOLIC):
            words = ["symbolic-ref", spare, os.fsdecode(value.removeprefix(SYMBOLIC))]
        elif name.startswith((BRANCHES, _TAGS)):
            verb = "branch" if name.startswith(BRANCHES) else "tag"
            words = [verb, spare.split("/", 2)[2], value[:12].decode()]
        else:
            words = ["update-ref", spare, value[:12].decode()]
        self._report.left.append(
            f"The {name_of(name)} {why}, so it is left."
            f" {self._report.command(*words)} recovers what it was."
        )

    def _leave_clashing(self) -> None:
        """Leave out a returning ref whose name clashes, as git cannot have both `a` and `a/b`."""
        returning = {n: v for n, v in self.values.items() if v and not self._base.ref(n)}
        staying = set(filter(self.value, self._base.ref_names())) if returning else set()
        folders = {folder for name in staying for folder in ancestors(name)}
        for name, value in returning.items():
            if name in folders or not staying.isdisjoint(ancestors(name)):
                del self.values[name]
                free = next((n for n in ancestors(name) if n in staying), name)
                self._offer(free + name[len(free) :].replace(b"/", b"-"), value, "has no free name")

    def put_back_head(self, shared: "Refs") -> None:
        """HEAD follows the files back, unless that leaves behind commits that were made since."""
        value, intervals, blocked = self._past(HEAD)
        now = self._base.ref(HEAD)
        if value and value != now:
            target, start = _branch(value), intervals[-1].before
            ends = [(self._base.branch, intervals[0].after), (target, start)]
            is_gone = target and start.commit and not shared.value(target)
            if is_gone or any(shared._moved_by_others(name, side) for name, side in ends if name):
                blocked = value
            elif any(not self._takes(s) and _adds_to_head(s) for s in intervals):
                if now and not _branch(now):
                    self._report.kept.append(f"HEAD at {short(now)} (was {short(value)})")
            else:
                self.values[HEAD] = value
                self._report.done.append(f"switches back to {short(value)}")
        if blocked:
            words = ["switch", *([] if _branch(blocked) else ["--detach"]), short(blocked)]
            self._report.left.append(
                f"git has moved on since, so HEAD is left. {self._report.command(*words)} goes"
                " back to where it was."
            )

    def _moved_by_others(self, name: bytes, then: GitDir) -> bool:
        own = {value for interval in self._intervals for value in interval.moved.get(name, ())}
        return self._base.ref(name) not in {then.common.ref(name), *own}

    def keep_branch(self, name: bytes) -> None:
        """Do not delete the branch that HEAD stays on, unless HEAD was on it before it existed."""
        is_going = name in self.values and not self.values[name]
        if is_going and self._past(name).intervals[-1].before.branch != name:
            del self.values[name]
            self._report.left.append(f"The {name_of(name)} is checked out, so it is left.")

    def put_back_stashes(self, files_return: bool, unkept: set[bytes]) -> None:
        """Bring back dropped stashes. A new stash is popped only if all the files come back."""
        intervals = [interval for interval in self._intervals if STASH in interval.ref_names]
        stashes = now = self._base.log(STASH)
        for interval in intervals:
            before, after = interval.before.log(STASH), interval.after.log(STASH)
            stashes = _with_lost(stashes, before, after, lambda entry: entry.new)
            made = {e.new for e in after} - {e.new for e in before} if files_return else set()
            stashes = [e for e in stashes if e.new not in made and e.new not in unkept]
        old, new = ([entry.new for entry in side] for side in (now, stashes))
        top = new[-1] if new else None
        if old == new and not (intervals and top and top != self._base.ref(STASH)):
            return
        self.values[STASH] = top
        earlier = [b"0" * len(top or b""), *new]
        self.logs[STASH] = [e._replace(old=each) for e, each in zip(stashes, earlier, strict=False)]
        for verb, side, other in (("brings back", stashes, old), ("pops", now, new)):
            titles = [b'the stash "%s"' % e.message for e in side if e.new not in other]
            if titles:
                self._report.done.append(f"{verb} {name_some(titles)}")

    def put_back_logs(self, commit: bytes | None, unkept: set[bytes]) -> None:
        """Give back lost entries, and log each move. `commit` is where HEAD ends up."""
        names = {name for interval in self._intervals for name in interval.ref_names}
        for name in sorted((names | {HEAD}) - {STASH}):
            old, new = self._base.ref(name), self.value(name)
            if name == HEAD:
                old, new = self._base.commit, commit
            losses = [each for each in self._intervals if each.has_lost_entries(name)]
            if old == new and self.value(name) and not losses:
                continue  # A long log is slow to parse, and this one stays as it is.
            entries = now = self._base.log(name)
            for interval in () if unkept else losses:
                before, after = interval.before.log(name), interval.after.log(name)
                entries = _with_lost(entries, before, after, lambda entry: entry)
            if not self.value(name):
                entries = []
            elif entries and old and new and old != new and not _branch(old) and not _branch(new):
                who = entries[-1]._replace(time=int(time.time()), message=b"ckptfs: undo")
                entries = [*entries, who._replace(old=old, new=new)]
            if entries != now:
                self.logs[name] = entries

    def peeled(self) -> dict[bytes, bytes]:
        tables = (table for s in self._intervals for table in s.before.tables.values())
        return {tag: target for table in tables for tag, target in table.peeled.items()}


def _branch(value: bytes) -> bytes | None:
    return value.removeprefix(SYMBOLIC) if value.startswith(SYMBOLIC) else None


def _messages(interval: Interval, name: bytes) -> Iterator[bytes]:
    return (entry.message for entry in interval.logged(name))


def _adds(interval: Interval, name: bytes) -> bool:
    """Whether the interval made a ref or commits on it, and did not just point it elsewhere."""
    old, new = interval.moved[name]
    if new is None or (old and name.startswith(_TAGS)):
        return False
    if any(map(_MAKES_COMMITS.match, _messages(interval, name))):
        return True
    if interval.renamed_from(name):
        return False
    # Without a reflog, a commit shows only by being new.
    is_unlogged = not interval.logged(name) and interval.wrote(new)
    return old is None or name.startswith(REMOTES) or is_unlogged


def _adds_to_head(interval: Interval) -> bool:
    """Whether the interval made commits that only HEAD leads to.

    Commits on a branch stay there when HEAD leaves it. A rebase that is not over is given up.
    """
    messages = list(_messages(interval, HEAD))
    if interval.after.branch:
        return not interval.before.branch and any(map(_ENDS_REBASE.match, messages))
    began_rebase = any(b"(start)" in message.partition(b":")[0] for message in messages)
    return not began_rebase and any(map(_MAKES_COMMITS.match, messages))


def _with_lost(
    entries: list[ReflogEntry],
    before: list[ReflogEntry],
    after: Iterable[ReflogEntry],
    key: Callable[[ReflogEntry], object],
) -> list[ReflogEntry]:
    """Add to `entries`, in their old places, the entries that `before` has and `after` lacks."""
    known, present = set(map(key, before)), set(map(key, entries))
    lost = known - set(map(key, after)) - present
    if not lost:
        return entries
    old = [entry for entry in before if key(entry) in lost or key(entry) in present]
    return old + [entry for entry in entries if key(entry) not in known]
