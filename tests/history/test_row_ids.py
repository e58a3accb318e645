"""One id for each row: what shows it, what takes it, and what it outlasts."""

import pytest

from ckptfs import Workspace
from ckptfs.errors import NotFound
from tests.turns import Agent, edited_lines


@pytest.fixture
def workspace(mounted):
    with Workspace(mounted.root) as opened:
        yield opened


def ids(workspace, *paths):
    return [row.id for row in workspace.timeline(paths).rows if row.kind in ("turn", "command")]


def test_every_command_shows_and_takes_the_same_id(mounted, workspace, make_folder):
    mounted.repo().sh("seq 9 >f; git add f; git commit -qm second")
    agent = Agent(mounted)
    agent.prompt("shout")
    agent.sh("sed -i s/1/ONE/ f")
    mounted.sh("sed -i s/5/mine/ f")
    agent.sh("git rm -q a")
    agent.stop()
    row, mine = mounted.json("log", "--steps")[:2]
    turn = row["id"]
    assert " ".join(row) == "id actor session prompt command changed destructive steps"
    assert [step["destructive"] for step in (row, *row["steps"])] == [True, False, True]
    assert mounted.ckptfs("log").stdout.split()[0] == turn == workspace.turns()[0].row

    assert [workspace.blame("f")[at].row for at in (0, 4)] == [turn, mine["id"]]
    assert [version.row for version in workspace.history("f")[:2]] == [mine["id"], turn]
    assert workspace.search("ONE")[0].row == workspace.review(ref=turn)[0].hunks[0].row == turn

    own = {"a": ["-v1"], "f": ["-1", "+ONE"]}
    assert edited_lines(workspace.compare(turn.upper()).patch()) == own
    assert edited_lines((mounted.checkpoint(f"{turn}.diff")).read_text()) == own
    assert edited_lines(mounted.sh(f"git show {workspace.commit(turn).branch}").stdout) == own
    assert [change.path for change in workspace.show(mine["id"]).changes] == ["f"]
    assert workspace.explain(mine["id"]).scope.startswith(mine["id"])
    assert workspace.export(turn, dry_run=True).checkpoints
    both = edited_lines(workspace.compare(f"{turn}..{mine['id']}").patch())
    assert both == {"f": ["-1", "+ONE", "-5", "+mine"]}

    before = "ONE 2 3 4 5 6 7 8 9"
    assert (mounted.checkpoint(mine["id"].upper()) / "f").read_text().split() == before.split()
    fork = make_folder("fork")
    workspace.fork(mine["id"], fork.root)
    assert (fork.root / "f").read_text().split() == before.split()
    workspace.restore(turn)
    assert mounted.sh("git diff HEAD --stat -- f; cat a").stdout == "v1\n"


def test_an_id_outlasts_remounts_and_retention_and_is_never_given_again(mounted, workspace):
    mounted.sh("echo 1 >old")
    workspace.save("one")
    [old] = ids(workspace)
    workspace.config("keep_versions", "0")
    mounted.unmount()
    workspace.gc()
    workspace.config("keep_versions", "1d")
    mounted.mount().sh("echo 2 >new")
    [new] = ids(workspace)
    mounted.unmount()
    workspace.gc()
    mounted.mount()
    assert ids(workspace) == [new] != [old]
    with pytest.raises(NotFound, match="retention"):
        workspace.undo(old)
    assert [change.path for change in workspace.undo(new).changes] == ["new"]


def test_a_name_wins_and_the_row_is_then_spelt_in_capitals(mounted, workspace):
    mounted.sh("echo 1 >a")
    mounted.sh("echo 2 >a")
    workspace.save("c2")
    assert ids(workspace) == ["C2", "c1"]
    assert [workspace.read("a", ref) for ref in ("c2", "C2")] == [b"2\n", b"1\n"]


def test_a_row_of_repeats_stands_for_those_that_it_showed(mounted, workspace):
    for name in "abac":
        mounted.sh('echo x >>"$FILE"', env={"FILE": name})
    assert (ids(workspace), ids(workspace, "a")) == (["c1-4"], ["c3", "c1"])
    assert [change.path for change in workspace.undo("c1-3").changes] == ["a", "b"]


def test_several_are_undone_together_and_redone_one_undo_at_a_time(mounted, workspace):
    def files():
        return mounted.sh("ls").stdout.replace("\n", "")

    for name in "abc":
        Agent(mounted).turn(name, f"echo {name} >{name}")
    mounted.sh("echo d >d")
    d, c, _, a = ids(workspace)
    mounted.ckptfs("undo", "--turn", "latest~2", "--turn", "latest~1")
    assert files() == "cd"
    mounted.ckptfs("undo", d, "--turn", c)
    assert files() == ""
    for expected in ("cd", "abcd"):
        mounted.ckptfs("redo")
        assert files() == expected
    with pytest.raises(NotFound, match="no undo left"):
        workspace.redo()
    with pytest.raises(NotFound, match="t99"):
        workspace.undo([a, "t99"])
    refused = mounted.ckptfs("diff", "--turn", a, "--turn", c, check=False)
    assert refused.returncode == 2 and "--turn is given twice" in refused.stderr


def test_undoing_a_number_says_whose_work_it_holds(mounted, workspace):
    mounted.sh("echo mine >a; touch b")
    number = workspace.save().id
    mounted.sh("rm b", actor="claude")
    [warning] = workspace.undo(number, dry_run=True).warnings
    assert "work by user" in warning and f"ckptfs undo {ids(workspace)[0]}" in warning


def test_the_preview_names_later_work_that_would_break(mounted, workspace):
    mounted.sh("echo 'RATE = 2' >tax.py; printf 'def price(a):\\n    return a * 2 + 1\\n' >cart.py")
    mounted.sh("mv tax.py rates.py; sed -i s/price/cost/ cart.py")
    [renaming, _] = ids(workspace)
    assert workspace.undo(renaming, dry_run=True).warnings == []
    mounted.sh(
        "echo 'from . import rates' >a.py; printf 'from cart import cost\\ncost(1)\\n' >b.py"
    )
    later = ids(workspace)[0]
    file, symbol = workspace.undo(renaming, dry_run=True).warnings
    assert "rates.py is renamed to tax.py, but a.py:1 still imports it" in file
    assert "cost is renamed to price, but b.py:" in symbol
    assert workspace.undo([renaming, later], dry_run=True).warnings == []
