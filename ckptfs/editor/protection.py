"""Whether a folder is protected, and mounting it under a running editor."""

import os
from contextlib import suppress

from ckptfs.attribution.command_lines import host_kind
from ckptfs.attribution.process_tree import read_proc
from ckptfs.editor import vsix
from ckptfs.errors import CkptfsError, NotFound
from ckptfs.protocol import client
from ckptfs.recorder import processes
from ckptfs.store import location
from ckptfs.workspace import Workspace


class Pulse:
    """A pulse reads only what is cheap enough to ask for several times a second."""

    def __init__(self) -> None:
        self._store = ""
        self._workspace = Workspace("/")

    def take(self, folder: str) -> dict[str, str]:
        """`mount` changes when the state must be read again, and `history` when the views must."""
        try:
            place = location.find(folder)
        except NotFound:
            self._workspace.close()
            return {"mount": "", "history": ""}
        if place.store != self._store:
            self._workspace.close()
            self._store, self._workspace = place.store, Workspace(place.root)
        revision = None
        with suppress(CkptfsError):  # `state` says what is wrong with a store.
            revision = self._workspace.revision()
        return {
            "mount": f"{place.store} {place.mounted} {client.is_running(place.store)}",
            "history": f"{place.store} {revision}",
        }


def state(workspace: Workspace, folder: str) -> dict[str, object]:
    """The state's `kind` is `new`, `unmounted`, `dead`, `failing` or `protected`."""
    found = {"fingerprint": vsix.fingerprint(), "folder": location.absolute(folder)}
    try:
        place = location.find(workspace.path)
    except NotFound:
        return found | {"kind": "new", "root": workspace.path, "warnings": []}
    status = workspace.status()
    if not status.mounted:
        kind = "unmounted"
    elif status.protected:
        kind = "protected"
    else:
        kind = "failing" if client.is_running(place.store) else "dead"
    return found | {
        "kind": kind,
        "root": status.root,
        "warnings": status.warnings,
        "guards": status.guards,
    }


def mount(workspace: Workspace, host: int, force: bool = False) -> dict[str, object]:
    """Mount, and name the processes left underneath that the editor can start afresh.

    `shells` run nothing. `helpers`, such as language servers, descend from the process `host`.
    """
    left = list(processes.uses(workspace.path, cwd_only=True))
    mounted = workspace.ensure_mounted(force=force)
    if mounted is None:
        return {"notes": [], "shells": [], "helpers": []}
    parents = _parents()
    return {
        "notes": mounted.warnings + mounted.advice,
        "shells": [
            {"pid": use.process.pid, "cwd": use.path}
            for use in left
            if host_kind(use.process.name) == "shell" and use.process.pid not in parents.values()
        ],
        "helpers": [u.process.pid for u in left if _descends(u.process.pid, host, parents)],
    }


def _parents() -> dict[int, int]:
    return {
        int(pid): int(fields[1])
        for pid in filter(str.isdigit, os.listdir("/proc"))
        if (fields := read_proc(int(pid), "stat").rpartition(b")")[2].split())
    }


def _descends(pid: int, ancestor: int, parents: dict[int, int]) -> bool:
    while (pid := parents.get(pid, 0)) > 1:
        if pid == ancestor:
            return True
    return False
