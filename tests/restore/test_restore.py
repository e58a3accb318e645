import fcntl
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from ckptfs import Workspace
from ckptfs.errors import BadInput, NotFound, Refused
from tests.support import snapshot


def listed(outcome):
    return {change.path: change.change for change in outcome.changes}


def left(outcome):
    return {item.path: item.reason for item in outcome.left_alone}


def test_files_go_back_but_head_and_the_index_do_not(mounted):
    mounted.repo()
    mark = mounted.save()
    mounted.sh("echo v2 >a; echo {} >package-lock.json; git add -A; git commit -qm two")
    git = snapshot(mounted.root / ".git")
    result = mounted.ckptfs("restore", str(mark))
    assert (mounted.root / "a").read_text().strip() == "v1"
    assert snapshot(mounted.root / ".git") == git
    assert "git was on" in result.stderr
    assert "package-lock.json" in result.stderr


def test_a_preview_lists_the_same_changes_and_undo_takes_the_restore_back(mounted):
    mounted.sh("mkdir d; echo 1 >d/a; echo 1 >b; echo 1 >same")
    mark = mounted.save()
    mounted.sh("echo 2 >d/a; rm b; mkdir -p new/empty; echo 3 >new/c")
    edited, untouched = snapshot(mounted.root), (mounted.root / "same").stat()
    preview = mounted.json("restore", "-n", str(mark))
    assert snapshot(mounted.root) == edited
    assert (preview["before"], preview["applied"]) == (None, False)

    done = mounted.json("restore", str(mark))
    assert done["changes"] == preview["changes"]
    assert {c["path"]: c["change"] for c in done["changes"]} == {
        "b": "added",
        "d/a": "modified",
        "new/c": "deleted",
        "new/empty": "deleted",
    }
    assert snapshot(mounted.root) == snapshot(mounted.root / f".checkpoints/{mark}")
    assert snapshot(mounted.root / f".checkpoints/{done['before']}") == edited
    assert (mounted.root / "same").stat().st_ctime_ns == untouched.st_ctime_ns
    stored = (mounted.root / f".checkpoints/{mark}/d/a").stat()
    assert (mounted.root / "d/a").stat().st_mtime_ns > stored.st_mtime_ns

    mounted.ckptfs("undo")
    assert snapshot(mounted.root) == edited


def test_bytes_modes_links_and_types_come_back(mounted):
    mounted.repo()
    mounted.sh(r"""
        git config core.autocrlf true
        printf '\0\377\1' >binary; printf 'caf\351' >"$(printf 'caf\351')"; printf 'a\r\nb\n' >mixed
        echo x >tool; chmod 755 tool; echo x >secret; chmod 600 secret; mkdir empty
        ln -s a link; echo 1 >one; ln one two; echo 1 >three; ln three four; echo 1 >x; echo 1 >y
        mkdir folder locked; echo 1 >folder/f; echo 1 >locked/f; chmod 555 locked; echo 1 >file
    """)
    before, mark = snapshot(mounted.root), mounted.save()
    mounted.sh(r"""
        echo new | tee binary caf* mixed; chmod 644 tool secret; rmdir empty
        ln -sfn mixed link; echo 2 >>two; rm four; ln -f x y; echo 2 >locked/f
        rm -r folder file; echo 2 >folder; mkdir file; echo 2 >file/f
    """)
    Workspace(mounted.root).restore(mark)
    assert snapshot(mounted.root) == before
    assert (mounted.root / "one").samefile(mounted.root / "two")
    assert (mounted.root / "three").samefile(mounted.root / "four")
    assert not (mounted.root / "x").samefile(mounted.root / "y")


def test_a_live_ignored_database_is_left_alone_and_named(mounted):
    mounted.repo()
    mounted.sh("printf '*.db*\\n.env\\n' >.gitignore; echo secret >.env")
    with closing(sqlite3.connect(mounted.root / "app.db", isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1)")
        mark = mounted.save()
        db.execute("INSERT INTO t VALUES (2)")
        mounted.sh("rm .env; echo v2 >a")
        outcome = Workspace(mounted.root).restore(mark)
        assert listed(outcome) == {".env": "added", "a": "modified"}
        assert left(outcome)["app.db-wal"] == "git-ignored"
        with pytest.raises(Refused, match=rf"app.db-\w+ is in use by .*pid {os.getpid()}"):
            Workspace(mounted.root).restore(mark, all=True)
    assert "app.db" in mounted.ckptfs("restore", str(mark)).stdout
    assert not (mounted.root / "app.db-wal").exists()
    with closing(sqlite3.connect(mounted.root / "app.db")) as db:
        assert db.execute("SELECT count(*) FROM t").fetchone() == (2,)


def test_ignored_files_change_only_if_asked_for(mounted):
    mounted.sh("printf '.env\\ndist/\\n' >.gitignore; mkdir dist src")
    mounted.sh("echo 1 | tee .env dist/a src/.env src/a")
    before, mark = snapshot(mounted.root), mounted.save()
    mounted.sh("echo 2 | tee .env dist/a dist/b src/.env src/a; rm .gitignore")
    workspace = Workspace(mounted.root)

    def changed(*paths):
        return set(listed(workspace.restore(mark, paths, dry_run=True)))

    assert changed() == changed(".") == {".gitignore", "src/a"}
    assert changed("src") == {"src/a"}
    assert changed(".env", "dist") == {".env", "dist/a", "dist/b"}
    edited = snapshot(mounted.root)
    workspace.restore(mark, all=True)
    assert snapshot(mounted.root) == before
    workspace.undo()
    assert snapshot(mounted.root) == edited


@pytest.mark.parametrize("damage", ["rm -rf ./* .git", "rm -rf .git/*"])
def test_a_destroyed_repository_comes_back(mounted, damage):
    mounted.repo()
    before, mark = snapshot(mounted.root), mounted.save()
    mounted.sh(damage)
    Workspace(mounted.root).restore(mark)
    assert snapshot(mounted.root) == before
    assert mounted.sh("git fsck --strict && git status --porcelain").stdout == ""


def test_repositories_are_touched_only_if_named(mounted):
    mounted.repo()
    commit = "git -c user.name=t -c user.email=t@example.com commit -q"
    mounted.sh(f"git init -q inner; cd inner; echo 1 >f; git add f; {commit} -m one")
    before, mark = snapshot(mounted.root / "inner"), mounted.save()
    mounted.sh(f"git branch other; git init -q newer; cd inner; echo 2 >f; {commit} -am two")
    repositories = [mounted.root / path for path in (".git", "inner/.git", "newer/.git")]
    later = list(map(snapshot, repositories))
    workspace = Workspace(mounted.root)
    outcome = workspace.restore(mark, all=True)
    assert listed(outcome) == {"inner/f": "modified"}
    assert left(outcome) == {"newer/.git": "a git repository"}
    assert list(map(snapshot, repositories)) == later
    workspace.restore(mark, "inner/.git")
    assert snapshot(mounted.root / "inner") == before
    workspace.undo()
    assert list(map(snapshot, repositories)) == later


def test_a_large_truncated_file_comes_back(mounted):
    data = os.urandom(50 * 1000**2)
    (mounted.root / "big").write_bytes(data)
    mark = mounted.save()
    mounted.sh(": >big")
    Workspace(mounted.root).restore(mark)
    assert (mounted.root / "big").read_bytes() == data


def test_what_is_not_kept_is_never_removed(mounted):
    mounted.sh("mkdir -p app/node_modules; echo 1 >app/node_modules/m; echo 1 >app/a; echo 1 >f")
    mark = mounted.save()
    mounted.sh("""
        mv app web; echo 2 >web/a; touch -d 2001-01-01 web/node_modules/m
        mkdir -p new/__pycache__; echo 1 >new/__pycache__/c; echo 1 >new/py; mkfifo pipe
    """)
    workspace = Workspace(mounted.root)
    outcome = workspace.restore(mark, all=True)
    assert listed(outcome) == {"app": "renamed", "app/a": "modified", "new/py": "deleted"}
    assert set(left(outcome)) == {"app/node_modules", "pipe"}
    assert mounted.sh("cat app/a app/node_modules/m new/*/c; test -p pipe").stdout == "1\n1\n1\n"

    mounted.sh("echo 2 >app/a; rm f; mkdir -p f/node_modules")
    blocked = snapshot(mounted.root)
    with pytest.raises(Refused, match="f/node_modules"):
        workspace.restore(mark)
    assert snapshot(mounted.root) == blocked


def test_paths_are_relative_and_links_are_never_followed(mounted, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "a").write_text("theirs")
    mounted.sh("mkdir -p top/src; echo 1 | tee top/src/a top/src/b c")
    mark = mounted.save()
    mounted.sh(f"rm -r top/src c; ln -s {outside} top/src; ln -s {outside}/a c")
    inside = Workspace(mounted.root / "top")
    assert set(listed(inside.restore(mark, ["src/a", "../c"]))) == {"top/src", "top/src/a", "c"}
    assert os.listdir(mounted.root / "top/src") == ["a"]
    assert (outside / "a").read_text() == "theirs"
    with pytest.raises(NotFound, match="top/typo"):
        inside.restore(mark, ["src/b", "typo"])
    with pytest.raises(BadInput, match="outside the workspace"):
        inside.restore(mark, outside)
    with pytest.raises(NotFound, match="Did you mean"):
        inside.restore(999)
    assert os.listdir(mounted.root / "top/src") == ["a"]


@pytest.mark.parametrize("use", ["write", "flock", "lockf"])
def test_a_file_in_use_is_not_replaced(mounted, use):
    mounted.sh("echo 1 | tee a z")
    mark = mounted.save()
    mounted.sh("echo 2 | tee a z")
    with open(mounted.root / "z", "a" if use == "write" else "r") as file:
        if use != "write":
            getattr(fcntl, use)(file, fcntl.LOCK_SH)
        result = mounted.ckptfs("restore", str(mark), check=False)
    assert result.returncode == 1
    assert f"(pid {os.getpid()})" in result.stderr
    assert (mounted.root / "a").read_text() == "2\n"


def test_read_only_files_and_folders_need_no_privilege(mounted):
    mounted.sh("mkdir -p ro/sub; echo 1 | tee ro/f ro/sub/g; chmod 444 ro/f; chmod 555 ro/sub ro")
    before, mark = snapshot(mounted.root), mounted.save()
    mounted.sh("chmod -R u+w ro; rm -r ro/sub; echo 2 >ro/f; mkdir n; echo 1 >n/f; chmod 500 n ro")
    unprivileged = "setpriv --bounding-set=-all --inh-caps=-all" if os.geteuid() == 0 else ""
    assert mounted.sh(f"{unprivileged} touch n/g", check=False).returncode == 1
    mounted.sh(f"{unprivileged} ckptfs restore {mark}")
    assert snapshot(mounted.root) == before


def test_unmounted_and_into_a_deleted_folder(folder):
    folder.repo()
    os.setxattr(folder.root / "a", "user.note", b"kept")
    before = snapshot(folder.root)
    folder.mount()
    mark = folder.save()
    folder.sh("echo v2 >a")
    Workspace(folder.root).restore(mark)
    folder.unmount()
    assert os.getxattr(folder.root / "a", "user.note") == b"kept"

    folder.sh("echo unseen >a; echo unseen >b")
    edited = snapshot(folder.root)
    Workspace(folder.root).restore(mark)
    assert snapshot(folder.root) == before
    Workspace(folder.root).undo()
    assert snapshot(folder.root) == edited

    shutil.rmtree(folder.root)
    assert "b" in listed(Workspace(folder.root).restore("latest", dry_run=True))
    assert not folder.root.exists()
    Workspace(folder.root).restore("latest")
    assert snapshot(folder.root) == edited


def test_worktrees_have_separate_histories_and_a_removed_one_comes_back(mounted, make_folder):
    mounted.repo()
    other = make_folder("other")
    mounted.sh(f"git worktree add -q {other.root}")
    other.mount()
    other.sh("echo theirs >a")
    mounted.sh("echo ours >a")
    before, mark = snapshot(other.root), other.save("theirs")
    with pytest.raises(NotFound):
        Workspace(mounted.root).restore("theirs")
    mounted.sh(f"git worktree remove --force {other.root}")
    assert not other.root.exists()
    Workspace(other.root).restore(mark)
    assert snapshot(other.root) == before
    assert (mounted.root / "a").read_text() == "ours\n"
