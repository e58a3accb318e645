"""One day in memory."""

from tests.trials.authorship import decisions, questions, scenes
from tests.trials.authorship.day import Day
from tests.trials.authorship.in_memory.desk import PATH, Desk
from tests.trials.authorship.running import STEPS

_NEEDING_A_MOUNT = [
    *("add_file", "delete_file", "copy_file", "fork", "retention"),
    *("rename", "rename_onto_deleted", "rename_to_ignored"),
]


class _Day(Day):
    def ask(self, check, *arguments):
        if check in (questions.check_turn, questions.check_last_step):
            return []  # There is no log.
        return super().ask(check, *arguments)

    def perhaps_check(self):
        self.check()


def fault_of(seed):
    """Returns what went wrong, after the commands that led to it; or else nothing."""
    day = _Day(desk := Desk(), seed)
    for key in ("g01a", "g01b"):
        day.model.lines[key].file = PATH
    try:
        for step in STEPS:
            scenes.play_step(day, step, _NEEDING_A_MOUNT)
        decisions.end_day(day)
    except questions.Fault as fault:
        return "\n".join([*desk.script, f"# seed {seed}: {fault}"])
    return ""
