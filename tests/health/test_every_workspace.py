import os
import shutil

import pytest

from ckptfs import Workspace
from ckptfs.daemon import persistence
from ckptfs.store import location
from tests.support import Folder, snapshot


@pytest.fixture(autouse=True)
def no_agents_variables(monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "OPENCODE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)


def states(folder, command, code=0):
    done = folder.ckptfs(command, "--all", cwd="/", check=False)
    assert done.returncode == code, done.stderr
    return [" ".join(line.split("  ", 1)[1].split()[:2]) for line in done.stdout.splitlines()]


def test_all_mounts_what_should_be_mounted_and_goes_on_past_a_failure(make_folder):
    a, b, c = (make_folder(name).configure() for name in "abc")
    b.ckptfs("unmount")
    assert states(a, "status", 1) == ["NOT protected", "unmounted on", "NOT protected"]
    (a.root / ".checkpoints").mkdir()
    assert states(a, "mount", 1) == ["NOT protected", "unmounted on", "protected mounted"]
    shutil.rmtree(a.root)
    assert states(a, "status") == ["gone its", "unmounted on", "protected"]
    assert states(a, "unmount") == ["unmounted until"]
    assert states(a, "status")[2] == "unmounted on" and not c.place.mounted
    assert states(a, "mount")[1:] == ["unmounted on", "protected mounted"]


def test_uninstall_leaves_the_files_and_unless_asked_the_history(folder, make_folder, home):
    folder.repo().sh(f"git worktree add -q {folder.root.parent}/gone")
    exclude, gone = folder.root / ".git/info/exclude", Folder(folder.root.parent / "gone")
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text('{\n  "model": "x"\n}\n')
    plain = make_folder("never-mounted")
    before = exclude.read_bytes(), snapshot(home / ".claude"), sorted(os.listdir(folder.root))
    folder.mount()
    persistence.install_unit(folder.place, allow_other=False)
    for each, agent in ((folder, "claude"), (gone, "codex"), (plain, "gemini")):
        Workspace(each.root).setup(agent)
    Workspace(folder.root).setup("claude", for_user=True)
    folder.sh(f"git worktree remove {gone.root}")

    planned = folder.json("uninstall", "-n")
    for words, actor in ((["--history"], None), ([], "claude")):
        assert folder.ckptfs("uninstall", *words, actor=actor, check=False).returncode == 1
    assert folder.place.mounted and (home / ".claude.json").exists()
    done = folder.json("uninstall", cwd="/")
    assert (done["settings"], done["units"]) == (planned["settings"], planned["units"])
    after = exclude.read_bytes(), snapshot(home / ".claude"), sorted(os.listdir(folder.root))
    assert after == before and snapshot(plain.root) == {} and not folder.place.mounted
    assert not [*home.rglob("*.service"), *home.glob(".claude.json")]
    assert folder.json("log") and not persistence.is_wanted(folder.place)
    folder.ckptfs("uninstall", "--history", "-y")
    assert location.known() == [] and (folder.root / "a").read_text() == "v1\n"
