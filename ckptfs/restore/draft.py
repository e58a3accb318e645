"""From "these paths should be so" to steps in a safe order."""

import os
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from ckptfs.errors import Refused
from ckptfs.history.results import ChangedPath
from ckptfs.model import (
    ChangeKind,
    Difference,
    Entry,
    NotKept,
    ancestors,
    join,
    parent_of,
)
from ckptfs.restore.folder import Folder
from ckptfs.restore.plan import LeftAlone, Plan, PlanStep
from ckptfs.restore.together import (
    BARRIER,
    BARRIER_TARGET,
    Group,
    Groups,
    Kind,
    LookUp,
    Past,
    is_state,
)
from ckptfs.store.contents import Contents
from ckptfs.store.tree import Tree
from ckptfs.wording import name_some

_CAN_CHANGE = stat.S_IWUSR | stat.S_IXUSR
_OPEN_FOLDER = Entry(0, stat.S_IFDIR | stat.S_IRWXU, 0, 0, None)
_SETTINGS = (b".conf", b".cnf")


def not_kept_reason(why: str) -> str:
    return f"not kept ({why})"


def _is_dir(entry: Entry | None) -> bool:
    return entry is not None and entry.is_dir


def _opened(directory: Entry) -> Entry:
    return directory._replace(mode=directory.mode | _CAN_CHANGE)


def _depth_first(difference: Difference) -> bytes:
    return difference.path.replace(b"/", b"\0")


class Draft:
    """A plan in the making. Call `find_moves`, `leave` what must not change, then take the `plan`.

    Each difference goes from the live tree to what is wanted. They cover all that a folder holds
    if it is to move, and the missing parents of all that is wanted. `links` is the tree that says
    which names a wanted node has. With `root`, what is missing from a folder that has come to be
    skipped is put back.
    """

    def __init__(
        self, now: Tree, differences: Iterable[Difference], links: Tree, root: str = ""
    ) -> None:
        self._now = now
        self._links = links
        self._have: dict[bytes, Entry | None] = {}
        self._want: dict[bytes, Entry | None] = {}
        for path, old, new in differences:
            self._have[path], self._want[path] = old, new
        self._moves: list[PlanStep] = []
        self._origins: dict[bytes, bytes] = {}
        self._left: dict[bytes, LeftAlone] = {}
        self._closed: set[bytes] = set()
        self.groups = Groups(root, now, links)
        if os.path.isdir(root):
            with Folder(root) as folder:
                self._look_into_skipped(folder)

    def _look_into_skipped(self, folder: Folder) -> None:
        """Look at the real files in skipped folders, which no tree knows. Those files stay."""
        skipped = {
            path
            for path, old in self._have.items()
            if old and old.is_dir and old.not_kept == NotKept.SKIPPED
        }
        for path in sorted(self._want) if skipped else ():
            new = self._want[path]
            if not new or new.not_kept or skipped.isdisjoint(ancestors(path)):
                continue
            if (above := parent_of(path)) in skipped:
                self._have[above] = self._want[above] = _OPEN_FOLDER
            if found := folder.stat(path):
                is_same = stat.S_ISDIR(found.st_mode) if new.is_dir else folder.holds(path, new)
                unknown = Entry(0, found.st_mode, 0, 0, None, NotKept.SKIPPED)
                self._have[path] = new if is_same else unknown

    def current(self, path: bytes) -> Entry | None:
        """What is at a path once the moves are made."""
        return self._have[path] if path in self._have else self._now.get(path)

    def origin(self, path: bytes) -> bytes:
        """Where the file that the moves bring to a path is before they are made."""
        return self._origins.get(path, path)

    def find_moves(
        self,
        may_move: Callable[[bytes, Entry], bool],
        node_for: Callable[[bytes, Entry], int | None] = lambda path, entry: entry.node,
    ) -> None:
        """Rename what only needs another name, so that what is not kept goes with its folder.

        `node_for` tells which live node is to become a wanted entry.
        """
        leaving: dict[int | None, bytes] = {
            old.node: path for path, old in self._have.items() if old and not self._want[path]
        }
        for path in sorted(self._want) if leaving else ():
            new = self._want[path]
            source = leaving.get(node_for(path, new)) if new and not self._have[path] else None
            if source is None or self._want[source] or not (old := self._have[source]):
                continue
            if not all(self.groups.may_move_alone(end, old) for end in (source, path)):
                continue
            places = [self.current(parent_of(path)), self.current(parent_of(source))]
            places += [old] if old.is_dir else []
            if all(p and p.is_dir and p == _opened(p) for p in places) and may_move(source, old):
                self._moves.append(PlanStep(path, old, old, moved_from=source))
                leaving.update(self._move(source, path, old.is_dir))

    def _move(self, source: bytes, target: bytes, is_dir: bool) -> Iterator[tuple[int, bytes]]:
        below = source + b"/"
        inside = [path for path in self._have if path.startswith(below)] if is_dir else []
        for path in (source, *inside):
            if entry := self._have[path]:
                moved = target + path[len(source) :]
                self._have[moved], self._have[path] = entry, None
                self._want.setdefault(moved, None)
                self._origins[moved] = self._origins.pop(path, path)
                yield entry.node, moved

    def pending(self) -> Iterator[Difference]:
        """The differences that would be applied, parents first. A path that is not kept is left."""
        for path in sorted(self._want):
            old, new = self._have[path], self._want[path]
            if path in self._left or (
                self._closed and not self._closed.isdisjoint(ancestors(path))
            ):
                continue
            if why := (old and old.not_kept) or (new and new.not_kept):
                self.leave(path, not_kept_reason(why))
            elif self._differs(path, old, new):
                yield Difference(path, old, new)

    def _differs(self, path: bytes, old: Entry | None, new: Entry | None) -> bool:
        if old is None or new is None:
            return old is not new
        if not old.same_as(new):
            return True
        if not old.is_file or old.node == new.node or path in self._origins:
            return False
        linked_now, linked_then = (
            {other for other in tree.paths(node) if other != path and self._stays(other)}
            for tree, node in ((self._now, old.node), (self._links, new.node))
        )
        return linked_now != linked_then

    def _stays(self, path: bytes) -> bool:
        """Whether a path is known to have its wanted bytes already."""
        old = self.current(path)
        new = self._want.get(path, old)
        return old is not None and new is not None and old.same_as(new)

    def leave(self, path: bytes, reason: str, hint: str = "") -> None:
        """Do not change a path, nor what is under it unless it is a folder that stays one.

        It is named if there is a reason.
        """
        self._left[path] = LeftAlone(os.fsdecode(path), reason, hint)
        old, new = self.current(path), self._want.get(path)
        if not (old and new and old.is_dir and new.is_dir) or old.not_kept or new.not_kept:
            self._closed.add(path)

    def plan(self, contents: Contents, past: Past | None = None) -> Plan:
        """`past` tells what each group is to go back to, if that is not the tree `links`."""
        changing = {difference.path: difference for difference in self.pending()}
        gates = self._keep_groups_whole(changing, past or (lambda group: self._links))
        contents.add(BARRIER_TARGET)
        self._keep_occupied_folders(changing)
        return Plan(
            contents=contents,
            find_repository=self.groups.find_repository,
            steps=self._moves + self._steps(changing, gates),
            moved={
                path: origin
                for path, origin in self._origins.items()
                if (entry := self._have[path]) and entry.is_file and self._want[path]
            },
            changes=self._describe(changing),
            left_alone=[item for _, item in sorted(self._left.items()) if item.reason],
        )

    def _keep_groups_whole(self, changing: dict[bytes, Difference], past: Past) -> list[bytes]:
        """Leave each group that cannot go back whole. Returns the gates of those that do."""

        def planned(path: bytes) -> Entry | None:
            return changing[path].new if path in changing else self.current(path)

        members: dict[Group, list[Difference]] = defaultdict(list)
        for difference in changing.values():
            group = self.groups.of(*difference)
            if group and group.kind is not Kind.REPOSITORY:
                members[group].append(difference)
        gates = []
        for group, own in members.items():
            if all(old and new and path.endswith(_SETTINGS) for path, old, new in own):
                continue  # A server's settings are no part of its data.
            paths = [difference.path for difference in own]
            if item := self._objection(group, paths, planned, past):
                self._left = {p: each for p, each in self._left.items() if not group.holds(p)}
                self._left[group.path] = item
                # What was to be renamed into the group stays where it is.
                arriving = {new.node for _, old, new in own if new and not old}
                for path, old, new in list(changing.values()):
                    if group.holds(path) or (old and not new and old.node in arriving):
                        del changing[path]
            elif group.gate and sum(map(is_state, paths)) > 1:
                gates.append(group.gate)
        return gates

    def _objection(
        self, group: Group, paths: list[bytes], planned: LookUp, past: Past
    ) -> LeftAlone | None:
        name = os.fsdecode(group.path)
        if keeper := self.groups.keeper_of(group):
            return LeftAlone(name, f"as {keeper} keeps its data there", "Stop it, then try again.")
        for path, item in self._left.items():
            if group.holds(path) and item.reason != not_kept_reason(NotKept.SPECIAL):
                return replace(item, path=name)
        if (then := past(group)) is None:
            hint = "Restore it from a checkpoint: `ckptfs log --checkpoints` lists them."
            return LeftAlone(name, "a database that was being written at that point", hint)
        if self.groups.would_mix_states(group, paths, planned, then):
            return LeftAlone(name, "a database whose other files have changed since")
        return None

    def _keep_occupied_folders(self, changing: dict[bytes, Difference]) -> None:
        for path, old, new in reversed(list(changing.values())):
            if old is None or not old.is_dir or _is_dir(new):
                continue
            inside = (join(path, name) for name, _ in self._now.children(old.node))
            staying = [p for p in inside if p not in changing and self.current(p)]
            if staying and new:
                raise Refused(
                    f"The folder {os.fsdecode(path)} would become a file, but it holds what must"
                    f" be left alone: {name_some(staying)}. Nothing was changed.",
                    "Move or delete that, then try again.",
                )
            if staying:
                del changing[path]

    def _steps(self, changing: dict[bytes, Difference], gates: list[bytes]) -> list[PlanStep]:
        """Make folders writable, remove from the leaves, add from the root, set folders' modes.

        What fills a new folder follows it directly, but for hard links, to be staged with it.
        A barrier takes the place of each gate before any other file changes, and gives way last.
        """
        barring, unbarring = [], []
        changing = dict(changing)
        parents = set(map(parent_of, [*changing, *gates]))
        for gate in gates:
            old = self.current(gate)
            new = changing[gate].new if gate in changing else old
            is_kept = all(entry.is_file and not entry.not_kept for entry in (old, new) if entry)
            if is_kept and _is_dir(self.current(parent_of(gate))):  # A new folder comes whole.
                barring.append(PlanStep(gate, old, BARRIER))
                changing[gate] = Difference(gate, BARRIER, None)
                if new:
                    unbarring.append(PlanStep(gate, BARRIER, new))
                    del changing[gate]
        folders = {
            parent: Difference(parent, entry, entry)
            for parent in parents - changing.keys() - {b""}
            if (entry := self.current(parent)) and entry != _opened(entry)
        }
        opening, removing, closing = [], [], []
        adding: list[PlanStep] = []
        linking: list[PlanStep] = []
        written: dict[tuple[int, int, bytes | None], bytes] = {}
        for path, old, new in sorted((folders | changing).values(), key=_depth_first):
            if old and old.is_dir and old != _opened(old):
                opening.append(PlanStep(path, old, old := _opened(old)))
            if old and (new is None or old.is_dir != new.is_dir):
                removing.append(PlanStep(path, old, old := None))
            if new and new.is_dir:
                if old is None:
                    adding.append(PlanStep(path, None, old := _opened(new)))
                if old.mode != new.mode:
                    closing.append(PlanStep(path, old, new))
            elif new:
                inode = new.node, new.mode, new.content
                twin = written.get(inode) or self._unchanged_twin(new, changing)
                (linking if twin else adding).append(PlanStep(path, old, new, link_to=twin))
                written.setdefault(inode, path)
        return opening + barring + removing[::-1] + adding + linking + unbarring + closing[::-1]

    def _unchanged_twin(self, new: Entry, changing: dict[bytes, Difference]) -> bytes | None:
        for path in self._links.paths(new.node):
            if path not in changing and (entry := self.current(path)) and entry.same_as(new):
                return path
        return None

    def _describe(self, changing: dict[bytes, Difference]) -> list[ChangedPath]:
        """List the changes as `diff` would: a folder that comes or goes shows only if empty."""
        found = {
            move.path: (ChangeKind.RENAMED, os.fsdecode(move.moved_from))
            for move in self._moves
            if move.moved_from
        }
        parents = set(map(parent_of, changing))
        others: dict[bytes, tuple[ChangeKind, None]] = {}
        for path, old, new in changing.values():
            if old and new:
                others[path] = (ChangeKind.MODIFIED, None)
            elif path not in parents:
                others[path] = (ChangeKind.ADDED if new else ChangeKind.DELETED, None)
        return [
            ChangedPath(os.fsdecode(path), *change)
            for path, change in sorted((others | found).items())
        ]
