import pytest

from ckptfs.store import steps
from ckptfs.store.store import Store


@pytest.fixture
def store(tmp_path):
    """An empty store, open for writing."""
    (tmp_path / "work").mkdir()
    with Store(Store.create(str(tmp_path / "work")).store, write=True) as opened:
        opened.db.execute("PRAGMA synchronous = OFF")
        yield opened


@pytest.fixture
def tiny_steps(monkeypatch):
    """Long operations pause wherever they can."""
    monkeypatch.setattr(steps, "STEP_SECONDS", 0)
    monkeypatch.setattr(steps, "BATCH_ROWS", 7)
