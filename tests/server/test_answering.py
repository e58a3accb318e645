"""The server answers a change before it records it, and nobody may act on the time between."""

import os

import pytest

from ckptfs.model import USER, Run
from ckptfs.protocol import counters
from ckptfs.store.store import Store
from tests.trials.simulation.mount import Mount

CHANGES = {
    "create": lambda mount: mount.create(b"new"),
    "remove": lambda mount: mount.live.remove(*mount.name(b"a")),
    "rename": lambda mount: mount.live.rename(mount.name(b"a"), mount.name(b"b"), 0),
    "chmod": lambda mount: mount.set(mount.find(b"a"), mode=0o600),
}


@pytest.fixture
def mount(folder):
    folder.sh(f"mkdir d; echo 1 >a; ln -s {'x' * 3000} long")
    root = os.open(folder.root, os.O_RDONLY)
    mount = Mount(Store.create(str(folder.root)), root, {1: Run(1, USER, "edit")})
    caller = mount.server.caller
    caller.thread, caller.uid, caller.gid = 1, os.geteuid(), os.getegid()
    mount.recorder.catch_up()
    mount.live.remove(*mount.name(b"d"), is_dir=True)  # A command's first change has more records.
    caller.keep_books()
    mount.recorder.catch_up()
    mount.deliver()
    yield mount
    mount.kill_server()
    mount.kill_recorder()
    os.close(root)


@pytest.mark.parametrize("change", CHANGES)
def test_the_store_is_not_current_while_a_record_is_to_come(mount, change):
    end = mount.shared[counters.SPOOL_END]
    assert mount.recorder.change_if_current() is not None
    CHANGES[change](mount)
    assert mount.shared[counters.SPOOL_END] == end
    assert mount.recorder.change_if_current() is None
    mount.server.caller.keep_books()
    assert mount.shared[counters.SPOOL_END] > end


def test_a_record_too_long_to_leave_for_the_next_server_precedes_the_answer(mount):
    end = mount.shared[counters.SPOOL_END]
    mount.live.remove(*mount.name(b"long"))
    assert mount.shared[counters.SPOOL_END] > end and mount.server.caller.books is None
