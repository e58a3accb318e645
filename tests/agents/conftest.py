import pytest


@pytest.fixture(autouse=True)
def no_agent_homes(monkeypatch):
    """These would lead past the private HOME, to the settings of whoever runs the tests."""
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.delenv(name, raising=False)
