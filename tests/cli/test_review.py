import os
import pty
import select
import subprocess
from contextlib import contextmanager

import pytest

from tests.support import BIN, clean_environment
from tests.turns import Agent


@contextmanager
def reviewing(folder, code=0):
    """Yields a function that types keys, and returns what appears up to some words."""
    near, far = pty.openpty()
    process = subprocess.Popen(
        ["setsid", "--ctty", f"{BIN}/ckptfs", "review"],
        stdin=far,
        stdout=far,
        stderr=far,
        cwd=folder.root,
        env=clean_environment(NO_COLOR="1"),
    )

    def type_keys(keys, until="q,?]"):
        os.write(near, keys.encode())
        seen = b""
        while until.encode() not in seen:
            assert select.select([near], [], [], 60)[0], seen
            seen += os.read(near, 65536)
        return seen.decode().replace("\r\n", "\n")

    try:
        yield type_keys
        assert process.wait(60) == code
    finally:
        process.kill()
        process.wait()
        os.close(near)
        os.close(far)


@pytest.fixture
def claude(mounted):
    mounted.sh("seq 20 >f; seq 9 >g")
    agent = Agent(mounted)
    agent.prompt("spell \x1b[2Jthem")
    agent.sh("sed -i 's/^2$/two/; s/^9$/nine/' f g; sed -i s/^15$/x/ f; echo new >h")
    return agent


def edits(folder):
    return folder.sh("grep -H '[a-zA-Z]' *").stdout.split()


def test_keep_undo_skip_whole_file_back_and_quit_on_a_terminal(mounted, claude):
    claude.stop()
    with reviewing(mounted) as type_keys:
        first = type_keys("")
        assert "(1/6)  f:2  modified by claude, t2 " in first
        assert '"spell \\x1b[2Jthem"\n@@ -1,5 +1,5 @@\n 1\n-2\n+two\n 3\n' in first
        assert "go back one hunk" in type_keys("?\n")
        assert "(2/6)  f:9" in type_keys("u\n")
        assert "(1/6)" in type_keys("b\n", "(was: undo)")
        type_keys("k\n")
        type_keys("c\n", "(empty for none): ")
        type_keys("digits, please\n")
        type_keys("Undo\n")
        assert "(4/6)  g:2" in type_keys("s\n")
        assert "(6/6)  h:1  added" in type_keys("U\n")
        end = type_keys("q\n", "2 hunks left to review.")
    assert "Kept 1 hunk in f." in end and "Undid 3 hunks in f, g" in end
    assert edits(mounted) == ["f:two", "f:x", "h:new"]
    waiting = "f:9  no longer to review\nComment for claude: digits, please\n"
    assert waiting in mounted.ckptfs("review").stdout
    assert [(f["path"], len(f["hunks"])) for f in mounted.json("review")] == [("f", 1), ("h", 1)]


def test_it_asks_under_an_agent_at_work_and_leaves_what_changed_meanwhile(mounted, claude):
    with reviewing(mounted, code=1) as type_keys:
        type_keys("")
        assert "claude is still at work" in type_keys("u\n", "[y/N]")
        assert "(1/6)" in type_keys("n\n")
        type_keys("u\n", "[y/N]")
        type_keys("y\n")
        assert "(3/6)" in type_keys("u\n")
        claude.sh("sed -i s/two/TWO/ f")
        assert "f:2 has changed since it was shown" in type_keys("\x04", "left to review.")
    assert edits(mounted) == ["f:TWO", "f:x", "g:two", "g:nine", "h:new"]


def test_ctrl_c_changes_nothing(mounted, claude):
    before = mounted.json("review")
    with reviewing(mounted, code=130) as type_keys:
        type_keys("")
        type_keys("K\n")
        type_keys("\x03", "Nothing was kept or undone.")
    assert mounted.json("review") == before


def test_without_a_terminal_it_lists_and_takes_ids(mounted, claude):
    hunk = mounted.json("review", "--", "g")[0]["hunks"][0]
    assert " ".join(hunk) == "id actor turn prompt start lines patch turns row comments"
    listing = mounted.ckptfs("review").stdout
    assert f"{hunk['id']}  g:2" in listing and listing.endswith("6 hunks to review in 3 files.\n")
    assert "Would undo 1 hunk in g" in mounted.ckptfs("review", "--undo", hunk["id"], "-n").stdout
    assert "still at work" in mounted.ckptfs("review", "--undo", hunk["id"]).stderr
    stale = mounted.ckptfs("review", "--keep", hunk["id"], check=False)
    assert stale.returncode == 1 and "have changed since" in stale.stderr
    for wrong in (["--keep-all", "--undo-all"], ["-n"], ["--keep", "x", "--by", "claude"]):
        assert mounted.ckptfs("review", *wrong, check=False).returncode == 2
    assert "Keeping is for the person" in claude.sh("ckptfs review --keep-all", check=False).stderr
    assert mounted.ckptfs("review", "--keep-all", "--", "g").stdout == "Kept 1 hunk in g.\n"
    assert (
        mounted.ckptfs("review", "--unkeep", "latest").stdout == "To review again: 1 hunk in g.\n"
    )
    assert [
        line.split() for line in mounted.ckptfs("review", "--stat").stdout.splitlines()[:3]
    ] == [
        ["modified", "f", "3", "hunks", "+3", "-3", "claude"],
        ["modified", "g", "1", "hunk", "+1", "-1", "claude"],
        ["added", "h", "1", "hunk", "+1", "claude"],
    ]
    mounted.ckptfs("review", "--keep-all", "--", "g")
    assert mounted.json("review", "--undo-all")["applied"]
    assert edits(mounted) == ["g:nine"]
    assert mounted.ckptfs("review").stdout == "Nothing to review.\n"
