"""From what a merge wants for each file to a plan: clashes of names, parents, and conflicts."""

import os
import stat
from collections import defaultdict
from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

from ckptfs import lines
from ckptfs.edits.reversing import Merged
from ckptfs.ignore.classifier import Classifier
from ckptfs.model import Difference, Entry, PathClass, ancestors
from ckptfs.restore.busy import BusyFiles
from ckptfs.restore.draft import Draft
from ckptfs.restore.folder import Folder
from ckptfs.restore.plan import Conflict, Plan
from ckptfs.restore.together import Past
from ckptfs.store.contents import Contents
from ckptfs.store.tree import Tree

_PLAIN_FOLDER = Entry(0, stat.S_IFDIR | 0o755, 0, 0, None)


class _Placement(NamedTuple):
    source: bytes | None
    """Where the file is now."""
    target: bytes
    entry: Entry | None


class Rearrangement:
    """Collects where each file is to go, and makes a plan of that.

    `other` is the tree being merged in, which lends its ignore rules, folders and hard links.
    """

    def __init__(self, now: Tree, other: Tree, contents: Contents, root: str) -> None:
        self._now = now
        self._other = other
        self._contents = contents
        self._root = root
        self._classifiers = [Classifier.of_tree(tree, root) for tree in (now, other)]
        self._placements: list[_Placement] = []
        self._unmarked: dict[_Placement, _Placement] = {}
        self._arriving: dict[bytes, int] = {}
        self._conflicts: list[Conflict] = []
        self._left: dict[bytes, tuple[str, str]] = {}

    def put(self, source: bytes | None, target: bytes, merged: Merged) -> None:
        """Make the file at `source`, if any, become the merged entry at `target`, or go away."""
        here = source or target
        current = self._now.get(source) if source else None
        entry = merged.entry
        if merged.conflict and not (merged.has_markers and not self._is_quiet(here, False)):
            self.conflict(here, merged.conflict)
            return
        if merged.has_markers and current and entry:
            places = lines.conflict_lines(
                *(self._contents.text(e) or b"" for e in (current, entry))
            )
            self._conflicts += [Conflict(os.fsdecode(here), merged.conflict, n) for n in places]
        if current and entry and source != target:
            self._arriving[target] = current.node
        self._placements.append(placement := _Placement(source, target, entry))
        if merged.has_markers:
            self._unmarked[placement] = placement._replace(entry=merged.unmarked or current)

    def conflict(self, path: bytes, reason: str) -> None:
        """Note a conflict. One in a git-ignored file is only named, so that it holds nothing up."""
        if self._is_quiet(path, False):
            self.leave(path, f"git-ignored; {reason}")
        else:
            self._conflicts.append(Conflict(os.fsdecode(path), reason))

    def leave(self, path: bytes, reason: str, hint: str = "") -> None:
        self._left[path] = reason, hint

    def _is_quiet(self, path: bytes, is_dir: bool) -> bool:
        return any(c.classify(path, is_dir) is PathClass.QUIET for c in self._classifiers)

    def plan(self, *, markers: bool, past: Past | None = None) -> Plan:
        """Make the plan. Without `markers`, it holds everything but the conflicts."""
        if not markers:
            self._placements = [
                self._unmarked.get(placement, placement) for placement in self._placements
            ]
        while (wanted := self._settle()) is None:
            pass
        differences = [Difference(path, self._now.get(path), new) for path, new in wanted.items()]
        draft = Draft(self._now, differences, self._other, self._root)
        draft.find_moves(lambda path, entry: True, lambda path, entry: self._arriving.get(path))
        for path, why in self._left.items():
            draft.leave(path, *why)
        if os.path.isdir(self._root):
            with Folder(self._root) as folder:
                self._leave_busy_quiet_files(draft, BusyFiles(folder).reason)
        plan = draft.plan(self._contents, past)
        plan.conflicts = sorted(self._conflicts, key=lambda c: (c.path, c.line or 0))
        plan.accept_conflicts = markers
        return plan

    def _leave_busy_quiet_files(self, draft: Draft, busy: Callable[[bytes], str | None]) -> None:
        for path, old, _ in draft.pending():
            here = draft.origin(path)
            if old and old.is_file and self._is_quiet(here, False) and (reason := busy(here)):
                draft.leave(path, f"git-ignored; {reason}", "Stop it, then try again.")

    def _settle(self) -> dict[bytes, Entry | None] | None:
        """What each path is to be, or None if a placement was dropped, which may block others."""
        wanted: dict[bytes, Entry | None] = {w.source: None for w in self._placements if w.source}
        claims = defaultdict(list)
        for placement in self._placements:
            if placement.entry:
                claims[placement.target].append(placement)
        blocked = {}
        folders: set[bytes] = set()
        for target, placements in sorted(claims.items()):
            for placement in sorted(placements, key=lambda placement: placement.source != target):
                if obstacle := self._claim(wanted, folders, placement):
                    blocked[placement] = obstacle
        for placement, obstacle in blocked.items():
            self.conflict(placement.target, obstacle)
        self._placements = [placement for placement in self._placements if placement not in blocked]
        return None if blocked else wanted

    def _claim(
        self, wanted: dict[bytes, Entry | None], folders: set[bytes], placement: _Placement
    ) -> str | None:
        """Reserve a placement's target and its parents, or return what stands in the way.

        `folders` are the parents that earlier claims have found or made.
        """
        _, target, entry = placement
        assert entry is not None
        unclaimed = takewhile(lambda parent: parent not in folders, ancestors(target))
        for parent in reversed(list(unclaimed)):
            occupant = wanted[parent] if parent in wanted else self._now.get(parent)
            if occupant is None:
                known = (tree.get(parent) for tree in (self._now, self._other))
                folder = next((e for e in known if e and e.is_dir), _PLAIN_FOLDER)
                wanted[parent] = _PLAIN_FOLDER._replace(mode=folder.mode)
            elif not occupant.is_dir:
                return f"its folder {os.fsdecode(parent)} is now a file"
            elif occupant.not_kept:
                wanted[parent] = occupant
            folders.add(parent)
        occupant = wanted[target] if target in wanted else self._now.get(target)
        if occupant is None:
            wanted[target] = entry
        elif not (occupant.same_as(entry) or (occupant.is_dir and entry.is_dir)):
            return "another file has this name"
        return None
