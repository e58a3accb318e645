"""Who is held back, and for how long. The test plays the kernel, the recorder and the clock."""

import itertools
import math
import os
import stat
import time
from unittest import mock

import pytest
import trio

from ckptfs.config import MIB, Config
from ckptfs.model import USER, Run
from ckptfs.protocol import counters, messages
from ckptfs.protocol.records import ROOT, Place
from ckptfs.server import pacing
from ckptfs.server.parking import Parked, Parking
from ckptfs.server.recording import Recording
from ckptfs.server.request import Settings
from ckptfs.server.wire import inode_in
from ckptfs.store.store import Store

HEAVY, LIGHT, RESTORE = 1, 2, 3
BLOCK = memoryview(bytes(MIB))


class Server:
    def __init__(self, store, root):
        self.now = float(math.ceil(time.monotonic()))
        self.parking = Parking()
        self.parking.copy_request = zip(itertools.count(), itertools.repeat(b"")).__next__
        others = mock.Mock()
        others.resolve = lambda thread: Run(
            thread, USER, "ckptfs restore" if thread == RESTORE else "work"
        )
        self.recording = Recording(
            store, root, counters.attach(), Config(), others, self.parking, others, others.flush
        )
        self.recording.start({}, replaces_server=False)
        self.live = self.recording.live
        self.catch_up()

    def catch_up(self):
        message = messages.Acknowledge(self.recording.undo_log.position, {})
        self.recording.versions.acknowledge(message)

    def is_held(self, thread, operation, *arguments, again=False):
        self.recording.caller.thread = thread
        self.parking.resumed = self.parking.waiting.popitem()[1] if again else None
        try:
            operation(*arguments)
        except Parked:
            return True
        self.recording.caller.keep_books()
        return False

    def create(self, thread, name):
        making = thread, self.live.mknod, ROOT, name, stat.S_IFREG | 0o644, 0
        assert not (self.is_held(*making) and self.is_held(*making, again=True))
        return inode_in(self.live.lookup(ROOT, name))

    def write_is_held(self, thread, inode, offset=0, data=BLOCK, *, mapped=False):
        return self.is_held(thread, self.live.write, inode, offset, data, 0, mapped)

    def truncation_is_held(self, thread, inode, *, again=False):
        empty = Settings(0, None, -1, -1, None, None, False)
        return self.is_held(thread, self.live.setattr, inode, empty, again=again)

    def rewrites_until_held(self, inode, threads=None):
        """Returns how many went through, or None if twenty did."""
        for count, thread in zip(range(20), threads or itertools.repeat(HEAVY), strict=False):
            if self.truncation_is_held(thread, inode):
                return count
            assert not self.write_is_held(thread, inode)
        return None


@pytest.fixture
def server(folder, monkeypatch):
    monkeypatch.setattr(pacing, "_BURST_SPOOL", 5 * MIB)
    monkeypatch.setattr(trio.lowlevel, "start_thread_soon", mock.Mock())
    root = os.open(folder.root, os.O_RDONLY)
    with Store(Store.create(str(folder.root)).store) as store:
        server = Server(store, root)
        monkeypatch.setattr(time, "monotonic", lambda: server.now)
        yield server
        monkeypatch.undo()
    server.recording.nodes.close_files()
    server.recording.undo_log.end_segment()
    os.close(server.parking.wake_up)


@pytest.mark.parametrize("new_commands", [False, True])
def test_a_writer_waits_between_versions_until_the_recorder_catches_up(
    server, folder, new_commands
):
    inode = server.create(HEAVY, b"f")
    assert server.rewrites_until_held(inode, itertools.count(10) if new_commands else None) == 6
    assert (folder.root / "f").stat().st_size == MIB
    assert server.truncation_is_held(HEAVY, inode, again=True)
    server.catch_up()
    assert not server.truncation_is_held(HEAVY, inode, again=True)


def test_only_the_cause_of_the_lag_waits(server):
    under_way = server.create(HEAVY, b"large")
    assert not server.write_is_held(HEAVY, under_way)
    inode = server.create(HEAVY, b"f")
    assert server.rewrites_until_held(inode)
    assert server.write_is_held(HEAVY, server.create(HEAVY, b"new"))
    assert not server.write_is_held(HEAVY, under_way, MIB)
    assert not server.write_is_held(LIGHT, server.create(LIGHT, b"note"))
    assert not server.write_is_held(LIGHT, under_way, 2 * MIB, BLOCK[:10])
    assert not server.write_is_held(HEAVY, inode, mapped=True)
    assert not server.truncation_is_held(RESTORE, inode)


def test_a_silent_recorder_is_waited_for_once(server):
    inode = server.create(HEAVY, b"f")
    assert server.rewrites_until_held(inode)
    server.now += 3
    assert not server.truncation_is_held(HEAVY, inode, again=True)
    assert server.rewrites_until_held(inode) is None
    server.catch_up()
    assert server.rewrites_until_held(inode)


def test_writers_run_further_ahead_of_a_faster_recorder(server):
    inode = server.create(HEAVY, b"f")
    counts = []
    for _ in range(6):
        counts.append(server.rewrites_until_held(inode))
        server.now += 0.01
        server.catch_up()
    assert counts[1] < counts[-1]


@pytest.mark.parametrize(("seconds_each", "passing"), [(0, 8), (6, 5)])
def test_new_files_are_held_only_beyond_a_burst(server, monkeypatch, seconds_each, passing):
    monkeypatch.setattr(pacing, "_SMALL_BURST_WORK", 5 * MIB)
    monkeypatch.setattr(pacing, "_BURST_WORK", 8 * MIB)
    for number in range(passing):
        server.now += seconds_each
        inode = server.create(HEAVY, b"%d" % number)
        assert not server.write_is_held(HEAVY, inode)
        server.recording.versions.end_version(inode)
    assert server.write_is_held(HEAVY, server.create(HEAVY, b"more"))


CHANGES = {
    "mkdir": lambda live, name, inode: live.mkdir(ROOT, name + b"+", 0o755),
    "link": lambda live, name, inode: live.link(inode, ROOT, name + b"+"),
    "remove": lambda live, name, inode: live.remove(ROOT, name),
    "rename": lambda live, name, inode: live.rename(Place(ROOT, name), Place(ROOT, name + b"+"), 0),
    "chmod": lambda live, name, inode: live.setattr(
        inode, Settings(None, 0o600, -1, -1, None, None, False)
    ),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=list(CHANGES))
def test_a_flood_of_changes_that_write_nothing_is_slowed_too(server, monkeypatch, change):
    files = [(b"%d" % number, server.create(HEAVY, b"%d" % number)) for number in range(200)]
    server.recording.versions.seal_all()
    server.catch_up()
    monkeypatch.setattr(pacing, "_BURST_WORK", 5 * MIB)
    paused = next(file for file in files if server.is_held(HEAVY, change, server.live, *file))
    assert paused == files[161]
    assert not server.is_held(HEAVY, change, server.live, *paused, again=True)
    assert not server.is_held(LIGHT, change, server.live, *files[-1])
    assert not server.is_held(RESTORE, change, server.live, *files[-2])
    server.catch_up()
    assert not server.is_held(HEAVY, change, server.live, *files[-3])


def test_being_held_takes_nothing_from_a_later_wait(server):
    parking = server.parking
    assert server.is_held(HEAVY, parking.hold_back, 3)
    server.now += 3
    assert server.is_held(HEAVY, parking.wait_for_release, 0.5, again=True)
    server.now += 0.4
    assert server.is_held(HEAVY, parking.wait_for_release, 0.5, again=True)
    assert not server.is_held(HEAVY, parking.hold_back, 3, again=True)
