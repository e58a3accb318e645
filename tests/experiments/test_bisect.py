import json
import shlex
import sys
from pathlib import Path

import pytest

from ckptfs import Workspace
from ckptfs.errors import CkptfsError
from ckptfs.experiments.bisecting import trials
from tests.turns import Agent

PASSES = "! grep -q bug app"


def mtimes_and_bytes(root):
    return {
        path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in root.rglob("*")
    }


@pytest.fixture
def mounted(folder):
    return folder.configure(mode="manual").mount()


@pytest.fixture
def workspace(mounted):
    with Workspace(mounted.root) as opened:
        yield opened


def history(mounted, workspace, *states):
    numbers = []
    for state in states:
        (mounted.root / "app").write_text(f"{state} {len(numbers)}\n")
        numbers.append(workspace.save().id)
    return numbers


def test_one_bug_among_fifty_checkpoints_in_eight_runs(mounted, workspace):
    numbers = []
    for step in range(50):
        (mounted.root / "notes").write_text(f"step {step}\n")
        if step in (0, 31):  # The same size, so that stale bytecode would hide it.
            source = f"def total(): return {2 if step else 1}"
            mounted.sh(f"echo '{source}' >cart.py", actor="claude" if step else None)
        numbers.append(workspace.save().id)
    before = mtimes_and_bytes(mounted.root)
    test = [sys.executable, "-S", "-c", "import cart; assert cart.total() == 1"]
    done = mounted.ckptfs("bisect", str(numbers[0]), "latest", "--json", "--", *test)
    found = json.loads(done.stdout)
    assert found["first_bad"] == numbers[31] and len(found["runs"]) <= 8
    assert len(done.stderr.splitlines()) >= len(found["runs"])
    assert "claude" in found["actors"] and any("cart.py" in each for each in found["commands"])
    assert [each["name"] for each in found["explanation"]["symbols"]] == ["total"]
    assert "AssertionError" in found["output"]
    assert mtimes_and_bytes(mounted.root) == before
    verdicts = {each["id"]: each["verdict"] for each in mounted.json("log")}
    assert [verdicts[numbers[at]] for at in (0, 30, 31, 49)] == ["good", "good", "first bad", "bad"]


def test_the_answer_comes_first_in_plain_text_and_leaves_no_row(mounted, workspace):
    mounted.sh("echo fine >app")
    Agent(mounted).turn("tidy", "touch other")
    Agent(mounted).turn("speed it up", "echo bug >app")
    rows = mounted.json("log", "--steps")
    noise = r"seq 99; printf '10%%\r\033[31m1 failed\033[39m \033]8;;file:a\007a\033]8;;\007\r\n'"
    script = f"{PASSES} && exit; {noise}; exit 1"
    lines = mounted.ckptfs("bisect", rows[1]["id"], "latest", "--", "sh", "-c", script).stdout
    lines = lines.splitlines()
    assert lines[0].startswith(f"{rows[0]['id']} by claude broke it.")
    assert "  1 failed a" in lines and len(lines) <= 22
    assert mounted.json("log", "--steps") == rows
    assert "first bad" in mounted.ckptfs("log").stdout


def test_fine_finds_the_change(mounted, workspace):
    (good,) = history(mounted, workspace, "fine")
    mounted.sh("echo 1 >a; echo 2 >b")
    mounted.sh("echo bug >app", actor="codex")
    mounted.sh("echo 3 >c; rm a")
    bad = workspace.save().id
    found = workspace.bisect(good, bad, ["sh", "-c", PASSES], fine=True)
    assert (found.first_bad, found.actors, found.paths) == (bad, ["codex"], ["app"])
    assert found.ref == workspace.history("app")[0].ref == f"v{found.change}"
    printed = mounted.ckptfs("bisect", str(good), str(bad), "--fine", "--", "sh", "-c", PASSES)
    assert f"first bad change is {found.ref}" in printed.stdout


def test_exit_codes_follow_git(mounted, workspace):
    ids = history(mounted, workspace, "ok", "skip", "ok", "bug", "skip", "bug", "crash")
    script = f"grep -q skip app && exit 125; grep -q crash app && kill -9 $$; {PASSES}"
    test = ["sh", "-c", script]
    assert workspace.bisect(ids[0], ids[5], test).first_bad == ids[3]
    with pytest.raises(CkptfsError, match="code 137"):
        workspace.bisect(ids[0], ids[6], test)
    for good, bad, reason in [(3, 5, "given as good"), (0, 2, "given as bad"), (3, 0, "later")]:
        with pytest.raises(CkptfsError, match=reason):
            workspace.bisect(ids[good], ids[bad], test)
    with pytest.raises(CkptfsError, match="Cannot run no-such-program"):
        workspace.bisect(ids[0], ids[5], ["no-such-program"])

    ids = history(mounted, workspace, "ok", "skip", "bug")
    done = mounted.ckptfs("bisect", str(ids[0]), "latest", "--json", "--", *test, check=False)
    assert done.returncode == 1
    assert json.loads(done.stdout)["candidates"] == [str(ids[1]), str(ids[2])]


def test_each_run_starts_clean_and_skipped_folders_cannot_be_harmed(mounted, workspace):
    mounted.sh("mkdir -p node_modules/lib sub; echo tool >node_modules/lib/tool; echo same >kept")
    ids = history(mounted, workspace, "ok", "ok", "ok", "bug", "bug")
    before = mtimes_and_bytes(mounted.root)
    script = f"""cd ..; grep -q tool node_modules/lib/tool && grep -q same kept || exit 200
        test -e litter && exit 201; {PASSES}; verdict=$?
        echo harm >>node_modules/lib/tool; touch node_modules/new; echo harm >kept; rmdir sub
        mkdir -m 0 litter; exit $verdict"""
    with Workspace(mounted.root / "sub") as inside:
        assert inside.bisect(ids[0], ids[-1], ["sh", "-c", script]).first_bad == ids[3]
    assert mtimes_and_bytes(mounted.root) == before


def test_absolute_paths_lead_into_the_copy_or_bisect_warns(mounted, workspace):
    ids = history(mounted, workspace, "ok", "bug", "bug", "fixed")
    script = f"cat {shlex.quote(str(mounted.root))}/app; {PASSES}"
    found = workspace.bisect(ids[0], ids[2], ["sh", "-c", script])
    assert found.output.startswith("fixed" if found.warnings else "bug")


def test_without_private_mounts_skipped_folders_are_copied(
    mounted, workspace, monkeypatch, tmp_path
):
    launcher = (
        Path(trials._LAUNCHER).read_text().replace("_NEW_MOUNTS = 0x20000", "_NEW_MOUNTS = 1")
    )
    (tmp_path / "refused.py").write_text(launcher)
    monkeypatch.setattr(trials, "_LAUNCHER", str(tmp_path / "refused.py"))
    mounted.sh("mkdir node_modules; echo tool >node_modules/tool")
    ids = history(mounted, workspace, "ok", "ok", "bug")
    script = f"grep -q tool node_modules/tool || exit 200; echo harm >>node_modules/tool; {PASSES}"
    found = workspace.bisect(ids[0], ids[2], ["sh", "-c", script])
    assert found.first_bad == ids[2] and "were copied" in found.warnings[0]
    assert (mounted.root / "node_modules/tool").read_text() == "tool\n"


def test_a_newer_test_can_be_brought_along(mounted, workspace):
    ids = history(mounted, workspace, "ok", "bug", "bug")
    mounted.sh(f"mkdir tests; printf '#!/bin/sh\\n{PASSES}\\n' >tests/run; chmod +x tests/run")
    with pytest.raises(CkptfsError, match="--current"):
        workspace.bisect(ids[0], ids[2], ["tests/run"])
    found = workspace.bisect(ids[0], ids[2], ["tests/run"], current=["tests/run"])
    assert found.first_bad == ids[1]
