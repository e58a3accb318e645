"""Putting `status` together from the recorder's answer, the store and the folder.

What only a workspace in trouble needs is imported then, so that the usual answer comes fast.
"""

import os
import shlex
from collections.abc import Iterator
from typing import Any

from ckptfs.agents import connections
from ckptfs.backup.standing import backup_standing
from ckptfs.config import WatchedConfig
from ckptfs.errors import CkptfsError, Damaged, NotMounted
from ckptfs.health import room, running_version, worktrees
from ckptfs.health.results import Status, Unkept
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.model import NotKept
from ckptfs.protocol import client
from ckptfs.recorder import processes
from ckptfs.recorder.mount_views import mounted_later
from ckptfs.store import forks, guards
from ckptfs.store.location import Location
from ckptfs.store.packs import REPAIR_HINT
from ckptfs.store.store import Store
from ckptfs.store.times import format_moment
from ckptfs.wording import name_some

_PATIENCE = 10.0
_MOST_NAMED = 5
_NO_PIDS: dict[str, int | None] = dict.fromkeys(("keeper", "server", "recorder"))
_HOW_TO_KEEP = {
    NotKept.TOO_LARGE: "`ckptfs config max_file_size SIZE` raises the limit.",
    NotKept.UNREADABLE: "Give yourself permission to read, then run `ckptfs save --rescan`.",
    NotKept.READ_ERROR: "Check the disk, then run `ckptfs save --rescan`.",
    NotKept.NO_ROOM: "Free some disk space, then run `ckptfs save --rescan`.",
    NotKept.FAULT: "`ckptfs doctor` shows where the log is. A remount tries again.",
    NotKept.GAP: "`ckptfs save --rescan` takes the present version.",
}


def status(workspace: OpenWorkspace) -> Status:
    place = workspace.place
    try:
        client.check_store(place)
    except Damaged as error:
        return _without_store(place, f"{error.cause} {error.hint}")
    if not (place.mounted or os.path.isdir(place.root)):
        from ckptfs.daemon.mounting import wait_until_unmounted

        wait_until_unmounted(place, _PATIENCE)  # git may have removed it a moment ago.
    store = workspace.store
    notes = _recover(place)
    live = _ask_recorder(place, store)
    problems = live["problems"]
    warnings = [*problems, *notes, *live.get("warnings", ())]
    if "pids" in live:
        warnings += running_version.warnings(live)
        warnings += [*_underneath(place, live["pids"]), *filter(None, [_emptied(place, store)])]
    elif problem := WatchedConfig(place.store).problem:
        warnings.append(f"The settings file has a mistake: {problem}")
    if inner := [os.path.relpath(point, place.root) for point in mounted_later(place.root)]:
        warnings.append(
            f"Not kept (mounted after the workspace): {name_some(inner)}. To keep what is there,"
            " mount it before ckptfs."
        )
    if damaged := store.packs.marked_damage():
        warnings.append(
            f"Part of the history is damaged: {damaged:,} of its chunks cannot be read."
            f" {REPAIR_HINT}"
        )
    with store.snapshot():
        latest = store.checkpoints.latest()
        not_kept = [Unkept(os.fsdecode(p), entry.not_kept) for p, entry in store.tree().not_kept()]
        warnings += [*_not_kept_warnings(not_kept), *_gap_warnings(store)]
        if store.gaps():
            from ckptfs.health import rolled_back

            warnings += rolled_back.warnings(store, place.root)
        size, origin = store.size(), forks.origin(store)
        undo_since, restore_since = room.undo_since(store), room.restore_since(store)
        largest = room.largest(store)
    warnings += [
        f"The git worktree {tree} is not protected. Run `ckptfs mount {shlex.quote(tree)}`."
        for tree in worktrees.unprotected(place.root)
    ]
    warnings += connections.warnings(place.root)
    if backup := backup_standing(place):
        warnings += backup.warnings
    return Status(
        root=place.root,
        store=place.store,
        store_bytes=size,
        mounted=place.mounted,
        protected=not problems,
        baseline_done=live.get("baseline_done", latest is not None),
        progress=live.get("progress", {}),
        latest=latest.id if latest else None,
        undo_since=undo_since,
        restore_since=restore_since,
        largest=largest,
        backup=backup,
        forked_from=f"{origin.root}:{origin.ref}" if origin else None,
        guards=list(map(os.fsdecode, guards.patterns(store))),
        pending=live.get("pending", []),
        problems=problems,
        warnings=list(dict.fromkeys(warnings)),
        not_kept=not_kept,
        pids=_NO_PIDS | live.get("pids", {}),
        counters=live.get("counters", {}),
        timings=live.get("timings", {}),
    )


def _recover(place: Location) -> list[str]:
    """An interrupted restore, unless a dead mount is in the way."""
    has_plan = os.path.exists(os.path.join(place.store, "plan"))
    if not has_plan or (place.mounted and not client.is_running(place.store)):
        return []
    from ckptfs.restore.applying import recover

    return recover(place)


def _without_store(place: Location, problem: str) -> Status:
    from ckptfs.protocol import process

    return Status(
        root=place.root, store=place.store, store_bytes=0, mounted=place.mounted, protected=False,
        baseline_done=True, progress={}, latest=None, forked_from=None, pending=[],
        problems=[problem], warnings=[problem], not_kept=[], counters={}, timings={},
        pids=_NO_PIDS | process.find_pids(place.store),
    )  # fmt: skip


def _ask_recorder(place: Location, store: Store) -> dict[str, Any]:
    try:
        answer: dict[str, Any] = client.request(place, "status", timeout=_PATIENCE)
        return answer
    except NotMounted:
        from ckptfs.health import unmounted

        return {"problems": list(unmounted.reasons(place, _emptied(place, store)))}
    except CkptfsError as error:
        return {"problems": [f"{error.cause} {error.hint}"]}
    except OSError as error:
        return {"problems": [f"The recorder cannot be reached: {error}. Run `ckptfs doctor`."]}


def _underneath(place: Location, own: dict[str, int]) -> Iterator[str]:
    ignore = frozenset((os.getpid(), *own.values()))
    writers, standing = processes.underneath(place.root, ignore=ignore)
    if writers:
        yield (
            f"Writing underneath the mount: {name_some(writers)}. Locks do not cross, so a file"
            " that is also used through the mount can be corrupted. Restart what is named."
        )
    if standing := [found for found in standing if found not in writers]:
        yield (
            f"Standing underneath the mount: {name_some(standing)}. Edits made there are found"
            " late, and only their last version is kept. Run `cd .` in a shell; restart anything"
            " else."
        )
    if bound := processes.bound_elsewhere(place.root):
        yield (
            f"A container or bind mount leads underneath the mount: {name_some(bound)}. Edits made"
            " there are found late, and only their last version is kept. Restart the container, or"
            " bind the folder again."
        )


def _emptied(place: Location, store: Store) -> str | None:
    try:
        if set(os.listdir(place.root)) - {".checkpoints"}:
            return None
    except OSError as error:
        if not isinstance(error, FileNotFoundError):
            return None
    from ckptfs.health import emptied

    return emptied.explanation(place, store)


def _not_kept_warnings(not_kept: list[Unkept]) -> Iterator[str]:
    for reason, remedy in _HOW_TO_KEEP.items():
        if paths := [unkept.path for unkept in not_kept if unkept.reason == reason]:
            yield f"Not kept ({reason}): {name_some(paths)}. {remedy}"


def _gap_warnings(store: Store) -> Iterator[str]:
    def clock(time_ns: int) -> str:
        return format_moment(time_ns)[:19].replace("T", " ")

    for gap in store.gaps()[-_MOST_NAMED:]:
        until = f"to {clock(gap.until_ns)}" if gap.until_ns else "on"
        reason = gap.reason.rstrip(".")
        yield f"Versions may be missing from {clock(gap.from_ns)} {until}: {reason}."
