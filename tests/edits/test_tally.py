import pytest

from ckptfs.edits.files import edits_in, net_changes
from ckptfs.edits.tally import describe, without_folders
from ckptfs.model import LOCAL, PathClass
from ckptfs.store.store import Store
from tests.store.history import History

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x10\0\0\0\x10\x08\x06\n"
FILES = {name: b"".join(b"%s %d\n" % (name, n) for n in range(9)) for name in (b"a", b"b", b"c")}
FILES |= {b"icon": PNG + b"one"}


def play(history, step):
    """Steps are `write PATH [LIKE]`, `rm PATH`, `mv OLD NEW` and `mkdir PATH`."""
    verb, *paths = (word.encode() for word in step.split())
    if verb == b"write":
        data = FILES[paths[1]] + b"more\n" if paths[1:] else PNG + paths[0]
        ignored = paths[0].startswith(b".env")
        history.write(paths[0], data, PathClass.QUIET if ignored else PathClass.NORMAL)
    else:
        {b"rm": history.remove, b"mv": history.rename, b"mkdir": history.mkdir}[verb](*paths)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("write tmp; mv tmp a", "~ a"),
        ("mv a a~; write a; rm a~", "~ a"),
        ("write tmp; mv tmp d", "+ d"),
        ("write d; write d; rm d", ""),
        ("rm a; write a", "~ a"),
        ("mv a d; mv d e; write e", "a → e"),
        ("write tmp a; mv tmp a; mv a d", "a → d"),
        ("mv a d; rm d", "- a"),
        ("mv a b", "~ b, - a"),
        ("write d a; rm a", "a → d"),
        ("rm a; write d a", "a → d"),
        ("write tmp a; mv tmp d; rm a", "a → d"),
        ("write d a", "+ d"),
        ("rm icon; write other", "+ other, - icon"),
        ("rm a; rm b; rm c; write d; write .env", "+1 -3 files, + .env"),
    ],
)
def test_what_one_command_comes_to(folder, script, expected):
    with Store(Store.create(str(folder.root)).store, write=True) as store:
        history = History(store, files=FILES)
        history.command(script)
        for step in script.split("; "):
            play(history, step)
        edits = edits_in(store, LOCAL, store.journal.changes(1))
    assert describe(without_folders(net_changes(edits))) == expected
