from ckptfs.config import Config
from ckptfs.edits.upkeep import bring_up_to_date
from ckptfs.model import LOCAL, Point
from ckptfs.store import retention
from ckptfs.store.versions import deleted, readable_around, versions
from tests.store.history import DAY, History, run_steps


def story(store, path):
    found = []
    for version in versions(store, path):
        assert store.tree(Point(LOCAL, version.change)).get(version.path) == version.entry
        data = version.entry and store.content.read(version.entry.content)
        found.append((version.kind, version.path, data))
    return found


def test_a_path_has_each_version_through_saves_deletion_and_return(store):
    history = History(store, files={b"a": b"1"})
    history.write(b"a", b"2")
    history.write(b"a", b"2")
    history.replace(b"a", b"3")
    history.remove(b"a")
    history.write(b"a", b"4")
    assert [(kind, data) for kind, _, data in story(store, b"a")] == [
        ("added", b"4"),
        ("deleted", None),
        ("modified", b"3"),
        ("modified", b"2"),
        ("added", b"1"),
    ]
    assert story(store, b"never") == []


def test_a_file_brings_its_past_through_its_own_and_its_folders_renames(store):
    history = History(store, files={b"a": b"1"})
    history.replace(b"a", b"2")
    history.mkdir(b"d")
    history.rename(b"a", b"d/b")
    history.rename(b"d", b"e")
    assert story(store, b"e/b") == [
        ("renamed", b"e/b", b"2"),
        ("renamed", b"d/b", b"2"),
        ("modified", b"a", b"2"),
        ("added", b"a", b"1"),
    ]


def test_a_reused_temporary_name_does_not_mix_two_files(store):
    history = History(store)
    history.replace(b"a", b"of a")
    history.replace(b"b", b"of b")
    assert {data for _, _, data in story(store, b"b")} == {b"of b"}


def test_deleted_lists_only_what_is_gone(store):
    history = History(store, files={b"gone": b"1", b"back": b"2", b"saved": b"3"})
    history.mkdir(b"d")
    history.write(b"d/f", b"old")
    history.replace(b"d/f", b"new")
    history.rename(b"d", b"e")
    history.replace(b"saved", b"4")
    history.rename(b"saved", b"moved")
    history.remove(b"back")
    history.write(b"back", b"5")
    change = history.remove(b"gone")
    assert [found[:2] for found in deleted(store)] == [(b"gone", change)]


def test_a_thinned_range_is_one_readable_version(store):
    history = History(store, age=93 * DAY, files={b"a": b"1", b"gone": b"x"})
    history.save("start")
    history.write(b"a", b"2")
    history.rename(b"a", b"b")
    history.write(b"gone", b"y")
    history.remove(b"gone")
    history.write(b"b", b"3")
    end = history.write(b"other", b"")
    history.save()
    run_steps(store, retention.collect(store, Config(), bring_up_to_date))
    assert story(store, b"b") == [("renamed", b"b", b"3"), ("added", b"a", b"1")]
    assert versions(store, b"b")[0].change == end
    ((path, change, entry),) = deleted(store)
    assert (path, store.content.read(entry.content)) == (b"gone", b"x")
    assert readable_around(store, LOCAL, change) == (1, end)
