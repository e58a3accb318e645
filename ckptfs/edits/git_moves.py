"""Whether git made an edit from what it already had, so that the command only moved text.

The evidence is in the bytes, so it also holds for scripts, aliases and editors' buttons. git makes
each file anew under its own name, from an object that it had before. It adds or deletes a file
only to match a commit or a stash.
"""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial

from ckptfs.edits import renames
from ckptfs.edits.commands import Commands
from ckptfs.edits.file_history import FileHistory
from ckptfs.edits.files import ADDED, DELETED, MODIFIED, FileEdit
from ckptfs.edits.line import Means
from ckptfs.git.lost_objects import loose_name
from ckptfs.git.objects import Objects
from ckptfs.git.outside import OutsideRepository
from ckptfs.git.state import HEAD, STASH, GitDir, checkout_of, git_dir_of
from ckptfs.model import Change, Entry, PathClass, Point, is_under, join
from ckptfs.store import versions
from ckptfs.store.tree import Tree

_SECOND = 10**9
_MOST_STASHES = 5
_MOST_ADDED = 200
_AUTO_MERGE = b"AUTO_MERGE"
_JJ_STORE = b".jj/repo/store/git"


class GitMoves:
    def __init__(self, commands: Commands, root: str) -> None:
        self._commands = commands
        self._root = root
        self._store = commands.store
        self._evidence = cache(self._gather)
        self._outside = cache(
            lambda checkout: OutsideRepository(os.path.join(root, os.fsdecode(checkout)))
        )
        self._objects = partial(commands.objects, root)

    def _tree(self, change: int) -> Tree:
        return self._store.tree(Point(self._commands.until.line, change))

    def means_of(self, run: int, edit: FileEdit | None) -> Means:
        """How a command made a version. Only the file's folder moved if there is no `edit`."""
        if plan := self._commands.plan(run):
            return Means.UNDO if plan.details.get("action") == "undo" else Means.RESTORE
        if edit and edit.is_revealed:
            return Means.RESTORE
        return Means.GIT if edit and (edit.is_sparse or self._made(edit)) else Means.HAND

    def brought_back(
        self, deleted: Mapping[bytes, tuple[Callable[[], Entry | None], int]]
    ) -> dict[bytes, bytes]:
        """The other names under which git has brought deleted files back.

        A branch on which a file was renamed lacks its old name, and yet has the file. Each
        deleted path is given with a way to get its last version, and with when it went.
        """
        commands, until = self._commands, self._commands.until
        after = min((change for _, change in deleted.values()), default=until.change)
        added: dict[bytes, Entry] = {}
        times: dict[bytes, int] = {}
        for row in commands.journal.added_files(after, until.change, _MOST_ADDED):
            edit = (
                None
                if row.path in added or row.path in deleted
                else commands.edit_at(row.id, row.path)
            )
            is_new = edit and edit.kind is ADDED and self.means_of(row.run, edit) is Means.GIT
            if is_new and (entry := self._tree(row.id).get(row.path)):
                added[row.path], times[row.path] = entry, row.id
        gone = {path: entry for path, (read, _) in deleted.items() if added and (entry := read())}
        history, found = FileHistory(self._store, until), {}
        for new, old in renames.pair(history.contents, gone, added).items():
            last = history.life(new, times[new])[0]
            if last.entry and last.path != old and deleted[old][1] < times[new]:
                found[old] = last.path
        return found

    def _made(self, edit: FileEdit) -> bool:
        if edit.is_half_a_rename and edit.partner:
            edit = edit.partner
        is_deletion = edit.kind is DELETED and not edit.partner
        if not (edit.is_made_anew or is_deletion) or edit.row.path_class is PathClass.REPOSITORY:
            return False
        evidence = self._evidence(edit.row.run, os.path.dirname(edit.path))
        if evidence is None:
            return False
        if is_deletion:
            return evidence.explains_deletion(edit.path)
        entry = self._tree(edit.change).get(edit.path)
        is_new = edit.kind is not MODIFIED and not edit.replaces
        if entry is None or (is_new and not evidence.explains_arrival(edit.path)):
            return False
        return entry.content is None or self._was_stored(evidence, edit, entry)

    def _gather(self, run: int, folder: bytes) -> "_Evidence | None":
        """None unless the command may have run git on the checkout that holds the folder."""
        rows = self._commands.rows(run)
        ends = rows[0].id - 1, rows[-1].id
        checkout = max((checkout_of(self._tree(end), join(folder, b"_")) for end in ends), key=len)
        if checkout != folder:
            return self._evidence(run, checkout)
        before, after = (self._git_dir(each, checkout) for each in ends)
        if before.is_worktree and not GitDir(after.tree, before.path).exists:
            if not GitDir(after.tree, before.common.path).exists:
                return None
            objects, moves = self._objects(before.common.path), [(before.commit or b"", b"")]
            return _Evidence(before.common, objects, checkout, b"", moves, [], None)
        if before.exists and not after.exists:
            return None
        if not after.exists:
            outside = self._outside(checkout) if self._root else None
            if not (outside and outside.git_dir):
                return None
            span = run // _SECOND - 1, rows[-1].time_ns // _SECOND
            moves = [(move.old, move.new) for move in outside.moves(*span)]
            head = outside.head_before(run // _SECOND)
            objects = self._objects(outside.git_dir)
            return _Evidence(None, objects, checkout, outside.prefix, moves, [], head)
        inside = [row for row in rows if row.path_class is PathClass.REPOSITORY]
        if not inside:
            return None
        logged = after.logged_since(before, HEAD)
        moves = [(e.old, e.new) for e in logged if not e.message.startswith(b"commit")]
        if not logged or any(is_under(r.path, join(checkout, b".jj")) for r in inside):
            moves.append((before.commit or b"", after.commit or b""))
        stashes = [entry.new for entry in before.common.log(STASH)[-_MOST_STASHES:]]
        old_stashes = len(stashes)
        for side, row in self._changing(inside, after):
            if (stash := side.common.ref(STASH)) and stash not in stashes:
                stashes.append(stash)
            if row.path.endswith((_AUTO_MERGE, b"tables.list")) and (tree := side.ref(_AUTO_MERGE)):
                moves.append((side.commit or b"", tree))
        if any(
            entry.message.startswith(b"reset") or b"(abort)" in entry.message for entry in logged
        ):
            given_up = [before.ref(_AUTO_MERGE), *(new for _, new in moves)]
            moves += [(tree, after.commit or b"") for tree in given_up if tree]
        objects = self._objects(after.common.path)
        found = _Evidence(after.common, objects, checkout, b"", moves, stashes, before.commit)
        found.new_stashes = stashes[old_stashes:]
        return found

    def _git_dir(self, change: int, checkout: bytes) -> GitDir:
        tree = self._tree(change)
        found = git_dir_of(tree, checkout, self._root)
        of_jj = GitDir(tree, join(checkout, _JJ_STORE))
        return of_jj if not found.exists and of_jj.exists else found

    def _changing(self, rows: list[Change], git_dir: GitDir) -> Iterator[tuple[GitDir, Change]]:
        """The git folder as it was after each change that may have made a stash or a merge."""
        for row in rows:
            if row.kind is not DELETED and row.path.endswith((STASH, _AUTO_MERGE, b"tables.list")):
                yield GitDir(self._tree(row.id), git_dir.path), row

    def _was_stored(self, evidence: "_Evidence", edit: FileEdit, entry: Entry) -> bool:
        """Whether git had these bytes before they were written, as they are or filtered."""
        assert entry.content
        data, git_dir = self._store.content.read(entry.content), evidence.git_dir
        is_sha256 = git_dir is not None and git_dir.files.hash_bytes > hashlib.sha1().digest_size
        for blob in dict.fromkeys([data, data.replace(b"\r\n", b"\n")]):
            digest = hashlib.new("sha256" if is_sha256 else "sha1", b"blob %d\0" % len(blob) + blob)
            name = digest.hexdigest().encode()
            if git_dir is None:
                return evidence.objects.had(name, entry.mtime_ns)
            loose = join(git_dir.path, loose_name(name))
            for born, _, node in versions.spans(self._store, loose, git_dir.tree.point.line)[:1]:
                stored = self._tree(born).entry(node)
                # An object whose first state retention has dropped is older than any command.
                is_older = stored is None or stored.mtime_ns < entry.mtime_ns
                is_rewrite = edit.since + 1 < edit.change
                return (is_older and born < edit.change) or (is_rewrite and born <= edit.since)
            if evidence.objects.has(name):
                return True
        if git_dir is None or not git_dir.get(b"lfs"):
            return False
        name = hashlib.sha256(data).hexdigest().encode()
        return git_dir.get(b"lfs/objects/%s/%s/%s" % (name[:2], name[2:4], name)) is not None


class _Evidence:
    """What one command's git went by in one checkout.

    `moves` are pairs of commits or trees: where it was and where it went, other than by committing.
    `git_dir` is None if the repository is outside the workspace.
    """

    def __init__(
        self,
        git_dir: GitDir | None,
        objects: Objects,
        checkout: bytes,
        prefix: bytes,
        moves: list[tuple[bytes, bytes]],
        stashes: list[bytes],
        head: bytes | None,
    ) -> None:
        self.git_dir, self.objects = git_dir, objects
        self._checkout, self._prefix = checkout, prefix
        self._moves, self._stashes, self._head = moves, stashes, head
        self.new_stashes: list[bytes] = []

    def _has(self, commit: bytes | None, path: bytes) -> bool:
        name = self._prefix + path[len(self._checkout) :].lstrip(b"/")
        return self.objects.has_path(commit, name)

    def _is_stashed(self, stashes: list[bytes], path: bytes) -> bool:
        """A stash's third parent holds the files that were not tracked."""
        commits = (each for stash in stashes for each in (stash, *self.objects.parents(stash)[2:]))
        return any(self._has(commit, path) for commit in commits)

    def explains_arrival(self, path: bytes) -> bool:
        commits = [self._head, *(new for _, new in self._moves)]
        is_committed = any(self._has(commit, path) for commit in commits)
        return is_committed or self._is_stashed(self._stashes, path)

    def explains_deletion(self, path: bytes) -> bool:
        if any(self._has(old, path) and not self._has(new, path) for old, new in self._moves):
            return True
        bases = [base for stash in self.new_stashes for base in self.objects.parents(stash)[:1]]
        is_tracked = any(self._has(base, path) for base in bases)
        return not is_tracked and self._is_stashed(self.new_stashes, path)
