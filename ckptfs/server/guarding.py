"""Refusing an agent's change to a guarded path, before anything is touched.

The path is judged first and the caller second, so that other changes never wait for /proc.
"""

import errno
import logging
import os
import sqlite3
import stat
import time
from collections.abc import Iterator
from contextlib import suppress

from ckptfs.attribution import open_files
from ckptfs.ignore.guards import Guards
from ckptfs.model import USER, Attempt, join
from ckptfs.protocol import counters, placeholders
from ckptfs.protocol.records import ROOT, Denied, Place
from ckptfs.server import wire
from ckptfs.server.nodes import Keeper, Node, Nodes, proc_path, stale
from ckptfs.server.open_versions import OpenVersions
from ckptfs.server.request import Caller
from ckptfs.store import guards
from ckptfs.store.store import Store

log = logging.getLogger(__name__)

_MOST_ATTEMPTS_OF_A_RUN = 100
_RUNS_REMEMBERED = 64
Move = tuple[Place, Place, bool]
"""A move has the old name, the new name, and whether it is a folder's."""


class Guarding:
    """Call the `before_` methods only if `is_on`. A request may come to them again."""

    def __init__(
        self,
        store: Store,
        nodes: Nodes,
        versions: OpenVersions,
        caller: Caller,
        keeper: Keeper,
        shared: memoryview,
    ) -> None:
        self._store = store
        self._nodes = nodes
        self._versions = versions
        self._caller = caller
        self._keeper = keeper
        self._shared = shared
        self._guards = Guards([], proc_path(nodes.root))
        self._has_patterns = False
        self._read_at = -1
        self._free = 0
        """This inode was the last found to be unguarded, and no name has changed since."""
        self._linked: dict[int, bytes] | None = None
        """This has a guarded name of each inode with several names, once that was needed."""
        self._placeholders: set[bytes] = set()
        self._last_mapper = 0
        self._recorded: dict[int, set[Attempt]] = {}

    def is_on(self) -> bool:
        if self._read_at != self._shared[counters.OPERATED]:
            self._read_patterns()
        return self._has_patterns

    def _read_patterns(self) -> None:
        self._read_at = self._shared[counters.OPERATED]
        try:
            patterns = guards.patterns(self._store)
        except sqlite3.Error:  # The files must go on working, whatever state the store is in.
            self._shared[counters.HANDLER_ERRORS] += 1
            log.exception("The guards cannot be read")
            return
        if patterns != self._guards.patterns:
            self._guards = Guards(patterns, proc_path(self._nodes.root))
            self._has_patterns = bool(patterns)
            self.forget()

    def forget(self) -> None:
        """Call when any file may have gained or lost a guarded name."""
        self._free, self._linked = 0, None

    def before_making(self, place: Place, mode: int) -> bool:
        """Return whether the new file will be unguarded."""
        self._free = 0
        path = self._path(*place)
        if attempt := self._guards.attempt("create", path, stat.S_ISDIR(mode)):
            # A sandbox does not start without its mount points.
            run = self._versions.writers.identify(self._caller.thread)
            if placeholders.is_made(run, place.name, mode):
                self._placeholders.add(path)
            else:
                self._refuse_an_agent(attempt)
        return attempt is None

    def made_unguarded(self, inode: int) -> None:
        """The file's writes and attributes follow at once, and need not be judged again."""
        self._free = inode

    def before_removal(self, place: Place, inode: int, st: os.stat_result) -> None:
        is_dir = stat.S_ISDIR(st.st_mode)
        if attempt := self._guards.attempt("delete", self._path(*place), is_dir):
            if not ((is_dir or not st.st_size) and self._is_placeholder(attempt, place, inode)):
                self._refuse_an_agent(attempt)
            self.forget()

    def _is_placeholder(self, attempt: Attempt, place: Place, inode: int) -> bool:
        """The store knows those that were made before the guard, or under another server."""
        is_known = attempt.path in self._placeholders
        return is_known or placeholders.stored(self._store).get(inode) == place

    def before_link(self, inode: int, place: Place) -> None:
        self._free = 0
        attempt = self._guards.attempt("create", self._path(*place), False)
        if attempt := attempt or self._attempt_on("link", self._nodes.get(inode)):
            self._refuse_an_agent(attempt)
            self.forget()

    def before_rename(self, moves: list[Move], *, replaces: bool) -> None:
        self._free = 0
        for old_place, new_place, is_dir in moves:
            old, new = self._path(*old_place), self._path(*new_place)
            attempt = self._guards.attempt("move", old, is_dir)
            arrival = "replace" if replaces else "create"
            if attempt := attempt or self._guards.attempt(arrival, new, is_dir):
                self._refuse_an_agent(attempt)
                self.forget()
            elif is_dir and any(map(self._guards.may_cover_below, (old, new))):
                if not self._is_agent(self._caller.thread):
                    self.forget()
                elif attempt := self._guards.attempt_below(old, new):
                    self._refuse_an_agent(attempt)

    def before_change(self, inode: int, action: str, *, mapped: bool = False) -> None:
        """Call before a change of a file's bytes or attributes, which may come by any name."""
        if inode == self._free:
            return
        node = self._nodes.get(inode)
        if (attempt := self._attempt_on(action, node)) is None:
            self._free = inode
        elif not mapped:
            self._refuse_an_agent(attempt)
        elif agent := self._mapping_agent(node):
            self._keeper.notify([wire.invalidate_inode(inode)])  # The kernel has the agent's bytes.
            self._refuse(attempt, self._versions.writers.announced(agent))

    def _attempt_on(self, action: str, node: Node) -> Attempt | None:
        try:
            st = os.fstat(self._nodes.descriptor(node))
        except OSError:  # It was replaced behind the mount, and an append goes to the new file.
            return self._guards.attempt(action, self._path(node.parent, node.name), False)
        is_dir = stat.S_ISDIR(st.st_mode)
        if is_dir or st.st_nlink <= bool(node.parent):
            if not node.parent:
                return None
            return self._guards.attempt(action, self._path(node.parent, node.name), is_dir)
        found = (self._guards.attempt(action, path, False) for path in self._names(node))
        return next(filter(None, found), None)

    def _names(self, node: Node) -> Iterator[bytes]:
        """List a hard link's names: those that the kernel knows, then a guarded one, if any."""
        for place in self._nodes.names(node):
            with suppress(OSError):  # The kernel may have forgotten a folder on the way.
                if place[0] and self._nodes.stat_at(node, *place):
                    yield self._path(*place)
        if self._linked is None:
            self._linked = {}
            for path in self._guards.files():
                with suppress(OSError):
                    if (st := os.lstat(path, dir_fd=self._nodes.root)).st_nlink > 1:
                        self._linked[self._nodes.inode_of(st)] = path
        if node.inode in self._linked:
            yield self._linked[node.inode]

    def _path(self, parent: int, name: bytes) -> bytes:
        known = self._nodes.all
        for _ in range(len(known)):  # Moves behind the mount can leave the folders in a circle.
            if parent == ROOT:
                return name
            if (folder := known.get(parent)) is None:
                break
            parent, name = folder.parent, join(folder.name, name)
        raise stale()

    def _mapping_agent(self, node: Node) -> int:
        """The kernel does not say whose pages it writes back, and the person must lose none.

        So they are an agent's only if one can be seen to have the file mapped, and no person can.
        """
        agent = 0
        for pid in open_files.may_have_mapped(node.inode, node.name, self._last_mapper):
            if not self._is_agent(pid):
                self._last_mapper = pid
                return 0
            agent = agent or pid
        return agent

    def _is_agent(self, thread: int) -> bool:
        return self._versions.writers.identify(thread).actor != USER

    def _refuse_an_agent(self, attempt: Attempt) -> None:
        if self._is_agent(self._caller.thread):
            self._refuse(attempt, self._versions.run_of(self._caller.thread))
        self._placeholders.discard(attempt.path)

    def _refuse(self, attempt: Attempt, run: int) -> None:
        recorded = self._recorded.setdefault(run, set())
        if len(self._recorded) > _RUNS_REMEMBERED:
            del self._recorded[next(iter(self._recorded))]
        if attempt not in recorded and len(recorded) < _MOST_ATTEMPTS_OF_A_RUN:
            recorded.add(attempt)
            self._versions.undo_log.write(Denied(time.time_ns(), run, attempt))
        raise PermissionError(errno.EPERM, "the path is guarded")
