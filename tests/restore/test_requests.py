"""What a plan asks of the recorder, and what holds at each step of that request."""

import pytest

from ckptfs import Workspace
from ckptfs.errors import CkptfsError, Refused
from ckptfs.model import Trigger
from ckptfs.protocol import client
from ckptfs.restore.preview import INSPECTOR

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
    asked, request = [], client.Request

    def noting(place, verb, *arguments, **options):
        asked.append(verb)
        return request(place, verb, *arguments, **options)

    monkeypatch.setattr(client, "Request", noting)
    return asked


def last_command(folder):
    folder.sync()
    with folder.store() as store:
        journal = store.journal
        return journal.run(journal.change(journal.head.change).run).command


def test_a_restore_takes_one_request(mounted, mark, verbs):
    outcome = Workspace(mounted.root).restore(mark)
    assert verbs == ["command"]
    assert {(mounted.root / name).read_text() for name in NAMES} == {"old\n"}
    with mounted.store() as store:
        before, after = map(store.checkpoints.get, (outcome.before, outcome.after))
        (run,) = store.journal.runs(before.change, after.change)
    assert (run.id, run.command) == (after.details["run"], f"ckptfs restore {mark}")


@pytest.mark.parametrize("moment", ["planning", "writing"])
def test_a_restore_outlives_its_recorder(mounted, mark, moment):
    def kill_while(now):
        if now == moment:
            mounted.kill("recorder")

    def report(counts):
        kill_while(counts.get("done") == 5 and "writing")

    inspecting = INSPECTOR.set(lambda *_: kill_while("planning"))
    try:
        outcome = Workspace(mounted.root).restore(mark, progress=report)
    finally:
        INSPECTOR.reset(inspecting)
    assert "The recorder ended with status -9" in mounted.log_text()
    assert (mounted.checkpoint(outcome.before) / "f9").read_text() == "new\n"
    assert (mounted.checkpoint(outcome.after) / "f9").read_text() == "old\n"
    assert last_command(mounted) == f"ckptfs restore {mark}"
    (mounted.root / "mine").write_text("mine")
    assert not last_command(mounted).startswith("ckptfs")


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
    assert verbs == ["command"]
    workspace.restore("latest")
    assert (mounted.root / "f3").read_text() == "old\n"


def test_what_the_caller_writes_afterwards_is_not_the_restores(mounted, mark):
    Workspace(mounted.root).restore(mark)
    assert last_command(mounted) == f"ckptfs restore {mark}"
    (mounted.root / "mine").write_text("mine")
    assert not last_command(mounted).startswith("ckptfs")


def test_the_command_ends_if_its_first_checkpoint_gets_no_answer(mounted, mark, monkeypatch):
    ask = client.Request.ask

    def losing_the_answer(request, step, *proofs):
        answer = ask(request, step, *proofs)
        if Trigger.BEFORE_RESTORE in str(step):
            raise CkptfsError("The recorder stopped before it answered.")
        return answer

    monkeypatch.setattr(client.Request, "ask", losing_the_answer)
    with pytest.raises(CkptfsError, match="stopped before it answered"):
        Workspace(mounted.root).restore(mark)
    assert {(mounted.root / name).read_text() for name in NAMES} == {"new\n"}
    (mounted.root / "mine").write_text("mine")
    assert not last_command(mounted).startswith("ckptfs")
