"""Comparing two points, of this workspace or of two; and what a selection changed."""

import os
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ckptfs.errors import BadInput, NotFound
from ckptfs.history.command_log import thinned
from ckptfs.history.compare import Comparison
from ckptfs.history.file_diffs import file_diffs
from ckptfs.history.narrowing import to_paths
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.own_edits import OwnEdits
from ckptfs.history.patch import patch
from ckptfs.history.resolving import other_workspace, resolve, split_range, tree_at
from ckptfs.history.results import FileDiff
from ckptfs.history.selection import Selected, Selection, select, with_row
from ckptfs.history.standing import coverage, standing
from ckptfs.model import LOCAL, Change, ChangeKind, Point, is_under
from ckptfs.store import refs
from ckptfs.store.row_ids import is_row_id
from ckptfs.store.store import Store
from ckptfs.store.tree import NEVER, Tree
from ckptfs.wording import name_some

_THINNED = "Retention has thinned this range, so the oldest of these edits may be missing."


class Diff:
    """A comparison, to be read as a list of files or as a patch while its workspace is open."""

    def __init__(self, comparison: Comparison, notes: Sequence[str] = ()) -> None:
        self.comparison = comparison
        self.unlisted = {key.value: number for key, number in comparison.unlisted.items()}
        """How many `quiet` and `repository` files differ too."""
        self.notes = list(notes)
        """The notes say where the diff holds more, or less, than what was selected."""
        if comparison.mixed:
            self.notes.append(
                f"Others changed the same lines in between, so their edits are included in"
                f" {name_some(comparison.mixed)}."
            )

    def files(self, *, stat: bool = False) -> list[FileDiff]:
        return file_diffs(self.comparison, stat)

    def read(self, path: str, length: int) -> tuple[bytes, bytes]:
        """Read the start of a listed file, before and after. A selection's may be in no tree."""
        change = next((c for c in self.comparison.changes if c.path == os.fsencode(path)), None)
        if change is None:
            raise NotFound(f"{path} is not among these changes.")
        contents = self.comparison.contents
        return contents.start(change.old, length), contents.start(change.new, length)

    def patch(
        self, *, binary: bool = True, decode: bool = False, top: str | None = None
    ) -> Iterator[bytes]:
        """Yield a patch in git's format, in pieces that each end a line.

        `decode` shows UTF-16 as text, for a reader: git cannot apply such a patch. If all files lie
        under a checkout's `top`, their paths start there, as git needs them in that checkout.
        """
        compared = self.comparison
        changes, folder = compared.changes, os.fsencode(top or "")
        if all(is_under(name, folder) for c in changes for name in (c.path, c.old_path or c.path)):
            changes = [change.seen_from(folder) for change in changes]
        return patch(compared.contents.blocks, changes, binary=binary, decode=decode)


def compare(
    workspace: OpenWorkspace,
    a: str | int | None,
    b: str | int | None,
    asked: Selection,
    *,
    all: bool,
    own: bool,
) -> Diff:
    if b is None and is_row_id(workspace.store, a):
        return changes(workspace, replace(asked, ref=a), all=all)
    if asked.has_options or own:
        if a is not None or b is not None:
            is_range = b is None and split_range(a)
            asked = replace(asked, ref=a if is_range else f"{a or 'latest'}..{b or ''}")
        if asked.session is None or asked.is_own or own:
            return changes(workspace, asked, all=all)
        return _compare_session(workspace, select(workspace, asked), all)
    inside = [workspace.inside(path) for path in asked.paths]
    is_folder = "/" in str(a) or str(a).startswith("..")
    if b is None and not is_folder and (ends := split_range(a)):
        a, b = ends
    old = _tree_anywhere(workspace, "latest" if a is None else a)
    new = _tree_anywhere(workspace, b, is_end=True)
    with workspace.store.snapshot():
        covers = None if inside else coverage(workspace, standing(workspace))
        root = workspace.root
        return Diff(Comparison(old, new, inside, everything=all, root=root, covers=covers))


def changes(workspace: OpenWorkspace, asked: Selection, *, all: bool) -> Diff:
    asked = with_row(workspace, asked)
    if asked.has_options or split_range(asked.ref):
        return own_edits(workspace, select(workspace, asked), all=all)
    if asked.ref is None:
        raise BadInput("Nothing was selected.", "Give a REF, --turn, --by or --session.")
    store, resolved = workspace.store, resolve(workspace, asked.ref)
    inside = [workspace.inside(path) for path in asked.paths]
    with store.snapshot():
        old, new = store.tree(refs.before(store, resolved)), store.tree(resolved.point)
        return Diff(Comparison(old, new, inside, everything=all, root=workspace.root))


def own_edits(workspace: OpenWorkspace, selected: Selected, *, all: bool = False) -> Diff:
    store, root, paths = workspace.store, workspace.root, selected.paths
    with store.snapshot():
        if selected.is_by_anyone:
            ends = selected.after, min(selected.until, store.journal.head.change)
            old, new = (store.tree(Point(LOCAL, change)) for change in (min(ends), ends[1]))
            covers = coverage(workspace, selected.checkout)
            return Diff(Comparison(old, new, paths, everything=all, root=root, covers=covers))
        # The paths only choose among the files, so that each is as in the diff of them all.
        made = replace(selected, paths=[]).changes()
        if selected.is_thinned and not made:
            raise thinned()
        if made and paths:  # A file may have had another name then.
            names = {change.path for change in to_paths(store, made, paths, NEVER)}
            paths = [*paths, *(n for n in names if not any(is_under(n, path) for path in paths))]
        edits = OwnEdits(store, made, paths, everything=all, root=root)
        return Diff(edits, [_THINNED] if selected.is_thinned else [])


def _tree_anywhere(
    workspace: OpenWorkspace, ref: str | int | None, *, is_end: bool = False
) -> Tree:
    if isinstance(ref, str) and (elsewhere := other_workspace(ref, workspace.path)):
        return tree_at(OpenWorkspace(elsewhere[0].root), elsewhere[1], is_end=is_end)
    return tree_at(workspace, ref, is_end=is_end)


def _compare_session(workspace: OpenWorkspace, selected: Selected, everything: bool) -> Diff:
    store = workspace.store
    with store.snapshot():
        made = replace(selected, paths=[]).changes()
        ends = (made[0].id - 1, made[-1].id) if made else (0, 0)
        old, new = (store.tree(Point(LOCAL, change)) for change in ends)
        compared = Comparison(old, new, selected.paths, everything=everything, root=workspace.root)
        own = {path for change in made for path in (change.path, change.old_path) if path}
        moved = [change.path for change in made if change.is_dir and change.old_path]
        compared.changes = [
            change
            for change in compared.changes
            if own & {change.path, change.old_path}
            or any(is_under(change.path, folder) for folder in moved)
        ]
        return Diff(compared, others_in(compared, made, store))


def others_in(compared: Comparison, made: list[Change], store: Store) -> list[str]:
    if parts := others_by_actor(compared, made, store):
        return [f"This includes edits from outside the session: {parts}. --own leaves them out."]
    return []


def others_by_actor(compared: Comparison, made: list[Change], store: Store) -> str:
    """Say who, apart from the authors of `made`, had a part in which of a comparison's files."""
    own = {change.id for change in made}
    listed = {path for change in compared.changes for path in (change.path, change.old_path)}
    runs: dict[int, set[bytes]] = {}
    for change in store.journal.changes(compared.old.point.change, compared.new.point.change):
        if change.id not in own and change.path in listed and change.kind is not ChangeKind.TOUCHED:
            runs.setdefault(change.run, set()).add(change.path)
    paths: dict[str, set[bytes]] = {}
    for number, changed in runs.items():
        run = store.journal.run(number)
        paths.setdefault(run.actor if run else "unknown", set()).update(changed)
    return "; ".join(f"{actor} in {name_some(sorted(paths[actor]))}" for actor in sorted(paths))
