"""What goes back together or not at all, and what an undo must never delete."""

import contextlib
import signal
import sqlite3
import subprocess
import sys

import pytest

from ckptfs import Workspace
from ckptfs.restore.applying import recover
from tests.repositories import shell
from tests.support import snapshot
from tests.trials.databases.story import Story

SQL = """
import os, sqlite3, sys
db = sqlite3.connect("dev.db")
db.executescript(sys.argv[1])
os._exit(0) if sys.argv[2] == "killed" else db.close()
"""
KILLED_UNDO = """
import os, sys
from ckptfs import Workspace
def progress(counts):
    if "done" in counts and counts["done"] == counts["total"] - 1:
        os.kill(os.getpid(), 9)
Workspace(sys.argv[1]).undo(by="last", progress=progress)
"""


def kill_undo_before_its_last_step(folder):
    killed = subprocess.run([sys.executable, "-c", KILLED_UNDO, folder.root], timeout=100)
    assert killed.returncode == -signal.SIGKILL


def run_sql(folder, script, actor=None, end="closed"):
    folder.sh(f"{sys.executable} - '{script}' {end}", actor, input=SQL)


def rows(folder):
    with contextlib.closing(sqlite3.connect(folder.root / "dev.db")) as db:
        assert db.execute("pragma integrity_check").fetchall() == [("ok",)]
        return [row for (row,) in db.execute("select * from t")]


def test_a_database_goes_back_with_its_log_or_not_at_all(mounted):
    workspace = Workspace(mounted.root)
    mounted.sh("echo 'dev.db*' >.gitignore")
    run_sql(mounted, "pragma journal_mode=wal; create table t(x); insert into t values (1)")
    mark = mounted.save()
    run_sql(mounted, "insert into t values (2)", "agent")
    run_sql(mounted, "insert into t values (3)", end="killed")
    files = snapshot(mounted.root)
    assert [item.path for item in workspace.undo(by="agent").left_alone] == ["dev.db"]
    assert snapshot(mounted.root) == files

    run_sql(mounted, "insert into t values (4)", "other")
    workspace.undo(by="other")
    assert rows(mounted) == [1, 2, 3]

    run_sql(mounted, "insert into t values (5)", end="killed")
    workspace.restore(mark, "dev.db")
    assert rows(mounted) == [1]

    run_sql(mounted, "insert into t values (6)", end="killed")
    run_sql(mounted, "insert into t values (7)", "last")
    kill_undo_before_its_last_step(mounted)
    with pytest.raises(sqlite3.OperationalError, match="unable to open"):
        rows(mounted)
    half_way = mounted.save()
    recover(mounted.place)
    assert workspace.restore(half_way, "dev.db").blocked
    assert rows(mounted) == [1, 6, 7]


def test_undoing_a_databases_hunk_brings_back_the_log_that_holds_its_rows(mounted):
    workspace = Workspace(mounted.root)
    script = "pragma journal_mode=wal; create table t(x); insert into t values (1)"
    run_sql(mounted, script, end="killed")
    run_sql(mounted, "insert into t values (2)", "agent")
    (file,) = workspace.review(paths=["dev.db"])
    workspace.review_undo([file.hunks[0].id])
    assert rows(mounted) == [1]


def test_a_running_programs_data_folder_is_left_whole(mounted):
    workspace = Workspace(mounted.root)
    mounted.sh("mkdir -p app data/base; echo 1 | tee app/a app/main.py data/base/table")
    mounted.sh("echo 2 | tee app/a data/base/table", "agent")
    servers = []
    try:
        for folder in (mounted.root / "data", mounted.root / "app"):
            with open(folder / "log", "w") as log:
                servers.append(subprocess.Popen(["sleep", "600"], cwd=folder, stdout=log))
        outcome = workspace.undo(by="agent")
        assert [change.path for change in outcome.changes] == ["app/a"]
        (left,) = outcome.left_alone
        assert left.path == "data" and f"sleep (pid {servers[0].pid})" in left.reason
        assert workspace.undo(by="agent").blocked
    finally:
        for server in servers:
            server.kill()
            server.wait()
    workspace.undo(by="agent")
    assert (mounted.root / "data/base/table").read_text() == "1\n"

    # A folder with a server's layout is whole also while no server runs, but for its settings.
    mounted.sh("cd data; mkdir global; touch PG_VERSION server.conf")
    mounted.sh("echo 2 >data/base/table", "one")
    mounted.sh("echo 2 >data/server.conf", "two")
    mounted.sh("echo 2 >data/global/log")
    assert [item.path for item in workspace.undo(by="one").left_alone] == ["data"]
    assert [change.path for change in workspace.undo(by="two").changes] == ["data/server.conf"]


@pytest.mark.parametrize(
    ("engine", "seed", "steps"), [("delete", 0, 3), ("wal", 0, 4), ("postgres", 0, 1)]
)
def test_writers_kills_and_undos_leave_a_database_sound(folder, engine, seed, steps):
    story = Story(folder, engine, seed)
    try:
        story.play(steps)
    finally:
        print(*story.told, sep="\n")


def test_a_roll_back_leaves_a_repository_that_was_worked_in_since(mounted):
    sh = shell(mounted)
    sh("git init -q; for n in 1 2; do echo $n | tee a >b; git add .; git commit -qm $n; done")
    sh("git reset --hard @~; git reflog expire --expire=now --all; git gc -q --prune=now", "last")
    kill_undo_before_its_last_step(mounted)
    sh("git commit -q --allow-empty -m mine")
    assert "rolled back" in recover(mounted.place)[0]
    assert sh("git fsck --no-dangling 2>&1; git log --format=%s") == "mine\n2\n1\n"


def test_the_mounts_own_server_keeps_no_data_folder(mounted):
    """The server keeps a file open for a while after a program has written it."""
    mounted.sh("mkdir deps; echo one >deps/Cargo.lock")
    with Workspace(mounted.root) as workspace:
        workspace.save()
        mounted.sh("echo two >>deps/Cargo.lock", "claude")
        assert workspace.undo(by="claude").left_alone == []
    assert (mounted.root / "deps/Cargo.lock").read_text() == "one\n"
