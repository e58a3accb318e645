import shutil
import sqlite3

import pytest

from ckptfs import Workspace
from ckptfs.errors import BadInput, NotFound
from tests.support import run_detached
from tests.turns import Agent, edited_lines


@pytest.fixture
def workspace(mounted):
    with Workspace(mounted.root) as opened:
        yield opened


def edits(workspace, **selection):
    return edited_lines(workspace.changes(**selection).patch())


def overlap(folder, program="ckptfs"):
    """Two turns at once, and a person, all in one file."""
    claude, codex = (Agent(folder, name, program=program) for name in ("claude", "codex"))
    claude.prompt("add a cart")
    claude.sh("sed -i s/^2$/A/ f; printf 'def total():\\n    pass\\n' >cart.py")
    codex.prompt("fix the end")
    folder.sh("sed -i s/^3$/mine/ f; echo mine >notes")
    codex.sh("sed -i s/^9$/B/ f")
    claude.sh("sed -i s/^4$/AA/ f")
    claude.stop()
    codex.sh("rm g")
    codex.stop()


CART = {"f": ["-2", "+A", "-4", "+AA"], "cart.py": ["+def total():", "+    pass"]}


def test_every_command_takes_a_turn_without_what_others_did_meanwhile(mounted, workspace):
    mounted.sh("seq 9 >f; echo g >g; git init -qb main; git add .; git commit -qm first")
    overlap(mounted)
    second, first = mounted.json("log", "--turns")
    assert [(t["actor"], t["session"], t["prompt"], t["changed"]) for t in (first, second)] == [
        ("claude", "claude-1", "add a cart", "~ f, + cart.py"),
        ("codex", "codex-1", "fix the end", "~ f, - g"),
    ]
    assert first["started"] <= second["started"] <= first["ended"] <= second["ended"]
    turn = ("--turn", first["id"])
    assert edited_lines(mounted.ckptfs("diff", *turn).stdout) == CART
    assert edited_lines(mounted.ckptfs("show", *turn, "-p", "--", "f").stdout) == {"f": CART["f"]}
    assert edited_lines(mounted.ckptfs("log", "-p", "--by", "claude").stdout) == CART
    assert edits(workspace, turn="latest", by="claude") == edits(workspace, by="claude") == CART
    shown = mounted.json("show", *turn)
    assert (shown["actors"], shown["summary"]) == (["claude"], "add a cart")
    assert [
        entry["id"] for entry in mounted.json("log", *turn) if "claude" not in entry["actors"]
    ] == []
    explained = mounted.json("explain", *turn)
    assert explained["scope"] == 't2 by claude, "add a cart"'
    assert [file["path"] for file in explained["files"]] == ["cart.py", "f"]
    assert [file["path"] for file in mounted.json("explain", *turn, "--", "f")["files"]] == ["f"]
    assert str(first["id"]) in mounted.json("export", *turn, "-n")["checkpoints"]

    made = mounted.json("commit", *turn)
    assert edited_lines(mounted.sh(f"git diff main {made['branch']}").stdout) == {
        "cart.py": CART["cart.py"],
        "f": ["-2", "+A", "-4", "+AA"],
    }
    assert "add a cart" in made["commits"][0]["message"].lower()
    mounted.ckptfs("commit", "--turn", "latest", "-b", made["branch"])
    assert mounted.sh(f"git show {made['branch']}:f").stdout.split() == [*"1A3", "AA", *"5678B"]

    mounted.ckptfs("undo", *turn)
    assert (mounted.root / "f").read_text().split() == ["1", "2", "mine", *"45678B"]
    assert sorted(path.name for path in mounted.root.glob("[a-z]*")) == ["f", "notes"]
    assert [row.undone for row in workspace.turns()] == [False, True]


def test_a_session_names_what_others_contributed(mounted):
    mounted.sh("seq 9 >f; echo g >g; git init -qb main; git add .; git commit -qm first")
    overlap(mounted)
    session = ("--session", "claude-1")
    whole = mounted.ckptfs("diff", *session)
    assert "+mine" in whole.stdout and "codex in f; user in f" in whole.stderr
    assert edited_lines(mounted.ckptfs("diff", *session, "--own").stdout) == CART
    assert "user in f, notes" in mounted.ckptfs("commit", *session).stderr
    mounted.ckptfs("commit", *session, "--own", "-b", "own")
    assert edited_lines(mounted.sh("git diff main own").stdout) == CART
    mounted.ckptfs("commit", "latest", "-b", "some", "--", "g", "notes")
    assert mounted.sh("git diff main some --name-status").stdout.split() == ["D", "g", "A", "notes"]


def test_edits_that_build_on_uncommitted_ones_are_not_committed_alone(mounted):
    mounted.repo().sh("echo mine >a")
    Agent(mounted).turn("go", "echo theirs >a")
    refused = mounted.ckptfs("commit", "--turn", "latest", check=False)
    assert refused.returncode == 1 and "not committed: a" in refused.stderr


def test_a_turn_ends_when_the_agent_stops_is_prompted_again_or_ends(mounted, workspace):
    agent = Agent(mounted)
    agent.prompt("interrupted")
    agent.sh("touch a")
    agent.turn("made to go on", "touch b")
    agent.sh("touch c")
    agent.stop()
    agent.sh("touch between")
    agent.turn("a question")
    agent.prompt("cut off")
    agent.sh("touch d")
    assert workspace.turns()[0].ended is None
    agent.hook("SessionEnd")
    agent.sh("touch afterwards")
    assert [(row.prompt, row.changed, row.interrupted) for row in workspace.turns()] == [
        ("cut off", "+ d", True),
        ("a question", "", False),
        ("made to go on", "+ b, + c", False),
        ("interrupted", "+ a", True),
    ]
    assert [row.title for row in workspace.timeline().rows[:-1]] == [
        "touch afterwards",
        '"cut off"',
        '"a question"',
        "touch between",
        '"made to go on"',
        '"interrupted"',
    ]
    with pytest.raises(NotFound, match="no changes to undo in t6"):
        workspace.undo(turn=workspace.turns()[1].id)
    for wrong in ("1", "9" * 30, "x", ""):
        with pytest.raises(NotFound, match="There is no turn"):
            workspace.changes(turn=wrong)


def test_a_turn_may_span_midnight(mounted, workspace):
    agent = Agent(mounted)
    agent.prompt("late")
    agent.sh("touch a")
    agent.sh("touch b")
    agent.stop()
    mounted.unmount()
    day = 86400 * 10**9
    with sqlite3.connect(f"{mounted.place.store}/history.db") as db:
        db.execute("UPDATE checkpoints SET time_ns = time_ns - ? WHERE change < 2", (day,))
        db.execute("UPDATE changes SET time_ns = time_ns - ? WHERE path != x'62'", (day,))
        db.execute("UPDATE sessions SET started_ns = started_ns - ?", (day,))
    db.close()
    [turn] = workspace.turns(since="1h")
    assert turn.started[:10] < turn.ended[:10] and turn.changed == "+ a, + b"


@pytest.mark.expects_faults
def test_a_store_made_by_the_release_has_turns(folder, released):
    folder.sh("seq 9 >f; echo g >g")
    run_detached([released / "ckptfs", "mount", folder.root], "/")
    folder.sync()
    overlap(folder, released / "ckptfs")
    run_detached([released / "ckptfs", "unmount", folder.root], "/")
    with Workspace(folder.root) as workspace:
        second, first = workspace.turns()
        assert (first.actor, first.prompt, second.actor) == ("claude", "add a cart", "codex")
        assert edits(workspace, turn=first.id) == CART


def test_ranges_and_paths_follow_a_file_through_saves_and_renames(mounted, workspace):
    mounted.sh("mkdir d; seq 3 | tee d/a d/b >c")
    start = workspace.save().id
    mounted.sh("sed -i s/1/A/ d/a d/b; mv c c~; sed s/1/A/ c~ >c; rm c~", actor="A")
    middle = workspace.save().id
    mounted.sh("mv d/a z; sed -i s/3/B/ z c")
    assert edits(workspace, by="A", paths=["z"]) == {"d/a": ["-1", "+A"]}
    outcome = workspace.undo(f"{start}..{middle}", ["z", "c"])
    assert [(c.change, c.path) for c in outcome.changes] == [("modified", "c"), ("modified", "z")]
    assert mounted.sh("cat z c d/b; ls . d").stdout.split() == [
        *"12B12BA23",
        *(".:", "c", "d", "z", "d:", "b"),
    ]
    with pytest.raises(BadInput, match="backwards"):
        workspace.undo(f"{middle}..{start}")
    assert "goes after --" in mounted.ckptfs("undo", "z", check=False).stderr


def test_lines_that_others_wrote_over_are_still_the_turns(mounted, workspace):
    mounted.sh("seq 3 | tee f >g")
    agent = Agent(mounted)
    agent.prompt("go")
    agent.sh("sed -i s/2/A/ f g")
    mounted.sh("sed -i s/A/mine/ f g")
    agent.sh("sed -i s/mine/AA/ g")
    found = workspace.changes(turn="latest")
    assert edited_lines(found.patch()) == {"f": ["-2", "+A"], "g": ["-2", "+AA"]}
    assert found.notes == [
        "Others changed the same lines in between, so their edits are included in g."
    ]


EDITOR = """
import json, subprocess, sys
def hook(event):
    said = {"hook_event_name": event, "conversation_id": "c1", "prompt": "tidy", "cwd": "."}
    subprocess.run(["ckptfs", "hook", "cursor"], input=json.dumps(said).encode(), check=True)
for word in sys.argv[1:]:
    hook(word[1:]) if word[0] == "@" else open(word, "w").close()
"""


def test_cursors_own_edits_are_its_own_only_during_a_turn(mounted, workspace, tmp_path):
    (tmp_path / "editor.py").write_text(EDITOR)

    def editor(*words):
        start = f"exec -a /usr/share/cursor/cursor {shutil.which('python3', path='/usr/bin')}"
        mounted.sh(f"{start} {tmp_path}/editor.py {' '.join(words)}")

    editor("before", "@beforeSubmitPrompt", "during", "@stop", "after", "@beforeSubmitPrompt")
    mounted.sh("touch shell")
    editor("restarted")
    names = ("before", "during", "after", "shell", "restarted")
    assert [workspace.history(name)[0].actor for name in names] == ["user", "cursor", *["user"] * 3]
    assert [turn.changed for turn in workspace.turns()] == ["", "+ during"]
