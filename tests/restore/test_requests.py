"""What a plan asks of the recorder, and what holds at each of its requests."""

import pytest

from ckptfs import Workspace
from ckptfs.errors import CkptfsError, Refused
from ckptfs.model import Trigger
from ckptfs.protocol import client

NAMES = [f"f{number}" for number in range(10)]


@pytest.fixture
def mark(mounted):
    """A checkpoint, since which ten files have been edited."""
    mounted.configure(idle_time=600, interval_time=600)
    mounted.sh(f"echo old | tee {' '.join(NAMES)}")
    saved = mounted.save()
    mounted.sh(f"echo new | tee {' '.join(NAMES)}")
    return saved


@pytest.fixture
def verbs(mark, monkeypatch):
    asked, request = [], client.request

    def noting(place, verb, *arguments, **options):
        asked.append(verb)
        return request(place, verb, *arguments, **options)

    monkeypatch.setattr(client, "request", noting)
    return asked


def last_command(folder):
    folder.sync()
    with folder.store() as store:
        journal = store.journal
        return journal.run(journal.change(journal.head.change).run).command


def test_a_restore_takes_one_request_to_plan_and_one_for_each_checkpoint(mounted, mark, verbs):
    outcome = Workspace(mounted.root).restore(mark)
    assert verbs == ["sync", "divide", "divide"]
    assert {(mounted.root / name).read_text() for name in NAMES} == {"old\n"}
    with mounted.store() as store:
        before, after = map(store.checkpoints.get, (outcome.before, outcome.after))
        (run,) = store.journal.runs(before.change, after.change)
    assert (run.id, run.command) == (after.details["run"], f"ckptfs restore {mark}")


def test_the_checkpoint_before_is_committed_before_any_file_is_staged(mounted, mark):
    seen = []

    def look(counts):
        if counts == {"staged": 1}:
            with mounted.store() as store:
                latest = store.checkpoints.latest()
                seen.append((latest.trigger, store.tree(latest.point).read(b"f0")))

    Workspace(mounted.root).restore(mark, progress=look)
    assert seen == [(Trigger.BEFORE_RESTORE, b"new\n")]


def test_a_refused_restore_saves_nothing_so_latest_still_means_the_same(mounted, mark, verbs):
    workspace = Workspace(mounted.root)
    with (mounted.root / "f3").open("a"), pytest.raises(Refused, match="f3 is in use"):
        workspace.restore("latest")
    assert verbs == ["sync"]
    workspace.restore("latest")
    assert (mounted.root / "f3").read_text() == "old\n"


def test_what_the_caller_writes_afterwards_is_not_the_restores(mounted, mark):
    Workspace(mounted.root).restore(mark)
    assert last_command(mounted) == f"ckptfs restore {mark}"
    (mounted.root / "mine").write_text("mine")
    assert not last_command(mounted).startswith("ckptfs")


def test_the_command_ends_if_its_first_checkpoint_gets_no_answer(mounted, mark, monkeypatch):
    request = client.request

    def losing_the_answer(place, verb, *arguments, **options):
        answer = request(place, verb, *arguments, **options)
        if verb == "divide":
            raise CkptfsError("The recorder stopped before it answered.")
        return answer

    monkeypatch.setattr(client, "request", losing_the_answer)
    with pytest.raises(CkptfsError, match="stopped before it answered"):
        Workspace(mounted.root).restore(mark)
    assert {(mounted.root / name).read_text() for name in NAMES} == {"new\n"}
    (mounted.root / "mine").write_text("mine")
    assert not last_command(mounted).startswith("ckptfs")
