"""Runs each kind of undo, and judges the files that it leaves by the rules for going back."""

from collections import Counter

from ckptfs.errors import CkptfsError
from tests.trials.authorship.files import Broken, Tangled
from tests.trials.authorship.model import PERSON, Listed
from tests.trials.authorship.questions import Fault, is_left_in_peace, refuse_any

_SHOWN_BY = "tail -n 99 ./*.py"


def _attempt(desk, model, action, name, *, may_refuse):
    """Returns the outcome if it was applied. Otherwise nothing may have changed."""
    try:
        outcome = action()
    except CkptfsError as error:
        reason = error.cause
    else:
        if outcome.applied or not outcome.conflicts:
            return outcome
        reason = "; ".join(f"{found.path}: {found.reason}" for found in outcome.conflicts)
    if desk.texts() != model.now.texts:
        raise Fault(f"{name} refuses, but changes files", reason, _SHOWN_BY)
    if not may_refuse:
        raise Fault(f"{name} refuses without cause", reason)
    return None


def _read_result(desk, model, name, *, reverses_moves=False):
    try:
        after = desk.files()
        model.paths(after)
    except Broken as error:
        raise Fault(f"{name} leaves broken code", error, _SHOWN_BY) from None
    except Tangled as error:
        if reverses_moves:
            raise
        raise Fault(f"{name} doubles or mixes lines", error, _SHOWN_BY) from None
    return after


def _unnamed(model, keys, outcome):
    """Returns those statements whose file the outcome does not name as left."""
    named = {found.path for found in (*outcome.left_alone, *outcome.conflicts)}
    return {key for key in keys if not model.names[model.lines[key].file] & named}


def _check_account(desk, model, outcome, after, selected, unreversed):
    """What an undo says that it left must be so, with a next step, and decides its exit code.

    `selected` are the statements that it was to take out, and `unreversed` those that it left.
    """
    if not hasattr(outcome, "blocked"):
        return  # An older commit is on trial.
    for item in outcome.left_alone:
        if not item.hint:
            raise Fault("undo gives no next step", item)
        files = {model.lines[key].file for key in unreversed}
        is_left = any(item.path in model.names[file] for file in files)
        if "later work" in item.reason and not is_left:
            raise Fault("undo names a file in which it leaves nothing", item, _SHOWN_BY)
    if outcome.changes:
        if outcome.blocked:
            raise Fault("undo fails although it changes files", outcome.changes)
        return
    branches = desk.git("branch", "--format=%(refname)").split()
    elsewhere = set().union(*(desk.committed(branch).keys for branch in branches))
    elsewhere = (selected & elsewhere) - desk.committed("HEAD").keys - after.keys
    if (outcome.left_alone or elsewhere) and not outcome.blocked:
        raise Fault("undo succeeds although it reverses nothing", outcome.left_alone or elsewhere)


def _check_order(model, after, name):
    """Statements that stay keep their order, and one that is given back returns to its place."""
    for order in after.order.values():
        stayed = [key for key in order if key in model.now.keys]
        if stayed and stayed != [
            key for key in model.now.order[model.now.path[stayed[0]]] if key in after.keys
        ]:
            raise Fault(f"{name} reorders lines", " ".join(order), _SHOWN_BY)
        for key in set(order) - model.now.keys:
            if removal := model.standing_removal(key):
                fixed = {k for k in removal.order if model.lines[k].on_every_branch} | {key}
                fixed.intersection_update(order)
                if [k for k in order if k in fixed] != [k for k in removal.order if k in fixed]:
                    raise Fault(f"{name} gives a line back in the wrong place", key, _SHOWN_BY)


def record(model, after, *, moves=False):
    """Tells the model of an undo, which is the person's moving of text."""
    command = model.observe(PERSON, None, after, moves=moves)
    there = model.paths()
    for key in command.went:
        model.lines[key].taken_out_by_person = True
    for file in command.files:
        for key, removal in model.removals_in(file):
            lost_its_successors = removal.successors & command.went and not (
                removal.successors & after.keys
            )
            if key not in after.keys and (lost_its_successors or file not in there):
                model.overtake(removal)


def undo_hunks(desk, model, hunks):
    """Undoing hunks does what they show, and `check_review` has compared that with the model."""
    name = "review's undo"
    files = set().union(*(hunk.files for hunk in hunks))
    names = Counter(path for paths in model.names.values() for path in paths)
    may_refuse = (
        files & model.formatted
        or any(names[path] > 1 for file in files for path in model.names[file])
        or (files - model.paths().keys() and any(command.forgotten for command in model.commands))
    )
    ids = [hunk.id for hunk in hunks]
    outcome = _attempt(
        desk, model, lambda: desk.workspace.review_undo(ids), name, may_refuse=may_refuse
    )
    if not outcome:
        return None
    before, after = model.now, _read_result(desk, model, name)
    added = set().union(*(hunk.added for hunk in hunks))
    removed = set().union(*(hunk.removed for hunk in hunks))
    unspoken = set().union(*(hunk.unspoken for hunk in hunks))
    refuse_any(before.keys - after.keys - added, f"{name} removes another's line", _SHOWN_BY)
    refuse_any(after.keys - before.keys - removed - unspoken, f"{name} adds a line", _SHOWN_BY)
    refuse_any(_unnamed(model, added & after.keys, outcome), f"{name} leaves a line", _SHOWN_BY)
    missing = _unnamed(model, removed - after.keys, outcome)
    refuse_any(missing, f"{name} does not give a line back", _SHOWN_BY)
    for hunk in hunks:
        if hunk.renamed_from and hunk.renamed_from not in after.texts and not outcome.left_alone:
            raise Fault(f"{name} leaves a rename", hunk.path, "ls")
    _check_order(model, after, name)
    for file in files:
        model.doubt_what_was_replaced(file)
    record(model, after)
    return outcome


def undo_commands(desk, model, commands, **selection):
    """Undoes a selection, which the model knows as these commands."""
    name = "undo"
    is_simple = all(command.only_edits and not command.forgotten for command in commands)
    may_refuse = not (is_simple and is_left_in_peace(model, commands))
    may_refuse = may_refuse or not any(command.came & model.now.keys for command in commands)
    edits = [edit for command in commands for edit in command.edits]
    # Work that was merged from a fork may count as the agent's, or as the merge's.
    merged = [
        edit
        for command in model.commands
        for edit in command.edits
        if edit.in_fork and edit.actor == selection.get("by")
    ]
    outcome = _attempt(
        desk,
        model,
        lambda: desk.workspace.undo(**selection),
        name,
        may_refuse=may_refuse or merged,
    )
    if not outcome:
        return None
    moves = any(command.moves and command.files for command in commands)
    before, after = model.now, _read_result(desk, model, name, reverses_moves=moves)
    written = {key for edit in edits for key in edit.written if not model.lines[key].put_back}
    may_go, may_come = _reversible(commands)
    # `--by` means the actor's latest session, which may have begun after what retention dropped.
    brought, taken = _reversible([command for command in commands if not command.forgotten])
    may_go, may_come = may_go | brought | _brought_against_others(model, commands), may_come | taken
    if "by" in selection:
        edits = [edit for command in commands if not command.forgotten for edit in command.edits]
        may_go, written = may_go | written, written & {key for e in edits for key in e.written}
    may_go |= written | {key for edit in merged for key in edit.written}
    may_come |= {key for edit in merged for key in edit.removed}
    owed = _owed(model, edits) - may_go
    refuse_any(before.keys - after.keys - may_go, "undo removes another's line", _SHOWN_BY)
    refuse_any(after.keys - before.keys - (may_come - written), "undo adds a line", _SHOWN_BY)
    refuse_any(_unnamed(model, written & after.keys, outcome), "undo leaves a line", _SHOWN_BY)
    missing = _unnamed(model, owed - after.keys, outcome)
    refuse_any(missing, "undo does not give a line back", _SHOWN_BY)
    unreversed = (may_go & after.keys) | (may_come - after.keys)
    _check_account(desk, model, outcome, after, written, unreversed)
    if not moves:
        _check_order(model, after, name)
    for key in written - before.keys:
        line = model.lines[key]
        for removal in line.removals:
            line.listed = line.listed.in_doubt()
            model.overtake(removal)
    record(model, after, moves=moves)
    return outcome


def _reversible(commands):
    """Returns what these commands brought in all, and what they took. A round trip is neither."""
    net, first = Counter(), {}
    for command in commands:
        for keys, direction in ((command.came, 1), (command.went, -1)):
            for key in keys:
                net[key] += direction
                first.setdefault(key, direction)
    return (
        {key for key in first if first[key] > 0 or net[key] > 0},
        {key for key in first if first[key] < 0 or net[key] < 0},
    )


def _brought_against_others(model, commands):
    """Returns what these commands brought back after somebody else had edited it away."""
    own, edited_away, found = {id(command) for command in commands}, set(), set()
    for command in model.commands:
        if id(command) in own:
            found |= command.came & edited_away
        else:
            edited_away.update(key for edit in command.edits for key in edit.removed)
        edited_away -= command.came
    return found


def _owed(model, edits):
    """Returns what these edits removed, unless others have since replaced or redone that."""
    own = {id(edit) for edit in edits}
    removed = {key for edit in edits for key in edit.removed}
    return {
        key
        for key in removed
        if (removal := model.standing_removal(key)) and id(removal.edit) in own
        if (model.now.keys | removed).issuperset(removal.edit.written)
    }


def redo(desk, model, outcome, remembered):
    """Undoing an undo at once gives the same bytes, and the same review, as before it."""
    desk.note("ckptfs undo latest")
    _attempt(desk, model, lambda: desk.workspace.undo(outcome.after), "redo", may_refuse=False)
    if desk.texts() != remembered[0].texts:
        raise Fault("redo does not give the files back", "they differ", _SHOWN_BY)
    model.observe(PERSON, None, remembered[0], moves=True)
    model.come_back(remembered)


def undo_move_to_ignored(desk, model, file, remembered):
    """Undoing the hunks of a file that an agent moved to an ignored name brings it back."""
    name = "review's undo"
    listed = [
        found
        for found in desk.workspace.review()
        if {found.path, found.old_path} & model.names[file]
    ]
    ids = [hunk.id for found in listed for hunk in found.hunks]
    if not ids:
        return False
    desk.note(f"ckptfs review --undo-all -- {' '.join(found.path for found in listed)}")
    may_refuse = file in model.formatted or any(command.forgotten for command in model.commands)
    if not _attempt(
        desk, model, lambda: desk.workspace.review_undo(ids), name, may_refuse=may_refuse
    ):
        return False
    before, lines = remembered
    after = _read_result(desk, model, name)
    lost = {key for key in before.keys - after.keys if lines[key].listed is Listed.NOT}
    refuse_any(lost, f"{name} does not give a line back", _SHOWN_BY)
    model.observe(PERSON, None, before, moves=True)
    model.come_back(remembered)
    model.doubt_what_was_replaced(file)
    record(model, after)
    return True
