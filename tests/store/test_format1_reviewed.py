"""A store written by commit 0fae4ae, and its workspace's files. Every later release must read it.

Its `reviews` table has a hunk of every kind. The changes behind the one in `old.txt` are thinned
away, and the last turn is newer than the table. Its settings keep everything for a hundred years.
"""

import json
from pathlib import Path

import pytest

from ckptfs import Workspace
from tests.store.released import fingerprint, give_store, unpack

FIXTURE = Path(__file__).with_name("format1_reviewed")
TREES = json.loads((FIXTURE / "trees.json").read_text())
TURNS = {
    6: "edit the cart",
    10: "tidy up",
    12: "first try",
    14: "second try",
    16: "to commit",
    18: "to stash",
    20: "the last turn",
}
# Kept, undone, committed and stashed hunks are in the store too, and must not be listed.
HUNKS = [
    ("added.txt", "codex", 10, "+new"),
    ("after.txt", "codex", 10, "Renamed from before.txt to after.txt"),
    ("cart.txt", "claude", 6, "-cart 9 +open"),
    ("cart.txt", "claude", 20, "-cart 20 +not yet stored"),
    ("gone.txt", "codex", 10, "-not needed"),
    ("logo.bin", "codex", 10, "File modified, 2 bytes, not shown"),
    ("old.txt", "claude", None, "-old 9 +open long ago"),
    ("run.sh", "codex", 10, "Mode changed from 644 to 755"),
    ("tax.txt", "codex", 14, "-tax 5 +tried again"),
]


@pytest.fixture
def workspace(folder):
    unpack(FIXTURE / "files.tar.xz", folder.root)
    give_store(folder, FIXTURE / "store.tar.xz")
    with Workspace(folder.root) as opened:
        yield opened


def hunks_of(workspace):
    found = []
    for file in workspace.review():
        for hunk in file.hunks:
            head, *body = hunk.patch.splitlines()
            edit = " ".join(line for line in body if line[0] in "+-") or head
            assert hunk.prompt == TURNS.get(hunk.turn, "")
            found.append((file.path, hunk.actor, hunk.turn, edit))
    return found


def test_it_opens_whole(folder, workspace):
    assert workspace.verify().ok
    assert hunks_of(workspace) == HUNKS
    log = folder.ckptfs("log").stdout
    assert [prompt for prompt in TURNS.values() if f'"{prompt}"' not in log] == []
    (warning,) = [it for it in workspace.restore("v92", dry_run=True).warnings if "written" in it]
    assert "data.db" in warning

    folder.mount().ckptfs("gc")
    assert {ref: fingerprint(folder.checkpoint(ref)) for ref in TREES} == TREES
    assert hunks_of(workspace) == HUNKS
    assert workspace.verify().ok


def test_its_rows_have_the_same_ids_before_and_after_the_migration(folder, workspace):
    def rows():
        found = workspace.timeline(limit=500).rows
        return {each.id: each.title for row in found for each in (row, *row.steps)}

    before = rows()
    command = next(row for row in before if row.startswith("c"))
    patch = b"".join(workspace.changes(command).patch())
    assert before["t10"] == f'"{TURNS[10]}"' and patch
    folder.mount().sh("echo later >later")
    assert before.items() < rows().items()
    assert b"".join(workspace.changes(command).patch()) == patch


def test_its_review_goes_on(folder, workspace):
    folder.mount().sh("git stash pop -q")
    stashed = ("stashed.txt", "claude", 18, "-stashed 4 +set aside")
    assert hunks_of(workspace) == sorted([*HUNKS, stashed], key=lambda hunk: hunk[0])

    workspace.review_undo([hunk.id for file in workspace.review() for hunk in file.hunks])
    assert workspace.review() == []
    differences = folder.sh("git diff -U0 --summary -p | grep -v '^[+-][+-]' | grep '^[+ ]'")
    assert differences.stdout.splitlines() == ["+kept", "+kept long ago", "+mine"]
    assert folder.sh("git ls-files -o").stdout.split() == ["data.db", "notes.txt"]
