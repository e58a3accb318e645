import os
import shutil
from pathlib import Path

import pytest

from ckptfs import Workspace

PASSWORD = "correct horse"


@pytest.fixture(autouse=True)
def no_restic_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("RESTIC_", "AWS_", "RCLONE_")):
            monkeypatch.delenv(name)


@pytest.fixture
def repository(tmp_path, monkeypatch, no_restic_settings):
    """restic 0.14 made this one on a busy machine, so its key takes no half second to open."""
    monkeypatch.setenv("RESTIC_PASSWORD", PASSWORD)
    folder = shutil.copytree(Path(__file__).parent / "empty_repository", tmp_path / "repository")
    for name in ("data", "index", "locks", "snapshots"):
        (folder / name).mkdir()
    return folder


@pytest.fixture
def workspace(folder):
    """It is not mounted, so that only the backups that a test asks for are made."""
    (folder.root / "a").write_text("one\n")
    (folder.root / ".env").write_text("KEY=hunter2hunter2\n")
    folder.configure().save()
    with Workspace(folder.root) as opened:
        yield opened
