"""What drops history, lifts a guard or changes a guarded path through ckptfs is the person's."""

import json
import sys

import pytest

from ckptfs import Workspace
from ckptfs.errors import Refused
from ckptfs.protocol import client
from tests.agents.replay import Claude
from tests.support import run_detached, snapshot

CALLS = """
import json, sys
from ckptfs import Workspace
from ckptfs.daemon import writer
from ckptfs.errors import Refused
from ckptfs.store import location, purge

workspace, place, answers = Workspace("."), location.find("."), {}
for call in sys.argv[1:]:
    try:
        eval(call)
        answers[call] = None
    except Refused as error:
        answers[call] = error.hint.rpartition(": ckptfs ")[2].removeprefix(f"-C {place.root} ")
print(json.dumps(answers))
"""
WITH_THE_COMMAND = {
    "workspace.purge('key', ignore=True)": "purge --ignore -- key",
    "writer.perform(place, purge.purge, [b'key'])": "purge -- key",
    "workspace.delete('one')": "delete one",
    "workspace.delete_revivably('one')": "delete one",
    "workspace.name('one', None)": "name one --remove",
    "workspace.gc()": "gc",
    "workspace.config('keep-daily', '7 days')": "config keep_daily 7d",
    "workspace.config('min_free_space', '9t')": "config min_free_space '9 TiB'",
    "workspace.config('agent_programs', {'amp': []})": "config agent_programs '{amp = []}'",
    "workspace.guard('key', remove=True)": "guard key --remove",
    "workspace.guard('!key')": "guard '!key'",
}
ALLOWED = [
    "workspace.purge('key', dry_run=True)",
    "workspace.config('keep_daily', '365d')",
    "workspace.guard('more')",
    "workspace.restore('one', ['other'])",
]


def as_agent(folder, *calls):
    done = run_detached([sys.executable, "-c", CALLS, *calls], folder.root, {"CKPTFS_ACTOR": "bot"})
    return json.loads(done.stdout)


@pytest.fixture
def guarded(mounted):
    mounted.sh("echo 1 | tee key >other")
    mounted.save("one")
    mounted.sh("echo 2 | tee key >other")
    with Workspace(mounted.root) as workspace:
        workspace.guard("key")
        yield workspace


@pytest.mark.parametrize("is_mounted", [True, False])
def test_an_agent_is_refused_whole_and_given_the_persons_command(mounted, guarded, is_mounted):
    if not is_mounted:
        mounted.unmount()
    expected = WITH_THE_COMMAND | dict.fromkeys(ALLOWED)
    expected["workspace.unmount()"] = f"unmount {mounted.root}"
    expected["workspace.forget('.')"] = f"workspaces --forget {mounted.place.store}"
    answers = as_agent(mounted, *expected, "workspace.restore('one')")
    assert "ask the user" in answers.pop("workspace.restore('one')")
    assert answers == expected
    assert {path: entry[1] for path, entry in snapshot(mounted.root).items()} == {
        "key": b"2\n",
        "other": b"1\n",
    }
    row = guarded.timeline(limit=1).rows[0]
    assert (row.actor, row.changed) == ("bot", "refused to write key")
    assert guarded.read("key", "one") == b"1\n" and guarded.guard().patterns == ["key", "more"]
    assert mounted.place.mounted == is_mounted and guarded.verify().ok


def test_the_recorder_wants_proof_of_writing_and_the_slash_command_is_the_persons(
    mounted, guarded, home, monkeypatch
):
    with monkeypatch.context() as patch, pytest.raises(Refused, match="may not write to the store"):
        patch.setattr(client, "proof_of_writing", lambda store: [])
        guarded.delete("one")
    Claude(mounted, home).prompt("/ckpt restore one").prompt("/ckpt delete one").play()
    assert (mounted.root / "key").read_text() == "1\n"
    assert not any(entry.name for entry in guarded.log())


def test_an_agent_may_unmount_what_it_mounted(folder):
    folder.sh("cd /; ckptfs mount $OLDPWD", "bot", {"CKPTFS_SESSION": "first"})
    refused = folder.ckptfs("unmount", actor="bot", session="second", check=False)
    assert "did not mount" in refused.stderr and folder.place.mounted
    folder.ckptfs("unmount", actor="bot", session="first")
    assert not folder.place.mounted
