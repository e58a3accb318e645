"""The first copy's second process and its batches change how fast it is, and nothing else."""

import os
import random
import sqlite3
from collections import Counter
from functools import partial

import pytest
from xxhash import xxh3_128_digest

from ckptfs.config import Config
from ckptfs.model import NotKept
from ckptfs.protocol import counters
from ckptfs.recorder import first_copy
from ckptfs.recorder.packer import Packer
from ckptfs.recorder.recorder import Recorder
from ckptfs.store import content
from ckptfs.store.content import hash_of
from ckptfs.store.inode_index import InodeIndex
from ckptfs.store.store import Store
from tests import disks

FILES = 3 * first_copy.BATCH_FILES
mount = pytest.fixture(disks.mounter)


@pytest.fixture
def many(folder):
    rng = random.Random(1)
    for number in range(FILES):
        path = folder.root / f"d{number % 7}" / "e" / str(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        size = 300_000 if number % 100 == 1 else rng.randrange(1, 200)
        path.write_bytes(rng.randbytes(size) * rng.choice((1, 3)))
    return folder.configure()


def copy(folder, monkeypatch, before_asking=lambda packer, files: None):
    """Returns how many files the packer read."""
    ask, answer, answered = Packer.ask, Packer.answer, {}

    def answering(packer):
        answered.update(found := answer(packer))
        return found

    monkeypatch.setattr(Packer, "ask", lambda *given: (before_asking(*given), ask(*given)))
    monkeypatch.setattr(Packer, "answer", answering)
    folder.sync()
    with folder.store() as store:
        for path in folder.root.glob("d*/e/*"):
            name, data = os.fsencode(path.relative_to(folder.root)), path.read_bytes()
            assert store.tree().read(name) == data
            assert store.tree().get(name).content == hash_of([data])
    return len(answered)


def test_it_stores_what_the_recorder_would(many, monkeypatch):
    assert copy(many, monkeypatch) == FILES


def test_a_file_that_changes_after_it_was_listed_is_left_to_the_recorder(many, monkeypatch):
    changed = []

    def grow(packer, files):
        changed.append(many.root / os.fsdecode(files[0][0]) / os.fsdecode(files[0][1]))
        with changed[-1].open("ab") as file:
            file.write(b"more")

    assert copy(many, monkeypatch, grow) == FILES - len(changed) < FILES


def test_the_copy_is_whole_if_the_packer_is_killed(many, monkeypatch):
    batches = []

    def kill_at_the_second(packer, files):
        batches.append(files)
        if len(batches) == 2:
            packer._process.kill()

    assert copy(many, monkeypatch, kill_at_the_second) == len(batches[0]) < FILES


def rows_of(folder):
    """Each path's state and stamp, with the numbers of all states and chunks."""
    with folder.store() as store:
        inodes = InodeIndex(store.db)
        found = {
            path: (entry[1:], inode := inodes.inode_of(entry.node), inodes.get(inode).stamp)
            for path, entry in store.tree().walk()
        }
        count = "SELECT (SELECT count(*) FROM states), (SELECT count(*) FROM chunks)"
        return found, store.db.execute(count).fetchone()


def test_rows_are_written_by_the_batch_and_not_by_the_file(many, monkeypatch):
    statements = Counter()

    class Counting(sqlite3.Connection):
        def execute(self, statement, *values):
            statements[statement] += 1
            return super().execute(statement, *values)

        def executemany(self, statement, rows):
            statements[statement] += 1
            return super().executemany(statement, rows)

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Counting))
        many.sync()
    assert len(rows_of(many)[0]) > FILES
    assert 0 < statements.total() < FILES / 2, statements.most_common(5)


def test_batches_give_the_rows_that_single_files_do(many, monkeypatch, tmp_path):
    many.sh("""
        cp d1/e/1 d1/copy; ln d2/e/2 d3/twin; ln -s e d4/link; touch d5/empty; chmod 600 d6/e/6
        echo secret >d0/skipped; echo skipped >.ckptignore; head -c 950000 /dev/zero >d0/large
    """)
    many.configure(max_file_size=920_000).sync()
    batched = rows_of(many)
    assert batched[0][b"d0/large"][0][-1] == NotKept.TOO_LARGE
    monkeypatch.setenv("CKPTFS_HOME", str(tmp_path / "second"))
    monkeypatch.setattr(first_copy.FirstCopy, "_postpone", lambda *_: False)
    many.configure(max_file_size=920_000).sync()
    assert rows_of(many) == batched


def test_a_folder_that_has_two_names_gives_each_file_one_node(many, mount):
    mount("--bind", many.root / "d1/e", many.root / "d1/again")
    many.sync()
    with many.store() as store:
        nameless = "SELECT node FROM states EXCEPT SELECT node FROM entries"
        assert store.db.execute(nameless).fetchall() == [(store.tree().root,)]


def test_a_fault_in_a_batch_costs_only_the_file_that_causes_it(many, monkeypatch):
    bad = (many.root / "d3/e/3").read_bytes()
    name_of = content.name_of

    def failing(pieces):
        if [piece.hash for piece in pieces] == [xxh3_128_digest(bad)]:
            raise ValueError("a fault in ckptfs")
        return name_of(pieces)

    monkeypatch.setattr(content, "name_of", failing)
    with Store(many.place.store, write=True) as store:
        store.plain_root = root = os.open(many.root, os.O_RDONLY)
        recorder = Recorder(store, root, counters.attach(), Config())
        for _ in range(4):
            try:
                recorder.run_to_end(recorder.replay.compare_everything(1), 0)
                break
            except ValueError as error:
                recorder.recover(error)
        recorder.commit()
        os.close(root)
        assert recorder.first_copy_done
        tree = store.tree()
        assert [(p, e.not_kept) for p, e in tree.not_kept()] == [(b"d3/e/3", NotKept.FAULT)]
        assert tree.totals()[0] == FILES - 1
