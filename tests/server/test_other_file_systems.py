"""A plain directory, whatever lies underneath and however few files may be open."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests import disks
from tests.support import BIN, Folder, run_detached, snapshot

mount = pytest.fixture(disks.mounter)

CHANGES = """
    cat both* >/dev/null; echo new >both2
    echo more >>append1; printf N | dd of=patch1 conv=notrunc status=none; chmod 600 mode2
    mv move1 moved; echo more >>moved; ln link1 link3; echo more >>link3
    exec 3<>held1 4<held1; printf N >&3; cat held2; printf E >&3; cat <&4
    rm gone1; echo more >>gone2; grep -r . . | sort
"""


@pytest.mark.parametrize("layers", ["one disk", "two disks"])
def test_a_change_reaches_the_hard_link_that_was_named_on_overlayfs(mount, tmp_path, layers):
    if layers == "two disks":
        mount("-t", "tmpfs", "none", tmp_path / "lower")
    Folder(tmp_path / "lower/work").sh(
        "for n in both append patch mode move link held gone; do echo old >${n}1; "
        "ln ${n}1 ${n}2; done"
    )
    for name in ("plain", "kept"):
        upper, work = (Folder(tmp_path / f"{name}-{part}").root for part in ("upper", "work"))
        options = f"lowerdir={tmp_path}/lower,upperdir={upper},workdir={work},index=off"
        mount("-t", "overlay", "-o", options, "none", tmp_path / name)
    plain, kept = Folder(tmp_path / "plain/work"), Folder(tmp_path / "kept/work").mount()
    before = snapshot(plain.root)
    assert kept.sh(CHANGES).stdout == plain.sh(CHANGES).stdout
    assert snapshot(kept.checkpoint(kept.save())) == snapshot(plain.root)
    assert snapshot(kept.checkpoint(1)) == before
    kept.unmount()
    assert snapshot(kept.root) == snapshot(plain.root)


def test_a_bind_mounted_file_outlives_the_server(mount, folder, tmp_path):
    (tmp_path / "outer").write_text("one\n")
    folder.sh("touch bound")
    mount("--bind", tmp_path / "outer", folder.root / "bound")
    with open(folder.mount().root / "bound", "r+b", buffering=0) as file:
        folder.kill("server")
        file.write(b"two\n")
    assert (tmp_path / "outer").read_text() == "two\n"
    assert folder.versions("bound") == [b"one\n", b"two\n"]


@pytest.mark.parametrize(("real", "bound"), [("a", "b"), ("a", "a/sub/again"), (".", "b")])
@pytest.mark.parametrize("bound_when", ["from the start", "later"])
def test_a_folder_that_is_shown_twice_is_kept_once(mount, folder, real, bound, bound_when):
    folder.sh(f"mkdir -p a/sub {bound}; echo 1 >a/f; echo 1 >a/sub/g")
    if bound_when == "later":
        folder.mount().unmount()
    mount("--bind", folder.root / real, folder.root / bound)
    mark = folder.mount().save()
    folder.sh("echo 2 >a/f; echo new >a/sub/new")
    for _ in range(2):
        folder.ckptfs("save", "--rescan")
    status = json.loads(folder.ckptfs("status", "--json").stdout)
    (unkept,) = status["not_kept"]
    assert unkept["path"] in (real, bound) and unkept["reason"] == "skipped"
    folder.ckptfs("restore", mark)
    assert folder.sh("cat a/f a/sub/g; test ! -e a/sub/new").stdout == "1\n1\n"


def test_btrfs_subvolumes_repeat_inode_numbers(mount, tmp_path):
    if "btrfs" not in Path("/proc/filesystems").read_text():
        pytest.skip("this kernel has no btrfs")
    subprocess.run("truncate -s 128M image; mkfs.btrfs -q image", shell=True, cwd=tmp_path)
    mount("-o", "loop", tmp_path / "image", tmp_path / "disk")
    folder = Folder(tmp_path / "disk/work")
    # More of them than the low byte of a device's number tells apart.
    folder.sh("for i in $(seq 260); do btrfs -q subvolume create s$i; echo $i >s$i/f; done")
    before = snapshot(folder.root)
    assert snapshot(folder.mount().root) == before == snapshot(folder.checkpoint(1))
    folder.kill("server")
    folder.sh("echo new | tee s1/f s257/g; mv s2/f s3/moved")
    assert snapshot(folder.checkpoint(folder.save())) == snapshot(folder.root)
    folder.ckptfs("restore", 1)
    assert snapshot(folder.root) == before


def mount_with_limit(folder, limit):
    script = f'ulimit -n {limit}; {BIN}/ckptfs mount "$0"'
    return run_detached(["bash", "-c", script, folder.root], "/", check=False)


def test_the_lowest_limit_on_open_files_is_enough(folder):
    folder.sh("mkdir $(seq 300); for i in *; do echo $i >$i/f; done")
    assert "a mount needs 256" in mount_with_limit(folder, 255).stderr
    assert mount_with_limit(folder, 256).returncode == 0
    held = [os.open(folder.root / f"held{n}", os.O_RDWR | os.O_CREAT) for n in range(300)]
    try:
        for number in range(300):
            os.unlink(folder.root / f"held{number}")
        folder.sh("for i in *; do (echo new >$i/f; sleep 0.3) & done; wait")
        folder.kill("server")
        folder.sh("rm -r 1??")
        assert os.write(held[0], b"still mine") == 10
    finally:
        for descriptor in held:
            os.close(descriptor)
    assert snapshot(folder.checkpoint(folder.save())) == snapshot(folder.root)
    assert folder.versions("150/f") == [b"150\n", b"new\n"]
    assert folder.json("status")["protected"]


def test_deleting_over_a_file_system_that_hides_open_files(mount, tmp_path):
    Folder(tmp_path / "real/work").sh("mkdir left; touch left/.fuse_hidden0000000a00000001")
    mount("-t", "fuse.bindfs", tmp_path / "real", tmp_path / "net")
    folder = Folder(tmp_path / "net/work")
    folder.sh("echo old >held")
    with open(folder.mount().root / "held", "r+b", buffering=0) as held:
        folder.sh("for n in 1 2 3; do mkdir -p d/e; echo $n | tee d/f >d/e/f; rm -r d; done")
        folder.sh("mkdir new old; echo 1 >old/f; rm old/f held; mv -T new old")
        folder.sh("mkdir d; echo x >d/f; ln d/f old/link; rm -r d")
        assert sorted(os.listdir(folder.root)) == ["left", "old"]
        assert snapshot(folder.checkpoint(folder.save(rescan=True))) == snapshot(folder.root)
        assert held.read() == b"old\n" and held.write(b"new") == 3
    assert folder.versions("d/e/f") == [b"1\n", b"2\n", b"3\n"]
