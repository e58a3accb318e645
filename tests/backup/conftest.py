import os
import shutil
import subprocess

import pytest

from ckptfs import Workspace

PASSWORD = "correct horse"


@pytest.fixture(scope="session")
def empty_repository(tmp_path_factory):
    """`restic init` takes seconds to tune its key, so the tests copy one repository."""
    folder = tmp_path_factory.mktemp("restic") / "repository"
    env = {"RESTIC_PASSWORD": PASSWORD, "PATH": os.environ["PATH"]}
    subprocess.run(["restic", "-q", "-r", folder, "--no-cache", "init"], env=env, check=True)
    return folder


@pytest.fixture(autouse=True)
def no_restic_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("RESTIC_", "AWS_", "RCLONE_")):
            monkeypatch.delenv(name)


@pytest.fixture
def repository(empty_repository, tmp_path, monkeypatch, no_restic_settings):
    monkeypatch.setenv("RESTIC_PASSWORD", PASSWORD)
    return shutil.copytree(empty_repository, tmp_path / "repository")


@pytest.fixture
def workspace(folder):
    """It is not mounted, so that only the backups that a test asks for are made."""
    (folder.root / "a").write_text("one\n")
    (folder.root / ".env").write_text("KEY=hunter2hunter2\n")
    folder.configure().save()
    with Workspace(folder.root) as opened:
        yield opened
