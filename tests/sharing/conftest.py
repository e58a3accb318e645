import os
import shutil

import pytest

from ckptfs import Workspace
from ckptfs.store.store import Store
from tests.sharing import seaweed


@pytest.fixture
def plain(tmp_path):
    """Makes workspaces that are not mounted, where each save scans the folder."""
    made = []

    def make(name):
        root = tmp_path / name
        root.mkdir(parents=True)
        Store.create(str(root))
        made.append(Workspace(root))
        made[-1].save()
        return made[-1]

    yield make
    for workspace in made:
        workspace.close()


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    program = os.environ.get("CKPTFS_TEST_WEED") or shutil.which("weed")
    if program is None:
        pytest.skip("SeaweedFS is not installed; CKPTFS_TEST_WEED can name its `weed`")
    with seaweed.serve(program, tmp_path_factory.mktemp("seaweed")) as server:
        yield server
