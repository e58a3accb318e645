"""A command belongs to the turn that started it, in the shapes in which real agents work."""

import json
import os
import sys

import pytest

from tests.agents.replay import Claude, Codex
from tests.support import wait_for
from tests.turns import Agent

SUBAGENT = {"id": "t1", "type": "subagent", "status": "running"}
NOTIFICATION = "<task-notification>\n<task-id>t1</task-id>\n</task-notification>"


@pytest.fixture
def gate(tmp_path):
    """A command that waits for this file does not outlive the test."""
    yield tmp_path / "gate"
    (tmp_path / "gate").touch()


def changed(workspace, folder):
    """Give the names that each prompt changed in a folder."""
    turns = workspace.turns([folder.root])
    return {turn.prompt: sorted(os.path.basename(f.path) for f in turn.files) for turn in turns}


def test_a_subagent_stays_with_its_prompt_during_the_next_turn(project, in_project, home):
    claude = (
        Claude(project, home).prompt("one", prompt_id="1").event("SubagentStart", agent_id="t1")
    )
    claude.event("Stop", prompt_id="1", background_tasks=[SUBAGENT]).shell("touch idle")
    claude.prompt("two", prompt_id="2")
    claude.announce(agent_id="t1", command="touch late; :").announce(command="touch own; :")
    claude.shell("touch late; :").shell("touch own; :")
    claude.announce(agent_id="t1", file_path="/x/edited").announce(command="true").write("edited")
    claude.prompt("typed meanwhile", prompt_id="2").shell("touch steered")
    claude.event("Stop", prompt_id="2", background_tasks=[SUBAGENT])
    claude.shell(f"ckptfs undo --turn latest~1 -n >{home}/said 2>&1")
    claude.event("SubagentStop", agent_id="t1").prompt(NOTIFICATION, prompt_id="3")
    claude.shell("touch followed").event("Stop", prompt_id="3", background_tasks=[])
    claude.shell("touch outside").play()
    assert changed(in_project, project) == {
        "one": ["edited", "followed", "idle", "late"],
        "two": ["own", "steered"],
    }
    assert "still running, and may write more: 1 subagent" in (home / "said").read_text()
    assert in_project.undo(turn="latest~1").warnings == []
    assert sorted(os.listdir(project.root)) == ["outside", "own", "steered"]


def test_a_background_command_stays_with_its_prompt(project, in_project, make_folder, gate):
    agent = Agent(project, session="background")
    agent.prompt("one")
    waiting = f"until [ -e {gate} ]; do sleep 0.02; done; touch late"
    agent.sh(f"touch early; ({waiting}) >/dev/null 2>&1 &")
    agent.stop()
    (warning,) = in_project.undo(turn="latest", dry_run=True).warnings
    assert "still running" in warning and "touch early" in warning
    agent.prompt("two")
    gate.touch()
    wait_for((project.root / "late").exists)
    agent.sh("touch own")
    agent.stop()
    assert changed(in_project, project) == {"one": ["early", "late"], "two": ["own"]}
    assert {line.path: line.hunks[0].prompt for line in in_project.review(turn="latest~1")} == {
        f"{project.root.name}/{name}": "one" for name in ("early", "late")
    }

    bundle = gate.with_name("bundle")
    project.ckptfs("export", "--session", "background", "-o", bundle, "--with-conversation")
    other = make_folder("other").mount()
    other.ckptfs("import", bundle)
    with other.store() as store:
        query = "SELECT path, summary FROM changes c JOIN turn_runs USING (run)"
        query += " JOIN checkpoints k ON (k.line, k.id) = (c.line, turn)"
        prompts = {os.path.basename(path): prompt for path, prompt in store.db.execute(query)}
    assert (prompts[b"late"], prompts[b"own"]) == ("one", "two")


def test_threads_and_subagents_of_one_process_stay_apart(project, in_project, home):
    first = Codex(project, home)
    second = Codex(project, home)
    second.steps = first.steps
    child = {"CODEX_SESSION_ID": first.id, "CODEX_THREAD_ID": "child"}
    first.start().prompt("one").shell("touch a", child)
    second.start().prompt("two").shell("touch b")
    first.shell("touch c").announce(command="*** Begin Patch\n*** Add File: d\n").write("d")
    first.event("Stop").prompt("three").shell("touch e", child).shell("touch f").event("Stop")
    second.write("g").event("Stop")
    first.play()
    assert changed(in_project, project) == {"one": [*"acde"], "two": [*"bg"], "three": ["f"]}
    sessions = {s.id: s.ended for s in in_project.sessions() if s.actor == "codex"}
    assert sessions == {first.id: None, second.id: None}


SERVED = """
import json, subprocess, sys
def hook(event, **fields):
    said = json.dumps(dict(fields, hook_event_name=event, session_id="served"))
    subprocess.run(["ckptfs", "hook", "claude"], input=said.encode())
def ask(name):
    print(name, file=server.stdin, flush=True)
    server.stdout.readline()
hook("UserPromptSubmit", prompt="one")
serve = "import sys\\nfor name in sys.stdin: open(name.strip(), 'w').close(); print(flush=True)"
server = subprocess.Popen([sys.executable, "-c", serve], stdin=-1, stdout=-1, text=True)
ask("a"); hook("Stop"); hook("UserPromptSubmit", prompt="two"); ask("b"); hook("Stop")
"""


def test_an_agents_own_server_works_for_whichever_turn_asks(project, in_project, home):
    (home / "claude").write_text(SERVED)
    project.sh(f"{sys.executable} {home}/claude")
    assert changed(in_project, project) == {"one": ["a"], "two": ["b"]}


def test_turns_keep_their_edges_while_no_recorder_runs(folder, home):
    """The first copy is no different: the recorder comes to the hooks' events only after it."""
    claude = Claude(folder.mount(wait=False), home)
    claude.turn("one", "Done.", write=("a", "1")).turn("two", "Done.", shell="touch b").end()
    with folder.paused("recorder"):
        claude.play()
    turns = folder.json("log", "--turns")
    assert [(t["prompt"], t["changed"]) for t in turns] == [("two", "+ b"), ("one", "+ a")]
    folder.ckptfs("restore", turns[0]["id"])
    assert os.listdir(folder.root) == ["a"]


def test_what_is_typed_in_mid_turn_is_in_the_conversation(project, in_project, home):
    claude = Claude(project, home).prompt("tidy", prompt_id="1")
    claude.say("user", "tidy")
    for text in ("spare the migrations", NOTIFICATION):
        claude.prompt(text, prompt_id="1")
        claude.log({"type": "attachment", "attachment": {"type": "queued_command", "prompt": text}})
    claude.say("assistant", "Done.")
    claude.event("Stop", prompt_id="1", last_assistant_message="Done.").play()
    roles = [(each.role, each.content[:5]) for each in in_project.conversation("latest").messages]
    assert roles == [
        ("user", "tidy"),
        ("user", "spare"),
        ("system", "<task"),
        ("assistant", "Done."),
    ]


def test_a_bare_undo_over_mcp_spares_another_session(project, home):
    def ask(number, method, **params):
        message = json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        return (
            f"echo '{message}'; until grep -qs '\"id\":{number}' {home}/said; do sleep 0.02; done"
        )

    client = {"name": "claude-code", "version": "2"}
    steps = [
        ask(1, "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client),
        ask(2, "tools/call", name="undo"),
        "touch mine",
        ask(3, "tools/call", name="undo"),
    ]
    Claude(project, home).prompt("theirs").shell("touch theirs").play()
    Claude(project, home).prompt("mine").shell(
        f"({'; '.join(steps)}) | ckptfs mcp >{home}/said"
    ).play()
    assert "by another session of claude, not by you" in (home / "said").read_text()
    assert os.listdir(project.root) == ["theirs"]
