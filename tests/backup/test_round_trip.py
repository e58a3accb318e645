"""Losing the workspace, its store and the home folder, and getting all of it back."""

import json
import os
import re
import shutil

import pytest

from ckptfs.store import backup_state
from tests.backup.conftest import PASSWORD
from tests.sharing import seaweed
from tests.support import Folder, snapshot, wait_for
from tests.turns import Agent


@pytest.fixture(params=["folder", "s3"])
def target(request, tmp_path):
    if request.param == "folder":
        yield str(tmp_path / "other disk"), {}
        return
    program = os.environ.get("CKPTFS_TEST_WEED") or shutil.which("weed")
    if program is None:
        pytest.skip("SeaweedFS is not installed; CKPTFS_TEST_WEED can name its `weed`")
    (tmp_path / "seaweed").mkdir()
    with seaweed.serve(program, tmp_path / "seaweed") as server:
        yield f"s3:{server.endpoint}/{seaweed.BUCKET}/backups", seaweed.KEYS


def test_everything_comes_back_under_another_home(folder, home, target, tmp_path, monkeypatch):
    address, keys = target
    folder.repo().sh(
        r"""printf '.env\nnode_modules\n' >.gitignore; echo KEY=1 >.env; chmod 600 .env
        mkdir -p empty node_modules; echo x >node_modules/x; ln -s a link
        head -c 300000 /dev/urandom >big; ln big same; touch "$(printf 'caf\351')" """
    )
    folder.configure(bulk_threshold=7).mount()
    said = folder.ckptfs("backup", address, env=keys).stdout
    (password,) = re.findall(r"^    (\S+)$", said, re.MULTILINE)
    assert "off this machine" in said
    folder.sh("echo unsaved >notes; sleep 0.4; echo final >notes")
    before = snapshot(folder.root)
    agent, transcript = Agent(folder), home / "transcript.jsonl"
    entry = {"type": "user", "message": {"role": "user", "content": "mind the cat"}}
    transcript.write_text(json.dumps(entry) + "\n")
    agent.prompt("tidy up")
    agent.sh("echo v2 >a; rm .env")
    agent.hook("Stop", transcript_path=str(transcript))
    hunks, log = folder.json("review"), folder.json("log")
    folder.ckptfs("unmount", folder.root, cwd=tmp_path)
    shutil.rmtree(folder.root / "node_modules")
    files = snapshot(folder.root, times=True)
    shutil.rmtree(folder.root)
    shutil.rmtree(home)

    monkeypatch.setenv("HOME", str(tmp_path / "new home"))
    monkeypatch.setenv("CKPTFS_HOME", str(tmp_path / "new home/ckptfs"))
    back = Folder(tmp_path / "elsewhere")
    found = back.json("recover", address, ".", env=keys | {"RESTIC_PASSWORD": password})
    assert found["not_kept"] == [{"path": "node_modules", "reason": "skipped"}]
    assert (found["ok"], found["warnings"]) == (True, [])
    assert snapshot(back.root, times=True) == files
    assert (back.root / "big").samefile(back.root / "same")
    stored = b"".join(data or b"" for _, data in snapshot(found["store"]).values())
    assert not any(secret.encode() in stored for secret in (password, *keys.values()))

    back.mount().ckptfs("verify", "--live")
    assert back.sh("git fsck --strict").stderr == ""
    assert back.json("config", "bulk_threshold")["value"] == 7
    assert back.versions("notes") == [b"unsaved\n", b"final\n"]
    assert back.json("review") == hunks
    assert [it["id"] for it in back.json("log")][-len(log) :] == [it["id"] for it in log]
    assert "mind the cat" in back.ckptfs("show", log[0]["id"], "--conversation").stdout
    back.ckptfs("undo")
    assert snapshot(back.root) == {k: v for k, v in before.items() if "node_modules" not in k}


def test_a_destructive_command_is_backed_up_unasked(folder, repository, tmp_path):
    folder.sh("mkdir src; echo 1 >src/a")
    folder.mount().ckptfs("backup", repository, env={"RESTIC_PASSWORD": PASSWORD})
    for words in (["--off"], [tmp_path / "agent's own"]):
        refused = folder.ckptfs("backup", *words, env={"CKPTFS_ACTOR": "claude"}, check=False)
        assert refused.returncode == 1 and "An agent (claude) cannot" in refused.stderr
    store = folder.place.store
    first = backup_state.read(store).snapshot
    folder.sh("echo 2 >src/a; rm -rf src", actor="claude")
    # An ordinary change would wait for a minute.
    wait_for(lambda: backup_state.read(store).snapshot != first)
    assert folder.json("status")["backup"]["warnings"] == []
    back = Folder(tmp_path / "back")
    said = back.ckptfs("recover", repository, ".").stderr
    back.sh(re.search("`(ckptfs restore .*?)`", said)[1])
    assert (back.root / "src/a").read_text() == "2\n"

    folder.ckptfs("backup", "--off")
    assert folder.json("status")["backup"] is None
