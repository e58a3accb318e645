import os
import random

import pytest

from ckptfs.errors import Damaged, Refused
from ckptfs.store import packs
from ckptfs.store.content import EMPTY, MAX_CHUNK, MIN_CHUNK, hash_of
from ckptfs.store.schema import FORMAT_VERSION
from ckptfs.store.store import Store, StoreBusy
from tests.store.history import noise

SIZES = [0, 1, MIN_CHUNK, MIN_CHUNK + 1, MAX_CHUNK, MAX_CHUNK + 1, 1_000_003]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("make", [noise, bytes], ids=["random", "zeros"])
def test_bytes_come_back_under_one_name_however_they_arrive(store, size, make):
    data = make(size)
    with store.transaction():
        digest = store.content.put(data)
    for step in (4096, 70_001, MAX_CHUNK, 500_000):
        assert hash_of(data[start : start + step] for start in range(0, size, step)) == digest
    with Store(store.directory) as reader:
        assert reader.content.has(digest)
        assert reader.content.read(digest) == data
    assert (digest == EMPTY) == (size == 0)


def test_any_range_can_be_read(store):
    data, rng = noise(700_000), random.Random(1)
    with store.transaction():
        reader = store.content.open(store.content.put(data))
    for _ in range(100):
        offset, length = rng.randrange(750_000), rng.randrange(200_000)
        assert reader.read(offset, length) == data[offset : offset + length]


@pytest.mark.parametrize("seed", range(8))
def test_keeping_a_prefix_gives_the_same_name_as_storing_it_all(store, seed):
    rng = random.Random(seed)
    old = noise(rng.randrange(900_000), seed)
    shared = rng.choice([len(old), rng.randrange(len(old))])
    new = old[:shared] + rng.randbytes(rng.randrange(200_000))
    with store.transaction():
        prefix = store.content.unchanged_prefix(store.content.put(old), shared)
        digest = store.content.put_blocks([new[sum(piece.size for piece in prefix) :]], prefix)
    assert digest == hash_of([new])
    assert store.content.read(digest) == new


def test_a_small_edit_of_a_large_file_costs_little(store):
    data = noise(20_000_000)
    with store.transaction():
        store.content.put(data)
    before = store.size()
    with store.transaction():
        store.content.put(data[:9_000_000] + bytes(4096) + data[9_004_096:])
    assert store.size() - before < 400_000
    assert len(os.listdir(store.packs.directory)) == 2


@pytest.mark.parametrize("data", [noise(5000), b"compressible " * 400], ids=["raw", "lz4"])
def test_a_damaged_chunk_is_never_returned(store, data):
    with store.transaction():
        digest = store.content.put(data)
    with open(store.packs.path(1), "r+b") as pack:
        whole = pack.read()
        flips = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (0, 9, 20)]
        for broken in [*flips, whole[:-1], b""]:
            os.ftruncate(pack.fileno(), 0)
            os.pwrite(pack.fileno(), broken, 0)
            with pytest.raises(Damaged):
                store.content.read(digest)
    os.unlink(store.packs.path(1))
    with pytest.raises(Damaged):
        store.content.read(digest)


def test_a_rollback_leaves_earlier_content_and_a_usable_store(store, monkeypatch):
    monkeypatch.setattr(packs, "PACK_SIZE", 200_000)
    with store.transaction():
        kept = store.content.put(noise(100_000, 1))
    store.begin()
    lost = store.content.put(noise(900_000, 2))
    store.rollback()
    assert not store.content.has(lost)
    with store.transaction():
        later = store.content.put(noise(900_000, 3))
    assert store.content.read(kept) == noise(100_000, 1)
    assert store.content.read(later) == noise(900_000, 3)


def test_there_is_one_writer(store):
    with pytest.raises(StoreBusy):
        Store(store.directory, write=True)


def test_a_newer_format_is_refused_and_left_unlocked(store):
    store.db.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    store.close()
    for write in (True, True, False):
        with pytest.raises(Refused, match="Upgrade"):
            Store(store.directory, write=write)


def test_a_database_that_is_not_one_is_reported(store):
    store.close()
    with open(os.path.join(store.directory, "history.db"), "wb") as file:
        file.write(noise(8192))
    with pytest.raises(Damaged, match="Cannot open"):
        Store(store.directory)
