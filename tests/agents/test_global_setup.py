import json
import subprocess

import pytest

from ckptfs import Workspace
from ckptfs.agents import AGENTS
from tests.support import clean_environment, snapshot
from tests.turns import Agent

MOVED = {
    "claude": ("CLAUDE_CONFIG_DIR", "settings.json", ".claude.json"),
    "codex": ("CODEX_HOME", "hooks.json", "config.toml"),
    "gemini": ("GEMINI_CLI_HOME", ".gemini/settings.json", ".gemini/settings.json"),
    "cursor": ("HOME", ".cursor/hooks.json", ".cursor/mcp.json"),
    "opencode": ("OPENCODE_CONFIG_DIR", "plugins/ckptfs.js", "opencode.json"),
}


@pytest.fixture(autouse=True)
def no_agents_variables(monkeypatch):
    for variable, *_ in MOVED.values():
        if variable != "HOME":
            monkeypatch.delenv(variable, raising=False)


@pytest.mark.parametrize("agent", AGENTS)
def test_it_follows_the_agents_variable_and_leaves_nothing(agent, folder, tmp_path, monkeypatch):
    variable, hooks, servers = MOVED[agent]
    monkeypatch.setenv(variable, str(own := tmp_path / "own"))
    workspace = Workspace(folder.root)
    changed = [change.path for change in workspace.setup(agent, for_user=True).changes]
    assert snapshot(folder.root) == {} and workspace.setup(agent, for_user=True).changes == []
    assert "--global" in (own / hooks).read_text() and f"hook {agent}" in (own / hooks).read_text()
    assert '"mcp"' in (own / servers).read_text()
    assert (own / servers).stat().st_mode & 0o777 == 0o600
    removed = workspace.setup(agent, for_user=True, remove=True).changes
    assert [(each.path, each.change) for each in removed] == [(p, "deleted") for p in changed]
    assert own.is_dir()


def fire(commands, folder, event, **fields):
    """Run hooks side by side with one payload, as an agent does, and return what they print."""
    payload = {"hook_event_name": event, "session_id": "s", "cwd": str(folder.root)} | fields
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = clean_environment(CKPTFS_ACTOR="claude", CKPTFS_SESSION="s")
    hooks = [subprocess.Popen(c, shell=True, env=environment, cwd="/", **options) for c in commands]
    return "".join(hook.communicate(json.dumps(payload), 60)[0] for hook in hooks)


def test_with_a_projects_hooks_too_each_event_counts_once(mounted, make_folder, home):
    mounted.ckptfs("setup", "claude", "--global")
    mounted.ckptfs("setup", "claude")
    files = (home / ".claude/settings.json", mounted.root / ".claude/settings.local.json")
    user, project = (json.loads(file.read_text())["hooks"] for file in files)
    assert user.keys() == project.keys()
    both = [each["Stop"][0]["hooks"][0]["command"] for each in (user, project)]
    elsewhere = make_folder("elsewhere")
    assert fire(both[:1], elsewhere, "UserPromptSubmit", prompt="go") == ""
    assert fire(both, elsewhere, "UserPromptSubmit", prompt="go").count("not protected") == 1

    for number, commands in enumerate((both, both[::-1], both[:1], both[:1])):
        told = fire(commands, mounted, "UserPromptSubmit", prompt="again")
        assert told.count("undid edits") == (1 if number == 1 else 0)
        Agent(mounted, session="s").sh(f"echo {number} >f")
        if number == 0:
            mounted.ckptfs("undo")
    assert [turn["prompt"] for turn in mounted.json("log", "--turns")] == ["again"] * 4
    assert fire(both, mounted, "UserPromptSubmit", prompt="/ckpt save").count("Saved") == 1


def test_hooks_that_have_gone_are_named_unless_removed_or_stood_in_for(mounted, home):
    mounted.repo()
    workspace = Workspace(mounted.root)
    workspace.setup("claude")
    assert workspace.status().warnings == []
    mounted.sh("git clean -fdxq")
    [warning] = workspace.status().warnings
    assert "claude is no longer connected" in warning
    workspace.setup("claude", for_user=True)
    assert workspace.status().warnings == []
    mounted.sh(warning.split("`")[1] + " --remove")
    (home / ".claude/settings.json").write_text("{}")
    [warning] = workspace.status().warnings
    assert "`ckptfs setup claude --global`" in warning
    workspace.setup("claude", for_user=True, remove=True)
    assert workspace.status().warnings == []
