"""Choosing the parent and the branch, and writing the commits."""

import os
import re
import time
from collections.abc import Callable, Sequence
from itertools import count, takewhile

from msgspec import Struct

from ckptfs.errors import BadInput, NotFound, Refused
from ckptfs.experiments.committing import messages
from ckptfs.experiments.committing.own_trees import OwnTree
from ckptfs.experiments.committing.trees import TreeMaker
from ckptfs.experiments.committing.withholding import Withholding
from ckptfs.experiments.scratch import temporary_folder
from ckptfs.git.program import Git
from ckptfs.git.state import git_state
from ckptfs.history.compare import Comparison
from ckptfs.history.secrets import Secrets
from ckptfs.model import FIRST_COPY, LOCAL, Checkpoint, Point, join
from ckptfs.semantic.explain.results import Explanation
from ckptfs.store import refs
from ckptfs.store.location import Location
from ckptfs.store.refs import ref_of_point
from ckptfs.store.store import Store
from ckptfs.wording import name_some


class Commit(Struct):
    ref: str
    commit: str
    tree: str
    message: str


class Committed(Struct, kw_only=True):
    branch: str
    commit: str
    tree: str
    """Both of the branch's new tip."""
    parent: str | None
    commits: list[Commit]
    not_kept: list[str]
    """Paths that git does not ignore and the history lacks. They are as git had them."""
    left_out: list[str] = []
    """Private paths that git would have added, or added in clear. They are as in the parent."""
    notes: list[str] = []
    """Where it holds more, or less, than what was selected."""


class Committer:
    def __init__(
        self,
        place: Location,
        store: Store,
        explain: Callable[[str, str], Explanation],
        top: bytes,
        *,
        with_private: bool,
    ) -> None:
        self._place = place
        self._store = store
        self._explain = explain
        self._top = top
        self._folder = os.path.normpath(os.path.join(place.root, os.fsdecode(top)))
        self._git = Git(self._folder)
        self._withholding = Withholding(store, place.root, top, with_private=with_private)
        self._secrets = Secrets(store, place.root)
        found = self._git.attempt("rev-parse", "--show-toplevel")
        if found.returncode:
            said = found.stderr.decode(errors="replace").strip()
            raise NotFound(
                f"git cannot use {self._folder}: {said}",
                "Run `git init` there, or hand the files on with `ckptfs export`.",
            )
        for role in ("AUTHOR", "COMMITTER"):
            if self._git.attempt("var", f"GIT_{role}_IDENT").returncode:
                raise Refused(
                    "git does not know who you are.",
                    "Set user.name and user.email with `git config --global`.",
                )

    def leading_to(self, last: Checkpoint) -> list[Checkpoint]:
        """The checkpoints made since the git commit that this one is based on."""
        head = self._head_at(last)
        base = self._base(last)
        since = int(self._git.text("rev-list", "-1", "--timestamp", base).split()[0]) if base else 0
        earlier = [
            each
            for each in self._store.checkpoints.newest_first(last.line)
            if each.change <= last.change and (not last.id or each.id < last.id)
        ]
        found = takewhile(
            lambda each: (
                self._head_at(each) == head
                and (each.line != LOCAL or each.time_ns >= since * 10**9)
            ),
            earlier,
        )
        return [*reversed(list(found)), last]

    def _head_at(self, checkpoint: Checkpoint) -> str | None:
        return git_state(self._store.tree(checkpoint.point), self._top, self._place.root).head

    def _base(self, checkpoint: Checkpoint) -> str | None:
        """On any later commit, the tree would take back what was committed since."""
        head = self._head_at(checkpoint)
        return (head and self._git.commit_named(head)) or self._git.commit_named("HEAD")

    def commit(
        self,
        checkpoints: list[Checkpoint],
        message: str | None,
        branch: str | None,
        each: bool,
        paths: Sequence[bytes],
    ) -> Committed:
        last = checkpoints[-1]
        branch = self._check_branch(branch) if branch is not None else self._new_branch(last)
        tip = self._git.commit_named(f"refs/heads/{branch}")
        first_parent = parent = tip or self._base(checkpoints[0])
        tree = self._git.text("rev-parse", f"{parent}^{{tree}}") if parent else None
        inside = [path[len(self._top) :].lstrip(b"/") for path in paths]
        commits = []
        start = 0
        with temporary_folder(self._place, "commit") as folder:
            maker = TreeMaker(self._store, self._place.root, self._top, folder, self._withholding)
            for at in range(len(checkpoints)) if each else [len(checkpoints) - 1]:
                checkpoint = checkpoints[at]
                with self._store.snapshot():
                    made = maker.make(self._store.tree(checkpoint.point), parent)
                if paths:
                    made = OwnTree(self._folder, folder, parent).with_paths_of(made, inside)
                if made != tree:
                    text = message or self._draft(checkpoints[start : at + 1])
                    parent = self._write(made, parent, text, checkpoint.time_ns if each else None)
                    commits.append(Commit(self._ref(checkpoint), parent, made, text))
                    tree, start = made, at + 1
        if not commits:
            self._refuse_if_withheld()
            raise Refused(
                f"There is nothing to commit: {self._ref(last)} has the files of"
                f" {branch if tip else 'commit ' + str(parent)[:10]}.",
                "`ckptfs log` lists other checkpoints; `ckptfs save` makes one of the present.",
            )
        return self._publish(branch, tip, first_parent, commits, maker.not_kept)

    def commit_edits(
        self, edits: Comparison, scope: str, name: str | None, message: str, branch: str | None
    ) -> Committed:
        """Just these edits, on the commit that was checked out when they began."""
        first, last = (
            Checkpoint(change=tree.point.change, time_ns=0, trigger="", name=name)
            for tree in (edits.old, edits.new)
        )
        branch = self._check_branch(branch) if branch is not None else self._new_branch(last)
        tip = self._git.commit_named(f"refs/heads/{branch}")
        parent = tip or self._base(first)
        with temporary_folder(self._place, "commit") as folder:
            maker = OwnTree(self._folder, folder, parent)
            unchanged, tree = maker.write(), maker.with_edits(edits, self._top, self._withholding)
        if tree == unchanged:
            self._refuse_if_withheld()
            raise Refused(
                f"There is nothing to commit in {scope}.", "`ckptfs log` lists other changes."
            )
        commit = Commit(self._ref(last), self._write(tree, parent, message, None), tree, message)
        return self._publish(branch, tip, parent, [commit], maker.not_kept)

    def _refuse_if_withheld(self) -> None:
        if paths := sorted(self._withholding.paths):
            raise Refused(
                f"There is nothing to commit, but for what is private: {name_some(paths)}.",
                "--with-private commits that too.",
            )

    def paths_in(self, made: Committed) -> set[bytes]:
        """The files of the workspace that the commits change."""
        listing = ["diff", "--relative", made.parent] if made.parent else ["ls-tree", "-r"]
        names = self._git.output(*listing, "-z", "--name-only", made.commit).split(b"\0")
        return {join(self._top, name) for name in names}

    def _publish(
        self,
        branch: str,
        tip: str | None,
        parent: str | None,
        commits: list[Commit],
        not_kept: set[bytes],
    ) -> Committed:
        # Giving the old value makes git refuse if the branch has moved meanwhile.
        reason = f"ckptfs commit {commits[-1].ref}"
        self._git.output(
            "update-ref", "-m", reason, f"refs/heads/{branch}", commits[-1].commit, tip or ""
        )
        return Committed(
            branch=branch,
            commit=commits[-1].commit,
            tree=commits[-1].tree,
            parent=parent,
            commits=commits,
            not_kept=sorted(os.fsdecode(join(self._top, path)) for path in not_kept),
            left_out=sorted(map(os.fsdecode, self._withholding.paths)),
        )

    def _ref(self, checkpoint: Checkpoint) -> str:
        if checkpoint.id:
            return refs.ref_of(self._store, checkpoint)
        return ref_of_point(self._store, checkpoint.point)

    def _draft(self, checkpoints: list[Checkpoint]) -> str:
        first = checkpoints[0]
        holder = first if first.id else None
        start = refs.before(self._store, refs.Resolved(first.point, holder))
        if len(checkpoints) > 1:  # Against the empty tree, everything would count as added.
            start = Point(start.line, max(start.change, FIRST_COPY))
        explanation = self._explain(ref_of_point(self._store, start), self._ref(checkpoints[-1]))
        return self.draft(checkpoints, explanation)

    def draft(self, checkpoints: list[Checkpoint], explanation: Explanation) -> str:
        """A message is in clear, whatever git does with the files."""
        with self._store.snapshot():
            then = self._withholding.today.at(self._store.tree(checkpoints[-1].point))
            told = messages.without_private(explanation, then)
        told = messages.seen_from(os.fsdecode(self._top), told)
        return messages.draft(checkpoints, told, self._secrets.mask)

    def _write(self, tree: str, parent: str | None, message: str, time_ns: int | None) -> str:
        dated = {"GIT_AUTHOR_DATE": f"@{time_ns // 10**9} {_zone(time_ns)}"} if time_ns else {}
        signs = self._git.attempt("config", "--type=bool", "commit.gpgSign").stdout == b"true\n"
        options = [*(["-p", parent] if parent else []), *(["-S"] if signs else [])]
        text = os.fsencode(message.strip() + "\n")
        return Git(self._folder, dated).text("commit-tree", *options, tree, stdin=text)

    def _check_branch(self, branch: str) -> str:
        branch = branch.removeprefix("refs/heads/")
        invalid = "\0" in branch or branch.startswith("-") or branch == "HEAD"
        if invalid or self._git.attempt("check-ref-format", f"refs/heads/{branch}").returncode:
            raise BadInput(f"{branch!r} cannot be a branch's name.", "Try one such as try-jwt.")
        worktrees = self._git.text("worktree", "list", "--porcelain").splitlines()
        if f"branch refs/heads/{branch}" in worktrees:
            raise Refused(
                f"{branch} is checked out, and its files would no longer match it.",
                "Name another branch, then `git merge` that one.",
            )
        return branch

    def _new_branch(self, checkpoint: Checkpoint) -> str:
        words = re.sub(r"\W+", "-", checkpoint.name or "").strip("-")
        base = f"ckptfs/{words or self._ref(checkpoint).replace(':', '-')}"
        names = (base if number == 1 else f"{base}-{number}" for number in count(1))
        return next(name for name in names if not self._git.commit_named(f"refs/heads/{name}"))


def _zone(time_ns: int) -> str:
    return time.strftime("%z", time.localtime(time_ns // 10**9))
