"""What a real mount keeps."""

import mmap
import os
import random
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ckptfs.store import versions
from tests.support import clean_environment, snapshot, wait_for


def not_kept(folder):
    folder.sync()
    with folder.store() as store:
        return {os.fsdecode(path): entry.not_kept for path, entry in store.tree().not_kept()}


def test_a_file_that_lived_a_moment(mounted):
    mounted.sh("echo keep >a; rm a")
    assert mounted.versions("a") == [b"keep\n"]


def test_every_overwrite(mounted):
    mounted.sh("for i in $(seq 100); do echo $i >a; done")
    assert mounted.versions("a") == [b"%d\n" % i for i in range(1, 101)]


def test_edits_before_git_reset(folder):
    folder.repo().mount().sh("echo one >a; echo two >a; git reset -q --hard")
    assert folder.versions("a") == [b"v1\n", b"one\n", b"two\n", b"v1\n"]


@pytest.mark.parametrize("git", ["stash pop -q", "checkout -q stash -- a"])
def test_what_git_wrote_is_a_version_apart_from_the_edit_after_it(folder, git):
    folder.repo().sh("echo two >a; git stash -q")
    folder.mount().sh(f"git {git} && echo three >>a")
    assert folder.versions("a") == [b"v1\n", b"two\n", b"two\nthree\n"]


def test_git_clean_during_the_first_copy(folder):
    folder.repo().sh(
        "printf '.env\\ndocs/\\n' >.git/info/exclude; echo secret >.env; mkdir docs;"
        "echo guide >docs/guide; mkdir many; cd many; seq 3000 | xargs touch"
    )
    folder.mount(wait=False).sh("git clean -qfdx")
    assert folder.versions(".env") == [b"secret\n"]
    assert folder.versions("docs/guide") == [b"guide\n"]


def test_the_first_copy_is_the_tree_as_mounted_however_late_it_is_taken(folder):
    folder.sh(
        "mkdir -p a/b/c gone; for f in a/1 a/b/2 a/b/c/3 gone/4 5 6; do echo $f >$f; done;"
        "head -c 5000000 /dev/urandom >big; cp big big2; ln 5 a/hard; ln -s 5 link;"
        "for d in a a/b/c .; do (mkdir $d/many; cd $d/many; seq 500 | split -l1); done"
    )
    before = snapshot(folder.root, times=True)
    with folder.mount(wait=False).paused("recorder"):
        folder.sh(
            "mv a/b moved; rm -r gone; mkdir gone; echo new >gone/4; echo x >>a/1; : >big;"
            "rm big2 link; mv 6 5; chmod 600 moved/2; mv a z; echo y >moved/c/3;"
            "echo 9 >many/xaa; mv many/xac many/xab; echo 9 | dd of=many/xad conv=notrunc"
        )
    folder.sync()
    assert snapshot(folder.checkpoint(1), times=True) == before


def test_nothing_is_lost_while_the_recorder_stands_still(folder):
    big = random.Random(1).randbytes(6_000_000)
    (folder.root / "big").write_bytes(big)
    folder.mount()
    with folder.paused("recorder"):
        folder.sh("mkdir d; echo 1 >d/f; mv d e; echo 2 >e/f; mv e/f e/g; echo 3 >>e/g; rm -r e")
        folder.sh("printf one | dd of=big bs=1 seek=10 conv=notrunc status=none")
        folder.sh("printf two | dd of=big bs=1 seek=11 conv=notrunc status=none")
        folder.sh("truncate -s 3000000 big")
        folder.sh("exec 3<>big; rm big; printf after >&3")
    one = big[:10] + b"one" + big[13:]
    two = big[:10] + b"otwo" + big[14:]
    assert folder.versions("big") == [big, one, two, two[:3_000_000]]
    assert folder.versions("e/g") == [b"1\n", b"1\n", b"2\n", b"2\n", b"2\n3\n"]


def test_a_write_through_a_shared_map(mounted):
    (mounted.root / "m").write_bytes(bytes(4096))
    with open(mounted.root / "m", "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
        pages[:5] = b"hello"
        assert (mounted.checkpoint(mounted.save()) / "m").read_bytes()[:5] == b"hello"


@pytest.mark.parametrize("pause", [0, 0.5], ids=["in its open version", "after it"])
def test_a_mapped_write_is_not_put_down_to_a_command_that_has_ended(mounted, pause):
    fill = "f = open('m', 'w+b'); f.truncate(8); mmap.mmap(f.fileno(), 0)[:] = b'A' * 8"
    mounted.sh(f'python -c "import mmap; {fill}"', actor="claude")
    time.sleep(pause)
    with open(mounted.root / "m", "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
        pages[:4] = b"mine"
    assert [each["actor"] for each in mounted.json("history", "m")] == ["unknown", "claude"]
    assert mounted.versions("m") == [b"AAAAAAAA", b"mineAAAA"]


def test_both_names_of_a_hard_link(mounted):
    mounted.sh("echo 1 >a; ln a b; echo 2 >>b")
    saved = mounted.checkpoint(mounted.save())
    for tree in (mounted.root, saved):
        assert (tree / "a").stat().st_ino == (tree / "b").stat().st_ino
        assert (tree / "a").stat().st_nlink == 2
        assert (tree / "a").read_text() == "1\n2\n"
    assert (saved / "a").stat().st_ino != (mounted.root / "a").stat().st_ino


def test_a_file_that_was_linked_into_place(mounted):
    """As git writes its objects. Removing one name moves the ctime of the other."""
    mounted.sh("echo 1 >t; ln t a; rm t")
    mounted.sync()
    mounted.sh("rm a")
    assert mounted.versions("a") == [b"1\n"]
    assert mounted.json("history", "a")[1]["actor"] == "user"


def test_a_directory_rename_is_one_change(folder):
    folder.sh("mkdir -p d/e; touch d/1 d/2 d/e/3")
    before = folder.mount().sync()
    folder.sh("mv d moved")
    assert folder.sync() == before + 1


def test_a_live_database_is_whole_in_each_checkpoint(mounted, tmp_path):
    script = """
import sqlite3
db = sqlite3.connect("live.db", isolation_level=None)
db.execute("pragma journal_mode = wal"); db.execute("pragma wal_autocheckpoint = 20")
db.execute("create table t (k integer primary key, v)"); print(flush=True)
while True: db.execute("replace into t values (abs(random()) % 500, randomblob(3000))")
"""
    command = [sys.executable, "-c", script]
    options = {"cwd": mounted.root, "env": clean_environment(), "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **options) as writer:
        try:
            writer.stdout.readline()
            saved = [mounted.save() for _ in range(12)]
        finally:
            writer.kill()
    for number in saved:
        mounted.sh(f"cp -a .checkpoints/{number} {tmp_path}/copy{number}")
        db = sqlite3.connect(tmp_path / f"copy{number}" / "live.db")
        assert db.execute("pragma integrity_check").fetchall() == [("ok",)]
        db.close()


def test_recording_moves_no_times(mounted):
    mounted.sh("echo 1 >a")
    before = (mounted.root / "a").stat()
    mounted.save()
    mounted.unmount()
    after = (mounted.root / "a").stat()
    assert (after.st_mtime_ns, after.st_ctime_ns) == (before.st_mtime_ns, before.st_ctime_ns)


def test_large_files_that_the_store_does_not_hold_yet(mounted):
    data = [random.Random(seed).randbytes(20_000_000) for seed in range(3)]
    with mounted.paused("recorder"):
        for version in data[:2]:
            (mounted.root / "big").write_bytes(version)
        (mounted.root / "next").write_bytes(data[2])
        mounted.sh("mv next big; : >big")
    assert [version for version in mounted.versions("big") if version] == data
    assert (mounted.checkpoint(mounted.save()) / "big").read_bytes() == b""
    assert sorted(path.suffix for path in Path(mounted.place.store, "spool").iterdir()) == [
        ".mount",
        ".spool",
    ]


def test_small_edits_to_a_large_file_cost_little(folder):
    (folder.root / "big").write_bytes(random.Random(2).randbytes(40_000_000))
    with folder.mount().store() as store:
        before = store.size()
        folder.sh("head -c 4096 /dev/urandom | dd of=big bs=4096 seek=900 conv=notrunc status=none")
        folder.sh("echo line >>big")
        number = folder.save()
        assert store.size() - before < 1_000_000
    folder.sh(f"cmp big .checkpoints/{number}/big")


def test_skipped_places_are_named_and_not_kept(mounted):
    mounted.sh(
        "mkdir -p node_modules/x env; echo 1 >node_modules/x/i.js; touch env/pyvenv.cfg env/lib;"
        "mkfifo pipe; echo 1 >kept"
    )
    assert not_kept(mounted) == {
        "node_modules": "skipped",
        "env": "skipped",
        "pipe": "special file",
    }
    head = mounted.sync()
    mounted.sh("for i in $(seq 50); do echo $i >node_modules/x/$i; done")
    assert mounted.sync() == head
    assert os.listdir(mounted.checkpoint(mounted.save())) == ["kept"]


def test_moving_in_and_out_of_a_skipped_place(mounted):
    mounted.sh("mkdir -p node_modules/in; echo arrived >node_modules/in/f")
    mounted.sync()
    with mounted.paused("recorder"):
        mounted.sh(
            "mkdir out; echo left >out/f; mv out node_modules/; echo later >node_modules/out/f;"
            "rm -r node_modules/out; mv node_modules/in .; echo changed >in/f"
        )
    assert mounted.versions("out/f") == [b"left\n"]
    assert mounted.versions("in/f") == [b"arrived\n", b"changed\n"]


def test_a_new_ignore_rule_first_captures_and_can_be_lifted(mounted):
    mounted.sh("mkdir data; echo precious >data/f; echo data/ >.ckptignore")
    assert not_kept(mounted) == {"data": "skipped"}
    mounted.sh("echo unseen >data/f; echo seen >data/f; rm .ckptignore")
    with mounted.store() as store:  # For a moment the recorder has the removal, and not its effect.
        wait_for(lambda: store.tree().get(b".ckptignore") is None)
    assert mounted.versions("data/f") == [b"precious\n", b"seen\n"]


def test_a_name_that_was_skipped_is_kept_when_it_is_reused(mounted):
    mounted.sh("mkdir env; touch env/pyvenv.cfg")
    mounted.sync()
    mounted.sh("rm -r env; mkdir env; echo mine >env/f; rm env/f")
    assert mounted.versions("env/f") == [b"mine\n"]


def test_a_file_above_the_limit_is_named(folder):
    folder.configure(max_file_size="1MB").mount().sh("head -c 2000000 /dev/zero >big")
    assert not_kept(folder) == {"big": "too large"}


def test_saves_hold_only_states_that_existed(mounted):
    """Each writer keeps an invariant that holds between any two of its system calls."""
    script = """
import itertools, os, sys
kind = sys.argv[1]
first, second = (os.open(kind + n, os.O_RDWR | os.O_CREAT) for n in "12")
for n in itertools.count():
    text = b"%08d" % n
    if kind == "pair":
        os.pwrite(first, text * 512, 0); os.pwrite(second, text * 512, 0)
    elif kind == "sweep":
        for page in range(8): os.pwrite(first, text * 512, page * 4096)
    else:
        with open("swap.tmp", "wb") as file: file.write(text * 5000)
        os.rename("swap.tmp", "swap")
    if n == 0: print(flush=True)
"""
    options = {"cwd": mounted.root, "env": clean_environment(), "stdout": subprocess.PIPE}
    writers = [
        subprocess.Popen([sys.executable, "-c", script, kind], **options)
        for kind in ("pair", "sweep", "swap")
    ]
    try:
        for writer in writers:
            writer.stdout.readline()
        saved = [mounted.checkpoint(mounted.save()) for _ in range(20)]
    finally:
        for writer in writers:
            writer.kill()
            writer.communicate()

    def pages(path):
        data = path.read_bytes()
        assert all(
            data[at : at + 4096] == data[at : at + 8] * 512 for at in range(0, len(data), 4096)
        )
        return [int(data[at : at + 8]) for at in range(0, len(data), 4096)]

    for tree in saved:
        assert pages(tree / "pair1")[0] - pages(tree / "pair2")[0] in (0, 1)
        swept = pages(tree / "sweep1")
        assert swept == sorted(swept, reverse=True) and swept[0] - swept[-1] <= 1
        swapped = (tree / "swap").read_bytes()
        assert swapped == swapped[:8] * 5000
    assert pages(saved[-1] / "pair1") > pages(saved[0] / "pair1")


def test_changes_go_quiet_and_become_a_checkpoint(folder):
    folder.configure(quiet_time=0.2, idle_time=0.3).mount().sh("echo 1 >a")
    assert wait_for((folder.checkpoint(2) / "a").exists)


@pytest.mark.parametrize("script", ["echo 2 >a", "echo 2 >b; mv b a", "cat >a <<<2"])
def test_a_truncate_alone_is_no_version(mounted, script):
    mounted.sh("echo 1 >a")
    mounted.sh(script, actor="other")
    assert mounted.versions("a") == [b"1\n", b"2\n"]
    with mounted.store() as store:
        change = store.journal.change(versions.versions(store, b"a")[0].change)
        assert store.journal.run(change.run).actor == "other"
