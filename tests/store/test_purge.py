import pytest

from ckptfs.config import Config
from ckptfs.edits.upkeep import bring_up_to_date
from ckptfs.errors import CkptfsError
from ckptfs.model import NotKept
from ckptfs.store import purge, retention
from ckptfs.store.store import Store
from tests.store.history import (
    DAY,
    History,
    assert_sound,
    contents,
    holds_anywhere,
    noise,
    run_steps,
)

SECRET = b"sk-4f9a1c77e0b2d8"


def run_purge(store, *paths):
    store.commit()
    found = run_steps(store, purge.purge(store, list(paths)))
    assert_sound(store)
    return found


def ever(store, history):
    """Each (path, bytes) in any tree."""
    return {item for change in history.trees for item in contents(store, change).items()}


def test_a_file_goes_under_every_name_and_others_stay(store):
    history = History(store, files={b"draft": SECRET + b" 1", b"other": b"other"})
    history.replace(b"draft", SECRET + b" 2")
    history.replace(b"draft", SECRET + b" 2")
    history.replace(b"unrelated", b"by the same temporary name")
    history.rename(b"draft", b".env")
    history.save()
    history.replace(b".env", SECRET + b" 3")
    history.replace(b"later", b"by it again")
    history.rename(b".env", b"moved")
    history.replace(b"moved", SECRET + b" 4")
    history.save()
    assert holds_anywhere(store.directory, SECRET)
    preview = purge.preview(store, [b".env"])
    assert run_purge(store, b".env") == preview
    assert preview.paths == [b".env", b"draft", b"moved", b"tmp"]
    assert not holds_anywhere(store.directory, SECRET)
    assert contents(store) == history.bytes_at[history.head] | {b"moved": NotKept.PURGED}


def test_a_deleted_folder_leaves_not_even_names(store):
    store.db.execute("PRAGMA secure_delete = OFF")
    history = History(store, files={b"other": b"other"})
    for folder in (b"clients", b"clients/acme-merger"):
        history.mkdir(folder)
    history.write(b"clients/acme-merger/terms", noise(300_000) + SECRET)
    history.save()
    for path in (b"clients/acme-merger/terms", b"clients/acme-merger", b"clients"):
        history.remove(path)
    run_purge(store, b"clients")
    assert ever(store, history) == {(b"other", b"other")}
    assert not holds_anywhere(store.directory, SECRET)
    assert not holds_anywhere(store.directory, b"acme-merger")


def test_an_editors_backups_go_too(store):
    history = History(store, files={b"key": SECRET})
    history.rename(b"key", b"key~")
    history.write(b"key", SECRET + b"2")
    history.remove(b"key~")
    history.rename(b"key", b"key.pem")
    run_purge(store, b"key.pem")
    assert not holds_anywhere(store.directory, SECRET)


@pytest.mark.parametrize("age", [0, 93 * DAY], ids=["fresh", "thinned"])
def test_commands_and_messages_that_quote_it_are_cleaned(store, age):
    history = History(store, age=age)
    command = f"sh -c 'echo API_KEY={SECRET.decode()} > .env'"
    history.command(command)
    history.write(b".env", b"API_KEY=" + SECRET + b"\r\nMODE=production\r\n")
    history.command(f"curl -H key:{SECRET.decode()} -o out")
    history.write(b"out", b"")
    history.save("a", summary=f"before: {command[:-14]}" * (not age))
    history.save("b", message=f"{SECRET.decode()} in production")
    run_steps(store, retention.collect(store, Config(), bring_up_to_date))
    run_purge(store, b".env")
    assert not holds_anywhere(store.directory, SECRET[:8])
    assert store.checkpoints.latest().message == "[purged] in production"


def test_copies_and_conversations_are_listed_and_kept(store):
    large = noise(500_000)
    history = History(store, files={b".env": b'TOKEN="' + SECRET + b'"\n', b"large": large})
    history.write(b"copy", history.bytes_at[1][b".env"])
    history.remove(b"copy")
    history.write(b"longer", large + b"more")
    for text in (b"nothing", b"x" * 300_000 + b'{"text": "use ' + SECRET + b'"}'):
        store.checkpoints.attach(history.save(), "conversation", store.content.put(text))
    found = run_purge(store, b".env", b"large")
    assert (found.same_bytes, found.conversations) == ([b"copy", b"longer"], ["3"])
    assert contents(store)[b"longer"] == large + b"more"


def test_a_purge_held_up_by_a_reader_says_so_and_gc_finishes_it(store, monkeypatch):
    monkeypatch.setattr(purge, "_READER_PATIENCE", 0)
    history = History(store, files={b"acme-merger": SECRET})
    history.remove(b"acme-merger")
    store.commit()
    with Store(store.directory) as reader, reader.snapshot():
        reader.tree()
        with pytest.raises(CkptfsError, match="still reading"):
            run_purge(store, b"acme-merger")
    assert "purge" in retention.warnings(store, Config())[0]
    assert run_steps(store, retention.collect(store, Config(), bring_up_to_date)).warnings == []
    assert not holds_anywhere(store.directory, b"acme-merger")
