"""Workspaces made from a point of another, and taking their changes back.

A fork has a store of its own, which also holds the merge base. So neither side's retention can
take away what a merge needs.
"""

import os
import shutil
from contextlib import suppress

import msgspec
from msgspec import Struct

from ckptfs import config
from ckptfs.daemon import mounting, writer
from ckptfs.errors import BadInput, CkptfsError, NotFound, Refused
from ckptfs.experiments.scratch import remove_tree
from ckptfs.history.resolving import workspace_at
from ckptfs.model import LOCAL, Entry, NotKept, Point, Trigger
from ckptfs.restore.checkout import check_out
from ckptfs.store import location, refs, versions
from ckptfs.store.forks import ForkOrigin, Merge, note_origin, origin
from ckptfs.store.location import Location
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree


class Fork(Struct, kw_only=True):
    root: str
    origin: str
    ref: str
    files: int
    not_copied: list[str]
    warnings: list[str]


def fork(place: Location, store: Store, ref: str, directory: str) -> Fork:
    point, checkpoint = refs.resolve(store, ref)
    ref = refs.ref_of(store, checkpoint) if checkpoint else ref
    root = location.absolute(directory)
    _check_destination(place, root)
    mounting.check_fuse()
    existed = os.path.isdir(root)
    os.makedirs(root, exist_ok=True)
    try:
        with store.snapshot():
            tree = store.tree(point)
            entries = dict(tree.walk())
            shared = [p for p, e in entries.items() if _leads_to_other_repository(tree, p, e)]
            check_out(tree, root, include=lambda path: path not in shared)
            absent = [p for p, e in tree.not_kept() if e.not_kept != NotKept.SPECIAL]
        new = _new_store(place, root)
    except BaseException:
        for path in [os.path.join(root, name) for name in os.listdir(root)] if existed else [root]:
            remove_tree(path)
        raise
    came_from = msgspec.to_builtins(ForkOrigin(place.root, ref, store.uuid))
    mounted = mounting.mount(new.root)
    writer.save(
        mounted.place,
        trigger=Trigger.FORK,
        message=f"forked from {ref} of {place.root}",
        then=(note_origin, {"came_from": came_from}),
    )
    warnings = [
        f"{os.fsdecode(path)} points to a repository outside the fork, so it was not copied."
        for path in shared
    ]
    warnings += [
        f"{p.name} ({p.pid}) was in the folder already, and needs `cd .`." for p in mounted.standing
    ]
    return Fork(
        root=root,
        origin=place.root,
        ref=ref,
        files=sum(entry.content is not None for entry in entries.values()) - len(shared),
        not_copied=[os.fsdecode(p) for p in absent if os.path.basename(p) != b"__pycache__"],
        warnings=warnings,
    )


def _check_destination(place: Location, root: str) -> None:
    hint = "Name a new folder outside any workspace, such as ../try-1."
    for other in (place, *location.mounts()):
        if location.is_within(root, other.root):
            raise Refused(f"{root} is in the workspace {other.root}.", hint)
    if location.is_within(root, location.home()):
        raise Refused(f"{root} is among the stores.", hint)
    if os.path.lexists(root) and (not os.path.isdir(root) or os.listdir(root)):
        raise Refused(f"{root} exists, and is not an empty folder.", hint)


def _leads_to_other_repository(tree: Tree, path: bytes, entry: Entry) -> bool:
    """As a linked worktree's `.git` does. Two folders must not share one index and HEAD."""
    directory, name = os.path.split(path)
    if name != b".git" or entry.content is None:
        return False
    target = tree.read(path).removeprefix(b"gitdir: ").strip()
    return os.path.normpath(os.path.join(directory, target)).startswith((b"/", b"../"))


def _new_store(place: Location, root: str) -> Location:
    """A folder that was a workspace before goes on with its history and settings."""
    with suppress(NotFound):
        return workspace_at(root)
    new = Store.create(root)
    with suppress(FileNotFoundError):
        shutil.copy(config.config_path(place.store), config.config_path(new.store))
    return new


def merge_base(store: Store, fork_place: Location, fork_store: Store) -> Tree:
    """The fork as it was last merged, unless that was taken back; else as it began."""
    came_from = origin(fork_store)
    if came_from is None:
        raise BadInput(f"{fork_place.root} is not a fork.", "`ckptfs fork REF DIR` makes one.")
    if came_from.store != store.uuid:
        raise BadInput(
            f"{fork_place.root} is a fork of {came_from.root}, not of this workspace.",
            "Run `ckptfs merge` there.",
        )
    base = fork_store.checkpoints.get(came_from.base)
    for merge in came_from.merges:
        merged = fork_store.checkpoints.get(merge.checkpoint)
        if merged and _still_stands(store, merge):
            base = merged
    if base is None:
        raise CkptfsError(
            f"The checkpoint at which {fork_place.root} was forked has been deleted.",
            "Compare the two with `ckptfs diff`, and copy what you want.",
        )
    return fork_store.tree(base.point)


def _still_stands(store: Store, merge: Merge) -> bool:
    """An older base is always safe: it can only offer a change again, never drop one."""
    journal = store.journal
    if any(journal.thinned(change, change) for change in (merge.before, merge.after)):
        return False
    before, after = (store.tree(Point(LOCAL, change)) for change in (merge.before, merge.after))
    for difference in before.differences(after):
        if difference.is_material:
            for version in versions.versions(store, difference.path):
                is_back = not difference._replace(new=version.entry).is_material or (
                    version.entry is None and difference.old is None
                )
                if version.change > merge.after and is_back:
                    return False
    return True
