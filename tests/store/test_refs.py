from datetime import datetime

import pytest

from ckptfs.config import Config
from ckptfs.edits.upkeep import bring_up_to_date
from ckptfs.errors import BadInput, NotFound, Refused
from ckptfs.model import Checkpoint, Point
from ckptfs.store import bookmarks, refs, retention
from ckptfs.store.times import format_moment, parse_moment
from tests.store.history import DAY, HOUR, History, run_steps

NOON = datetime(2026, 3, 10, 12, 0)


@pytest.fixture
def history(store):
    """Checkpoints 1, 2 (`good`) and 3, at changes 1, 4 and 5, an hour apart."""
    history = History(store, age=3 * DAY)
    for data in (b"1", b"2", b"3"):
        history.wait(HOUR)
        history.write(b"a", data)
    history.save("good")
    history.wait(HOUR)
    history.command("edit", "claude")
    history.write(b"a", b"4")
    history.save()
    return history


@pytest.mark.parametrize(
    ("ref", "change"),
    [(2, 4), (" 2\r\n", 4), ("good", 4), ("latest", 5), ("LATEST~", 4), ("latest~2", 1),
     ("latest~0", 5), ("v3", 3), ("V0", 0), ("@10m", 5), ("local:2", 4)],
)  # fmt: skip
def test_each_form_of_ref_resolves(store, history, ref, change):
    assert refs.resolve(store, ref).point == Point(0, change)


@pytest.mark.parametrize(
    ("ref", "message"),
    [("9", "2 or 3"), ("God", "Did you mean good"), ("latest~3", "no checkpoint"),
     ("v6", "newest is v5"), ("@1w", "begins after"), ("14:30", "written with @"),
     ("9" * 40, "no checkpoint"), ("", "no checkpoint"), ("\udcff", "no checkpoint"),
     ("a\0b", "no checkpoint")],
)  # fmt: skip
def test_a_ref_to_nothing_says_what_there_is(store, history, ref, message):
    with pytest.raises(NotFound, match=message):
        refs.resolve(store, ref)


def test_before_is_the_previous_checkpoint_or_change(store, history):
    before = [refs.before(store, refs.resolve(store, ref)).change for ref in (1, 2, "v3")]
    assert before == [0, 1, 2]


def test_a_thinned_moment_names_the_nearest_checkpoints(store, history):
    times = {change.id: change.time_ns for change in store.journal.changes(0)}
    run_steps(store, retention.collect(store, Config(keep_versions=86400), bring_up_to_date))
    moment = {change: f"@{format_moment(time_ns + HOUR // 2)}" for change, time_ns in times.items()}
    for ref in ("v2", "v3", moment[2], moment[3]):
        with pytest.raises(NotFound, match="nearest checkpoints are 1 and 2"):
            refs.resolve(store, ref)
    assert [refs.resolve(store, moment[n]).point.change for n in (1, 4, 5)] == [1, 4, 5]


@pytest.mark.parametrize(
    "name", ["", "12", "v3", "Latest", "@x", "a:b", "a/b", "a..b", "x~1", "x.diff", "-n", "a\n"]
)
def test_a_name_that_could_be_misread_is_refused(store, name):
    with pytest.raises(BadInput):
        store.checkpoints.check_name_is_free(name)


def test_now_is_refused_as_a_new_name_but_an_old_one_keeps_working(store, history):
    with pytest.raises(BadInput, match="as they are now"):
        store.checkpoints.check_name_is_free("now")
    with pytest.raises(BadInput, match="as they are now"):
        bookmarks.set_name(store, "2", "now")
    assert store.checkpoints.get(2).name == "good"
    old = store.checkpoints.add(Checkpoint(change=5, time_ns=1, trigger="manual", name="now"))
    old.message = "edited"
    store.checkpoints.update(old)
    assert refs.resolve_checkpoint(store, "now").message == "edited"


def test_checkpoints_keep_names_unique_and_never_reuse_an_id(store, history):
    with pytest.raises(Refused, match="Checkpoint 2"):
        store.checkpoints.check_name_is_free("good")
    latest = store.checkpoints.latest()
    assert latest.actors == ["claude"]
    store.checkpoints.attach(latest, "note", store.content.put(b""))
    store.checkpoints.delete(latest)
    assert store.checkpoints.attachments(latest) == {}
    assert history.save().id == 4


def test_text_that_is_not_utf8_does_not_fail_a_checkpoint(store):
    store.checkpoints.add(
        Checkpoint(change=0, time_ns=0, trigger="manual", message="caf\udce9", tags=["\udce9"])
    )
    assert store.checkpoints.latest().message.startswith("caf")
    assert store.checkpoints.latest().tags == ["\udce9"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("10m", "2026-03-10 11:50"), ("1h30m", "2026-03-10 10:30"),
     ("2 Hours ago", "2026-03-10 10:00"), ("9:05", "2026-03-10 09:05"),
     ("14:30", "2026-03-09 14:30"), ("2:30 PM", "2026-03-09 14:30"), ("12am", "2026-03-10 00:00"),
     ("yesterday", "2026-03-09 00:00"), ("2026/3/1", "2026-03-01 00:00"),
     ("2026-03-01 14:30", "2026-03-01 14:30"), ("2026-03-01T14:30Z", "2026-03-01 14:30+00:00")],
)  # fmt: skip
def test_moments_are_read_as_people_type_them(text, expected):
    assert parse_moment(text, NOON) == datetime.fromisoformat(expected).timestamp() * 10**9


@pytest.mark.parametrize("text", ["", "soon", "25:00", "13pm", "2026-02-30", "9" * 400 + "d"])
def test_what_is_not_a_moment_is_refused(text):
    with pytest.raises(BadInput, match="not a time"):
        parse_moment(text, NOON)


def test_an_ambiguous_date_is_named_as_such():
    with pytest.raises(BadInput, match="day or the month"):
        parse_moment("03/04/2026", NOON)
