"""The child process, spoken to as the extension does."""

import base64
import json
import subprocess

import pytest

from ckptfs.recorder import processes
from tests.support import BIN, clean_environment, wait_for
from tests.turns import Agent


class Refusal(Exception):
    pass


@pytest.fixture
def call(folder):
    with subprocess.Popen(
        [f"{BIN}/ckptfs", "setup", "vscode", "--serve"],
        cwd=folder.root,
        env=clean_environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as child:

        def call(method, **given):
            request = {"id": 1, "method": method, "folder": str(folder.root), "arguments": given}
            print(json.dumps(request), file=child.stdin, flush=True)
            answer = json.loads(child.stdout.readline())
            if "cause" in answer:
                raise Refusal(answer["cause"])
            return answer["result"]

        assert call("state", folder=str(folder.root))["kind"] == "new"
        yield call
    assert child.returncode == 0


def content(call, path, source):
    return base64.b64decode(call("content", path=path, source=source))


def test_watching_holds_nothing_and_changes_nothing(call, folder):
    call("mount", host=0)
    Agent(folder).turn("Write", "echo a >a; echo b >$'\\xff'")
    assert [file["path"] for file in call("review")["files"]] == ["a", "\udcff"]
    assert call("state", folder=str(folder.root))["kind"] == "protected"
    assert not [use for use in processes.uses(str(folder.root)) if use.process.name == "ckptfs"]
    with folder.paused("recorder"):  # So none of these waits for it, which would end versions.
        assert call("timeline", limit=1)["stale"] is None
        assert len(call("review")["files"]) == 2
        assert len(call("of_row", selection={"turn": "latest"})["files"]) == 2
        assert content(call, "a", {}) == b""
    before = call("pulse")
    folder.sh("echo b >a")
    wait_for(lambda: call("pulse")["history"] != before["history"])
    folder.unmount()
    assert call("pulse")["mount"] != before["mount"]
    assert call("state", folder=str(folder.root))["kind"] == "unmounted"


def test_the_sides_of_a_diff(call, folder):
    lines = b"".join(b"%d\r\n" % number for number in range(30)) + b"-- end"
    for name in ("edited", "moved"):
        (folder.root / name).write_bytes(name.encode() + lines)
    (folder.root / "gone").write_bytes(b"bye\n")
    folder.mount()
    agent = Agent(folder)
    agent.prompt("Edit")
    agent.sh("sed -i '3d; 9s/^/x\\ny/; $s/end/END/' edited; mv moved there; rm gone")
    folder.sh("sed -i s/20/mine/ edited")
    agent.sh("sed -i 5d edited there")
    agent.stop()
    theirs_undone = b"edited" + lines.replace(b"20", b"mine")
    turn = {"turn": "latest"}
    sides = {"edited": theirs_undone, "moved": b"moved" + lines, "gone": b"bye\n"}
    listed = {file["path"]: file for file in call("of_row", selection=turn)["files"]}
    assert set(listed) == {"edited", "there", "gone"}
    for path, file in listed.items():
        old_path = file["old_path"] or path
        source = {"selection": turn, "path": path, "change": file["change"], "side": 0}
        assert content(call, old_path, {}) == content(call, old_path, source) == sides[old_path]
    source = {"selection": turn, "path": "there", "change": "renamed", "side": 1}
    assert content(call, "there", source) == (folder.root / "there").read_bytes()

    review = call("review")
    hunks = next(file["hunks"] for file in review["files"] if file["path"] == "there")

    def places(unsaved):
        found = call("place", path="there", ref=review["ref"], hunks=hunks, unsaved=unsaved)
        return [(place["line"], place["is_shown"]) for place in found]

    saved = (folder.root / "there").read_text()  # It has lost its carriage returns.
    assert places(None) == places(saved) == [(0, True), (4, True)]
    assert places(saved.replace("2\n", "2\nmine\n", 1)) == [(0, True), (5, True)]
    assert places(f"moved{lines.decode()}") == [(0, True), (4, False)]  # It has the removed line.


def test_only_what_was_previewed_is_done_and_never_under_a_buffer(call, folder, tmp_path):
    folder.mount().sh("mkdir d; echo a >d/a")
    (tmp_path / "link").symlink_to(folder.root)
    asked = {"action": "restore", "options": {"ref": "1"}, "unsaved": [f"{folder.root}/other"]}
    plan = call("act", **asked)["plan"]
    with pytest.raises(Refusal, match="unsaved edits in d/a"):
        call("act", **asked | {"unsaved": [f"{tmp_path}/link/d/a"]}, plan=plan)
    folder.sh("echo b >b")
    with pytest.raises(Refusal, match="changed since the preview"):
        call("act", **asked, plan=plan)
    assert (folder.root / "d/a").exists()
    assert call("act", **asked, plan=call("act", **asked)["plan"])["applied"]
    assert not (folder.root / "d").exists()
