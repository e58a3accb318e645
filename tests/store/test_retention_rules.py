"""What people can still do after retention: each rule of docs/retention.md, through the API."""

import time
from contextlib import suppress

import pytest

from ckptfs import config
from ckptfs.config import MIB
from ckptfs.errors import NotFound
from tests.store.history import DAY, HOUR, noise
from tests.store.months import Project

IGNORED = b"build/\ndist/\n*.log\n*.bin\n*~\n.env\n"
SHORT = {"keep_versions": "1d", "keep_hourly": "7d", "keep_daily": "30d"}


@pytest.fixture
def start(folder, monkeypatch):
    def start(files=(), **settings):
        files = {".gitignore": IGNORED, "a": b"a\n", "b": b"b\n", **dict(files)}
        return Project(folder, monkeypatch, files, **settings)

    return start


def hunks(project):
    return {file.path: [hunk.id for hunk in file.hunks] for file in project.workspace.review()}


def test_a_prompt_is_undone_and_blamed_for_thirty_days(start):
    project = start()
    first = project.turn("one", {"a": b"one\n"})
    project.turn("two", {"b": b"two\n"})
    project.wait(29 * DAY)
    assert project.workspace.gc().checkpoints == []
    assert [line.prompt for line in project.workspace.blame("b")] == ["two"]
    project.workspace.undo(turn=first)
    assert (project.read("a"), project.read("b")) == (b"a\n", b"two\n")


@pytest.mark.parametrize(
    ("values", "days"),
    [
        ({"keep_versions": 1}, (1, 60, 90)),
        ({"keep_versions": 200}, (200, 60, 90)),
        ({"keep_hourly": 14}, (14, 14, 90)),
        ({"keep_hourly": 0}, (1, 0, 90)),
        ({"keep_daily": 7}, (7, 7, 7)),
        ({"keep_daily": 45}, (30, 45, 45)),
        ({"keep_versions": 20, "keep_daily": 7}, (20, 7, 7)),
    ],
)
def test_the_defaults_give_way_to_a_time_that_is_set(values, days):
    found = config.from_values({key: count * config.DAY for key, count in values.items()})
    assert tuple(getattr(found, key) / config.DAY for key in config.KEEPING) == days


def test_a_deletion_larger_than_the_limit_costs_nothing_else(start):
    project = start(max_store_size="3MB")
    project.command({"a": b"a day of work\n", "photo": noise(MIB)})
    project.command({"a": b"rewritten\n", "photo": b""})
    build = {f"build/{n}.o": noise(MIB, n + 1) for n in range(4)}
    project.command(build)
    project.save("risky")
    project.command(dict.fromkeys(build))
    project.turn("next", {"a": b"clobbered\n"})
    report = project.workspace.gc()
    assert (report.versions, report.checkpoints, report.limited_by) == (0, [], None)
    (warning,) = report.warnings
    assert "4.0 MiB of build/ in the latest checkpoint" in warning and "before risky" in warning

    project.wait(DAY + HOUR)
    report = project.workspace.gc()
    assert {each.path[:6] for each in report.paths} == {"build/"} and not report.checkpoints
    assert project.stored_bytes() < 3_000_000
    assert project.kept("photo") == [noise(MIB), b""]
    assert project.kept("a") == [b"a\n", b"a day of work\n", b"rewritten\n", b"clobbered\n"]


@pytest.mark.parametrize("artefact", ["dist/app.js", "app.bin", "tracked.png"])
def test_a_rebuilt_file_loses_its_own_old_copies_even_out_of_checkpoints(start, artefact):
    project = start({"notes": b"only copy\n", "design": noise(MIB, 99)}, max_store_size="4MB")
    project.command({"notes": None, "design": b""})
    turns = [
        project.turn(f"try {n}", {"a": b"%d\n" % n, artefact: noise(MIB, n)}) for n in range(6)
    ]
    project.workspace.review_keep([each for ids in hunks(project).values() for each in ids])
    report = project.workspace.gc()
    assert ([each.path for each in report.paths], report.checkpoints) == ([artefact], [])
    assert project.stored_bytes() < 4_000_000
    assert project.kept(artefact) == [noise(MIB, n) for n in (3, 4, 5)]
    assert project.kept("notes") == [b"only copy\n"]
    assert list(project.turns()) == turns[::-1]

    outcome = project.workspace.restore(turns[1], all=True)
    assert [(each.path, each.reason) for each in outcome.left_alone] == [
        (artefact, "not kept (dropped by retention)")
    ]
    assert (project.read("a"), project.read(artefact)) == (b"0\n", noise(MIB, 5))


def test_many_small_ignored_files_make_room_whatever_their_folder_is_called(start):
    project = start({".gitignore": b"web/site/\n.env\n", "web/.env": b"1"}, max_store_size="1MB")
    for seed in range(5):
        pages = {f"web/site/{n}/index.html": noise(20_000, f"{seed} {n}") for n in range(20)}
        project.turn("build", pages | {"web/.env": b"%d" % seed, "a": b"%d" % seed})
    report = project.workspace.gc()
    assert report.versions and not report.checkpoints
    assert project.stored_bytes() < 1_200_000
    assert (len(project.kept("web/.env")), len(project.kept("a"))) == (6, 6)


def test_status_says_how_far_undo_reaches_and_what_takes_the_room(start):
    project = start(**SHORT)
    project.turn("old", {"a": b"1\n"})
    project.wait(3 * DAY)
    for seed in range(2):
        pages = {f"site/{n}/index.html": noise(50_000, f"{seed} {n}") for n in range(30)}
        project.turn("build", pages | {"my [1].iso": noise(2 * MIB, seed)})
    project.workspace.gc()
    status = project.workspace.status()
    assert status.restore_since[:10] < status.undo_since[:10]
    assert [(each.path, each.ignore) for each in status.largest] == [
        ("my [1].iso", "/my\\ \\[1].iso"),
        ("site/", "/site/"),
    ]
    project.command({".ckptignore": "\n".join(each.ignore for each in status.largest).encode()})
    status = project.workspace.status()
    assert [each.path for each in status.not_kept] == ["my [1].iso", "site"]
    assert [each.ignore for each in status.largest] == [None, None]


def test_a_turn_whose_large_file_is_dropped_has_still_changed_it(start):
    project = start({"photo": noise(MIB)}, max_store_size="1MB")
    for seed in (1, 2, 3):
        project.turn("retouch", {"photo": noise(MIB, seed)})
    project.workspace.gc()
    assert project.kept("photo") == [noise(MIB), noise(MIB, 3)]
    assert [row.changed for row in project.workspace.turns()] == ["~ photo"] * 3


def test_a_copy_that_would_free_nothing_stays(start):
    project = start({"app.bin": noise(MIB), "other.bin": noise(MIB)}, max_store_size="1MB")
    for seed in (1, 2):
        project.command({"app.bin": noise(MIB, seed)})
    project.save()
    project.workspace.gc()
    assert project.kept("app.bin") == [noise(MIB), noise(MIB, 2)]


def test_an_editors_ignored_backup_is_still_a_small_files_version(start):
    project = start({"build/notes": b"generated"}, max_store_size="200kB")
    project.command({"a": b"mine\n"})
    (project.root / "a").rename(project.root / "build/a")
    project.command({"build/notes": noise(300_000)}, {"build/a": None, "build/notes": b""})
    project.save()
    assert {each.path for each in project.workspace.gc().paths} == {"build/notes"}


@pytest.mark.parametrize("settings", [SHORT, {"max_store_size": 1}], ids=["age", "room"])
def test_a_deleted_file_and_an_unreviewed_one_last_until_keep_daily(start, settings):
    project = start(**settings)
    project.command({"draft": b"first\n", "mine": b"mine\n", "photo": noise(MIB)})
    project.command({"draft": b"last\n", "mine": None})
    project.turn("clean up", {"draft": None, "photo": b"\0"}, {"a": b"x\n"})
    for days in (3, 10, 16):
        project.wait(days * DAY)
        project.command({"b": b"%d" % days})
        project.save()
        project.workspace.gc()
    assert project.turns() == {}
    assert (project.kept("draft")[-1], project.kept("mine")) == (b"last\n", [b"mine\n"])
    assert {version.path for version in project.workspace.history(deleted=True)} == {
        "draft",
        "mine",
    }
    listed = hunks(project)
    assert len(project.workspace.review_undo(listed["photo"], dry_run=True).changes) == 1
    project.workspace.review_undo(listed["draft"])
    assert project.read("draft") == b"last\n"

    project.wait(65 * DAY)
    project.workspace.gc()
    assert project.workspace.history(deleted=True) == []
    assert project.stored_bytes() < MIB
    assert project.workspace.verify().ok


@pytest.mark.parametrize("named", [None, 0, 1, 2, 3])
def test_a_thinned_turn_is_no_turn_whichever_of_its_hooks_are_left(start, named):
    project = start(**SHORT)
    first = project.turn("one", {"a": b"one\n"})
    project.turn("two", {"b": b"two\n"})
    if named is not None:
        project.workspace.name(first + named, "kept")
    project.wait(2 * DAY)
    third = project.turn("three", {"c": b"three\n"})
    project.workspace.gc()
    assert project.turns() == {third: "three"}
    for number in range(first, third):
        with pytest.raises(NotFound, match="no turn"):
            project.workspace.undo(turn=number)


def test_reviewing_a_thinned_turn_never_takes_the_next_ones_hunks(start):
    project = start(**SHORT)
    first = project.turn("one", {"a": b"one\n"})
    project.turn("two", {"b": b"two\n"})
    project.workspace.name(first, "before-one")
    project.wait(2 * DAY)
    project.workspace.gc()
    assert set(hunks(project)) == {"a", "b"}
    with suppress(NotFound):
        selected = project.workspace.review(turn=first)
        project.workspace.review_undo([hunk.id for file in selected for hunk in file.hunks])
    assert project.read("b") == b"two\n"


def test_age_does_not_cut_through_turns_that_overlap(start):
    project = start(**SHORT)
    project.turn("over", {"a": b"1\n"}, session="earlier")
    first = project.hook("prompt", "long", "one")
    project.command({"a": b"2\n"}, actor="claude", session="one")
    second = project.hook("prompt", "longer", "two")
    project.command({"b": b"2\n"}, actor="claude", session="two")
    project.hook("turn", "long", "one")
    project.command({"b": b"3\n"}, actor="claude", session="two")
    project.wait(2 * HOUR)
    project.command({"b": b"4\n"}, actor="claude", session="two")
    project.hook("turn", "longer", "two")
    project.wait(DAY - HOUR)
    project.workspace.gc()
    assert project.turns() == {second: "longer", first: "long"}
    project.workspace.undo(turn=second)
    assert project.read("b") == b"b\n"


@pytest.mark.parametrize("hours_late", [0.5, 3])
def test_a_late_write_keeps_its_turn_unless_it_is_hours_late(start, hours_late):
    project = start(**SHORT)
    turn = project.hook("prompt", "delegate", "one")
    project.command({"a": b"1\n"}, actor="claude", session="one")
    started_ns = time.time_ns()
    project.hook("turn", "delegate", "one")
    project.command({"mine": b"1\n"})
    project.save()
    project.wait(int(hours_late * HOUR))
    project.command({"b": b"late\n"}, actor="claude", session="one", started_ns=started_ns)
    project.save()
    project.wait(DAY - HOUR // 4)
    project.workspace.gc()
    is_kept = hours_late < 1
    assert project.turns() == ({turn: "delegate"} if is_kept else {})
    project.workspace.undo(turn=turn if is_kept else None)
    assert project.read("b") == b"b\n"


def test_room_takes_whole_turns_oldest_first(start):
    project = start(max_store_size="500kB")
    turns = [
        project.turn(str(n), *({name: noise(50_000, f"{n}{name}")} for name in "abc"))
        for n in range(7)
    ]
    project.workspace.review_keep([each for ids in hunks(project).values() for each in ids])
    assert project.workspace.gc().limited_by == "max_store_size"
    assert list(project.turns()) == turns[:-3:-1]
    assert [row.kind for row in project.workspace.timeline().rows].count("command") == 0
    for number in project.turns():
        project.workspace.undo(turn=number)
    assert [project.read(name) for name in "abc"] == [noise(50_000, f"4{name}") for name in "abc"]


def test_an_agent_without_a_hook_for_prompts_has_turns_after_thinning(start):
    project = start(**SHORT)
    project.turn("old", {"a": b"1\n"})
    project.wait(2 * DAY)
    project.command({"b": b"2\n"}, actor="claude", session="new")
    stop = project.hook("turn", "", "new")
    project.workspace.gc()
    assert list(project.turns()) == [stop]
    project.workspace.undo(turn=stop)
    assert (project.read("a"), project.read("b")) == (b"1\n", b"b\n")
