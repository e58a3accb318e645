import json

import pytest

from ckptfs.agents import collecting
from ckptfs.errors import BadInput, NotFound
from ckptfs.store import comments
from tests.restore.review.listing import ids
from tests.turns import Agent


def told(agent, folder=""):
    event = {"hook_event_name": "UserPromptSubmit", "session_id": agent.session, "prompt": "go"}
    text = json.dumps(event | {"cwd": str(agent.folder.root / folder)})
    done = agent.folder.ckptfs(
        "hook", agent.name, actor=agent.name, session=agent.session, input=text
    )
    answer = json.loads(done.stdout or "{}")
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")


def test_the_session_that_wrote_a_hunk_gets_its_comments_once(mounted, workspace, claude):
    claude.turn("spell", "sed -i 's/^2$/two/; s/^9$/nine/; s/^16$/x/' f")
    two, nine, x = ids(workspace)
    for hunk, text in ((two, "why?"), (two, "and\r\nhow?"), (nine, "no words"), (x, "oops")):
        assert workspace.review_comment(hunk, text).warnings == []
    for text in (" ", "x" * 2001):
        with pytest.raises(BadInput):
            workspace.review_comment(two, text)
    workspace.review_uncomment(x)
    listed = [hunk.comments for hunk in workspace.review()[0].hunks]
    assert listed == [["why?", "and\nhow?"], ["no words"], []]
    workspace.review_undo(nine)
    assert "comment" not in told(Agent(mounted, session="other")) + told(Agent(mounted, "codex"))
    note = told(claude)
    assert "undid edits" in note and "oops" not in note
    assert "your edit of 'f', line 9 (the file has changed since" in note
    assert "    -9\n    +nine\n    " in note and "The user's comment: no words" in note
    assert (told(claude), workspace.review_comments()) == ("", [])
    with pytest.raises(NotFound):
        workspace.review_uncomment(two)
    assert collecting.NONE_WAITING == comments.NONE_WAITING


def test_an_ended_sessions_comments_pass_on_within_the_checkout(mounted, workspace):
    mounted.sh("git init -q a; git init -q b; echo .env >a/.gitignore; echo KEY=unseen >a/.env")
    claude = Agent(mounted)
    claude.turn("write", "seq 2000 >a/long; echo A=1 >>a/.env; echo purge-me >a/secret")
    env, long, secret = ids(workspace)
    workspace.review_comment(env, "not here")
    workspace.review_comment(secret, "nor here")
    for letter in "wxy":
        workspace.review_comment(long, letter * 2000)
    mounted.ckptfs("purge", "-y", "a/secret")
    claude.hook("SessionEnd")
    assert told(Agent(mounted, session="elsewhere"), "b") == ""
    heir = Agent(mounted, session="heir")
    first, second = told(heir, "a"), told(heir, "a")
    assert "an earlier session's edit of 'a/.env'" in first and "unseen" not in first
    assert len(first) < 6100 and first.endswith("1 more comment will follow later.")
    assert second.endswith("y" * 2000) and "purge-me" not in first + second
