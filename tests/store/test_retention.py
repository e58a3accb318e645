import os
import random
import time

import pytest

from ckptfs.config import MIB, Config
from ckptfs.edits import upkeep
from ckptfs.errors import Damaged, NotFound
from ckptfs.model import Entry, NotKept, PathClass
from ckptfs.protocol import peers
from ckptfs.recorder import jobs
from ckptfs.store import conversations, packs, reclaim, refs, retention, weighing
from ckptfs.store.catalog import disk_usage
from ckptfs.store.store import Store
from tests.store.history import DAY, FILE, HOUR, History, assert_sound, contents, noise, run_steps

SHORT = {"keep_versions": 86400, "keep_hourly": 7 * 86400, "keep_daily": 30 * 86400}


def collect(store, between=lambda: None, **settings):
    store.commit()
    config = Config(**{"min_free_space": 0} | SHORT | settings)
    report = run_steps(
        store, retention.collect(store, config, upkeep.bring_up_to_date, thorough=True), between
    )
    assert_sound(store)
    return report


def checkpoint_ids(store):
    return [number for number, _ in store.checkpoints.ids_and_names()]


def assert_whole(store, history):
    """Named checkpoints and the head are exact; another tree is refused, or says what it lacks."""
    checkpoints = list(store.checkpoints.newest_first())
    exact = {checkpoint.change for checkpoint in checkpoints if checkpoint.name} | {history.head}
    readable = exact | {checkpoint.change for checkpoint in checkpoints}
    for change, expected in history.bytes_at.items():
        try:
            refs.resolve(store, f"v{change}")
        except NotFound:
            assert change not in readable
            continue
        found = contents(store, change)
        for path in [path for path, data in found.items() if data == NotKept.DROPPED]:
            assert change not in exact and (
                change not in readable or len(expected[path]) >= MIB // 2
            )
            found[path] = expected[path]
        assert found == expected


def test_checkpoints_thin_to_hourly_then_daily_then_go(store):
    history = History(store, age=40 * DAY)
    named = history.save("ancient")
    while history.now < time.time_ns() - HOUR:
        history.wait(HOUR // 3 if history.now > time.time_ns() - 8 * DAY else 5 * HOUR)
        history.write(b"a", b"%d" % history.head)
        history.save()
    ages = {each.id: time.time_ns() - each.time_ns for each in store.checkpoints.newest_first()}
    preview = retention.preview(store, Config(min_free_space=0, **SHORT))
    report = collect(store)

    def kept(youngest, oldest):
        return [n for n in checkpoint_ids(store) if youngest <= ages[n] < oldest]

    assert len(kept(0, DAY - HOUR)) == sum(age < DAY - HOUR for age in ages.values())
    assert 6 * 24 - 1 <= len(kept(DAY, 7 * DAY)) <= 6 * 24 + 2
    assert 22 <= len(kept(7 * DAY, 30 * DAY)) <= 24
    assert kept(30 * DAY, 99 * DAY) == [named.id]
    assert (preview.checkpoints, preview.versions) == (report.checkpoints, report.versions)
    assert report.limited_by is None
    assert_whole(store, history)
    assert collect(store).checkpoints == []


def test_an_old_version_is_kept_for_a_day_after_it_ends(store):
    history = History(store, age=60 * DAY, files={b"a": b"ancient"})
    history.write(b"b", b"")
    history.wait(60 * DAY - HOUR)
    change = history.remove(b"a")
    history.save()
    assert collect(store).checkpoints == [1]
    assert contents(store, refs.resolve(store, f"v{change - 1}").point.change)[b"a"] == b"ancient"


def test_a_checkpoint_still_says_who_and_what_once_thinned(store):
    history = History(store, age=3 * DAY)
    for actor in ("claude", "user"):
        history.command(f"edit by {actor}", actor)
        history.write(b"a", actor.encode())
        history.save()
    collect(store)
    latest = store.checkpoints.latest()
    assert checkpoint_ids(store) == [latest.id]
    assert {"claude", "user"} <= set(latest.actors)
    assert latest.summary == "edit by claude; edit by user"
    assert store.db.execute("SELECT count(*) FROM runs").fetchone() == (0,)


def test_pressure_takes_output_then_large_files_then_transcripts_then_the_rest(store):
    history = History(store)
    made = {}
    for seed in range(3):
        made[b"small", seed] = history.write(b"small", noise(100_000, seed))
        made[b"big", seed] = history.write(b"big", noise(MIB, 10 + seed))
        made[b"a.o", seed] = history.write(b"a.o", noise(MIB // 2, 20 + seed), PathClass.QUIET)
    talk = history.save(details={"conversation": {}})
    with store.transaction():
        conversations.write(store, talk, noise(MIB // 2, 30), None)
        conversations.write_message(store, talk, "the prompt")
    history.write(b"big", b"")
    history.save()

    def dropped():
        return [key for key, at in made.items() if contents(store, at)[key[0]] == NotKept.DROPPED]

    assert collect(store, max_store_size=5 * MIB).limited_by is None
    epoch = store.epoch
    assert collect(store, max_store_size=9 * MIB // 2).paths[0].path == "a.o"
    assert dropped() == [(b"a.o", 0), (b"a.o", 1)] and store.epoch > epoch
    collect(store, max_store_size=2 * MIB)
    assert {seed for path, seed in dropped() if path == b"big"} == {0, 1}
    assert collect(store, max_store_size=MIB).conversations == 0
    assert (b"big", 2) in dropped()
    assert collect(store, max_store_size=MIB // 2).conversations == 1
    assert "retention" in store.checkpoints.get(talk.id).details["conversation"]["not_kept"]
    assert conversations.read_message(store, talk) == "the prompt"
    assert checkpoint_ids(store) == [1, 2, 3] and b"small" not in dict(dropped())
    report = collect(store, max_store_size=50_000)
    assert report.limited_by == "max_store_size"
    assert "dropped 7 version(s), 1 transcript(s) and 1 checkpoint(s)" in report.warnings[0]
    assert disk_usage(store.directory) < MIB
    assert_whole(store, history)


def test_the_rows_of_a_busy_log_count_and_cost_nothing_else(store):
    history, empty = History(store, files={b"a": b"first"}), store.size()
    first = history.write(b"a", b"second")
    history.write(b"a", b"third")
    history.command("serve")
    for number in range(6000):
        history.write(b"dev.log", b"%d" % number, PathClass.QUIET)
    history.save()
    report = collect(store, max_store_size=300_000)
    assert (report.checkpoints, [each.path for each in report.paths]) == ([], ["dev.log"])
    # Half-empty pages are hard to foresee, so it can take a second round.
    if retention.needs_gc(store, Config(max_store_size=300_000, min_free_space=0)):
        assert collect(store, max_store_size=300_000).checkpoints == []
    assert store.size() - empty < 300_000
    assert contents(store, first) == {b"a": b"second"}
    assert_whole(store, history)


def test_the_current_tree_does_not_count_against_the_cap(store):
    history = History(store, files={b"big": noise(3 * MIB)})
    history.write(b"a", b"1")
    history.write(b"a", b"2")
    assert collect(store, max_store_size=MIB).versions == 0
    assert not retention.needs_gc(store, Config(max_store_size=MIB, min_free_space=0))


def test_what_is_pinned_exceeds_the_cap_with_a_warning(store):
    history = History(store, age=2 * DAY)
    pinned = []
    for seed, (name, trigger, is_pinned) in enumerate(
        [(None, "risky", False), ("mine", "manual", True), (None, "idle", False),
         (None, "risky", True), (None, "before restore", True), (None, "idle", True)]
    ):  # fmt: skip
        history.write(b"a", noise(200_000, seed))
        checkpoint = history.save(name, trigger)
        pinned += [checkpoint.id] * is_pinned
        history.wait(DAY + HOUR if seed == 0 else HOUR)
    report = collect(store, max_store_size=100_000)
    assert checkpoint_ids(store) == pinned
    assert any("never dropped" in warning for warning in report.warnings)
    assert not retention.needs_gc(store, Config(max_store_size=100_000, min_free_space=0))
    assert_whole(store, history)


def test_files_just_deleted_wait_for_the_checkpoint_placed_before_that(store):
    history = History(store, age=0)
    history.write(b"a", noise(MIB))
    before = history.head
    history.remove(b"a")
    collect(store, max_store_size=1000)
    assert contents(store, before) == {b"a": noise(MIB)}


def test_low_disk_space_is_pressure_too(store, monkeypatch):
    monkeypatch.setattr(weighing, "SPARED_BY_FLOOR", 2 * MIB)
    history = History(store)
    for seed in range(5):
        history.write(b"a", noise(MIB, seed))
    report = collect(store, min_free_space=2**60)
    assert (report.limited_by, report.versions) == ("min_free_space", 3)


def test_gc_is_due_on_growth_or_a_lower_cap(store):
    history = History(store)
    config = Config(max_store_size=3 * MIB, min_free_space=0)
    collect(store)
    due = []
    for seed in range(4):
        history.write(b"a", noise(MIB - 100_000, seed))
        store.commit()
        due.append(retention.needs_gc(store, config))
    assert due == [False, False, False, True]
    collect(store)
    assert not retention.needs_gc(store, config)
    assert retention.needs_gc(store, Config(max_store_size=MIB, min_free_space=0))


def test_gc_is_due_when_others_fill_the_disk_and_daily_for_age(store, monkeypatch):
    monkeypatch.setattr(weighing, "SPARED_BY_FLOOR", MIB)
    history = History(store)
    for seed in range(3):
        history.write(b"a", noise(MIB, seed))
    collect(store)
    assert not retention.needs_gc(store, Config(min_free_space=0))
    assert retention.needs_gc(store, Config(min_free_space=2**60))
    now = time.time_ns()
    monkeypatch.setattr(time, "time_ns", lambda: now + 2 * HOUR)
    assert retention.needs_gc(store, Config(min_free_space=0, **SHORT))
    assert not retention.needs_gc(store, Config(min_free_space=0))
    monkeypatch.setattr(time, "time_ns", lambda: now + DAY)
    assert retention.needs_gc(store, Config(min_free_space=0))


@pytest.mark.parametrize("seed", range(5))
def test_recording_between_the_steps_loses_nothing(store, tiny_steps, monkeypatch, seed):
    monkeypatch.setattr(packs, "PACK_SIZE", 150_000)
    rng = random.Random(seed)
    history = History(store, age=10 * DAY)
    bodies = [noise(size, size) for size in range(1000, 160_000, 13_000)]

    def record():
        if rng.random() < 0.2:
            history.random_change(rng)
            history.write(b"reused", rng.choice(bodies))
            history.wait(min(rng.randrange(12 * HOUR), (time.time_ns() - history.now) // 9))
            if rng.random() < 0.3:
                history.save(f"n{history.head}" if rng.random() < 0.1 else None)
            store.commit()

    for _ in range(200):
        record()
    for cap in (10 * MIB, 300_000, 1):
        collect(store, record, max_store_size=cap)
        assert_whole(store, history)


def test_held_content_survives_until_a_row_names_it(store, tiny_steps):
    History(store)
    with store.packs.hold():
        digest = store.content.put(noise(300_000))
        collect(store)
        assert store.content.read(digest) == noise(300_000)
    collect(store)
    assert not store.content.has(digest)


def test_a_conversation_goes_with_its_checkpoint(store):
    history = History(store)
    digests = [store.content.put(noise(200_000, seed)) for seed in range(3)]
    for digest in digests:
        history.write(b"a", digest)
        store.checkpoints.attach(history.save(), "conversation", digest)
    collect(store, max_store_size=500_000)
    assert [store.content.has(digest) for digest in digests] == [False, True, True]


def test_a_reader_in_an_old_snapshot_follows_compaction(store):
    history = History(store, files={b"kept": b"kept"})
    gone = history.write(b"a", noise(MIB))
    history.write(b"a", b"")
    history.save()
    with Store(store.directory) as reader, reader.snapshot():
        tree = reader.tree()
        collect(store, max_store_size=100_000)
        assert not os.path.exists(store.packs.path(1))
        assert tree.read(b"kept") == b"kept"
        with pytest.raises(NotFound, match="just dropped"):
            contents(reader, gone)


def test_a_node_id_is_not_given_out_twice(store):
    history = History(store, age=3 * DAY)
    history.write(b"a", b"")
    node = history.entries[b"a"].node
    history.remove(b"a")
    history.save()
    collect(store)
    assert store.tree().entry(node) is None
    assert store.journal.next_node() > node


def test_an_imported_line_lasts_as_long_as_it_has_a_checkpoint(store):
    history = History(store)
    store.begin()
    line = store.add_line("theirs", "1" * 32)
    entry = Entry(store.journal.next_node(), FILE, 6, 0, store.content.put(b"theirs"))
    store.journal_of(line.id).add_node(entry, 0)
    store.journal_of(line.id).link(line.root, b"a", entry.node, 0)
    history.head = 0
    checkpoint = history.save(line=line.id)
    collect(store, max_store_size=1)
    assert store.tree(checkpoint.point).read(b"a") == b"theirs"
    store.checkpoints.delete(checkpoint)
    with store.packs.hold():
        collect(store)
    assert len(store.lines()) == 2
    jobs.run(store, jobs.steps_of(store, upkeep.gc, {}, peers.this_process(store.directory)))
    assert len(store.lines()) == 1
    assert not store.content.has(entry.content)


def test_an_unreadable_chunk_list_stops_gc_before_it_frees_anything(store):
    History(store, files={b"a": noise(300_000)})
    chunks = store.db.execute("SELECT count(*) FROM chunks").fetchone()
    os.rename(store.packs.path(1), store.directory + "/away")
    with pytest.raises(Damaged):
        collect(store)
    assert "verify --repair" in retention.warnings(store, Config())[0]
    assert not retention.needs_gc(store, Config())
    os.rename(store.directory + "/away", store.packs.path(1))
    assert store.db.execute("SELECT count(*) FROM chunks").fetchone() == chunks
    assert collect(store).warnings == []


def test_without_room_to_copy_gc_still_frees_the_dead_bytes(store, monkeypatch):
    monkeypatch.setattr(packs, "PACK_SIZE", 200_000)
    history = History(store, files={b"kept": b"kept"})
    history.write(b"a", noise(2 * MIB))
    history.write(b"a", b"")
    history.save()
    monkeypatch.setattr(reclaim, "free_space", lambda store: 0)
    report = collect(store, max_store_size=1000)
    assert report.freed_bytes > MIB
    assert "1 pack(s) could not be rewritten" in report.warnings[0]
    assert os.stat(store.packs.path(1)).st_blocks * 512 < 20_000
    assert_whole(store, history)
