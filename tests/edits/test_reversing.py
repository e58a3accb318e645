"""Undo of git's moves, on the one file of the simulation in memory."""

from tests.trials.authorship.in_memory.desk import Desk


def test_undoing_a_rebase_gives_back_no_line_that_it_only_set_aside():
    desk = Desk()
    desk.run("user", "statements u01a >>a.py; git commit")
    desk.run("claude", "git rebase upstream")
    desk.run("user", "git switch -q upstream")
    assert desk.undo(by="claude").applied
    assert desk.files().keys == desk.committed("HEAD~").keys
