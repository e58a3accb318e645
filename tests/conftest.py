import contextlib
import functools
import os
import signal
import subprocess

import pytest

from ckptfs.cli.dispatch import FAULT_LOG
from ckptfs.protocol import process
from ckptfs.store import location
from tests.installing import install
from tests.preloading import Preloaded
from tests.support import Folder, unmount_all_below

FIRST_RELEASE, LAST_RELEASE = "443523c", "0fae4ae"
# In these folders, how a process starts is part of what is tested, so none is preloaded.
REAL_MOUNT_STARTS = ("daemon",)
REAL_COMMAND_STARTS = ("attribution", "cli", "compatibility", "daemon")


def pytest_configure(config):
    config.addinivalue_line("markers", "expects_faults: the background processes may log errors")
    # A suite started in the background would hand its deafness to Ctrl-C on to every child.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a browser or a server go to one worker, so that it is started once."""
    for item in items:
        if item.path.parent.name == "web":
            item.add_marker(pytest.mark.xdist_group("web"))
        elif item.path.name == "test_push.py":
            item.add_marker(pytest.mark.xdist_group("push"))


@pytest.fixture(scope="session")
def preloaded():
    """Gives the process of a kind, which is started when it is first wanted."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda kind: stack.enter_context(contextlib.closing(Preloaded(kind))))


@pytest.fixture(scope="module", autouse=True)
def quick_starts(request, preloaded):
    with pytest.MonkeyPatch.context() as patch:
        if request.path.parent.name not in REAL_MOUNT_STARTS:
            patch.setattr(process, "spawn", preloaded("mounts").spawn)
        if request.path.parent.name not in REAL_COMMAND_STARTS:
            patch.setattr(Folder, "preloaded", preloaded("commands"))
        yield


@pytest.fixture(autouse=True)
def home(request, tmp_path, tmp_path_factory, monkeypatch):
    """A private HOME and CKPTFS_HOME. Afterwards nothing stays mounted, and no log has a fault."""
    path = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("XDG_", "CKPTFS_", "GIT_")) and not name.startswith("CKPTFS_TEST"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(path))
    monkeypatch.setenv("CKPTFS_HOME", str(path / "ckptfs"))
    yield path
    os.chdir(request.config.rootpath)
    unmount_all_below(tmp_path)
    for place in location.mounts():
        if location.is_within(place.store, str(path)):
            unmount_all_below(place.root)
    if not request.node.get_closest_marker("expects_faults"):
        patterns = (f"ckptfs/stores/*/{process.LOG_NAME}", f"ckptfs/{FAULT_LOG}")
        for log in (found for pattern in patterns for found in path.glob(pattern)):
            text = log.read_text(errors="replace")
            assert "Traceback" not in text, text


@pytest.fixture
def make_folder(tmp_path):
    return lambda name: Folder(tmp_path / name)


@pytest.fixture
def folder(make_folder):
    return make_folder("work")


@pytest.fixture
def mounted(folder):
    return folder.mount()


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    return install(FIRST_RELEASE, tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="session")
def last_released(tmp_path_factory):
    return install(LAST_RELEASE, tmp_path_factory.mktemp("released"))


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    """The store on a file system of its own, which a file `filler` can fill."""
    disk = tmp_path / "disk"
    disk.mkdir()
    sudo = ["sudo"] * (os.geteuid() != 0)
    options = f"size=24m,uid={os.geteuid()}"
    subprocess.run([*sudo, "mount", "-t", "tmpfs", "-o", options, "tmpfs", disk], check=True)
    monkeypatch.setenv("CKPTFS_HOME", str(disk / "ckptfs"))
    yield disk / "filler"
    unmount_all_below(disk)
    subprocess.run([*sudo, "umount", "--lazy", disk], check=True)
