"""Listing, keeping and undoing what is to review."""

import os
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

from ckptfs.agents import running
from ckptfs.daemon import writer
from ckptfs.edits import storing
from ckptfs.edits.reversing import Merged, without_marks
from ckptfs.edits.significance import HOOK
from ckptfs.edits.unreviewed import Unreviewed, is_agent
from ckptfs.errors import BadInput, CkptfsError, NotFound, Refused
from ckptfs.git.folders import repository_of
from ckptfs.git.state import GitDir
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.resolving import StaleWarning, catch_up
from ckptfs.history.selection import Selected, Selection, select
from ckptfs.ignore.classifier import Classifier
from ckptfs.model import FIRST_COPY, LOCAL, PathClass, ancestors, is_under
from ckptfs.restore.applying import Planning
from ckptfs.restore.only_copies import OnlyCopies
from ckptfs.restore.outcome import Outcome
from ckptfs.restore.plan import Goal, Plan
from ckptfs.restore.rearrange import Rearrangement
from ckptfs.restore.review import hunks
from ckptfs.restore.review.hunks import FileReview, Hunk, HunkTurn, Item
from ckptfs.restore.together import Group, before_changes, with_side_files
from ckptfs.restore.warnings import warn_of_packages
from ckptfs.store import comments, keeps, reviews
from ckptfs.store.keeps import Keep
from ckptfs.store.reviews import Credit
from ckptfs.store.row_ids import RowIds
from ckptfs.store.store import Store
from ckptfs.store.tree import NEVER, Tree
from ckptfs.wording import name_some, plural

_SAVE_AFTER_VERSIONS = 20
_SAVE_ALL_AFTER_VERSIONS = 300
"""The rows are all as of one change, so a checkout can store its own only with all others."""
_SAVE_AFTER_CHANGES = 5000
_GIT_PAUSE_NS = 2 * 10**9
_LONGEST_TURN_NS = 24 * 3600 * 10**9
_NOT_KEPT = "its version from before that edit is not kept"


def review(workspace: OpenWorkspace, asked: Selection) -> list[FileReview]:
    selected = select(workspace, asked, as_filter=True)
    store = workspace.store
    with store.snapshot():
        near = selected.checkout.near if selected.checkout else ()
        unreviewed = Unreviewed(store, workspace.root, near=near)
        found = _listed(unreviewed, selected)
        _add_comments(store, found)
        _warn_of_thinning(store, unreviewed.position)
        is_due = not (selected.paths or workspace.stale) and _is_worth_storing(unreviewed)
        is_due = is_due and (not near or unreviewed.effort >= _SAVE_ALL_AFTER_VERSIONS)
        if is_due and near:
            unreviewed = Unreviewed(store, workspace.root)
            unreviewed.open_files()
        progress = unreviewed.to_store() if is_due else None
    if progress:
        with suppress(CkptfsError, OSError):  # This only spares the next call some work.
            writer.perform(workspace.place, reviews.write, *progress)
    return found


def _add_comments(store: Store, files: list[FileReview]) -> None:
    listed = {hunk.id: hunk for file in files for hunk in file.hunks}
    for comment in comments.waiting(store):
        if comment.hunk in listed:
            listed[comment.hunk].comments.append(comment.text)


def read_without_hunks(workspace: OpenWorkspace, path: str, length: int) -> bytes | None:
    """The start of the file that undoing every hunk would leave at a path, if any file has some."""
    inside = workspace.inside(path)
    with workspace.store.snapshot():
        files = Unreviewed(workspace.store, workspace.root).open_files([inside])
        found = None
        for file in files:
            target, entry = hunks.undone(hunks.items_of(file))
            if target == inside and entry and not file.contents.has(entry):
                raise NotFound(f"{path} cannot be shown: {_NOT_KEPT}.", "See `ckptfs status`.")
            if target == inside:
                found = found or file.contents.start(entry, length)
        return found


def store_progress(workspace: OpenWorkspace) -> None:
    """After a merge, while the fork that knows who wrote its lines is still there."""
    _change_marks(workspace, [])


def _is_worth_storing(unreviewed: Unreviewed) -> bool:
    """Not while git may be part way through, as its edits can be told only once it is done."""
    last = unreviewed.commands.row(unreviewed.head)
    is_recent = last and time.time_ns() - last.time_ns < _GIT_PAUSE_NS
    rows = unreviewed.commands.rows(last.run) if last and is_recent else []
    if any(row.path_class is PathClass.REPOSITORY for row in rows):
        return False
    has_many_changes = unreviewed.head - unreviewed.position >= _SAVE_AFTER_CHANGES
    return has_many_changes or unreviewed.effort >= _SAVE_AFTER_VERSIONS


def _warn_of_thinning(store: Store, start: int) -> None:
    for after, before in sorted(store.journal.thinned(start, NEVER), reverse=True):
        heir = store.checkpoints.first_holding(after + 1, LOCAL)
        if heir and not set(heir.actors) <= set(reviews.NOT_AGENTS):
            text = f"Agents' edits up to v{before} are not listed: who made them is no longer kept."
            warnings.warn(text, StaleWarning, stacklevel=1)
            return


def _listed(unreviewed: Unreviewed, selected: Selected) -> list[FileReview]:
    ids = RowIds(unreviewed.store)
    turn_of = cache(lambda credit: _turn(unreviewed, ids, credit))
    now = unreviewed.store.tree().remembering()
    classifier, found = Classifier.of_tree(now, unreviewed.root), []
    for file in unreviewed.open_files(selected.paths):
        old_path = hunks.old_path_of(file)
        names = (file.path, old_path)
        if not any(is_under(name, top) for name in names for top in selected.paths or [b""]):
            continue
        if not unreviewed.donors.families.checkouts.covers(selected.checkout, file.path):
            continue
        listed = []
        for item in hunks.items_of(file):
            every = item.by
            if by := [credit for credit in every if _is_selected(selected, credit)]:
                last = turn_of(by[-1])
                turns = list(map(turn_of, every))
                listed.append(
                    Hunk(
                        item.id, last.actor, last.turn, last.prompt, *item.shown(), turns, last.row
                    )
                )
        if listed and not _is_gits_own(now, classifier, file.path):
            source = os.fsdecode(old_path) if old_path else None
            found.append(FileReview(os.fsdecode(file.path), hunks.kind_of(file), source, listed))
    return found


def _is_gits_own(now: Tree, classifier: Classifier, path: bytes) -> bool:
    """Of a repository, only the hooks are to review, and only for as long as it exists.

    The first files of a new one are recorded before its folder can be told for a repository.
    """
    repository = classifier.repository_of(path, False)
    return repository is not None and not (HOOK.search(path) and GitDir(now, repository).exists)


def _is_selected(selected: Selected, credit: Credit) -> bool:
    """The turn that was noted with a hunk holds, whichever checkpoints retention has dropped."""
    is_other_turn = selected.turn and credit.turn not in (None, selected.turn.id)
    return not is_other_turn and selected.admits(credit.change, credit.run)


def _turn(unreviewed: Unreviewed, ids: RowIds, credit: Credit) -> HunkTurn:
    turn = None
    if credit.turn is not None:
        turn = unreviewed.turns.get(credit.turn)
    elif unreviewed.commands.run_of(credit.change) and not credit.prompt:
        # With no hook for prompts, a turn is known only once it has stopped.
        turn = unreviewed.turns.of_run(credit.run.id)
    if turn is None:
        return HunkTurn(credit.run.actor, None, credit.prompt, ids.of_change(credit.change))
    return HunkTurn(credit.run.actor, turn.id, turn.prompt, ids.of_turn(turn.id))


def as_ids(given: str | Iterable[str]) -> list[str]:
    ids = [given] if isinstance(given, str) else list(given)
    if not all(isinstance(each, str) for each in ids):
        raise BadInput("A hunk's id is text.", "`ckptfs review` lists them.")
    return list(dict.fromkeys(each.strip().lower() for each in ids))


def find(unreviewed: Unreviewed, ids: list[str]) -> list[list[Item]]:
    """The hunks with these ids, by file."""
    found, missing = [], set(ids)
    prefixes = {each[: len(hunks.id_prefix(b""))] for each in ids}
    for file in unreviewed.open_files(wanted=lambda path: hunks.id_prefix(path) in prefixes):
        if items := [item for item in hunks.items_of(file) if item.id in missing]:
            missing.difference_update(item.id for item in items)
            found.append(items)
    if missing:
        raise Refused(
            f"No hunk {name_some(sorted(missing))} is to review: its lines have changed since, or"
            " it was kept or undone. Nothing was changed.",
            "`ckptfs review` lists the hunks as they are now.",
        )
    return found


def scope_of(found: list[list[Item]]) -> str:
    where = f" in {name_some(items[0].file.path for items in found)}" if found else ""
    return plural(sum(map(len, found)), "hunk") + where


def keep(workspace: OpenWorkspace, given: str | Iterable[str]) -> Outcome:
    ids = as_ids(given)
    reverse = f"ckptfs review --unkeep {' '.join(ids)}" if ids else None
    return Outcome(applied=True, scope=_change_marks(workspace, ids), reverse=reverse)


def _change_marks(workspace: OpenWorkspace, kept: list[str]) -> str:
    while True:
        catch_up(workspace)
        with workspace.store.snapshot():
            unreviewed = Unreviewed(workspace.store, workspace.root)
            found = find(unreviewed, kept)
            number, made = keeps.next_number(workspace.store), []
            for items in found:
                file, ids = items[0].file, [item.id for item in items]
                before = storing.stored(file, is_open=True)
                made.append(Keep(number, file.path, unreviewed.head, ids, before))
                with unreviewed.keeping(file, unreviewed.head):
                    hunks.keep(items)
            progress = unreviewed.to_store()
        if writer.perform(workspace.place, keeps.write, *progress, made):
            return scope_of(found)


def undo(workspace: OpenWorkspace, given: str | Iterable[str], *, dry_run: bool) -> Outcome:
    ids, store = as_ids(given), workspace.store
    command = " ".join(["ckptfs review --undo", *ids])
    with Planning(workspace.place, store, command, dry_run=dry_run) as planning:
        unreviewed = Unreviewed(store, workspace.root, planning.now.point)
        plan = _plan(unreviewed, planning.now, find(unreviewed, ids))
        return planning.carry_out(plan, "undo")


def _side_files(unreviewed: Unreviewed, chosen: list[list[Item]]) -> list[list[Item]]:
    """To undo a database's hunk is to undo those of its other files too."""
    paths = {items[0].file.path for items in chosen}
    whole = (items[0].file.path for items in chosen if items[0].file.replaced)
    others = set(with_side_files(unreviewed.store, whole)) - paths
    files = unreviewed.open_files(wanted=others.__contains__) if others else []
    return list(map(hunks.items_of, files))


def _plan(unreviewed: Unreviewed, now: Tree, chosen: list[list[Item]]) -> Plan:
    store, contents = unreviewed.store, unreviewed.history.contents
    chosen = [*chosen, *_side_files(unreviewed, chosen)]
    found = list(map(hunks.with_other_ends, chosen))
    result = Rearrangement(now, now, contents, unreviewed.root)
    only_copies = OnlyCopies(unreviewed.commands, unreviewed.root, FIRST_COPY)
    goals: list[Goal] = []
    vacated: set[bytes] = set()
    filled: set[bytes] = set()
    for items in found:
        file = items[0].file
        path, (target, entry) = file.path, hunks.undone(items)
        goals.append(Goal(path, target, [(file.entry, entry)]))
        credits = file.replaced.by if file.replaced and file.entry else ()
        if reason := only_copies.reason(credit.change for credit in credits):
            result.leave(path, reason, "Move it back, or delete it yourself.")
            continue
        if entry and not contents.has(entry):
            result.leave(path, _NOT_KEPT)
            continue
        if entry and (current := now.get(path)):
            entry = entry._replace(node=current.node)
        result.put(path if file.entry else None, target, Merged(entry))
        if file.displaced and any(item.mark is file.displaced for item in items):
            result.put(None, path, Merged(without_marks(file, file.displaced.was)))
            filled.update(ancestors(path))
        vacated.update(ancestors(path))
        filled.update(ancestors(target) if entry else ())
    for path in sorted(vacated - filled):  # The plan leaves those that still hold anything.
        folder = None if repository_of(path) else now.get(path)
        if folder and is_agent(store.journal.writer_of(folder.node, now.point.change)):
            result.put(path, path, Merged(None))

    def past(group: Group) -> Tree | None:
        own = (item for items in found for item in items if group.holds(item.file.path))
        runs = {credit.run.id for item in own for credit in item.by}
        rows = [row for run in runs for row in unreviewed.commands.rows(run)]
        return before_changes(store, rows, group)

    plan = result.plan(markers=False, past=past)
    if not plan.steps and (lost := [each for each in plan.left_alone if each.reason == _NOT_KEPT]):
        raise Refused(
            f"The version of {lost[0].path} from before that edit is not kept, so it cannot be"
            " undone. Nothing was changed.",
            "Keep it, or look for another version with `ckptfs history PATH`.",
        )
    plan.scope, plan.goals = scope_of(found), goals
    warn_of_packages(plan, now)
    plan.warnings += [*_at_work(unreviewed), *_shared(found)]
    plan.warnings += [
        f"In {os.fsdecode(items[0].file.path)}, the other end of a move is undone too."
        for items, asked in zip(found, chosen, strict=True)
        if len(items) > len(asked)
    ]
    return plan


def _at_work(unreviewed: Unreviewed) -> Iterator[str]:
    for actor, turn in sorted(
        {(each.actor, each.turn) for each in running.workers(unreviewed.store)}
    ):
        yield f"{actor} is still at work on t{turn}, and may build on this or write it again."


def _shared(found: list[list[Item]]) -> Iterator[str]:
    for items in found:
        each = (dict.fromkeys(credit.run.actor for credit in item.by) for item in items)
        if len(actors := max(each, key=len)) > 1:
            yield f"A hunk in {os.fsdecode(items[0].file.path)} holds edits by {name_some(actors)}."
