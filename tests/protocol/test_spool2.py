"""A store and spool of version 2, as commit 0fae4ae left them in a crash. They are never rebuilt.

Its recorder was stopped while two agents made some files, changed them and deleted them all.
The marker's boot id was set to zeros, so to any machine the crash looks like a power cut.
"""

from pathlib import Path

from tests.store.released import give_store


def test_it_is_replayed_whole(folder):
    give_store(folder, Path(__file__).with_name("spool2.tar.xz"))
    folder.mount()
    assert folder.versions("b")[-2:] == [b"22\n", b"22\n3\n"]
    assert folder.versions("d/a")[:2] == [b"1\n", b"22\n"]
    assert folder.versions("big") == [b"x" + bytes(2_999_999), b""]
    assert [each["actor"] for each in folder.json("history", "link")] == ["codex", "claude"]
    assert folder.json("verify")["ok"]
