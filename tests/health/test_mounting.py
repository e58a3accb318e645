import json
import os
import re
import subprocess
import sys

from ckptfs import Workspace
from ckptfs.cli import main
from ckptfs.protocol import client
from tests.support import snapshot, wait_for


def status(folder):
    done = folder.ckptfs("-C", folder.root, "status", "--json", check=False, cwd="/")
    return done.returncode, json.loads(done.stdout)


def test_mount_names_the_shell_that_stays_underneath(folder):
    done = folder.sh(
        "ckptfs mount; ckptfs mount; ckptfs status; cd .; ls .checkpoints/1/; ckptfs unmount; :"
    )
    assert "already mounted" in done.stdout
    assert "still in the folder underneath" in done.stderr and "cd ." in done.stderr
    assert re.search(r"Standing underneath the mount: .*bash", done.stdout)
    assert "mount that has ended" in done.stderr
    assert "is not mounted" in folder.ckptfs("unmount").stdout


def test_run_mounts_and_passes_on_the_exit_code(folder):
    done = folder.sh("ckptfs run --as bot -- sh -c 'echo hi; echo x >f; exit 7'", check=False)
    assert (done.returncode, done.stdout) == (7, "hi\n")
    [version] = folder.json("history", "f")
    assert (version["actor"], bool(version["session"])) == ("bot", True)
    assert folder.ckptfs("run", "--", "no-such-program", check=False).returncode == 127
    assert folder.ckptfs("run", "--", "sh", "-c", "kill $$", check=False).returncode == 143


def test_run_passes_a_signal_on(mounted):
    script = "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done"
    command = [sys.executable, "-m", "ckptfs", "-C", mounted.root, "run", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as running:
        running.stdout.readline()
        running.terminate()
        assert running.wait() == 9


def test_status_exits_1_unless_protected(mounted):
    mounted.ckptfs("config", "mode", "chat")
    mounted.save()
    mounted.sh("echo 1 >a")
    code, found = status(mounted)
    assert (code, found["protected"], found["pending"]) == (0, True, ["a"])
    assert Workspace(mounted.root).pending() == ["a"]
    assert found["counters"] and found["timings"] and found["store_bytes"] > 0
    assert mounted.ckptfs("doctor").returncode == 0
    mounted.unmount()
    code, found = status(mounted)
    assert (code, found["protected"], found["pids"]["server"]) == (1, False, None)
    assert "ckptfs.log" in mounted.ckptfs("doctor", check=False).stdout


def test_status_names_what_is_not_kept(mounted):
    mounted.ckptfs("config", "max_file_size", "1", "kB")
    mounted.save()
    mounted.sh("mkdir node_modules; seq 1000 >big")
    mounted.save()
    found = status(mounted)[1]
    reasons = {unkept["path"]: unkept["reason"] for unkept in found["not_kept"]}
    assert reasons == {"big": "too large", "node_modules": "skipped"}
    assert any("big" in warning and "max_file_size" in warning for warning in found["warnings"])


def test_a_worktree_is_named_until_mounted_and_comes_back_once_emptied_or_removed(
    mounted, make_folder
):
    sibling = make_folder("sibling")
    mounted.repo()
    mounted.sh(f"git worktree add -q {sibling.root}")
    assert any(str(sibling.root) in warning for warning in status(mounted)[1]["warnings"])
    sibling.mount()
    sibling.save()
    assert status(mounted)[1]["warnings"] == []
    sibling.sh("echo unsaved >b")
    sibling.sh("echo undone >>a")
    sibling.ckptfs("undo")
    sibling.sh("find . -mindepth 1 -delete")
    [warning] = status(sibling)[1]["warnings"]
    restored = sibling.ckptfs("restore", warning.split("`ckptfs restore ")[1].split("`")[0])
    assert "Left alone" not in restored.stdout
    assert sorted(os.listdir(sibling.root)) == [".git", "a", "b"]

    sibling.sh("mkdir -p d/e; echo last >d/e/f")
    before = snapshot(sibling.root)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=sibling.root):
        mounted.sh(f"git worktree remove --force {sibling.root}")
        assert not (sibling.root.exists() or sibling.place.mounted)
        [problem] = mounted.json("status", "-C", sibling.root, check=False)["problems"]
        assert "this git worktree was removed" in problem
        assert [each["state"] for each in mounted.json("status", "--all")] == ["gone", "protected"]
        mounted.sh(problem.split("`")[-2])
    assert snapshot(sibling.root) == before


def test_a_folder_of_projects_stays_mounted_when_git_removes_its_last_one(mounted, make_folder):
    main = make_folder("main").repo()
    main.sh(f"git worktree add -q {mounted.root}/only; git worktree remove {mounted.root}/only")
    assert os.listdir(mounted.root) == [] and status(mounted)[1]["protected"]


def test_the_next_command_clears_a_dead_mount(mounted, capsys):
    (mounted.root / "a").write_text("kept")
    mounted.kill("keeper", "server", "recorder")
    wait_for(lambda: not client.is_running(mounted.place.store))
    [problem] = Workspace(mounted.root).status().problems
    assert problem.startswith("The mount died")
    assert main(["-C", str(mounted.root), "log"]) == 0
    assert "had died" in capsys.readouterr().err
    assert not mounted.place.mounted
    assert status(mounted)[1]["problems"] == [problem]
    assert (mounted.root / "a").read_text() == "kept"


def test_persist_installs_a_unit_and_unmount_removes_it(make_folder, tmp_path, monkeypatch):
    folder, calls = make_folder('100% "$mine"'), tmp_path / "calls"
    (tmp_path / "systemctl").write_text(f'#!/bin/sh\necho "$@" >>{calls}\n')
    (tmp_path / "systemctl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    workspace = Workspace(folder.root)
    unit = workspace.mount(persist=True).unit
    directory, name = os.path.split(unit)
    with open(f"{directory}/default.target.wants/{name}") as file:
        assert rf'-m ckptfs mount "{folder.root.parent}/100%% \x22$$mine\x22"' in file.read()
    assert f"--user start {name}" in calls.read_text()
    assert workspace.unmount().unit == unit
    assert workspace.unmount(no_persist=True).unit is None
    assert os.listdir(f"{directory}/default.target.wants") == []


def test_git_still_works_under_run_in_a_subfolder_of_a_repository(folder):
    folder.repo()
    done = folder.sh("mkdir sub; cd sub; ckptfs run -- git rev-parse --show-toplevel")
    assert done.stdout == f"{folder.root}\n"
    assert "export GIT_DISCOVERY_ACROSS_FILESYSTEM=1" in done.stderr
