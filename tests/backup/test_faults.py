"""What goes wrong must neither replace a good backup nor pass in silence."""

import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ckptfs import Workspace
from ckptfs.backup import mirror, restic, upkeep
from ckptfs.errors import BadInput, CkptfsError, Damaged, Refused
from ckptfs.store import backup_state, location
from ckptfs.store.store import Store
from tests.backup.servers import free_port, rest_server


def warnings_of(workspace):
    return " ".join(workspace.status().backup.warnings)


def test_a_damaged_store_is_not_backed_up(folder, workspace, repository):
    good = workspace.backup(repository).snapshot
    workspace.close()
    store = Path(folder.place.store)
    pack, database = store / "packs/00000001.pack", store / "history.db"
    with closing(sqlite3.connect(database)) as db:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'entries_by_node'"
        page = (db.execute(query).fetchone()[0] - 1) * 4096

    def go_back(_):
        with closing(sqlite3.connect(database, isolation_level=None)) as db:
            db.execute("UPDATE lines SET last_checkpoint = 0")

    for path, damage in (
        (pack, lambda data: pack.write_bytes(data[::-1])),
        (pack, lambda data: pack.unlink()),
        (database, lambda data: database.write_bytes(data[:page] + b"\7" + data[page + 1 :])),
        (database, lambda data: database.write_bytes(b"")),
        (database, go_back),
    ):
        damage(sound := path.read_bytes())
        with pytest.raises(Damaged):
            workspace.backup()
        assert backup_state.read(str(store)).failure
        path.write_bytes(sound)
    assert "Backups are failing" in warnings_of(workspace)
    assert [it.id for it in workspace.backups(repository)] == [good]


def test_a_store_deleted_under_restic_leaves_the_last_good_backup(
    folder, workspace, repository, tmp_path, monkeypatch
):
    good = workspace.backup(repository).snapshot
    (folder.root / "a").write_text("two\n")
    run = restic.run

    def lose_a_part(repository, *arguments, **options):
        if arguments[0] == "backup":
            shutil.rmtree(Path(options["cwd"], "packs"))
            run(repository, *arguments, **options)
            shutil.rmtree(folder.place.store)
            raise CkptfsError("The process is killed too.")
        return run(repository, *arguments, **options)

    monkeypatch.setattr(restic, "run", lose_a_part)
    with pytest.raises(CkptfsError):
        workspace.backup()
    found = workspace.recover(repository, tmp_path / "back")
    assert found.backup.id == good and "cannot be used" in found.warnings[0]
    assert (tmp_path / "back/a").read_text() == "one\n"


def test_gc_between_the_read_and_the_links(folder, workspace, repository, tmp_path, monkeypatch):
    link, done = mirror.Mirror._link, []

    def collect_first(self, pack):
        if not done:
            done.append(True)
            with Store(folder.place.store, write=True) as store, store.transaction():
                store.content.put(os.urandom(5000))
            folder.ckptfs("gc")
            assert not os.path.exists(pack)
        return link(self, pack)

    monkeypatch.setattr(mirror.Mirror, "_link", collect_first)
    workspace.backup(repository)
    assert workspace.recover(repository, tmp_path / "back").ok


def test_old_backups_are_thinned_only_while_all_is_sound(
    folder, workspace, repository, tmp_path, monkeypatch
):
    monkeypatch.setattr(upkeep, "_KEEP", ("--keep-last=1",))
    store = folder.place.store

    def back_up_a_day_later():
        state = backup_state.read(store)
        state.next_upkeep = 0
        backup_state.write(store, state)
        return workspace.backup()

    def set_tags(text):
        with Store(store, write=True) as writer:
            writer.db.execute("UPDATE checkpoints SET tags = ?", (text,))

    first = workspace.backup(repository).snapshot
    (folder.root / "a").write_text("two\n")
    set_tags("not JSON")
    monkeypatch.setattr("ckptfs.daemon.writer.sync", lambda place: 0)
    assert "all of its backups are kept" in back_up_a_day_later().warnings[0]
    assert workspace.recover(repository, tmp_path / "back", at=first).ok
    set_tags("[]")
    newest = back_up_a_day_later()
    assert newest.warnings == []
    assert [it.id for it in workspace.backups(repository)] == [newest.snapshot]


def test_purge_reaches_this_workspace_s_backups_alone(
    workspace, repository, make_folder, tmp_path, monkeypatch
):
    workspace.backup(repository)
    monkeypatch.delenv("RESTIC_PASSWORD")  # The first workspace's is found.
    other = make_folder("other").configure()
    with Workspace(other.root) as second:
        kept = second.backup(repository).snapshot
    assert workspace.purge(".env").backups.erased_from == str(repository)
    left = {it.root: it.id for it in workspace.backups(repository)}
    assert len(left) == 2 and left[str(other.root)] == kept
    with pytest.raises(BadInput, match="several workspaces"):
        workspace.recover(repository, tmp_path / "back")
    found = workspace.recover(repository, tmp_path / "back", workspace="work")
    assert [(it.path, it.reason) for it in found.not_kept] == [(".env", "purged")]
    for store in (found.store, location.find(workspace.root).store):
        files = (path for path in Path(store).rglob("*") if path.is_file())
        assert not any(b"hunter2" in path.read_bytes() for path in files)
    with Workspace(found.root) as copy:
        copy.backup(repository)
        assert "Another copy of this history" in copy.purge("a").backups.failures[0]
    assert set(left.values()) < {it.id for it in workspace.backups(repository)}


def test_an_append_only_server_that_then_hangs(workspace, repository, monkeypatch):
    monkeypatch.setattr(restic, "RETRY_PATIENCE", 0)
    monkeypatch.setenv("RESTIC_REST_USERNAME", "me")
    monkeypatch.setenv("RESTIC_REST_PASSWORD", "p@ss/word")
    port = free_port()
    with rest_server(repository, port, "--append-only", "--user=me", "--pass=p@ss/word") as server:
        workspace.backup(f"rest:http://127.0.0.1:{port}/")
        reach = workspace.purge(".env").backups
        assert reach.erased_from is None and "append-only" in reach.failures[0]
        assert "still hold what was purged" in warnings_of(workspace)
        server.send_signal(signal.SIGSTOP)
        monkeypatch.setattr(restic, "STALL_PATIENCE", 0.5)
        monkeypatch.setattr(restic, "_TIME_TO_UNLOCK", 0)
        with pytest.raises(CkptfsError, match="gave no answer"):
            workspace.backup()
    assert "Backups are failing" in warnings_of(workspace)


def test_backups_go_on_when_the_last_one_was_removed(folder, workspace, repository, tmp_path):
    workspace.backup(repository)
    for name in ("snapshots", "index", "data"):
        shutil.rmtree(repository / name)
        (repository / name).mkdir()
    workspace.backup()
    assert workspace.recover(repository, tmp_path / "back").ok


def test_refusals(folder, workspace, repository, tmp_path, monkeypatch):
    (tmp_path / "door").symlink_to(folder.root)
    for inside in ("backups", tmp_path / "door/backups"):
        with pytest.raises(Refused, match="inside the workspace"):
            workspace.backup(inside)
    with pytest.raises(BadInput, match="folder or a server"):
        workspace.backup("me@127.0.0.1:backups")
    with pytest.raises(Refused, match="not an empty folder"):
        workspace.recover(repository, tmp_path)
    monkeypatch.delenv("RESTIC_PASSWORD")
    with pytest.raises(BadInput, match="needs its password"):
        workspace.backup(repository)
    monkeypatch.setenv("RESTIC_PASSWORD", "wrong")
    with pytest.raises(CkptfsError, match="wrong password"):
        workspace.backup(repository)
    monkeypatch.setenv("RESTIC_PASSWORD_FILE", str(folder.root / ".env"))
    with pytest.raises(Refused, match="its own secret"):
        workspace.backup(repository)
    monkeypatch.delenv("RESTIC_PASSWORD_FILE")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CkptfsError, match="apt install restic"):
        workspace.backup(repository)
    assert workspace.status().backup is None
