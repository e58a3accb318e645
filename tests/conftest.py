import contextlib
import functools
import os
import signal
import subprocess
import sys

import pytest

from ckptfs import Workspace
from ckptfs.attribution.identity import identify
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
LONGEST_MODULES = ("test_ninety_days.py", "test_simulation.py", "test_round_trip.py")


def pytest_configure(config):
    if identify(os.getpid()).actor != "user":
        # Tests purge and unmount from this process, which an agent's may not. /proc shows only the
        # environment that a program started with.
        os.execve(sys.executable, sys.orig_argv, os.environ | {"CKPTFS_ACTOR": "user"})
    config.addinivalue_line("markers", "expects_faults: the background processes may log errors")
    # A suite started in the background would hand its deafness to Ctrl-C on to every child.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A module that shares a browser or a server goes to one worker, so that it is started once.
    Long tests go first, so that no worker is left alone with one at the end."""
    for item in items:
        if item.path.parent.name == "web" or item.path.name == "test_push.py":
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
    items.sort(key=lambda item: item.path.name not in LONGEST_MODULES)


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


def move_home(patch, path):
    for name in list(os.environ):
        if name.startswith(("XDG_", "CKPTFS_", "GIT_")) and not name.startswith("CKPTFS_TEST"):
            patch.delenv(name)
    patch.setenv("HOME", str(path))
    patch.setenv("CKPTFS_HOME", str(path / "ckptfs"))


def unmount_all_of(home):
    for place in location.mounts():
        if location.is_within(place.store, str(home)):
            unmount_all_below(place.root)


def assert_no_faults(home):
    for pattern in (f"ckptfs/stores/*/{process.LOG_NAME}", f"ckptfs/{FAULT_LOG}"):
        for log in home.glob(pattern):
            text = log.read_text(errors="replace")
            assert "Traceback" not in text, text


@pytest.fixture(autouse=True)
def home(request, tmp_path, tmp_path_factory, monkeypatch):
    """A private HOME and CKPTFS_HOME. Afterwards nothing stays mounted, and no log has a fault."""
    path = tmp_path_factory.mktemp("home")
    move_home(monkeypatch, path)
    yield path
    os.chdir(request.config.rootpath)
    unmount_all_below(tmp_path)
    unmount_all_of(path)
    if not request.node.get_closest_marker("expects_faults"):
        assert_no_faults(path)


@pytest.fixture(scope="module")
def module_home(tmp_path_factory):
    """This is `home` for what a whole module shares."""
    path = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        move_home(patch, path)
        yield path
        unmount_all_of(path)
    assert_no_faults(path)


@pytest.fixture(scope="module")
def module_mount(module_home, tmp_path_factory):
    return Folder(tmp_path_factory.mktemp("module") / "work").mount()


@pytest.fixture
def project(module_mount, module_home, home, tmp_path, monkeypatch):
    """The test's own folder in a mount that its module shares."""
    move_home(monkeypatch, module_home)
    return Folder(module_mount.root / tmp_path.name)


@pytest.fixture
def in_project(project):
    """A workspace that takes paths relative to the test's folder."""
    with Workspace(project.root) as opened:
        yield opened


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
