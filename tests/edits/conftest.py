"""One mount for a module, in which each test has a folder of its own."""

import os

import pytest

from ckptfs import Workspace
from tests.support import Folder, unmount_all_below


@pytest.fixture(scope="module")
def module_mount(tmp_path_factory):
    """Yield the mount, and the environment in which its store is found."""
    top = tmp_path_factory.mktemp("module")
    (top / "home").mkdir()
    environment = {"HOME": str(top / "home"), "CKPTFS_HOME": str(top / "home/ckptfs")}
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("XDG_", "GIT_")):
                patch.delenv(name)
        for name, value in environment.items():
            patch.setenv(name, value)
        try:
            folder = Folder(top / "work").mount()
            yield folder, environment
            assert "Traceback" not in folder.log_text()
        finally:
            unmount_all_below(top)


@pytest.fixture
def project(module_mount, home, tmp_path):
    folder, environment = module_mount
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        yield Folder(folder.root / tmp_path.name)


@pytest.fixture
def in_project(project):
    """A workspace that takes paths relative to the test's folder."""
    with Workspace(project.root) as opened:
        yield opened
