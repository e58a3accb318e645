"""On real mounts: one real instant; in doubt, keep; unknown is unknown; a bad thing stops alone."""

import contextlib
import mmap
import os
import random
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from ckptfs.config import Config
from ckptfs.protocol import client, counters
from ckptfs.recorder import intake
from ckptfs.recorder.recorder import Recorder
from ckptfs.store.store import Store
from tests.support import clean_environment, run_detached, snapshot, wait_for

DATABASE_SERVER = """
import sqlite3, time
db = sqlite3.connect("app.db", isolation_level=None)
db.executescript("pragma journal_mode = %s; pragma synchronous = off; create table t (k unique)")
add = "with n (i) as (select 1 union all select i + 1 from n where i < ?)"
add += " insert into t select randomblob(32) from n"
db.execute(add, [30000]); print(flush=True)
while True: db.execute(add, [20]); time.sleep(0.01)
"""


@contextlib.contextmanager
def running(folder, script):
    options = {"cwd": folder.root, "env": clean_environment(CKPTFS_ACTOR="server")}
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as writer:
        try:
            writer.stdout.readline()
            yield
        finally:
            writer.kill()


def warnings_of(folder):
    return " ".join(folder.json("status", check=False)["warnings"])


def crash(folder):
    place = folder.place
    folder.kill("keeper", "server", "recorder")
    wait_for(lambda: not client.is_running(place.store))


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_checkpoint_placed_before_a_command_holds_a_sound_database(folder, tmp_path, journal):
    folder.sh("for d in 1 2 3 4; do mkdir d$d; touch d$d/{a,b,c,d,e,f}; done")
    with running(folder.mount(), DATABASE_SERVER % journal):
        for number in range(1, 5):
            folder.sh(f"sleep 0.2; rm -r d{number}", actor="claude")
        folder.save()
    with folder.store() as store:
        risky = [it for it in store.checkpoints.newest_first() if it.trigger == "risky"]
    assert len(risky) == 4
    for checkpoint in risky:
        copy = shutil.copytree(folder.checkpoint(checkpoint.id), tmp_path / str(checkpoint.id))
        with contextlib.closing(sqlite3.connect(copy / "app.db")) as db:
            assert db.execute("pragma integrity_check").fetchall() == [("ok",)]
            assert db.execute("select count(*) from t").fetchone()[0] >= 30000


def test_the_checkpoint_before_a_removal_is_not_set_back_by_a_file_just_made(folder):
    folder.sh("mkdir d; touch d/{a,b,c,d,e,f}")
    script = """
import itertools, os, time
data = open("data", "wb", buffering=0)
for n in itertools.count():
    data.write(b"x"); open(f"journal{n}", "w").close(); print(flush=True); time.sleep(0.05)
"""
    with running(folder.mount(), script):
        folder.sh("rm -r d", actor="claude")
        folder.save()
    (risky,) = (entry for entry in folder.json("log") if entry["trigger"] == "risky")
    assert {"d", "data", "journal0"} <= set(os.listdir(folder.checkpoint(risky["id"])))


def test_the_checkpoint_before_a_reset_has_the_edit_of_the_same_command_line(folder):
    folder.repo().mount()
    run_detached(["sh", "-c", "echo precious >a; git reset -q --hard; true"], folder.root)
    folder.save()
    (risky,) = (entry for entry in folder.json("log") if entry["trigger"] == "risky")
    assert (folder.checkpoint(risky["id"]) / "a").read_text() == "precious\n"


@pytest.mark.parametrize("script", ["rm a", "echo new >b; mv b a"])
def test_mapped_pages_are_kept_before_their_file_goes(folder, script):
    (folder.root / "a").write_bytes(bytes(4096))
    with open(folder.mount().root / "a", "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
        pages[:4] = b"WORK"
        folder.sh(script, actor="claude")
        assert b"WORK".ljust(4096, b"\0") in folder.versions("a")


def test_a_restore_names_a_file_that_was_being_written(mounted):
    mounted.sh("echo 1 >whole")
    script = "import os\nlog = os.open('log', os.O_WRONLY | os.O_CREAT); print(flush=True)\n"
    with running(mounted, script + "while True: os.write(log, b'x')"):
        wait_for(lambda: (mounted.root / "log").stat().st_size)
        during = mounted.save()
        mounted.sh("echo 2 >whole")
    after = mounted.save()
    mounted.sh("echo 3 | tee log >whole")
    (warning,) = mounted.json("restore", during, "-n")["warnings"]
    assert "log" in warning and "whole" not in warning
    assert not mounted.json("restore", during, "whole", "-n")["warnings"]
    assert not mounted.json("restore", after, "-n")["warnings"]


def test_a_skipped_folder_that_has_another_name_after_a_remount_is_recorded(folder):
    folder.sh("mkdir __pycache__; echo 1 >__pycache__/a")
    folder.mount().unmount()
    folder.sh("mv __pycache__ src")
    folder.mount().sh("echo 2 >src/a; echo 3 >src/a")
    assert folder.versions("src/a") == [b"1\n", b"2\n", b"3\n"]


@pytest.mark.parametrize(
    "script",
    [
        ": >.ckptignore; echo 2 >x/data/f; rm x/data/f",
        "rm .ckptignore; echo 2 >x/data/f; rm x/data/f",
        "mv x y; echo 2 >y/data/f; rm y/data/f; mv y x",
    ],
)
def test_a_place_is_kept_from_the_moment_that_no_rule_skips_it(folder, script):
    folder.sh("mkdir -p x/data; echo 1 >x/data/f; echo /x/data/ >.ckptignore")
    with folder.mount().paused("recorder"):
        folder.sh(script)
    assert folder.versions("y/data/f" if "mv" in script else "x/data/f") == [b"1\n", b"2\n"]


def test_an_editor_that_saves_ckptignore_lets_nothing_in(folder):
    folder.sh("mkdir data; echo huge >data/f; echo data/ >.ckptignore")
    with folder.mount().paused("recorder"):
        save = "import os; os.rename('.ckptignore', 'old'); open('.ckptignore', 'w').write('data/')"
        run_detached([sys.executable, "-c", save], folder.root)
    assert folder.versions("data/f") == []


def test_a_folder_that_passes_through_a_skipped_place_keeps_its_files(folder):
    folder.sh("mkdir src node_modules; echo 1 >src/a")
    with folder.mount().paused("recorder"):
        folder.sh("mv src node_modules/; mv node_modules/src .")
        folder.sh("rm -r src", actor="claude")
    folder.ckptfs("undo")
    assert (folder.root / "src/a").read_text() == "1\n"


def test_an_environment_stays_skipped_while_it_is_deleted_but_not_when_it_is_reused(folder):
    folder.repo().sh(
        "mkdir -p {gone,reused}/lib; touch {gone,reused}/pyvenv.cfg; echo 1 >gone/lib/m"
    )
    folder.mount().sh("rm gone/pyvenv.cfg; rm -r .git gone")
    folder.sh("rm reused/pyvenv.cfg; echo 1 >reused/mine; rm reused/mine")
    assert folder.versions("gone/lib/m") == []
    assert folder.versions("reused/mine") == [b"1\n"]


@pytest.mark.parametrize("harm", ["flip", "cut", "edit underneath"])
def test_bytes_that_cannot_be_vouched_for_are_a_gap(folder, harm):
    folder.sh("printf AAAAAAAA >f")
    with folder.mount().paused("recorder"):
        for text in ("BBBBBBBB", "CCCC"):
            folder.sh(f"printf {text} | dd of=f conv=notrunc status=none")
        crash(folder)
    segment = max(Path(folder.place.store, "spool").glob("*.spool"))
    data = segment.read_bytes()
    at = data.rindex(b"BBBB")
    if harm == "edit underneath":
        folder.ckptfs("-C", folder.root, "status", check=False, cwd="/")
        folder.sh("printf DDDDDD | dd of=f conv=notrunc status=none")
    else:
        segment.write_bytes(data[:at] + (b"X" + data[at + 1 :]) * (harm == "flip"))
    folder.mount()
    assert set(folder.versions("f")) <= {b"AAAAAAAA", b"CCCCBBBB", b"DDDDDDBB"}
    assert folder.versions("f")[-1] == (folder.root / "f").read_bytes()
    assert "may be missing" in warnings_of(folder)


def test_a_spool_that_the_release_left_in_a_crash_is_replayed_whole(folder, released):
    big = random.Random(1).randbytes(3_000_000)
    (folder.root / "big").write_bytes(big)
    run_detached([released / "ckptfs", "mount", folder.root], "/")
    folder.sync()
    with folder.paused("recorder"):
        folder.sh("echo 1 >a; echo 2 >a; mkdir d; mv a d/; echo gone >b; rm b", actor="claude")
        for text in ("one", "2"):
            folder.sh(f"printf {text} | dd of=big conv=notrunc status=none")
        folder.sh("echo 3 >>d/a")
        crash(folder)
    folder.mount()
    assert folder.versions("d/a") == [b"1\n", b"2\n", b"2\n", b"2\n3\n"]
    assert folder.versions("b") == [b"gone\n"]
    assert folder.versions("big") == [big, b"one" + big[3:], b"2ne" + big[3:]]
    assert folder.json("history", "b")[0]["actor"] == "claude"
    assert not warnings_of(folder)


@pytest.mark.expects_faults
@pytest.mark.parametrize("end", [lambda folder: folder.unmount(), crash])
def test_a_gap_outlives_the_mount(small_disk, folder, end):
    folder.configure(min_free_space=0).mount()
    subprocess.run(["dd", "if=/dev/zero", f"of={small_disk}", "bs=4096"], capture_output=True)
    folder.sh("for i in 1 2 3; do head -c 20000 /dev/urandom >a; done")
    end(folder)
    small_disk.unlink()
    assert "may be missing" in warnings_of(folder.mount())


def test_a_clock_that_was_ahead_does_not_hold_later_times_there(folder):
    folder.configure(quiet_time=0.1, idle_time=0.2).mount().unmount()
    folder.sh("echo 1 >a; NO_FAKE_STAT=1 faketime -f +1y ckptfs save")
    folder.mount().sh("echo 2 >a")
    wait_for(lambda: (folder.checkpoint("latest") / "a").read_text() == "2\n")
    assert folder.ckptfs("diff", "@0s", "--names").stdout == ""


@pytest.mark.expects_faults
def test_a_file_with_no_room_in_the_store_stops_only_itself(small_disk, make_folder):
    folder = make_folder("disk/work").configure(min_free_space=0).mount()
    folder.sh("head -c 13000000 /dev/urandom >big; echo 1 >a")
    folder.save()
    assert "Not kept (no room in the store): big" in warnings_of(folder)
    folder.sh("rm big; echo 2 >a")
    assert folder.versions("a") == [b"1\n", b"2\n"]
    wait_for(lambda: shutil.disk_usage(small_disk.parent).free > 15_000_000)


@pytest.mark.expects_faults
def test_a_deleted_file_gives_its_space_back_when_the_store_is_stuck(small_disk, make_folder):
    folder = make_folder("disk/work").configure(min_free_space=0).mount()
    with folder.paused("recorder"):
        folder.sh("head -c 12000000 /dev/urandom >big; rm big")
        subprocess.run(["dd", "if=/dev/zero", f"of={small_disk}", "bs=4096"], capture_output=True)
    wait_for(lambda: shutil.disk_usage(small_disk.parent).free > 10_000_000)
    wait_for(lambda: not folder.status()["problems"])


def test_a_very_deep_tree_is_recorded(folder):
    dig = "import os\nfor _ in range(1100): os.makedirs('d', exist_ok=True); os.chdir('d')\n"
    try:
        run_detached([sys.executable, "-c", dig + "open('f', 'w').write('1')"], folder.root)
        folder.mount()
        run_detached([sys.executable, "-c", dig + "open('f', 'w').write('2')"], folder.root)
        folder.save()
        with folder.store() as store:
            assert store.tree().read(b"d/" * 1100 + b"f") == b"2"
    finally:
        folder.unmount()
        folder.sh("rm -r d")


@pytest.mark.expects_faults
def test_a_damaged_index_of_inodes_is_made_again(folder):
    folder.sh("seq 1500 | xargs -n 100 sh -c 'for f; do echo $f >$f; done' -")
    folder.mount().unmount()
    database = f"{folder.place.store}/history.db"
    query = "select pageno from dbstat where name = 'live' and pagetype = 'leaf' limit 1 offset 2"
    page = int(folder.sh(f'sqlite3 {database} "{query}"').stdout)
    with open(database, "r+b") as file:
        os.pwrite(file.fileno(), bytes(4096), (page - 1) * 4096)
    folder.mount(wait=False).sh("for f in *; do echo new >$f; done")
    wait_for(lambda: folder.status()["counters"]["changes"] > 1500)
    assert snapshot(folder.checkpoint(folder.save())) == snapshot(folder.root)
    assert folder.versions("700") == [b"700\n", b"new\n"]
    folder.ckptfs("verify")


@contextlib.contextmanager
def recorder_of(folder):
    """A recorder in this process, over what a mount has left in the spool."""
    root = os.open(folder.root, os.O_RDONLY)
    with Store(folder.place.store, write=True, patience=30) as store:
        yield Recorder(store, root, counters.attach(), Config())
    os.close(root)


def test_a_reader_waits_for_what_goes_with_a_checkpoint(folder):
    """A hook's conversation is attached in `on_commit`, just after its checkpoint is committed."""
    folder.configure().sync()
    with recorder_of(folder) as recorder:
        recorder.drain()
        answers = []
        recorder.on_commit = lambda *_: answers.append(recorder.change_if_current())
        recorder.store.begin()
        recorder.commit()
        assert answers == [None] and recorder.change_if_current() == 1


def leave_backlog(folder, script):
    with folder.mount().paused("recorder"):
        folder.sh(script)
        folder.sh("mkdir end")
        crash(folder)
    folder.ckptfs("-C", folder.root, "workspaces", cwd="/")


@pytest.mark.parametrize(
    ("error", "reason"),
    [(OSError(5, "I/O error"), "read error"), (KeyError(), "a fault in ckptfs")],
)
def test_a_file_that_cannot_be_stored_is_marked_with_the_true_reason(
    folder, monkeypatch, error, reason
):
    leave_backlog(folder, "echo bad >bad; echo good >good")
    read = intake.PastFile._read

    def failing(file, *arguments):
        if file._place.name == b"bad":
            raise error
        return read(file, *arguments)

    monkeypatch.setattr(intake.PastFile, "_read", failing)
    with recorder_of(folder) as recorder:
        recorder.drain()
        tree = recorder.store.tree()
        assert (tree.get(b"bad").not_kept, tree.read(b"good")) == (reason, b"good\n")


def test_the_recorder_works_no_harder_for_each_folder_when_there_are_many(make_folder):
    lines = []
    for count in (100, 800):
        folder = make_folder(str(count))
        leave_backlog(folder, f"for i in $(seq {count}); do mkdir $i; echo $i >$i/f; done")
        lines.append(0)

        def count_call(frame, event, argument):
            lines[-1] += 1

        with recorder_of(folder) as recorder:
            sys.setprofile(count_call)
            recorder.drain()
            sys.setprofile(None)
    assert lines[1] < 9 * lines[0]


def test_sweeps_find_bytes_that_differ_though_no_time_does(folder):
    folder.sh("echo 1 >a; echo 1 >b")
    folder.mount().unmount()
    with Store(folder.place.store, write=True) as store, store.transaction():
        wrong = store.tree().get(b"a")._replace(content=store.content.put(b"2\n"))
        store.journal.add_node(wrong, 1)
    underneath = subprocess.Popen(["sleep", "100"], cwd=folder.root)  # So that sweeps come soon.
    try:
        folder.mount()
        wait_for(lambda: "no edit explains" in warnings_of(folder))
    finally:
        underneath.kill()
        underneath.wait()
    assert snapshot(folder.checkpoint(folder.save())) == snapshot(folder.root)
