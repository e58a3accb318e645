"""`recover`: making a new store and a new folder out of a backup."""

import ctypes
import os
import shlex
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import takewhile
from pathlib import Path

from msgspec import Struct

from ckptfs.attribution.actors import new_run_id
from ckptfs.backup import choosing, mirror, restic
from ckptfs.backup.choosing import Backup
from ckptfs.backup.settings import Repository
from ckptfs.backup.snapshots import Snapshot
from ckptfs.errors import Damaged, Refused
from ckptfs.model import USER, Change, ChangeKind, Entry, NotKept, PathClass, Progress, Run
from ckptfs.protocol.records import ROOT, inode_of, item_of
from ckptfs.restore.checkout import check_out
from ckptfs.restore.folder import Folder, PrivateFolder
from ckptfs.store import identity, location
from ckptfs.store.inode_index import NO_STAMP, InodeIndex
from ckptfs.store.location import is_within
from ckptfs.store.store import Store
from ckptfs.store.verify import Check
from ckptfs.wording import name_some

_MOST_TRIED = 5
_MANY_DELETED = 5
_UNREADABLE_DATA = "not found in|ciphertext verification|invalid data|does not exist|no such file"


class Missing(Struct):
    path: str
    reason: str


class Recovered(Struct, kw_only=True):
    root: str
    store: str
    backup: Backup
    files: int
    ok: bool
    """Whether the whole history passed `verify`."""
    not_kept: list[Missing]
    """What the workspace had, and the backup lacks."""
    warnings: list[str]


def check_destination(root: str) -> None:
    hint = "Name a new or empty folder."
    if os.path.lexists(root) and (not os.path.isdir(root) or os.listdir(root)):
        raise Refused(f"{root} exists, and is not an empty folder.", hint)
    if is_within(root, location.home()) or is_within(location.home(), root):
        raise Refused(f"{root} and the stores overlap.", hint)
    for other in location.mounts():
        if is_within(root, other.root):
            raise Refused(f"{root} is in the mounted workspace {other.root}.", hint)
    if any(other.root == root for other in location.known()):
        quoted = shlex.quote(root)
        raise Refused(
            f"{root} still has a history on this machine.",
            f"`ckptfs -C {quoted} restore latest` brings its files back from that. Otherwise name"
            f" another folder, or give that history up with `ckptfs workspaces --forget {quoted}`.",
        )


def recover(
    repository: Repository, candidates: list[Snapshot], root: str, progress: Progress | None
) -> Recovered:
    """The store is attached to the folder last, so a failure leaves neither behind."""
    warnings: list[str] = []
    with ExitStack() as on_failure:
        if not os.path.isdir(root):
            os.makedirs(root)
            on_failure.callback(_remove_if_empty, root)
        directory = location.allocate(root)
        on_failure.callback(shutil.rmtree, directory, ignore_errors=True)
        snapshot, check = _first_whole(repository, candidates, directory, warnings, progress)
        check_destination(root)  # The download may have taken hours.
        on_failure.callback(_empty, root)
        with Store(directory, write=True) as store, store.transaction():
            entries = dict(store.tree().walk())
            lacking = _write_files(store, root, entries, check.damage)
            warnings += [*_damage(check), *_last_deletion(store), *_git_advice(store, entries)]
            _drop_not_kept(store)
        for folder in (root, directory):
            _sync_file_system(folder)
        place = location.attach(directory, root)
        on_failure.pop_all()
    identity.remember(place)
    files = sum(not entry.is_dir and path not in lacking for path, entry in entries.items())
    return Recovered(
        root=root,
        store=directory,
        backup=choosing.describe(snapshot),
        files=files,
        ok=check.report.ok,
        not_kept=[Missing(os.fsdecode(path), reason) for path, reason in sorted(lacking.items())],
        warnings=warnings,
    )


def _first_whole(
    repository: Repository,
    candidates: list[Snapshot],
    directory: str,
    warnings: list[str],
    progress: Progress | None,
) -> tuple[Snapshot, Check]:
    for snapshot in candidates[:_MOST_TRIED]:
        try:
            return snapshot, _fetch(repository, snapshot, directory, progress)
        except Damaged as error:
            warnings.append(f"Backup {snapshot.id[:8]} cannot be used. {error.cause}")
            shutil.rmtree(directory)
            os.mkdir(directory, 0o700)
    raise Damaged(
        "\n".join(warnings),
        "`ckptfs recover REPO --workspace NAME` lists the backups, and --at chooses one.",
    )


def _fetch(
    repository: Repository, snapshot: Snapshot, directory: str, progress: Progress | None
) -> Check:
    """restic takes no lock, so that a repository that is full or read-only serves too."""
    restored = Path(directory, "incoming")
    arguments = ("restore", "--no-lock", "--target", str(restored), snapshot.id)
    try:
        restic.run(repository, *arguments, may_ask=True)
    except restic.Failed as failure:
        if failure.says(_UNREADABLE_DATA):
            raise Damaged(failure.cause) from failure
        raise
    mirror.assemble(restored, Path(directory))
    shutil.rmtree(restored)
    with Store(directory, write=True) as store:
        check = Check(store, progress)
    if check.has_database_damage:
        raise Damaged(check.report.problems[0])
    return check


def _write_files(
    store: Store, root: str, entries: dict[bytes, Entry], damage: set[bytes]
) -> dict[bytes, str]:
    """Returns the paths that could not be written, each with the reason."""
    tree = store.tree()
    lacking = {
        path: entry.not_kept or "damaged"
        for path, entry in entries.items()
        if entry.not_kept or entry.content in damage
    }
    check_out(tree, root, include=lambda path: path not in lacking)
    if top := tree.entry(tree.root):
        os.chmod(root, stat.S_IMODE(top.mode) | stat.S_IRWXU)
    # The index still has the old disk's inodes. With the new ones in it, hard links keep their
    # history, and the first mount need not read every file again.
    store.db.execute("DELETE FROM live")
    inodes, device = InodeIndex(store.db), os.stat(root).st_dev
    inodes.set(ROOT, tree.root, NO_STAMP)
    with PrivateFolder(root) as folder:
        for path, entry in entries.items():
            if path not in lacking and (found := _stat_if_allowed(folder, path)):
                item = item_of(inode_of(found, device), found)
                inodes.set(item.inode, entry.node, NO_STAMP if entry.is_dir else item.stamp)
    return lacking


def _stat_if_allowed(folder: Folder, path: bytes) -> os.stat_result | None:
    try:
        return folder.stat(path)
    except PermissionError:  # A folder above it has come back with a mode that shuts us out.
        return None


def _sync_file_system(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), path)
    finally:
        os.close(descriptor)


def _empty(root: str) -> None:
    with Folder(root) as folder:
        for name in os.listdir(root):
            folder.clear(os.fsencode(name))


def _remove_if_empty(root: str) -> None:
    with suppress(OSError):
        os.rmdir(root)


def _drop_not_kept(store: Store) -> None:
    """Take what was never kept out of the newest tree, as changes that touch no content.

    The first sweep would record deletions, and `undo` would take those for the last thing done.
    """
    journal, tree = store.journal, store.tree()
    run = Run(new_run_id(), USER, "ckptfs recover")
    for path, entry in tree.not_kept():
        number = journal.head.change + 1
        folder, name = os.path.split(path)
        parent = tree.get(folder) if folder else tree.entry(tree.root)
        assert parent is not None
        kind = PathClass.SKIPPED if entry.not_kept == NotKept.SKIPPED else PathClass.QUIET
        what = (ChangeKind.TOUCHED, entry.node, path, None, kind, entry.is_dir)
        journal.add_run(run)
        journal.add_change(Change(number, time.time_ns(), run.id, *what))
        journal.unlink(parent.node, name, number)
        if not store.tree().names(entry.node):
            journal.retire(entry.node, number)


def _damage(check: Check) -> Iterator[str]:
    report = check.report
    if not report.ok:
        what = name_some(each.path for each in report.damaged_paths) or report.problems[0]
        yield (
            f"Part of this backup's history is damaged: {what.rstrip('.')}. `ckptfs verify` says"
            " more. An earlier backup, chosen with --at, may have it whole."
        )


def _last_deletion(store: Store) -> Iterator[str]:
    """An `rm -rf ~` may have been backed up itself before it reached the store."""
    changes = store.journal.changes(0, newest_first=True)
    deletions = list(takewhile(lambda change: change.kind is ChangeKind.DELETED, changes))
    files = sum(not change.is_dir for change in deletions)
    if files >= _MANY_DELETED or (files and not store.tree().children(store.tree().root)):
        run = store.journal.run(deletions[0].run)
        culprit = f" by `{run.command}`" if run and run.command else ""
        yield (
            f"Just before this backup, files were deleted{culprit}: {files:,} in all. To bring"
            f" them back, run `ckptfs restore v{deletions[-1].id - 1} --all` in the folder."
        )


def _git_advice(store: Store, entries: dict[bytes, Entry]) -> Iterator[str]:
    names = {path: os.path.basename(path) for path, entry in entries.items() if entry.is_file}
    if locks := [path for path in names if b"/.git/" in b"/" + path and path.endswith(b".lock")]:
        yield f"git was at work during this backup. Remove its locks: {name_some(locks)}."
    links = [
        path
        for path, name in names.items()
        if name == b".git" and (content := entries[path].content) and _is_absolute(store, content)
    ]
    if links:
        yield (
            f"{name_some(links)} names its repository by the path that it had then. If that has"
            " changed, run `git worktree repair` with the worktree's path in the repository."
        )


def _is_absolute(store: Store, content: bytes) -> bool:
    try:
        return store.content.read(content).startswith(b"gitdir: /")
    except Damaged:
        return False
