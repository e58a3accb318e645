import os
from pathlib import Path

import pytest

from ckptfs.config import Config
from ckptfs.edits.upkeep import bring_up_to_date
from ckptfs.errors import Damaged
from ckptfs.store import retention
from ckptfs.store.repair import repair
from ckptfs.store.store import Store
from ckptfs.store.verify import Check, DamagedPath
from tests.store.history import History, assert_sound, contents, noise, run_steps

BIG = noise(400_000)


@pytest.fixture
def history(store, tmp_path):
    """`a` has an old version in checkpoint 1 only; `big` is renamed before checkpoint 3."""
    history = History(store, files={b"a": b"old", b"big": BIG})
    history.write(b"a", b"new")
    history.save()
    history.rename(b"big", b"moved")
    history.save()
    (tmp_path / "work/a").write_bytes(b"new")
    (tmp_path / "work/moved").write_bytes(BIG)
    store.plain_root = os.open(tmp_path / "work", os.O_RDONLY)
    yield history
    os.close(store.plain_root)


def flip(store, digest):
    query = "SELECT pack, start FROM chunks WHERE hash = ?"
    pack, start = store.db.execute(query, (digest,)).fetchone()
    with open(store.packs.path(pack), "r+b") as file:
        os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, start)[0] ^ 1]), start)


def heal(store):
    found = Check(store, None)
    arguments = list(found.damage), found.live_candidates(), found.has_database_damage
    run_steps(store, repair(store, *arguments))
    return Check(store, None).report


DAMAGE_TO_BIG = {
    "chunk": lambda store, big: flip(store, store.content.pieces(big)[3].hash),
    "chunk list": lambda store, big: flip(store, store.content.parts(big)[-1]),
    "chunk row": lambda store, big: store.db.execute(
        "DELETE FROM chunks WHERE hash = ?", (store.content.pieces(big)[1].hash,)
    ),
    "chunk place": lambda store, big: store.db.execute(
        "UPDATE chunks SET start = -5 WHERE hash = ?", (store.content.pieces(big)[1].hash,)
    ),
    "manifest": lambda store, big: store.db.execute("DELETE FROM manifests"),
}


@pytest.mark.parametrize("kind", DAMAGE_TO_BIG)
def test_damage_is_named_and_healed_from_the_live_file(store, history, kind):
    big = history.entries[b"moved"].content
    DAMAGE_TO_BIG[kind](store, big)
    with pytest.raises(Damaged):
        store.content.read(big)
    report = Check(store, None).report
    assert not report.ok
    assert report.damaged_checkpoints == ["1", "2", "3"]
    assert report.damaged_paths == [
        DamagedPath("big", ["1", "2"], ["v1"]),
        DamagedPath("moved", ["3"], []),
    ]
    assert heal(store).ok
    assert contents(store, 1) == history.bytes_at[1]


def test_a_lost_pack_heals_all_but_what_only_it_had(store, history):
    store.packs.close()
    os.unlink(store.packs.path(1))
    assert heal(store).damaged_paths == [DamagedPath("a", ["1"], ["v1"])]
    run_steps(store, retention.collect(store, Config(), bring_up_to_date))
    assert contents(store) == history.bytes_at[history.head]


def test_what_could_not_be_healed_heals_when_its_bytes_come_by(store, history):
    flip(store, history.trees[1][b"a"].content)
    assert not heal(store).ok
    history.write(b"elsewhere", b"old")
    assert_sound(store)


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("DELETE FROM states WHERE born = 2", "A name has no file: a at v2"),
        ("DELETE FROM states WHERE born = 0", "A name has no folder"),
        ("UPDATE states SET died = 3 WHERE died = 2", "two versions at once: a at v2"),
        ("UPDATE states SET content = NULL WHERE born = 2", "no content: a at v2"),
        ("UPDATE lines SET head = 2", "record of checkpoint 3"),
        ("UPDATE checkpoints SET tags = '[' WHERE id = 2", "record of checkpoint 2"),
        ("INSERT INTO thinned VALUES (0, 1, 3, 0, 0)", "record of checkpoint 2"),
        ("INSERT INTO attachments VALUES (0, 2, 'conversation', x'00')", "conversation of"),
        ("DELETE FROM runs", "A change has no command"),
    ],
)
def test_a_broken_row_is_named(store, history, statement, problem):
    store.db.execute(statement)
    report = Check(store, None).report
    assert not report.ok
    assert any(problem in each for each in report.problems), report.problems


def test_a_damaged_database_page_is_reported(store, history):
    query = "SELECT rootpage FROM sqlite_master WHERE name = 'states'"
    (page,) = store.db.execute(query).fetchone()
    store.close()
    with Path(store.directory, "history.db").open("r+b") as file:
        os.pwrite(file.fileno(), noise(4096), (page - 1) * 4096)
    with Store(store.directory) as reader:
        assert "database is damaged" in Check(reader, None).report.problems[0]


def test_a_gc_during_the_check_is_not_taken_for_damage(store, history):
    history.remove(b"moved")
    history.save()

    def collect_once(counts):
        if counts["done"] == 1:
            assert run_steps(
                store, retention.collect(store, Config(max_store_size=1), bring_up_to_date)
            ).freed_bytes

    with Store(store.directory) as reader:
        assert Check(reader, collect_once).report.ok
