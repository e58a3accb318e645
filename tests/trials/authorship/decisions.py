"""The scenes in which the person keeps or undoes work, and the end of the day."""

from tests.trials.authorship import undoing
from tests.trials.authorship.model import AGENTS
from tests.trials.authorship.questions import Fault


def _some_hunks(day, option):
    """Picks one hunk or all, and writes down the command that acts on them."""
    hunks = day.check()
    if not hunks or day.dice.chance("all", 0.35):
        if hunks:
            day.desk.note(f"ckptfs review {option}-all")
        return hunks, True
    named = {f"{hunk.path} {sorted(hunk.added | hunk.removed)}": hunk for hunk in hunks}
    hunk = named[day.dice.pick("hunk", list(named))]
    day.desk.note(f'ckptfs review {option} "$(hunk {hunk.path} {hunk.number})"')
    return [hunk], False


def _check_nothing_is_left(day, action):
    if left := day.workspace.review():
        raise Fault(f"review is not empty after {action}", left[0].path, "ckptfs review --list")


def keep(day, _):
    hunks, is_all = _some_hunks(day, "--keep")
    if not hunks:
        return
    day.workspace.review_keep([hunk.id for hunk in hunks])
    if day.desk.texts() != day.model.now.texts:
        raise Fault("keep changes files", "they differ")
    for hunk in hunks:
        day.model.accept(hunk.added, hunk.removed | hunk.unspoken)
    if is_all:
        _check_nothing_is_left(day, "keeping all")


def _perhaps_redo(day, outcome, remembered):
    if outcome and outcome.after and day.dice.chance("redo", 0.4):
        day.perhaps_check()
        undoing.redo(day.desk, day.model, outcome, remembered)


def undo_hunks(day, _):
    hunks, is_all = _some_hunks(day, "--undo")
    if hunks:
        remembered = day.model.remember()
        outcome = undoing.undo_hunks(day.desk, day.model, hunks)
        if is_all and outcome and not outcome.left_alone:
            _check_nothing_is_left(day, "undoing all")
        _perhaps_redo(day, outcome, remembered)


def undo_selection(day, commands, words, **selection):
    if commands:
        day.desk.note(f"ckptfs undo {words}".strip())
        remembered = day.model.remember()
        outcome = undoing.undo_commands(day.desk, day.model, commands, **selection)
        _perhaps_redo(day, outcome, remembered)


def undo_turn(day, _):
    if day.turns:
        prompt = day.dice.pick("turn", list(day.turns))
        commands = [command for command in day.model.commands if command.prompt == prompt]
        if commands and day.prompts.get(commands[0].actor) == prompt:
            day.stop(commands[0].actor)
        undo_selection(day, commands, f'--turn "$(turn {prompt})"', turn=day.turns[prompt])


def undo_agent(day, _):
    agent = day.dice.pick("agent", AGENTS)
    day.stop(agent)
    commands = [command for command in day.model.commands if command.actor == agent]
    undo_selection(day, commands, f"--by {agent}", by=agent)


def end_day(day):
    """Every day ends with all questions, and with undoing all that is left to review."""
    day.begin(99)
    day.desk.note("# the end of the day")
    day.stop_all()
    if hunks := day.check(afresh=True):
        day.desk.note("ckptfs review --undo-all")
        outcome = undoing.undo_hunks(day.desk, day.model, hunks)
        if outcome and not outcome.left_alone:
            _check_nothing_is_left(day, "undoing all")
        day.check()
