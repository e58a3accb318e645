from pathlib import Path

import pytest

from ckptfs import Workspace
from ckptfs.edits.tracking import Tracker
from ckptfs.errors import Refused
from ckptfs.history.resolving import StaleWarning
from tests.restore.review.listing import ids, listed
from tests.support import run_detached
from tests.turns import Agent


def forget_all_but_now(folder):
    folder.save()
    folder.configure(keep_versions=0, keep_hourly=0, keep_daily=0)
    folder.ckptfs("gc")
    with folder.store() as store:
        assert store.journal.thinned(0, store.journal.head.change)
        assert not store.journal.runs(1)


@pytest.mark.parametrize("is_mounted", [True, False])
def test_what_is_kept_and_what_is_not_outlive_retention(mounted, workspace, claude, is_mounted):
    mounted.sh("echo g >g")
    claude.turn("edit", "sed -i 's/^2$/two/; s/^9$/nine/' f")
    workspace.review_keep(ids(workspace, "-2 +two"))
    claude.turn("more", "sed -i s/^15$/x/ f; rm g")
    mounted.sh("sed -i s/^16$/mine/ f")
    if not is_mounted:
        mounted.unmount()
    forget_all_but_now(mounted)
    assert listed(workspace, by="claude")["f"] == ["-9 +nine", "-15 +x"]
    *edits, deletion = ids(workspace)
    with pytest.raises(Refused, match="is not kept"):
        workspace.review_undo([deletion])
    workspace.review_undo(edits)
    assert mounted.sh("seq 20 | diff - f | grep '>'").stdout == "> two\n> mine\n"


def test_it_says_so_if_the_first_release_has_thinned_agents_edits(folder, released):
    def old(*words):
        run_detached([released / "ckptfs", "-C", folder.root, *words], "/")

    old("mount")
    old("save")
    folder.sh("echo a >a; echo b >b", "claude")
    old("unmount")
    for setting in ("keep_versions", "keep_hourly", "keep_daily"):
        old("config", setting, "0")
    old("gc")
    with Workspace(folder.root) as workspace, pytest.warns(StaleWarning, match="are not listed"):
        assert workspace.review() == []


def test_purge_leaves_nothing_of_a_file(mounted, workspace):
    claude = Agent(mounted)
    mounted.sh("printf 'old-treasure\\n1\\n2\\n3\\n' >hoard; echo 1 >other")
    for text, script in (("new-treasure\n1\n2\nx-treasure\n", "cat >hoard"), ("2\n", "cat >other")):
        claude.sh(script, input=text)
    workspace.review_undo(ids(workspace, "-3 +x-treasure"))
    workspace.review_keep([])
    database = Path(mounted.place.store).glob("history.db*")
    assert b"x-treasure" in b"".join(path.read_bytes() for path in database)
    workspace.close()
    mounted.sh("rm hoard")
    mounted.ckptfs("purge", "--yes", "hoard")
    assert mounted.sh(f"grep -rl treasure {mounted.place.store}", check=False).stdout == ""
    assert listed(workspace) == {"other": ["-1 +2"]}


def test_a_listing_does_not_go_through_the_history_again(mounted, workspace, claude, monkeypatch):
    for number in range(1, 26):
        claude.sh(f"echo {number} >n")
    taken = []
    take = Tracker._take
    monkeypatch.setattr(Tracker, "_take", lambda *given: taken.append(take(*given)))
    first = workspace.review()
    assert len(taken) >= 25
    taken.clear()
    with Workspace(mounted.root) as other:
        assert other.review() == first
    assert not taken
