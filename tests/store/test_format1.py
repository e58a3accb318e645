"""A store written by the first release. It is never rebuilt: every later release must read it.

It has a thinned range, a purged path, a skipped folder, a conversation and an imported line.
`trees.json` has the mode and SHA-256 of each path, taken from the files when they were saved.
"""

import json
from pathlib import Path

from ckptfs import Workspace
from ckptfs.store import conversations
from tests.store.released import fingerprint, give_store

FIXTURE = Path(__file__).with_name("format1")
TREES = json.loads((FIXTURE / "trees.json").read_text())


def test_a_format_1_store_opens_whole_and_goes_on(folder):
    give_store(folder, FIXTURE / "store.tar.xz")

    with Workspace(folder.root) as workspace, folder.store() as store:
        assert workspace.verify().ok
        assert [(each.name, each.actors) for each in workspace.log()] == [
            ("end", ["codex"]),
            ("thinned", ["claude"]),
            ("start", ["user"]),
        ]
        assert [each.actor for each in workspace.history("lib/a.py")][:3] == ["codex"] * 2 + [None]
        assert conversations.read(store, store.checkpoints.named("end")) == b'{"text": "hello"}\n'

    folder.mount()
    folder.ckptfs("restore", "end")
    assert fingerprint(folder.root) == TREES["end"]
    assert (folder.root / "hard").samefile(folder.root / "raw")
    folder.ckptfs("gc")
    assert {ref: fingerprint(folder.checkpoint(ref)) for ref in TREES} == TREES
    assert folder.json("verify")["ok"]
