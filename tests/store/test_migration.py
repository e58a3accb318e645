"""The writer gives a store of the first release today's tables, and readers do without them."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ckptfs.errors import CkptfsError
from ckptfs.store import mid_writes, reserve
from ckptfs.store.store import Store
from tests.store.released import give_store

STORES = Path(__file__).parent


@pytest.fixture
def old(folder):
    return give_store(folder, STORES / "format1/store.tar.xz")


def layout_of(directory):
    """The format's number, and the columns of every table and index."""
    with closing(sqlite3.connect(f"{directory}/history.db")) as db:
        found = {"format": db.execute("PRAGMA user_version").fetchall()}
        for kind, name in db.execute("SELECT type, name FROM sqlite_master").fetchall():
            found[name] = db.execute(f"PRAGMA {kind}_xinfo({name})").fetchall()
        return found


@pytest.mark.parametrize("release", ["format1", "format1_reviewed"])
def test_a_migrated_store_is_like_a_new_one(folder, release):
    directory = give_store(folder, STORES / release / "store.tar.xz")
    Store(directory, write=True).close()
    assert layout_of(directory) == layout_of(Store.create("/new").store)


def test_a_reader_changes_nothing_and_sees_the_tables_once_they_are_made(old):
    before = Path(old, "history.db").read_bytes()
    with Store(old) as reader:
        assert mid_writes.at(reader, reader.journal.head) == []
        assert Path(old, "history.db").read_bytes() == before
        assert "mid_writes" not in layout_of(old)
        with Store(old, write=True) as writer, writer.transaction():
            head = writer.journal.head.change
            mid_writes.add(writer, writer.tree().get(b"log").node, head, head + 1)
        assert mid_writes.at(reader, reader.journal.head) == [b"log"]


def test_on_a_full_disk_it_uses_the_reserve_or_leaves_the_store_as_it_was(small_disk, old):
    before = layout_of(old)
    with Store(old):  # This reader keeps the log's index, which takes room too.
        reserve.keep(old)
        Path(old, "reserve").rename(Path(old, "held"))
        small_disk.write_bytes(bytes(shutil.disk_usage(old).free))
        with pytest.raises(CkptfsError, match=r"up to date.*full"):
            Store(old, write=True)
        assert layout_of(old) == before
        Path(old, "held").rename(Path(old, "reserve"))
        Store(old, write=True).close()
    assert "reviews" in layout_of(old)
