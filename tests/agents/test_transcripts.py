"""Reading, cutting, storing and forking, without a mount."""

import json
import random

import pytest

from ckptfs.agents import handoff, marks, transcript
from ckptfs.agents.adapters import claude, gemini, plain, transcripts
from ckptfs.agents.resuming import Conversation, Message
from ckptfs.agents.transcript import SavedConversation, encode
from ckptfs.errors import BadInput
from ckptfs.model import Checkpoint
from ckptfs.store import conversations
from ckptfs.store.store import Store
from tests.agents.replay import SESSIONS, Claude, three_turns, transcript_of


def texts(said):
    return [one.text for one in said]


def claude_record(uuid, parent, role, content, **more):
    return {
        "type": role,
        "uuid": uuid,
        "parentUuid": parent,
        "message": {"content": content},
    } | more


@pytest.mark.parametrize("agent", SESSIONS)
def test_foreign_records_and_a_half_written_line_change_nothing(agent, folder, home):
    data = transcript_of(three_turns(SESSIONS[agent](folder, home)))
    junk = b'\n[1]\n\xff\n{"type":"user","message":3}\n{"role":[],"info":1,"payload":1,"id":[]}\n'
    clean = texts(transcripts(agent).messages(data))
    dirty = data.replace(b"\n", b"\r\n" + junk) + b'{"type": "us'
    assert "tidy up" in clean
    assert texts(transcripts(agent).messages(dirty)) == clean


def test_claude_follows_a_rewind_but_keeps_parallel_results():
    def result(text):
        return [{"type": "tool_result", "content": text}]

    records = [
        claude_record("1", None, "user", "one"),
        claude_record("2", "1", "assistant", "calls"),
        claude_record("3", "2", "user", result("left")),
        claude_record("4", "2", "user", result("right")),
        claude_record("5", "4", "user", "abandoned"),
        claude_record("6", "5", "assistant", "lost"),
        claude_record("7", "4", "user", "two \ud83d"),
        claude_record("8", "7", "user", "hidden", isMeta=True),
        claude_record("9", None, "user", "subagent", isSidechain=True),
    ]
    assert texts(claude.messages(encode(records))) == ["one", "calls", "left", "right", "two ?"]


def test_claude_fork_relinks_and_renames(home):
    records = [
        claude_record("1", None, "user", "1", slug="s"),
        {"type": "progress", "uuid": "2", "parentUuid": "1"},
        claude_record("3", "2", "assistant", "reply"),
        {"type": "system", "uuid": "4", "logicalParentUuid": "3", "kept": {"uuids": ["3"]}},
        {"type": "content-replacement", "replacements": []},
    ]
    resume = claude.fork(SavedConversation(encode(records), "/my work", "5", None))
    path = home / f".claude/projects/-my-work/{resume.split()[-1]}.jsonl"
    first, reply, boundary, replaced = map(json.loads, path.read_text().splitlines())
    assert reply["parentUuid"] == first["uuid"] != "1" == first["message"]["content"]
    assert boundary["kept"]["uuids"] == [boundary["logicalParentUuid"]] == [reply["uuid"]]
    assert "slug" not in first and replaced["sessionId"] == path.stem
    assert path.stat().st_mode & 0o777 == 0o600


def test_gemini_replays_its_edits():
    def user(key):
        return {"id": key, "type": "user", "content": key}

    log = [user("a"), user("b"), user("c"), {"$rewindTo": "b"}, user("d"), user("e"), user("f")]
    patch = {"updates": [{"id": "a", "content": "A"}], "removeIds": ["e"], "orderIds": ["f", "d"]}
    log.append({"$patch": patch})
    assert texts(gemini.messages(encode(log))) == ["A", "f", "d"]
    assert texts(gemini.messages(encode([*log, {"$set": {"messages": [user("z")]}}]))) == ["z"]
    older = json.dumps({"sessionId": "s", "messages": [user("y")]}, indent=2).encode()
    assert texts(gemini.messages(transcript.document_as_lines(older))) == ["y"]


@pytest.mark.parametrize("written", range(1, 5))
def test_the_cut_is_the_same_however_far_the_transcript_had_got(written, folder, home):
    """The same words every turn, so only position can tell the turns apart."""
    session = Claude(folder, home)
    for _ in range(3):
        session.turn("go on", "Done.")
    data = transcript_of(session)
    ends = [0, *(line.end for line in transcript.lines(data))]
    if written < 4:
        cut = marks.place(
            marks.Mark(agent="claude", role="user"), data, "go on", ends[written], ends[1]
        )
        assert len(cut) == ends[2]
    if written > 1:
        mark = marks.Mark(agent="claude", role="assistant")
        assert len(marks.place(mark, data, "Done.", ends[written] - 3, ends[2])) == ends[4]
        assert (mark.index, mark.complete) == (3, True)


def test_a_growing_transcript_costs_about_its_growth(folder):
    rng, data, before, expected = random.Random(1), b"", None, {}
    with Store(Store.create(str(folder.root)).store, write=True) as store, store.transaction():
        for _ in range(300):
            data += rng.randbytes(2000) + b"\n"
            checkpoint = store.checkpoints.add(Checkpoint(change=0, time_ns=1, trigger="turn"))
            conversations.write(store, checkpoint, data, before)
            before, expected[checkpoint.id] = checkpoint, data
        stored = store.db.execute("SELECT sum(stored) FROM chunks").fetchone()[0]
        assert len(data) < stored < 2.5 * len(data)
        for number, whole in expected.items():
            assert conversations.read(store, store.checkpoints.get(number)) == whole


CHAT = [{"role": "user", "content": "héllo"}, {"role": "assistant", "content": "hi"}]
LINES = "".join(json.dumps(message, ensure_ascii=False) + "\n" for message in CHAT)


@pytest.mark.parametrize(
    "data",
    [
        json.dumps(CHAT, indent=2).encode(),
        json.dumps({"messages": CHAT}).encode("utf-16"),
        LINES.strip().encode(),
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        (LINES + '{"role": "us').encode(),
        LINES.replace('"role": "user"', '"Role": "Human"').encode(),
        LINES.replace('"hi"', '[{"type": "text", "text": "hi"}]').encode(),
    ],
)
def test_a_user_s_file_in_any_spelling(data):
    said = plain.messages(plain.normalize(data, "chat"))
    assert [{"role": one.role, "content": one.text} for one in said] == CHAT


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "line 1"),
        (b"[]", "no messages"),
        (LINES.encode("latin-1"), "not Unicode"),
        (LINES.encode() + b"oops\n", "line 3"),
        (b'[{"role": "user"}]', "message 1"),
        (b"[" * 100_000, "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(data, cause):
    with pytest.raises(BadInput, match=cause):
        plain.normalize(data, "chat")


@pytest.mark.parametrize("budget", [100, 500, 4000])
def test_a_briefing_fits_its_budget(budget):
    messages = [
        Message(n, ("user", "assistant")[n % 2], f"step {n}\n# Héading\n" + "ü " * 400, None, None)
        for n in range(200)
    ]
    changes = [("modified", f"src/file{n}.py") for n in range(1000)]
    text = handoff.briefing("7", Conversation("7", None, None, messages), changes, budget)
    assert 2 * budget < len(text.encode()) <= 4 * budget
    assert "> step 0\n" in text and "> step 199" in text and "src/file0.py" in text
    assert "\n# Héading" not in text
