"""Going back in trees that span file systems, have holes, or are very deep."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ckptfs import Workspace
from ckptfs.experiments.scratch import remove_tree
from ckptfs.restore.applying import recover
from tests import disks
from tests.restore.test_applying import CLIENT, start_client
from tests.support import Folder, run_detached, snapshot, unmount_all_below

mount = pytest.fixture(disks.mounter)


@pytest.fixture
def spanning(mount, folder, tmp_path):
    """A workspace with a tmpfs and a bind mount inside, as of checkpoint `one`."""
    (tmp_path / "bound").mkdir()
    mount("-t", "tmpfs", "-o", "size=1m", "none", folder.root / "in/vol")
    mount("--bind", tmp_path / "bound", folder.root / "same")
    folder.sh("mkdir in/vol/d; echo one | tee a same/f in/vol/{f,d/g} z; ln in/vol/{f,twin}")
    folder.mount().save("one")
    return folder


@pytest.mark.parametrize(("unmounted", "last"), [(False, ":"), (True, ":"), (False, "mv in out")])
def test_restore_and_undo_cross_inner_mounts(spanning, unmounted, last):
    first = snapshot(spanning.root)
    spanning.sh(f"rm -r in/vol/{{d,twin}}; echo two | tee a same/f in/vol/{{f,new}} z; {last}")
    second = snapshot(spanning.root)
    if unmounted:
        spanning.unmount()
    Workspace(spanning.root).restore("one")
    assert snapshot(spanning.root) == first
    assert (spanning.root / "in/vol/f").samefile(spanning.root / "in/vol/twin")
    spanning.ckptfs("undo")
    assert snapshot(spanning.root) == second


@pytest.mark.parametrize(("steps", "last"), [(2, ":"), (6, ":"), (6, "mv in out")])
def test_a_killed_restore_is_rolled_back_on_each_file_system(spanning, steps, last):
    spanning.sh(f"rm -r in/vol/d; echo two | tee a same/f in/vol/{{f,new}} z; {last}")
    second = snapshot(spanning.root)
    with start_client(spanning, "one", die_after=steps) as client:
        assert client.wait() == -signal.SIGKILL
    assert "has been rolled back." in recover(spanning.place)[0]
    assert snapshot(spanning.root) == second


@pytest.mark.parametrize("mode_now", [555, 755])
def test_an_inner_mount_that_its_owner_may_not_write(spanning, mode_now):
    spanning.sh("chmod 555 in/vol")
    first, mark = snapshot(spanning.root), spanning.save()
    spanning.sh(f"echo two | tee in/vol/f in/vol/d/g; chmod {mode_now} in/vol")
    spanning.sh(f"setpriv --bounding-set -dac_override ckptfs restore {mark}")
    assert snapshot(spanning.root) == first


def test_a_full_inner_disk_stops_it_before_any_change(spanning):
    spanning.sh("echo two | tee a in/vol/f; cat /dev/zero >in/vol/fill || true")
    second = snapshot(spanning.root)
    refused = spanning.ckptfs("restore", "one", check=False)
    assert "No space left" in refused.stderr and "before it changed anything" in refused.stderr
    assert snapshot(spanning.root) == second


def test_a_plan_that_the_release_left_is_rolled_back(folder, released):
    folder.sh("mkdir d; echo one | tee a d/b z")
    for words in (["mount"], ["save", "one"], ["unmount"]):
        run_detached([released / "ckptfs", "-C", folder.root, *words], "/")
    folder.sh("echo two | tee a d/b z")
    second = snapshot(folder.root)
    killed = subprocess.run([released / "python", "-Pc", CLIENT, folder.root, "one", "2", "-1"])
    assert killed.returncode == -signal.SIGKILL and snapshot(folder.root) != second
    assert "has been rolled back." in recover(folder.place)[0]
    assert snapshot(folder.root) == second


def test_a_sparse_file_comes_back_sparse(mounted, tmp_path):
    with open(mounted.root / "image", "wb") as file:
        for offset in (5000, 3_000_001, 9_000_000):
            file.seek(offset)
            file.write(os.urandom(10_000))
        file.truncate(20_000_000)
    data, blocks = (mounted.root / "image").read_bytes(), (mounted.root / "image").stat().st_blocks

    def assert_sparse(root):
        assert (root / "image").read_bytes() == data
        assert (root / "image").stat().st_blocks <= 2 * blocks

    mounted.save("one")
    for command in (["undo"], ["restore", "one"]):
        mounted.sh("rm image", actor="claude")
        mounted.ckptfs(*command)
        assert_sparse(mounted.root)
    mounted.ckptfs("fork", "one", tmp_path / "fork")
    assert_sparse(tmp_path / "fork")


@pytest.mark.timeout(600)
def test_a_tree_deeper_than_python_may_recurse(mounted, tmp_path):
    """CKPTFS_TEST_DEPTH=1100 passes Python's usual limit, and takes over a minute."""
    depth = int(os.environ.get("CKPTFS_TEST_DEPTH", 200))
    deep = "d/" * depth

    def call(method):
        code = (
            "import sys; from ckptfs import Workspace; workspace = Workspace();"
            f" sys.setrecursionlimit({depth - 50}); workspace.{method}"
        )
        run_detached([sys.executable, "-Pc", code], mounted.root, timeout=300)

    try:
        mounted.sh(f"mkdir -p {deep}; echo one >{deep}f")
        mounted.save("one")
        mounted.sh("rm -r d", actor="claude")
        call("undo()")
        assert (mounted.root / deep / "f").read_text() == "one\n"
        call("restore(1)")
        assert os.listdir(mounted.root) == []
        call("fork('one', '../fork')")
        assert (tmp_path / "fork" / deep / "f").read_text() == "one\n"
    finally:
        unmount_all_below(tmp_path)
        for name in ("work", "fork"):  # pytest's own clean-up recurses.
            remove_tree(str(tmp_path / name))


def test_cleaning_up_a_tree_1100_folders_deep(folder):
    folder.sh(f"mkdir -p {'d/' * 1100}")
    remove_tree(str(folder.root))
    assert not folder.root.exists()


@pytest.mark.parametrize("unmounted", [False, True])
def test_restore_stages_inside_each_btrfs_subvolume(mount, tmp_path, unmounted):
    if "btrfs" not in Path("/proc/filesystems").read_text() or not shutil.which("mkfs.btrfs"):
        pytest.skip("there is no btrfs here")
    subprocess.run("truncate -s 128M image; mkfs.btrfs -q image", shell=True, cwd=tmp_path)
    mount("-o", "loop", tmp_path / "image", tmp_path / "disk")
    folder = Folder(tmp_path / "disk/work")
    folder.sh("mkdir a; btrfs -q subvolume create a/s; mkdir a/s/{d,e}")
    folder.sh("echo one | tee a/f a/s/d/f a/s/e/gone")
    first = snapshot(folder.mount().root)
    folder.sh("rm a/s/e/gone; echo two | tee a/f a/s/d/f")
    if unmounted:
        folder.unmount()
    Workspace(folder.root).restore(1)
    assert snapshot(folder.root) == first


def test_an_inner_mount_is_found_under_a_name_that_the_kernel_escapes(mount, tmp_path):
    folder = Folder(tmp_path / "a b\tc\\d")
    mount("-t", "tmpfs", "none", folder.root / "vol")
    folder.sh("echo one >vol/f")
    folder.mount().sh("echo two >vol/f")
    Workspace(folder.root).restore(1)
    assert (folder.root / "vol/f").read_text() == "one\n"
