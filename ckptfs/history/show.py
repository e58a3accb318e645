"""One checkpoint, change or selection, and what a past tree holds."""

from collections.abc import Iterator

from msgspec.structs import asdict

from ckptfs.edits import tally
from ckptfs.errors import BadInput, NotFound
from ckptfs.git.changes import git_changes
from ckptfs.git.state import git_state
from ckptfs.history.compare import Comparison
from ckptfs.history.diff import own_edits
from ckptfs.history.file_diffs import file_diffs, tree_entry
from ckptfs.history.log import describe
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.resolving import entry_in, resolve, split_range, tree_at
from ckptfs.history.results import Shown, TreeEntry
from ckptfs.history.rows import SymbolSummary, refusal_phrase
from ckptfs.history.selection import Selected, Selection, select, with_row
from ckptfs.model import Checkpoint, Entry, Trigger, join
from ckptfs.store import guards, refs
from ckptfs.store.times import format_moment

SELECTION = "selection"
"""The `trigger` that `show` gives for anything but a checkpoint or a single change."""


def show(
    workspace: OpenWorkspace, asked: Selection, *, all: bool, stat: bool, summary: SymbolSummary
) -> Shown:
    asked = with_row(workspace, asked)
    if asked.has_options or split_range(asked.ref):
        return _show_selected(workspace, select(workspace, asked), all=all, stat=stat)
    store, resolved = (
        workspace.store,
        resolve(workspace, "latest" if asked.ref is None else asked.ref),
    )
    paths = [workspace.inside(path) for path in asked.paths]
    with store.snapshot():
        point, start = resolved.point, refs.before(store, resolved)
        journal, tree = store.journal_of(point.line), store.tree(point)
        record = journal.change(point.change)
        checkpoint = resolved.checkpoint or Checkpoint(
            line=point.line,
            change=point.change,
            time_ns=record.time_ns if record else 0,
            trigger=Trigger.CHANGE,
            actors=[run.actor for run in journal.runs(start.change, point.change)],
        )
        entry = describe(store, checkpoint, start.change, summary)
        if resolved.checkpoint is None:
            entry.id, entry.ref = None, refs.ref_of_point(store, point)
        earlier = store.checkpoints.previous(checkpoint)
        files, size = tree.totals()
        comparison = Comparison(store.tree(start), tree, paths, everything=all, root=workspace.root)
        return Shown(
            **asdict(entry),
            **git_state(tree)._asdict(),
            files=files,
            bytes=size,
            previous=refs.ref_of(store, earlier) if earlier else refs.ref_of_point(store, start),
            changes=file_diffs(comparison, stat),
        )


def _show_selected(workspace: OpenWorkspace, selected: Selected, *, all: bool, stat: bool) -> Shown:
    store, turn = workspace.store, selected.turn
    with store.snapshot():
        edits, made = own_edits(workspace, selected, all=all), selected.changes()
        compared = edits.comparison
        runs = list(filter(None, map(store.journal.run, dict.fromkeys(c.run for c in made))))
        last = store.journal.change(compared.new.point.change)
        time_ns = turn.opening.time_ns if turn else last.time_ns if last else 0
        git = git_changes(store, made).words
        refused = refusal_phrase([each for run in runs for each in guards.attempts(store, run.id)])
        changed = ", ".join(filter(None, [tally.describe(compared.changes), *git, refused]))
        files, size = compared.new.totals()
        return Shown(
            id=None,
            ref=refs.ref_of_point(store, compared.new.point),
            time=format_moment(time_ns),
            trigger=SELECTION,
            actors=[turn.actor] if turn else list(dict.fromkeys(run.actor for run in runs)),
            session=turn.session if turn else selected.session.id if selected.session else None,
            summary=turn.prompt if turn else f"{selected.scope}: {changed}".removesuffix(": "),
            title=selected.scope,
            changed=changed,
            counts=tally.counts(compared.changes) | edits.unlisted,
            commands=list(dict.fromkeys(run.command for run in runs if run.command)),
            details={"notes": edits.notes},
            **git_state(compared.new)._asdict(),
            files=files,
            bytes=size,
            previous=refs.ref_of_point(store, compared.old.point),
            changes=edits.files(stat=stat),
        )


def read(
    workspace: OpenWorkspace, path: str, ref: str | int, *, offset: int, length: int | None
) -> bytes:
    if offset < 0 or (length or 0) < 0:
        raise BadInput("An offset or a length cannot be negative.")
    tree = tree_at(workspace, ref)
    entry = entry_in(workspace, tree, path, ref)
    if entry.content is None:
        reason = f"was not kept ({entry.not_kept})" if entry.not_kept else "is a folder"
        raise NotFound(f"{path} {reason} at {ref}.", "`ckptfs history PATH` lists versions.")
    reader = tree.content.open(entry.content)
    return reader.read(offset, entry.size if length is None else length)


def files(
    workspace: OpenWorkspace, path: str, ref: str | int, *, recursive: bool
) -> list[TreeEntry]:
    tree, inside = tree_at(workspace, ref), workspace.inside(path)
    with workspace.store.snapshot():
        top = entry_in(workspace, tree, path, ref)
        found: Iterator[tuple[bytes, Entry]]
        if not top.is_dir:
            found = iter([(inside, top)])
        elif recursive:
            found = tree.walk(inside)
        else:
            found = ((join(inside, name), entry) for name, entry in tree.children(top.node))
        return [tree_entry(*item) for item in sorted(found)]
