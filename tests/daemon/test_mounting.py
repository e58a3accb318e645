import os
import stat
import subprocess
import sys

import pytest

from ckptfs.daemon import fusermount, mounting
from ckptfs.errors import BadInput, Refused
from ckptfs.store import location
from tests.support import Folder, snapshot
from tests.trials import soak


def test_refused_mount_points(mounted, home, tmp_path, monkeypatch):
    (mounted.root / "inner").mkdir()
    (tmp_path / "taken" / ".checkpoints").mkdir(parents=True)
    for path, reason in {
        "/": "home folder",
        home: "home folder",
        mounted.root / "inner": "inside the mounted workspace",
        tmp_path: "holds the mounted workspace",
        tmp_path / "taken": "needs that name",
        tmp_path / "absent": "does not exist",
        mounted.place.store: "inside the store",
    }.items():
        with pytest.raises((Refused, BadInput), match=reason):
            mounting.mount(str(path))
    assert len(location.known()) == 1
    monkeypatch.setenv("CKPTFS_HOME", str(tmp_path / "taken" / "store"))
    with pytest.raises(Refused, match="holds the store"):
        mounting.mount(str(tmp_path / "taken"))


def test_mounting_twice_harms_nothing(mounted):
    pids = mounted.status()["pids"]
    assert mounting.mount(str(mounted.root)).already
    assert mounted.status()["pids"] == pids


def test_unmount_refuses_open_files_and_leaves_a_plain_folder(mounted):
    mounted.sh("mkdir d; echo 1 >d/a")
    before, pids = snapshot(mounted.root, times=True), mounted.status()["pids"]
    with open(mounted.root / "d" / "a"), pytest.raises(Refused, match="d/a"):
        mounted.unmount()
    mounted.unmount()
    assert snapshot(mounted.root, times=True) == before
    assert not (mounted.root / ".checkpoints").exists()
    assert not os.path.exists(f"/proc/{pids['server']}")
    assert os.listdir(f"{mounted.place.store}/spool") == []


def test_a_forced_unmount_keeps_what_was_written_through_a_memory_map(mounted):
    mounted.sh("printf old >a")
    script = "import mmap; f = open('a', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[:] = b'new'"
    command = [sys.executable, "-c", f"{script}; input('written\\n')"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=mounted.root, env={}, **pipes) as writer:
        writer.stdout.readline()
        mounted.unmount(force=True)
        writer.kill()
    assert (mounted.root / "a").read_bytes() == b"new"
    with mounted.store() as store:
        assert store.tree(store.checkpoints.latest().point).read(b"a") == b"new"


def test_mounting_again_after_a_lazy_unmount_by_hand(mounted):
    inside = os.open(mounted.root, os.O_RDONLY)
    try:
        fusermount.detach(str(mounted.root))
        mounted.mount().sh("echo 1 >a; rm a")
    finally:
        os.close(inside)
    assert mounted.versions("a") == [b"1\n"]


def test_only_the_owner_can_reach_the_store(mounted):
    assert stat.S_IMODE(os.stat(mounted.place.store).st_mode) == 0o700


def test_awkward_paths_and_a_renamed_parent(tmp_path, monkeypatch):
    monkeypatch.setenv("CKPTFS_HOME", str(tmp_path / "a store, with \\ and space"))
    Folder(tmp_path / "old parent" / "my, work").mount().sh("echo 1 >a")
    (tmp_path / "old parent").rename(tmp_path / "new")
    moved = Folder(tmp_path / "new" / "my, work")
    moved.sh("echo 2 >a")
    moved.unmount()
    assert moved.mount().versions("a") == [b"1\n", b"2\n"]


def test_descriptors_stay_level_under_churn(folder):
    samples = soak.run(folder, files=300, minutes=0, checkpoints=200, pause=0)
    assert samples[-1][0] < samples[4][0] + 60  # By then their cache has filled.
