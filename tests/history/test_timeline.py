import warnings

import msgspec
import pytest

from ckptfs import Workspace
from ckptfs.errors import NotFound, Refused
from ckptfs.history import timeline
from ckptfs.history.resolving import StaleWarning
from ckptfs.store import checkpoints
from tests.turns import Agent


@pytest.fixture
def workspace(mounted):
    with Workspace(mounted.root) as opened:
        yield opened


def told(rows):
    return [(row.actor, row.title, row.changed) for row in rows]


def test_a_day_reads_as_prompts_and_commands(mounted, workspace):
    mounted.repo().sh("git branch precious; echo .env >.gitignore; echo real >.env")
    start = workspace.save("start").id
    agent = Agent(mounted)
    agent.prompt("clean up")
    agent.sh("echo new >b")
    mounted.sh("git config core.foo bar")
    mounted.sh("git status")
    agent.sh("git branch -D precious")
    agent.sh("cp b .env")
    agent.stop()
    for _ in range(2):
        mounted.sh("echo mine >>a")
    mounted.sh("rm b", actor="bob")
    rows = workspace.timeline(since=str(start)).rows
    assert told(rows) == [
        ("bob", "rm b", "- b"),
        ("user", "echo mine >>a", "~ a"),
        ("claude", '"clean up"', "+ b, ~ .env, deleted branch precious"),
        ("user", "git config core.foo bar", "changed git's config"),
        (None, "saved", ""),
    ]
    removal, repeats, turn, _, saved = rows
    assert (len(repeats.steps), saved.name, turn.unsaved) == (2, "start", False)
    assert [step.command for step in turn.steps] == [
        "echo new >b",
        "git branch -D precious",
        "cp b .env",
    ]
    assert workspace.read(".env", turn.back_to) == b"real\n"
    assert workspace.read("b", removal.back_to) == b"new\n"
    for row, paths in ((removal, ["b"]), (repeats, ["a"]), (turn.steps[2], [".env"])):
        preview = workspace.undo(dry_run=True, **msgspec.to_builtins(row.selection))
        assert [change.path for change in preview.changes] == paths
        assert row.actor in preview.scope
    assert told(workspace.timeline([".env"], since=str(start)).rows) == told([turn])
    assert told(workspace.timeline(grep="CLEAN").rows) == told([turn])
    assert workspace.timeline(by="nobody").rows == []

    text = mounted.ckptfs("log", "--steps").stdout
    assert f" {turn.id}  " in text and '"clean up"' in text and "└ git branch -D precious" in text
    assert "before:" not in text and "in .git" not in text
    for entry in workspace.log():
        assert "user" in entry.actors or "git config" not in entry.title


def test_unsaved_work_shows_at_once(mounted, workspace):
    workspace.config("mode", "chat")
    mounted.sh("echo 1 >a")
    workspace.save()
    mounted.sh("rm a", actor="claude")
    top = mounted.ckptfs("log").stdout.splitlines()[0]
    assert top.split()[3:] == ["claude", "rm", "a", "-", "a", "[destructive,", "unsaved]"]


def test_builds_logs_and_databases_do_not_flood_it(mounted, workspace):
    mounted.sh("printf 'dist\\nsite\\n*.db*\\n*.log\\n.env\\nsecrets\\n' >.gitignore")
    mounted.sh("mkdir dist site secrets; echo 0 | tee .env secrets/key >dist/0.js")
    database = "import sqlite3; sqlite3.connect('app.db').execute('create table t%d (a)')"
    build = "rm dist/*; echo $$ >dist/$$.js; echo $$ | tee site/a site/b site/c >>app.log"
    mounted.sh(build)
    start = str(workspace.save().id)
    for number in range(3):
        mounted.sh(build)
        mounted.sh(f'python -c "{database % number}"')
    mounted.sh("python -m venv --without-pip .venv")
    assert [row.kind for row in workspace.timeline(since=start).rows] == ["checkpoint"]
    assert len(workspace.timeline(["app.db"]).rows) == 3
    losses = ["echo 1 >>.env", "echo 1 >secrets/key", "cp .env app.db", "rm app.db", "rm -r dist"]
    for command in losses:
        mounted.sh(command)
    assert [row.title for row in workspace.timeline(since=start).rows[:-1]] == losses[::-1]


def test_pages_join_up_and_cost_the_same_in_a_longer_history(mounted, workspace, monkeypatch):
    monkeypatch.setattr(checkpoints, "_PAGE", 4)
    workspace.config("mode", "chat")
    agent = Agent(mounted)

    def day(name):
        agent.turn(name, f"touch {name}1", f"touch {name}2")
        mounted.sh(f"touch {name}3")
        workspace.save(message=name)

    def cost():
        ticks = []
        workspace._open.store.db.set_progress_handler(lambda: ticks.append(1), 10)
        workspace.timeline(limit=3, wait=False)
        return len(ticks)

    for name in "ab":
        day(name)
    short = cost()
    for number in range(100):
        (mounted.root / f"old{number}").touch()
        workspace.save()
    for name in "cd":
        day(name)
    assert cost() < 1.2 * short
    rows, before = [], None
    while before or not rows:
        page = workspace.timeline(limit=2, before=before)
        rows, before = rows + page.rows, page.next
    assert rows == workspace.timeline(limit=1000).rows
    assert [row.prompt for row in rows if row.kind == "turn"] == [*"dcba"]


def test_an_edit_that_the_same_command_destroyed_can_be_found(mounted, workspace):
    mounted.repo().sh("echo v1 >b; git add b; git commit -qm b")
    mounted.save()
    mounted.sh("echo precious >a; echo too >b; git reset -q --hard", actor="claude")
    workspace.save()
    [row] = [row for row in workspace.timeline().rows if row.title.startswith("part way")]
    assert workspace.read("a", row.back_to) == b"precious\n"
    assert workspace.read("b", row.back_to) == b"too\n"


def test_undo_takes_what_the_log_shows_last_or_refuses(mounted, workspace):
    mounted.repo().sh("printf '.env\\n' >.gitignore; echo real >.env; mkdir node_modules")
    mounted.sh("echo mine >>a")
    Agent(mounted).turn("go", "touch b", "echo changeme >.env")
    assert "└ last: echo changeme" in mounted.ckptfs("log").stdout
    step = workspace.last_step()
    with pytest.raises(Refused, match="The last thing done is now"):
        workspace.undo(expect="0-0")
    assert "one step of a turn" in workspace.undo(expect=step.id).warnings[-1]
    assert mounted.sh("cat .env a b").stdout == "real\nv1\nmine\n"
    assert [step.undone for step in workspace.turns()[0].steps] == [False, True]
    assert workspace.last_step().command == "touch b"

    mounted.sh("git commit -qam second")
    refused = mounted.ckptfs("undo", check=False)
    assert "`--git`" in refused.stderr and "Before it came `touch b`" in refused.stderr
    mounted.sh("rm -r node_modules")
    assert "rm -r node_modules" in workspace.undo().scope
    assert (mounted.root / "b").exists()


def test_undo_of_a_path_steps_back_through_its_own_changes(mounted, workspace):
    for text in "123":
        mounted.sh(f"echo {text} | tee a >b")
    mounted.sh("touch c")
    for text in "21":
        workspace.undo(paths="a")
        assert mounted.sh("cat a b c").stdout == f"{text}\n3\n"
    with pytest.raises(NotFound, match="that changed never"):
        workspace.undo(paths="never")


def test_thinned_history_is_listed_by_checkpoint(mounted, workspace):
    workspace.config("mode", "chat")
    workspace.save("start")
    mounted.sh("echo 1 >a; echo 2 >a; touch b", actor="A")
    workspace.save("one")
    workspace.config("keep_versions", "0")
    mounted.unmount()
    workspace.gc()
    [row] = [row for row in workspace.timeline().rows if row.kind == "thinned"]
    assert (row.actor, row.name, row.changed) == ("A", "one", "+ a, + b")
    assert workspace.timeline(["b"]).rows == [row]
    assert len(workspace.undo(**msgspec.to_builtins(row.selection)).changes) == 2


def test_an_answer_that_may_be_stale_says_so(mounted, workspace, monkeypatch):
    with mounted.paused("recorder"):
        mounted.sh("touch a")
        result = mounted.ckptfs("log", "--json")
        assert "warning: The newest changes may be missing" in result.stderr
        monkeypatch.setattr(timeline, "PATIENCE", 0.1)
        with pytest.warns(StaleWarning):
            assert "does not answer" in workspace.timeline().stale
        assert workspace.stale
    monkeypatch.undo()
    mounted.sync()
    with warnings.catch_warnings(action="error"):
        page = workspace.timeline()
    assert (page.stale, page.rows[0].title) == (None, "touch a")
