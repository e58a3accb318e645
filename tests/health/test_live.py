"""`verify --live`."""

import mmap
import os
import subprocess

import pytest

from ckptfs import Workspace
from ckptfs.store.inode_index import InodeIndex
from ckptfs.store.store import Store
from tests.support import clean_environment, snapshot, wait_for


def mislead(folder, path, data):
    """Change a file's bytes and tell the index that they are held, as a missed write would."""
    (folder.root / path).write_bytes(data)
    st = (folder.root / path).stat()
    with Store(folder.place.store, write=True) as store, store.transaction():
        inodes = InodeIndex(store.db)
        node, stamp = inodes.get(st.st_ino)
        os.utime(folder.root / path, ns=(stamp.mtime_ns, stamp.mtime_ns))
        inodes.set(
            st.st_ino, node, stamp._replace(ctime_ns=os.stat(folder.root / path).st_ctime_ns)
        )


@pytest.mark.parametrize("remounted", [True, False])
def test_other_bytes_behind_the_same_times_are_repaired(folder, remounted):
    folder.sh("mkdir d node_modules; echo old | tee a d/b node_modules/m; ln -s a l; mkfifo p")
    folder.mount().unmount()
    mislead(folder, "d/b", b"new\n")
    if remounted:
        folder.mount()
    report = folder.json("verify", "--live")
    assert report["ok"]
    assert report["live"] == {
        "files": 3, "repaired": ["d/b"], "unrepaired": [], "outside": [], "changing": [],
    }  # fmt: skip
    assert folder.mount().versions("d/b") == [b"old\n", b"new\n"]
    assert "Versions may be missing" in folder.json("status")["warnings"][0]
    assert "Compared 3 files with the newest state: no difference." in (
        folder.ckptfs("verify", "--live").stdout
    )
    assert folder.json("verify")["live"] is None


def test_a_map_underneath_that_leaves_the_times_alone_is_found_and_served(folder):
    folder.sh("echo old >a")
    with open(folder.root / "a", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[:3] = b"one"
        folder.mount(force=True).sh("cat a")
        mapped[:3] = b"two"
    live = Workspace(folder.root).verify(live=True).live
    assert live.repaired + live.outside == ["a"]  # Outside, if the page had been written back.
    assert (folder.root / "a").read_text() == "two\n"
    assert snapshot(folder.checkpoint(folder.save())) == snapshot(folder.root)


def test_an_outside_edit_is_no_fault(mounted):
    mounted.unmount()
    mounted.sh("echo new >a")
    live = Workspace(mounted.root).verify(live=True).live
    assert (live.outside, live.repaired, live.unrepaired) == (["a"], [], [])


def test_files_that_are_being_written_do_not_count(mounted):
    script = """mkdir x y; echo x >x/f; echo y >y/f
        while :; do
            echo $((n++ % 2)) | dd of=same conv=notrunc status=none; echo more >>log
            touch brief; mv x t; mv y x; mv t y; rm brief
        done"""
    command = ["bash", "-c", script]
    with subprocess.Popen(command, cwd=mounted.root, env=clean_environment()) as busy:
        try:
            wait_for((mounted.root / "log").exists)
            found = []
            while len(found) < 20 or not any(live.changing for live in found):
                found.append(Workspace(mounted.root).verify(live=True).live)
        finally:
            busy.kill()
    assert not any(live.repaired or live.unrepaired for live in found)
