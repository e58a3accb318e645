"""Listing, keeping and undoing what is to review."""

import os
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

from ckptfs import config
from ckptfs.daemon import writer
from ckptfs.errors import BadInput, CkptfsError, Refused
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.resolving import StaleWarning, catch_up
from ckptfs.history.selection import Selected, Selection, select
from ckptfs.history.three_way import Merged
from ckptfs.ignore.classifier import Classifier
from ckptfs.model import LOCAL, Checkpoint, PathClass, ancestors, is_under
from ckptfs.restore.applying import carry_out
from ckptfs.restore.outcome import Outcome
from ckptfs.restore.rearrange import Rearrangement
from ckptfs.restore.review import files, hunks
from ckptfs.restore.review.hunks import FileReview, Hunk, Part
from ckptfs.restore.review.ledger import Ledger, is_agent
from ckptfs.restore.steps import Plan
from ckptfs.restore.warnings import warn_of_packages
from ckptfs.store import reviews, sessions
from ckptfs.store.contents import Contents
from ckptfs.store.reviews import Origin
from ckptfs.store.store import Store
from ckptfs.store.tree import NEVER, Tree
from ckptfs.store.turns import Turn
from ckptfs.wording import name_some

_SAVE_AFTER_COMMANDS = 20
_SAVE_AFTER_CHANGES = 5000
_LONGEST_TURN_NS = 24 * 3600 * 10**9


def review(workspace: OpenWorkspace, asked: Selection) -> list[FileReview]:
    selected = select(workspace, asked, as_filter=True)
    store = workspace.store
    with store.snapshot():
        now, ledger = store.tree(), Ledger(store, workspace.root)
        start = ledger.position
        commands = len(list(ledger.advance(now.point.change)))
        progress = ledger.stamp, ledger.position, dict(ledger.unsaved)
        ledger.finish(now)
        found = _listed(ledger, now, selected)
        _warn_of_thinning(store, start)
    is_due = commands >= _SAVE_AFTER_COMMANDS or progress[1] - start >= _SAVE_AFTER_CHANGES
    if is_due and not workspace.stale:
        with suppress(CkptfsError, OSError):  # This only spares the next call some work.
            writer.perform(workspace.place, reviews.write, *progress)
    return found


def _warn_of_thinning(store: Store, start: int) -> None:
    for after, before in sorted(store.journal.thinned(start, NEVER), reverse=True):
        heir = store.checkpoints.first_holding(after + 1, LOCAL)
        if heir and not set(heir.actors) <= set(reviews.NOT_AGENTS):
            text = f"Agents' edits up to v{before} are not listed: who made them is no longer kept."
            warnings.warn(text, StaleWarning, stacklevel=1)
            return


def _listed(ledger: Ledger, now: Tree, selected: Selected) -> list[FileReview]:
    classifier = Classifier.of_tree(now, ledger.root)
    turn_of = cache(lambda origin: _turn(ledger, origin))
    found = []
    for path in ledger.open_paths():
        record = ledger.get(path)
        assert record
        pending = record.pending
        old_path = pending.moved.was if pending.moved else None
        if not any(is_under(p, top) for p in (path, old_path) for top in selected.paths or [b""]):
            continue
        listed = []
        for part in hunks.parts_of(path, pending):
            if by := [origin for origin in part.by if _is_selected(selected, origin)]:
                turn = turn_of(by[-1])
                number, prompt = (turn.id, turn.prompt) if turn else (None, "")
                shown = hunks.shown(part, ledger.read)
                listed.append(Hunk(part.id, by[-1].run.actor, number, prompt, *shown))
        if listed and classifier.classify(path, False) is PathClass.NORMAL:
            source = os.fsdecode(old_path) if old_path else None
            found.append(FileReview(os.fsdecode(path), hunks.kind_of(pending), source, listed))
    return found


def _is_selected(selected: Selected, origin: Origin) -> bool:
    """The turn that was noted with a hunk holds, whichever checkpoints retention has dropped."""
    is_other_turn = selected.turn and origin.turn not in (None, selected.turn.id)
    return not is_other_turn and selected.admits(origin.change, origin.run)


def _turn(ledger: Ledger, origin: Origin) -> Turn | None:
    if origin.turn is not None:
        return ledger.turns.get(origin.turn)
    # With no hook for prompts, a turn is known only once it has stopped.
    if ledger.store.journal.thinned(origin.change - 1, origin.change):
        return None
    return ledger.turns.of_change(origin.change, origin.run)


def _as_ids(given: str | Iterable[str]) -> list[str]:
    ids = [given] if isinstance(given, str) else list(given)
    if not all(isinstance(each, str) for each in ids):
        raise BadInput("A hunk's id is text.", "`ckptfs review` lists them.")
    return list(dict.fromkeys(each.strip().lower() for each in ids))


def _find(ledger: Ledger, now: Tree, ids: list[str]) -> list[list[Part]]:
    """The hunks with these ids, by file."""
    ledger.finish(now)
    found, missing = [], set(ids)
    for path in ledger.open_paths():
        record = ledger.get(path)
        assert record
        if parts := [part for part in hunks.parts_of(path, record.pending) if part.id in missing]:
            missing.difference_update(part.id for part in parts)
            found.append(parts)
    if missing:
        raise Refused(
            f"No hunk {name_some(sorted(missing))} is to review: its lines have changed since, or"
            " it was kept or undone. Nothing was changed.",
            "`ckptfs review` lists the hunks as they are now.",
        )
    return found


def _scope(found: list[list[Part]]) -> str:
    count = sum(map(len, found))
    where = f" in {name_some(parts[0].path for parts in found)}" if found else ""
    return f"{count:,} hunk{'s' * (count != 1)}{where}"


def keep(workspace: OpenWorkspace, given: str | Iterable[str]) -> Outcome:
    ids, store = _as_ids(given), workspace.store
    while True:
        catch_up(workspace)
        with store.snapshot():
            ledger = Ledger(store, workspace.root)
            found = _find(ledger, store.tree(), ids)
            for parts in found:
                record = ledger.get(parts[0].path)
                assert record
                ledger.unsaved[parts[0].path] = files.kept(record, hunks.left_by(parts))
        progress = ledger.stamp, ledger.position, ledger.unsaved
        if writer.perform(workspace.place, reviews.write, *progress):
            return Outcome(applied=True, scope=_scope(found))


def undo(workspace: OpenWorkspace, given: str | Iterable[str], *, dry_run: bool) -> Outcome:
    ids, store = _as_ids(given), workspace.store

    def make_plan(now: Tree) -> Plan:
        ledger = Ledger(store, workspace.root)
        return _plan(ledger, now, _find(ledger, now, ids))

    command = " ".join(["ckptfs review --undo", *ids])
    return carry_out(
        workspace.place, store, make_plan, action="undo", command=command, dry_run=dry_run
    )


def _plan(ledger: Ledger, now: Tree, found: list[list[Part]]) -> Plan:
    store = ledger.store
    contents = Contents(store.content)
    result = Rearrangement(now, now, contents, ledger.root)
    vacated: set[bytes] = set()
    filled: set[bytes] = set()
    for parts in found:
        path, pending, _ = parts[0]
        was = pending.replaced.was if pending.replaced else None
        if was and not (was.content and store.content.has(was.content)):
            result.leave(path, "its version from before that edit is not kept")
            continue
        target, entry = hunks.undone(parts, ledger.read, contents)
        if entry and (current := now.get(path)):
            entry = entry._replace(node=current.node)
        result.put(path if pending.entry else None, target, Merged(entry))
        vacated.update(ancestors(path))
        filled.update(ancestors(target) if entry else ())
    for path in sorted(vacated - filled):  # The plan leaves those that still hold anything.
        folder = now.get(path)
        if folder and is_agent(store.journal.writer_of(folder.node, now.point.change)):
            result.put(path, path, Merged(None))
    plan = result.plan(markers=False)
    if plan.left_alone and not plan.steps:
        raise hunks.dropped(os.fsencode(plan.left_alone[0].path))
    plan.scope = _scope(found)
    warn_of_packages(plan, now)
    plan.warnings += [*_at_work(ledger), *_shared(found)]
    return plan


def _at_work(ledger: Ledger) -> Iterator[str]:
    """A turn that has long been silent lost its stop to a crash."""
    store, now_ns = ledger.store, time.time_ns()
    pause_ns = config.load(store.directory).session_pause * 1e9
    latest: dict[tuple[str, str], Checkpoint] = {}
    for hook in store.checkpoints.hooks(LOCAL, None, (NEVER, 0), now_ns - _LONGEST_TURN_NS):
        latest.setdefault((hook.session, ledger.turns.actor_of(hook)), hook)
    for turn in map(ledger.turns.of_hook, latest.values()):
        session = sessions.get(store, turn.session)
        last_ns = max(turn.opening.time_ns, session.last_ns if session else 0)
        if turn.ended_ns is None and now_ns - last_ns <= pause_ns:
            yield (
                f"{turn.actor} is still at work on turn {turn.id}, and may build on this or write"
                " it again."
            )


def _shared(found: list[list[Part]]) -> Iterator[str]:
    for parts in found:
        each = (dict.fromkeys(origin.run.actor for origin in part.by) for part in parts)
        if len(actors := max(each, key=len)) > 1:
            yield f"A hunk in {os.fsdecode(parts[0].path)} holds edits by {name_some(actors)}."
