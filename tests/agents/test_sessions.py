"""Whole sessions on a real mount."""

import json
import shlex

import pytest

from ckptfs.agents import adapters
from ckptfs.errors import NotFound
from ckptfs.workspace import Workspace
from tests.agents.replay import SESSIONS, Claude, Cursor, three_turns
from tests.support import BIN, snapshot

PROMPTS = ["create the cart", "add a total", "tidy up"]


@pytest.fixture
def workspace(mounted):
    with Workspace(mounted.root) as opened:
        yield opened


def made_by(workspace, trigger):
    return [entry for entry in reversed(workspace.log()) if entry.trigger == trigger]


def spoken(messages):
    return [m.content for m in messages if m.role in ("user", "assistant") and not m.tool]


def forked_words(agent, resume, session):
    if agent == "opencode":
        with open(shlex.split(resume)[2]) as file:
            exported = json.load(file)
        assert resume.endswith(f"--session {exported['info']['id']}")
        data = "".join(json.dumps(message) + "\n" for message in exported["messages"]).encode()
    else:
        (fork,) = set(session.transcript.parent.iterdir()) - {session.transcript}
        data = fork.read_bytes()
        assert resume.split()[0] == agent
        assert resume.split()[-1].encode() in data
    assert session.id.encode() not in data
    said = adapters.transcripts(agent).messages(data)
    return [one.text for one in said if one.role != "tool" and not one.tool]


@pytest.mark.parametrize("agent", SESSIONS)
def test_replay_then_restore_to_the_second_prompt(agent, mounted, workspace, home):
    session = three_turns(SESSIONS[agent](mounted, home, lag=agent != "opencode")).end()
    for answer in session.play():  # Only the person is told anything, of the last turn's `rm`.
        assert answer in (None, {"continue": True}) or 'deleted "notes"' in answer["systemMessage"]
    mounted.sync()

    prompts, turns = made_by(workspace, "prompt"), made_by(workspace, "turn")
    assert [entry.summary for entry in prompts] == [entry.summary for entry in turns] == PROMPTS
    assert {(entry.session, *entry.actors) for entry in prompts + turns} == {(session.id, agent)}
    versions = workspace.history("cart.py") + workspace.history("notes")
    assert {(version.actor, version.session) for version in versions} == {(agent, session.id)}
    (listed,) = [found for found in workspace.sessions() if found.actor == agent]
    assert listed.id == session.id and listed.ended

    talk = workspace.conversation(prompts[1].id)
    assert spoken(talk.messages) == ["create the cart", "Created.", "add a total"]
    mark = prompts[1].details["conversation"]
    assert (mark["role"], mark["index"]) == ("user", len(talk.messages) - 1)
    assert [m.tool for m in talk.messages if m.tool] == ["write", "shell"]
    assert spoken(workspace.conversation(turns[2].id).messages)[-2:] == ["tidy up", "Tidied."]

    original = session.transcript.read_bytes()
    resume = mounted.json("restore", prompts[1].id, "--conversation")["resume"]
    assert {name: data for name, (_, data) in snapshot(mounted.root).items()} == {
        "cart.py": b"v1\n",
        "notes": b"1\n",
    }
    assert session.transcript.read_bytes() == original
    if agent == "cursor":
        briefing = mounted.sh(f'agent() {{ echo "$1"; }}; {resume}').stdout
        assert "Created." in briefing and "added: cart.py" in briefing
        assert "Added." not in briefing
    else:
        assert forked_words(agent, resume, session) == ["create the cart", "Created."]


def test_a_reply_written_after_the_last_hook_is_forked(mounted, workspace, home):
    session = Claude(mounted, home, lag=True).turn("one", "First.", write=("a", "1"))
    session.play()
    turn = workspace.conversation().ref
    assert spoken(workspace.conversation(turn).messages) == ["one", "First."]
    session.say("user", "two")
    session.flush().play()
    (mounted.root / "a").write_text("2")
    resume = workspace.restore(turn, conversation_only=True).resume
    assert forked_words("claude", resume, session) == ["one", "First."]
    assert (mounted.root / "a").read_text() == "2"


def test_conversation_outlives_the_transcript(mounted, workspace, home):
    session = Claude(mounted, home, lag=True).turn("one", "First.").compact().end()
    session.play()
    mounted.sync()
    session.transcript.unlink()
    assert len(made_by(workspace, "compact")) == 1
    resume = workspace.restore(made_by(workspace, "turn")[0].id, conversation=True).resume
    assert forked_words("claude", resume, session) == ["one", "First."]


def test_run_and_hooks_make_one_session(mounted, workspace, home):
    session = Claude(mounted, home).start().turn("one", "Done.", write=("a", "1"), shell=">b")
    session.end().play(through=[f"{BIN}/ckptfs", "run", "--as", "claude", "--"])
    (listed,) = workspace.sessions()
    assert workspace.history("a")[0].session == made_by(workspace, "turn")[0].session == listed.id
    assert workspace.conversation(made_by(workspace, "turn")[0].id).session == session.id


def test_a_checkpoint_within_a_turn_has_the_conversation_so_far(mounted, workspace, home):
    with pytest.raises(NotFound, match="no conversation"):
        workspace.restore(1, conversation=True)
    Claude(mounted, home).turn("one", "First.").prompt("two").play()
    assert spoken(workspace.conversation(mounted.save()).messages) == ["one", "First.", "two"]


def test_grep_finds_the_end_of_a_long_prompt(mounted, workspace, home):
    Claude(mounted, home).prompt("x " * 500 + "Needle").prompt("TOKEN=hunter2 go").play()
    mounted.sync()
    (found,) = workspace.log(grep="needle")
    assert len(found.summary) == 200
    assert "hunter2" not in workspace.log()[0].summary


@pytest.mark.parametrize(
    ("setting", "value"), [("keep_conversations", "false"), ("max_conversation_size", "100")]
)
def test_conversations_that_are_not_kept(setting, value, mounted, workspace, home):
    workspace.config(setting, value)
    Claude(mounted, home).turn("one", "A private reply.", write=("a", "1")).play()
    with pytest.raises(NotFound, match=setting):
        workspace.conversation()
    with mounted.store() as store:
        assert store.checkpoints.attachments(store.checkpoints.latest()) == {}
    assert workspace.log()[0].summary == "one"


def test_cursor_running_claude_hooks_counts_once(mounted, workspace, home):
    session = Cursor(mounted, home)
    session.agent = "claude"
    assert session.prompt("borrowed").play() == [{"continue": True}]
    workspace.setup("cursor")
    assert session.prompt("twice").announce(command="make").play()[1] == {}
    mounted.sync()
    assert [
        (e.summary, e.details["conversation"]["agent"]) for e in made_by(workspace, "prompt")
    ] == [("borrowed", "cursor")]


def test_the_command_saves_lists_restores_and_deletes(mounted, workspace, home):
    name = "it's $(touch pwned); `touch pwned`"
    session = Claude(mounted, home).turn("one", "First.", write=("a", "1"))
    session.prompt(f"/checkpoint save {name}").turn("two", "Second.", write=("a", "2"))
    for typed in ("/ckpt save 12", "/ckpt LIST", f'$ckpt Restore "{name}"', f"/ckpt delete {name}"):
        session.prompt(typed)
    session.prompt("/ckpt restore nowhere").prompt("/ckpt delete --help")
    answers = [answer for answer in session.play() if answer]
    assert {answer["decision"] for answer in answers} == {"block"}
    saved, refused, listed, restored, deleted, unknown, usage = (a["reason"] for a in answers)

    assert name in saved and name in listed and "Deleted" in deleted
    assert "cannot be a name" in refused and "no checkpoint" in unknown and "Usage" in usage
    assert sorted(snapshot(mounted.root)) == ["a"] and (mounted.root / "a").read_text() == "1"
    resume = restored[restored.index("claude --resume") :].splitlines()[0]
    assert forked_words("claude", resume, session) == ["one", "First."]
    assert [entry.summary for entry in made_by(workspace, "prompt")] == ["one", "two"]
    assert not any(entry.name for entry in workspace.log())


def test_save_attaches_any_tool_s_conversation(mounted, workspace, home):
    messages = [
        {"role": "user", "content": "fix \x1b[31mit"},
        {"role": "assistant", "content": "ok"},
    ]
    (home / "chat.json").write_text(json.dumps(messages))
    number = mounted.json("save", "--conversation", home / "chat.json")["id"]
    shown = mounted.ckptfs("show", number, "--conversation").stdout
    assert "fix \\x1b[31mit" in shown and "[1] assistant" in shown
    assert [entry.id for entry in workspace.log(grep="FIX")] == [number]
    assert "## Goal" in mounted.ckptfs("show", number, "--handoff", "--budget", 200).stdout

    (home / "chat.json").write_text("[1]")
    refused = mounted.ckptfs("save", "--conversation", home / "chat.json", check=False)
    assert refused.returncode == 1 and "message 1" in refused.stderr
    assert workspace.log()[0].id == number


def test_an_imported_conversation_resumes_from_a_briefing(mounted, make_folder, home):
    session = Claude(mounted, home).turn("one", "First.", write=("a", "1"))
    session.play()
    mounted.ckptfs("export", "latest", "-o", home / "x.checkpoint", "--with-conversation")
    other = make_folder("other").mount()
    ref = other.json("import", home / "x.checkpoint")["checkpoints"][-1]["ref"]
    resume = other.json("restore", ref, "--conversation-only")["resume"]
    assert "> First." in other.sh(f'claude() {{ echo "$1"; }}; {resume}').stdout
    assert list(session.transcript.parent.iterdir()) == [session.transcript]


def test_without_a_transcript_the_hooks_tell_the_story(mounted, workspace, home):
    session = Claude(mounted, home).turn("one", "First.").turn("two", "Second.")
    session.steps = [step for step in session.steps if step[0] == "hook"]
    session.play()
    assert spoken(workspace.conversation().messages) == ["one", "First.", "two", "Second."]
    assert "--handoff" in workspace.restore("latest", conversation_only=True).resume
