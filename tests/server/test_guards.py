"""No agent changes a guarded path, and the person is never refused."""

import collections
import json
import os
import sys

from ckptfs import Workspace
from tests.server import random_changes
from tests.support import run_detached

SEEDS = range(int(os.environ.get("CKPTFS_TEST_GUARD_SEEDS", "1")))
TREE = """
mkdir -p a/b a/vault b/b b/a node_modules/a node_modules/b/a
for folder in . a a/b a/vault b/b b/a node_modules/a node_modules/b/a; do
    echo "$folder" | tee $folder/f >$folder/g
done
echo key | tee x.key >node_modules/b/x.key
ln a/b/f h; ln node_modules/a/f b/h; ln -s ../x.key a/h; ln -s ../a/vault b/g
"""


def play(folder, seed, steps, actor=None):
    command = [sys.executable, "-S", random_changes.__file__, str(seed), str(steps)]
    environment = {"CKPTFS_ACTOR": actor} if actor else {}
    return json.loads(run_detached(command, folder.root, environment).stdout)


def test_no_sequence_of_an_agents_operations_changes_what_is_guarded(make_folder):
    for seed in SEEDS:
        folder, ends = make_folder(f"work{seed}"), collections.Counter()
        folder.sh(TREE)
        descriptor = os.open(folder.root, os.O_RDONLY)
        underneath = f"/proc/self/fd/{descriptor}"
        with Workspace(folder.mount().root) as workspace:
            workspace.guard(random_changes.PATTERNS)
            for turn in range(3):
                if turn == 2:
                    folder.kill("server")
                    os.statvfs(folder.root)
                before = random_changes.guarded_state(underneath)
                ends.update(play(folder, 10 * seed + turn, 250, "claude"))
                assert random_changes.guarded_state(underneath) == before, seed
                play(folder, -10 * seed - turn - 1, 60)
            assert workspace.verify(live=True).ok, seed
        os.close(descriptor)
        folder.unmount()
        kinds = random_changes.operations("", "", "", []).keys() - {"hold"}
        unseen = [
            kind for kind in kinds for end in ("done", "refused") if not ends[f"{kind} {end}"]
        ]
        assert seed or not unseen
